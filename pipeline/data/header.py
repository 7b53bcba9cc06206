"""Where a table starts: its header below any titles, R's row names, and rows of notes under the header."""

import re
from collections import Counter
from collections.abc import Sequence
from itertools import pairwise

import numpy as np

from pipeline.data.dates import is_date
from pipeline.data.identifying import is_named_as_identifier, levels_identify
from pipeline.data.layout import MAX_TITLE_ROWS, Request
from pipeline.data.notation import ALWAYS_MISSING, Notation
from pipeline.data.table import Table
from pipeline.data.wanted import Wanted
from pipeline.errors import InputError
from pipeline.spec.base import name_key

Rows = Sequence[Sequence[str]]

_EITHER_MARK = (Notation("."), Notation(","))
_IDENTIFIER_NAME = re.compile(
    r".*(id|name|number|num|[\W_]no|code|key)|no|nr|#|obs|row|index|case|record|serial|seq|unit|sample|gene|run"
    r"|animal|country|state|city|day|week|month|year|date"
)
_ROW_NUMBER = re.compile(r"(0|[1-9]\d*)(\.\d+)?")
"""R numbers a repeated row 7.1, and never pads with zeros as a code may."""
_QUALTRICS_METADATA = re.compile(r"""\{["']ImportId["']""")
_MAX_NOTE_ROWS = 4
_COMPARED_ROWS = 200
_FEWEST_COMPARED_ROWS = 10


def header_index(rows: Rows, lines: Sequence[int], request: Request) -> int:
    """Which of a table's first rows, none of them empty, names its columns. `lines` are their line numbers."""
    block = request.block
    if block.header_row:
        if block.header_row not in lines:
            cause = f"Line {block.header_row:,} of {request.path.name} holds no header: it is empty, or past the end."
            raise InputError.at((*request.place, "header_row"), cause, "Count the lines from 1, blank ones included.")
        return lines.index(block.header_row)
    index = _below_comments(_index_by_names(rows, request.wanted), rows, request.wanted)
    if block.first_row and block.first_row <= lines[index]:
        cause = (
            f"The header of {request.path.name} is on line {lines[index]:,}, so the data cannot start there or above."
        )
        raise InputError.at((*request.place, "first_row"), cause, "Give a later line, or add `header_row`.")
    return index


