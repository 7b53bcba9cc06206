"""Calibration curves."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from matplotlib.figure import Figure

from pipeline.report.figures.style import BLUE, GREEN, GREY, ORANGE, WIDTH, panels, wrap
from pipeline.report.labels import Labels
from pipeline.study.execute import Run

_LINES = {
    "apparent": ("Apparent", ORANGE, ":"),
    "cross_validated": ("Cross-validated", GREEN, "--"),
    "corrected": ("Corrected for optimism", BLUE, "-"),
    "observed": ("Observed", BLUE, "-"),
}


def calibration_panels(found: Mapping[str, Mapping[str, Any]], labels: Labels) -> Figure:
    single = len(found) == 1
    figure, axes = panels(len(found), 3, 3.4 if single else 2.7, 4.4 if single else WIDTH)
    for panel, (target, curve) in zip(axes, found.items(), strict=True):
        predicted = curve["predicted"]
        panel.plot(predicted, predicted, color=GREY, linewidth=0.8, label="Ideal")
        if "low" in curve:
            low, high = np.array([curve["low"], curve["high"]], float)
            panel.fill_between(predicted, low, high, color=BLUE, alpha=0.15, linewidth=0)
        for key, (name, colour, dashes) in _LINES.items():
            if key in curve:
                panel.plot(predicted, np.array(curve[key], float), color=colour, linestyle=dashes, label=name)
        panel.set(title=wrap(labels.prediction(target), 50 if single else 30), xlabel="Predicted", ylabel="Observed")
    figure.legend(*axes[0].get_legend_handles_labels(), loc="outside lower center", ncols=2 if single else 4)
    return figure


def internal(run: Run, labels: Labels, model: str) -> Figure:
    return calibration_panels(run.results["models"][model]["calibration"], labels)
