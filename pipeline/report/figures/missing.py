"""Patterns of missing cells, and observed against imputed values."""

from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import PercentFormatter

from pipeline.report.figures.style import BLUE, ORANGE, panels, wrap
from pipeline.report.labels import Labels
from pipeline.study.execute import Run

MAX_PREDICTORS = 24
MAX_PANELS = 9
MAX_LEVELS = 5
_COLOURS = {"observed": BLUE, "imputed": ORANGE}


def patterns(run: Run, labels: Labels) -> Figure | None:
    found = run.results["missing"]
    shown = found["patterns"]
    names = [name for name in found["predictors"] if any(name in one["missing"] for one in shown)][:MAX_PREDICTORS]
    if len(names) < 2:
        return None
    figure, (axes,) = panels(height=0.7 + 0.22 * len(names), width=min(2.8 + 0.4 * len(shown), 6.6))
    lacks = np.array([[name in pattern["missing"] for pattern in shown] for name in names])
    for cells, colour, size in (~lacks, "#d5d8dc", 4), (lacks, ORANGE, 9):
        axes.plot(*np.nonzero(cells)[::-1], "s", color=colour, markersize=size)
    axes.set_xticks(range(len(shown)), [f"{pattern['rows']:,}" for pattern in shown], fontsize=7)
    axes.set_yticks(range(len(names)), [wrap(labels.name(name), 30, 1) for name in names])
    axes.set(xlim=(-0.5, len(shown) - 0.5), ylim=(len(names) - 0.5, -0.5), xlabel="Rows with the pattern")
    axes.tick_params(length=0)
    axes.spines[:].set_visible(False)
    return figure


def imputed(run: Run, labels: Labels) -> Figure | None:
    found = run.results["missing"]
    names = [name for name in found["predictors"] if name in found["values"]][:MAX_PANELS]
    if not names:
        return None
    figure, axes = panels(len(names), 3, 1.35, width=min(3.3 * len(names), 6.6))
    for panel, name in zip(axes, names, strict=True):
        values = found["values"][name]
        (_draw_shares if "shares" in values["observed"] else _draw_spread)(panel, values)
        panel.set_title(wrap(labels.with_unit(name), 22))
        panel.tick_params(axis="y", length=0)
    return figure


def _draw_spread(axes: Axes, values: dict[str, Any]) -> None:
    for place, (kind, colour) in enumerate(_COLOURS.items()):
        one = values[kind]
        axes.hlines([place] * 2, [one["p05"], one["q1"]], [one["p95"], one["q3"]], color=colour, linewidths=[1.2, 7])
        axes.plot(one["median"], place, "o", color="white", markeredgecolor=colour)
    axes.set_yticks([0, 1], [kind.capitalize() for kind in _COLOURS])
    axes.set_ylim(1.6, -0.6)


def _draw_shares(axes: Axes, values: dict[str, Any]) -> None:
    observed = values["observed"]["shares"]
    commonest = sorted(observed, key=observed.get, reverse=True)[:MAX_LEVELS]
    levels = [level for level in observed if level in commonest]
    for shift, (kind, colour) in zip((-0.2, 0.2), _COLOURS.items(), strict=True):
        axes.barh(np.arange(len(levels)) + shift, [values[kind]["shares"][one] for one in levels], 0.38, color=colour)
    axes.set_yticks(range(len(levels)), [wrap(level, 12, 1) for level in levels])
    axes.set_ylim(len(levels) - 0.4, -0.6)
    axes.xaxis.set_major_formatter(PercentFormatter(1, decimals=0))
