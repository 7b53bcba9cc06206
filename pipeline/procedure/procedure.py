"""The procedure: all that sees the response. The final fit, each resample and each fold call the same object."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import pandas as pd

from pipeline.data.predictors import Predictors
from pipeline.design.matrix import Design, fit_design
from pipeline.errors import InputError, listing
from pipeline.models.arrays import Floats, Ints
from pipeline.models.families import family_of
from pipeline.models.family import Family
from pipeline.models.outcome import Outcome
from pipeline.models.sample import Sample
from pipeline.procedure.estimator import estimate
from pipeline.procedure.fits import Failure, Fit, Fits
from pipeline.procedure.imputations import Imputing
from pipeline.procedure.regression import Regression
from pipeline.spec.models import ModelSpec
from pipeline.spec.reduction import ReductionSpec
from pipeline.steps.reduction import Reduction, fit_reduction

_MAX_INFORMATION_CELLS = 2_000_000


@dataclass(frozen=True)
class Rows:
    """The analysed rows, as every model's procedure gets them."""

    predictors: Predictors
    """Before imputation and reduction."""
    outcome: Outcome
    clusters: Ints | None
    folds: dict[str, Ints]
    imputing: Imputing | None = None


class Procedure(ABC):
    rows: Rows

    @cached_property
    def family(self) -> Family:
        return family_of(self.rows.outcome)

    @abstractmethod
    def fit(self, sample: Sample, near: Fit | None = None) -> Fits:
        """Run on each member of a block. `near` is a fit to start from, which changes only the time taken."""

    @property
    @abstractmethod
    def block_limit(self) -> int:
        """The most members to fit at once: few where each is slow or large, so that the work can be shared."""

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
    def _imputing(self) -> Imputing | None:
        """None unless a hole can reach this model."""
        imputing = self.rows.imputing
        if imputing is None or not imputing.scheme.incomplete:
            return None
        complete = set(imputing.scheme.predictors) - set(imputing.scheme.incomplete)
        return imputing if self.relearn or not complete.issuperset(self.design.encodings) else None

    @cached_property
    def _planned(self) -> Regression:
        imputing = self.rows.imputing
        frames = imputing.tables[: None if self._imputing else 1] if imputing else [self.rows.predictors.frame]
        return self._regression(self.reduction, self.design, frames)

    @property
    def block_limit(self) -> int:
        slopes = len(self.design.columns) * self.family.equations
        limit = _MAX_INFORMATION_CELLS // (slopes**2 + 1)
        if self.model.penalty and self.model.penalty.tuned:
            limit = min(limit // 20, 50)
        if self.relearn is not None or self._imputing or self.model.shrink == "bootstrap":
            limit = min(limit, 10)
        return max(limit, 1)

    def regression_of(self, fit: Fit) -> Regression:
        return self._planned

    def fit(self, sample: Sample, near: Fit | None = None) -> Fits:
        start = near if near and near.model == self.name else None
        if sample.is_whole:
            return self._fit_whole(sample, start)
        if self.relearn is None and self._imputing is None:
            return self._fit(self.reduction, self._planned, sample, start)
        return Fits.joined([self._fit_anew(sample.member(index), start) for index in range(len(sample))])

    def _fit_whole(self, sample: Sample, near: Fit | None) -> Fits:
        imputing = self.rows.imputing
        as_new = imputing.as_new(imputing.whole.imputer) if imputing and self._imputing else None
        fits = self._fit(self.reduction, self._planned, sample, near, as_new)
        if imputing is None or not fits.fits:
            return fits
        return replace(fits, members=(replace(fits.only, imputer=imputing.whole.imputer),))

    def _fit_anew(self, sample: Sample, near: Fit | None) -> Fits:
        """For one resample or fold that needs columns of its own."""
        reduction, design, imputing = self.reduction, self.design, self._imputing
        if imputing and (empty := imputing.scheme.unobserved(sample.counts[0])):
            return self._failed(Failure("nothing to impute from", f"No value of {listing(empty)} was drawn.", ""))
        if self.relearn is not None:
            imputing, near = imputing and imputing.fitted_on(sample), None
            try:
                reduction, design = self._relearn(self.relearn, sample, imputing)
            except InputError as error:
                problem = error.problems[0]
                return self._failed(Failure("design could not be learnt", problem.cause, problem.fix))
        frames, as_new = imputing.anew(sample, self.rows.outcome) if imputing else ([self.rows.predictors.frame], None)
        return self._fit(reduction, self._regression(reduction, design, frames), sample, near, as_new)

    def _relearn(
        self, steps: tuple[ReductionSpec, ...], sample: Sample, imputing: Imputing | None
    ) -> tuple[Reduction, Design]:
        observed = completed = self.rows.predictors.take(sample.row_numbers())
        if imputing and steps:
            frame = imputing.scheme.blindly_completed(sample.counts[0], sample.random("completed"))
            completed = Predictors(frame, observed.forms).take(sample.row_numbers())
        reduction = fit_reduction(steps, completed)
        return reduction, fit_design(self.name, self.model, reduction.reduce(observed, completed))

    def _failed(self, failure: Failure) -> Fits:
        return Fits.failed(failure, self.family.equations, len(self.rows.outcome))

    def _regression(self, reduction: Reduction, design: Design, frames: Sequence[pd.DataFrame]) -> Regression:
        folds = self.model.penalty.folds if self.model.penalty else None
        reduced = tuple(map(reduction.apply, frames))
        return Regression(design, self.family, reduced, self.rows.clusters, self.rows.folds.get(str(folds)))

    def _fit(
        self,
        reduction: Reduction,
        regression: Regression,
        sample: Sample,
        near: Fit | None,
        as_new: pd.DataFrame | None = None,
    ) -> Fits:
        """Under imputation the sample has one member, and `as_new` has all rows imputed without their response."""
        start = (near.ancillary[None], near.slopes[None]) if near else None
        found = estimate(self.name, self.model, regression, sample, start)
        fitted = np.array([failure is None for failure in found.failures])
        ancillary, counts = found.ancillary[fitted], sample.counts[fitted]
        etas = [columns.times(found.slopes[fitted]) for columns in regression.columns]
        baselines = iter(
            np.mean([self.family.baseline(ancillary, eta, counts) for eta in etas], axis=0) if fitted.any() else ()
        )
        members = tuple(
            failure
            or Fit(
                model=self.name,
                reduction=reduction,
                design=regression.design,
                centre=regression.centre,
                ancillary=found.ancillary[index],
                slopes=found.slopes[index],
                baseline=next(baselines),
                estimated=found.estimated[index],
                kept=found.kept[index],
                deviance=float(found.deviance[index]),
                maximum_likelihood=found.maximum_likelihood,
                record=found.record,
                detail=found.detail,
                penalised=self.model.penalised,
            )
            for index, failure in enumerate(found.failures)
        )
        if as_new is None or isinstance(members[0], Failure):
            return Fits(members, etas[0])
        return Fits(
            members, members[0].eta(reduction.apply(as_new))[None], _typical(regression, ancillary, etas, counts)
        )


def _typical(regression: Regression, ancillary: Floats, etas: list[Floats], counts: Floats) -> Floats:
    """The linear predictor of the imputation with the median likelihood.

    Their mean would not do: it keeps what the response told each imputation and loses the noise, and so flatters.
    """
    if len(etas) == 1:
        return etas[0]
    likelihood = regression.family.on(counts)
    values = [
        likelihood.at(ancillary, eta, columns).value[0] for eta, columns in zip(etas, regression.columns, strict=True)
    ]
    return etas[int(np.argsort(values, kind="stable")[(len(etas) - 1) // 2])]
