"""A table of characteristics, with a column for each group of rows. Table 1 and the case mix are such tables."""

from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass

from pipeline.records import MIN_ROWS
from pipeline.report.document import Table
from pipeline.report.labels import Labels
from pipeline.report.numbers import MISSING, brief, count, num, percent
from pipeline.study.describe import GroupSummary
from pipeline.study.summaries import ColumnSummary, FactorSummary, NumberSummary, WithheldSummary

MAX_LEVELS = 20
_POOLED = "†"


@dataclass(frozen=True)
class CharacteristicsTable:
    """The macro `characteristics_key`, in parts.j2, words the rest for the table's caption."""

    table: Table
    undescribed: int
    """The predictors that have no row."""
    has_withheld: bool
    """Whether a cell is blank because it would describe under `min_rows` values."""
    has_pooled: bool
    """Whether a cell also counts the few rows that no other group's cell does."""
    min_rows: int = MIN_ROWS


def characteristics_table(
    groups: Sequence[tuple[str, GroupSummary]], labels: Labels, skip: Collection[str | None] = ()
) -> CharacteristicsTable:
    """`groups` are the headed columns. The rows are what the last describes, less `skip` (None is the response)."""
    summaries = [summary for _, summary in groups]
    last = summaries[-1]
    variables = [
        (labels.response_part(part), [group.response.get(part) for group in summaries])
        for part in last.response
        if part != "y" or None not in skip
    ] + [
        (labels.with_unit(name), [group.predictors.get(name) for group in summaries])
        for name in last.predictors
        if name not in skip
    ]
    header = ["Characteristic", *(f"{heading} (n = {num(summary.n)})" for heading, summary in groups)]
    withheld = [cell for _, cells in variables for cell in cells if isinstance(cell, WithheldSummary) and cell.n]
    return CharacteristicsTable(
        Table.of(header, (row for label, cells in variables for row in _rows(label, cells))),
        last.undescribed or 0,
        has_withheld=any(cell.withheld == "too_few_rows" for cell in withheld),
        has_pooled=any(cell.withheld == "reveals_small_group" for cell in withheld),
    )


def _rows(label: str, cells: Sequence[ColumnSummary | None]) -> Iterator[list[str]]:
    factors = [cell for cell in cells if isinstance(cell, FactorSummary)]
    levels = list(dict.fromkeys(level for factor in factors for level in factor.levels))
    for level in levels[:MAX_LEVELS]:
        yield [f"{label}: {level}", *_counts(cells, [level])]
    if others := levels[MAX_LEVELS:]:
        yield [f"{label}: {count(len(others), 'other level')}", *_counts(cells, others)]
    if not levels or any(isinstance(cell, NumberSummary) for cell in cells):
        yield [label, *map(_quartiles, cells)]
    if any(cell and cell.missing for cell in cells):
        yield [f"{label}, missing", *(num(cell.missing) if cell else MISSING for cell in cells)]


def _quartiles(cell: ColumnSummary | None) -> str:
    if not isinstance(cell, NumberSummary):
        return MISSING
    return f"{brief(cell.median)} ({brief(cell.q1)} to {brief(cell.q3)})"


def _counts(cells: Sequence[ColumnSummary | None], levels: Sequence[str]) -> Iterator[str]:
    def tally(factor: FactorSummary) -> tuple[int, int]:
        return sum(factor.levels.get(level, 0) for level in levels), factor.n

    for cell in cells:
        if isinstance(cell, FactorSummary):
            rows, observed = tally(cell)
            yield f"{num(rows)} ({percent(rows / observed)})"
        elif isinstance(cell, WithheldSummary) and cell.withheld == "reveals_small_group":
            # The total less the other groups, which any reader could work out.
            total, *others = (tally(other) for other in cells if isinstance(other, FactorSummary))
            rows, observed = (total[index] - sum(other[index] for other in others) for index in (0, 1))
            yield f"{num(rows)} ({percent(rows / observed)}){_POOLED}"
        else:
            yield MISSING
