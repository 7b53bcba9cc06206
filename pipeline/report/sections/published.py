"""The published models: what each is, how it performs as published, and how any update changed it."""

from pipeline.frozen import frozen
from pipeline.models.families import family_of
from pipeline.report.context import MAX_DRAWN_MODELS, ReportContext, candidates_in_order
from pipeline.report.document import Table
from pipeline.report.formula_text import printed_predictions
from pipeline.report.methods.other_models import updated_on_risk_scale
from pipeline.report.numbers import fixed, num, with_error
from pipeline.report.tables.baseline_hazard import BaselineSurvivalTable, baseline_survival_table
from pipeline.report.tables.fixed_performance import FixedCurves, FixedMetrics, fixed_curves, fixed_metrics
from pipeline.responses import kind_of
from pipeline.responses.metric_names import by_horizon, split_horizon
from pipeline.study.nodes.published import PublishedModel, PublishedResult
from pipeline.study.results import Results
from pipeline.validation.sample_size import ValidationSize

_DIGITS = 6
_MAX_ROWS = 60


@frozen
class Update:
    file: str
    family: str
    coefficients: Table
    baseline: BaselineSurvivalTable | None
    formula: str
    on_risk_scale: bool
    """Whether what it recalibrates is the complementary log-log of a risk."""
    robust: bool


@frozen
class Described:
    name: str
    published: PublishedModel
    inputs: list[str]
    same_as: str | None
    """An earlier candidate with the same equation or file."""
    equation: str | None
    family: str
    formula: str
    survival: list[str]
    """As in "0.88 at 730 days"."""
    update: Update | None


@frozen
class SampleSize:
    model: str
    size: ValidationSize
    table: Table
    has_oe: bool
    targets: list[str]
    """As in "0.2 for the calibration slope"."""


@frozen
class PublishedSection:
    models: list[Described]
    metrics: FixedMetrics
    metric_notes: list[str]
    weighted_for_censoring: bool
    curves: list[FixedCurves]
    undrawn_models: list[str]
    sample_size: SampleSize | None
    rows: int
    clusters: int | None


def build(report: ReportContext[Results]) -> PublishedSection | None:
    models = {name: model for name, model in candidates_in_order(report).items() if isinstance(model, PublishedResult)}
    if not models:
        return None
    unchanged = {name: model.validation for name, model in models.items() if model.validation}
    with_curves = [name for name, performance in unchanged.items() if performance.calibration]
    kinds = [kind_of(report.value(report.steps.plan.published.applied[name]).outcome) for name in unchanged]
    metrics = fixed_metrics(unchanged, report.labels)
    notes = (note for kind in kinds for note in kind.metric_notes(report.spec.response).values())
    return PublishedSection(
        models=[_described(report, name, list(models)) for name in models],
        metrics=metrics,
        metric_notes=list(dict.fromkeys(notes)),
        weighted_for_censoring=metrics.has_horizons,
        curves=[fixed_curves(name, unchanged[name], report.labels) for name in with_curves[:MAX_DRAWN_MODELS]],
        undrawn_models=with_curves[MAX_DRAWN_MODELS:],
        sample_size=sample_size(report),
        rows=report.results.data.rows_used,
        clusters=report.results.data.clusters,
    )


def _described(report: ReportContext[Results], name: str, names: list[str]) -> Described:
    specs, labels, model = report.spec.published_models, report.labels, report.results.published[name]
    applied = report.value(report.steps.plan.published.applied[name])
    outcome, survival = applied.outcome, specs[name].baseline_survival
    return Described(
        name=name,
        published=model.published,
        inputs=[labels.with_unit(column) for column in model.published.inputs],
        same_as=next((other for other in names[: names.index(name)] if specs[other] == specs[name]), None),
        equation=specs[name].linear_predictor,
        family=family_of(outcome).title,
        formula=printed_predictions(applied.saved).text,
        survival=[f"{survival[time]:.15g} at {labels.time(f'{time:.15g}')}" for time in outcome.horizons if survival],
        update=_update(report, name) if model.published.update else None,
    )


def _update(report: ReportContext[Results], name: str) -> Update:
    steps, coefficients = report.steps.published[name], report.results.published[name].coefficients or {}
    saved, family = report.value(steps.file.model), report.value(steps.fit.procedure).family
    return Update(
        f"models/{name}.json",
        family.title,
        Table.of(
            ["Coefficient", "Estimate (95% CI)", "Standard error"],
            ([column, *with_error(row)] for column, row in coefficients.items()),
        ),
        baseline_survival_table(family_of(saved.response.outcome(0)), saved, report.labels, _DIGITS, _MAX_ROWS),
        printed_predictions(saved).text,
        updated_on_risk_scale(report, name),
        report.value(steps.fit.procedure).regression_of(saved.fit).robust,
    )


def sample_size(report: ReportContext[Results]) -> SampleSize | None:
    """Of the first published model, as published."""
    for name, model in candidates_in_order(report).items():
        if isinstance(model, PublishedResult) and (size := model.sample_size):
            metrics = [metric for names in by_horizon(size.criteria).values() for metric in names]
            rows = (
                [report.labels.metric(metric), fixed(row.target), fixed(row.width), num(row.rows)]
                for metric, row in zip(metrics, map(size.criteria.__getitem__, metrics), strict=True)
            )
            table = Table.of(["Measure", "Target width", "Observed width", f"{report.labels.rows_title} needed"], rows)
            widths = {split_horizon(metric)[0]: size.criteria[metric].target for metric in metrics}
            targets = [f"{width:g} for {report.labels.metric_phrase(measure)}" for measure, width in widths.items()]
            return SampleSize(name, size, table, "oe" in widths, targets)
    return None
