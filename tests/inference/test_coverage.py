"""In repeated samples, 95% intervals cover the true slopes about 95% of the time."""

from dataclasses import replace

import numpy as np
import pytest
from scipy import special, stats

from pipeline.diagnostics.collinearity import variance_inflation
from pipeline.inference.profile import Profile
from pipeline.models.families import family_of
from pipeline.procedure.uncertainty import submodel_sampling
from tests.support import RESPONSES, run, simulate

ROWS, REPEATS, CLUSTER_SIZE = 320, 150, 4
SLOPES = np.array([0.4, -0.3, 0.2, 0.0])


def draw(outcome, eta, uniform, random):
    """A response whose rows each follow the model, however the uniform numbers behind them hang together."""
    match outcome.family:
        case "gaussian":
            return replace(outcome, y=eta + special.ndtri(uniform))
        case "binomial" | "firth":
            return replace(outcome, y=(uniform < special.expit(eta)).astype(float))
        case "ordinal":
            return replace(outcome, y=np.digitize(eta + special.logit(uniform), [-1, 0, 1]).astype(float))
        case "multinomial":
            risks = special.softmax(np.outer(eta, [0, 1, 1]), axis=1)
            return replace(outcome, y=(uniform[:, None] > risks.cumsum(axis=1)[:, :2]).sum(axis=1).astype(float))
        case "poisson":
            return replace(outcome, y=stats.poisson.ppf(uniform, np.exp(eta + outcome.offset)))
        case "negative_binomial":
            return replace(outcome, y=stats.nbinom.ppf(uniform, 2, 2 / (2 + np.exp(1 + eta))))
    death, censoring = -np.log(uniform) * np.exp(-eta), random.exponential(2, len(eta))
    return replace(outcome, y=(death < censoring).astype(float), time=np.minimum(death, censoring))


def regression_on(frame, response, **keys):
    done = run(frame, response, predictors={f"x{j}": "linear" for j in range(4)}, **keys)
    return done.values["procedure:full"].regression_of(done.values["fit:full"].only)


def table(rows, size, random):
    values = random.normal(size=(rows // size, 4)).repeat(size, axis=0)
    return simulate(rows).assign(id=np.arange(rows) // size, **{f"x{j}": values[:, j] for j in range(4)})


def coverage(response, size, *, declared):
    random = np.random.default_rng(size)
    keys = {"data": {"path": "table.csv", "cluster": "id"}} if declared else {}
    regression = regression_on(table(ROWS, size, random), response, **keys)
    eta, covered = regression.columns[0].matrix @ SLOPES, []
    for _ in range(REPEATS):
        shared = random.normal(size=ROWS // size).repeat(size)
        uniform = special.ndtr((shared + random.normal(size=ROWS)) / np.sqrt(2))
        family = family_of(draw(regression.family.outcome, eta, uniform, random))
        sampling = submodel_sampling(replace(regression, family=family), np.ones(4, bool))
        estimates = sampling.contrasts(np.eye(len(sampling.estimate))[-4:])
        covered += [row.low < true < row.high for row, true in zip(estimates, SLOPES, strict=True)]
    return np.mean(covered)


@pytest.mark.parametrize("response", RESPONSES)
def test_independent_rows(response):
    assert 0.925 < coverage(response, 1, declared=False) < 0.975


@pytest.mark.parametrize("response", RESPONSES)
def test_clustered_rows(response):
    assert 0.91 < coverage(response, CLUSTER_SIZE, declared=True) < 0.975


def test_clusters_that_are_not_declared_spoil_the_intervals():
    assert coverage("continuous", CLUSTER_SIZE, declared=False) < 0.85


def test_firths_profile_intervals_in_small_samples():
    random, covered = np.random.default_rng(0), []
    regression = regression_on(table(30, 1, random), "binary", models={"full": {"penalty": {"method": "firth"}}})
    matrix = np.column_stack([np.ones(30), regression.columns[0].matrix])
    for _ in range(REPEATS):
        outcome = draw(regression.family.outcome, matrix[:, 1:] @ SLOPES * 3, random.random(30), random)
        sampling = submodel_sampling(replace(regression, family=family_of(outcome)), np.ones(4, bool))
        (estimate,) = Profile(sampling, np.ones(5, bool), matrix, family_of(outcome).profiled).contrasts(np.eye(5)[1:2])
        covered.append(estimate.low < 3 * SLOPES[0] < estimate.high)
    assert 0.91 < np.mean(covered) < 0.99


def test_intervals_of_variance_inflation():
    random = np.random.default_rng(0)
    design = regression_on(table(200, 1, random), "continuous").design
    correlations = np.array([[1, 0.9, 0.3, 0], [0.9, 1, 0.3, 0], [0.3, 0.3, 1, 0], [0, 0, 0, 1]])
    covered = [
        estimate.vif.low <= true <= estimate.vif.high
        for matrix in random.multivariate_normal(np.zeros(4), correlations, (REPEATS, 200))
        for estimate, true in zip(
            variance_inflation(design, matrix, np.ones(4, bool), None).values(),
            np.diag(np.linalg.inv(correlations)),
            strict=True,
        )
    ]
    assert 0.925 < np.mean(covered) < 0.975
