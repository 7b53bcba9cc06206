"""Each model's apparent and validated performance, calibration and net benefit."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import partial
from math import ceil

import numpy as np

from pipeline.records import MIN_ROWS
from pipeline.report.context import MAX_DRAWN_MODELS, ReportContext, primary_first
from pipeline.report.document import Cell, Table
from pipeline.report.figures.calibration import calibration_figure, undrawn_targets
from pipeline.report.figures.decision import decision_figure
from pipeline.report.gallery import Plot
from pipeline.report.labels import Labels
from pipeline.report.numbers import MISSING, fixed, interval, num, value
from pipeline.study.nodes.model import ModelResult
from pipeline.study.results import Results
from pipeline.validation.bootstrap import too_many_failed
from pipeline.validation.results import DecisionCurve, Performance
from pipeline.validation.scoring import MAX_UNSCORED

_MAX_THRESHOLDS = 20


@dataclass(frozen=True)
class Refits:
    """The outcome of a model's refits in the resamples, or in the folds."""

    noun: str
    failures: dict[str, int]
    too_many_failed: bool
    unscored: float | None
    too_many_unscored: bool
    unseen_levels: float | None


@dataclass(frozen=True)
class Curves:
    plot: Plot
    has_band: bool
    has_gaps: bool
    undrawn: list[str]
    """The predictions that have no panel."""


@dataclass(frozen=True)
class NetBenefit:
    curves: Curves
    table: Table
    tabulated: int
    thresholds: int


@dataclass(frozen=True)
class ValidatedModel:
    name: str
    metrics: Table | None
    has_intervals: bool
    has_c: bool
    refits: list[Refits]
    any_failed: bool
    calibration: Curves | None
    net_benefit: NetBenefit | None


@dataclass(frozen=True)
class ValidationSection:
    performance: Performance
    """The primary model's."""
    has_external: bool
    metric_notes: list[str]
    models: list[ValidatedModel]
    undrawn_models: list[str]
    min_rows: int = MIN_ROWS


def build(report: ReportContext[Results]) -> ValidationSection:
    models = primary_first(report)
    performance = models[report.primary].performance
    compared = performance.bootstrap or performance.cross_validation or performance.decision
    drawn = list(models)[: MAX_DRAWN_MODELS if compared else 1]
    return ValidationSection(
        performance=performance,
        has_external=bool(report.results.external),
        metric_notes=list(report.kind.metric_notes(report.spec.response).values()),
        models=[_model(name, model, report.labels, drawn=name in drawn) for name, model in models.items()],
        undrawn_models=[name for name in models if name not in drawn],
    )


def _model(name: str, model: ModelResult, labels: Labels, *, drawn: bool) -> ValidatedModel:
    performance, refits = model.performance, _refits(model.performance)
    estimates = [*performance.estimates("bootstrap").values(), *performance.estimates("cross_validation").values()]
    calibration = None
    if drawn and model.summary.terms and (curves := performance.calibration):
        calibration = Curves(
            Plot(
                f"calibration-{name}",
                f"Calibration curve of the model {name}",
                partial(calibration_figure, curves, labels),
            ),
            any(curve.low is not None for curve in curves.values()),
            any(np.isnan(curve.apparent).any() for curve in curves.values()),
            undrawn_targets(curves, labels),
        )
    return ValidatedModel(
        name=name,
        metrics=_metrics(model, labels) if refits else None,
        has_intervals=any(estimate.low is not None for estimate in estimates),
        has_c=performance.leading_metric == "c",
        refits=refits,
        any_failed=any(fits.failures for fits in refits),
        calibration=calibration,
        net_benefit=_net_benefit(name, performance.decision, labels) if drawn and performance.decision else None,
    )


def _refits(performance: Performance) -> list[Refits]:
    return [
        Refits(
            noun,
            summary.failures,
            too_many_failed(summary.failed, summary.fits),
            summary.unscored,
            (summary.unscored or 0) > MAX_UNSCORED,
            summary.unseen_levels,
        )
        for noun, summary in (("resample", performance.bootstrap), ("fold", performance.cross_validation))
        if summary
    ]


def _metrics(model: ModelResult, labels: Labels) -> Table:
    bootstrap, cross_validation = model.performance.bootstrap, model.performance.cross_validation
    header: list[Cell] = ["Metric", "Apparent"]
    rows: dict[str, list[Cell]] = {
        key: [labels.metric(key), num(apparent)] for key, apparent in model.performance.apparent.items()
    }
    if bootstrap:
        header += ["Optimism", "Corrected"]
        for key, row in rows.items():
            row += [num(bootstrap.metrics[key].optimism, 2), interval(bootstrap.metrics[key], "corrected")]
    if cross_validation:
        header.append("Cross-validated")
        for key, row in rows.items():
            row.append(interval(estimate) if (estimate := cross_validation.estimates.get(key)) else MISSING)
    return Table.of(header, rows.values())


def _net_benefit(name: str, curves: Mapping[str, DecisionCurve], labels: Labels) -> NetBenefit:
    first = next(iter(curves.values()))
    thresholds = len(first.thresholds)
    places = range(0, thresholds, ceil(thresholds / _MAX_THRESHOLDS))
    columns = {
        "Treat all": [curve.treat_all for curve in curves.values()],
        "Apparent": [curve.apparent for curve in curves.values()],
        "Corrected": [curve.corrected for curve in curves.values() if curve.corrected is not None],
        "Cross-validated": [curve.cross_validated for curve in curves.values() if curve.cross_validated is not None],
    }
    columns = {title: by_target for title, by_target in columns.items() if len(by_target) == len(curves)}
    rows = [
        [
            labels.prediction(target),
            value(first.thresholds[place]),
            *(fixed(column[index][place]) for column in columns.values()),
        ]
        for index, target in enumerate(curves)
        for place in places
    ]
    plot = Plot(
        f"decision-curve-{name}", f"Decision curve of the model {name}", partial(decision_figure, curves, labels)
    )
    return NetBenefit(
        Curves(plot, first.low is not None, False, undrawn_targets(curves, labels)),
        Table.of(["Prediction", "Threshold", *columns], rows),
        len(places),
        thresholds,
    )
