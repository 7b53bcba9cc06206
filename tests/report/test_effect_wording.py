"""The report of an effect says what is true of its design."""

import re

import pandas as pd
import pytest

from pipeline.errors import InputError
from pipeline.provenance.plan import split
from pipeline.report.numbers import effect, num, p_value
from pipeline.report.render import render
from tests.report.pages import Page
from tests.support import RESPONSES, run, simulate

ARMS = {"g": {"type": "categorical", "role": "exposure"}, "a": "linear"}


def effect_study(response="binary", predictors=ARMS, frame=None, **keys):
    frame = simulate() if frame is None else frame
    return run(frame, response, purpose="effect", predictors=predictors, **{"report": {}} | keys)


def page(study, *sections):
    return Page(render(study, study.record, sections=sections)["report.html"].decode())


def test_a_trial_has_no_word_of_confounding_and_the_same_plan_and_numbers():
    cohort, trial = (effect_study(report={"randomised": randomised}) for randomised in (False, True))
    sections = ("overview", "standardised", "overlap", "e_values", "methods", "checklist")
    of_cohort, of_trial = (page(study, *sections).text for study in (cohort, trial))
    for words in ("confound", "propensity", "E-value", "STROBE", "case-control"):
        assert words in of_cohort
        assert words not in of_trial
    assert "g was assigned at random" in of_trial
    assert "How the allocation list was made" in of_trial
    assert split(trial.spec)[0] == split(cohort.spec)[0]
    assert trial.record.exposure.e_values == cohort.record.exposure.e_values


def test_only_an_exposure_can_be_randomised():
    with pytest.raises(InputError, match="only `purpose: effect` has"):
        run(simulate(), "binary", report={"randomised": True})


def test_the_first_screen_tests_the_whole_of_a_curve_and_a_change_over_time():
    study = effect_study("survival", {"a": {"knots": 3, "role": "exposure", "periods": [10]}})
    chunks, text = study.record.models["full"].tests.chunks["a"], page(study, "overview").text
    for title, part in (
        ("Overall test of a", "overall"),
        ("nonlinearity for a", "nonlinear"),
        ("change over time for a", "periods"),
    ):
        assert p_value(chunks[part].p).lstrip("<>") in text.partition(title)[2][:12]
    assert "Overall test" not in page(effect_study(predictors={"a": {"role": "exposure"}}), "overview").text


def test_lost_rows_are_compared_on_follow_up_since_entry():
    frame = simulate().assign(entry=50.0)
    time = RESPONSES["survival"]["time"]
    frame = frame.assign(exit=frame[time] + 50, a=frame["a"].where(frame.index >= 40))
    response = RESPONSES["survival"] | {"entry": "entry", "time": "exit"}
    follow_up = effect_study(response, frame=frame, missing="complete_case").record.missing.lost.response["time"]
    assert follow_up.lost.mean == pytest.approx(frame[time][:40].mean())
    assert follow_up.kept.mean == pytest.approx(frame[time][40:].mean())


def test_a_crude_model_of_the_spec_is_listed_once():
    study = effect_study(models={"Unadjusted": {"terms": ["g"]}, "Adjusted": {}}, primary="Adjusted")
    text = page(study, "exposure_models").text
    assert "Unadjusted" in text
    assert "Crude" not in text
    assert "Crude" in page(effect_study(models={"one": {}, "two": {"terms": ["g*a"]}}), "exposure_models").text


def test_only_baseline_characteristics_have_a_standardised_difference():
    rows = page(effect_study("survival"), "characteristics").table("Characteristic")
    assert [row[0] for row in rows if row[-1]] == ["a"]


def test_a_rate_ratio_stands_beside_events_over_time_at_risk():
    frame, response = simulate(), RESPONSES["poisson"]
    totals = frame.groupby("g")[[response["column"], response["person_time"]]].sum()
    cells = {level: f"{num(int(events))}/{num(time)}" for level, (events, time) in totals.iterrows()}
    rows = page(effect_study("poisson"), "exposure").table("Contrast", "Events/time at risk")
    assert rows[-1][1] == f"{cells['top']} vs {cells['low']}"


@pytest.mark.parametrize("resamples", [39, 40])
def test_corrected_figures_have_an_interval_or_say_why_not(resamples):
    study = effect_study(validation={"bootstrap": resamples, "folds": 0})
    lacks_interval = study.record.models["full"].performance.validated["c"].low is None
    assert ("requires 40 fitted resamples" in page(study, "validation").text) == lacks_interval == (resamples < 40)


