"""The sampling distribution of a fit's estimates, and the Wald intervals and tests that follow from it.

Over several imputations it is pooled by Rubin's rules.
"""

from functools import cached_property
from typing import Protocol

import numpy as np

from pipeline.frozen import frozen
from pipeline.models import special
from pipeline.models.arrays import Floats, Ints
from pipeline.models.cholesky import pivots
from pipeline.models.normal import t_95


@frozen
class Test:
    df: int
    statistic: float
    """F if there is a `denominator_df`, else χ²."""
    p: float
    denominator_df: float | None = None
    sum_of_squares: float | None = None
    """In a least squares F test, the fall in the residual sum of squares."""

    @classmethod
    def of(cls, chi2: float, df: int, denominator_df: float = np.inf) -> "Test":
        chi2 = max(chi2, 0.0)
        if np.isinf(denominator_df):
            return cls(df, chi2, float(special.chdtrc(df, chi2)))
        return cls(df, chi2 / df, float(special.fdtrc(df, denominator_df, chi2 / df)), denominator_df)


@frozen
class Estimate:
    estimate: float
    se: float | None = None
    p: float | None = None
    low: float | None = None
    high: float | None = None
    fmi: float | None = None
    """The fraction of missing information, under imputation."""
    df: float | None = None
    """Those of its t, where each estimate has its own."""


# Imputations that agree exactly would give infinite degrees of freedom, and a χ² among a table's F statistics.
_LEAST_SHARE = 1e-8
_SINGULAR = 1e-11
# An F with fewer degrees of freedom in its denominator can reject nothing. The margin is for rounding.
_LEAST_DF = 1 - 1e-6


class SmallSample(Protocol):
    """Degrees of freedom that differ from one linear combination of the parameters to another."""

    def df(self, weights: Floats) -> Floats:
        """(m,), for each row of weights. It is NaN for a combination that has no interval."""

    def joint(self, weights: Floats) -> tuple[float, float]:
        """For a test of all the rows: the factor on Wald's χ², and F's denominator degrees of freedom, or NaN."""


def between_variance(estimates: Floats) -> Floats:
    """What Rubin's rules add to the variance of the mean of M imputations' (M, …) estimates."""
    count = len(estimates)
    return (1 + 1 / count) * np.sum((estimates - estimates.mean(axis=0)) ** 2, axis=0) / max(count - 1, 1)


def pooled_estimates(
    estimates: Floats, variances: Floats, df: Floats, *, own_df: bool = False, design_based: bool = False
) -> list[Estimate]:
    """With 95% intervals, from M imputations' (M, m) estimates and variances, and the (m,) df of complete data.

    An estimate whose df are NaN has no error, interval or p. With `own_df` the others record theirs.
    """
    count, estimate = len(estimates), estimates.mean(axis=0)
    between = between_variance(estimates)
    variance = np.maximum(variances.mean(axis=0) + between, 0)
    se, further = np.sqrt(variance), {}
    if count > 1:
        share = between / np.where(variance > 0, variance, 1)
        df = pooled_df(share, count - 1, df, design_based=design_based)
        further["fmi"] = share + (1 - share) * 2 / (df + 3)
    if own_df:
        further["df"] = df
    with np.errstate(divide="ignore", invalid="ignore"):
        p = 2 * special.stdtr(df, -np.abs(estimate / se))
    margin = t_95(df) * se
    rows = np.column_stack([estimate, se, p, estimate - margin, estimate + margin, *further.values()])
    return [
        Estimate(row[0]) if lacking else Estimate(*row[:5], **dict(zip(further, row[5:], strict=True)))
        for row, lacking in zip(rows.tolist(), np.isnan(df), strict=True)
    ]


def pooled_df(share: Floats, between_df: float, complete_df: Floats, *, design_based: bool = False) -> Floats:
    """Barnard and Rubin's. `share` is the part of the variance that is due to missing values, on `between_df`.

    Theirs take missing values to cost degrees of freedom. A survey's count its units, which all remain, so it has
    Satterthwaite's for the sum of the two variances.
    """
    share = np.clip(share, _LEAST_SHARE, 1)
    if design_based:
        return 1 / (share**2 / between_df + (1 - share) ** 2 / complete_df)
    observed_df = _small_sample_df(complete_df) * np.maximum(1 - share, _LEAST_SHARE)
    return 1 / (share**2 / between_df + 1 / observed_df)


