"""A file, or a DataFrame, to a table."""

import hashlib
import io
from pathlib import Path

import numpy as np
import pandas as pd

from pipeline.data.table import Table
from pipeline.errors import InputError, SpecPath
from pipeline.spec.data import DataSpec


def read_table(block: DataSpec, home: Path, place: SpecPath = ("data",)) -> Table:
    path = home / block.path
    try:
        content = path.read_bytes()
    except OSError as error:
        cause = f"{block.path!r} cannot be read: {error.strerror}."
        raise InputError.at((*place, "path"), cause, "Give a path relative to the spec.") from None
    frame = pd.read_csv(io.BytesIO(content), keep_default_na=False, na_values=["", "NA", *block.na])
    return _table(frame, path.name, 2, hashlib.sha256(content).hexdigest())


def frame_table(frame: pd.DataFrame, block: DataSpec) -> Table:
    digest = hashlib.sha256(pd.util.hash_pandas_object(frame, index=False).to_numpy().tobytes())
    return _table(frame, "the DataFrame", 1, digest.hexdigest())


def _table(frame: pd.DataFrame, source: str, first_line: int, digest: str) -> Table:
    columns = {
        str(name).strip(): cells.to_numpy(float)
        if cells.dtype.kind in "iuf"
        else pd.Categorical(cells.astype("string").str.strip())
        for name, cells in frame.items()
    }
    return Table(source, columns, np.arange(len(frame)) + first_line, {"sha256": digest})
