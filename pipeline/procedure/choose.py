"""Picking the best of several models is itself a model, and is validated as one."""

from dataclasses import dataclass, replace

import numpy as np

from pipeline.models.sample import Sample
from pipeline.procedure.fits import Fit, Fits
from pipeline.procedure.procedure import Procedure, Rows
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
        rivals = [candidate.fit(sample, near) for candidate in self.candidates.values()]
        scores = np.full((len(sample), len(rivals)), -np.inf)
        for column, rival in zip(scores.T, rivals, strict=True):
            if rival.fits:
                deviance, slopes = np.array([(fit.deviance, fit.estimated.sum()) for fit in rival.fits]).T
                column[rival.succeeded] = self.family.criterion(
                    self.by, deviance, slopes, sample.counts[rival.succeeded]
                )
        # A candidate that failed "wins", since without it the choice is unknown. Ties go to the first listed.
        winners = (scores <= scores.min(axis=1, keepdims=True) + _TIE).argmax(axis=1)
        best = Fits.joined([rivals[winner].member(index) for index, winner in enumerate(winners)])
        if not (sample.is_whole and best.fits):
            return best
        values = dict(zip(self.candidates, scores[0].tolist(), strict=True))
        record = {"selection": {"method": "choose", "criterion": self.by, "chosen": best.only.model, self.by: values}}
        return replace(best, members=(replace(best.only, record=record, detail={}),))