def _small_sample_df(complete_df: Floats) -> Floats:
    return complete_df * (1 - 2 / (complete_df + 3))


def _d1_df(increase: float, tested: int, imputations: int, complete_df: float, *, design_based: bool = False) -> float:
    t = tested * (imputations - 1)
    if t > 4 and not design_based:
        a, complete = increase * t / (t - 2), float(_small_sample_df(np.array(complete_df)))
        if np.isinf(complete):
            return 4 + (t - 4) * (1 + 1 / a) ** 2
        two, four = complete - 2 * (1 + a), complete - 4 * (1 + a)
        if four > 0:
            # Reiter's (2007) form for small samples.
            terms = (
                two / ((1 + a) ** 2 * four)
                + (8 * two / four + 4) / ((1 + a) * four)
                + 4 / (four * two)
                + 16 * two / four**3
                + 8 / four**2
            )
            return 4 + 1 / (1 / four + a**2 * terms / (t - 4))
    share, between_df = np.array(increase / (1 + increase)), t * (1 + 1 / tested) / 2
    return float(pooled_df(share, between_df, np.array(complete_df), design_based=design_based))


@frozen
class Sampling:
    """Of the family's tracked ancillary parameters, then the slopes of the design's centred columns: Q in all."""

    estimates: Floats
    """(M, Q), for M imputations."""
    covariances: Floats
    """(M, Q, Q)"""
    df: float
    """The degrees of freedom that complete data have: infinite for normal intervals."""
    small_samples: tuple[SmallSample, ...] = ()
    """Each imputation's, where they take the place of `df`."""
    design_based: bool = False

    @property
    def estimate(self) -> Floats:
        """(Q,)"""
        return self.estimates.mean(axis=0)

    @cached_property
    def within(self) -> Floats:
        """(Q, Q): the covariance that complete data would give."""
        return self.covariances.mean(axis=0)

    @cached_property
    def between(self) -> Floats:
        """(Q, Q): what the missing values, and drawing only M imputations, add to it."""
        count, deviations = len(self.estimates), self.estimates - self.estimate
        return (1 + 1 / count) * deviations.T @ deviations / max(count - 1, 1)

    @property
    def covariance(self) -> Floats:
        """(Q, Q)"""
        return self.within + self.between

    def complete_df(self, weights: Floats) -> Floats:
        """(m,): those that complete data give the (m, Q) linear combinations. NaN for one that has no interval."""
        if not self.small_samples:
            return np.full(len(weights), self.df)
        return np.mean([each.df(weights) for each in self.small_samples], axis=0)

    def contrasts(self, weights: Floats) -> list[Estimate]:
        """Estimates with 95% intervals of the (m, Q) linear combinations."""
        variances = np.vecdot(weights @ self.within, weights)[None]
        own_df = bool(self.small_samples)
        return pooled_estimates(
            self.estimates @ weights.T,
            variances,
            self.complete_df(weights),
            own_df=own_df,
            design_based=self.design_based,
        )

    def test(self, which: Ints) -> Test | None:
        """That these parameters are all zero. See `test_of`."""
        return self.test_of((which[:, None] == np.arange(self.estimates.shape[1])).astype(float))

    def test_of(self, weights: Floats) -> Test | None:
        """Wald's test that the (q, Q) combinations are all zero. Pooled, it is the D1 of Li, Raghunathan and Rubin.

        None where the rows or clusters are too few for it.
        """
        estimate, within, tested = weights @ self.estimate, weights @ self.within @ weights.T, len(weights)
        if not pivots(within[None], np.diag(within)[None], _SINGULAR).all():
            return None
        factor, df = 1.0, self.df
        if self.small_samples:
            factor, df = np.mean([each.joint(weights) for each in self.small_samples], axis=0).tolist()
        if not df >= _LEAST_DF:
            return None
        chi2 = factor * float(estimate @ np.linalg.solve(within, estimate))
        if len(self.estimates) == 1:
            return Test.of(chi2, tested, df)
        between = weights @ self.between @ weights.T
        increase = max(float(np.trace(np.linalg.solve(within, between))) / tested, _LEAST_SHARE)
        df = _d1_df(increase, tested, len(self.estimates), df, design_based=self.design_based)
        return Test.of(chi2 / (1 + increase), tested, df)
