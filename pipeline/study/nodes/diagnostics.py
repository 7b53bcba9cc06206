"""Checks of each model's assumptions. They inform, and change nothing."""

from dataclasses import dataclass
from typing import Any

from pipeline.diagnostics import run_checks
from pipeline.diagnostics.collinearity import variance_inflation
from pipeline.diagnostics.diagnosed_fit import Panel, diagnosed_fit
from pipeline.engine.dag import optional
from pipeline.engine.serialise import plain
from pipeline.errors import Caution
from pipeline.procedure.fits import Fits
from pipeline.procedure.procedure import Procedure
from pipeline.study.nodes.fitting import FitSteps

# The share of the response's variance under which what a fit leaves is only rounding.
_EXACT = 1e-12


@dataclass(frozen=True)
class Checks:
    of: str
    """`model` or `linear predictor`; or why nothing was checked: `exact fit` or `separation`."""
    findings: dict[str, dict[str, Any]]
    panels: list[Panel]


class DiagnosticSteps:
    def __init__(self, fit: FitSteps) -> None:
        graph, spec, name = fit.plan.graph, fit.plan.spec, fit.name
        self.collinearity = (
            None if fit.model.penalised else graph.add(f"collinearity:{name}", collinearity, store=True)(*fit.fitted)
        )
        drawn = bool(spec.report.formats) and name == spec.primary_model
        self.checks = graph.add(f"checks:{name}", checks, timed_as=f"diagnostics:{name}", store=True)(
            *fit.fitted, seed=spec.seed, drawn=drawn
        )
        self.result = graph.add(f"diagnostics:{name}", diagnostics)(self.checks.output, optional(self.collinearity))
        self.cautions = [graph.add(f"cautions:diagnostics:{name}", cautions)(self.checks.output, name=name)]


def collinearity(procedure: Procedure, final: Fits) -> dict[str, Any]:
    fit = final.only
    regression = procedure.regression_of(fit)
    used = fit.kept_columns & ~fit.aliased
    found = variance_inflation(fit.design, regression.columns[0].matrix, used, regression.clusters)
    return plain({"vif": {term: one.vif.estimate for term, one in found.items()}, "collinearity": found})


def checks(procedure: Procedure, final: Fits, *, seed: int, drawn: bool) -> Checks:
    diagnosed = diagnosed_fit(procedure.regression_of(final.only), final.only, seed)
    if diagnosed is None:
        return Checks("separation", {}, [])
    family = diagnosed.family
    if family.estimates_dispersion and diagnosed.solution.deviance[0] <= _EXACT * family.unit * diagnosed.rows:
        return Checks("exact fit", {}, [])
    found = run_checks(diagnosed)
    return Checks(
        "model" if final.only.maximum_likelihood else "linear predictor",
        {name: plain({"concern": check.concern} | check.values) for name, check in found.items()},
        [panel for check in found.values() for panel in check.panels if drawn],
    )


def diagnostics(checks: Checks, collinearity: dict[str, Any] | None) -> dict[str, Any]:
    findings = {check: dict(values) for check, values in checks.findings.items()}
    return (collinearity or {}) | {
        "proportional_hazards": findings.get("proportional_hazards", {}).pop("terms", None),
        "proportional_odds": findings.get("proportional_odds", {}).pop("terms", None),
        "diagnostics": {"of": checks.of, "checks": findings},
    }


def cautions(checks: Checks, *, name: str) -> list[Caution]:
    exact = Caution(
        "exact fit",
        f"The model {name} fits the response exactly, so its errors and tests reflect only rounding. "
        "Check whether the response was computed from the predictors.",
    )
    return [exact] if checks.of == "exact fit" else []
