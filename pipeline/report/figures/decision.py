"""Decision curves."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from matplotlib.figure import Figure

from pipeline.report.figures.calibration import comparison_panels
from pipeline.report.figures.style import GREY
from pipeline.report.labels import Labels
from pipeline.study.execute import Run


def _panels(found: Mapping[str, Mapping[str, Any]], labels: Labels) -> Figure:
    def references(axes: Any, curve: Mapping[str, Any]) -> None:
        marker = "_" if len(curve["thresholds"]) == 1 else ""
        axes.plot(curve["thresholds"], curve["treat_all"], color=GREY, linewidth=1, marker=marker, label="Treat all")
        axes.axhline(0, color="#333333", linewidth=0.8, label="Treat none")
        top = max(np.nanmax(np.array(values, float)) for key, values in curve.items() if key != "thresholds")
        least = np.nanmin(np.array(curve.get("low", [0]), float))
        axes.set(
            xlabel="Threshold risk", ylabel="Net benefit", ylim=(min(-0.1 * top, least, -0.005), max(1.1 * top, 0.01))
        )

    return comparison_panels(found, labels, "thresholds", references)


def internal(run: Run, labels: Labels, model: str) -> Figure:
    return _panels(run.results["models"][model]["decision"], labels)


def external(run: Run, labels: Labels, model: str, table: str) -> Figure:
    return _panels(run.results["models"][model]["external"][table]["decision"], labels)
