"""The course of a search, and the best subsets that it found."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from pipeline.report.figures.style import BLUE, GREY, ORANGE, panels, wrap
from pipeline.study.estimation import BestSubsets, Criteria, Search


def criterion_by_size(search: Search, by: str, title: str) -> Figure | None:
    """The criterion of each model that a stepwise search visited, or of the best subset of each size."""
    models = [search.path.start, *(step.criteria for step in search.path.steps)] if search.path else []
    chosen = models[-1:]
    if search.subsets:
        models = [subset.criteria for subset in search.subsets.best_by_size.values()]
        chosen = [search.subsets.best.criteria]
    if len(models) < 2:
        return None
    figure, (axes,) = panels(height=2.3)
    _plot(axes, models, by, color=BLUE, marker="o", linewidth=1)
    _plot(axes, chosen, by, color=ORANGE, marker="D", markersize=7, linestyle="")
    axes.xaxis.set_major_locator(MaxNLocator(10, integer=True))
    axes.set(xlabel="Terms in the model", ylabel=title)
    return figure


def _plot(axes: Axes, models: Sequence[Criteria], by: str, **style: Any) -> None:
    axes.plot([model.size for model in models], np.array([model.value(by) for model in models], float), **style)


def subset_grid(subsets: BestSubsets, free_terms: Mapping[str, str]) -> Figure | None:
    """`free_terms` has the label of each term that is not forced."""
    if not free_terms:
        return None
    by_size = {subset.criteria.size: subset.terms for subset in subsets.best_by_size.values() if subset.terms}
    order = sorted(free_terms, key=lambda term: -sum(term in terms for terms in by_size.values()))
    left, right = min(by_size) - 0.5, max(by_size) + 0.5
    figure, (axes,) = panels(height=0.7 + 0.19 * len(order))
    axes.hlines(range(len(order)), left, right, color=GREY, linewidth=0.3)
    for chosen, colour, marker in ((False, BLUE, "s"), (True, ORANGE, "D")):
        cells = [
            (size, row)
            for size, terms in by_size.items()
            for row, term in enumerate(order)
            if term in terms and (terms == subsets.best.terms) == chosen
        ]
        axes.plot([size for size, _ in cells], [row for _, row in cells], marker, color=colour, markersize=5.5)
    axes.set_yticks(range(len(order)), [wrap(free_terms[term], 36, 1) for term in order])
    axes.xaxis.set_major_locator(MaxNLocator(15, integer=True))
    axes.set(xlim=(left, right), ylim=(len(order) - 0.4, -0.6), xlabel="Terms in the model")
    axes.tick_params(axis="y", length=0)
    return figure
