"""The summary of one column. Outputs go into git, so no summary describes fewer than `MIN_ROWS` values."""

from typing import Literal

import numpy as np
import pandas as pd

from pipeline.data.weights import order_statistics, weights_of
from pipeline.frozen import frozen
from pipeline.models.arrays import Floats
from pipeline.records import MIN_ROWS


@frozen(kw_only=True)
class NumberSummary:
    n: int
    """The observed values."""
    missing: int
    median: float
    q1: float
    q3: float
    mean: float | None
    """None, as is `sd`, where subtracting it from a total would reveal a small group's."""
    sd: float | None
    pooled_mean: float | None = None
    """In place of a withheld mean, that of this group together with the few rows that no other group describes."""
    pooled_sd: float | None = None
    p05: float | None = None
    p95: float | None = None


@frozen(kw_only=True)
class FactorSummary:
    n: int
    """The observed values."""
    missing: int
    levels: dict[str, int]
    """The rows at each level."""
    shares: dict[str, float]
    """Of the observed values or, in a survey, of their weight."""


@frozen(kw_only=True)
class WithheldSummary:
    n: int
    """The observed values."""
    missing: int
    withheld: Literal["too_few_rows", "reveals_small_group"]


ColumnSummary = NumberSummary | FactorSummary | WithheldSummary


def is_factor(values: pd.Series) -> bool:
    return isinstance(values.dtype, pd.CategoricalDtype)


def summarise(values: pd.Series, weights: Floats | None = None, *, tails: bool = False) -> ColumnSummary:
    """With `tails`, a number also gets its 5th and 95th percentiles. Counts are never weighted."""
    known = pd.notna(values.array)
    n = int(np.count_nonzero(known))
    missing = len(values) - n
    if n < MIN_ROWS:
        return WithheldSummary(n=n, missing=missing, withheld="too_few_rows")
    weights = weights_of(known, weights)
    if is_factor(values):
        levels = {str(level): int(rows) for level, rows in values.value_counts(sort=False).items()}
        totals = np.bincount(values.cat.codes.to_numpy()[known], weights, len(levels))
        shares = dict(zip(levels, (totals / totals.sum()).tolist(), strict=True))
        return FactorSummary(n=n, missing=missing, levels=levels, shares=shares)
    observed = values.to_numpy(float)[known if missing else slice(None)]
    mean = float(np.average(observed, weights=weights))
    variance = np.average((observed - mean) ** 2, weights=weights) * n / (n - 1)
    # NumPy sorts in less time than it takes to select several quantiles.
    ordered = np.sort(order_statistics(observed, weights))
    p05, q1, median, q3, p95 = np.quantile(ordered, [0.05, 0.25, 0.5, 0.75, 0.95], overwrite_input=True).tolist()
    return NumberSummary(
        n=n,
        missing=missing,
        median=median,
        q1=q1,
        q3=q3,
        mean=mean,
        sd=float(np.sqrt(variance)),
        p05=p05 if tails else None,
        p95=p95 if tails else None,
    )


def level_text(level: object) -> str:
    """Of a factor, or of a number with two values."""
    return level if isinstance(level, str) else f"{level:g}"
