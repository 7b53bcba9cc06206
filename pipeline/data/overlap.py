"""Rows of another table that are the study's own."""

from collections.abc import Collection

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from pipeline.data.table import Table
from pipeline.spec.base import name_key

_MAX_COLUMNS = 40
_FEWEST_ROWS = 20
_DISCRETE_VALUES = 20
_SIGNIFICAND_BITS = 20
"""Numbers are compared to about six digits, since a copy may have been saved in single precision."""


def shared_rows(
    study: Table, other: Table, predictors: Collection[str], response: Collection[str]
) -> NDArray[np.bool_]:
    """Which of the `other` table's rows are the study's. None is, unless the tables agree beyond chance.

    `predictors` and `response` are columns of the files, by `name_key`.
    """
    if all(study.provenance.get(key) == other.provenance.get(key) for key in ("sha256", "sheet")):
        return np.isin(other.lines, study.lines)
    names = [key for key in map(name_key, study.names) if other.has(key) and key not in study.repeated | other.repeated]
    outcome = [name for name in names if name in response]
    used = [name for name in names if name in predictors and name not in response][:_MAX_COLUMNS]
    unused = [name for name in names if name not in predictors and name not in response][:_MAX_COLUMNS]
    responses, inputs = _patterns(study, other, outcome), _patterns(study, other, used)
    shared = _beyond_chance(inputs, responses, len(study))
    if unused and not shared.any():
        # A few discrete predictors repeat in any table, and only the other columns can tell.
        shared = _beyond_chance(_joined(inputs, _patterns(study, other, unused)), responses, len(study))
    return shared


def _patterns(study: Table, other: Table, names: list[str]) -> NDArray[np.intp]:
    """For the study's rows and then the other's, numbers that are equal where all these columns are."""
    patterns = np.zeros(len(study) + len(other), np.intp)
    for name in names:
        both = study.cells(name), other.cells(name)
        if all(cells.numeric for cells in both):
            fraction, exponent = np.frexp(np.concatenate([cells.numbers for cells in both]))
            values = np.ldexp(np.round(np.ldexp(fraction, _SIGNIFICAND_BITS)), exponent - _SIGNIFICAND_BITS)
        else:
            values = np.concatenate([cells.typed.astype(object) for cells in both])
        patterns = _joined(patterns, pd.factorize(values)[0] + 1)
    return patterns


def _joined(first: NDArray[np.intp], second: NDArray[np.intp]) -> NDArray[np.intp]:
    return pd.factorize(first * (second.max() + 1) + second)[0]


def _beyond_chance(inputs: NDArray[np.intp], responses: NDArray[np.intp], study_rows: int) -> NDArray[np.bool_]:
    rows = _joined(inputs, responses)
    ours, theirs = rows[:study_rows], rows[study_rows:]
    shared = np.isin(theirs, ours)
    if len(theirs) >= _FEWEST_ROWS and np.array_equal(np.sort(ours), np.sort(theirs)):
        return shared
    # A new row matches one of the study's about as often as one of those matches another.
    chance = ((np.bincount(ours)[ours] > 1).sum() + 1) / study_rows
    if chance > 0.25 or shared.sum() < max(3, min(3 + 5 * chance * len(theirs), 0.9 * len(theirs))):
        return shared & False
    # A design that is run again shares every row's inputs, and a discrete response then often agrees too.
    same_inputs = np.isin(inputs[study_rows:], inputs[:study_rows]).sum()
    return shared & (responses.max() >= _DISCRETE_VALUES or shared.sum() >= max(0.98 * same_inputs, 10))
