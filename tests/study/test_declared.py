"""Without its data, a spec is locked only if the names in it can exist."""

import pytest

import pipeline
from pipeline.api.lock import lock_plan
from pipeline.errors import InputError
from tests.support import simulate, write_study

FRAME = simulate(200).eval("x_1 = b + c ** 2").eval("x_2 = c ** 3")
FRAME["x_3:4"] = FRAME["b"] ** 2
GLOB = {"predictors": {"a": "linear", "g": "categorical", "x_*": "linear"}}
SCORE = {"reduction": [{"method": "score", "name": "bc", "columns": ["b", "c"]}]}
PCA = {"reduction": [{"method": "pca", "columns": ["a", "b", "c"], "components": 2}]}


def terms(*entries):
    return {"models": {"m": {"terms": list(entries)}}}


def without_data(folder, keys):
    spec = write_study(folder, FRAME, **keys)
    spec.with_name("table.csv").unlink()
    return spec


@pytest.mark.parametrize(
    ("keys", "said"),
    [
        (terms("a", "bb"), "'bb' is not a predictor"),
        (terms("a*nope"), "'nope' is not a predictor"),
        (terms("a", "a:b"), "needs b"),
        (terms("z*"), "No predictor matches"),
        (GLOB | terms("x_1", "y_1"), "'y_1' is not a predictor"),
        (GLOB | terms("a", "a:x_1"), "needs x_1"),
        (SCORE | terms("bc", "b"), "'b' is not a predictor"),
        (SCORE | terms("bc_1"), "'bc_1' is not a predictor"),
        (PCA | terms("pca_3"), "'pca_3' is not a predictor"),
        ({"reduction": [{"method": "pca", "columns": ["a", "nope"]}]}, "'nope' is not a predictor"),
        ({"models": {"m": {"override": {"nope": "linear"}}}}, "'nope' is not a predictor"),
        ({"models": {"m": {"select": {"method": "backward", "force": "nope"}}}}, "'nope' is not a predictor"),
        ({"sensitivity": {"less": {"drop": "nope"}}}, "'nope' is not a predictor"),
        ({"sensitivity": {"other": {"terms": ["a", "nope"]}}}, "'nope' is not a predictor"),
    ],
)
def test_a_name_that_cannot_exist_is_refused(tmp_path, keys, said):
    spec = without_data(tmp_path, keys)
    with pytest.raises(InputError, match=rf"study\.yaml:\d+.*{said}"):
        lock_plan(spec)
    assert not spec.with_suffix(".lock").exists()
    with pytest.raises(InputError):
        pipeline.run(write_study(tmp_path, FRAME, **keys))


@pytest.mark.parametrize(
    "keys",
    [
        terms("*", "A : g"),
        terms("a * b", "c*"),
        GLOB | terms("*", "x_1:g"),
        GLOB | terms("x_*", "a", "a:x_2"),
        GLOB | terms("x_3:4", "*_1"),
        GLOB | {"reduction": [{"method": "pca", "columns": "x_*"}]} | terms("pca_1*g"),
        SCORE | terms("bc*g", "a"),
        PCA | terms("pca_*", "g", "g:pca_2"),
        {"reduction": [{"method": "score", "name": "w", "by": "weights", "weights": {"b": 1, "c": 2}}]} | terms("a*w"),
        {"reduction": [{"method": "pca", "apply": False}]} | terms("a", "b"),
        {"reduction": [{"method": "redundancy", "keep": "a"}]} | terms("a", "b"),
        {"reduction": [{"method": "cluster", "clusters": 3, "columns": ["a", "b", "c"]}]} | terms("a", "c"),
        {"reduction": [{"method": "transform", "columns": ["a", "b"]}]} | terms("transform_a", "c"),
        {"predictors": {"a": {"role": "exposure"}, "b": "linear", "c": "linear"}, "reduction": [{"method": "pca"}]}
        | terms("a", "pca_1"),
        {"models": {"m": {"terms": ["a*g", "b"], "select": {"method": "backward", "force": ["a:g", "b"]}}}},
        {"sensitivity": {"more": {"predictors": {"s": "categorical"}, "terms": ["a*s"]}}},
    ],
)
def test_a_study_that_runs_on_its_data_is_locked_without_them(tmp_path, keys):
    assert "Locked" in lock_plan(without_data(tmp_path, keys))
    assert pipeline.run(write_study(tmp_path, FRAME, **keys)).results["plan"]["status"] == "locked"
