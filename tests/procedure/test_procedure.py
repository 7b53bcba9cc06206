"""A resample goes through the same steps as the whole table."""

import numpy as np
import pytest

import pipeline
from pipeline.errors import InputError
from pipeline.models.sample import Sample
from tests.support import PREDICTORS, RESPONSES, run, simulate, write_study

RELEARN = {"bootstrap": 0, "folds": 0, "relearn_design": True}
REDUCTION = [{"method": "pca", "columns": ["b", "c"], "components": 1, "knots": 3}]


@pytest.mark.parametrize(
    "model",
    [
        {},
        {"penalty": {"method": "firth"}},
        {"penalty": {"method": "lasso", "lambda": 0.02}},
        {"penalty": {"method": "elastic_net", "folds": "yo"}},
        {"select": {"method": "subsets"}, "shrink": "heuristic"},
        {"choose": {"among": ["small", "large"]}},
    ],
)
def test_a_resample_with_each_row_once_gives_the_final_fit(model):
    models = {"m": model, "small": {"terms": ["a"]}, "large": {"select": {"method": "stepwise"}}}
    values = run(simulate(200), models=models, reduction=REDUCTION, validation=RELEARN).values
    final, again = values["fit:m"], values["procedure:m"].fit(Sample(np.ones((1, 200)), step="bootstrap"))
    assert again.only.terms == final.only.terms
    assert again.eta == pytest.approx(final.eta, abs=1e-8)


@pytest.mark.parametrize("incomplete", [False, True])
def test_a_relearned_resample_is_a_study_of_its_rows(incomplete):
    """Its reduction and knots are those that the plan would give. An incomplete auxiliary column changes neither."""
    frame = simulate(200)
    frame["extra"] = frame.y.mask(frame.index % 5 == 0) if incomplete else frame.y
    counts = np.random.default_rng(0).poisson(1, 200)
    keys = {"reduction": REDUCTION, "missing": {"method": "impute", "auxiliary": ["extra"]}}
    procedure = run(frame, validation=RELEARN, **keys).values["procedure:full"]
    resample = procedure.fit(Sample(counts[None].astype(float), step="bootstrap")).only
    study = run(frame.loc[frame.index.repeat(counts)].reset_index(drop=True), **keys).values["fit:full"].only
    assert resample.design == study.design != procedure.design
    assert resample.slopes == pytest.approx(study.slopes, abs=1e-7)


@pytest.mark.parametrize(
    ("penalty", "keys", "says"),
    [
        ({"folds": 41}, {}, "41 folds cannot be made of 40 rows"),
        ({"folds": 5}, {"data": {"path": "table.csv", "cluster": "yo"}}, "5 folds cannot be made of 4 clusters"),
        ({"folds": "s"}, {}, "3 folds or more"),
        ({"folds": "yo"}, {"data": {"path": "table.csv", "cluster": "time"}}, "split a cluster"),
        ({}, {"predictors": {"b": {"role": "exposure"}}}, "never penalised"),
    ],
)
def test_check_finds_a_penalty_that_cannot_work(tmp_path, penalty, keys, says):
    models = {"m": {"penalty": {"method": "lasso"} | penalty}}
    with pytest.raises(InputError, match=rf"(?s)study.yaml:\d+.*{says}"):
        pipeline.check(write_study(tmp_path, simulate(40), "continuous", models=models, **keys))


@pytest.mark.parametrize(
    ("model", "topics"),
    [
        ({"select": {"method": "backward"}}, ["selection"]),
        ({"choose": {"among": ["small", "large"]}}, ["selection"]),
        ({"select": {"method": "backward", "criterion": "p"}}, []),
        ({"shrink": "heuristic"}, ["shrinkage"]),
        ({"shrink": "bootstrap"}, []),
    ],
)
def test_a_criterion_that_ignores_clusters_raises_a_caution(model, topics):
    frame, models = simulate(120).assign(ward=np.arange(120) % 40), {"m": model, "small": {"terms": ["a"]}, "large": {}}
    for data, expected in ({"path": "table.csv", "cluster": "ward"}, topics), ("table.csv", []):
        values = run(frame, "continuous", predictors=PREDICTORS, models=models, data=data).values
        assert [caution.topic for caution in values["cautions:estimation:m"]] == expected


def test_a_penalty_that_is_best_at_the_end_of_its_grid_raises_a_caution():
    frame, models = simulate(100), {"m": {"penalty": {"method": "ridge", "folds": 4}}}
    exact = frame.assign(y=frame.b - frame.c + 1e-3 * frame.y)
    cautions = (run(table, "continuous", models=models).values["cautions:estimation:m"] for table in (exact, frame))
    assert list(map(len, cautions)) == [1, 0]


@pytest.mark.parametrize(
    ("response", "model"), [*((response, {}) for response in RESPONSES), ("binary", {"penalty": {"method": "firth"}})]
)
def test_imputed_resamples_that_are_fitted_together_equal_each_alone(response, model):
    frame = simulate(200)
    frame["a"], frame["g"] = frame.a.mask(frame.index % 7 == 0), frame.g.mask(frame.index % 9 == 0)
    values = run(frame, response, models={"m": model}, missing={"method": "impute", "imputations": 2}).values
    counts = np.random.default_rng(0).poisson(1, (3, 200)).astype(float)
    block, procedure = Sample(counts, step="bootstrap", numbers=(0, 1, 2)), values["procedure:m"]
    together = procedure.fit(block, values["fit:m"].only)
    for index, fit in enumerate(together.members):
        assert fit.slopes == pytest.approx(procedure.fit(block.member(index)).only.slopes, abs=1e-5)
