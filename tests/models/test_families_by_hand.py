"""Each family on a few rows whose likelihood can be written out."""

from dataclasses import replace
from math import exp, log, sqrt

import numpy as np
import pytest

from pipeline.models.columns import SharedColumns
from pipeline.models.families import family_of
from pipeline.models.outcome import Outcome
from pipeline.models.solver import curvature_at, maximise


def fitted(outcome, x):
    family, columns, ones = family_of(outcome), SharedColumns(np.array(x, float)[:, None]), np.ones((1, len(x)))
    fit = maximise(family, columns, ones)
    assert fit.converged.all()
    eta = columns.times(fit.slopes)
    predictions = {k: v[0] for k, v in family.predict(family.baseline(fit.ancillary, eta, ones), eta).items()}
    return fit, np.diag(curvature_at(family, columns, ones, fit).inverse[0]), predictions


# Unsorted. One row leaves before any event, and two die at time 2, one from each group, leaving one of each.
TIED = Outcome("cox", np.array([1.0, 0, 0, 1, 1]), np.array([2.0, 1, 3, 2, 5]), horizons=(2, 4.5))
TIED_X = [1, 1, 1, 0, 0]


def test_cox_with_a_tie_under_efron_and_breslow():
    # With r = exp(β), Efron's likelihood is r / ((2r + 2)·1.5(r + 1)) and Breslow's r / (2r + 2)².
    for ties, divisors in (("efron", (4, 3)), ("breslow", (4, 4))):
        fit, variance, risks = fitted(replace(TIED, ties=ties), TIED_X)
        assert fit.slopes.item() == pytest.approx(0, abs=1e-12)
        assert fit.deviance[0] == pytest.approx(2 * sum(map(log, divisors)))
        assert variance == pytest.approx(2)
        assert list(risks) == ["risk_2", "risk_4.5"]
        assert risks["risk_2"] == pytest.approx(1 - exp(-sum(1 / d for d in divisors)))


def test_cox_without_ties():
    # The likelihood r / ((2r + 1)(r + 1)) peaks at r = 1/√2.
    fit, variance, risks = fitted(Outcome("cox", np.ones(3), np.array([3.0, 1, 2]), horizons=(2,)), [1, 1, 0])
    r = 1 / sqrt(2)
    assert fit.slopes.item() == pytest.approx(log(r))
    assert 1 / variance == pytest.approx(2 * r / (2 * r + 1) ** 2 + r / (r + 1) ** 2)
    assert risks["risk_2"] == pytest.approx(1 - np.exp(-(1 / (2 * r + 1) + 1 / (r + 1)) * np.array([r, r, 1])))


def test_ordinal_whose_odds_are_exactly_proportional():
    # The odds of reaching each level are 1 and 1/3 in one group, and three times that in the other.
    y = np.array([0.0, 0, 1, 2, 0, 1, 2, 2])
    fit, _, risks = fitted(Outcome("ordinal", y, levels=("lo", "mid", "hi")), [0] * 4 + [1] * 4)
    assert fit.ancillary[0] == pytest.approx([0, -log(3)], abs=1e-9)
    assert fit.slopes.item() == pytest.approx(log(3))
    assert fit.deviance[0] == pytest.approx(-8 * (log(1 / 2) + log(1 / 4)))
    assert [risks[f"p_{level}"][0] for level in ("lo", "mid", "hi")] == pytest.approx([1 / 2, 1 / 4, 1 / 4])


def test_poisson_compares_two_rates():
    # 4 events in 4 years, and 6 in 2.
    outcome = Outcome("poisson", np.array([1.0, 3, 0, 6]), offset=np.log([3, 1, 0.5, 1.5]))
    fit, variance, means = fitted(outcome, [0, 0, 1, 1])
    assert (fit.ancillary.item(), fit.slopes.item()) == pytest.approx((0, log(3)), abs=1e-9)
    assert variance == pytest.approx(1 / 4 + 1 / 6)
    assert means["predicted"] == pytest.approx([3, 1, 1.5, 4.5])


def test_negative_binomial_with_theta_one_is_geometric():
    y = np.array([0.0, 1, 4])
    family = family_of(Outcome("negative_binomial", y))
    point = family.on(np.ones((1, 3))).at(np.array([[log(2), 1]]), np.zeros((1, 1, 3)), SharedColumns(y[:, None]))
    assert point.value[0] == pytest.approx(3 * log(1 / 3) + 5 * log(2 / 3))


def test_negative_binomial_fits_each_group_its_mean():
    fit, variance, _ = fitted(Outcome("negative_binomial", np.array([0.0, 0, 6, 1, 2, 15])), [0, 0, 0, 1, 1, 1])
    alpha = fit.ancillary[0, 1] ** 2
    assert alpha > 1
    assert (fit.ancillary[0, 0], fit.slopes.item()) == pytest.approx((log(2), log(3)))
    assert variance == pytest.approx((1 / 2 + alpha) / 3 + (1 / 6 + alpha) / 3)


def test_multinomial_reproduces_a_table_of_counts():
    y = np.repeat([0.0, 1, 2, 0, 1, 2], [2, 1, 4, 1, 3, 1])
    fit, variance, risks = fitted(Outcome("multinomial", y, levels=("a", "b", "c")), [0] * 7 + [1] * 5)
    assert fit.ancillary[0] == pytest.approx(np.log([1 / 2, 2]))
    assert fit.slopes.ravel() == pytest.approx(np.log([6, 1 / 2]))
    assert variance == pytest.approx([1 / 2 + 1 + 1 + 1 / 3, 1 / 2 + 1 / 4 + 1 + 1])
    assert risks["p_b"][[0, -1]] == pytest.approx([1 / 7, 3 / 5])
