"""Effects as forest plots, and each predictor's share of the model's χ²."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from matplotlib.figure import Figure

from pipeline.report.figures.style import BLUE, GREY, ORANGE, panels, plain_log_ticks, wrap
from pipeline.report.findings import chi2_shares, is_finding, variant_effects
from pipeline.report.labels import Labels
from pipeline.study.execute import Run

MAX_ROWS = 40

Row = tuple[str, Mapping[str, Any] | None, bool]
"""A name, an effect (None for a heading), and whether it is drawn as secondary."""


def forest_plot(rows: Sequence[Row], scale: str) -> Figure | None:
    """Unless the scale is a difference, effects are drawn as ratios on a log axis."""
    if not (rows := rows[:MAX_ROWS]):
        return None
    figure, (axes,) = panels(height=0.75 + 0.28 * len(rows))
    drawn: list[Mapping[str, Any]] = [effect.get("ratio", effect) if effect else {} for _, effect, _ in rows]
    estimate, low, high = (np.array([one.get(key, np.nan) for one in drawn]) for key in ("estimate", "low", "high"))
    places, null = np.arange(len(rows)), float(scale != "difference")
    if null:
        estimate, low, high = np.clip([estimate, low, high], 1e-6, 1e6)
        shown = np.concatenate([estimate, low, high, [1]])
        ends = np.nanmin(shown) / 1.1, np.nanmax(shown) * 1.1
        axes.set(xscale="log", xlim=ends)
        plain_log_ticks(axes.xaxis, *ends)
    axes.axvline(null, color=GREY, linewidth=0.8)
    secondary = np.array([row[2] for row in rows])
    for which, colour, marker in (~secondary, BLUE, "s"), (secondary, ORANGE, "o"):
        axes.hlines(places[which], low[which], high[which], color=colour)
        axes.plot(estimate[which], places[which], marker, color=colour)
    axes.set_yticks(places, [wrap(name, 46) for name, _, _ in rows])
    for label, (_, effect, _) in zip(axes.get_yticklabels(), rows, strict=True):
        label.set_fontweight("normal" if effect else "bold")
    axes.set(ylim=(len(rows) - 0.4, -0.6), xlabel=scale.capitalize())
    axes.tick_params(axis="y", length=0)
    return figure


def forest(run: Run, labels: Labels, model: str) -> Figure | None:
    found = run.results["models"][model]
    shown = [effect for effect in found["effects"].values() if is_finding(run, effect["predictor"])]
    return forest_plot([(labels.effect(effect, found), effect, False) for effect in shown], found["effect_scale"])


def exposure(run: Run, labels: Labels) -> Figure | None:
    rows: list[Row] = []
    for one in run.results["exposure"]["effects"]:
        rows += [(labels.exposure(one), None, False), ("Adjusted", one["adjusted"], False)]
        rows += [("Crude", one["crude"], True)] if "crude" in one else []
    return forest_plot(rows, run.results["models"][run.spec.primary_model]["effect_scale"])


def sensitivity(run: Run, labels: Labels) -> Figure | None:
    scale = run.results["models"][run.spec.primary_model]["effect_scale"]
    rows: list[Row] = []
    for contrast, by_variant in variant_effects(run, labels).items():
        same_scale = [
            (name or "Main analysis", one, bool(name)) for name, (one, its) in by_variant.items() if its == scale
        ]
        if same_scale and len(rows) + len(same_scale) < MAX_ROWS:
            rows += [(contrast, None, False), *same_scale]
    return forest_plot(rows, scale)


def importance(run: Run, labels: Labels, model: str) -> Figure | None:
    shares = list(chi2_shares(run.results["models"][model]).items())[:MAX_ROWS]
    if len(shares) < 2:
        return None
    figure, (axes,) = panels(height=0.7 + 0.24 * len(shares))
    places, percents = np.arange(len(shares)), [100 * share for _, share in shares]
    axes.hlines(places, 0, percents, color=BLUE, linewidth=7)
    axes.set_yticks(places, [wrap(labels.name(name), 46, 1) for name, _ in shares])
    axes.set(ylim=(len(shares) - 0.4, -0.6), xlim=(0, None), xlabel="Share of the predictors' χ² (%)")
    axes.tick_params(axis="y", length=0)
    return figure
