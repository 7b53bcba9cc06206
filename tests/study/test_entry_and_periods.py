"""Late entry, people with several rows, and periods. Figures from R are those of survival's coxph and survfit."""

import numpy as np
import pandas as pd
import pytest

import pipeline
from pipeline.errors import InputError
from pipeline.models.columns import SharedColumns
from pipeline.models.families import family_of
from pipeline.models.family import Parameters
from pipeline.models.outcome import Outcome
from pipeline.models.solver import maximise
from pipeline.models.survival import event_times
from tests.support import RESPONSES, simulate, spec_of, write_study

DATA = simulate(200, 3).assign(start=np.round(np.random.default_rng(3).uniform(0, 40, 200)), person=np.arange(200))
DATA["stop"] = DATA.start + DATA.time
FROM_ZERO = {"column": "status", "type": "survival", "time": "time"}
LATE = FROM_ZERO | {"time": "stop", "entry": "start"}
LINEAR = {"a": "linear", "b": "linear"}
CHANGING = {"a": "linear", "b": {"periods": [25, 60]}}
CLUSTERED = {"path": "table.csv", "cluster": "person"}


def study(frame, response, predictors, **keys):
    return pipeline.run(spec_of(response, predictors=predictors, **keys), frame, jobs=1)


def full(report):
    return report.results["models"]["full"]


def column(table, key="estimate"):
    return [row[key] for row in table.values()]


def risks(report, frame, horizon):
    return report.model().predict(frame)[[f"risk_{horizon}{end}" for end in ("", "_low", "_high")]].to_numpy()


def in_intervals(frame):
    """Those followed beyond 45 get a second row, and the table is shuffled."""
    split = frame.stop > 45
    first = frame.assign(stop=np.minimum(frame.stop, 45), status=frame.status * ~split)
    return pd.concat([first, frame[split].assign(start=45)]).sample(frac=1, random_state=1).reset_index(drop=True)


def test_late_entry_by_hand():
    """The third row is not at risk at time 2. The likelihood is r / (r + 2)², so r is 2 and each step is 1/4."""
    frame = pd.DataFrame({"start": [0, 1, 2, 0], "stop": [2, 3, 4, 5], "status": [1, 1, 0, 0], "x": [1, 0, 1, 0]})
    report = study(frame, LATE | {"horizons": 2}, {"x": "linear"})
    assert full(report)["coefficients"]["x"]["estimate"] == pytest.approx(np.log(2))
    assert full(report)["fit"]["loglik"] == pytest.approx(np.log(2 / 16))
    predicted = report.model().predict(pd.DataFrame({"x": 1, "start": [0, 1, 2, 3, 3.5, np.nan]}))
    assert predicted.risk_2.tolist() == pytest.approx(1 - np.exp([-0.5, -1, -0.5, 0, np.nan, np.nan]), nan_ok=True)
    assert predicted["flags"].tolist()[3:] == [
        "risk_2 is 0 since the study had no event between this entry and then",
        "no risk_2, since the study's follow-up does not cover it",
        "start is missing",
    ]


def test_a_time_varying_predictor_by_hand():
    """The second person's x is 0 at time 2 and 1 at time 3: r / (r + 2) × 1 / (r + 1), which is greatest at √2."""
    rows = [(1, 0, 2, 1, 1), (2, 0, 2.5, 0, 0), (2, 2.5, 4, 0, 1), (3, 0, 3, 1, 0)]
    frame = pd.DataFrame(rows, columns=["person", "start", "stop", "status", "x"])
    report = study(frame, LATE, {"x": "linear"}, data=CLUSTERED)
    assert full(report)["coefficients"]["x"]["estimate"] == pytest.approx(np.log(2) / 2)
    assert list(report.model().predict(frame[["x"]])) == ["linear_predictor", "flags"]


def test_periods_by_hand():
    """The periods' likelihoods are r / ((2r + 3)(r + 3)) and r / ((r + 2)(r + 1))."""
    frame = pd.DataFrame({"time": [1, 2, 4, 5, 6], "status": [1, 1, 1, 1, 0], "x": [1, 0, 0, 1, 0]})
    report = study(frame, FROM_ZERO | {"horizons": 4}, {"x": {"periods": 2}})
    early, late = np.sqrt(4.5), np.sqrt(2)
    assert list(full(report)["effects"]) == ["x:time<=2", "x:time>2"]
    assert column(full(report)["effects"]) == pytest.approx(np.log([early, late]))
    predicted = report.model().predict(pd.DataFrame({"x": [1]}))
    hazard = early / (2 * early + 3) + early / (early + 3) + late / (late + 2)
    assert predicted.risk_4[0] == pytest.approx(1 - np.exp(-hazard))
    assert predicted["linear_predictor:time>2"][0] == pytest.approx(np.log(late))


