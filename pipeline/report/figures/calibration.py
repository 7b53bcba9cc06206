"""Calibration curves, internal and external."""

from collections.abc import Mapping
from itertools import islice

from matplotlib.axes import Axes
from matplotlib.figure import Figure

from pipeline.models.arrays import Floats
from pipeline.report.figures.style import BLUE, GREEN, GREY, ORANGE, WIDTH, panels, wrap
from pipeline.report.labels import Labels
from pipeline.validation.results import (
    CalibrationCurve,
    DecisionCurve,
    ExternalCalibration,
    ExternalDecision,
)

Curve = CalibrationCurve | DecisionCurve | ExternalCalibration | ExternalDecision

MAX_PANELS = 9


def undrawn_targets(curves: Mapping[str, Curve], labels: Labels) -> list[str]:
    """The predictions that get no panel, for the caption to name."""
    return [labels.prediction(target) for target in islice(curves, MAX_PANELS, None)]


def target_panels(curves: Mapping[str, Curve], labels: Labels) -> tuple[Figure, list[Axes]]:
    """A titled panel for each of the first targets."""
    count = min(len(curves), MAX_PANELS)
    single = count == 1
    figure, axes = panels(count, 2 if count == 4 else 3, 3.4 if single else 2.8, 4.6 if single else WIDTH)
    for panel, target in zip(axes, curves, strict=False):
        panel.set_title(wrap(labels.prediction(target), 50 if single else 30))
    return figure, axes


def draw_estimates(axes: Axes, x: Floats, curve: Curve) -> list[Floats]:
    """The apparent and validated lines, or the external one, with any band. Gives the heights of all that it drew."""
    lines: list[tuple[Floats | None, str, str, str]]
    if isinstance(curve, ExternalCalibration | ExternalDecision):
        lines = [(curve.observed, "Observed", BLUE, "-")]
    else:
        lines = [
            (curve.apparent, "Apparent", ORANGE, ":"),
            (curve.cross_validated, "Cross-validated", GREEN, "--"),
            (curve.corrected, "Corrected for optimism", BLUE, "-"),
        ]
    heights = []
    if curve.low is not None and curve.high is not None:
        if len(x) > 1:
            axes.fill_between(x, curve.low, curve.high, color=BLUE, alpha=0.15, linewidth=0)
        else:
            axes.vlines(x, curve.low, curve.high, color=BLUE, alpha=0.15, linewidth=12)
        heights += [curve.low, curve.high]
    for y, name, colour, dashes in lines:
        if y is not None:
            axes.plot(x, y, color=colour, linestyle=dashes, marker="o" if len(x) < 12 else "", label=name)
            heights.append(y)
    return heights


def with_legend(figure: Figure, axes: list[Axes]) -> Figure:
    figure.legend(*axes[0].get_legend_handles_labels(), loc="outside lower center", ncols=2 if len(axes) == 1 else 5)
    return figure


def calibration_figure(curves: Mapping[str, CalibrationCurve | ExternalCalibration], labels: Labels) -> Figure | None:
    if not curves:
        return None
    figure, axes = target_panels(curves, labels)
    for panel, curve in zip(axes, curves.values(), strict=False):
        draw_estimates(panel, curve.predicted, curve)
        panel.plot(curve.predicted, curve.predicted, color=GREY, linewidth=0.8, label="Ideal", zorder=1)
        panel.set(xlabel="Predicted", ylabel="Observed")
    return with_legend(figure, axes)
