"""Standardised differences between groups, from their summaries alone."""

import math
from collections.abc import Sequence
from itertools import combinations

import numpy as np

from pipeline.study.summaries import ColumnSummary, FactorSummary, NumberSummary


def standardised_difference(groups: Sequence[ColumnSummary]) -> float | None:
    """The largest between any two groups. None if a group has no summary, or if the difference is infinite."""
    numbers = [group for group in groups if isinstance(group, NumberSummary)]
    factors = [group for group in groups if isinstance(group, FactorSummary)]
    if len(numbers) == len(groups):
        largest = max(_of_means(*pair) for pair in combinations(numbers, 2))
    elif len(factors) == len(groups):
        largest = max(_of_shares(*pair) for pair in combinations(factors, 2))
    else:
        return None
    return largest if math.isfinite(largest) else None


def _of_means(first: NumberSummary, second: NumberSummary) -> float:
    """|m₁ − m₂| / √((s₁² + s₂²) / 2)."""
    assert first.mean is not None and second.mean is not None and first.sd is not None and second.sd is not None
    distance, sd = abs(first.mean - second.mean), math.hypot(first.sd, second.sd) / math.sqrt(2)
    # The mean and SD of a constant have rounding error.
    negligible = 1e-14 * max(abs(first.mean), abs(second.mean))
    if sd <= negligible:
        return 0.0 if distance <= negligible else math.inf
    return distance / sd


def _of_shares(first: FactorSummary, second: FactorSummary) -> float:
    """Yang and Dalton's (2012) √(d′ S⁻¹ d), where S is the mean of the groups' multinomial covariances.

    With two levels it is |p₁ − p₂| / √((p₁(1 − p₁) + p₂(1 − p₂)) / 2).
    """
    shares = np.array([[group.shares[level] for level in first.shares] for group in (first, second)])
    if not shares.all(axis=0).any():
        return math.inf
    shares = shares[:, shares.any(axis=0)][:, 1:]
    difference = shares[0] - shares[1]
    covariance = (np.diag(shares.sum(axis=0)) - shares.T @ shares) / 2
    return math.sqrt(difference @ np.linalg.solve(covariance, difference))
