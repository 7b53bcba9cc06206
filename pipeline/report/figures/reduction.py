"""What each reduction step found."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator, PercentFormatter

from pipeline.report.figures.style import BLUE, GREY, ORANGE, PALETTE, WIDTH, panels
from pipeline.report.figures.tiles import Tiles, clipped, page_of
from pipeline.report.labels import Labels
from pipeline.report.numbers import fixed
from pipeline.steps.reduction.cluster import leaf_order
from pipeline.study.execute import Run

MAX_ROWS = 50
MAX_LEAVES = 250
MAX_SCORES = 10
_MARGIN = 0.55


def _named_rows(names: Sequence[str], xlabel: str, right: float = 0.2) -> tuple[Figure, Axes]:
    """A row for each name, from the top. The layout is fixed, since measuring hundreds of ticks is slow."""
    named = len(names) <= MAX_LEAVES
    texts = [clipped(name, 36) for name in names] if named else []
    height = (len(names) * (0.17 if len(names) <= 40 else 0.125) if named else 8) + 0.3 + _MARGIN
    left = 0.3 + 0.062 * max(map(len, texts), default=0)
    figure = Figure(figsize=(WIDTH, height))
    box = (left / WIDTH, _MARGIN / height, (WIDTH - left - right) / WIDTH, 1 - (_MARGIN + 0.3) / height)
    axes = figure.add_axes(box, ylim=(len(names) - 0.5, -0.5), yticks=[], xlabel=xlabel)
    for row, text in enumerate(texts):
        axes.text(-0.012, row, text, transform=axes.get_yaxis_transform(), ha="right", va="center", fontsize=7.5)
    axes.spines["left"].set_visible(False)
    return figure, axes


def _dots(names: Sequence[str], series: Mapping[str, Sequence[float]], xlabel: str) -> tuple[Figure, Axes]:
    figure, axes = _named_rows(names, xlabel)
    axes.hlines(range(len(names)), 0, 1, color="#e3e5e8", linewidth=0.6)
    for (label, values), colour, marker in zip(series.items(), PALETTE, "oX", strict=False):
        axes.plot(values, range(len(names)), marker, color=colour, label=label, clip_on=False)
    axes.set_xlim(0, 1)
    axes.legend(loc="lower left", bbox_to_anchor=(0, 1), ncols=2, borderaxespad=0)
    return figure, axes


def redundancy(run: Run, labels: Labels, step: str) -> Figure:
    found = run.results["reduction"][step]
    r2, removed = found["r2"], set(found["removed"])
    names = sorted(r2, key=lambda name: -r2[name])[:MAX_ROWS]
    series = {
        label: [r2[name] if (name in removed) == gone else np.nan for name in names]
        for label, gone in (("Kept", False), ("Redundant", True))
    }
    figure, axes = _dots(list(map(labels.name, names)), series, "R² from all the other predictors")
    axes.axvline(found["threshold"], color=GREY, linestyle="--", linewidth=0.8)
    return figure


def oblique(run: Run, labels: Labels, step: str) -> Figure:
    found = run.results["reduction"][step]
    members = [(number, name) for number, cluster in enumerate(found["clusters"], 1) for name in cluster][:MAX_LEAVES]
    series = {
        label: [found[key][name] for _, name in members]
        for label, key in (("Its own cluster", "r2_own"), ("The next closest", "r2_next"))
    }
    names = [f"{labels.name(name)} ({number})" for number, name in members]
    figure, axes = _dots(names, series, "R² with a cluster's first component")
    borders = np.flatnonzero(np.diff([number for number, _ in members])) + 0.5
    axes.hlines(borders, 0, 1, color=GREY, linewidth=0.6)
    return figure


def dendrogram(run: Run, labels: Labels, step: str) -> Figure:
    found = run.results["reduction"][step]
    names, merges, heights = found["columns"], found["merges"], found["heights"]
    order = leaf_order(merges)
    figure, axes = _named_rows([labels.name(names[leaf]) for leaf in order], "Height: 1 − similarity")
    cluster_of = {name: number for number, members in enumerate(found.get("clusters", ())) for name in members}
    shared = (cluster_of[names[leaf]] for leaf in order if cluster_of)
    several = dict.fromkeys(number for number in shared if len(found["clusters"][number]) > 1)
    tint = {number: PALETTE[place % 4] for place, number in enumerate(several)}
    rows = np.argsort(order).tolist()
    tips = [(0.0, row, tint.get(cluster_of.get(name, -1), BLUE)) for name, row in zip(names, rows, strict=True)]
    joined = len(names) - len(found["clusters"]) if cluster_of else len(merges)
    forks, colours = [], []
    for number, ((left, right), height) in enumerate(zip(merges, heights, strict=True)):
        (x0, y0, colour), (x1, y1, _) = tips[left], tips[right]
        forks.append([(x0, y0), (height, y0), (height, y1), (x1, y1)])
        colours.append(colour if number < joined else GREY)
        tips.append((height, (y0 + y1) / 2, colour))
    axes.add_collection(LineCollection(forks, colors=colours, linewidths=1.1), autolim=False)
    if joined < len(merges):
        axes.axvline(np.mean([0, *heights][joined : joined + 2]), color="#333333", linestyle="--", linewidth=0.8)
    axes.set_xlim(0, max(1, *heights) * 1.02)
    axes.tick_params(top=len(names) > 40, labeltop=len(names) > 40)
    return figure


def scree(run: Run, _labels: Labels, step: str) -> Figure:
    found = run.results["reduction"][step]
    kept = len(found["loadings"])
    shares = np.array(found["proportion"][: min(max(20, kept + 5), 100)])
    numbers = np.arange(1, len(shares) + 1)
    figure, (axes,) = panels(height=2.3)
    axes.bar(numbers, shares, color=[BLUE if number <= kept else "#c5c9cf" for number in numbers])
    axes.plot(numbers, shares.cumsum(), "o-", color=ORANGE, markersize=3, label="Cumulative", clip_on=False)
    axes.set(xlabel="Component", ylabel="Share of the variance", ylim=(0, 1))
    axes.xaxis.set_major_locator(MaxNLocator(20, integer=True, min_n_ticks=1))
    axes.set_xlim(0.4, len(shares) + 0.6)
    axes.yaxis.set_major_formatter(PercentFormatter(1, decimals=0))
    axes.legend(loc="center right")
    return figure


def loadings(run: Run, labels: Labels, step: str) -> Figure:
    found = run.results["reduction"][step]
    scores = list(found["loadings"].values())[:MAX_SCORES]
    columns = list(scores[0])
    matrix = np.array([[score[column] for score in scores] for column in columns])
    rows = np.sort(np.argsort(-np.abs(matrix).max(axis=1), kind="stable")[:MAX_ROWS])
    names = [_column_label(columns[row], found["columns"], labels) for row in rows]
    figure, axes = _named_rows(names, "Component", right=max(0.2, 3.6 - 0.6 * len(scores)))
    limit = np.abs(matrix).max()
    axes.imshow(matrix[rows], cmap="RdBu", vmin=-limit, vmax=limit, interpolation="none", aspect="auto")
    for (row, column), cell in np.ndenumerate(matrix[rows]):
        if cell:
            colour = "white" if abs(cell) > 0.6 * limit else "black"
            axes.text(column, row, fixed(cell, 2), ha="center", va="center", fontsize=7, color=colour)
    axes.set_xticks(range(len(scores)), [str(number + 1) for number in range(len(scores))])
    return figure


def _column_label(column: str, predictors: Sequence[str], labels: Labels) -> str:
    if column in predictors:
        return labels.name(column)
    factor = max((name for name in predictors if column.startswith(f"{name}=")), key=len)
    return f"{labels.name(factor)}: {column[len(factor) + 1 :]}"


def transformations(run: Run, labels: Labels, step: str, page: str) -> Figure:
    curves: dict[str, Any] = run.results["reduction"][step]["transformations"]
    names = page_of(list(curves), page)
    tiles = Tiles([labels.with_unit(name) for name in names])
    for tile, name in enumerate(names):
        x, y = curves[name]["x"], np.array(curves[name]["y"])
        heights = 0.06 + 0.94 * (y - y.min()) / (np.ptp(y) or 1)
        if isinstance(x[0], str):
            for place, height in enumerate(heights):
                tiles.line(tile, (place + np.array([0.2, 0.8])) / len(x), [height, height])
            tiles.levels(tile, x, len(x))
        else:
            tiles.line(tile, (np.array(x) - x[0]) / ((x[-1] - x[0]) or 1), heights)
            tiles.ends(tile, x[0], x[-1])
    return tiles.figure()
