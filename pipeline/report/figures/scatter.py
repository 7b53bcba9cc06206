"""Points, means, lines and smooths, as every scatter plot of the response draws them."""

import numpy as np
from matplotlib.axes import Axes

from pipeline.diagnostics.scatter import Scatter
from pipeline.report.figures.style import GREY, ORANGE, PALETTE

DARK = PALETTE[-1]
_GOLDEN_RATIO = (5**0.5 - 1) / 2


def draw_scatter(axes: Axes, scatter: Scatter, *, jitter: bool = False, colour: str = DARK, size: float = 4) -> None:
    """`jitter` spreads a level's points sideways. `colour` is that of the means."""
    if scatter.points is not None:
        x, y = scatter.points
        spread = 0.5 * (np.arange(len(x)) * _GOLDEN_RATIO % 1 - 0.5) if jitter else 0
        axes.plot(x + spread, y, ".", color=GREY, markersize=size, markeredgewidth=0, alpha=0.6, zorder=1)
    if scatter.means is not None:
        axes.plot(*scatter.means, "o", color=colour, markersize=size, markerfacecolor="white", zorder=3)
    if scatter.line is not None:
        axes.plot(*scatter.line, color=DARK, linewidth=1)
    if scatter.smooth is not None:
        axes.plot(*scatter.smooth, color=ORANGE, linestyle="--", zorder=2.5)
