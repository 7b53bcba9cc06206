"""Rows that sum or average the others, wherever they stand and whether or not they are labelled."""

import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from itertools import islice
from typing import Self

import numpy as np
from numpy.typing import NDArray

from pipeline.data.notation import number_text
from pipeline.data.table import MAX_MAGNITUDE, Table
from pipeline.spec.base import name_key

Floats = NDArray[np.float64]

_LABEL = re.compile(
    r"(.+ )?(sub-?)?total(s|e|es)?( .+)?|sums?|summe|suma|somme|gesamt|insgesamt|totaal|итого|合計|合计|总计"
    r"|overall|all|mean|average|avg|mittelwert|moyenne"
)
_MAX_COLUMNS = 12
_END_ROWS = 5
_CANDIDATE_RATIO = 1.2
_DWARFS = 2.2
"""A sum is at least this many times its largest part. It is over 2, so that a series of doublings holds no sum."""
_MANY_PARTS = 10


@dataclass(frozen=True)
class _Sums:
    """Of some rows, by column."""

    total: Floats
    observed: Floats
    nonzero: Floats
    largest: Floats
    """In absolute value."""
    second: Floats

    @classmethod
    def of(cls, values: Floats) -> Self:
        """`values` are (columns, rows)."""
        observed = np.isfinite(values)
        values = np.where(observed, values, 0)
        sizes = np.pad(np.abs(values), ((0, 0), (0, 1)))
        largest = sizes.max(axis=1)
        sizes[np.arange(len(sizes)), sizes.argmax(axis=1)] = 0
        return cls(values.sum(1), observed.sum(1), np.count_nonzero(values, 1), largest, sizes.max(axis=1))

    def __add__(self, other: "_Sums") -> "_Sums":
        second, largest = np.sort([self.largest, self.second, other.largest, other.second], axis=0)[-2:]
        return _Sums(
            self.total + other.total, self.observed + other.observed, self.nonzero + other.nonzero, largest, second
        )

    def without(self, row: Floats) -> "_Sums":
        alone = _Sums.of(row[:, None])
        largest = np.where(alone.largest == self.largest, self.second, self.largest)
        return _Sums(
            self.total - alone.total, self.observed - alone.observed, self.nonzero - alone.nonzero, largest, largest
        )


@dataclass(frozen=True)
class SummaryRow:
    line: int
    column: str
    value: str
    """Its label in `column` or, if it has none, a figure that gives it away."""
    labelled: bool
    certain: bool = True
    """False if nothing but its label and its place at one end speak against it."""


@dataclass(frozen=True)
class _Candidate:
    line: int
    values: Floats
    above: _Sums
    is_at_end: bool
    label: tuple[str, str] | None
    """The column and its text."""
    label_is_unique: bool
    label_among_numbers: bool


