"""The checks of a model's assumptions, as one figure."""

from collections.abc import Mapping
from typing import Any

from matplotlib.axes import Axes
from matplotlib.figure import Figure

from pipeline.diagnostics.collinearity import PROBLEM
from pipeline.diagnostics.results import Panel
from pipeline.report.figures.style import BLUE, GREY, ORANGE, WIDTH, panels, wrap
from pipeline.report.labels import Labels
from pipeline.study.execute import Run

# Each kind of panel's title, x axis and y axis.
_TEXT = {
    "residuals": ("Residuals", "Fitted value", "Standardised residual"),
    "quantile_residuals": ("Residuals", "Linear predictor (centred)", "Quantile residual"),
    "binned": ("Binned residuals", "Predicted probability", "Observed − predicted"),
    "martingale": ("Binned residuals", "Linear predictor (centred)", "Martingale residual"),
    "scale_location": ("Scale and location", "Fitted value", "√|residual|"),
    "qq": ("Normal Q-Q", "Normal quantile", "Residual"),
    "simulated": ("Observed and simulated", "", "Share of rows"),
    "dispersion": ("Dispersion", "Fitted mean", "Variance"),
    "leverage": ("Influence", "Leverage", "Cook's distance"),
    "influence": ("Influence", "Row", "Cook's distance"),
    "hazards": ("Proportional hazards", "Time", "Log HR less its average"),
    "odds": ("Proportional odds", "Cut point", "Log OR less its average"),
}
_MANY_POINTS = 40
_LOWEST = 6


def checks(run: Run, labels: Labels, model: str) -> Figure | None:
    found: list[Panel] = [panel for check in run.values[f"checks:{model}"].checks.values() for panel in check.panels]
    inflated = run.results["models"][model].get("collinearity", {})
    count = len(found) + (len(inflated) > 1)
    if not count:
        return None
    figure, axes = panels(count, 2 if count == 4 else 3, 2.15, WIDTH if count > 1 else WIDTH / 2)
    for one, panel in zip(axes, found, strict=False):
        _draw(one, panel)
        _label(one, panel, run, labels)
    if count > len(found):
        _draw_tolerance(axes[-1], inflated, labels)
    return figure


def _draw_tolerance(axes: Axes, inflated: Mapping[str, Any], labels: Labels) -> None:
    terms = sorted(inflated, key=lambda term: inflated[term]["tolerance"]["estimate"])[:_LOWEST]
    estimate, low, high = ([inflated[term]["tolerance"][key] for term in terms] for key in ("estimate", "low", "high"))
    places = range(len(terms))
    axes.axvline(PROBLEM, color=GREY, linewidth=1, linestyle="--")
    axes.hlines(places, low, high, color=BLUE)
    axes.plot(estimate, places, "o", color=BLUE, markersize=3.5)
    # Names go over the points, since a column of them would narrow every panel.
    for place, term in enumerate(terms):
        axes.text(0.03, place - 0.2, wrap(labels.name(term), 28, 1), fontsize=7, in_layout=False)
    title = "Collinearity" if len(terms) == len(inflated) else f"Collinearity: worst {len(terms)}"
    axes.set(title=title, xlabel="Tolerance", xlim=(0, 1.03), ylim=(len(terms) - 0.6, -0.8), yticks=[])


def _draw(axes: Axes, panel: Panel) -> None:
    if panel.band is not None:
        axes.fill_between(*panel.band, color=GREY, alpha=0.25, linewidth=0)
    if panel.reference is not None:
        axes.plot(*panel.reference, color=GREY, linewidth=1)
    if panel.points.shape[1] > _MANY_POINTS:
        axes.plot(*panel.points, ".", color=BLUE, markersize=4, markeredgewidth=0, alpha=0.55)
    else:
        axes.plot(*panel.points, "o", color=BLUE, markersize=3.5)
    if panel.trend is not None:
        axes.plot(*panel.trend, color=ORANGE)


def _label(axes: Axes, panel: Panel, run: Run, labels: Labels) -> None:
    title, across, up = _TEXT[panel.kind]
    response = run.spec.response
    if panel.kind == "simulated":
        across = f"{response.transform}({labels.response})" if response.transform else labels.response
    elif panel.kind == "hazards" and response.unit:
        across = f"Time ({response.unit})"
    elif panel.kind == "odds":
        levels = run.values["outcome"].levels
        names = [wrap(f"≥{_short(levels[int(level)])}", 12, 1) for level in panel.points[0]]
        axes.set_xticks(panel.points[0], names, rotation=35 if sum(map(len, names)) > 16 else 0)
    if panel.about:
        title += "\n" + wrap(panel.about if panel.kind == "binned" else labels.name(panel.about), 26, 1)
    axes.set(title=title, xlabel=wrap(across), ylabel=up)


def _short(level: str) -> str:
    try:
        return f"{float(level):.4g}"
    except ValueError:
        return level
