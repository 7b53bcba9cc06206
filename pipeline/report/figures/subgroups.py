"""An exposure's effect in subgroups, as a forest plot with its numbers beside it."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import FixedLocator, MaxNLocator
from matplotlib.transforms import blended_transform_factory

from pipeline.effects.contrasts import Effect
from pipeline.report.contrasts import Scale
from pipeline.report.figures.effects import LINE_HEIGHT, draw_intervals, effect_axis, plotted_values, row_places
from pipeline.report.figures.style import BLUE, GREY, wrap
from pipeline.report.numbers import effect, value

# In inches, from the figure's left edge or its foot.
_WIDTH, _FOOT = 8.0, 0.62
_COUNTS, _PLOT, _EFFECT, _P = (2.75, 3.75), (3.95, 5.7), 7.15, 7.95
# The mean width of a character of a number, in inches.
_CHARACTER = 0.06


class SubgroupRow(NamedTuple):
    label: str
    counts: Sequence[str] = ()
    effect: Effect | None = None
    p: str = ""
    heading: bool = False


def subgroup_forest(rows: Sequence[SubgroupRow], count_titles: Sequence[str], scale: Scale) -> Figure:
    """A heading with an effect is that of all rows, and a dotted rule carries it down the plot."""
    labels = [wrap(row.label, 36 if row.heading and not row.counts else 24, 3) for row in rows]
    titles = [wrap(title, 14, 4) for title in count_titles]
    places, height = row_places(labels, 0.22)
    head = 0.12 + LINE_HEIGHT * max(2, *(title.count("\n") + 1 for title in titles))
    figure = Figure(figsize=(_WIDTH, total := _FOOT + height + head))
    texts = [effect(row.effect) if row.effect else "" if row.heading else "not estimated" for row in rows]
    right = np.clip(_EFFECT - 0.1 - _CHARACTER * max(map(len, texts)), _PLOT[0] + 1, _PLOT[1])
    axes = figure.add_axes((_PLOT[0] / _WIDTH, _FOOT / total, (right - _PLOT[0]) / _WIDTH, height / total))
    estimate, low, high = points = plotted_values([row.effect for row in rows])
    axes.xaxis.set_major_locator(MaxNLocator(4))
    effect_axis(axes, scale, points)
    _thin_ticks(axes)
    draw_intervals(axes, places, low, high, BLUE)
    overall = np.array([row.heading for row in rows])
    axes.plot(estimate[~overall], places[~overall], "s", color=BLUE)
    axes.plot(estimate[overall], places[overall], "D", color=BLUE)
    for at in estimate[overall & np.isfinite(estimate)]:
        axes.axvline(at, color=GREY, linewidth=0.8, linestyle=":")
    axes.set(ylim=(height, 0), yticks=[])
    axes.spines["left"].set_visible(False)
    beside = blended_transform_factory(figure.transFigure, axes.transData)

    def write(x: float, y: float, text: str, align: str = "right", *, bold: bool = False, va: str = "center") -> None:
        weight = "bold" if bold else "normal"
        figure.text(x / _WIDTH, y, text, transform=beside, ha=align, va=va, size=8, weight=weight)

    columns = (*_COUNTS[: len(titles)], _EFFECT, _P)
    for x, title in zip(columns, [*titles, "Effect\n(95% CI)", "p for\ninteraction"], strict=True):
        write(x, -0.04, title, va="bottom")
    for row, label, shown, y in zip(rows, labels, texts, places, strict=True):
        write(0.05 if row.heading else 0.17, y, label, "left", bold=row.heading)
        for x, text in (*zip(_COUNTS, row.counts, strict=False), (_EFFECT, shown), (_P, row.p)):
            if text:
                write(x, y, text)
    return figure


def _thin_ticks(axes: Axes) -> None:
    """The plot is narrow, so a ratio's tick is dropped if its label would touch one nearer to no effect."""
    if axes.get_xscale() != "log":
        return
    low, high = axes.get_xlim()
    inches = axes.get_position().width * _WIDTH / np.log(high / low)
    kept: list[float] = []
    for tick in sorted((tick for tick in axes.get_xticks() if low <= tick <= high), key=lambda tick: abs(np.log(tick))):
        room = (inches * abs(np.log(tick / other)) - _CHARACTER * len(value(tick) + value(other)) / 2 for other in kept)
        if all(gap > _CHARACTER for gap in room):
            kept.append(tick)
    axes.xaxis.set_major_locator(FixedLocator(sorted(kept)))