class TotalsFinder:
    """Takes a table whole or in chunks, and keeps only running sums and the few rows that stand out."""

    def __init__(self, used: Sequence[str], is_real: Callable[[str, str], bool], *, has_response: bool) -> None:
        """Without a response, an unlabelled row of means may be a typical person to predict for."""
        self._used, self._is_real, self._has_response = used, is_real, has_response
        self._columns: list[str] | None = None
        self._sums: _Sums | None = None
        self._candidates: list[_Candidate] = []

    def add(self, table: Table) -> list[SummaryRow]:
        """The summary rows among all that have been added."""
        if not len(table):
            return []
        if self._columns is None:
            self._columns = list(islice(self._numeric_columns(table), _MAX_COLUMNS))
        values = np.array([table.columns[name].numbers for name in self._columns]).reshape(-1, len(table))
        values[~(np.abs(values) <= MAX_MAGNITUDE)] = np.nan
        sums, start = self._sums or _Sums.of(values[:, :0]), 0
        for row in _candidate_rows(values):
            sums, start = sums + _Sums.of(values[:, start:row]), row
            self._candidates += filter(None, [self._candidate(table, row, values[:, row].copy(), sums)])
        self._sums = sums = sums + _Sums.of(values[:, start:])
        judged = [self._judged(candidate, sums) for candidate in self._candidates]
        # Later rows can only convict a row that has a label, or that is still a column's largest.
        self._candidates = [c for c in self._candidates if c.label or (abs(c.values) > _DWARFS * sums.second).any()]
        return [row for row in judged if row]

    def _numeric_columns(self, table: Table) -> Iterator[str]:
        """Those that the study uses first."""
        used = set(map(name_key, self._used))
        unused = []
        for name, cells in table.columns.items():
            if name_key(name) not in used:
                unused += [name] * cells.parsed
            elif cells.parsed or cells.mostly_numeric:
                yield name
        yield from unused

    def _candidate(self, table: Table, row: int, values: Floats, above: _Sums) -> _Candidate | None:
        """None if its label is known to be real."""
        line, at_end = int(table.lines[row]), row in (0, len(table) - 1)
        for name, cells in table.columns.items():
            text = None if cells.parsed else cells.raw[row]
            if not isinstance(text, str) or not _LABEL.fullmatch(name_key(text[:200]).strip(":*=. ")):
                continue
            if self._is_real(name, text.strip()):
                return None
            unique = (cells.typed.codes == cells.typed.codes[row]).sum() == 1
            return _Candidate(line, values, above, at_end, (name, text.strip()), unique, cells.mostly_numeric)
        return _Candidate(line, values, above, at_end, None, label_is_unique=False, label_among_numbers=False)

    def _judged(self, row: _Candidate, everything: _Sums) -> SummaryRow | None:
        assert self._columns is not None
        evidence = self._evidence(row, row.above) | self._evidence(row, everything.without(row.values))
        if row.label:
            certain = bool(evidence.any()) or row.label_among_numbers
            if certain or (row.label_is_unique and row.is_at_end):
                return SummaryRow(row.line, *row.label, labelled=True, certain=certain)
            return None
        figures = [(self._columns[index], number_text(row.values[index])) for index in np.flatnonzero(evidence)]
        if not figures or any(self._is_real(*figure) for figure in figures):
            return None
        return SummaryRow(row.line, *figures[0], labelled=False)

    def _evidence(self, row: _Candidate, others: _Sums) -> NDArray[np.bool_]:
        """The columns in which the row summarises these others, if they are too many for chance."""
        values, sizes = row.values, np.abs(row.values)
        mean = others.total / np.maximum(others.observed, 1)
        varies = np.isfinite(values) & (others.observed >= 2) & (others.largest > np.abs(mean) * (1 + 1e-9))
        # Figures are often rounded for display.
        sums = (sizes > others.largest) & (np.abs(values - others.total) <= 1e-3 * sizes) & (others.nonzero >= 2)
        means = varies & (sizes > 0) & (np.abs(values - mean) <= (5e-3 if row.label else 1e-3) * sizes)
        dwarfs = (sizes > _DWARFS * others.largest) & np.isfinite(values)
        explained, filled = sums | means, (varies | sums).sum()
        if row.label and row.label_is_unique:
            return sums | (dwarfs & (others.nonzero >= _MANY_PARTS)) | (means & (2 * explained.sum() >= filled))
        if row.label:
            return sums & (sums.sum() >= 2) & (2 * sums.sum() > filled)
        if self._has_response and row.is_at_end and means.sum() == filled >= 2 and (values[means] % 1).any():
            return means & (others.observed >= _MANY_PARTS)
        sums &= dwarfs & (2 * explained.sum() >= filled)
        exact = np.abs(values - others.total) <= 1e-4 * sizes
        several = sums & (others.nonzero >= 4)
        return (several & (several.sum() >= 2)) | (sums & exact & (others.nonzero >= _MANY_PARTS))


def _candidate_rows(values: Floats) -> list[int]:
    """The first and last rows, each that far exceeds all above it, and the one nearest to the means."""
    rows = values.shape[1]
    candidates = {0, *range(max(rows - _END_ROWS, 0), rows)}
    distance = np.zeros(rows)
    for column in values:
        observed = np.isfinite(column)
        if not observed.any():
            continue
        sizes = np.where(observed, np.abs(column), 0)
        record = np.maximum.accumulate(sizes)
        candidates.update((np.flatnonzero(sizes[1:] > _CANDIDATE_RATIO * record[:-1]) + 1).tolist())
        scale = record[-1] or 1
        distance += np.where(observed, np.abs(column / scale - (column[observed] / scale).mean()), 0.1)
    return sorted({*candidates, int(distance.argmin())})
