"""Decision curves, internal and external."""

from collections.abc import Mapping

import numpy as np
from matplotlib.figure import Figure

from pipeline.report.figures.calibration import draw_estimates, target_panels, with_legend
from pipeline.report.figures.style import GREY
from pipeline.report.labels import Labels
from pipeline.validation.results import DecisionCurve, ExternalDecision


def decision_figure(curves: Mapping[str, DecisionCurve | ExternalDecision], labels: Labels) -> Figure | None:
    if not curves:
        return None
    figure, axes = target_panels(curves, labels)
    for panel, curve in zip(axes, curves.values(), strict=False):
        heights = np.concatenate(draw_estimates(panel, curve.thresholds, curve))
        marker = "_" if len(curve.thresholds) == 1 else ""
        panel.plot(curve.thresholds, curve.treat_all, color=GREY, linewidth=1, marker=marker, label="Treat all")
        panel.axhline(0, color="#333333", linewidth=0.8, label="Treat none")
        # The axis holds all of the model's lines. Treating all falls without limit, so its line may leave the panel.
        top = np.nanmax([*heights, *curve.treat_all])
        limits = np.nanmin([*(1.1 * heights), -0.1 * top, -0.005]), max(1.1 * top, 0.01)
        panel.set(xlabel="Threshold risk", ylabel="Net benefit", ylim=limits)
    return with_legend(figure, axes)
