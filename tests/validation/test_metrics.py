"""Metrics against their definitions, pair by pair and row by row."""

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from sklearn.metrics import roc_auc_score

from pipeline.models.concordance import Ranking
from pipeline.models.families import family_of
from pipeline.models.outcome import Outcome
from pipeline.models.survival.censoring import censoring_weights
from pipeline.models.survival.risk_sets import RiskSets
from pipeline.responses import kind_of
from pipeline.validation.draws import Resamples
from pipeline.validation.metrics import metric_values, sums_of
from tests.support import RESPONSES, model, simulate

AT_HORIZONS = ("auc", "brier", "scaled_brier", "oe", "ici", "e90")


def every_pair(comparable, scores, weights):
    pairs = comparable * np.outer(weights, weights)
    return (pairs * (np.sign(scores[:, None] - scores) + 1) / 2).sum(), pairs.sum()


@pytest.mark.parametrize("seed", range(40))
def test_concordance_agrees_with_counting_every_pair(seed):
    random = np.random.default_rng(seed)
    rows = random.integers(1, 400 if seed % 2 else 12)
    time, status = random.integers(random.choice([1, 2, 5, 1000]), size=rows), random.integers(2, size=rows)
    strata = random.integers(random.choice([1, 3, 30]), size=rows)
    scores = random.normal(size=(3, rows)).round(random.choice([0, 1, 9])) * random.choice([1, 1e7])
    weightings = [random.poisson(1, (3, rows)).astype(float), np.ones((1, rows)), random.random((3, rows))]
    outlived = (status[:, None] == 1) & ((time[:, None] < time) | ((time[:, None] == time) & (status == 0)))
    folds = random.integers(4, size=rows)
    same_stratum, same_fold = strata[:, None] == strata, folds[:, None] == folds
    for ranking, comparable in [
        (Ranking.of_risk_sets(RiskSets(time, status, strata)).within(folds), outlived & same_stratum & same_fold),
        (Ranking.of_values(time).within(folds), (time[:, None] > time) & same_fold),
        (Ranking.of_risk_sets(RiskSets(time, status, None)), outlived),
        (Ranking.of_risk_sets(RiskSets(time, status, strata)), outlived & same_stratum),
        (Ranking.of_values(time), time[:, None] > time),
        (Ranking.of_events(status), status[:, None] > status),
    ]:
        for counted, weights in zip(ranking.count(scores, weightings), weightings, strict=True):
            members = zip(scores, np.broadcast_to(weights, scores.shape), strict=True)
            expected = np.array([every_pair(comparable, *member) for member in members])
            assert np.hstack(counted) == pytest.approx(expected, abs=1e-8)


def test_predictions_that_differ_only_by_rounding_tie():
    ((concordant, pairs),) = Ranking.of_events(np.array([1, 0])).count(np.array([[0.1 + 0.2, 0.3]]), [np.ones((1, 2))])
    assert (concordant.item(), pairs.item()) == (0.5, 1)


@pytest.mark.parametrize("kind", ["binary", "ordinal", "survival"])
def test_levels_with_the_same_outcomes_tie_in_a_centre_that_was_left_out(kind):
    frame, other = simulate(120, 5), simulate(40, 99).assign(g=list("pq") * 20, site="other")
    fitted = [frame[:30].assign(g=level) for level in "pqq"] + [frame[30:].assign(g="r")]
    table = pd.concat([pd.concat(fitted).assign(site=list("ab") * 90), other], ignore_index=True)
    response = RESPONSES[kind] | ({"ties": "breslow"} if kind == "survival" else {})
    validation = {"bootstrap": 0, "folds": 0, "centres": "site"}
    centres = model(table, response, predictors={"g": "categorical"}, validation=validation)["centres"]
    assert centres["groups"]["other"]["metrics"]["c"] == {"estimate": 0.5}


def test_closely_spaced_risks_do_not_run_together():
    random = np.random.default_rng(0)
    risks = np.repeat(random.uniform(0, 1e-4, 5000), 2)
    y = random.random(len(risks)) < 1e4 * risks
    ((concordant, pairs),) = Ranking.of_events(y).count(risks[None], [np.ones((1, len(y)))])
    assert (concordant / pairs).item() == pytest.approx(roc_auc_score(y, risks), abs=1e-5)


def test_censoring_weights_give_the_kaplan_meier_risk():
    frame = simulate()
    time, status = np.ceil(frame.time.to_numpy() / 10), frame.status.to_numpy(float)
    curve = sm.SurvfuncRight(time, status)
    for horizon, weights in zip([2, 4.5], censoring_weights(time, status, np.array([2, 4.5])), strict=True):
        assert weights.mean() == pytest.approx(1)
        survival = curve.surv_prob[curve.surv_times <= horizon][-1]
        assert (weights * status * (time <= horizon)).mean() == pytest.approx(1 - survival)


