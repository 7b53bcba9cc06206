"""A sheet of an Excel workbook. An error cell such as #DIV/0! stays text, so it cannot pass as missing."""

import warnings
import zipfile
from collections.abc import Iterator
from contextlib import closing
from dataclasses import replace
from itertools import chain, islice
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from pipeline.data.frames import cell_text, frame_piece, readable
from pipeline.data.header import header_index, index_by_shape
from pipeline.data.layout import SAMPLE_ROWS, Piece, Request
from pipeline.data.sheet_xml import Merge, SheetMarkup, markup_of
from pipeline.data.table import UNCOMPUTED
from pipeline.errors import InputError, did_you_mean, listing
from pipeline.spec.base import name_key

_HEADER_ROWS = 100
"""The header is looked for among this many rows."""


class Row(NamedTuple):
    number: int
    values: list[Any]
    merges: list[Merge]
    """The merged blocks that cross it. Each one's value is in its leftmost column."""


def pieces(request: Request) -> Iterator[Piece]:
    with readable(request), warnings.catch_warnings():
        warnings.filterwarnings("ignore", module="openpyxl")
        with zipfile.ZipFile(request.path) as archive:
            request.require_expansion(sum(member.file_size for member in archive.infolist()))
        from openpyxl.reader.excel import ExcelReader

        # This is `load_workbook`, but it also tells which part of the archive holds each sheet.
        reader = ExcelReader(request.path, read_only=True, data_only=True, keep_links=False)
        with closing(reader.archive):
            reader.read()
            book, parts = reader.wb, {sheet.name: link.target for sheet, link in reader.parser.find_sheets()}
            name, *others = [_named_sheet(book, request)] if request.block.sheet else _chosen_sheet(book, request)
            how = {"format": "excel", "sheet": name, "other_sheets": others, "readers": ["openpyxl"]}
            yield from _sheet_pieces(_rows(book[name], markup_of(reader.archive, parts[name]), request), how, request)


def _named_sheet(book: Any, request: Request) -> str:
    names, wanted = [sheet.title for sheet in book.worksheets], request.block.sheet or ""
    for name in names:
        if name_key(name) == name_key(wanted):
            return name
    raise InputError.at((*request.place, "sheet"), f"There is no sheet {wanted!r}.", did_you_mean(wanted, names))


def _chosen_sheet(book: Any, request: Request) -> list[str]:
    """The visible sheet that best fits the wanted columns. If it lacks some, the other sheets' names follow it."""
    visible = [sheet for sheet in book.worksheets if sheet.sheet_state == "visible"]
    if len(visible) == 1:
        return [visible[0].title]
    fits = {sheet.title: fit for sheet in visible if (fit := _fit(sheet, request))}
    if not fits:
        return [visible[0].title]
    best, wanted = max(fits.values()), len(request.wanted.names)
    fitting = [title for title, fit in fits.items() if fit == best]
    if len(fitting) > 1 and (best.columns or not wanted):
        cause = f"Several sheets hold the columns that are needed: {listing(map(repr, fitting))}."
        raise request.error(cause, "Name the right one with `sheet` under `data`.")
    return fitting[:1] + [title for title in fits if title != fitting[0] and best.columns < wanted]


class _Fit(NamedTuple):
    """Sheets are compared by these, in order."""

    columns: int
    """How many of the wanted columns its header holds."""
    has_data: bool
    convincing: bool
    """A codebook holds each name on a row of its own, so a single name counts only on a row shaped like a header."""


def _fit(sheet: Any, request: Request) -> _Fit | None:
    """None for a sheet that has no header."""
    first = _first_rows(_rows(sheet, SheetMarkup(), request), request, _HEADER_ROWS)
    if not first:
        return None
    texts = _texts(first, max(len(row.values) for row in first))
    try:
        top = header_index(texts, [row.number for row in first], request)
    except InputError:
        return None
    named = set(map(name_key, texts[top])).intersection(request.wanted.names)
    return _Fit(
        request.wanted.count_in(texts[top]), top + 1 < len(first), len(named) > 1 or top == index_by_shape(texts)
    )


