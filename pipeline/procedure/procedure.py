"""The procedure: all that sees the response. The final fit, each resample and each fold call the same object."""

from abc import ABC, abstractmethod
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from pipeline.data.predictors import Predictors
from pipeline.design.matrix import Design, learn_design
from pipeline.errors import InputError
from pipeline.models.arrays import Ints
from pipeline.models.families import family_of
from pipeline.models.family import Family
from pipeline.models.outcome import Outcome
from pipeline.models.sample import Sample
from pipeline.procedure.estimator import estimate
from pipeline.procedure.fits import Failure, Fit, Fits
from pipeline.procedure.regression import Regression
from pipeline.spec.models import ModelSpec
from pipeline.spec.reduction import ReductionSpec
from pipeline.steps.reduction import Reduction, learn_reduction


@dataclass(frozen=True)
class Rows:
    """The analysed rows, as every model's procedure gets them."""

    predictors: Predictors
    """Before reduction."""
    outcome: Outcome
    clusters: Ints | None
    folds: dict[str, Ints]


class Procedure(ABC):
    rows: Rows

    @cached_property
    def family(self) -> Family:
        return family_of(self.rows.outcome)

    @abstractmethod
    def fit(self, sample: Sample, near: Fit | None = None) -> Fits:
        """Run on each member of a block. `near` is a fit to start from, which changes only the time taken."""

    @abstractmethod
    def regression_of(self, fit: Fit) -> Regression:
        """The regression behind the fit to the whole table."""


@dataclass(frozen=True)
class ModelProcedure(Procedure):
    name: str
    model: ModelSpec
    rows: Rows
    reduction: Reduction
    design: Design
    relearn: tuple[ReductionSpec, ...] | None = None
    """The reduction steps, if they and the knots are learnt again in each resample."""

    @cached_property
    def family(self) -> Family:
        return family_of(replace(self.rows.outcome, family="firth") if self.model.firth else self.rows.outcome)

    @cached_property
    def _planned(self) -> Regression:
        return self._regression(self.reduction, self.design)

    def regression_of(self, fit: Fit) -> Regression:
        return self._planned

    def fit(self, sample: Sample, near: Fit | None = None) -> Fits:
        if self.relearn is None or sample.is_whole:
            start = near if near and near.model == self.name else None
            return self._fit(self.reduction, self._planned, sample, start)
        return Fits.joined([self._relearn(self.relearn, sample.member(index)) for index in range(len(sample))])

    def _regression(self, reduction: Reduction, design: Design) -> Regression:
        folds = self.model.penalty.folds if self.model.penalty else None
        frames = (reduction.apply(self.rows.predictors.frame),)
        return Regression(design, self.family, frames, self.rows.clusters, self.rows.folds.get(str(folds)))

    def _relearn(self, steps: tuple[ReductionSpec, ...], sample: Sample) -> Fits:
        drawn = self.rows.predictors.take(sample.row_numbers())
        try:
            reduction = learn_reduction(steps, drawn)
            design = learn_design(self.name, self.model, reduction.reduce(drawn))
        except InputError as error:
            failure = Failure("design could not be learnt", error.problems[0].cause, error.problems[0].fix)
            return Fits.failed(failure, self.family.equations, len(self.rows.outcome))
        return self._fit(reduction, self._regression(reduction, design), sample, None)

    def _fit(self, reduction: Reduction, regression: Regression, sample: Sample, near: Fit | None) -> Fits:
        start = (near.own[None], near.slopes[None]) if near else None
        found = estimate(self.name, self.model, regression, sample, start)
        fitted = np.array([failure is None for failure in found.failures])
        eta = regression.eta(found.slopes[fitted])
        baselines = iter(self.family.baseline(found.own[fitted], eta, sample.counts[fitted]) if fitted.any() else ())
        members = tuple(
            failure
            or Fit(
                model=self.name,
                reduction=reduction,
                design=regression.design,
                centre=regression.centre,
                own=found.own[index],
                slopes=found.slopes[index],
                baseline=next(baselines),
                estimated=found.estimated[index],
                kept=found.kept[index],
                deviance=float(found.deviance[index]),
                maximum_likelihood=found.maximum_likelihood,
                record=found.record,
                detail=found.detail,
            )
            for index, failure in enumerate(found.failures)
        )
        return Fits(members, eta)
