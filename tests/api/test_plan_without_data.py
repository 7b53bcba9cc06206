"""`check` and `plan` before the table exists."""

import datetime
import json

import pytest

import pipeline
from pipeline.api.check import check_file
from pipeline.api.lock import lock_plan
from pipeline.api.plan import plan_files, write_plan
from pipeline.errors import InputError, PlanRefusedError
from pipeline.report.summaries.commands import check_summary
from pipeline.spec.load import load_file
from pipeline.study.execute import Run
from tests.report.pages import pages
from tests.support import RESPONSES, simulate, write_study

FRAME = simulate(600)
FORMS = {"a": {"knots": 4}, "b": "linear", "c": {"degree": 2}, "g": {"levels": sorted(FRAME.g.unique())}}
ASSUME = {"rows": [300, 1200], "prevalence": 0.2}
BOTH_FORMATS = {"formats": ["html", "markdown"]}


@pytest.fixture
def study(tmp_path):
    def write(**keys):
        spec = write_study(tmp_path, FRAME, **{"predictors": FORMS} | keys)
        spec.with_name("table.csv").unlink()
        return spec

    return write


def text_of(spec):
    return pages(plan_files(Run(load_file(spec))), "plan")[0].text


@pytest.mark.parametrize(
    "keys",
    [
        {"models": {"full": {"terms": ["a*g", "b", "c"]}}},
        {"models": {"full": {}, "stiff": {"override": {"a": {"knots": [35, 50, 65]}}}}},
        {"models": {"small": {"terms": ["b"]}, "ridge": {"penalty": {"method": "ridge"}}}},
        {"reduction": [{"method": "pca", "columns": ["b", "c"], "components": 1, "knots": 3}]},
        {"reduction": [{"method": "score", "by": "sum", "columns": ["a", "b"]}]},
        {"reduction": [{"method": "transform", "columns": ["a", "b", "g"]}]},
        {"reduction": [{"method": "drop", "columns": ["g"], "reason": "Costly."}]},
        {"response": RESPONSES["categorical"] | {"levels": sorted(FRAME.yc.unique())}},
        {"response": RESPONSES["survival"], "predictors": FORMS | {"b": {"periods": [1]}}},
    ],
    ids=str,
)
def test_the_count_is_the_one_that_the_data_will_give(study, keys):
    spec = study(**keys, budget={"justification": "A test."})
    expected, found = pipeline.check(spec)["budget"], pipeline.check(spec, FRAME)["budget"]
    assert (expected["parameters"], expected["costs"]) == (found["parameters"], found["costs"])
    assert not expected["unlisted"]


