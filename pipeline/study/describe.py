"""The characteristics of a table's rows, overall and by group: Table 1, and an external table's case mix."""

from collections.abc import Mapping
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from pipeline.data.column import as_text
from pipeline.data.rounding import tidied
from pipeline.records import MIN_ROWS
from pipeline.study.summaries import ColumnSummary, NumberSummary, WithheldSummary, is_factor, summarise

MAX_DESCRIBED = 60
MAX_GROUPS = 5
_HALF_TOLERANCE = 0.05


@dataclass(frozen=True)
class GroupSummary:
    n: int
    response: dict[str, ColumnSummary]
    """By part of the response: `y`, and any `time` or `person_time`."""
    predictors: dict[str, ColumnSummary]
    undescribed: int | None = None
    """How many predictors come after the first `MAX_DESCRIBED`, and have no summary."""


@dataclass(frozen=True, kw_only=True)
class Characteristics:
    by: str | None
    """The exposure that defines the groups. If None, the response does."""
    ranges: dict[str, str] | None
    """Where a number is split at its median, each group's values, as in "At most 19.2"."""
    overall: GroupSummary
    groups: dict[str, GroupSummary] | None
    """Those of `MIN_ROWS` rows or more, if there are from 2 to `MAX_GROUPS` of them."""
    group_sizes: dict[str, int]
    """The rows in every group, described or not."""


def describe_rows(predictors: pd.DataFrame, response: Mapping[str, pd.Series]) -> GroupSummary:
    """`response` is as `ResponseKind.described` gives it."""
    return GroupSummary(
        len(response["y"]),
        {part: summarise(values) for part, values in response.items()},
        {name: summarise(values) for name, values in _described_columns(predictors).items()},
        max(predictors.shape[1] - MAX_DESCRIBED, 0) or None,
    )


def describe_groups(predictors: pd.DataFrame, response: Mapping[str, pd.Series], by: str | None) -> Characteristics:
    """Overall, and in each group of the predictor `by` or else of the response."""
    overall = describe_rows(predictors, response)
    grouping, ranges = _grouping(response["y"] if by is None else predictors[by])
    sizes = {str(level): int(rows) for level, rows in grouping.value_counts(sort=False).items()}
    large = [level for level, rows in sizes.items() if rows >= MIN_ROWS]
    groups = None
    if 2 <= len(large) <= MAX_GROUPS:
        members = {level: (grouping == level).to_numpy() for level in large}

        def by_group(columns: Mapping[str, pd.Series]) -> dict[str, dict[str, ColumnSummary]]:
            return {
                name: _guarded({level: summarise(values[rows]) for level, rows in members.items()}, values.count())
                for name, values in columns.items()
            }

        parts, columns = by_group(response), by_group(_described_columns(predictors))
        groups = {
            level: GroupSummary(
                sizes[level],
                {part: summaries[level] for part, summaries in parts.items()},
                {name: summaries[level] for name, summaries in columns.items()},
                overall.undescribed,
            )
            for level in large
        }
    return Characteristics(by=by, ranges=ranges, overall=overall, groups=groups, group_sizes=sizes)


def _described_columns(predictors: pd.DataFrame) -> dict[str, pd.Series]:
    return {name: factor_if_binary(predictors[name]) for name in predictors.columns[:MAX_DESCRIBED]}


def factor_if_binary(values: pd.Series) -> pd.Series:
    """A number with only two values is described as a factor."""
    if is_factor(values) or values.between(values.min(), values.max(), "neither").any():
        return values
    return pd.Series(as_text(values.to_numpy(float)), values.index)


def _grouping(values: pd.Series) -> tuple[pd.Series, dict[str, str] | None]:
    """A factor as it is; or a number split at its median, with the range of each group."""
    values = factor_if_binary(values)
    if is_factor(values):
        return values, None
    if (n := values.count()) < 2 * MIN_ROWS:
        return pd.Series(pd.Categorical([None] * len(values))), None
    # A response that was transformed and back has rounding error.
    values = pd.Series(tidied(values.to_numpy(float)))
    median = values.median()
    ties_go_up = (values > median).sum() < MIN_ROWS
    is_upper, words = (values.ge, ("Below", "At least")) if ties_go_up else (values.gt, ("At most", "Above"))
    upper = is_upper(median)
    # The shortest spelling that splits the rows as the median does.
    spellings = (np.format_float_positional(median, digits, fractional=False, trim="-") for digits in range(4, 18))
    cut = next(text for text in spellings if is_upper(float(text)).equals(upper))
    ranges = [f"{word} {cut}" for word in words]
    # Ties at the median all fall on one side, which may then be far from half of the rows.
    names = ["Lower half", "Upper half"] if abs(upper.sum() - n / 2) <= max(0.5, _HALF_TOLERANCE * n) else ranges
    groups = pd.Categorical.from_codes(upper.astype(int).mask(values.isna(), -1), names)
    return pd.Series(groups), dict(zip(names, ranges, strict=True))


def _guarded(summaries: dict[str, ColumnSummary], observed: int) -> dict[str, ColumnSummary]:
    """One column's summaries by group, such that no small group's follows from subtracting them from the total.

    Sums and counts subtract, and quartiles do not. If under `MIN_ROWS` of the `observed` values are in no summary,
    the smallest group loses its sums and counts too, so that subtraction only gives those of both together.
    """
    sizes = {level: summary.n for level, summary in summaries.items() if not isinstance(summary, WithheldSummary)}
    if not sizes or not 0 < observed - sum(sizes.values()) < MIN_ROWS:
        return summaries
    smallest = min(sizes, key=sizes.__getitem__)
    summary = summaries[smallest]
    if isinstance(summary, NumberSummary):
        return summaries | {smallest: replace(summary, mean=None, sd=None)}
    return summaries | {smallest: WithheldSummary(n=summary.n, missing=summary.missing, withheld="reveals_small_group")}