def _index_by_names(rows: Rows, wanted: Wanted) -> int:
    """The first row that holds the wanted columns, or most of them, so that a misspelt one is what gets reported."""
    by_shape = index_by_shape(rows)
    # A title such as "Outcome,y" can hold the only wanted name, and the shape tells it from the header.
    if (held := wanted.count_in(rows[by_shape])) == len(wanted.names):
        return by_shape
    best, most = by_shape, max(held, len(wanted.names) // 2)
    for index, row in enumerate(rows):
        if (count := wanted.count_in(row)) > most and not _is_data(row, rows):
            best, most = index, count
            if count == len(wanted.names):
                break
    return best


def _below_comments(index: int, rows: Rows, wanted: Wanted) -> int:
    """A comment such as `#Patient,Age,Sex` can hold the wanted names, as the header under it does."""
    below = next((row for row in range(index, len(rows)) if not rows[row][0].startswith("#")), index)
    if below > index and wanted.count_in(rows[below]) >= max(wanted.count_in(rows[index]), 1):
        return index if _is_data(rows[below], rows) else below
    return index


def _is_data(row: Sequence[str], rows: Rows) -> bool:
    """Whether its texts all recur in their columns. A row of data can hold a wanted name, as y for yes."""
    columns = (column for column, cell in enumerate(row) if cell.strip() and _may_be_name(cell.strip()))
    return all(sum(other[column : column + 1] == row[column : column + 1] for other in rows) > 2 for column in columns)


def index_by_shape(rows: Rows) -> int:
    """The first row, unless a later row of the usual width has more names than the first has cells."""
    width = Counter(map(len, rows)).most_common(1)[0][0]
    filled = [[cell.strip() for cell in row if cell.strip()] for row in rows[: MAX_TITLE_ROWS + 1]]
    header = 0
    for index, cells in enumerate(filled[1:], 1):
        if len(cells) > len(filled[header]) and width - 1 <= len(rows[index]) <= width:
            names = sum(map(_may_be_name, set(cells)))
            under_title = len(filled[header]) == 1 and rows[header][0].strip() and index == header + 1
            if names > (0 if under_title else len(filled[header])):
                header = index
    return header


def _may_be_name(cell: str) -> bool:
    return cell not in ALWAYS_MISSING and not _is_number(cell)


def _is_number(cell: str) -> bool:
    return any(notation.plain(cell) for notation in _EITHER_MARK)


def has_row_names(header: Sequence[str], rows: Rows, request: Request, line: int, *, starts_quoted: bool) -> bool:
    """Whether each row starts with a name that the header has no cell for, as R's write.table saves it.

    Rows are also a cell too long if they end in a delimiter, if the header lacks its last name, or if a decimal comma
    is not quoted. To take those for row names would shift every column. `starts_quoted` says that the first cell is in
    quotes while some number is not, which is how R writes its row numbers. Without that sign, only the wanted columns
    can tell row names from a first column; if they do not, the header on this `line` is an error.
    """
    if not rows or not header[0].strip() or any(len(row) != len(header) + 1 for row in rows):
        return False
    first, second = ([row[column].strip() for row in rows] for column in (0, 1))
    numbered_by_r = starts_quoted and all(map(_ROW_NUMBER.fullmatch, first)) and len(set(first)) == len(first)
    may_name_first = _IDENTIFIER_NAME.fullmatch(name_key(header[0])) or is_named_as_identifier(header[0])
    if not any(row[-1] for row in rows):
        return numbered_by_r and not may_name_first
    if not (numbered_by_r or _identifies_rows(first)):
        return False
    as_written, shifted = (_misfits(header, [row[start:] for row in rows], request.wanted) for start in (0, 1))
    if as_written < shifted:
        return False
    if shifted < as_written or (numbered_by_r and (not may_name_first or _identifies_rows(second))):
        return True
    cause = (
        f"The header has {len(header):,} names and each row {len(header) + 1:,} cells, which is ambiguous: "
        f"{header[0]!r:.80} may name the first column or, if that holds R's row names, the second."
    )
    fix = "If the rows start with row names, start the header with a name for them. If not, name the last column."
    raise request.error(cause, fix, line)


def _misfits(header: Sequence[str], rows: Rows, wanted: Wanted) -> set[str]:
    """The wanted columns that cannot be what they are wanted as, if the header names these cells."""
    misfits = set()
    for name, column in zip(map(name_key, header), zip(*rows, strict=False), strict=False):
        cells = [cell.strip() for cell in column if cell.strip() not in ALWAYS_MISSING]
        is_text = 2 * sum(not (_is_number(cell) or cell.lower() in ("true", "false")) for cell in cells) > len(cells)
        identifies = bool(cells) and levels_identify("", Counter(cells))
        counts_rows = any(cells == [str(start + row) for row in range(len(rows))] for start in (0, 1))
        if (
            (name in wanted.numbers and is_text)
            or (name in wanted.factors and identifies)
            or (name in wanted.outcomes and (counts_rows or (is_text and identifies)))
        ):
            misfits.add(name)
    return misfits


def _identifies_rows(cells: Sequence[str]) -> bool:
    """Whole numbers that increase, or texts that all differ."""
    if all(cell.isascii() and cell.isdigit() for cell in cells):
        return all(float(above) < float(below) for above, below in pairwise(cells))
    return len(set(cells)) == len(cells) and all(map(_may_be_name, cells))


def require_data_first(table: Table, *, skippable: bool, confirmed: bool) -> None:
    """Refuse rows of units, question text or other metadata under the header, which would be fitted as levels.

    Such rows are `skippable` in a format that takes `first_row`, and the first row is `confirmed` by giving that key.
    """
    if not any(_text_at(table, name, 0) for name in table.names) or len(table) < 2:
        return
    top = range(min(_MAX_NOTE_ROWS, len(table) - 1))
    texts = [name for name, cells in table.columns.items() if not cells.parsed]
    marked = [row for row in top if any(_QUALTRICS_METADATA.match(_text_at(table, name, row)) for name in texts)]
    notes = marked[-1] + 1 if marked else 0
    while not confirmed and notes in top and _holds_notes(table, notes):
        notes += 1
    if notes:
        sample = next(filter(None, (_text_at(table, name, 0) for name in texts)))
        cause = (
            f"Under the header {'is a row' if notes == 1 else f'are {notes} rows'} of notes, such as {sample!r:.80}."
        )
        fix = "Remove the notes from the table."
        if skippable:
            fix = f"Skip the notes with `first_row: {table.lines[notes]}` under `data`."
            fix += "" if marked else f" If they are data, say so with `first_row: {table.lines[0]}`."
        raise InputError.at(f"{table.source}, {table.line(0)}", cause, fix)


def _text_at(table: Table, name: str, row: int) -> str:
    cells = table.columns[name]
    cell = cells.raw[row] if row < len(table) else None
    return cell.strip() if isinstance(cell, str) and not cells.notation.is_missing(cell.strip()) else ""


def _holds_notes(table: Table, row: int) -> bool:
    """No cell is like the rest of its column, and two or more are text among numbers or among a few repeated levels."""
    if any(cells.parsed and not np.isnan(cells.raw[row]) for cells in table.columns.values()):
        return False
    texts = {name: text for name in table.names if (text := _text_at(table, name, row))}
    if any(_is_number(text) or is_date(text) for text in texts.values()):
        return False
    unlike = 0
    for name, text in texts.items():
        below = [*filter(None, (_text_at(table, name, other) for other in range(_MAX_NOTE_ROWS, _COMPARED_ROWS)))]
        if text in below:
            return False
        if len(below) >= _FEWEST_COMPARED_ROWS:
            unlike += all(map(_is_number, below)) or 4 * len(set(below)) <= len(below)
    return unlike >= 2
