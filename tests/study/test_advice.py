"""Riley's minimum n, and the cautions about a plan."""

import numpy as np
import pandas as pd
import pytest

from pipeline.errors import InputError
from pipeline.models.outcome import Outcome
from pipeline.responses import kind_of
from pipeline.responses.riley import Expected
from tests.support import run, simulate


@pytest.mark.parametrize(
    ("family", "share", "parameters", "r2", "expected"),
    [
        ("gaussian", 0.5, 25, 0.2, [918, 401, 259]),
        ("gaussian", 0.5, 60, 0.7, [428, 361, 294]),
        ("gaussian", 0.5, 3, 0.05, [136, 58, 237]),
        ("binomial", 0.3, 10, 0.5, [124, 199, 323]),
        ("binomial", 0.3, 1, 0.1, [85, 27, 323]),
        ("cox", 0.065 * 2.07, 30, 0.051, [5143, 1039]),
        ("cox", 0.6, 10, 0.6, [92, 150]),
    ],
)
def test_each_criterion_is_within_a_row_of_rs_pmsampsize(family, share, parameters, r2, expected):
    margin = Outcome(family, (np.arange(100_000) < share * 100_000).astype(float))
    riley = kind_of(margin).riley(margin, parameters, Expected(r2))
    assert list(riley.criteria.values()) == pytest.approx(expected, abs=1)
    assert riley.n == max(riley.criteria.values())


@pytest.mark.parametrize(
    ("response", "says"),
    [("binary", "impossible"), ("survival", "impossible"), ("ordinal", "not defined for this type")],
)
def test_an_r2_that_cannot_be_used_is_refused(response, says):
    with pytest.raises(InputError, match=f"expected_r2.*{says}"):
        run(simulate(), response, budget={"expected_r2": 0.9})


@pytest.mark.parametrize(("c", "share", "rows"), [(0.89, 0.174, 661), (0.75, 0.1, 2774), (0.7, 0.5, 1667)])
def test_an_anticipated_c_gives_pmsampsizes_minimum_to_within_its_simulation_error(c, share, rows):
    margin = Outcome("binomial", (np.arange(1000) < share * 1000).astype(float))
    assert kind_of(margin).riley(margin, 24, Expected(c=c)).n == pytest.approx(rows, rel=0.01)


def test_an_anticipated_harrells_c_gives_about_the_r2_of_a_model_that_has_it():
    random = np.random.default_rng(0)
    x = random.normal(size=5000)
    event, censoring = random.exponential(np.exp(-0.7 * x)), random.exponential(0.4, 5000)
    frame = pd.DataFrame({"x": x, "time": np.minimum(event, censoring), "status": (event < censoring) * 1})
    response = {"column": "status", "type": "survival", "time": "time"}
    (fit,) = (m["fit"] for m in run(frame, response, predictors={"x": "linear"}).results["models"].values())
    budget = run(frame, response, predictors={"x": "linear"}, budget={"expected_c": fit["c"]}).results["budget"]
    assert budget["riley"]["expected_r2"] == pytest.approx(1 - np.exp(-fit["lr_chi2"] / 5000), rel=0.2)


@pytest.mark.parametrize(("response", "says"), [("continuous", "has no C"), ("ordinal", "not defined for this type")])
def test_a_c_that_cannot_be_used_is_refused(response, says):
    with pytest.raises(InputError, match=f"expected_c.*{says}"):
        run(simulate(), response, budget={"expected_c": 0.7})


def cautions(frame, response="continuous", **keys):
    return {(caution.topic, caution.text) for caution in run(frame, response, **keys).values["cautions"]}


def test_an_ordinary_study_has_no_cautions():
    assert cautions(simulate(70)) == cautions(simulate(), "binary") == set()


def test_too_few_rows_for_sigma():
    ((topic, text),) = cautions(simulate(69))
    assert topic == "sample size"
    assert "69 rows" in text


def test_a_value_that_holds_nearly_every_row():
    frame = simulate(200).assign(s=["m"] * 10 + ["f"] * 190, c=[0] * 191 + [1] * 9, g=["x"] * 189 + ["y"] * 11)
    ((_, text),) = cautions(frame, predictors={"s": "categorical", "c": "linear", "g": "categorical"})
    assert "s (f in 190 of 200) and c (0 in 191 of 200)." in text


def test_an_empty_cell_of_an_interaction():
    frame = simulate().query("not (g == 'top' and s == 'f')").reset_index(drop=True)
    factors = {"predictors": {"g": "categorical", "s": "categorical"}}
    ((_, text),) = cautions(frame, **factors, models={"m": {"terms": ["g*s"]}})
    assert "No row has g = top with s = f," in text
    assert cautions(frame, **factors) == set()


def test_clusters():
    frame, data = simulate(), {"path": "table.csv", "cluster": "id"}
    assert len(cautions(frame.assign(id=frame.index % 100), data=data)) == 1


def test_cautions_are_outcome_blind():
    assert run(simulate()).steps.graph.nodes["cautions"].side == "plan"


def budget_cautions(frame, response="binary", **keys):
    return {caution.topic: caution.text for caution in run(frame, response, **keys).values["cautions:budget"]}


def test_a_prediction_study_under_rileys_minimum_is_cautioned():
    minimum = run(simulate(), "continuous").record.budget.riley.n
    assert not budget_cautions(simulate(minimum), "continuous")
    (text,) = budget_cautions(simulate(minimum - 1), "continuous").values()
    assert f"{minimum - 1} rows, fewer than Riley's minimum of {minimum}" in text
    assert "budget.expected_r2" in text
    (text,) = budget_cautions(simulate(minimum - 1), "continuous", budget={"expected_r2": 0.1}).values()
    assert "expected_r2" not in text
    assert not budget_cautions(simulate(minimum - 1), "continuous", purpose="exploration")


def test_rileys_minimum_counts_penalised_parameters():
    ridge = {"m": {"penalty": {"method": "ridge", "lambda": 1}}}
    assert budget_cautions(simulate(), models=ridge) == budget_cautions(simulate()) != {}


def test_a_study_over_budget_or_with_a_lax_rule_is_cautioned():
    frame = simulate(50)
    assert "6 parameters where the m/15 rule allows 3," in budget_cautions(frame, "continuous")["budget"]
    assert "m/10 allows 5," in budget_cautions(frame, "continuous", budget={"rule": 5})["budget"]
    assert "budget" not in budget_cautions(simulate(60), "continuous", budget={"rule": 10})


@pytest.mark.parametrize("at_risk", [4, 5])
def test_a_horizon_that_few_reach_raises_a_caution(at_risk):
    frame = simulate()
    horizon = float(frame["time"].nlargest(at_risk + 1).iloc[-2:].mean().round(3))
    response = {"column": "status", "type": "survival", "time": "time", "horizons": [20, horizon]}
    raised = [caution["text"] for caution in run(frame, response).results["cautions"] if "at risk" in caution["text"]]
    assert [f"still at risk at time {horizon}," in text for text in raised] == [True] * (at_risk < 5)
