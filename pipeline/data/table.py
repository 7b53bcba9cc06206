"""A table of cells as they were read, typed only when the spec says what a column is."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, NoReturn, Self

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from pipeline.errors import InputError, Place, did_you_mean
from pipeline.spec.base import name_key


@dataclass(frozen=True)
class Table:
    source: str
    """The file's name, for messages."""
    columns: Mapping[str, Any]
    """Each column as floats (NaN is missing) or as a `pd.Categorical` of trimmed text."""
    lines: NDArray[np.int64]
    """Each row's line in the file."""
    provenance: Mapping[str, Any] = field(default_factory=dict)
    """The file's hash and how it was read, for the manifest."""
    labels: Mapping[str, str] = field(default_factory=dict)
    """Labels that the file gives its columns."""

    def __len__(self) -> int:
        return len(self.lines)

    @property
    def names(self) -> list[str]:
        return list(self.columns)

    @cached_property
    def _spellings(self) -> dict[str, str]:
        return {name_key(name): name for name in self.columns}

    def has(self, name: str) -> bool:
        return name_key(name) in self._spellings

    def require(self, name: str, place: Place) -> None:
        if not self.has(name):
            raise InputError.at(place, f"The data have no column {name!r}.", did_you_mean(name, self.names))

    def _cells(self, name: str) -> Any:
        return self.columns[self._spellings[name_key(name)]]

    def missing(self, name: str) -> NDArray[np.bool_]:
        return np.asarray(pd.isna(self._cells(name)))

    def is_numeric(self, name: str) -> bool:
        return not (np.isnan(self._parsed(name)) & ~self.missing(name)).any()

    def _parsed(self, name: str) -> NDArray[np.float64]:
        cells = self._cells(name)
        if not isinstance(cells, pd.Categorical):
            return cells
        values = pd.to_numeric(cells.categories, errors="coerce").to_numpy(float)
        return np.append(values, np.nan)[cells.codes]

    def numbers(self, name: str, *, finite: bool = True) -> NDArray[np.float64]:
        """The column as floats. Text is an error, and so is infinity unless `finite` is false."""
        values = self._parsed(name)
        self.refuse_where(
            np.isnan(values) & ~self.missing(name),
            name,
            "is not a number",
            "Correct the cell, list the text under `data.na` if it means missing, or declare the column categorical.",
        )
        if finite:
            fix = "Correct the cell, or the expression that derives it (a division by 0, or a log of 0 or less)."
            self.refuse_where(np.isinf(values), name, "is not a finite number", fix)
        return values

    def texts(self, name: str) -> pd.Categorical:
        cells = self._cells(name)
        return cells if isinstance(cells, pd.Categorical) else as_text(cells)

    def refuse_where(self, bad: NDArray[np.bool_], name: str, fault: str, fix: str) -> None:
        """Raise an error that quotes the first cell of the column that is `bad`, if any is."""
        if bad.any():
            self._refuse(np.flatnonzero(bad), name, fault, fix)

    def _refuse(self, rows: NDArray[np.intp], name: str, fault: str, fix: str) -> NoReturn:
        cell = self.take(rows[:1]).texts(name)[0]
        quoted = "The cell" if pd.isna(cell) else f"{cell!r:.80}"
        others = f" So it is on {len(rows) - 1:,} more lines." if len(rows) > 1 else ""
        place = f"{self.source}, line {self.lines[rows[0]]}, column {name!r}"
        raise InputError.at(place, f"{quoted} {fault}.{others}", fix)

    def with_column(self, name: str, cells: Any) -> Self:
        return replace(self, columns={**self.columns, name: cells})

    def take(self, rows: NDArray[Any]) -> Self:
        return replace(self, columns={n: c[rows] for n, c in self.columns.items()}, lines=self.lines[rows])


def number_text(value: float) -> str:
    """A number as a level or a column's name spells it."""
    return f"{value + 0.0:.15g}"


def as_text(values: NDArray[np.float64]) -> pd.Categorical:
    codes, distinct = pd.factorize(values)
    return pd.Categorical([*map(number_text, distinct), None])[codes]
