"""Performance in centres or subgroups: forest plots of the metrics, and net benefit."""

from collections.abc import Mapping, Sequence
from typing import Literal, NamedTuple

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from pipeline.models.arrays import Floats
from pipeline.report.figures.decision import draw_default_policies
from pipeline.report.figures.effects import label_rows, mark_overruns, row_places
from pipeline.report.figures.style import (
    BLUE,
    GREY,
    ORANGE,
    line_style,
    panels,
    plain_log_ticks,
    ticks_through_one,
    wrap,
)
from pipeline.responses.metric_names import metric_of, split_horizon
from pipeline.validation.decision import threshold_range
from pipeline.validation.groups import NetBenefit
from pipeline.validation.results import MetricEstimate

MAX_NAMED = 60
"""With more groups than this, a forest plot does not name them."""
_IDEAL = {"slope": 1.0, "oe": 1.0, "intercept": 0.0}
_WIDTH, _UNNAMED_HEIGHT = 7.6, 6.0


class GroupRow(NamedTuple):
    label: str
    metrics: Mapping[str, MetricEstimate]
    role: Literal["group", "heading", "summary", "prediction"] = "group"


def performance_forest(rows: Sequence[GroupRow], titles: Mapping[str, str]) -> Figure:
    """A panel for each metric that has a title. A dotted rule carries the summary's estimate along the panel."""
    roles = np.array([row.role for row in rows])
    labels, is_group = [wrap(row.label, 28, 2) for row in rows], roles == "group"
    places, height = row_places(labels, 0.22)
    if crowded := is_group.sum() > MAX_NAMED and "heading" not in roles:
        heights = np.where(is_group, _UNNAMED_HEIGHT / is_group.sum(), 0.24)
        places, height = heights.cumsum() - heights / 2, float(heights.sum())
    figure, axes = panels(len(titles), len(titles), 0.8 + height, min(_WIDTH, 2.4 + 2.2 * len(titles)))
    for panel, (name, title) in zip(axes, titles.items(), strict=True):
        metrics = (row.metrics.get(name, MetricEstimate(np.nan)) for row in rows)
        values = np.array([[metric.estimate, metric.low, metric.high] for metric in metrics], float).T
        left, right = _axis(panel, name, values)
        estimate, low, high = np.clip(values, left, right)
        for role, colour, marker in ("group", BLUE, "s"), ("summary", "black", "D"), ("prediction", ORANGE, ""):
            own, thin = roles == role, crowded and role == "group"
            panel.hlines(places[own], low[own], high[own], color=colour, linewidth=0.5 if thin else 1.5)
            inside = own & (estimate == values[0])
            panel.plot(estimate[inside], places[inside], marker=marker, ls="", color=colour, ms=1.5 if thin else 4.5)
        mark_overruns(panel, places, values[1], values[2], BLUE, 2 if crowded else 6)
        for value in estimate[(roles == "summary") & np.isfinite(estimate)]:
            panel.axvline(value, color="black", linewidth=0.8, linestyle=":")
        panel.set(xlabel=wrap(title, 24, 3), ylim=(height + 0.03, -0.03), yticks=[])
        panel.spines["left"].set_visible(False)
    named = np.flatnonzero(~is_group | (not crowded))
    label_rows(axes[0], places[named], [labels[index] for index in named], height)
    for text, role in zip(axes[0].get_yticklabels(), roles[named], strict=True):
        text.set_fontweight("bold" if role in ("heading", "summary") else "normal")
    return figure


def _axis(axes: Axes, name: str, values: Floats) -> tuple[float, float]:
    """Its limits hold every estimate and the usual intervals, so that one very wide interval cannot hide the rest."""
    logged, ideal = metric_of(name).scale == "log", _IDEAL.get(split_horizon(name)[0])
    if ideal is not None:
        axes.axvline(ideal, color=GREY, linewidth=0.8)
    scaled = np.log(np.where(values > 0, values, np.nan)) if logged else values
    shown = np.append(scaled[0], [] if ideal is None else [0.0 if logged else ideal])
    shown = shown[np.isfinite(shown)] if np.isfinite(shown).any() else np.zeros(1)
    widths, ends = scaled[2] - scaled[1], np.append(shown, scaled[np.isfinite(scaled)])
    reach = max(np.ptp(shown), 1.5 * np.nanmedian(widths) if np.isfinite(widths).any() else 0.0)
    left, right = max(ends.min(), shown.min() - reach), min(ends.max(), shown.max() + reach)
    margin = 0.06 * (right - left) or 0.1
    left, right = np.exp([left - margin, right + margin]) if logged else (left - margin, right + margin)
    if logged:
        axes.set_xscale("log")
        plain_log_ticks(axes.xaxis, left, right)
    elif ideal:
        ticks_through_one(axes.xaxis, left, right, 4)
    axes.set_xlim(left, right)
    return left, right


def net_benefit_figure(curves: Mapping[str, NetBenefit]) -> Figure:
    """A panel for each group, since each has its own net benefit of treating all."""
    figure, axes = panels(len(curves), 3, 1.9, min(_WIDTH, 1.2 + 2.2 * len(curves)), sharey=True)
    tops, highest = [0.01], threshold_range(next(iter(curves.values())).thresholds)[-1]
    for panel, (title, curve) in zip(axes, curves.items(), strict=True):
        whole = curve.over_range or curve
        panel.plot(whole.thresholds, whole.estimate, label="Model", **line_style(0))
        panel.vlines(curve.thresholds, curve.low, curve.high, color=BLUE, linewidth=0.8)
        panel.plot(curve.thresholds, curve.estimate, "o", color=BLUE, ms=3)
        draw_default_policies(panel, whole.thresholds, whole.treat_all)
        tops += [*whole.estimate, whole.treat_all[0]]
        panel.set_title(wrap(title, 26, 2))
        panel.set_xlim(0, highest)
    heights = np.concatenate([[*curve.estimate, *curve.high] for curve in curves.values()])
    top = np.nanmax([*heights, *tops])
    axes[0].set_ylim(min(1.1 * np.nanmin(heights), -0.1 * top), 1.1 * top)
    figure.supxlabel("Threshold probability", size=9)
    figure.supylabel("Net benefit", size=9)
    figure.legend(*axes[0].get_legend_handles_labels(), loc="outside upper center", ncols=3)
    return figure
