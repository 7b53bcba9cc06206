"""The procedure: all that sees the response. The final fit, each resample and each fold call the same object."""

from abc import ABC, abstractmethod
from collections.abc import Collection
from dataclasses import replace
from functools import cached_property
from itertools import zip_longest

import numpy as np

from pipeline.design.matrix import Design
from pipeline.frozen import frozen
from pipeline.models.arrays import Floats, Ints
from pipeline.models.families import family_of
from pipeline.models.family import Family
from pipeline.models.outcome import episodes_of
from pipeline.models.sample import Sample
from pipeline.procedure.competing import with_competing
from pipeline.procedure.estimator import estimate
from pipeline.procedure.fits import Estimates, Failure, Fit, Fits
from pipeline.procedure.likelihood import maximum_likelihood_of_each, shuffled_maximum_likelihood
from pipeline.procedure.observer import UNOBSERVED, Observer
from pipeline.procedure.preparation import Preparation, Prepared, Rows
from pipeline.procedure.random_effects import with_random_effects
from pipeline.procedure.regression import Regression
from pipeline.spec.models import ModelSpec
from pipeline.spec.reduction import ReductionSpec
from pipeline.steps.reduction import Reduction

_MAX_INFORMATION_CELLS = 2_000_000
# Tuning keeps a path of slopes for every fold of every member.
_MAX_TUNED_SLOPES = 2_500


class Procedure(ABC):
    rows: Rows

    @property
    @abstractmethod
    def family(self) -> Family: ...

    @abstractmethod
    def fit(self, sample: Sample, near: Fit | None = None) -> Fits:
        """Run on each resample or fold of a block. `near` is a fit to start from, which changes only the time taken."""

    @abstractmethod
    def fit_table(self, table: Sample, observer: Observer = UNOBSERVED) -> Fits:
        """The same estimation on all rows, whose imputations, reduction and knots the study has already made."""

    @abstractmethod
    def fit_shuffled(self, sample: Sample, orders: Ints) -> Fits:
        """As `fit_table`, where member b sets row `orders[b, i]` of the predictors against row i of the response.

        The linear predictors are in the response's order, and are those of the rows as they were fitted.
        """

    @property
    @abstractmethod
    def block_limit(self) -> int:
        """The most members to fit at once: few where each is slow or large, so that the work can be shared."""

    @abstractmethod
    def regression_of(self, fit: Fit) -> Regression:
        """The regression behind the fit to the whole table."""

    @abstractmethod
    def with_all_terms(self, fit: Fit) -> "ModelProcedure":
        """The prespecified model of every term that was a candidate for this fit to the whole table."""

    def rival_forms(self, fit: Fit, predictors: Collection[str]) -> list[str]:
        """Those of these predictors whose transform the response decides, so that no one model holds them all."""
        return []

    def shared_regression(self, sample: Sample | None, orders: Ints | None) -> Regression | None:
        """Behind a block of resamples, or of shuffles in these `orders`, or with no sample the table.

        None unless all members have the same one.
        """
        return None