def _rows(sheet: Any, markup: SheetMarkup, request: Request) -> Iterator[Row]:
    """The rows that hold anything, without their trailing blanks. A merged cell's value is in each of its rows."""
    sheet.reset_dimensions()  # Some programs record them wrongly.
    waiting = sorted(markup.merges, key=lambda merge: -merge.top)
    merged: dict[Merge, Any] = {}
    cells = 0
    for number, row in enumerate(sheet.iter_rows(values_only=True), 1):
        cells += len(row)
        request.require_cells(cells)
        values = list(row)
        for column in markup.uncomputed.get(number, ()):
            _put(values, column, UNCOMPUTED)
        merged = {merge: value for merge, value in merged.items() if merge.bottom >= number}
        while waiting and waiting[-1].top <= number:
            merge = waiting.pop()
            merged[merge] = values[merge.left - 1] if merge.left <= len(values) else None
        while values and (values[-1] is None or not cell_text(values[-1]).strip()):
            values.pop()
        if values:
            for merge, value in merged.items():
                _put(values, merge.left, value)
            yield Row(number, values, list(merged))


def _put(values: list[Any], column: int, value: Any) -> None:
    values += [None] * (column - len(values))
    values[column - 1] = value


def _first_rows(rows: Iterator[Row], request: Request, count: int) -> list[Row]:
    return list(islice((row for row in rows if row.number >= (request.block.header_row or 1)), count))


def _texts(rows: list[Row], width: int) -> list[list[str]]:
    return [[*map(cell_text, _padded(row.values, width))] for row in rows]


def _sheet_pieces(rows: Iterator[Row], how: dict[str, Any], request: Request) -> Iterator[Piece]:
    first = _first_rows(rows, request, SAMPLE_ROWS)
    if not first:
        below = f" from row {request.block.header_row:,} on" if request.block.header_row else ""
        raise request.error(f"The sheet {how['sheet']!r} has no rows{below}.", "Name the right one under `data.sheet`.")
    width = max(len(row.values) for row in first)
    texts = _texts(first[:_HEADER_ROWS], width)
    top = header_index(texts, [row.number for row in first[:_HEADER_ROWS]], request)
    headings = _header_rows(first[top:])
    header = [next(filter(str.strip, reversed(column)), "") for column in zip(*_texts(headings, width), strict=True)]
    start = request.block.first_row or headings[-1].number + 1
    body = (row for row in chain(first[top + 1 :], rows) if row.number >= start)
    size = request.piece_rows(width)
    batch = list(islice(body, size))
    while True:
        request.require_cells(len(batch) * width)
        frame = pd.DataFrame([_across_merges(row, width) for row in batch], columns=header, dtype=object)
        piece = frame_piece(frame.infer_objects(), request.block, how | {"header_line": first[top].number})
        yield replace(piece, lines=np.array([row.number for row in batch], np.int64))
        if not (batch := list(islice(body, size))):
            return


def _header_rows(rows: list[Row]) -> list[Row]:
    """The first row and, where most of its names are merged downwards, the rows of subheadings beside them."""
    header = rows[0]
    bottoms = [merge.bottom for merge in header.merges if merge.bottom > header.number]
    merged = sum(bool(header.values[merge.left - 1]) for merge in header.merges)
    if not bottoms or 2 * merged <= sum(map(bool, header.values)):
        return [header]
    return [row for row in rows if row.number <= min(bottoms)]


def _across_merges(row: Row, width: int) -> list[Any]:
    values = _padded(row.values, width)
    for merge in row.merges:
        for column in range(merge.left, min(merge.right, width)):
            values[column] = values[merge.left - 1]
    return values


def _padded(values: list[Any], width: int) -> list[Any]:
    return values[:width] + [None] * (width - len(values))
