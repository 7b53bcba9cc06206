"""The deviance of each fold's held-out rows along its path."""

from collections.abc import Callable

import numpy as np

from pipeline.models.arrays import Floats, Ints
from pipeline.models.columns import SharedColumns
from pipeline.models.families import family_of
from pipeline.models.family import Family
from pipeline.models.penalised.path import Path, Problem
from pipeline.models.sample import BLOCK_CELLS, blocks

_TEMPORARIES = 4
# A path with fewer fitted values than this costs less to score beside the others than on its own.
_WORTH_SEPARATING = 30_000


def held_out_deviance(problem: Problem, path: Path, counts: Floats, training: Floats) -> Floats:
    """(B, L). A likelihood that is no sum over rows gives that of all rows less that of the training rows."""
    family, matrix, slopes = problem.family.for_tuning, problem.columns.matrix, path.slopes
    if not problem.narrow:
        used = slopes.any(axis=(0, 1, 2))
        matrix, slopes = matrix[:, used], slopes[..., used]
    parts = [(1, counts - training)] if family.additive else [(1, counts), (-1, training)]
    together = slopes.shape[1] * len(matrix) < _WORTH_SEPARATING and len(counts) * matrix.size < 100 * BLOCK_CELLS
    with np.errstate(all="ignore"):
        deviance = (_by_strength if together else _by_fold)(family, matrix, path.ancillary, slopes, parts)
    return np.where(path.converged & np.isfinite(deviance), deviance, np.nan)


def _by_strength(
    family: Family, matrix: Floats, ancillary: Floats, slopes: Floats, parts: list[tuple[int, Floats]]
) -> Floats:
    held, columns, places = parts[0][1], SharedColumns(matrix), range(slopes.shape[1])
    rows, counts = _own_rows(held)
    if likelihood := family.on_own_rows(rows, counts):
        etas = slopes[:, :, 0] @ matrix[rows].mT
        bounded = (family.bounded_for_tuning(ancillary[:, at], etas[:, None, at]) for at in places)
        return -2 * np.column_stack(
            [likelihood.value(ancillary[:, at], eta, columns) for at, eta in enumerate(bounded)]
        )
    deviance = _deviance_function(family, columns, parts)
    return np.column_stack([deviance(ancillary[:, at], slopes[:, at]) for at in places])


def _own_rows(counts: Floats) -> tuple[Ints, Floats]:
    """Each member's rows and their counts, padded with counts of zero."""
    members, held = np.divmod(np.flatnonzero(counts != 0), counts.shape[1])
    sizes = np.bincount(members, minlength=len(counts))
    filled = np.arange(sizes.max()) < sizes[:, None]
    rows, own = np.zeros(filled.shape, np.intp), np.zeros(filled.shape)
    rows[filled], own[filled] = held, counts[members, held]
    return rows, own


def _by_fold(
    family: Family, matrix: Floats, ancillary: Floats, slopes: Floats, parts: list[tuple[int, Floats]]
) -> Floats:
    deviances = np.zeros(slopes.shape[:2])
    for fold in np.flatnonzero(np.sum([sign * held for sign, held in parts], axis=0).any(axis=1)):
        own_family, columns, own_parts = family, SharedColumns(matrix), [(sign, held[[fold]]) for sign, held in parts]
        if family.additive:
            rows = np.flatnonzero(held := own_parts[0][1])
            own_family, columns = family_of(family.outcome.take(rows)), SharedColumns(matrix[rows])
            own_parts = [(1, held[:, rows])]
        deviance = _deviance_function(own_family, columns, own_parts)
        for block in blocks(slopes.shape[1], _TEMPORARIES * len(columns.matrix)):
            deviances[fold, block] = deviance(ancillary[fold, block], slopes[fold, block])
    return deviances


def _deviance_function(
    family: Family, columns: SharedColumns, parts: list[tuple[int, Floats]]
) -> Callable[[Floats, Floats], Floats]:
    """From ancillary parameters and slopes to the signed sum of the deviances of some row counts."""
    likelihoods = [(sign, family.saturated(held), family.on(held)) for sign, held in parts]

    def deviance(ancillary: Floats, slopes: Floats) -> Floats:
        eta = family.bounded_for_tuning(ancillary, columns.times(slopes))
        each = [sign * (best - likelihood.value(ancillary, eta, columns)) for sign, best, likelihood in likelihoods]
        return 2 * np.sum(each, axis=0)

    return deviance
