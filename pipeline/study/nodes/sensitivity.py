"""Sensitivity analyses: each variant runs as a study of its own, with only the primary model."""

from collections.abc import Mapping, Sequence
from dataclasses import field, replace

from pydantic import ValidationError

from pipeline.data.predictors import Predictors
from pipeline.data.table import Table
from pipeline.diagnostics import slow_import
from pipeline.effects.contrasts import given_constants
from pipeline.effects.rows import extrapolated
from pipeline.effects.settings import Value
from pipeline.engine.dag import concatenated
from pipeline.engine.values import Values
from pipeline.errors import Caution, EstimationError, Problem
from pipeline.frozen import frozen
from pipeline.inference.coefficients import Coefficient
from pipeline.inference.goodness import GoodnessOfFit
from pipeline.phrases import labelled_series, named_model, with_keys
from pipeline.records import INLINE, UNPUBLISHED, published_as
from pipeline.responses import kind_for
from pipeline.spec.report import ReportSpec
from pipeline.spec.sensitivity import SensitivitySpec
from pipeline.study.budget import Budget, count_budget
from pipeline.study.nodes.analysis import AnalysisSteps
from pipeline.study.nodes.data import RowFlow
from pipeline.study.nodes.effects import ModelEffects
from pipeline.study.nodes.exposure import ExposureResult
from pipeline.study.nodes.exposure_model import ExposureModel
from pipeline.study.nodes.variant_checks import CheckedVariant, check_variant, placed_in, variant_study
from pipeline.study.variant_cautions import of_variant, reversed_effects, unforeseen
from pipeline.study.variant_rows import columns_of_absent_levels, with_sampling_units
from pipeline.study.variants import variant_data
from pipeline.validation.results import BootstrapSummary, CrossValidationSummary, Performance


@frozen
class VariantBudget:
    m: float
    allowed: int
    parameters: int
    within: bool


@frozen(kw_only=True)
class VariantResult:
    data: RowFlow
    budget: VariantBudget
    family: str
    terms: tuple[str, ...]
    constant: dict[str, Value] | None
    """The predictors that take one value in its rows, and so left the model, with that value."""
    coefficients: dict[str, Coefficient]
    goodness: GoodnessOfFit = field(metadata=published_as("fit"))
    effects: ModelEffects = field(metadata=INLINE)
    exposure_model: ExposureModel | None
    extrapolated: list[str] | None
    """The predictors whose values in a contrast of the main analysis lie outside the variant's rows."""
    bootstrap: BootstrapSummary | None
    cross_validation: CrossValidationSummary | None
    performance: Performance = field(metadata=UNPUBLISHED)
    exposure: ExposureResult | None
    cautions: tuple[Caution, ...] = field(metadata=UNPUBLISHED)


class VariantSteps:
    def __init__(self, analysis: AnalysisSteps, name: str) -> None:
        plan, graph = analysis.plan, analysis.plan.graph
        table = plan.data.tables.variants.get(name, plan.data.tables.study).output
        variant, reduced = plan.spec.sensitivity[name], plan.reduction.reduced.output
        if units := variant.units_in(plan.spec.data):
            table = graph.add(f"{name}/units", with_sampling_units, after=[plan.design.forms])(
                table, study=plan.spec.data, derive=variant_data(plan.spec, variant).derive, name=units
            ).output
        # The study's own mistakes would otherwise be repeated for each of its variants.
        gates = [plan.design.forms, *analysis.model_checks]
        checked = graph.add(f"check:sensitivity:{name}", check_variant, after=gates, check=True)(
            table, plan.data.predictors.output, reduced, spec=plan.spec, name=name
        )
        self.result = graph.add(f"sensitivity:{name}", run_variant, loads=_slow_import(analysis, name), store=True)(
            table,
            checked.output,
            reduced,
            variant=variant,
            name=name,
            points=plan.spec.report.points and _is_diagnosed(variant),
        )
        self.checked_cautions = graph.add(f"cautions:check:sensitivity:{name}", obstacle_cautions)(
            checked.output, name=name
        )
        """What `check` can already say."""
        self.cautions = [
            graph.add(f"cautions:sensitivity:{name}", variant_cautions)(
                self.result.output,
                concatenated(analysis.primary_cautions),
                analysis.exposure.result.output if analysis.exposure else None,
                plan.budget.budget.output,
                variant=variant,
                name=name,
                family=next(iter(plan.spec.candidates(plan.spec.primary_model).values())).family,
            ),
        ]


def _is_diagnosed(variant: SensitivitySpec) -> bool:
    """Diagnostics are slow, and the main analysis's stand for a variant with the same response and family."""
    return variant.changes_response or variant.changes_family


