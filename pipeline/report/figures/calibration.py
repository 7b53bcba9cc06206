"""Calibration curves."""

from collections.abc import Callable, Mapping
from itertools import islice
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from pipeline.report.figures.style import BLUE, GREEN, GREY, ORANGE, WIDTH, panels, wrap
from pipeline.report.labels import Labels
from pipeline.study.execute import Run

Curves = Mapping[str, Mapping[str, Any]]

MAX_PANELS = 9
_LINES = {
    "apparent": ("Apparent", ORANGE, ":"),
    "cross_validated": ("Cross-validated", GREEN, "--"),
    "corrected": ("Corrected for optimism", BLUE, "-"),
    "observed": ("Observed", BLUE, "-"),
}


def comparison_panels(
    found: Curves, labels: Labels, along: str, references: Callable[[Axes, Mapping[str, Any]], None]
) -> Figure:
    """A panel for each target, with its apparent and validated curves over what `references` draws."""
    shown = dict(islice(found.items(), MAX_PANELS))
    single = len(shown) == 1
    figure, axes = panels(len(shown), 2 if len(shown) == 4 else 3, 3.4 if single else 2.8, 4.6 if single else WIDTH)
    for panel, (target, curve) in zip(axes, shown.items(), strict=True):
        x = curve[along]
        if "low" in curve:
            panel.fill_between(x, *np.array([curve["low"], curve["high"]], float), color=BLUE, alpha=0.15, linewidth=0)
        for key, (name, colour, dashes) in _LINES.items():
            if key in curve:
                marker = "o" if len(x) < 12 else ""
                panel.plot(x, np.array(curve[key], float), color=colour, linestyle=dashes, marker=marker, label=name)
        references(panel, curve)
        panel.set_title(wrap(labels.prediction(target), 50 if single else 30))
    figure.legend(*axes[0].get_legend_handles_labels(), loc="outside lower center", ncols=2 if single else 5)
    return figure


def _diagonal(axes: Axes, curve: Mapping[str, Any]) -> None:
    axes.plot(curve["predicted"], curve["predicted"], color=GREY, linewidth=0.8, label="Ideal", zorder=1)
    axes.set(xlabel="Predicted", ylabel="Observed")


def internal(run: Run, labels: Labels, model: str) -> Figure | None:
    found = run.results["models"][model]
    if not (found["terms"] and found["calibration"]):
        return None
    return comparison_panels(found["calibration"], labels, "predicted", _diagonal)


def external(run: Run, labels: Labels, model: str, table: str) -> Figure | None:
    found = run.results["models"][model]
    if not (found["terms"] and found["external"][table]["calibration"]):
        return None
    return comparison_panels(found["external"][table]["calibration"], labels, "predicted", _diagonal)
