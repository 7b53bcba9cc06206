import numpy as np
import pytest

from pipeline import PlanRefusedError
from pipeline.engine.dag import Graph
from tests.support import run, simulate


def budget(response="binary", **keys):
    return run(simulate(), response, **keys).results["budget"]


def test_m_follows_the_type_of_response():
    frame = simulate()
    sizes = frame.yo.value_counts().to_numpy()
    assert budget("continuous")["m"] == 300
    assert budget("binary")["m"] == frame.yb.value_counts().min()
    assert budget("ordinal")["m"] == pytest.approx(300 - np.sum(sizes**3) / 300**2)
    assert budget("survival")["m"] == frame.status.sum()
    assert budget("poisson")["m"] == frame.yp.sum()
    assert budget("negative_binomial")["m"] == 300
    assert budget("categorical")["m"] == 300 - frame.yc.value_counts().max()
    assert budget("categorical")["parameters"] == 2 * budget("binary")["parameters"]


def test_a_column_is_counted_once_over_all_candidates():
    models = {
        "one": {"terms": ["a*g"]},
        "two": {"terms": ["g*a", "b"]},
        "three": {"terms": ["a"], "override": {"a": "linear"}},
    }
    assert budget(models=models)["costs"] == {"a": 2, "g": 2, "a:g": 4, "b": 1}


def test_splines_with_other_knots_are_other_columns():
    models = {"three": {"terms": ["a"]}, "five": {"terms": ["a"], "override": {"a": {"knots": 5}}}}
    assert budget(models=models)["parameters"] == 1 + 1 + 3


def test_a_study_over_budget_stops_with_each_terms_cost():
    with pytest.raises(PlanRefusedError, match=r"(?s)spends 10 parameters.*allow 4.*a:g +4.*justification"):
        run(simulate(), budget={"rule": 30}, models={"m": {"terms": ["*", "a:g"]}})


def test_an_outcome_blind_step_cannot_be_handed_the_response():
    with pytest.raises(ValueError, match="knots would be handed outcome"):
        graph = Graph()
        graph.add("knots", list, side="plan")(graph.add("outcome", list)().output)
