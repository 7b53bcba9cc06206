"""Effects as a forest plot, and fitted curves."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from pipeline.procedure.curves import Curve
from pipeline.report.figures.style import BLUE, GREY, line_style, panels, plain_log_ticks, wrap
from pipeline.report.labels import Labels
from pipeline.report.numbers import value
from pipeline.study.execute import Run

MAX_ROWS = 40


def forest_plot(rows: Sequence[tuple[str, Mapping[str, Any]]], scale: str) -> Figure:
    """Named estimates with any intervals. Unless the scale is a difference, they are ratios on a log axis."""
    figure, (axes,) = panels(height=0.75 + 0.27 * len(rows))
    estimate, low, high = (np.array([row.get(key, np.nan) for _, row in rows]) for key in ("estimate", "low", "high"))
    places, null = np.arange(len(rows)), float(scale != "difference")
    axes.axvline(null, color=GREY, linewidth=0.8)
    axes.hlines(places, low, high, color=BLUE)
    axes.plot(estimate, places, "s", color=BLUE)
    if null:
        shown = np.clip(np.concatenate([estimate, low, high, [1]]), 1e-6, 1e6)
        ends = np.nanmin(shown) / 1.1, np.nanmax(shown) * 1.1
        axes.set(xscale="log", xlim=ends)
        plain_log_ticks(axes.xaxis, *ends)
    axes.set_yticks(places, [wrap(name, 44) for name, _ in rows])
    axes.set(ylim=(len(rows) - 0.4, -0.6), xlabel=scale.capitalize())
    axes.tick_params(axis="y", length=0)
    return figure


def forest(run: Run, labels: Labels, model: str) -> Figure | None:
    found = run.results["models"][model]
    rows = [(labels.effect(effect), effect.get("ratio", effect)) for effect in found["effects"].values()]
    return forest_plot(rows[:MAX_ROWS], found["effect_scale"]) if rows else None


def curves(run: Run, labels: Labels, model: str) -> Figure | None:
    return _curve_panels(run, labels, [[curve] for curve in run.values[f"curves:{model}"] if not curve.given])


def interactions(run: Run, labels: Labels, model: str) -> Figure | None:
    return _curve_panels(run, labels, [[curve] for curve in run.values[f"curves:{model}"] if curve.given])


def _curve_panels(run: Run, labels: Labels, groups: list[list[Curve]]) -> Figure | None:
    if not groups:
        return None
    figure, axes = panels(len(groups), 3, 1.9, sharey=True)
    for index, (panel, (curve,)) in enumerate(zip(axes, groups, strict=True)):
        _draw_curve(panel, curve, labels)
        panel.tick_params(labelleft=index % 3 == 0)
    names = list(groups[0][0].lines)
    if len(names) > 1:
        handles = axes[0].get_lines()[: len(names)]
        figure.legend(handles, [labels.prediction(name) for name in names], loc="outside upper center", ncols=3)
    figure.supylabel(wrap(labels.prediction(names[0]) if len(names) == 1 else labels.response, 28), fontsize=9)
    return figure


def _draw_curve(axes: Axes, curve: Curve, labels: Labels) -> None:
    discrete = isinstance(curve.grid[0], str) or len(curve.grid) == 2
    for index, line in enumerate(curve.lines.values()):
        style = line_style(index)
        x = (
            np.arange(len(curve.grid)) + 0.1 * (index - (len(curve.lines) - 1) / 2)
            if discrete
            else np.array(curve.grid)
        )
        axes.plot(x, line.estimate, **(style | {"linestyle": "", "marker": "o"} if discrete else style))
        if line.low is not None and line.high is not None:
            if discrete:
                axes.vlines(x, line.low, line.high, color=style["color"])
            else:
                axes.fill_between(x, line.low, line.high, color=style["color"], alpha=0.18, linewidth=0)
    if discrete:
        names = [wrap(value(level), 12, 1) for level in curve.grid]
        slanted: dict[str, Any] = {"rotation": 35, "ha": "right"} if sum(map(len, names)) > 20 else {}
        axes.set_xticks(range(len(names)), names, **slanted)
        axes.set_xlim(-0.6, len(names) - 0.4)
    axes.set_xlabel(wrap(labels.with_unit(curve.predictor)))
    if curve.given:
        axes.set_title(wrap(f"{labels.name(curve.given[0])}: {value(curve.given[1])}"))
