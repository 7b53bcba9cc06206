"""Each row's predictions by fits that never saw it."""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from typing import NamedTuple, Self

import numpy as np

from pipeline.frozen import frozen
from pipeline.models.arrays import Bools, Floats, Ints
from pipeline.models.concordance import TIE
from pipeline.models.family import Family
from pipeline.validation.units import Units

# A variance hardly differs between sets of predictions once they hold this many in all.
_ENOUGH_PREDICTIONS = 10_000


def enough_sets(rows: int) -> int:
    """For a variance. It takes two to show how the sets differ."""
    return min(max(_ENOUGH_PREDICTIONS // rows, 2), 10)


class LeftOut(NamedTuple):
    """One fit's predictions for the m rows that it left out."""

    rows: Ints
    eta: Floats
    """(E, m, K), for a linear predictor that has K values for each row."""
    expected: Floats
    """(T, m)"""


def left_out(family: Family, baseline: Floats, eta: Floats, counts: Floats) -> list[LeftOut]:
    """For each member of a block that was fitted to these counts."""
    parts = []
    averaged = family.population_averaged(baseline, eta)[1]
    for member, expected, held in zip(averaged, family.expected(baseline, eta), counts, strict=True):
        rows = np.flatnonzero(held == 0)
        # Each fit's mean is taken off, since its intercept moves against the rows that it left out.
        by_row = _by_row(member, len(held))
        centred = by_row[:, rows] - by_row.mean(axis=1, keepdims=True)
        parts.append(LeftOut(rows, centred, expected[:, rows]))
    return parts


def _by_row(eta: Floats, rows: int) -> Floats:
    return eta.reshape(len(eta), rows, -1)


@frozen
class Predictions:
    """R sets of predictions for the same rows, such as the repeats of a cross-validation."""

    eta: Floats
    """(R, E, n)"""
    expected: Floats
    """(R, T, n)"""
    weights: Floats
    """(R, n): 1 for the rows that count in a set, and 0 for the others."""
    units: Units
    folds: Ints | None = None
    """(R, n): in a cross-validation, which fit predicted each row. No two sets share a number."""

    @classmethod
    def of_fit(cls, family: Family, baseline: Floats, eta: Floats, clusters: Ints | None) -> Self:
        """One fixed model's, as for external rows."""
        units = Units(len(family.outcome), clusters, family.outcome.survey)
        averaged = family.population_averaged(baseline, eta)[1]
        return cls(averaged, family.expected(baseline, eta), family.outcome.all_rows_once, units)

    def of_folds(self, repeats: int, parts: Iterable[tuple[int, LeftOut]]) -> Self:
        """Those of the same rows by the fits of folds, from each one's repeat and predictions."""
        predictions = self._empty(repeats)
        folds = np.zeros(predictions.weights.shape, np.intp)
        for number, (repeat, part) in enumerate(parts):
            predictions._place(repeat, part)
            folds[repeat, part.rows] = number
        return replace(predictions, folds=folds)

    def out_of_bag(self, sets: int, parts: Sequence[LeftOut]) -> Self:
        """Those of the same rows by the fits of resamples. Set r has the r-th resample that left each row out."""
        predictions, filled = self._empty(sets), np.zeros(self.units.rows, np.intp)
        for rows, eta, expected in parts:
            for index in range(sets):
                # A row's prediction also stands in the later sets, until another resample leaves the row out.
                new = filled[rows] <= index
                predictions._place(index, LeftOut(rows[new], eta[:, new], expected[:, new]))
            filled[rows] += 1
        return predictions

    def among(self, rows: Bools) -> Self:
        """Only for the rows that this marks, in every set or in each."""
        return replace(self, weights=self.weights * rows)

    def first(self, sets: int) -> Self:
        folds = None if self.folds is None else self.folds[:sets]
        return type(self)(self.eta[:sets], self.expected[:sets], self.weights[:sets], self.units, folds)

    @property
    def differ_only_between_folds(self) -> bool:
        """Whether each fit gives all its rows one linear predictor. Folds of one row cannot show that."""
        if self.folds is None:
            return False
        sets, rows = np.nonzero(self.weights)
        eta = self.eta.reshape(*self.eta.shape[:2], self.weights.shape[1], -1)[sets, :, rows]
        _, first, fit = np.unique(self.folds[sets, rows], return_index=True, return_inverse=True)
        return len(first) < len(rows) and bool((np.abs(eta - eta[first[fit]]) <= TIE).all())

    def _empty(self, sets: int) -> Self:
        eta, expected, weights = (np.zeros((sets, *part.shape[1:])) for part in (self.eta, self.expected, self.weights))
        return type(self)(eta, expected, weights, self.units)

    def _place(self, index: int, part: LeftOut) -> None:
        _by_row(self.eta[index], self.weights.shape[1])[:, part.rows] = part.eta
        self.expected[index][:, part.rows] = part.expected
        self.weights[index, part.rows] = 1