def test_risks_from_entry_agree_with_survfit():
    report = study(DATA, LATE | {"horizons": 30, "strata": "s"}, LINEAR)
    expected = [[0.7127895, 0.4581118, 0.9211476], [0.4875548, 0.3136745, 0.6950138], [0.2212027, 0.1402276, 0.3387891]]
    assert risks(report, DATA[:3], 30) == pytest.approx(np.array(expected), abs=1e-6)
    assert full(report)["fit"]["c"] == pytest.approx(0.6414089699)


@pytest.mark.parametrize(
    ("response", "errors", "change", "schoenfeld", "c", "expected"),
    [
        (
            FROM_ZERO,
            [0.00915365, 0.12945491, 0.22221891, 0.29650233],
            1.168031783,
            5.7283754383,
            0.6363897054,
            [[0.9810386, 0.9064343, 0.9986892], [0.7348636, 0.5535896, 0.8875287], [0.4959985, 0.3695930, 0.6385043]],
        ),
        (
            LATE,
            [0.00911498, 0.22951549, 0.26454120, 0.29063651],
            0.5533201409,
            3.3872295512,
            0.6403239032,
            [[0.9865426, 0.9347963, 0.9988843], [0.7383422, 0.5603447, 0.8877915], [0.4660700, 0.3371816, 0.6161194]],
        ),
    ],
)
def test_periods_agree_with_coxph_on_split_rows(response, errors, change, schoenfeld, c, expected):
    report = study(DATA, response | {"horizons": 70}, CHANGING)
    model = full(report)
    assert report.results["budget"]["costs"] == {"a": 1, "b": 3}
    assert column(model["coefficients"], "se") == pytest.approx(errors, rel=1e-5)
    assert model["chunks"]["b"]["periods"]["statistic"] == pytest.approx(change, rel=1e-5)
    assert model["proportional_hazards"]["GLOBAL"]["statistic"] == pytest.approx(schoenfeld, rel=1e-5)
    assert model["fit"]["c"] == pytest.approx(c)
    assert risks(report, DATA[:3], 70) == pytest.approx(np.array(expected), abs=1e-6)


@pytest.mark.parametrize("keys", [{}, {"missing": {"method": "impute", "imputations": 2}}])
@pytest.mark.parametrize("cluster", [{}, {"cluster": "site"}])
def test_entry_at_zero_changes_no_risk_or_interval(keys, cluster):
    frame = DATA.assign(start=0, stop=DATA.time, site=DATA.person % 40, b=DATA.b.mask((DATA.c > 1) & bool(keys)))
    data, shared = {"path": "table.csv"} | cluster, {"horizons": 30, "strata": "s"}
    plain = study(frame, FROM_ZERO | shared, LINEAR, data=data, **keys)
    late = study(frame, LATE | shared, LINEAR, data=data | {"person": "none"}, **keys)
    assert risks(late, frame[:9], 30) == pytest.approx(risks(plain, frame[:9], 30), rel=1e-6)


def test_windows_that_share_a_variance_keep_the_intervals(monkeypatch):
    frame = simulate(1500, 1).assign(start=np.random.default_rng(1).uniform(0, 40, 1500))
    frame["stop"] = frame.start + frame.time
    exact = study(frame, LATE | {"horizons": 40}, LINEAR)
    expected = risks(exact, frame, 40)
    monkeypatch.setattr(event_times, "_MAX_WINDOWS", 100)
    shared = study(frame, LATE | {"horizons": 40}, LINEAR)
    assert len(shared.files["models/full.json"]) < 0.6 * len(exact.files["models/full.json"])
    assert risks(shared, frame, 40) == pytest.approx(expected, abs=2e-3)


def test_dividing_follow_up_into_intervals_changes_nothing_about_people():
    keys = {"data": CLUSTERED | {"where": "a > 35"}, "validation": {"bootstrap": 8, "folds": 0}}
    whole, split = (
        study(each, LATE, {"a": {"knots": 4}, "b": "linear"}, **keys) for each in (DATA, in_intervals(DATA))
    )
    for part in "design", "characteristics":
        assert split.results[part] == whole.results[part]
    assert column(full(split)["effects"]) == pytest.approx(column(full(whole)["effects"]))
    assert full(split)["fit"]["r2"] == pytest.approx(full(whole)["fit"]["r2"])
    assert full(split)["bootstrap"]["metrics"]["c"] == pytest.approx(full(whole)["bootstrap"]["metrics"]["c"])
    flow, eligible = split.results["data"], (DATA.a > 35).sum()
    assert (flow["people_read"], flow["flow"][0]["people"], flow["people"]) == (200, eligible, eligible)
    assert "people" not in whole.results["data"]


