"""A file, or a DataFrame, to a table."""

import hashlib
from collections import Counter
from collections.abc import Callable, Iterator
from dataclasses import replace
from difflib import get_close_matches
from pathlib import Path

import pandas as pd

from pipeline.data import delimited, frames, statistical_files, workbook
from pipeline.data.header import require_data_first
from pipeline.data.layout import Piece, Request
from pipeline.data.table import Table
from pipeline.data.wanted import ANY_COLUMNS, Wanted
from pipeline.errors import InputError, Mistakes, SpecPath
from pipeline.spec.base import name_key
from pipeline.spec.data import NO_FILE, DataSpec

_LINE_KEYS = {"header_row", "first_row"}
_TEXT_KEYS = {"delimiter", "encoding", *_LINE_KEYS}
_FORMAT_KEYS = {"sheet", "value_labels", *_TEXT_KEYS}

# By extension: the reader, and which of the keys above it takes. Any other file is delimited text.
_FORMATS: dict[str, tuple[Callable[[Request], Iterator[Piece]], set[str]]] = {
    **dict.fromkeys((".xlsx", ".xlsm"), (workbook.pieces, {"sheet", *_LINE_KEYS})),
    **dict.fromkeys((".parquet", ".pq"), (frames.parquet_pieces, set())),
    **dict.fromkeys(statistical_files.READERS, (statistical_files.pieces, {"encoding", "value_labels"})),
}
_UNREAD = {".xls", ".xlsb", ".ods", ".numbers", ".rds", ".rda", ".rdata", ".json", ".zip", ".bz2", ".xz", ".feather"}
_NOT_TABLES = {".yaml", ".yml", ".lock", ".md"}
_GIT_LFS_POINTER = b"version https://git-lfs"


def read_table(block: DataSpec, home: Path, place: SpecPath = ("data",), wanted: Wanted = ANY_COLUMNS) -> Table:
    """`wanted` picks the header and the sheet, where the block does not name them."""
    request = Request(home / block.path, block, place, chunked=False, wanted=wanted)
    (piece,) = _pieces(request)
    if "sha256" not in piece.how:
        with request.path.open("rb") as file:
            piece = replace(piece, how={"sha256": hashlib.file_digest(file, "sha256").hexdigest(), **piece.how})
    return _starting_with_data(_table(piece, request.path.name, block), block)


def read_chunks(
    block: DataSpec, home: Path, place: SpecPath = ("data",), wanted: Wanted = ANY_COLUMNS, *, whole: bool = False
) -> Iterator[tuple[Table, Piece]]:
    """The table in bounded chunks, each beside the piece that it came from, which keeps unnamed and repeated columns.

    There is always a first chunk, though it may have no rows. With `whole` it is the only one.
    """
    request = Request(home / block.path, block, place, chunked=not whole, wanted=wanted)
    for number, piece in enumerate(_pieces(request)):
        table = _table(piece, request.path.name, block)
        yield table if number else _starting_with_data(table, block), piece


def frame_table(frame: pd.DataFrame, block: DataSpec) -> Table:
    piece = frames.frame_piece(frame, block, {})
    digest = hashlib.sha256(repr(piece.header).encode())
    for cells in piece.columns:
        digest.update(pd.util.hash_array(cells.raw).tobytes())
        if isinstance(cells.raw, pd.Categorical) and cells.raw.ordered:
            digest.update(repr(cells.raw.categories.tolist()).encode())
    piece = replace(piece, how={"sha256": digest.hexdigest(), "format": "dataframe"})
    return _starting_with_data(_table(piece, "DataFrame", block), block)


def _starting_with_data(table: Table, block: DataSpec) -> Table:
    skippable = "header_line" in table.provenance
    require_data_first(table, skippable=skippable, confirmed=bool(block.first_row))
    return table


def _pieces(request: Request) -> Iterator[Piece]:
    block, suffix = request.block, request.path.suffix.lower()
    reader, keys = _FORMATS.get(suffix, (delimited.pieces, _TEXT_KEYS))
    mistakes = Mistakes()
    for key in sorted(_FORMAT_KEYS - keys):
        if getattr(block, key) != DataSpec.model_fields[key].default:
            mistakes.add((*request.place, key), f"{key!r} does not apply to {request.path.name}.", "Remove it.")
    mistakes.raise_any()
    try:
        _require_file(request)
        _refuse_lfs_pointer(request)
        if suffix in _UNREAD:
            raise request.error(f"Prespec does not read {suffix} files.", "Save the table as CSV, .xlsx or Parquet.")
        yield from reader(request)
    except OSError as error:
        cause = f"{block.path!r:.200} cannot be read: {error.strerror}."
        raise InputError.at((*request.place, "path"), cause, "Check the path and its permissions.") from None


def _require_file(request: Request) -> None:
    path = request.path
    if path.is_file():
        return
    fix = f"{similar_file(path)} Give the path of a file, relative to the spec.".lstrip()
    if request.block.path == NO_FILE:
        raise InputError.at(request.place, "The spec names no table, and this needs one.", fix)
    raise InputError.at((*request.place, "path"), f"There is no file {request.block.path!r:.200}.", fix)


def similar_file(path: Path) -> str:
    """A question that names a table beside this path with nearly its name, or nothing."""
    beside = sorted(entry for entry in path.parent.iterdir() if entry.is_file()) if path.parent.is_dir() else []
    # An extension in common would make any two short names look alike.
    tables = {file.stem.casefold(): file.name for file in beside if file.suffix not in _NOT_TABLES}
    close = get_close_matches(path.stem.casefold(), tables, n=1)
    return f"Did you mean {tables[close[0]]!r}?" if close else ""


def _refuse_lfs_pointer(request: Request) -> None:
    with request.path.open("rb") as file:
        if file.read(len(_GIT_LFS_POINTER)) == _GIT_LFS_POINTER:
            cause = "This is a Git LFS pointer, which stands in for a table that has not been downloaded."
            raise request.error(cause, "Install Git LFS, and run `git lfs pull` in the repository.")


def _table(piece: Piece, source: str, block: DataSpec) -> Table:
    names = [" ".join(name.split()) for name in piece.header]
    columns = {name: cells for name, cells in zip(names, piece.columns, strict=True) if name}
    repeated = frozenset(key for key, count in Counter(map(name_key, names)).items() if key and count > 1)
    return Table(source, columns, piece.lines, {"file": source, **piece.how}, piece.labels, repeated, block.dates)
