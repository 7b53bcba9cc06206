"""Checks of each model's assumptions. They inform, and change nothing."""

from pipeline.diagnostics import run_checks
from pipeline.diagnostics.collinearity import Inflation, variance_inflation
from pipeline.diagnostics.diagnosed_fit import diagnosed_fit
from pipeline.diagnostics.proportionality import tests_by_term
from pipeline.diagnostics.results import Checks, Diagnostics, Proportionality
from pipeline.engine.dag import optional
from pipeline.errors import Caution
from pipeline.procedure.fits import Fits
from pipeline.procedure.procedure import Procedure
from pipeline.study.nodes.fitting import FitSteps

# The share of the response's variance under which what a fit leaves is only rounding.
_EXACT = 1e-12


class DiagnosticSteps:
    def __init__(self, fit: FitSteps) -> None:
        graph, spec, name = fit.plan.graph, fit.plan.spec, fit.name
        self.collinearity = (
            None if fit.model.penalised else graph.add(f"collinearity:{name}", collinearity, store=True)(*fit.fitted)
        )
        self.checks = graph.add(f"checks:{name}", checks, timed_as=f"diagnostics:{name}", store=True)(
            *fit.fitted, seed=spec.seed
        )
        self.result = graph.add(f"diagnostics:{name}", diagnostics)(self.checks.output, optional(self.collinearity))
        self.cautions = [graph.add(f"cautions:diagnostics:{name}", cautions)(self.checks.output, name=name)]


def collinearity(procedure: Procedure, final: Fits) -> dict[str, Inflation]:
    fit = final.only
    regression = procedure.regression_of(fit)
    used = fit.kept_columns & ~fit.aliased
    return variance_inflation(fit.design, regression.columns[0].matrix, used, regression.clusters)


def checks(procedure: Procedure, final: Fits, *, seed: int) -> Checks:
    diagnosed = diagnosed_fit(procedure.regression_of(final.only), final.only, seed)
    if diagnosed is None:
        return Checks("separation", {})
    family = diagnosed.family
    if family.estimates_dispersion and diagnosed.solution.deviance[0] <= _EXACT * family.unit * diagnosed.rows:
        return Checks("exact fit", {})
    return Checks("model" if final.only.maximum_likelihood else "linear predictor", run_checks(diagnosed))


def diagnostics(checks: Checks, collinearity: dict[str, Inflation] | None) -> Diagnostics:
    by_term = {
        name: tests_by_term(check) for name, check in checks.checks.items() if isinstance(check, Proportionality)
    }
    return Diagnostics(
        vif=None if collinearity is None else {term: each.vif.estimate for term, each in collinearity.items()},
        collinearity=collinearity,
        proportional_hazards=by_term.get("proportional_hazards"),
        proportional_odds=by_term.get("proportional_odds"),
        diagnostics=checks,
    )


def cautions(checks: Checks, *, name: str) -> list[Caution]:
    exact = Caution(
        "exact fit",
        f"The model {name} fits the response exactly, so its errors and tests reflect only rounding. "
        "Check whether the response was computed from the predictors.",
    )
    return [exact] if checks.of == "exact fit" else []
