"""Delimited text: find its header and marks, check each row's width, and let pandas parse the rows."""

import io
import re
import warnings
from collections.abc import Iterable, Iterator, Sequence
from functools import partial
from itertools import chain
from typing import Any

import numpy as np
import pandas as pd

from pipeline.data.column import Cells
from pipeline.data.header import has_row_names, header_index
from pipeline.data.layout import MAX_TITLE_ROWS, SAMPLE_ROWS, Piece, Request
from pipeline.data.notation import ALWAYS_MISSING, Notation, notation_of
from pipeline.data.records import Dialect, Records, Scanner, dialect_of
from pipeline.data.text import TextFile
from pipeline.errors import InputError

_SAMPLE_CELLS = 6_000
_MAX_COMMENT_ROWS = 100
_WIDE = 200
"""pandas is quicker in slices of rows, until a table is about this wide."""
_PARSES_EXACTLY = tuple(map(int, pd.__version__.split(".")[:2])) >= (3, 1)
"""Earlier versions drop the last digits of a number that has over 15, unless asked for a slower parser."""
_QUOTED_THEN_NUMBER = re.compile(r'"[^"]*".*[,;\t| ]-?\d')
_AS_ZEROS = bytes.maketrans(b"123456789", b"0" * 9)


def pieces(request: Request) -> Iterator[Piece]:
    file = TextFile(request)
    runs = _from_line(iter(file), request.block.header_row or 1)
    opening = next(runs, "")
    dialect = dialect_of(opening, request.block.delimiter, request.wanted)
    scanner = Scanner(chain([opening], runs), dialect, request)
    heading, sample = _header_and_sample(scanner, dialect, request)
    header, header_line = dialect.cells(heading.text), heading.line
    texts = [record.text for record in sample if record.width]
    below = [*map(dialect.cells, texts)]
    starts_quoted = bool(texts) and _QUOTED_THEN_NUMBER.match(texts[0]) is not None
    # An unquoted header that is short of a name between commas was more likely typed so than written by R.
    may_be_from_r = starts_quoted or heading.text.startswith('"') or dialect.delimiter.isspace()
    if may_be_from_r and has_row_names(header, below, request, header_line, starts_quoted=starts_quoted):
        header = ["", *header]
    # Some programs end each row of data with a delimiter, though not the header.
    trailing = len(below) > 1 and all(row[len(header) :] == [""] for row in below)
    notation = notation_of(request.block, chain(*below), points_may_group=dialect.delimiter == ";")
    how: dict[str, Any] = {
        "format": "delimited",
        "encoding": file.encoding,
        "delimiter": dialect.delimiter,
        "decimal": notation.decimal,
        "thousands": notation.thousands,
        "header_line": header_line,
    }
    if readers := ["charset-normalizer"] * file.detected + ["clevercsv"] * dialect.detected:
        how["readers"] = readers
    body = chain(sample, scanner.in_bulk())
    well_formed = _well_formed(body, len(header), dialect.delimiter if trailing else "", request)
    for batch in _batches(well_formed, request.piece_rows(len(header))):
        counts = np.array([records.rows for records in batch], np.int64)
        request.require_cells(int(counts.sum()) * len(header))
        shifts = np.array([records.line for records in batch], np.int64) - (counts.cumsum() - counts)
        lines = np.repeat(shifts, counts) + np.arange(counts.sum())
        block = _Block([records.text for records in batch], len(lines), len(header), dialect)
        batch.clear()
        digest = {} if request.chunked else {"sha256": file.digest.hexdigest()}
        yield Piece(header, block.columns(notation), lines, block.originals, digest | how, bare_rows=block.bare_rows)


def _from_line(runs: Iterator[str], line: int) -> Iterator[str]:
    skipped = line - 1
    for run in runs:
        if rest := run.split("\n", skipped)[-1]:
            yield rest
        skipped = max(skipped - run.count("\n"), 0) if skipped else 0


