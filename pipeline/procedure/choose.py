"""Picking the best of several models is itself a model, and is validated as one."""

from dataclasses import dataclass

import numpy as np

from pipeline.models.arrays import Ints
from pipeline.models.sample import Sample
from pipeline.procedure.fits import Fit, Fits
from pipeline.procedure.observer import UNOBSERVED, Observer
from pipeline.procedure.preparation import Rows
from pipeline.procedure.procedure import Procedure
from pipeline.procedure.regression import Regression

_TIE = 1e-7


@dataclass(frozen=True)
class ChoiceProcedure(Procedure):
    rows: Rows
    candidates: dict[str, Procedure]
    by: str

    @property
    def block_limit(self) -> int:
        return min(candidate.block_limit for candidate in self.candidates.values())

    def regression_of(self, fit: Fit) -> Regression:
        return self.candidates[fit.model].regression_of(fit)

    def fit(self, sample: Sample, near: Fit | None = None) -> Fits:
        return self._best([candidate.fit(sample, near) for candidate in self.candidates.values()], sample, UNOBSERVED)

    def fit_table(self, table: Sample, observer: Observer = UNOBSERVED) -> Fits:
        return self._best([candidate.fit_table(table) for candidate in self.candidates.values()], table, observer)

    def fit_shuffled(self, sample: Sample, orders: Ints) -> Fits:
        rivals = [candidate.fit_shuffled(sample, orders) for candidate in self.candidates.values()]
        return self._best(rivals, sample, UNOBSERVED)

    def _best(self, rivals: list[Fits], sample: Sample, observer: Observer) -> Fits:
        scores = np.full((len(sample), len(rivals)), -np.inf)
        for column, rival in zip(scores.T, rivals, strict=True):
            if rival.fits:
                deviance, slopes = np.array([(fit.deviance, fit.estimated.sum()) for fit in rival.fits]).T
                column[rival.succeeded] = self.family.criterion(
                    self.by, deviance, slopes, sample.counts[rival.succeeded]
                )
        observer.chose(scores)
        # A candidate that failed "wins", since without it the choice is unknown. Ties go to the first listed.
        winners = (scores <= scores.min(axis=1, keepdims=True) + _TIE).argmax(axis=1)
        return Fits.joined([rivals[winner].member(index) for index, winner in enumerate(winners)])
