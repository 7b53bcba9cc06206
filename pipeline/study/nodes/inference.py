"""What is reported of each final fit: coefficients, goodness of fit and tests."""

from dataclasses import dataclass, replace

import numpy as np

from pipeline.design.matrix import Design
from pipeline.engine.dag import outputs
from pipeline.errors import Caution
from pipeline.inference.coefficients import coefficient_table
from pipeline.inference.goodness import goodness_of_fit
from pipeline.inference.infer import Inference, infer
from pipeline.inference.tests import Tests, run_tests
from pipeline.models.families.firth import unpenalised
from pipeline.models.sampling import Estimate
from pipeline.prediction.covariance import PredictionCovariance, prediction_covariance
from pipeline.procedure.fits import Fit, Fits
from pipeline.procedure.procedure import Procedure
from pipeline.procedure.regression import Regression
from pipeline.responses import kind_of
from pipeline.study.budget import spent_columns
from pipeline.study.nodes.fitting import FitSteps
from pipeline.validation.metrics import metric_values


@dataclass(frozen=True, kw_only=True)
class ModelSummary:
    family: str
    terms: tuple[str, ...]
    parameters: int
    aliased: list[str]
    duplicates: dict[str, list[str]] | None
    coefficients: dict[str, Estimate]
    errors: str | None
    naive: dict[str, Estimate] | None
    fit: dict[str, float]


class InferenceSteps:
    def __init__(self, fit: FitSteps) -> None:
        graph, name, model = fit.plan.graph, fit.name, fit.model
        self.fit = fit
        # Firth's profile holds the design matrix, which is quicker to build again than to read.
        self.inference = graph.add(f"inference:{name}", inference, timed_as=fit.final.name, store=not model.firth)(
            *fit.fitted, classical=model.classical
        )
        self.inferred = (*fit.fitted, self.inference.output)
        """The first three arguments of steps that need the fit's uncertainty."""
        self.covariance = graph.add(f"covariance:{name}", covariance, store=True)(*self.inferred)
        self.summary = graph.add(f"summary:{name}", summary, timed_as=fit.final.name, store=True)(
            *self.inferred, outputs(fit.designs), searched=model.searches
        )
        self.tests = graph.add(f"tests:{name}", tests, store=True)(*self.inferred)
        self.cautions = [graph.add(f"cautions:maxima:{name}", maxima)(self.tests.output, name=name)]


def inference(procedure: Procedure, final: Fits, *, classical: bool) -> Inference:
    return infer(procedure.regression_of(final.only), final.only, classical=classical)


def covariance(procedure: Procedure, final: Fits, inference: Inference) -> PredictionCovariance | None:
    if inference.sampling is None:
        return None
    return prediction_covariance(procedure.regression_of(final.only), final.only, inference.sampling)


def summary(
    procedure: Procedure,
    final: Fits,
    inference: Inference,
    designs: dict[str, Design],
    *,
    searched: bool,
) -> ModelSummary:
    fit, family = final.only, procedure.family
    regression = procedure.regression_of(fit)
    examined = family.equations * len(spent_columns(designs, frozenset()))
    goodness = goodness_of_fit(
        *_without_firths_penalty(regression, fit), examined if searched else int(fit.estimated.sum())
    )
    eta, everyone = final.fitted_eta, np.ones((1, len(family.outcome)))
    (tallies,) = kind_of(family.outcome).tally(family, eta, family.expected(final.baseline, eta), [everyone])
    duplicates = inference.aliasing.duplicates(fit.design)
    return ModelSummary(
        family=family.title,
        terms=fit.terms,
        parameters=examined,
        aliased=list(duplicates),
        duplicates=duplicates or None,
        coefficients=coefficient_table(family, fit, inference.aliasing, inference.intervals),
        errors=_kind_of_errors(regression, inference),
        naive=coefficient_table(family, fit, inference.aliasing, inference.naive) if inference.naive else None,
        fit={name: value[0] for name, value in metric_values(family, tallies).items()} | goodness,
    )


def _without_firths_penalty(regression: Regression, fit: Fit) -> tuple[Regression, Fit]:
    family = unpenalised(regression.family)
    if family is regression.family:
        return regression, fit
    likelihood = family.on(np.ones((1, len(family.outcome))))
    points = (likelihood.at(fit.ancillary[None], one.times(fit.slopes[None]), one) for one in regression.columns)
    deviance = -2 * float(np.mean([point.value for point in points]))
    return replace(regression, family=family), replace(fit, deviance=deviance)


def _kind_of_errors(regression: Regression, inference: Inference) -> str | None:
    if inference.sampling is None:
        return None
    return "profile" if inference.profile else "Wald" if regression.clusters is None else "sandwich"


def tests(procedure: Procedure, final: Fits, inference: Inference) -> Tests | None:
    return run_tests(procedure.regression_of(final.only), final.only, inference)


def maxima(tests: Tests | None, *, name: str) -> list[Caution]:
    text = (
        f"Firth's penalised likelihood has several maxima in the model {name}, and a higher one exists than that "
        "reported. Its estimates and intervals depend on which is found. Use fewer parameters, or a ridge penalty."
    )
    return [Caution("several maxima", text)] if tests and tests.several_maxima else []