def _header_and_sample(scanner: Scanner, dialect: Dialect, request: Request) -> tuple[Records, list[Records]]:
    """The header, and the first records of data."""
    sample: list[Records] = []
    # A sample of a wide table has few rows, which may all be comments.
    for fewest_rows in (MAX_TITLE_ROWS // 2, _MAX_COMMENT_ROWS):
        _extend(sample, scanner, fewest_rows)
        filled = [record for record in sample if record.width]
        if not filled and not request.block.header_row:
            cause = "The file is empty: it has no header and no rows."
            raise request.error(cause, "Check that this is the right file.")
        rows = [dialect.cells(record.text) for record in filled]
        top = header_index(rows, [record.line for record in filled], request)
        if request.wanted.all_in(rows[top]):
            break
    start = request.block.first_row or filled[top].line + 1
    # Marks and row names are told from rows of data, so the sample must reach well past any that are not.
    while sum(record.line >= start for record in sample) < len(sample) / 2 and _extend(sample, scanner, 1):
        sample = [record for record in sample if record.line >= start] or sample[-1:]
    return filled[top], [record for record in sample if record.line >= start]


def _extend(sample: list[Records], scanner: Scanner, fewest_rows: int) -> bool:
    """Add a sample's worth of records, and say whether there were any. Blank ones count in a table of one column."""
    rows = cells = 0
    while (rows <= SAMPLE_ROWS and cells <= _SAMPLE_CELLS) or rows <= fewest_rows:
        if (record := scanner.next_record()) is None:
            break
        if record.width or (sample and sample[0].width <= 1):
            sample.append(record)
        rows, cells = rows + bool(record.width), cells + record.width
    return rows > 0


def _well_formed(scanned: Iterable[Records], columns: int, trailing: str, request: Request) -> Iterator[Records]:
    """The rows of data. In a table of one column, a blank line above a row is that column's missing cell."""
    width, first_blank = columns + bool(trailing), 0
    for records in scanned:
        if not records.width and (width > 1 or '"' not in records.text):
            first_blank = first_blank or records.line * (width == 1)
            continue
        if max(records.width, 1) != width:
            raise _wrong_width(records, width, request)
        if trailing and records.text.count(trailing + "\n") < records.rows:
            lines = enumerate(records.text.split("\n"), records.line)
            line = next(number for number, text in lines if not text.endswith(trailing))
            raise request.error("The row has more cells than the header.", "Remove the last, or name it.", line)
        if first_blank:
            yield Records(first_blank, records.line - first_blank, 1, '""\n' * (records.line - first_blank))
            first_blank = 0
        yield records


def _wrong_width(records: Records, width: int, request: Request) -> InputError:
    fault, fix = "short", "Give it a cell for each column, blank or NA if it is missing. Remove notes below the table."
    if records.width > width:
        fault, fix = "long", "Quote the cells that hold the delimiter, name every column, or give `data.delimiter`."
    if records.width == width + 1:
        fix += " If each row starts with a row name, as R writes, start the header with a delimiter."
    quoted = records.text[:80].partition("\n")[0]
    cause = f"The row {quoted!r} is too {fault}: the table is {width:,} cells wide, and it is {records.width:,}."
    return request.error(cause, fix, records.line)


def _batches(scanned: Iterable[Records], size: int) -> Iterator[list[Records]]:
    """About `size` rows at a time. Only the first batch can be empty."""
    batch: list[Records] = []
    rows = 0
    for records in scanned:
        if rows >= size:
            yield batch
            batch, rows = [], 0
        batch.append(records)
        rows += records.rows
    yield batch


class _Joined(io.TextIOBase):
    """Texts as one stream, without the copy of them all that joining would make."""

    def __init__(self, texts: Iterable[str]) -> None:
        self._texts, self._left = iter(texts), ""

    def read(self, size: int | None = -1) -> str:
        if size is None or size < 0:
            self._left += "".join(self._texts)
            size = len(self._left)
        text = self._left or next(self._texts, "")
        self._left = text[size:]
        return text[:size]


class _Block:
    """Well-formed records, kept so that a column of numbers can be read again as it was typed."""

    def __init__(self, texts: list[str], rows: int, width: int, dialect: Dialect) -> None:
        self.texts, self.rows, self.width, self.dialect = texts, rows, width, dialect
        self._typed: dict[int, Any] = {}
        self._alike: list[list[int]] = []

    def _read(self, columns: Sequence[int], **options: Any) -> pd.DataFrame:
        if not self.texts:
            return pd.DataFrame(columns=columns, dtype=object)
        # A column that turns to text far down the file draws a warning, and `_cells` then reads it again.
        with warnings.catch_warnings(action="ignore", category=pd.errors.DtypeWarning):
            return pd.read_csv(
                _Joined(self.texts),
                sep=self.dialect.delimiter,
                skipinitialspace=self.dialect.skipinitialspace,
                header=None,
                usecols=columns,
                skip_blank_lines=False,
                keep_default_na=False,
                low_memory=self.width < _WIDE,
                **options,
            )

    def originals(self) -> pd.DataFrame:
        return self._read(range(self.width), dtype=object, na_filter=False)

    def bare_rows(self) -> list[str] | None:
        """None if some cell holds a delimiter, a comma or a line's end, and so needs its quotes."""
        text = "".join(self.texts).replace('"', "").replace(self.dialect.delimiter, ",")
        rows = text.split("\n")[:-1]
        regular = len(rows) == self.rows and text.count(",") == self.rows * (self.width - 1)
        return rows if regular and not self.dialect.skipinitialspace else None

    def typed(self, index: int) -> Any:
        if index not in self._typed:
            # One more pass serves every column like this one, however wide the table.
            alike = next(group for group in self._alike if index in group)
            frame = self._read(alike, dtype=object, na_filter=False)
            self._typed |= {number: cells.to_numpy() for number, cells in frame.items()}
        return self._typed[index]

    def columns(self, notation: Notation) -> list[Cells]:
        if notation.decimal is None:
            return [Cells(cells.to_numpy(), notation) for _, cells in self.originals().items()]
        digits = (text.encode().translate(_AS_ZEROS, notation.decimal.encode()) for text in self.texts)
        long = not _PARSES_EXACTLY and any(b"0" * 16 in some for some in digits)
        exactly = {"float_precision": "round_trip"} if long else {}
        frame = self._read(range(self.width), decimal=notation.decimal, na_values=ALWAYS_MISSING, **exactly)
        raws = [cells.to_numpy(float if cells.dtype.kind in "iuf" else object) for _, cells in frame.items()]
        fractional = [raw.dtype != object and bool((raw[:100] != np.floor(raw[:100])).mean() > 0.5) for raw in raws]
        self._alike = [[i for i, kind in enumerate(fractional) if kind == wanted] for wanted in (False, True)]
        return [self._cells(index, raw, notation) for index, raw in enumerate(raws)]

    def _cells(self, index: int, raw: Any, notation: Notation) -> Cells:
        if raw.dtype != object or pd.api.types.infer_dtype(raw) in ("string", "empty"):
            return Cells(raw, notation, partial(self.typed, index))
        # pandas turns true, false and very long whole numbers into objects of its own choosing.
        return Cells(self.typed(index), notation)
