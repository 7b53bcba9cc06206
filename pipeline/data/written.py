"""A table's cells on their way back out, as CSV that a spreadsheet will not run."""

import re
from collections.abc import Iterable
from typing import Any

import numpy as np
import pandas as pd
from pydantic_core import to_json

from pipeline.data.column import Cells
from pipeline.data.layout import Piece

# What a spreadsheet would run: a cell that starts like a formula and is not a plain number.
_FORMULA = re.compile(r"\s*+(?![-+][\d.,]+(?:[eE][-+]?\d+)?%?\s*$|-\s*$)[-+=@]")
_NEEDS_QUOTES = re.compile(r'[",\r\n]')


def csv_cell(text: str) -> str:
    text = "'" + text if _FORMULA.match(text) else text
    return '"' + text.replace('"', '""') + '"' if _NEEDS_QUOTES.search(text) else text


def csv_texts(texts: Any) -> list[str]:
    written = {text: csv_cell(text) for text in set(texts)}
    return [written[text] for text in texts]


def csv_numbers(values: Any) -> list[str]:
    """In the fewest digits that give each back exactly. A missing one is blank."""
    # Several times as quick as `repr`, which would be half of the time of `predict`.
    listed = to_json(values.tolist(), inf_nan_mode="constants").decode()
    return listed[1:-1].replace("NaN", "").replace("Infinity", "inf").split(",") if len(values) else []


def csv_rows(piece: Piece) -> Iterable[str]:
    """Each row's cells as they were written, without the line's end."""
    unchanged = [*map(_unchanged, piece.columns)]
    if all(unchanged) and (rows := piece.bare_rows()) is not None:
        return rows
    columns = [cells.tolist() for _, cells in piece.originals().items()]
    columns = [
        texts if same and _bare(texts) else csv_texts(texts) for texts, same in zip(columns, unchanged, strict=True)
    ]
    return map(",".join, zip(*columns, strict=True))


def _unchanged(cells: Cells) -> bool:
    """Whether each value is surely written as it stands. How a number was spelt may still call for quotes."""
    if cells.parsed:
        return not np.isinf(cells.raw).any()
    return all(csv_cell(text) == text for text in pd.unique(cells.raw).tolist() if isinstance(text, str))


def _bare(texts: list[str]) -> bool:
    return not any(map("".join(texts).__contains__, '",\r\n'))
