"""A sheet of an Excel workbook. An error cell such as #DIV/0! stays text, so it cannot pass as missing."""

import warnings
import zipfile
from collections.abc import Iterator
from contextlib import closing
from dataclasses import replace
from itertools import chain, islice
from typing import Any

import numpy as np
import pandas as pd

from pipeline.data.frames import cell_text, frame_piece, readable
from pipeline.data.layout import SAMPLE_ROWS, Piece, Request, header_index
from pipeline.errors import InputError, did_you_mean
from pipeline.spec.base import name_key

Row = tuple[int, list[Any]]


def pieces(request: Request) -> Iterator[Piece]:
    with readable(request), warnings.catch_warnings():
        warnings.filterwarnings("ignore", module="openpyxl")
        with zipfile.ZipFile(request.path) as archive:
            request.require_expansion(sum(member.file_size for member in archive.infolist()))
        with closing(_open(request, values=True)) as book:
            name, *others = [_named_sheet(book, request)] if request.block.sheet else _filled_sheets(book)
            how = {"format": "excel", "sheet": name, "other_sheets": others}
            yield from _sheet_pieces(_rows(book[name], request), how, request)


def _open(request: Request, *, values: bool) -> Any:
    from openpyxl import load_workbook

    return load_workbook(request.path, read_only=True, data_only=values, keep_links=False)


def _filled_sheets(book: Any) -> list[str]:
    """The visible sheets that hold anything, or else the first that is visible."""
    shown = [sheet for sheet in book.worksheets if sheet.sheet_state == "visible"]
    return [sheet.title for sheet in [*filter(_holds_anything, shown)] or shown[:1]]


def _holds_anything(sheet: Any) -> bool:
    sheet.reset_dimensions()
    return any(value is not None and cell_text(value).strip() for row in sheet.values for value in row)


def _named_sheet(book: Any, request: Request) -> str:
    names, wanted = [sheet.title for sheet in book.worksheets], request.block.sheet or ""
    for name in names:
        if name_key(name) == name_key(wanted):
            return name
    raise InputError.at((*request.place, "sheet"), f"There is no sheet {wanted!r}.", did_you_mean(wanted, names))


def _rows(sheet: Any, request: Request) -> Iterator[Row]:
    """The rows that hold anything, without their trailing blanks."""
    sheet.reset_dimensions()  # Some programs record them wrongly.
    doubtful, cells = False, 0
    for number, row in enumerate(sheet.iter_rows(), 1):
        cells += len(row)
        request.require_cells(cells)
        values = [cell.value for cell in row]
        doubtful = doubtful or any(c.value is None and c.data_type == "n" and hasattr(c, "row") for c in row)
        while values and (values[-1] is None or not cell_text(values[-1]).strip()):
            values.pop()
        if values:
            yield number, values
    if doubtful:
        _require_computed(sheet, request)


def _require_computed(sheet: Any, request: Request) -> None:
    """A formula that no spreadsheet has yet worked out reads as a blank."""
    with closing(_open(request, values=False)) as book:
        formulas = book[sheet.title]
        formulas.reset_dimensions()
        for written, computed in zip(chain.from_iterable(formulas), chain.from_iterable(sheet), strict=True):
            if written.data_type == "f" and computed.value is None and computed.data_type == "n":
                cause = f"The cell {written.coordinate} holds a formula with no saved value."
                raise request.error(cause, "Open the workbook in a spreadsheet, and save it.")


def _sheet_pieces(rows: Iterator[Row], how: dict[str, Any], request: Request) -> Iterator[Piece]:
    first = list(islice(rows, SAMPLE_ROWS))
    if not first:
        raise request.error(f"The sheet {how['sheet']!r} has no rows.", "Name the right one under `data.sheet`.")
    width = max(len(values) for _, values in first)
    texts = [[*map(cell_text, _padded(values, width))] for _, values in first[:100]]
    top = header_index(texts)
    body, size = chain(first[top + 1 :], rows), request.piece_rows(width)
    batch = list(islice(body, size))
    while True:
        request.require_cells(len(batch) * width)
        frame = pd.DataFrame([_padded(values, width) for _, values in batch], columns=texts[top]).infer_objects()
        piece = frame_piece(frame, request.block, how | {"header_line": first[top][0]})
        yield replace(piece, lines=np.array([number for number, _ in batch], np.int64))
        if not (batch := list(islice(body, size))):
            return


def _padded(values: list[Any], width: int) -> list[Any]:
    return values[:width] + [None] * (width - len(values))