def _slow_import(analysis: AnalysisSteps, name: str) -> str | None:
    """What a variant's diagnostics import. They run only if it changes the response."""
    spec, primary = analysis.plan.spec, analysis.primary.fit
    variant = spec.sensitivity[name]
    if not variant.changes_response:
        return None
    try:
        response = variant.response_in(spec.response)
    except ValidationError:
        return None  # Its check reports the mistake.
    shrinks = primary.kind.shrunk and not {"penalty", "shrink"} & set(variant.unset)
    return slow_import(kind_for(response).diagnostics, has_terms=not shrinks)


def obstacle_cautions(checked: CheckedVariant, *, name: str) -> list[Caution]:
    return failure_cautions({}, {name: checked.obstacles[0]}) if checked.obstacles else []


def failure_cautions(models: Mapping[str, Problem], variants: Mapping[str, Problem]) -> list[Caution]:
    texts = [
        f"{with_keys(problem.cause)} The report has no results for {named_model(name)}."
        for name, problem in models.items()
    ]
    texts += [
        f"The sensitivity analysis “{name}” has no results. {with_keys(problem.cause)}"
        for name, problem in variants.items()
    ]
    return [Caution("not estimated", text) for text in texts]


def variant_cautions(
    result: VariantResult,
    main_cautions: Sequence[Caution],
    main_exposure: ExposureResult | None,
    main_budget: Budget,
    *,
    variant: SensitivitySpec,
    name: str,
    family: str,
) -> list[Caution]:
    raised = unforeseen(result.cautions, main_cautions)
    if variant.terms and result.exposure:
        # Its terms leave a confounder or a modifier out on purpose.
        raised = [caution for caution in raised if caution not in result.exposure.ignored_roles]
    if not (variant.may_widen or variant.data_keys & {"path", "sheet"}):
        # Its rows are among the study's, whose repeats were judged on the whole table.
        raised = [caution for caution in raised if caution.topic != "repeated rows"]
    texts = [of_variant(name, caution.marked) for caution in raised]
    if main_budget.within and not (budget := result.budget).within:
        texts.append(
            f"The sensitivity analysis “{name}” exceeds the parameter limit: it has {budget.parameters}, "
            f"and its sample size allows {budget.allowed}."
        )
    raised = [Caution("sensitivity", text) for text in texts]
    if result.exposure and main_exposure and not variant.changes_response:
        main, effects = ([row.adjusted for row in exposure.effects] for exposure in (main_exposure, result.exposure))
        if variant.reverses_ratios(family):
            effects = [replace(effect, estimate=-effect.estimate) for effect in effects]
        if opposite := reversed_effects(given_constants(effects, result.constant or {}, main), main):
            text = f"In the sensitivity analysis “{name}”, the effect of {labelled_series(opposite)} changes direction."
            raised.append(Caution("robustness", text))
    return raised


def _budget(steps: AnalysisSteps, values: Values) -> VariantBudget:
    """A declared level that the variant's rows lack has no coefficient, and so costs nothing."""
    plan = steps.plan
    frame = values.of(plan.reduction.reduced).frame
    empty = columns_of_absent_levels(map(values.of, plan.design.designs.values()), frame)
    spent = {column: term for column, term in values.of(plan.budget.spent).items() if column not in empty}
    budget = count_budget(values.of(plan.data.margin), spent, None, budget=plan.spec.budget)
    return VariantBudget(budget.m, budget.allowed, budget.parameters, budget.within)


def run_variant(
    table: Table, checked: CheckedVariant, main: Predictors, *, variant: SensitivitySpec, name: str, points: bool
) -> VariantResult:
    # A spec's `report` is left out of cache keys, so `points` comes separately.
    spec = checked.spec.model_copy(update={"report": ReportSpec(formats=(), points=points)})
    with placed_in(name):
        if checked.obstacles:
            raise EstimationError(*checked.obstacles)
        steps, values = variant_study(spec, table, main)
        model, budget = steps.primary.exposure_model, _budget(steps, values)
        summary, effects = values.of(model.summary), values.of(model.effects)
        performance = values.of(steps.primary.stability.performance)
        skipped = [] if _is_diagnosed(variant) else steps.primary.diagnostics.cautions
        raised = [caution for step in steps.primary_cautions if step not in skipped for caution in values.of(step)]
        design = values.of(steps.primary.fit.final).only.design
        contrasts = [effect.contrast for effect in effects.all_effects.values()]
        return VariantResult(
            data=values.of(steps.plan.data.row_flow),
            budget=budget,
            family=summary.family,
            terms=summary.terms,
            constant=checked.constant or None,
            coefficients=summary.coefficients,
            goodness=summary.goodness,
            effects=effects,
            exposure_model=values.of(model.result) if model.result else None,
            extrapolated=extrapolated(contrasts, design, values.of(steps.plan.reduction.reduced).frame) or None,
            bootstrap=performance.bootstrap,
            cross_validation=performance.cross_validation,
            performance=performance,
            exposure=values.of(steps.exposure.result) if steps.exposure else None,
            cautions=tuple(raised),
        )
