"""The models' effects side by side."""

from collections.abc import Mapping, Sequence

import numpy as np
from matplotlib.figure import Figure

from pipeline.effects.contrasts import Effect
from pipeline.report.contrasts import Scale
from pipeline.report.figures.effects import (
    draw_intervals,
    effect_axis,
    label_rows,
    plotted_values,
    row_label,
    row_places,
)
from pipeline.report.figures.style import PALETTE, panels, wrap

_MARKERS = "soD^vP"
MAX_MODELS = len(_MARKERS)
MAX_CONTRASTS = 24


def comparison_plot(
    contrasts: Sequence[tuple[str, Mapping[str, Effect]]], models: Sequence[str], scale: Scale
) -> Figure | None:
    """Each contrast has a label, and its effect in the models that have it."""
    if not contrasts:
        return None
    labels, row_height = [row_label(label) for label, _ in contrasts], 0.16 + 0.09 * len(models)
    places, height = row_places(labels, row_height)
    figure, (axes,) = panels(height=1 + height)
    values = np.array([plotted_values([effects.get(model) for _, effects in contrasts]) for model in models])
    effect_axis(axes, scale, values)
    markers = []
    for index, (estimate, low, high) in enumerate(values):
        shifted = places + 0.7 * row_height * ((index + 0.5) / len(models) - 0.5)
        draw_intervals(axes, shifted, low, high, PALETTE[index], 1.2)
        markers += axes.plot(estimate, shifted, _MARKERS[index], color=PALETTE[index], markersize=4)
    label_rows(axes, places, labels, height)
    figure.legend(markers, [wrap(model, 24) for model in models], loc="outside upper center", ncols=3)
    return figure