@pytest.mark.parametrize(
    ("kind", "assume", "m"),
    [
        ("binary", {"prevalence": 0.8}, 240),
        ("continuous", {}, 1200),
        ("survival", {"prevalence": 0.25, "follow_up": 5}, 300),
        ("categorical", {"shares": [0.5, 0.3, 0.2]}, 600),
    ],
)
def test_the_limit_follows_from_the_expected_size(study, kind, assume, m):
    response = {key: value for key, value in RESPONSES[kind].items() if key != "horizons"}
    spec = study(response=response, assume={"rows": 1200} | assume)
    size = pipeline.check(spec)["budget"]["sizes"]["1200"]
    assert (size["m"], size["allowed"], size["within"]) == (m, m // 15, True)


def test_incomplete_rows_do_not_count_unless_they_are_imputed(study):
    for missing, m in ("impute", 240), ("complete_case", 240 * 0.9**4):
        spec = study(missing=missing, assume=ASSUME | {"missing": 0.1})
        assert pipeline.check(spec)["budget"]["sizes"]["1200"]["m"] == pytest.approx(m, abs=1)


def test_only_a_study_over_budget_at_every_size_is_refused_and_its_plan_is_still_written(study):
    assert "over budget" in check_summary(check_file(study(assume=ASSUME)))
    spec = study(assume=ASSUME | {"rows": [100, 300]}, budget={}, report=BOTH_FORMATS)
    with pytest.raises(PlanRefusedError, match="allow 4"):
        check_file(spec)
    assert "would not run as it stands" in text_of(spec)


@pytest.mark.parametrize(
    ("keys", "parameters", "said"),
    [
        ({"predictors": FORMS | {"g": "categorical"}}, 7, "at least 7 parameters"),
        ({"predictors": FORMS | {"lab_*": "linear"}}, None, "which columns match lab_*"),
        ({"reduction": [{"method": "redundancy"}]}, None, "after the reduction by redundancy"),
    ],
)
def test_what_only_the_data_can_settle_is_not_guessed(study, keys, parameters, said):
    spec = study(assume=ASSUME, report=BOTH_FORMATS, **keys)
    budget = pipeline.check(spec)["budget"]
    assert budget.get("parameters") == parameters
    assert "within" not in budget["sizes"]["1200"]
    assert said in text_of(spec)


@pytest.mark.parametrize(
    ("keys", "said"),
    [
        ({"data": {"path": "table.csv", "where": "a = 1"}}, "data.where"),
        ({"data": {"path": "table.csv", "derive": {"b": "yb + 1"}}}, "derived from it"),
        ({"models": {"full": {"terms": ["a", "bb"]}}}, "Did you mean 'b'"),
        ({"sensitivity": {"young": {"subset": "a <"}}}, "sensitivity.young.subset"),
        ({"purpose": "effect"}, "needs an exposure"),
    ],
)
def test_mistakes_in_the_spec_are_found(study, keys, said):
    with pytest.raises(InputError, match=said):
        check_file(study(**keys))


def test_a_mistyped_or_lost_table_is_still_an_error(tmp_path):
    spec = write_study(tmp_path, FRAME, data="tabel.csv")
    with pytest.raises(InputError, match=r"Did you mean 'table\.csv'"):
        check_file(spec)
    lock_plan(spec := write_study(tmp_path, FRAME))
    spec.with_name("table.csv").unlink()
    with pytest.raises(InputError, match="There is no file"):
        write_plan(spec, tmp_path / "out")


def test_another_table_is_not_taken_for_a_mistyped_name(tmp_path):
    spec = write_study(tmp_path, FRAME, data="trial.csv", predictors=FORMS)
    spec.with_name("table.csv").rename(tmp_path / "pilot.csv")
    write_plan(spec, tmp_path / "out")
    assert (tmp_path / "out/plan.json").exists()


def test_a_spec_with_assumptions_need_name_no_table(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    spec = {"title": "T", "response": RESPONSES["binary"], "predictors": FORMS, "assume": ASSUME}
    assert pipeline.check(spec)["budget"]["sizes"]["1200"]["allowed"] == 16
    with pytest.raises(InputError, match="names no table"):
        pipeline.run(spec)


def test_the_plan_gives_the_lock_only_while_it_holds(study):
    spec = study(report=BOTH_FORMATS)
    assert "has not been locked" in text_of(spec)
    sha256 = lock_plan(spec).partition("SHA-256: ")[2][:64]
    assert sha256 in text_of(spec)
    spec = study(report=BOTH_FORMATS, seed=2)
    assert sha256 not in (text := text_of(spec))
    assert "differs from the one that was locked" in text
    with pytest.raises(PlanRefusedError, match="seed: 1 → 2"):
        check_file(spec)
    amendment = {"date": datetime.date.today().isoformat(), "reason": "Another seed."}
    assert "Another seed." in text_of(study(report=BOTH_FORMATS, seed=2, amendments=[amendment]))


def test_the_plan_states_the_simulated_power_or_what_is_lacking(study):
    keys = {"purpose": "effect", "predictors": {"b": {"role": "exposure"}}, "report": BOTH_FORMATS}
    assert "could not be simulated" in text_of(study(assume=ASSUME, **keys))
    lacking = text_of(study(assume=ASSUME | {"predictors": {"b": {"mean": 0, "sd": 1}}}, **keys))
    assert "could not be simulated. The assumptions lack effect:" in lacking
    stated = {"effect": 0.5, "studies": 20, "predictors": {"b": {"mean": 0, "sd": 1}}}
    spec = study(assume=ASSUME | stated, **keys)
    files = plan_files(Run(load_file(spec)))
    assert json.loads(files["plan.json"])["simulation"] == pipeline.simulate(spec, jobs=1).results
    assert "Power at each size" in pages(files, "plan")[0].text


def test_a_users_methods_for_the_report_stay_out_of_the_plan(study, tmp_path):
    (tmp_path / "sections").mkdir()
    (tmp_path / "sections" / "methods.j2").write_text("{{ r.models.full.parameters }} were estimated.")
    assert "will use logistic regression" in text_of(study(report=BOTH_FORMATS | {"templates": "sections"}))
