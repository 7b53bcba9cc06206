"""Cautions about the plan, and checks of each model's assumptions. They inform, and change nothing."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any

from pipeline.data.predictors import Predictors
from pipeline.design.matrix import Design
from pipeline.errors import Caution
from pipeline.models.outcome import Outcome
from pipeline.procedure.collinearity import variance_inflation
from pipeline.procedure.diagnostics import run_checks
from pipeline.procedure.diagnostics.subject import Panel, subject_of
from pipeline.procedure.fits import Fits
from pipeline.procedure.procedure import Procedure
from pipeline.spec.load import Source
from pipeline.study.cautions import plan_cautions
from pipeline.study.dag import Node
from pipeline.study.nodes.design import design_steps
from pipeline.study.results import plain

# The share of the response's variance under which what a fit leaves is only rounding.
_EXACT = 1e-12


@dataclass(frozen=True)
class Checks:
    of: str
    """`model` or `linear predictor`; or why nothing was checked: `exact fit` or `separation`."""
    findings: dict[str, dict[str, Any]]
    panels: list[Panel]


def nodes(source: Source) -> Iterator[Node]:
    spec = source.spec
    planned = ("margin", "reduced", design_steps(spec), "row_flow")
    yield Node("cautions", cautions, planned, publish=("cautions",), side="plan")
    for name, model in spec.models.items():
        fitted = (f"procedure:{name}", f"fit:{name}")
        if not model.penalised:
            yield Node(f"collinearity:{name}", collinearity, fitted, publish=("models", name), store=True)
        options = {"seed": spec.seed, "drawn": bool(spec.report.formats) and name == spec.primary_model}
        yield Node(f"checks:{name}", checks, fitted, options, timed_as=f"diagnostics:{name}", store=True)
        yield Node(f"diagnostics:{name}", diagnostics, (f"checks:{name}",), {"name": name}, ())


def cautions(
    margin: Outcome, predictors: Predictors, designs: Mapping[str, Design], flow: Mapping[str, Any]
) -> list[Caution]:
    return plan_cautions(margin, predictors.frame, designs, flow["data"]["clusters"])


def collinearity(procedure: Procedure, final: Fits) -> dict[str, Any]:
    fit = final.only
    regression = procedure.regression_of(fit)
    used = fit.kept_columns & ~fit.aliased
    found = variance_inflation(fit.design, regression.columns[0].matrix, used, regression.clusters)
    return plain({"vif": {term: one.vif.estimate for term, one in found.items()}, "collinearity": found})


def checks(procedure: Procedure, final: Fits, *, seed: int, drawn: bool) -> Checks:
    subject = subject_of(procedure.regression_of(final.only), final.only, seed)
    if subject is None:
        return Checks("separation", {}, [])
    family = subject.family
    if family.estimates_dispersion and subject.solution.deviance[0] <= _EXACT * family.unit * subject.rows:
        return Checks("exact fit", {}, [])
    found = run_checks(subject)
    return Checks(
        "model" if final.only.maximum_likelihood else "linear predictor",
        {name: plain({"concern": check.concern} | check.values) for name, check in found.items()},
        [panel for check in found.values() for panel in check.panels if drawn],
    )


def diagnostics(checks: Checks, *, name: str) -> dict[str, Any]:
    findings = {check: dict(values) for check, values in checks.findings.items()}
    model = {
        "proportional_hazards": findings.get("proportional_hazards", {}).pop("terms", None),
        "proportional_odds": findings.get("proportional_odds", {}).pop("terms", None),
        "diagnostics": {"of": checks.of, "checks": findings},
    }
    exact = Caution(
        "exact fit",
        f"The model {name} fits the response exactly, so its errors and tests reflect only rounding. "
        "Check whether the response was computed from the predictors.",
    )
    return {"models": {name: model}, "cautions": [exact] if checks.of == "exact fit" else []}
