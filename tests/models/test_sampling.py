"""Rubin's rules, against the output of mice::pool.scalar and of mitml's D1, which mice::D1 calls."""

import numpy as np
import pytest
from scipy import stats

from pipeline.models.sampling import Sampling

ESTIMATES = np.array([[0.52, -0.31], [0.61, -0.22], [0.44, -0.4], [0.7, -0.35], [0.58, -0.18]])
COVARIANCES = np.array([np.array([[0.04, 0.01], [0.01, 0.03]]) * (1 + i / 10) for i in range(1, 6)])


@pytest.mark.parametrize(
    ("complete_df", "df", "fmi"), [(np.inf, 123.716835949523, 0.192755955257), (40, 24.968408547304, 0.238461847804)]
)
def test_an_estimate_is_pooled_as_in_mice(complete_df, df, fmi):
    sampling = Sampling(ESTIMATES, COVARIANCES, complete_df)
    pooled = sampling.contrasts(np.eye(2))[0]
    assert (pooled.estimate, pooled.se**2, pooled.fmi) == pytest.approx((0.57, 0.0634, fmi))
    assert (pooled.low, pooled.high) == pytest.approx(stats.t.interval(0.95, df, 0.57, 0.0634**0.5))
    assert sampling.covariance[0, 0] == pytest.approx(0.0634)


@pytest.mark.parametrize(
    ("count", "complete_df", "expected"),
    [
        (5, np.inf, (4.66961614266, 74.5203206644, 0.0122851344134)),
        (5, 40, (4.66961614266, 22.6829562992, 0.0200261876883)),
        (3, np.inf, (4.84744509011, 111.743224544, 0.00957514579787)),
    ],
)
def test_a_joint_test_is_d1(count, complete_df, expected):
    test = Sampling(ESTIMATES[:count], COVARIANCES[:count], complete_df).test(np.arange(2))
    assert (test.statistic, test.denominator_df, test.p) == pytest.approx(expected)


@pytest.mark.parametrize("complete_df", [1, 3, 6, 40])
@pytest.mark.parametrize("count", [2, 3, 5])
def test_pooled_degrees_of_freedom_stay_under_those_of_complete_data(count, complete_df):
    test = Sampling(ESTIMATES[:count], COVARIANCES[:count], complete_df).test(np.arange(2))
    assert 0 < test.denominator_df < complete_df


def test_imputations_that_agree_give_the_complete_data_answer():
    complete = Sampling(ESTIMATES[:1], COVARIANCES[:1], np.inf)
    many = Sampling(ESTIMATES[[0] * 4], COVARIANCES[[0] * 4], np.inf)
    single, pooled = complete.contrasts(np.eye(2))[1], many.contrasts(np.eye(2))[1]
    assert (pooled.low, pooled.p, pooled.fmi) == pytest.approx((single.low, single.p, 0), abs=1e-9)
    assert single.fmi is None
    assert many.test(np.arange(2)).p == pytest.approx(complete.test(np.arange(2)).p)
