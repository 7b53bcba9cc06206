"""The main analysis beside its variants."""

from collections.abc import Iterator, Mapping, Sequence
from functools import partial

from pipeline.effects.contrasts import Effect
from pipeline.frozen import frozen
from pipeline.report.context import ReportContext
from pipeline.report.contrasts import (
    Excerpt,
    Scale,
    aligned,
    findings,
    main_scale,
    scale_of,
    separately_fitted,
    variant_findings,
)
from pipeline.report.document import Cell, Table, batches
from pipeline.report.figures.effects import MAX_ROWS, ForestRow, forest_plot
from pipeline.report.gallery import Plot
from pipeline.report.listing import written_keys
from pipeline.report.numbers import MISSING, effect_cells, metric_interval, metric_value, num
from pipeline.responses import kind_for
from pipeline.spec.base import level_text, name_key
from pipeline.spec.response import ResponseSpec
from pipeline.study.budget import Budget
from pipeline.study.nodes.sensitivity import VariantBudget, VariantResult
from pipeline.study.results import NotEstimated, Results
from pipeline.study.variant_cautions import new_cautions, of_variant
from pipeline.validation.results import Method, Performance

_MAIN = ""
"""Stands for the main analysis among the variants' names, none of which is empty."""
_MAX_CONTRASTS = 100
_COLUMNS_PER_TABLE = 4
_METHOD_NAMES: dict[Method | None, str] = {
    "bootstrap": "optimism-corrected",
    "cross_validation": "cross-validated",
    None: "apparent",
}


@frozen
class VariantNotes:
    name: str
    constant: list[str]
    extrapolated: list[str]
    cautions: list[str]


@frozen
class VariantForest:
    scale: Scale
    plot: Plot
    drawn: Excerpt[Mapping[str, Effect]]
    has_main: bool
    elsewhere: list[str]
    """The variants that are on another scale."""


@frozen
class SensitivitySection:
    variants: Table
    several_models: bool
    not_estimated: list[NotEstimated]
    notes: list[VariantNotes]
    scale: Scale
    several_scales: bool
    has_gaps: bool
    collapsible: bool
    """Whether effects that are conditional on a cluster equal those averaged over clusters."""
    other_responses: list[str]
    """The variants whose effects are on another outcome, whatever their scale."""
    separately_fitted: list[str]
    effects: list[Table]
    forests: list[VariantForest]


def build(report: ReportContext[Results]) -> SensitivitySection | None:
    if not report.spec.sensitivity:
        return None
    variants, main = report.results.sensitivity or {}, findings(report, report.results.models[report.primary].effects)
    effects = {_MAIN: main} | {name: variant_findings(report, variant) for name, variant in variants.items()}
    scales = {_MAIN: main_scale(report)} | {name: _scale(report, name, variant) for name, variant in variants.items()}
    notes = (_notes(report, name, variant) for name, variant in variants.items())
    return SensitivitySection(
        variants=_summary(report, variants),
        several_models=len(report.spec.models) > 1,
        not_estimated=report.results.failures_of("sensitivity"),
        notes=[note for note in notes if note.constant or note.extrapolated or note.cautions],
        scale=scales[_MAIN],
        several_scales=len(set(scales.values())) > 1,
        has_gaps=any(len(row) < len(effects) for row in aligned(effects)),
        collapsible=report.spec.response.rules.collapsible,
        other_responses=[name for name in variants if _is_other(_response(report, name), report.spec.response)],
        separately_fitted=separately_fitted(
            {"the main analysis": report.results.models[report.primary].exposure_model}
            | {name: variant.exposure_model for name, variant in variants.items()}
        ),
        effects=list(_effect_tables(report, effects, scales)),
        forests=list(_forests(report, effects, scales)) if variants else [],
    )


def _title(name: str) -> str:
    return name or "Main analysis"


def _response(report: ReportContext[Results], name: str) -> ResponseSpec:
    return report.spec.sensitivity[name].response_in(report.spec.response)


def _is_other(variant: ResponseSpec, main: ResponseSpec) -> bool:
    return name_key(variant.column) != name_key(main.column) or set(variant.event) != set(main.event)


def _scale(report: ReportContext[Results], name: str, variant: VariantResult) -> Scale:
    response = _response(report, name)
    return scale_of(variant.effects, response, report.labels.variant_response(response))


def _changes(settings: Mapping[str, object], prefix: str = "") -> Iterator[str]:
    """As in "data.where: age > 18"."""
    for key, setting in settings.items():
        if isinstance(setting, Mapping) and setting:
            yield from _changes(setting, f"{prefix}{key}.")
        else:
            written = setting if isinstance(setting, list) else [setting] if setting not in (None, {}) else []
            yield f"{prefix}{key}: {', '.join(str(level_text(item)) for item in written) or 'none'}"


