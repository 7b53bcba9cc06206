"""Tables whose cells have types already: a DataFrame, Parquet, Stata, SPSS and SAS."""

import datetime
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import replace
from functools import partial
from importlib import import_module
from typing import Any

import numpy as np
import pandas as pd

from pipeline.data.column import Cells
from pipeline.data.layout import Piece, Request
from pipeline.data.notation import Notation, notation_of
from pipeline.errors import PrespecError
from pipeline.spec.data import DataSpec

STATISTICS_READERS = {
    ".dta": ("stata", "read_dta"),
    ".sav": ("spss", "read_sav"),
    ".zsav": ("spss", "read_sav"),
    ".por": ("spss", "read_por"),
    ".sas7bdat": ("sas", "read_sas7bdat"),
    ".xpt": ("sas", "read_xport"),
}
_EXACT_DIGITS = 1e15


def cell_text(value: Any) -> str:
    """A typed cell as a CSV would hold it."""
    if isinstance(value, str):
        return value
    if pd.isna(value) is True or value is None:
        return ""
    if isinstance(value, datetime.datetime):
        return value.isoformat(" ").removesuffix(" 00:00:00")
    if isinstance(value, bytes):
        return value.decode(errors="replace")
    return str(value).removesuffix(".0") if isinstance(value, float | np.floating) else str(value)


def _texts(cells: pd.Series) -> Any:
    return np.array([*map(cell_text, cells.to_numpy() if cells.dtype.kind == "f" else cells.tolist())], object)


def _raw(cells: pd.Series, decimal: str | None) -> Any:
    if isinstance(cells.dtype, pd.CategoricalDtype) and cells.cat.categories.inferred_type == "string":
        return cells.array
    if cells.dtype.kind in "iuf":
        values = cells.to_numpy(float, na_value=np.nan)
        if cells.dtype.kind == "f" and cells.dtype.itemsize < 8:
            # 39.1 in single precision is meant as 39.1, not as 39.099998.
            return values.astype(f"f{cells.dtype.itemsize}").astype(str).astype(float)
        if cells.dtype.kind == "f" or not (np.abs(values) >= _EXACT_DIGITS).any():
            return values
    if decimal == "," and cells.dtype == object:
        # A typed number among text must be spelt as the text's numbers are.
        cells = cells.map(lambda cell: cell_text(cell).replace(".", ",") if isinstance(cell, float) else cell)
    return _texts(cells)


def frame_piece(frame: pd.DataFrame, block: DataSpec, how: Mapping[str, Any], first_row: int = 1) -> Piece:
    notation, plain = notation_of(block, ()), Notation(na=block.na)
    raws = [_raw(cells, notation.decimal) for _, cells in frame.items()]
    columns = [Cells(raw, plain if raw.dtype.kind == "f" else notation) for raw in raws]
    lines = np.arange(len(frame), dtype=np.int64) + first_row
    return Piece([*map(cell_text, frame.columns)], columns, lines, partial(_originals, frame), how)


def _originals(frame: pd.DataFrame) -> pd.DataFrame:
    return pd.DataFrame({number: _texts(cells) for number, (_, cells) in enumerate(frame.items())}, dtype=object)


def _extra(module: str, extra: str, request: Request) -> Any:
    try:
        return import_module(module)
    except ImportError:
        cause = f"Reading {request.path.suffix} files needs the `{extra}` extra."
        raise request.error(cause, f"Run: pip install 'prespec[{extra}]'") from None


@contextmanager
def readable(request: Request) -> Iterator[None]:
    """A library's reader can raise nearly anything on a damaged file."""
    try:
        yield
    except PrespecError:
        raise
    except Exception as error:
        said = str(error).replace(str(request.path), request.path.name)
        cause = f"It cannot be read as a {request.path.suffix} file: {said:.200}"
        raise request.error(cause, "Check its extension, or save it again.") from None


def parquet_pieces(request: Request) -> Iterator[Piece]:
    parquet = _extra("pyarrow.parquet", "parquet", request)
    # Each distinct text is held once, as it is in the file.
    with readable(request), parquet.ParquetFile(request.path, read_dictionary=_leaves(parquet, request)) as file:
        about = file.metadata
        request.require_cells(about.num_rows * about.num_columns)
        request.require_expansion(sum(about.row_group(n).total_byte_size for n in range(about.num_row_groups)))
        names = [name for name in file.schema_arrow.names if not name.startswith("__index_level_")]
        if request.chunked and about.num_rows:
            batches = file.iter_batches(request.piece_rows(len(names)), columns=names)
        else:
            batches = [file.read(names)]
        first_row = 1
        for batch in batches:
            frame = batch.to_pandas(ignore_metadata=True, integer_object_nulls=True)
            yield frame_piece(frame, request.block, {"format": "parquet"}, first_row)
            first_row += len(frame)


def _leaves(parquet: Any, request: Request) -> list[str]:
    return [column.path for column in parquet.read_metadata(request.path).schema]


def statistics_pieces(request: Request) -> Iterator[Piece]:
    kind, reader = STATISTICS_READERS[request.path.suffix.lower()]
    read = partial(getattr(_extra("pyreadstat", "stats-formats", request), reader), str(request.path))
    options = {"encoding": request.block.encoding} if request.block.encoding else {}
    with readable(request):
        _, about = read(metadataonly=True, **options)
        request.require_cells((about.number_rows or 0) * about.number_columns)
        value_labels = about.variable_value_labels if request.block.value_labels else {}
        labels = {name: label for name, label in about.column_names_to_labels.items() if label}
        single = [name for name, stored in about.readstat_variable_types.items() if stored == "float"]
        size, done = request.piece_rows(about.number_columns) if request.chunked else 0, 0
        while True:
            frame, _ = read(row_offset=done, row_limit=size, **options)
            request.require_cells(frame.size)  # Not every format records its rows.
            if done and frame.empty:
                return
            frame = frame.astype({name: np.float32 for name in single if frame[name].dtype.kind == "f"})
            for name, names in value_labels.items():
                frame[name] = _labelled(frame[name], names, Notation(na=request.block.na))
            piece = frame_piece(frame, request.block, {"format": kind, "labelled": list(value_labels)}, done + 1)
            yield replace(piece, labels=labels)
            done += len(frame)
            if not size or len(frame) < size:
                return


def _labelled(codes: pd.Series, labels: Mapping[Any, str], notation: Notation) -> pd.Series:
    """Each code's label. So a labelled code such as 999, "Refused", cannot pass for a measurement."""
    kept = {code: label for code, label in labels.items() if not notation.is_missing(cell_text(code))}
    return codes.map(lambda code: kept.get(code, code), na_action="ignore")
