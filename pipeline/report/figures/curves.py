"""Fitted curves, over the distribution of the data."""

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from pipeline.effects.curves import Curve
from pipeline.report.figures.style import GREY, WIDTH, line_style, panels, wrap
from pipeline.report.findings import is_finding
from pipeline.report.labels import Labels
from pipeline.report.numbers import value
from pipeline.study.execute import Run

_COLUMNS = 3
_MAX_PANELS = 18
_MAX_LEVEL_NAMES = 15


def main(run: Run, labels: Labels, model: str) -> Figure | None:
    found = run.values[f"curves:{model}"]
    return _panels(run, labels, [curve for curve in found if not curve.given and is_finding(run, curve.predictor)])


def interactions(run: Run, labels: Labels, model: str) -> Figure | None:
    found = [curve for curve in run.values[f"curves:{model}"] if curve.given]
    return _panels(run, labels, [curve for curve in found if is_finding(run, f"{curve.predictor}:{curve.given[0]}")])


def _panels(run: Run, labels: Labels, curves: list[Curve]) -> Figure | None:
    if not (curves := curves[:_MAX_PANELS]) or not curves[0].lines:
        return None
    columns = 2 if len(curves) == 4 else _COLUMNS
    figure, axes = panels(
        len(curves), columns, 2.5 if len(curves) <= columns else 1.9, WIDTH if curves[1:] else 4, sharey=True
    )
    frame, names = run.values["reduced"].frame, list(curves[0].lines)
    for index, (panel, curve) in enumerate(zip(axes, curves, strict=True)):
        _draw(panel, curve, labels, 27 if len(curves) > 2 and columns == _COLUMNS else 44)
        rows = (
            frame[curve.given[0]] == curve.given[1] if curve.given and isinstance(curve.given[1], str) else slice(None)
        )
        _distribution(panel, curve, frame[curve.predictor][rows])
        panel.tick_params(labelleft=index % columns == 0)
    low, high = axes[0].get_ylim()
    axes[0].set_ylim(low - 0.12 * (high - low), high)
    if len(names) > 1:
        handles = axes[0].get_lines()[: len(names)]
        figure.legend(
            handles, [wrap(labels.prediction(name), 32, 1) for name in names], loc="outside upper center", ncols=3
        )
    name = labels.prediction(names[0]) if len(names) == 1 else "Risk" if names[0].startswith("risk") else "Probability"
    figure.supylabel(wrap(name, 34 if len(curves) <= columns else 55), fontsize=9, multialignment="center")
    return figure


def _discrete(curve: Curve) -> bool:
    return isinstance(curve.grid[0], str) or len(curve.grid) == 2


def _draw(axes: Axes, curve: Curve, labels: Labels, characters: int) -> None:
    """`characters` is about how many fit across the panel."""
    discrete = _discrete(curve)
    for index, line in enumerate(curve.lines.values()):
        style, nudge = line_style(index), 0.1 * (index - (len(curve.lines) - 1) / 2)
        x = np.arange(len(curve.grid)) + nudge if discrete else np.array(curve.grid)
        axes.plot(x, line.estimate, **(style | {"linestyle": "", "marker": "o"} if discrete else style))
        if line.low is not None and line.high is not None:
            if discrete:
                axes.vlines(x, line.low, line.high, color=style["color"])
            else:
                axes.fill_between(x, line.low, line.high, color=style["color"], alpha=0.18, linewidth=0)
    if discrete:
        ticks = range(0, len(curve.grid), -(-len(curve.grid) // _MAX_LEVEL_NAMES))
        names, room = [value(curve.grid[tick]) for tick in ticks], characters // len(ticks)
        if max(len(word) for name in names for word in name.split()) <= room:
            axes.set_xticks(ticks, [wrap(name, room, 3) for name in names])
        else:
            axes.set_xticks(ticks, list(map(_short, names)), rotation=35, ha="right")
        axes.set_xlim(-0.6, len(curve.grid) - 0.4)
    axes.set_xlabel(wrap(labels.with_unit(curve.predictor), 28))
    if curve.given:
        axes.set_title(wrap(f"{labels.name(curve.given[0])}: {value(curve.given[1])}", 28))


def _short(text: str) -> str:
    return text if len(text) <= 18 else text[:17] + "…"


def _distribution(axes: Axes, curve: Curve, values: pd.Series) -> None:
    """Grey bars along the foot of the panel."""
    if _discrete(curve):
        places, counts = np.arange(len(curve.grid)), values.value_counts().reindex(curve.grid).fillna(0).to_numpy()
    else:
        counts, edges = np.histogram(values.dropna(), 36, (float(curve.grid[0]), float(curve.grid[-1])))
        places = (edges[1:] + edges[:-1]) / 2
    heights, width = 0.1 * counts / max(counts.max(), 1), 6 if _discrete(curve) else 2
    # The bars are in the axes' own height, and must not stretch its scale.
    limits = axes.dataLim.frozen()
    axes.vlines(places, 0, heights, color=GREY, linewidth=width, alpha=0.6, transform=axes.get_xaxis_transform())
    axes.dataLim.set(limits)