def test_people_may_lie_within_centres():
    frame = in_intervals(DATA.assign(site=DATA.person % 40))
    flow = study(frame, LATE, LINEAR, data={"path": "table.csv", "cluster": "site", "person": "person"}).results["data"]
    assert (flow["people"], flow["clusters"]) == (200, 40)


def test_a_short_stratum_has_no_late_risk_and_leaves_the_others_measures_alone():
    short = DATA[:12].assign(s="new", time=np.arange(1, 13), status=0)
    response, keys = (
        FROM_ZERO | {"horizons": [10, 50], "strata": "s", "censoring_weights": "independent"},
        {"validation": {"bootstrap": 4, "folds": 3}},
    )
    without, report = (
        study(DATA, response, LINEAR),
        study(pd.concat([DATA, short], ignore_index=True), response, LINEAR, **keys),
    )
    for metric in "brier_50", "auc_50", "oe_50":
        assert full(report)["fit"][metric] == pytest.approx(full(without)["fit"][metric])
        assert np.isfinite(full(report)["cross_validation"]["metrics"][metric]["estimate"])
    predicted = report.model().predict(short)
    assert predicted.risk_50.isna().all() and predicted.risk_10.notna().all()
    assert any("(12 at time 50, of 212 rows)" in caution["text"] for caution in report.results["cautions"])


SPLIT = in_intervals(DATA)
OVERLAPPING = pd.concat([DATA, DATA[:1]], ignore_index=True)


@pytest.mark.parametrize(
    ("frame", "response", "keys", "message"),
    [
        (DATA.assign(stop=DATA.stop.mask(DATA.person == 2, 1)), LATE, {}, r"row 3, .*comes before the row's entry"),
        (DATA.assign(stop=DATA.stop.mask(DATA.person == 2, DATA.start)), LATE, {}, "never at risk"),
        (OVERLAPPING, LATE, {"data": CLUSTERED}, r"row 1 and row 201.*overlap(.|\n)*person: none"),
        (SPLIT.rename(columns={"person": "id"}), LATE, {}, "cluster: id"),
        (SPLIT, LATE | {"horizons": 20}, {"data": CLUSTERED}, "no absolute risk"),
        (SPLIT, LATE, {"data": CLUSTERED, "validation": {"thresholds": [0.2]}}, "`thresholds` needs"),
        (SPLIT.assign(b=SPLIT.b.mask(SPLIT.c > 1)), LATE, {"data": CLUSTERED, "missing": "impute"}, "row by row"),
        (SPLIT.assign(site=SPLIT.start), LATE, {"data": CLUSTERED | {"cluster": "site", "person": "person"}}, "differ"),
        (DATA, FROM_ZERO, {"data": CLUSTERED | {"person": "none"}}, "applies only"),
        (DATA, LATE | {"horizons": DATA.time.max().item() + 1}, {}, "longest follow-up from entry"),
        (DATA, "binary", {"predictors": CHANGING}, "needs a survival response"),
        (DATA, FROM_ZERO, {"predictors": {"b": {"periods": [9, 3]}}}, "do not increase"),
        (DATA, FROM_ZERO, {"predictors": {"b": {"periods": 9000}}}, "No event falls in the period time>9000"),
        (DATA, FROM_ZERO, {"predictors": CHANGING, "models": {"w": {"family": "weibull"}}}, "only a Cox model"),
        (DATA, FROM_ZERO, {"predictors": CHANGING, "reduction": [{"method": "pca", "components": 1}]}, "uses up 'b'"),
    ],
)
def test_what_has_no_sound_meaning_is_refused(frame, response, keys, message):
    with pytest.raises(InputError, match=message):
        study(frame, response, **{"predictors": LINEAR} | keys)


def test_a_penalty_on_periods_does_not_depend_on_the_origin():
    models = {"full": {"penalty": {"method": "ridge", "lambda": 0.1}}}
    near, far = (full(study(each, FROM_ZERO, CHANGING, models=models)) for each in (DATA, DATA.assign(b=DATA.b + 50)))
    assert column(far["coefficients"]) == pytest.approx(column(near["coefficients"]), rel=1e-6)


def test_periods_in_clusters_have_the_errors_of_rows_that_were_split_by_hand():
    frame = DATA.assign(site=DATA.person % 25, early=1)
    late = frame[frame.time > 25].assign(start=25, early=0)
    first = frame.assign(start=0, time=np.minimum(frame.time, 25), status=frame.status * (frame.time <= 25))
    split = pd.concat([first, late], ignore_index=True).assign(change=lambda rows: rows.b * (1 - rows.early))
    data = {"path": "table.csv", "cluster": "site"}
    response = FROM_ZERO | {"entry": "start", "strata": "early"}
    by_hand = study(split, response, LINEAR | {"change": "linear"}, data=data | {"person": "person"})
    stated = study(frame, FROM_ZERO, {"a": "linear", "b": {"periods": 25}}, data=data)
    for key in "estimate", "se", "df":
        assert column(full(stated)["coefficients"], key) == pytest.approx(column(full(by_hand)["coefficients"], key))


