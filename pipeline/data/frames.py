"""Tables whose cells have types already: a DataFrame, or Parquet."""

import datetime
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from functools import partial
from importlib import import_module
from typing import Any

import numpy as np
import pandas as pd

from pipeline.data.column import Cells
from pipeline.data.layout import Piece, Request
from pipeline.data.notation import Notation, notation_of
from pipeline.data.rounding import from_single_precision
from pipeline.errors import PrespecError
from pipeline.spec.data import DataSpec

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
    if isinstance(cells.dtype, pd.SparseDtype):
        cells = cells.sparse.to_dense()
    if isinstance(cells.dtype, pd.CategoricalDtype):
        if cells.cat.categories.inferred_type == "string":
            return cells.array
        if cells.cat.ordered:
            codes, texts = pd.factorize(np.array([*map(cell_text, cells.cat.categories), None], object))
            return pd.Categorical.from_codes(codes[cells.cat.codes], pd.Index(texts, dtype=object), ordered=True)
    if cells.dtype.kind in "iuf":
        values = cells.to_numpy(float, na_value=np.nan)
        if cells.dtype.kind == "f" and cells.dtype.itemsize < 8:
            return from_single_precision(values.astype(f"f{cells.dtype.itemsize}"))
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


def import_extra(module: str, extra: str, request: Request) -> Any:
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
        reason = str(error).replace(str(request.path), request.path.name)
        cause = f"It cannot be read as a {request.path.suffix} file: {reason:.200}"
        raise request.error(cause, "Check its extension, or save it again.") from None


def parquet_pieces(request: Request) -> Iterator[Piece]:
    parquet = import_extra("pyarrow.parquet", "parquet", request)
    # Each distinct text is held once, as it is in the file.
    with readable(request), parquet.ParquetFile(request.path, read_dictionary=_unordered(parquet, request)) as file:
        metadata = file.metadata
        request.require_cells(metadata.num_rows * metadata.num_columns)
        request.require_expansion(sum(metadata.row_group(n).total_byte_size for n in range(metadata.num_row_groups)))
        names = [name for name in file.schema_arrow.names if not name.startswith("__index_level_")]
        if request.chunked and metadata.num_rows:
            batches = file.iter_batches(request.piece_rows(len(names)), columns=names)
        else:
            batches = [file.read(names)]
        first_row = 1
        for batch in batches:
            frame = batch.to_pandas(ignore_metadata=True, integer_object_nulls=True)
            yield frame_piece(frame, request.block, {"format": "parquet", "readers": ["pyarrow"]}, first_row)
            first_row += len(frame)


def _unordered(parquet: Any, request: Request) -> list[str]:
    """The columns other than ordered categoricals, which lose their order if asked for as dictionaries."""
    schema = parquet.read_metadata(request.path).schema
    ordered = {field.name for field in parquet.read_schema(request.path) if getattr(field.type, "ordered", False)}
    return [column.path for column in schema if column.path not in ordered]
