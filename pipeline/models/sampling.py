"""The sampling distribution of a fit's estimates, and the Wald intervals and tests that follow from it.

Over several imputations it is pooled by Rubin's rules.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from pipeline.models import special
from pipeline.models.arrays import Floats, Ints


@dataclass(frozen=True)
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


@dataclass(frozen=True)
class Estimate:
    estimate: float
    se: float | None = None
    p: float | None = None
    low: float | None = None
    high: float | None = None
    fmi: float | None = None
    """The fraction of missing information, under imputation."""


# Imputations that agree exactly would give infinite degrees of freedom, and a χ² among a table's F statistics.
_LEAST_SHARE = 1e-8


@dataclass(frozen=True)
class Sampling:
    """Of the family's tracked ancillary parameters, then the slopes of the design's centred columns: Q in all."""

    estimates: Floats
    """(M, Q), for M imputations."""
    covariances: Floats
    """(M, Q, Q)"""
    df: float
    """The degrees of freedom that complete data have: infinite for normal intervals."""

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

    def contrasts(self, weights: Floats) -> list[Estimate]:
        """Estimates with 95% intervals of the (m, Q) linear combinations."""
        estimate = weights @ self.estimate
        variance = np.maximum(np.vecdot(weights @ self.covariance, weights), 0)
        se, df, fmi = np.sqrt(variance), np.array(self.df), []
        if len(self.estimates) > 1:
            share = np.vecdot(weights @ self.between, weights) / np.where(variance > 0, variance, 1)
            df = self._barnard_rubin(np.clip(share, _LEAST_SHARE, 1), len(self.estimates) - 1)
            fmi = [share + (1 - share) * 2 / (df + 3)]
        with np.errstate(divide="ignore", invalid="ignore"):
            p = 2 * special.stdtr(df, -np.abs(estimate / se))
        margin = special.stdtrit(df, 0.975) * se
        rows = np.column_stack([estimate, se, p, estimate - margin, estimate + margin, *fmi])
        return [Estimate(*row) for row in rows.tolist()]

    def test(self, which: Ints) -> Test:
        """That these parameters are all zero. Pooled, it is the D1 of Li, Raghunathan and Rubin."""
        block = np.ix_(which, which)
        estimate, within = self.estimate[which], self.within[block]
        chi2 = float(estimate @ np.linalg.solve(within, estimate))
        if len(self.estimates) == 1:
            return Test.of(chi2, len(which), self.df)
        increase = max(float(np.trace(np.linalg.solve(within, self.between[block]))) / len(which), _LEAST_SHARE)
        return Test.of(chi2 / (1 + increase), len(which), self._d1_df(increase, len(which)))

    def _barnard_rubin(self, share: Floats, between_df: float) -> Floats:
        """`share` is the part of the variance that is due to missing values, estimated on `between_df`."""
        with np.errstate(divide="ignore"):
            return 1 / (share**2 / between_df + 1 / (self._small_sample_df * np.maximum(1 - share, _LEAST_SHARE)))

    @property
    def _small_sample_df(self) -> float:
        return self.df * (1 - 2 / (self.df + 3))

    def _d1_df(self, increase: float, tested: int) -> float:
        t = tested * (len(self.estimates) - 1)
        if t > 4:
            a, complete = increase * t / (t - 2), self._small_sample_df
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
        return float(self._barnard_rubin(np.array(increase / (1 + increase)), t * (1 + 1 / tested) / 2))
