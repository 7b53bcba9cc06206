"""A fit depends on neither the order of rows and columns, nor a predictor's origin and unit."""

import numpy as np
import pytest

from tests.support import PREDICTORS, RESPONSES, model, simulate

FORMS = PREDICTORS | {"b": {"degree": 3}, "a": {"knots": 4}}
MODELS = {"full": {"terms": ["a*g", "b*c"]}}


def invariants(result):
    tests = {frozenset(term.split(":")): test["statistic"] for term, test in result["tests"].items()}
    chunks = {
        (name, part): test["statistic"] for name, chunk in result["chunks"].items() for part, test in chunk.items()
    }
    effects = {(name, key): effect[key] for name, effect in result["effects"].items() for key in ("estimate", "se")}
    return tests | chunks | effects | {key: result["fit"][key] for key in ("loglik", "r2", "aic")}


@pytest.mark.parametrize("response", RESPONSES)
@pytest.mark.parametrize("seed", range(2))
def test_order_origin_and_unit_change_nothing(response, seed):
    random, frame = np.random.default_rng(seed), simulate(400, seed)
    before = model(frame, response, predictors=FORMS, models=MODELS)

    shuffled = frame.sample(frac=1, random_state=seed)[random.permutation(frame.columns)]
    for name in "abc":
        shuffled[name] = (shuffled[name] + 10 ** random.uniform(0, 5)) * 10 ** random.uniform(-6, 6)
    reordered = {str(name): FORMS[name] for name in random.permutation(list(FORMS))}
    after = model(shuffled, response, predictors=reordered, models={"full": {"terms": ["c*b", "g*a"]}})

    assert invariants(after) == pytest.approx(invariants(before), rel=1e-6, abs=1e-7)


def test_validation_does_not_depend_on_origin_or_unit():
    frame, keys = simulate(), {"validation": {"bootstrap": 30, "folds": 5, "repeats": 1}}
    before, after = model(frame, **keys), model(frame.assign(a=frame.a * 1e6 + 1e11), **keys)
    for metric in ("c", "brier", "slope"):
        assert after["bootstrap"]["metrics"][metric] == pytest.approx(before["bootstrap"]["metrics"][metric], abs=1e-7)
