"""Text to levels, ignoring case and outer spaces."""

import math
import re
import unicodedata
from collections.abc import Sequence

import numpy as np
import pandas as pd

from pipeline.data.notation import PLAIN
from pipeline.data.table import Table
from pipeline.errors import listing
from pipeline.spec.base import level_key

_ERROR_CELL = re.compile(r"#N/A|#[A-Z/0]+[!?]")


def observed_levels(cells: pd.Categorical) -> list[str]:
    """Each level once, in its commonest spelling: numbers sorted by value, text ignoring case."""
    counts = np.bincount(cells.codes[cells.codes >= 0], minlength=len(cells.categories))
    spellings: dict[str, str] = {}
    for count, text in sorted(zip(-counts, cells.categories.tolist(), strict=True)):
        if count:
            spellings.setdefault(level_key(text), unicodedata.normalize("NFC", " ".join(text.split())))
    values = {key: PLAIN.number(key) for key in spellings}
    if values and all(map(math.isfinite, values.values())):
        return sorted(values, key=lambda key: (values[key], key))
    return [spellings[key] for key in sorted(spellings)]


def factor(
    table: Table,
    name: str,
    levels: Sequence[str] = (),
    fix: str = "Correct the cell, add the level to `levels`, or list it under `data.na` if it means missing.",
) -> pd.Categorical:
    """The column as a factor with these levels, or with those that it holds. Any other value is an error."""
    cells = table.texts(name)
    if not levels:
        levels = observed_levels(cells)
        errors = [number for number, text in enumerate(cells.categories.tolist()) if _ERROR_CELL.fullmatch(text)]
        mend = "Correct the cell, or list the text under `data.na` if it means missing."
        table.refuse_where(np.isin(cells.codes, errors), name, "is a spreadsheet's error", mend)
    numbers = {level_key(level): number for number, level in enumerate(levels)}
    codes = np.array([*(numbers.get(level_key(text), -2) for text in cells.categories.tolist()), -1])[cells.codes]
    table.refuse_where(codes == -2, name, f"is not one of its levels ({listing(levels)})", fix)
    return pd.Categorical.from_codes(codes, pd.Index(levels, dtype=object))
