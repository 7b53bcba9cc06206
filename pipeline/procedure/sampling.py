"""The sampling distribution of a fit's estimates, and the Wald intervals and tests that follow from it."""

from dataclasses import dataclass

import numpy as np
from scipy import special

from pipeline.models.arrays import Floats, Ints


@dataclass(frozen=True)
class Test:
    df: int
    statistic: float
    """F if there is a `denominator_df`, else χ²."""
    p: float
    denominator_df: float | None = None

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


@dataclass(frozen=True)
class Sampling:
    """Of the family's tracked own parameters, then the slopes of the design's centred columns: Q in all."""

    estimates: Floats
    """(M, Q), for M imputations."""
    covariances: Floats
    """(M, Q, Q)"""
    df: float
    """The degrees of freedom that complete data have: infinite for normal intervals."""

    def contrasts(self, weights: Floats) -> list[Estimate]:
        """Estimates with 95% intervals of the (m, Q) linear combinations."""
        estimate = weights @ self.estimates[0]
        se = np.sqrt(np.maximum(np.vecdot(weights @ self.covariances[0], weights), 0))
        with np.errstate(divide="ignore", invalid="ignore"):
            p = 2 * special.stdtr(self.df, -np.abs(estimate / se))
        margin = special.stdtrit(self.df, 0.975) * se
        return [
            Estimate(*row) for row in np.column_stack([estimate, se, p, estimate - margin, estimate + margin]).tolist()
        ]

    def test(self, which: Ints) -> Test:
        """That these parameters are all zero."""
        estimate, covariance = self.estimates[0, which], self.covariances[0][np.ix_(which, which)]
        return Test.of(float(estimate @ np.linalg.solve(covariance, estimate)), len(which), self.df)
