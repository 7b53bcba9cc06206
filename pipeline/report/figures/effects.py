"""Effects as forest plots, and each predictor's share of the model's χ²."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.markers import CARETLEFT, CARETRIGHT

from pipeline.effects.contrasts import Effect
from pipeline.models.arrays import Floats
from pipeline.report.contrasts import Scale
from pipeline.report.figures.style import BLUE, GREY, ORANGE, panels, plain_log_ticks, wrap

MAX_ROWS = 60
LINE_HEIGHT = 0.14
"""Of a line of a row's label, in inches."""
# A log axis stops here, or this many times beyond the estimates, so that one wide interval cannot hide the rest.
_RATIO_LIMIT, _REACH = 1e6, 30


class ForestRow(NamedTuple):
    label: str
    effect: Effect | None = None
    """None for a heading."""
    secondary: bool = False


def forest_plot(rows: Sequence[ForestRow], scale: Scale) -> Figure | None:
    if not rows:
        return None
    labels = [row_label(row.label, 46 if row.effect else 42) for row in rows]
    places, height = row_places(labels, 0.24)
    figure, (axes,) = panels(height=0.75 + height)
    estimate, low, high = points = plotted_values([row.effect for row in rows])
    effect_axis(axes, scale, points)
    secondary = np.array([row.secondary for row in rows])
    for chosen, colour, marker in (~secondary, BLUE, "s"), (secondary, ORANGE, "o"):
        draw_intervals(axes, places[chosen], low[chosen], high[chosen], colour)
        axes.plot(estimate[chosen], places[chosen], marker, color=colour)
    label_rows(axes, places, labels, height)
    for text, row in zip(axes.get_yticklabels(), rows, strict=True):
        text.set_fontweight("normal" if row.effect else "bold")
    return figure


def row_label(text: str, width: int = 46) -> str:
    """A label ends with the values that its effect is conditional on, so it has room to be long."""
    return wrap(text, width, 8)


def row_places(labels: Sequence[str], least: float) -> tuple[Floats, float]:
    """The middle of each row and the height of all, in inches. A row is as tall as its label, or `least`."""
    heights = np.maximum([0.1 + LINE_HEIGHT * (label.count("\n") + 1) for label in labels], least)
    return np.cumsum(heights) - heights / 2, float(heights.sum())


def label_rows(axes: Axes, places: Floats, labels: Sequence[str], height: float) -> None:
    axes.set_yticks(places, labels)
    axes.set_ylim(height + 0.03, -0.03)
    axes.tick_params(axis="y", length=0)


def plotted_values(effects: Sequence[Effect | None]) -> Floats:
    """(3, m): the estimates, lower limits and upper limits, as ratios where they are ratios. NaN if absent."""
    values = np.full((3, len(effects)), np.nan)
    for place, effect in enumerate(effects):
        if effect:
            shown = effect.ratio or effect
            ends = np.array([shown.estimate, shown.low, shown.high], float)
            values[:, place] = np.clip(ends, _RATIO_LIMIT**-2, _RATIO_LIMIT**2) if effect.ratio else ends
    return values


def effect_axis(axes: Axes, scale: Scale, values: Floats) -> None:
    """With a rule at no effect. Ratios go on a log axis. `values` are one `plotted_values`, or a stack of them."""
    axes.axvline(float(scale.is_ratio), color=GREY, linewidth=0.8)
    axes.set_xlabel(wrap(scale.title, 50))
    if scale.is_ratio:
        estimates = np.append(values[..., 0, :], 1)
        ratios = np.clip(np.append(values, 1), np.nanmin(estimates) / _REACH, np.nanmax(estimates) * _REACH)
        ratios = np.clip(ratios, 1 / _RATIO_LIMIT, _RATIO_LIMIT)
        limits = np.nanmin(ratios) / 1.1, np.nanmax(ratios) * 1.1
        axes.set(xscale="log", xlim=limits)
        plain_log_ticks(axes.xaxis, *limits)


def draw_intervals(axes: Axes, places: Floats, low: Floats, high: Floats, colour: str, width: float = 1.5) -> None:
    """After `effect_axis`. One that runs off a log axis ends in an arrowhead."""
    axes.hlines(places, low, high, color=colour, linewidth=width)
    if axes.get_xscale() == "log":
        mark_overruns(axes, places, low, high, colour)


def mark_overruns(axes: Axes, places: Floats, low: Floats, high: Floats, colour: str, size: float = 6) -> None:
    left, right = axes.get_xlim()
    for beyond, end, caret in (low < left, left, CARETLEFT), (high > right, right, CARETRIGHT):
        if beyond.any():
            axes.plot([end] * beyond.sum(), places[beyond], marker=caret, ls="", color=colour, ms=size)


def importance_plot(shares: Sequence[tuple[str, float]]) -> Figure | None:
    if len(shares) < 2:
        return None
    labels = [wrap(name, 46) for name, _ in shares]
    places, height = row_places(labels, 0.24)
    figure, (axes,) = panels(height=0.7 + height)
    axes.hlines(places, 0, [100 * share for _, share in shares], color=BLUE, linewidth=7)
    label_rows(axes, places, labels, height)
    axes.set(xlim=(0, None), xlabel="Percentage of the predictors' total χ²")
    return figure
