"""The course of a search, and the best subsets that it found."""

from collections.abc import Mapping, Sequence
from typing import Any

from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from pipeline.report.figures.style import BLUE, GREY, ORANGE, panels, wrap
from pipeline.report.labels import Labels
from pipeline.study.execute import Run

_CRITERIA = {"aic": "AIC", "bic": "BIC", "adj_r2": "Adjusted R²", "cp": "Mallows's Cp"}
MAX_TERMS = 50


def by_size(run: Run, labels: Labels, model: str) -> Figure | None:
    """The criterion of each model that a stepwise search visited, or of the best subset of each size."""
    found = run.results["models"][model]["selection"]
    by = "aic" if found["criterion"] == "p" else found["criterion"]
    models = list(found["best_by_size"].values()) if "best" in found else [found["start"], *found["steps"]]
    if len(models) < 2:
        return None
    figure, (axes,) = panels(height=2.3)
    _plot(axes, models, by, color=BLUE, marker="o", linewidth=1)
    _plot(axes, [found.get("best", models[-1])], by, color=ORANGE, marker="D", markersize=7, linestyle="")
    axes.xaxis.set_major_locator(MaxNLocator(10, integer=True))
    axes.set(xlabel="Terms in the model", ylabel=_CRITERIA[by])
    return figure


def _plot(axes: Axes, models: Sequence[Mapping[str, Any]], by: str, **style: Any) -> None:
    axes.plot([one["size"] for one in models], [one.get(by, float("nan")) for one in models], **style)


def grid(run: Run, labels: Labels, model: str) -> Figure | None:
    found = run.results["models"][model]["selection"]
    subsets = {int(size): one["terms"] for size, one in found["best_by_size"].items() if one["terms"]}
    free = [term for term in found["offered"] if term not in found["forced"]]
    if not free:
        return None
    times = {term: sum(term in terms for terms in subsets.values()) for term in free}
    order = sorted(free, key=lambda term: -times[term])[:MAX_TERMS]
    figure, (axes,) = panels(height=0.7 + 0.19 * len(order))
    axes.hlines(range(len(order)), min(subsets) - 0.5, max(subsets) + 0.5, color=GREY, linewidth=0.3)
    for chosen, colour, marker in ((False, BLUE, "s"), (True, ORANGE, "D")):
        cells = [
            (size, row)
            for size, terms in subsets.items()
            for row, term in enumerate(order)
            if term in terms and (terms == found["best"]["terms"]) == chosen
        ]
        axes.plot([size for size, _ in cells], [row for _, row in cells], marker, color=colour, markersize=5.5)
    axes.set_yticks(range(len(order)), [wrap(labels.name(term), 36, 1) for term in order])
    axes.xaxis.set_major_locator(MaxNLocator(15, integer=True))
    axes.set(xlim=(min(subsets) - 0.5, max(subsets) + 0.5), ylim=(len(order) - 0.4, -0.6), xlabel="Terms in the model")
    axes.tick_params(axis="y", length=0)
    return figure
