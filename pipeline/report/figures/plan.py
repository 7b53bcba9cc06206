"""The predictors on their own: distributions, correlations and pairs."""

import numpy as np
from matplotlib.figure import Figure
from matplotlib.patches import Rectangle

from pipeline.report.figures.style import GREY, WIDTH, canvas, panels, wrap
from pipeline.report.figures.tiles import Tiles, clipped, page_of
from pipeline.report.labels import Labels
from pipeline.report.numbers import fixed, value
from pipeline.study.execute import Run

_NAMED = 60
_NUMBERED = 14


def distributions(run: Run, labels: Labels, page: str) -> Figure:
    found = run.results["predictors"]
    names = page_of(list(found), page)
    tiles = Tiles([labels.with_unit(name) for name in names])
    for tile, name in enumerate(names):
        if levels := found[name].get("levels"):
            tiles.bars(tile, list(levels.values()), gap=0.1)
            tiles.levels(tile, list(levels), found[name]["distinct"])
        elif histogram := found[name].get("histogram"):
            tiles.bars(tile, histogram["counts"])
            tiles.ends(tile, found[name]["min"], found[name]["max"])
            low, high = histogram["low"], histogram["high"]
            for knot in run.results["design"].get(name, {}).get("knots", ()):
                if low <= knot <= high > low:
                    tiles.mark(tile, (knot - low) / (high - low))
    return tiles.figure()


def correlations(run: Run, labels: Labels) -> Figure:
    found = run.results["correlations"]
    order, size = found["order"], len(found["order"])
    matrix = np.array([[found["spearman"][a][b] for b in order] for a in order])
    side = min(WIDTH, 3.2 + 0.25 * size)
    figure, (axes,) = panels(height=side - 0.7, width=side)
    image = axes.imshow(matrix, cmap="RdBu", vmin=-1, vmax=1, interpolation="none")
    shown = range(0, size, -(-size // _NAMED))
    names = [clipped(labels.name(order[place]), 24) for place in shown]
    fontsize = 8 if size <= 25 else 6.5 if size <= 40 else 5.5
    axes.set_xticks(shown, names, rotation=90, fontsize=fontsize)
    axes.set_yticks(shown, names, fontsize=fontsize)
    axes.tick_params(length=2 if size > _NAMED else 0)
    axes.spines[:].set_visible(False)
    for (row, column), cell in np.ndenumerate(matrix) if size <= _NUMBERED else ():
        if row != column:
            colour = "white" if abs(cell) > 0.6 else "black"
            axes.text(column, row, fixed(cell, 2), ha="center", va="center", fontsize=6.5, color=colour)
    figure.colorbar(image, shrink=0.6, ticks=[-1, -0.5, 0, 0.5, 1])
    return figure


def pairs(run: Run, labels: Labels) -> Figure:
    found, results = run.values["preview:pairs"], run.results
    size, inset = len(found.names), 0.04
    figure, axes = canvas(min(WIDTH, 1.6 * size), (0, max(size, WIDTH / 1.6)), (size, 0))
    for place, name in enumerate(found.names):
        own = results["predictors"][name]
        span = f"{own['distinct']} levels" if "levels" in own else f"{value(own['min'])} to {value(own['max'])}"
        title = wrap(labels.name(name).replace("_", " "), 13, 3)
        axes.text(place + 0.5, place + 0.6, title, ha="center", va="bottom", fontsize=7.5, weight="bold")
        axes.text(place + 0.5, place + 0.66, span, ha="center", va="top", fontsize=6.5, color="#555555")
    for (row, column), counts in found.counts.items():
        left, top, side = column + inset, row + inset, 1 - 2 * inset
        shade = np.ma.masked_equal(np.sqrt(counts / max(counts.max(), 1)), 0)
        extent = (left, left + side, top + side, top)
        style = {"cmap": "Blues", "vmin": -0.3, "vmax": 1, "interpolation": "none", "aspect": "auto"}
        axes.imshow(shade, origin="lower", extent=extent, **style)  # type: ignore[arg-type]
        axes.add_artist(Rectangle((left, top), side, side, fill=False, edgecolor=GREY, linewidth=0.5))
        correlation = results["correlations"]["spearman"][found.names[row]][found.names[column]]
        axes.text(row + 0.5, column + 0.5, fixed(correlation, 2), ha="center", va="center")
    return figure