def _summary(report: ReportContext[Results], variants: Mapping[str, VariantResult]) -> Table:
    results, main = report.results, report.results.models[report.primary]
    predicts = report.spec.purpose != "effect"

    def spent(budget: Budget | VariantBudget) -> str:
        return f"{budget.parameters} of {budget.allowed}{'' if budget.within else ' (over)'}"

    def performance(response: ResponseSpec, validation: Performance, apparent: Mapping[str, float]) -> list[str]:
        """By the main analysis's method where it can be, so that the figures compare."""
        metric, method = kind_for(response).leading_metric, main.performance.leading_method
        if not (method and metric in validation.estimates(method)):
            method = validation.leading_method if metric in validation.validated else None
        figure = metric_interval(validation.estimates(method)[metric]) if method else metric_value(apparent.get(metric))
        return [f"{report.labels.metric(metric, response)} {figure}, {_METHOD_NAMES[method]}"] if predicts else []

    figures = performance(report.spec.response, main.performance, main.summary.goodness.by_name())
    rows: list[list[Cell]] = [[_title(_MAIN), "", num(results.data.rows_used), spent(results.budget), *figures]]
    for name in report.spec.sensitivity:
        cells = [MISSING] * (len(rows[0]) - 2)
        if variant := variants.get(name):
            figures = performance(_response(report, name), variant.performance, variant.goodness.by_name())
            cells = [num(variant.data.rows_used), spent(variant.budget), *figures]
        changes = "; ".join(_changes(written_keys(report.spec.sensitivity[name])))
        rows.append([name if variant else f"{name} (not estimated)", changes, *cells])
    return Table.of(
        ["Analysis", "Changes", report.labels.rows_title, "Parameters", *(["Performance"] if predicts else [])], rows
    )


def _notes(report: ReportContext[Results], name: str, variant: VariantResult) -> VariantNotes:
    labels = report.labels
    involved = {
        predictor
        for shown in findings(report, variant.effects)
        for predictor in (shown.predictor, *(shown.given or ()))
    }
    # Those that reached the study's cautions are listed there.
    listed = [caution.text for caution in report.results.cautions]
    cautions = new_cautions(variant.cautions, report.results.cautions)
    return VariantNotes(
        name,
        constant=[labels.held({predictor: value}) for predictor, value in (variant.constant or {}).items()],
        extrapolated=[labels.name(predictor) for predictor in variant.extrapolated or () if predictor in involved],
        cautions=[caution.marked for caution in cautions if of_variant(name, caution.text) not in listed],
    )


def _effect_tables(
    report: ReportContext[Results], effects: Mapping[str, Sequence[Effect]], scales: Mapping[str, Scale]
) -> Iterator[Table]:
    def title(name: str) -> str:
        return _title(name) + ("" if scales[name] == scales[_MAIN] else f" ({scales[name].name})")

    variants, contrasts = list(effects)[1:], aligned(effects)
    if variants and report.spec.purpose == "effect" and len(contrasts) <= _COLUMNS_PER_TABLE:
        sizes = {name: variant.data.rows_used for name, variant in (report.results.sensitivity or {}).items()}
        sizes[_MAIN] = report.results.data.rows_used
        columns = [effect_cells(map(row.get, effects)) for row in contrasts]
        yield Table.of(
            ["Analysis", report.labels.rows_title, *(_label(report, row) for row in contrasts)],
            ([title(name), num(sizes[name]), *cells] for name, *cells in zip(effects, *columns, strict=True)),
        )
        return
    for some in batches(variants, _COLUMNS_PER_TABLE):
        names = [_MAIN, *some]
        header = map(title, names)
        rows = (
            [_label(report, row), *effect_cells(map(row.get, names))]
            for row in aligned({name: effects[name] for name in names})
        )
        yield Table.of(["Contrast", *header], rows, _MAX_CONTRASTS)


def _label(report: ReportContext[Results], by_analysis: Mapping[str, Effect]) -> str:
    return report.labels.contrast(next(iter(by_analysis.values())))


def _forests(
    report: ReportContext[Results], effects: Mapping[str, Sequence[Effect]], scales: Mapping[str, Scale]
) -> Iterator[VariantForest]:
    """One for each scale that a variant is on."""
    distinct = dict.fromkeys(scales.values())
    for number, scale in enumerate(distinct, 1):
        names = [name for name in scales if scales[name] == scale]
        if names == [_MAIN]:
            continue
        contrasts = aligned({name: effects[name] for name in names})
        drawn: Excerpt[Mapping[str, Effect]] = Excerpt.of(contrasts, MAX_ROWS, (1 + len(row) for row in contrasts))
        rows = []
        for by_analysis in drawn.items:
            rows.append(ForestRow(_label(report, by_analysis)))
            rows += [ForestRow(_title(name), shown, secondary=name != _MAIN) for name, shown in by_analysis.items()]
        plot = Plot(
            "variants" if number == 1 else f"variants-{number}",
            f"Forest plot of the {scale.name} in each sensitivity analysis",
            partial(forest_plot, rows, scale),
        )
        elsewhere = [name for name in scales if name not in (_MAIN, *names)]
        yield VariantForest(scale, plot, drawn, _MAIN in names, elsewhere)
