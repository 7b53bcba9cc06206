"""Comparisons between fits whose likelihood has a penalty built in, as Firth's has.

The penalty depends on the columns, so two models' own penalised likelihoods are on different scales. They are compared
as maxima of one function: both take the penalty of all their columns, and each holds the slopes that it lacks at zero.
"""

from collections.abc import Sequence

import numpy as np

from pipeline.models.arrays import Bools, Floats
from pipeline.models.columns import SharedColumns
from pipeline.models.family import Family
from pipeline.models.solver import maximise
from pipeline.procedure.regression import Regression
from pipeline.selection.criteria import Significance


def _held_fits(family: Family, matrix: Floats, counts: Floats, free: Bools) -> tuple[Floats, Floats]:
    """The deviance and rank with each of the (N, p) sets of columns free. NaN where the fit did not converge."""
    counts = np.repeat(counts, len(free) // len(counts), axis=0)
    solution = maximise(family, SharedColumns(matrix), counts, None, np.tile(free, family.equations))
    return np.where(solution.converged, solution.deviance, np.nan), solution.free.sum(axis=1).astype(float)


def shared_deviances(regressions: Sequence[Regression], kept: Sequence[Bools], counts: Floats) -> Floats:
    """(B, models), from each model's (B, p) `kept` columns. It is the mean over any imputations."""
    owner = np.repeat(np.arange(len(kept)), [columns.shape[1] for columns in kept])
    bases, frames = [regression.submodel_bases for regression in regressions], []
    for frame in range(max(map(len, bases))):
        # A model whose predictors are complete has one basis for all imputations.
        matrix = np.hstack([each[frame % len(each)].columns.matrix for each in bases])
        masks = (np.hstack(kept) & (owner == model) for model in range(len(kept)))
        frames.append([_held_fits(regressions[0].family, matrix, counts, free)[0] for free in masks])
    return np.mean(frames, axis=0).T


class PenalisedRatioTests:
    """Steer a search by p. Each test takes the penalty of the larger of its two models."""

    def __init__(self, regression: Regression, counts: Floats, alpha: float) -> None:
        self.regression, self.counts = regression, counts
        self.significance = Significance(alpha, np.full(len(counts), np.inf))

    def __call__(self, member: int, kept: Bools, movable: Bools) -> Floats:
        """log(alpha / p) for each movable term; NaN if it cannot be tested."""
        merit = np.full(len(kept), -np.inf)
        if (leaving := movable & kept).any():
            merit[leaving] = self._merits(member, kept, leaving)
        for entering in np.eye(len(kept), dtype=bool)[movable & ~kept]:
            merit[entering] = self._merits(member, kept | entering, entering)
        return merit

    def _merits(self, member: int, larger: Bools, tested: Bools) -> Floats:
        terms, (basis,) = self.regression.design.column_terms, self.regression.submodel_bases
        used = larger[terms]
        free = terms[used] != np.append(-1, np.flatnonzero(tested))[:, None]
        deviance, rank = _held_fits(self.regression.family, basis.columns.matrix[:, used], self.counts[[member]], free)
        return self.significance.merit(np.array([member]), deviance[1:], rank[1:], deviance[0], rank[0] - rank[1:])