@frozen
class ModelProcedure(Procedure):
    name: str
    model: ModelSpec
    rows: Rows
    reduction: Reduction
    design: Design
    relearn: tuple[ReductionSpec, ...] | None = None
    """The reduction steps, if they and the knots are fitted again in each resample."""

    @cached_property
    def family(self) -> Family:
        rows, outcome = self.rows, self.rows.outcome.with_cuts(self.design.cuts)
        outcome = with_random_effects(outcome, self.model.random, self.design, rows.predictors.frame, rows.clusters)
        return family_of(outcome, firth=self.model.firth)

    @cached_property
    def _preparation(self) -> Preparation:
        return Preparation(self.name, self.model, self.family, self.rows, self.reduction, self.design, self.relearn)

    @property
    def block_limit(self) -> int:
        slopes = len(self.design.columns) * self.family.equations
        limit = _MAX_INFORMATION_CELLS // (slopes**2 + 1)
        if self.model.penalty and self.model.penalty.tuned:
            limit = min(limit, _MAX_TUNED_SLOPES // (slopes + 1), 100)
        if not self._preparation.is_shared or self.model.shrink == "bootstrap":
            limit = min(limit, 10)
        return max(limit, 1)

    @property
    def _is_plain(self) -> bool:
        """Whether estimation is one maximisation over all slopes."""
        model = self.model
        return not (model.select or model.has_lambda or model.shrink or model.update == "intercept")

    def regression_of(self, fit: Fit) -> Regression:
        return self._preparation.table.regression

    def with_all_terms(self, fit: Fit) -> "ModelProcedure":
        plain = {"select": None, "shrink": None, "penalty": self.model.penalty if self.model.firth else None}
        return replace(self, model=self.model.model_copy(update=plain))

    def shared_regression(self, sample: Sample | None, orders: Ints | None) -> Regression | None:
        if sample is None or (orders is None and self._preparation.is_shared):
            return self._preparation.table.regression
        if len(sample) > 1:
            return None
        prepared = self._preparation.of_resample(sample) if orders is None else self._shuffled(sample, orders[0])
        return prepared.regression if isinstance(prepared, Prepared) else None

    def fit(self, sample: Sample, near: Fit | None = None) -> Fits:
        # Coefficients of another design cannot serve as starting values.
        near = near if near and near.model == self.name and self.relearn is None else None
        if self._preparation.is_shared:
            return self._fit(self._preparation.table, sample, near)
        members = [sample.member(index) for index in range(len(sample))]
        prepared = [self._preparation.of_resample(member) for member in members]
        regressions = [each.regression for each in prepared if isinstance(each, Prepared)]
        together = None
        if self._is_plain and len(regressions) == len(members):
            together = maximum_likelihood_of_each(regressions, sample.counts, near.start if near else None)
        parts = zip_longest(prepared, members, together or [])
        return Fits.joined([self._fit(each, member, near, estimates=known) for each, member, known in parts])

    def fit_table(self, table: Sample, observer: Observer = UNOBSERVED) -> Fits:
        return self._fit(self._preparation.table, table, None, observer)

    def fit_shuffled(self, sample: Sample, orders: Ints) -> Fits:
        table = self._preparation.table
        if table.imputed or not self._is_plain or self.family.competing_model or self.design.cuts:
            return Fits.joined([self._fit_shuffle(sample.member(index), order) for index, order in enumerate(orders)])
        estimates, eta = shuffled_maximum_likelihood(table.regression, orders)
        return Fits(self._members(table, estimates, [eta], sample), eta)

    def _shuffled(self, sample: Sample, order: Ints) -> Prepared | Failure:
        return self._preparation.against(family_of(self.family.outcome.take(np.argsort(order))), sample)

    def _fit_shuffle(self, sample: Sample, order: Ints) -> Fits:
        fits = self._fit(self._shuffled(sample, order), sample, None)
        return Fits(fits.members, fits.fitted_eta[..., episodes_of(order, self.design.periods)])

    def _fit(
        self,
        prepared: Prepared | Failure,
        sample: Sample,
        near: Fit | None,
        observer: Observer = UNOBSERVED,
        estimates: Estimates | None = None,
    ) -> Fits:
        """Under imputation the sample has one member. Its `estimates` may have been made beside other members'."""
        if isinstance(prepared, Failure):
            return Fits.failed(prepared, self.family.joint.equations, len(self.family.outcome.episodes))
        regression = prepared.regression
        estimates = estimates or estimate(self.model, regression, sample, near.start if near else None, observer)
        estimates = with_competing(estimates, regression, sample, self.model, near)
        etas = [columns.times(estimates.all_slopes[estimates.succeeded]) for columns in regression.columns]
        members = self._members(prepared, estimates, etas, sample)
        if isinstance(members[0], Failure) or (new_rows := prepared.as_new_rows()) is None:
            return Fits(members, etas[0])
        training_eta = _median_imputation(regression, estimates.ancillary, etas, sample.counts)
        return Fits(members, members[0].eta(new_rows)[None], training_eta)

    def _members(
        self, prepared: Prepared, estimates: Estimates, etas: list[Floats], sample: Sample
    ) -> tuple[Fit | Failure, ...]:
        """`etas` has the successes' linear predictors in each imputation."""
        regression, fitted = prepared.regression, estimates.succeeded
        ancillary, counts = estimates.ancillary[fitted], sample.counts[fitted]
        baselines = iter(
            np.mean([regression.family.baseline(ancillary, eta, counts) for eta in etas], axis=0)
            if fitted.any()
            else ()
        )
        return tuple(
            failure
            or Fit(
                model=self.name,
                reduction=prepared.reduction,
                design=regression.design,
                centre=regression.centre,
                ancillary=estimates.ancillary[index],
                slopes=estimates.slopes[index],
                baseline=next(baselines),
                estimated=estimates.estimated[index],
                kept=estimates.kept[index],
                deviance=float(estimates.deviance[index]),
                maximum_likelihood=estimates.maximum_likelihood,
                penalised=self.model.penalised,
                imputer=prepared.imputer,
                competing=estimates.competing_fit(index),
            )
            for index, failure in enumerate(estimates.failures)
        )


def _median_imputation(regression: Regression, ancillary: Floats, etas: list[Floats], counts: Floats) -> Floats:
    """The linear predictor of the imputation with the median likelihood.

    Their mean would be optimistic: it keeps what each imputation took from the response, and averages out the noise.
    """
    if len(etas) == 1:
        return etas[0]
    likelihood = regression.family.on(counts)
    values = [
        likelihood.at(ancillary, eta, columns).value[0] for eta, columns in zip(etas, regression.columns, strict=True)
    ]
    return etas[int(np.argsort(values, kind="stable")[(len(etas) - 1) // 2])]