def test_the_brier_score_at_a_horizon_by_hand():
    # The row censored at 2 passes its weight to the two that outlast it. Nobody is followed to 9.
    family = family_of(Outcome("cox", np.array([1.0, 0, 1, 0]), np.array([1.0, 2, 3, 5]), horizons=(4, 9)))
    risks = np.tile([0.9, 0.5, 0.6, 0.2], (1, 2, 1))
    (tallies,) = sums_of(family).tally(risks[:, :1], risks, [np.ones((1, 4))])
    metrics = metric_values(family, tallies)
    assert metrics["brier_4"] == pytest.approx((0.1**2 + 1.5 * 0.4**2 + 1.5 * 0.2**2) / 4)
    assert np.isnan(metrics["brier_9"]).all()
    assert metrics["c"] == 1


def test_the_calibration_intercept_of_counts_and_survival_is_log_observed_over_expected():
    eta, ones = np.array([[[0.1, -0.3, 0.4, 0.0]]]), np.ones((1, 4))
    counts = family_of(Outcome("poisson", np.array([1.0, 0, 5, 2]), offset=np.log([1, 2, 2, 1])))
    expected = np.exp(0.2 + eta) @ [1, 2, 2, 1]
    assert kind_of(counts.outcome).calibration_in_the_large(counts, np.array([[0.2]]), eta, ones) == pytest.approx(
        np.log(8 / expected[0])
    )
    survival = family_of(Outcome("cox", np.array([1.0, 0, 1, 0]), np.array([1.0, 2, 3, 5]), horizons=(4, 2)))
    ratio = (1 - 3 / 4 * 1 / 2) / (1 - np.exp(-0.7 * np.exp(eta))).mean()
    assert kind_of(survival.outcome).calibration_in_the_large(
        survival, np.array([[0.7, 0.3]]), eta, ones
    ) == pytest.approx(np.log(ratio))


def test_a_resample_is_the_same_in_any_block():
    draws = Resamples(20, 30, seed=1, clusters=np.arange(30) // 3)
    counts = draws.sample(range(20)).counts
    assert (counts[7:9] == draws.sample(range(7, 9)).counts).all()
    assert (counts.sum(axis=1) == 30).all()
    assert len(np.unique(counts, axis=0)) == 20


@pytest.mark.parametrize(
    ("response", "names"),
    [
        (
            RESPONSES["survival"] | {"strata": "s"},
            {"c", "c_uno", *(f"{name}_{horizon}" for name in AT_HORIZONS for horizon in (20, 50))},
        ),
        ("ordinal", {"c", "brier", "scaled_brier"}),
        ({"column": "y", "type": "ordinal"}, {"c", "brier", "scaled_brier"}),
        ("categorical", {"c", "brier", "scaled_brier"}),
        ("poisson", {"c", "mse", "oe", "ici", "e90"}),
        ("negative_binomial", {"c", "mse", "oe", "ici", "e90"}),
    ],
)
def test_every_family_is_validated(response, names):
    result = model(simulate(), response, validation={"bootstrap": 40, "folds": 5, "repeats": 2})
    boot, cross = result["bootstrap"], result["cross_validation"]
    assert set(boot["metrics"]) == set(cross["metrics"]) == names | {"slope"}
    assert boot["failed"] == cross["failed"] == 0
    assert 0 < boot["metrics"]["c"]["optimism"] < 0.05
    assert boot["metrics"]["c"]["corrected"] == pytest.approx(cross["metrics"]["c"]["estimate"], abs=0.03)
    assert 0.7 < boot["metrics"]["slope"]["corrected"] < 1


def test_without_horizons_survival_is_checked_at_the_median_follow_up():
    frame = simulate()
    result = model(frame, {"column": "status", "type": "survival", "time": "time"}, validation={"bootstrap": 5})
    assert list(result["calibration"]) == [f"risk_{frame.time.median():g}"]


def test_no_interval_of_an_error_goes_below_zero():
    frame = simulate(200).assign(time=lambda rows: rows.time + 1)
    frame.loc[0, ["time", "status"]] = 1
    response = RESPONSES["survival"] | {"horizons": [1]}
    result = model(frame, response, validation={"bootstrap": 40, "folds": 5, "repeats": 1})
    for method in "bootstrap", "cross_validation":
        brier = result[method]["metrics"]["brier_1"]
        assert 0 <= brier["low"] < brier["high"]