def test_a_contrast_that_one_sensitivity_analysis_estimates_is_no_range_over_several():
    study = effect_study(sensitivity={"two": {"subset": "g != 'mid'"}, "crude": {"drop": "a"}})
    mid = effect(next(iter(study.record.sensitivity["crude"].effects.effects.values())))
    text = page(study, "overview").text
    assert f"mid vs low: {mid} in the 1 analysis that estimated it." in text
    assert text.count("that estimated it") == 1


def test_a_subset_at_one_level_of_a_modifier_counts_among_the_analyses_of_that_level():
    predictors = {"a": {"role": "exposure"}, "s": "categorical"}
    variants = {"men": {"subset": "s == 'm'"}, "part": {"subset": "b > -1"}}
    study = effect_study(predictors=predictors, models={"full": {"terms": ["a*s"]}}, sensitivity=variants)
    text = page(study, "results").text
    assert "Across 2 sensitivity analyses" in text
    assert "where s was f in the 1 analysis that estimated it" in text
    assert text.count("that estimated it") == 1


def test_methods_give_each_exposure_only_its_own_modifiers():
    predictors = ARMS | {"a": {"role": "exposure"}, "s": "categorical"}
    text = page(effect_study(predictors=predictors, models={"full": {"terms": ["a*s", "g"]}}), "methods").text
    assert "We estimated the effect of g, and the effect of a in each category of s, both adjusted and crude." in text


def test_results_give_the_contrast_at_two_modifiers_typical_values_once():
    predictors = {"a": {"role": "exposure"}, "s": "categorical", "g": "categorical"}
    text = page(effect_study(predictors=predictors, models={"full": {"terms": ["a*s", "a*g"]}}), "results").text
    stated = re.findall(r"where s was \w+ and g was \w+", text)
    assert len(stated) == len(set(stated)) == 4


def test_results_count_a_sensitivity_analysis_that_failed_once():
    variants = {"one": {"subset": "g == 'low'"}, "other": {"response": {"column": "y", "type": "continuous"}}}
    text = page(effect_study(sensitivity=variants), "results").text
    assert "We ran 1 sensitivity analysis that gave no directly comparable estimate" in text
    assert "could not estimate, the sensitivity analysis “one”" in text


def test_methods_do_not_claim_to_add_a_subgroup_that_the_model_has():
    text = page(effect_study(subgroups=["a"]), "methods").text
    assert "the exposure's interaction with this variable, with its main effect if absent" in text


def test_the_only_comparable_sensitivity_analysis_keeps_its_interval():
    variants = {"main": {"terms": ["g", "a"]}, "part": {"subset": "b > -1"}}
    study = effect_study(models={"full": {"terms": ["g*a"]}}, sensitivity=variants)
    first = next(iter(study.record.sensitivity["part"].effects.conditional_effects.values()))
    assert effect(first) in page(study, "overview").text.partition("Estimate in 1 sensitivity analysis")[2]


def test_a_sensitivity_analysis_of_another_event_is_not_named_as_the_main_one():
    response = {"column": "yc", "type": "binary", "event": "walk", "label": "walking"}
    frame = simulate().assign(yc=lambda table: table.yc.replace("car", "bus"))
    study = effect_study(response, frame=frame, sensitivity={"other": {"response": {"event": "bus"}}})
    change = page(study, "methods").text.partition("with the following changes")[2]
    assert "yc as the outcome" in change and "walking" not in change


@pytest.mark.parametrize("recurrent", [False, True])
def test_a_curve_of_recurrent_events_is_not_passed_off_as_a_proportion(recurrent):
    first = simulate(120).assign(id=range(120), start=0.0)
    again = first[(first.status == 0) | recurrent]
    frame = pd.concat([first, again.assign(start=again.time, time=again.time + 10, status=again.yb)])
    response = {"column": "status", "type": "survival", "time": "time", "entry": "start"}
    study = effect_study(response, frame=frame.reset_index(drop=True), data={"path": "table.csv", "cluster": "id"})
    assert ("is not the proportion who have had one" in page(study, "risk_curves").text) == recurrent


def test_a_subgroups_withheld_events_are_explained():
    rare = simulate().assign(s=lambda table: table.s.mask(table.index < 12, "other"))
    texts = [page(effect_study(frame=frame, subgroups=["s"]), "subgroups").text for frame in (simulate(), rare)]
    assert ["For privacy, a dash replaces" in text for text in texts] == [False, True]
