"""One column's cells, which become numbers or text only when they are asked for."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Self

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from pipeline.data.notation import PLAIN, Notation, number_text


@dataclass(frozen=True)
class Cells:
    raw: Any
    """Floats, or text as an array of objects or a `pd.Categorical`."""
    notation: Notation = PLAIN
    spelling: Callable[[], Any] | None = None
    """For floats that were parsed from text, fetches that text: a level `010` is not the level `10`."""
    rows: NDArray[np.intp] | None = None
    """Which rows of `spelling` are left."""

    def take(self, rows: NDArray[np.intp]) -> Self:
        return replace(self, raw=self.raw[rows], rows=rows if self.rows is None else self.rows[rows])

    @property
    def parsed(self) -> bool:
        return self.raw.dtype.kind == "f"

    @cached_property
    def typed(self) -> pd.Categorical:
        """The cells as they were typed, trimmed."""
        if self.parsed and not self.spelling:
            return as_text(self.numbers)
        cells = self.spelling()[slice(None) if self.rows is None else self.rows] if self.spelling else self.raw
        codes, distinct = pd.factorize(cells)
        trimmed = [text.strip() for text in distinct.tolist()]
        return _recoded(codes, [None if self.notation.is_missing(text) else text for text in trimmed])

    @cached_property
    def texts(self) -> pd.Categorical:
        """As `typed`, but that a column of numbers is spelt the same whatever the file's marks."""
        if (self.notation.decimal, self.notation.thousands) == (".", None) or not self.numeric:
            return self.typed
        return _recoded(self.typed.codes, [self.notation.plain(text) or text for text in self.typed.categories])

    @cached_property
    def numbers(self) -> NDArray[np.float64]:
        """NaN where a cell is missing or is not a number."""
        if not self.parsed:
            return np.array([*map(self.notation.number, self.typed.categories.tolist()), np.nan])[self.typed.codes]
        codes = self.notation.na_numbers
        return np.where(np.isin(self.raw, codes), np.nan, self.raw) if codes else self.raw

    @cached_property
    def missing(self) -> NDArray[np.bool_]:
        return np.isnan(self.numbers) if self.parsed else self.typed.codes < 0

    @cached_property
    def numeric(self) -> bool:
        return self.parsed or all(map(self.notation.plain, self.typed.categories.tolist()))

    @property
    def mostly_numeric(self) -> bool:
        """Whether any text in it looks like a stray among measurements."""
        if self.numeric:
            return True
        numbers = len(np.unique(self.numbers[~np.isnan(self.numbers)]))
        return numbers >= 10 and 2 * numbers > len(self.typed.categories)

    @cached_property
    def truths(self) -> NDArray[np.float64] | None:
        """1 and 0, if the column holds nothing but true and false."""
        if self.parsed or not all(text.lower() in ("true", "false") for text in self.typed.categories):
            return None
        return np.array([*(text.lower() == "true" for text in self.typed.categories), np.nan])[self.typed.codes]


def _recoded(codes: NDArray[Any], texts: Sequence[str | None]) -> pd.Categorical:
    merged, distinct = pd.factorize(np.array([*texts, None], object))
    return pd.Categorical.from_codes(merged[codes], pd.Index(distinct, dtype=object))


def as_text(values: NDArray[np.float64]) -> pd.Categorical:
    codes, distinct = pd.factorize(values)
    return _recoded(codes, [*map(number_text, distinct.tolist())])
