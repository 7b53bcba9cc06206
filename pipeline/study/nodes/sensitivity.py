"""Sensitivity analyses: each variant runs as a study of its own, with only the primary model."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from pipeline.data.predictors import Predictors
from pipeline.data.table import Table
from pipeline.engine.values import Values
from pipeline.errors import Caution, PrespecError
from pipeline.models.sampling import Estimate
from pipeline.records import INLINE, UNPUBLISHED
from pipeline.spec.document import Document
from pipeline.spec.load import Source
from pipeline.spec.study import StudySpec
from pipeline.study.nodes.analysis import AnalysisSteps
from pipeline.study.nodes.data import RowFlow
from pipeline.study.nodes.effects import ModelEffects
from pipeline.study.nodes.exposure import ExposureResult
from pipeline.study.variants import variant_spec
from pipeline.validation.summary import BootstrapSummary, CrossValidationSummary


@dataclass(frozen=True)
class VariantBudget:
    m: float
    allowed: int
    parameters: int
    within: bool


@dataclass(frozen=True, kw_only=True)
class VariantResult:
    data: RowFlow
    budget: VariantBudget
    family: str
    terms: tuple[str, ...]
    coefficients: dict[str, Estimate]
    fit: dict[str, float]
    effects: ModelEffects = field(metadata=INLINE)
    bootstrap: BootstrapSummary | None
    cross_validation: CrossValidationSummary | None
    exposure: ExposureResult | None
    cautions: tuple[Caution, ...] = field(metadata=UNPUBLISHED)


class VariantSteps:
    def __init__(self, analysis: AnalysisSteps, name: str) -> None:
        plan = analysis.plan
        table = plan.data.tables.variants.get(name, plan.data.tables.study).output
        checked = plan.graph.add(f"check:sensitivity:{name}", check_variant, check=True)(
            table, plan.data.predictors.output, spec=plan.spec, name=name
        )
        self.result = plan.graph.add(f"sensitivity:{name}", run_variant, store=True)(
            table, checked.output, analysis.primary.effects.effects.output, name=name
        )
        self.cautions = [plan.graph.add(f"cautions:sensitivity:{name}", cautions)(self.result.output)]


def cautions(result: VariantResult) -> tuple[Caution, ...]:
    return result.cautions


@contextmanager
def _running(spec: StudySpec, table: Table, name: str) -> Iterator[tuple[AnalysisSteps, Values]]:
    """The variant's own steps, which have passed their checks."""
    try:
        steps = AnalysisSteps(Source(spec, Document("", None), Path()))
        values = Values(steps.plan.graph, {steps.plan.data.tables.study.name: table})
        values.run_checks(steps.plan.graph.checks)
        yield steps, values
    except PrespecError as error:
        raise _within(error, name) from None


def _within(error: PrespecError, name: str) -> PrespecError:
    def place(at: Any) -> str:
        return at.strip(" ()") if isinstance(at, str) else ".".join(map(str, at))

    return type(error)(
        *(
            replace(
                problem,
                place=("sensitivity", name),
                cause=f"In this variant, at {place(problem.place) or 'response'}: {problem.cause}",
            )
            for problem in error.problems
        )
    )


def check_variant(table: Table, predictors: Predictors, *, spec: StudySpec, name: str) -> StudySpec:
    try:
        variant = variant_spec(spec, spec.sensitivity[name], predictors.forms)
    except PrespecError as error:
        raise _within(error, name) from None
    with _running(variant, table, name):
        return variant


def run_variant(table: Table, spec: StudySpec, primary: ModelEffects, *, name: str) -> VariantResult:
    # The study's own contrasts, since the variant's quartiles would answer another question.
    ends = {e.predictor: (e.start, e.end) for e in primary.effects.values() if not isinstance(e.end, str)}
    forms = {
        predictor: form.model_copy(update={"contrast": form.contrast or ends[predictor]})
        if predictor in ends and not form.categorical
        else form
        for predictor, form in spec.predictors.items()
    }
    with _running(spec.model_copy(update={"predictors": forms}), table, name) as (steps, values):
        model, budget = steps.primary.stability, values.of(steps.plan.budget.budget)
        summary, effects, performance = values.of(model.summary), values.of(model.effects), values.of(model.performance)
        raised = [
            caution
            for step in (*steps.plan.cautions, *steps.primary.validation.cautions)
            for caution in values.of(step)
        ]
        return VariantResult(
            data=values.of(steps.plan.data.row_flow),
            budget=VariantBudget(budget.m, budget.allowed, budget.parameters, budget.within),
            family=summary.family,
            terms=summary.terms,
            coefficients=summary.coefficients,
            fit=summary.fit,
            effects=effects,
            bootstrap=performance.bootstrap,
            cross_validation=performance.cross_validation,
            exposure=values.of(steps.exposure.result) if steps.exposure else None,
            cautions=tuple(
                Caution("sensitivity", f"In the variant {name}: {caution.text}")
                for caution in raised
                if caution.topic in ("eligibility", "validation", "sheets")
            ),
        )
