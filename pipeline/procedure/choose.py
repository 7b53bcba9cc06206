"""Picking the best of several models is itself a model, and is validated as one."""

from dataclasses import dataclass, replace

import numpy as np

from pipeline.models.arrays import Floats
from pipeline.models.sample import Sample
from pipeline.procedure.fits import Fit, Fits
from pipeline.procedure.procedure import Procedure, Rows
from pipeline.procedure.regression import Regression


@dataclass(frozen=True)
class ChoiceProcedure(Procedure):
    rows: Rows
    candidates: dict[str, Procedure]
    by: str

    def regression_of(self, fit: Fit) -> Regression:
        return self.candidates[fit.model].regression_of(fit)

    def fit(self, sample: Sample, near: Fit | None = None) -> Fits:
        rivals = [candidate.fit(sample, near) for candidate in self.candidates.values()]
        return Fits.joined([self._best(rivals, index, sample.member(index).counts) for index in range(len(sample))])

    def _best(self, rivals: list[Fits], index: int, counts: Floats) -> Fits:
        scores = {}
        for rival in rivals:
            fit = rival.members[index]
            if not isinstance(fit, Fit):
                return rival.member(index)
            deviance, slopes = np.array([fit.deviance]), fit.estimated.sum(keepdims=True, dtype=float)
            scores[fit.model] = float(self.family.criterion(self.by, deviance, slopes, counts)[0])
        best = rivals[int(np.argmin(list(scores.values())))].member(index)
        record = {"selection": {"chosen": best.only.model, self.by: scores}}
        return replace(best, members=(replace(best.only, record=record, detail={}),))