@pytest.mark.parametrize("form", [{"type": "linear"}, {"knots": 3}])
def test_imputation_keeps_an_effect_that_reverses(form):
    random, rows = np.random.default_rng(0), 2500
    x = random.normal(size=rows)
    early, late = random.exponential(np.exp([-0.7 * x, 0.7 * x]))
    time = np.where(early < 0.5, early, 0.5 + late)
    frame = pd.DataFrame({"x": x, "z": random.normal(size=rows), "time": np.minimum(time, 2), "status": time < 2})
    predictors = {"x": form | {"periods": 0.5, "per": 1}, "z": "linear"}
    incomplete = frame.assign(x=frame.x.mask(random.random(rows) < 0.5))
    effects = full(study(incomplete, FROM_ZERO, predictors, missing={"method": "impute", "imputations": 3}))["effects"]
    assert column(effects)[:2] == pytest.approx([0.7, -0.7], abs=0.15)


def test_the_printed_equation_gives_the_risks():
    report = study(DATA, FROM_ZERO | {"horizons": 70}, {"a": {"periods": 25}}, report={"formats": ["markdown"]})
    lines = [line.strip("| ").split(" | ") for line in report.files["report.md"].decode().splitlines()]
    first, change = column(full(report)["coefficients"])
    table = [line for line in lines if len(line) == 4 and line[1] == "70"]
    parts = zip((first, first + change), table, strict=True)
    hazard = sum(float(row[2]) * np.exp(slope * DATA.a - float(row[3])) for slope, row in parts)
    assert report.model().predict(DATA).risk_70.to_numpy() == pytest.approx(1 - np.exp(-hazard))


def test_simulated_times_follow_each_periods_hazard_ratio():
    random, rows = np.random.default_rng(0), 4000
    x, entry = random.integers(2, size=rows), random.uniform(0, 0.3, rows)
    outcome = Outcome("cox", np.ones(rows), entry + random.exponential(size=rows), entry=entry, cuts=(0.6,))
    matrix = np.kron(x[:, None], np.eye(2))
    (drawn,) = family_of(outcome).simulate(Parameters(np.empty(0), (matrix @ [0.8, -0.5])[None]), random)
    solution = maximise(family_of(drawn), SharedColumns(matrix), drawn.all_rows_once)
    assert solution.slopes.ravel() == pytest.approx([0.8, -0.5], abs=0.15)


@pytest.mark.parametrize("method", [{"select": {"method": "subsets"}}, {"penalty": {"method": "lasso", "folds": 3}}])
def test_a_report_of_people_with_several_rows_speaks_of_no_risk(method):
    keys = {"models": {"full": method}, "validation": {"bootstrap": 4, "folds": 3}, "report": {"formats": ["markdown"]}}
    report = study(SPLIT, LATE, CHANGING, data=CLUSTERED, **keys)
    text = report.files["report.md"].decode()
    assert "from 200 people" in text and "The hazard ratio is relative to every predictor" in text
    assert "Brier" not in text and "alibration curve" not in text


def test_periods_are_nested_in_finer_ones_and_may_be_chosen():
    models = {
        "constant": {"override": {"b": "linear"}},
        "two": {"override": {"b": {"periods": 25}}},
        "three": {},
        "best": {"choose": {"among": ["constant", "two"]}},
    }
    results = study(DATA, FROM_ZERO, CHANGING, models=models, validation={"bootstrap": 4, "folds": 3}).results
    alone = full(study(DATA, FROM_ZERO, LINEAR))["fit"]
    assert results["models"]["constant"]["fit"] == pytest.approx(alone)
    tests = {(test["smaller"], test["larger"]): test for test in results["comparison"]["nested"]}
    assert tests["constant", "three"]["statistic"] == pytest.approx(1.168031783, rel=1e-5)
    assert tests["two", "three"]["df"] == 1


def test_a_mistake_of_the_study_is_not_repeated_for_its_variants(tmp_path):
    keys = {"predictors": {"b": {"periods": [1e6]}, "c": "linear"}, "sensitivity": {"some": {"subset": "a > 0"}}}
    with pytest.raises(InputError, match="No event falls") as raised:
        pipeline.check(write_study(tmp_path, simulate(), "survival", **keys))
    assert len(raised.value.problems) == 1


def test_check_refuses_an_exposure_that_defines_the_strata(tmp_path):
    response, predictors = RESPONSES["survival"] | {"strata": "g"}, {"g": {"type": "categorical", "role": "exposure"}}
    with pytest.raises(InputError, match="does not vary within a stratum"):
        pipeline.check(write_study(tmp_path, simulate(), response, predictors=predictors, purpose="effect"))
