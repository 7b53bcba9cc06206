"""A file of bootstrap resamples: one a line, as comma-separated numbers of analysed rows, from 1."""

from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from pipeline.errors import InputError
from pipeline.spec.validation import MAX_RESAMPLES


def read_resamples(path: Path, rows: int, *, any_size: bool) -> list[NDArray[np.intp]]:
    """Each resample's rows, from 0. Resamples of clusters may be of `any_size`."""
    place = ("validation", "bootstrap")
    try:
        lines = path.read_text("utf-8-sig", errors="replace").splitlines()
    except OSError as error:
        cause = f"{path.name!r} is not a count, and cannot be read as a file: {error.strerror}."
        raise InputError.at(place, cause, "Give a number of resamples, or a path relative to the spec.") from None
    resamples = []
    for number, line in enumerate(lines, 1):
        if not line.strip(", \t"):
            continue
        fix = f"List {rows:,} whole numbers from 1 to {rows:,}, separated by commas. They count the analysed rows."
        try:
            drawn = np.array(line.strip(", \t").split(","), np.intp)
        except (ValueError, OverflowError):
            raise InputError.at(f"{path.name}, line {number}", "This is not a list of row numbers.", fix) from None
        if drawn.min() < 1 or drawn.max() > rows or (len(drawn) != rows and not any_size):
            cause = f"It lists {len(drawn):,} rows, from {drawn.min():,} to {drawn.max():,}."
            raise InputError.at(f"{path.name}, line {number}", cause, fix)
        resamples.append(drawn - 1)
    if not 0 < len(resamples) <= MAX_RESAMPLES:
        cause = f"{path.name!r} holds {len(resamples):,} resamples."
        raise InputError.at(place, cause, f"Give from 1 to {MAX_RESAMPLES:,}.")
    return resamples
