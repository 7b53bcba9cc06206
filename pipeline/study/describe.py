"""The characteristics of a table's rows, overall and by group: Table 1, and an external table's case mix."""

from collections.abc import Mapping, Sequence
from dataclasses import field, replace

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from pipeline.data.described import Variable, as_factor
from pipeline.data.weights import weights_of
from pipeline.frozen import frozen
from pipeline.models.arrays import Floats
from pipeline.records import MIN_ROWS, UNPUBLISHED
from pipeline.study.differences import standardised_difference
from pipeline.study.summaries import ColumnSummary, NumberSummary, WithheldSummary, is_factor, summarise

MAX_DESCRIBED = 60
MAX_GROUPS = 5


@frozen
class Grouping:
    by: str | None
    """None for the response."""
    labels: pd.Series
    """Each row's group, as a factor."""
    ranges: dict[str, str] | None = None
    cuts: list[float] | None = None

    @property
    def sizes(self) -> dict[str, int]:
        return {str(level): int(rows) for level, rows in self.labels.value_counts(sort=False).items()}

    @property
    def large(self) -> list[str]:
        """The groups that may be described."""
        return [level for level, rows in self.sizes.items() if rows >= MIN_ROWS]

    def title(self, level: str) -> str:
        """Its range, if it is cut from a number."""
        return (self.ranges or {}).get(level, level)


@frozen
class Layout:
    variables: tuple[Variable, ...]
    """The table's rows, in order."""
    means: Sequence[str]
    """The names of those that get a mean (SD) if they are numbers."""
    by: Variable


@frozen
class GroupSummary:
    n: int
    response: dict[str, ColumnSummary]
    """By part of the response: `y`, and any `time` or `person_time`."""
    predictors: dict[str, ColumnSummary]
    """Or the other columns that `report.characteristics` lists."""
    undescribed: int | None = None
    """How many predictors come after the first `MAX_DESCRIBED`, and have no summary."""

    def of(self, variable: Variable) -> ColumnSummary | None:
        return self.response.get(variable.part) if variable.part else self.predictors.get(variable.name)


@frozen
class Differences:
    """Absolute standardised differences: the largest between any two described groups."""

    response: dict[str, float]
    predictors: dict[str, float]

    def of(self, variable: Variable) -> float | None:
        return self.response.get(variable.part) if variable.part else self.predictors.get(variable.name)


@frozen(kw_only=True)
class Characteristics:
    by: str | None
    """The column that defines the groups. If None, the response does, or there are none."""
    ranges: dict[str, str] | None
    """Where a number is split, each group's values, as in "At most 19.2"."""
    cuts: list[float] | None
    """Those that the spec states."""
    overall: GroupSummary
    groups: dict[str, GroupSummary] | None
    """Those of `MIN_ROWS` rows or more, if there are two or more and they fit."""
    group_sizes: dict[str, int]
    """The rows in every group, described or not."""
    standardised_differences: Differences | None
    layout: Layout = field(metadata=UNPUBLISHED)
    case_mix: GroupSummary = field(metadata=UNPUBLISHED)
    """Of the response and the predictors, whichever columns the table has."""


def describe_rows(
    predictors: pd.DataFrame,
    response: Mapping[str, pd.Series],
    max_columns: int | None = MAX_DESCRIBED,
    weights: Floats | None = None,
) -> GroupSummary:
    """`response` is as `ResponseKind.described` gives it."""
    columns = _described_columns(predictors, max_columns)
    return GroupSummary(
        len(response["y"]),
        {part: summarise(values, weights) for part, values in response.items()},
        {name: summarise(values, weights) for name, values in columns.items()},
        predictors.shape[1] - len(columns) or None,
    )


def describe_groups(
    columns: pd.DataFrame,
    response: Mapping[str, pd.Series],
    grouping: Grouping,
    layout: Layout,
    *,
    max_columns: int | None = MAX_DESCRIBED,
    max_groups: int = MAX_GROUPS,
    differences: bool = False,
    weights: Floats | None = None,
) -> Characteristics:
    overall, sizes, large = describe_rows(columns, response, max_columns, weights), grouping.sizes, grouping.large
    groups = standardised = None
    if 2 <= len(large) <= max_groups:
        members = {level: (grouping.labels == level).to_numpy() for level in large}
        parts, others = (
            {name: _by_group(values, members, weights) for name, values in some.items()}
            for some in (response, _described_columns(columns, max_columns))
        )
        groups = {
            level: GroupSummary(
                sizes[level],
                {part: summaries.published[level] for part, summaries in parts.items()},
                {name: summaries.published[level] for name, summaries in others.items()},
                overall.undescribed,
            )
            for level in large
        }
        if differences:
            standardised = Differences(_differences(parts), _differences(others))
    return Characteristics(
        by=grouping.by,
        ranges=grouping.ranges,
        cuts=grouping.cuts,
        overall=overall,
        groups=groups,
        group_sizes=sizes,
        standardised_differences=standardised,
        layout=layout,
        case_mix=overall,
    )


def _described_columns(predictors: pd.DataFrame, most: int | None) -> dict[str, pd.Series]:
    return {name: factor_if_binary(predictors[name]) for name in predictors.columns[:most]}


def factor_if_binary(values: pd.Series) -> pd.Series:
    """A number with only two values is described as a factor."""
    if is_factor(values):
        return values
    x = values.to_numpy(float)
    has_third_value = ((np.fmin.reduce(x, initial=np.inf) < x) & (x < np.fmax.reduce(x, initial=-np.inf))).any()
    return values if has_third_value else as_factor(values)


@frozen
class _ByGroup:
    published: dict[str, ColumnSummary]
    compared: dict[str, ColumnSummary]
    """With sums and counts only as a reader could work them out, so that a difference reveals nothing more."""


def _by_group(values: pd.Series, members: Mapping[str, NDArray[np.bool_]], weights: Floats | None) -> _ByGroup:
    """One column's summaries by group, such that no small group's follows from subtracting them from the total.

    Sums and counts subtract, and quartiles do not. If under `MIN_ROWS` of the observed values are in no summary,
    the smallest group loses its sums and counts too, so that subtraction only gives those of both together.
    """
    summaries = {
        level: summarise(values.take(np.flatnonzero(rows)), weights_of(rows, weights))
        for level, rows in members.items()
    }
    sizes = {level: summary.n for level, summary in summaries.items() if not isinstance(summary, WithheldSummary)}
    if not sizes or not 0 < values.count() - sum(sizes.values()) < MIN_ROWS:
        return _ByGroup(summaries, summaries)
    smallest = min(sizes, key=sizes.__getitem__)
    remaining = np.ones(len(values), bool)
    for level in sizes.keys() - {smallest}:
        remaining &= ~members[level]
    summary, pooled = summaries[smallest], summarise(values[remaining], weights_of(remaining, weights))
    if isinstance(summary, NumberSummary) and isinstance(pooled, NumberSummary):
        summary = replace(summary, mean=None, sd=None, pooled_mean=pooled.mean, pooled_sd=pooled.sd)
    else:
        summary = WithheldSummary(n=summary.n, missing=summary.missing, withheld="reveals_small_group")
    return _ByGroup(summaries | {smallest: summary}, summaries | {smallest: pooled})


def _differences(columns: Mapping[str, _ByGroup]) -> dict[str, float]:
    differences = {name: standardised_difference([*column.compared.values()]) for name, column in columns.items()}
    return {name: difference for name, difference in differences.items() if difference is not None}
