"""The models' effects side by side."""

import numpy as np
from matplotlib.figure import Figure

from pipeline.report.figures.style import GREY, PALETTE, panels, plain_log_ticks, wrap
from pipeline.report.findings import is_finding
from pipeline.report.labels import Labels
from pipeline.study.execute import Run

MAX_MODELS = 6
MAX_EFFECTS = 20
_MARKERS = "soD^vP"


def effects(run: Run, labels: Labels) -> Figure | None:
    names = list(dict.fromkeys([run.spec.primary_model, *run.spec.models]))[:MAX_MODELS]
    # An override can change a contrast, so it is the label and not the key that makes two effects the same.
    shown = {
        name: {
            labels.effect(effect): effect.get("ratio", effect)
            for effect in run.results["models"][name]["effects"].values()
            if is_finding(run, effect["predictor"])
        }
        for name in names
    }
    rows = list(dict.fromkeys(label for found in shown.values() for label in found))[:MAX_EFFECTS]
    if not rows:
        return None
    scale = run.results["models"][names[0]]["effect_scale"]
    null = float(scale != "difference")
    figure, (axes,) = panels(height=1 + len(rows) * (0.16 + 0.09 * len(names)))
    axes.axvline(null, color=GREY, linewidth=0.8)
    ends = np.array(
        [
            [[found.get(row, {}).get(key) for row in rows] for key in ("estimate", "low", "high")]
            for found in shown.values()
        ],
        float,
    )
    for index, (estimate, low, high) in enumerate(ends):
        places = np.arange(len(rows)) + 0.7 * ((index + 0.5) / len(names) - 0.5)
        axes.hlines(places, low, high, color=PALETTE[index], linewidth=1.2)
        axes.plot(estimate, places, _MARKERS[index], color=PALETTE[index], markersize=4)
    if null:
        values = np.clip(np.append(ends, 1), 1e-6, 1e6)
        limits = np.nanmin(values) / 1.1, np.nanmax(values) * 1.1
        axes.set(xscale="log", xlim=limits)
        plain_log_ticks(axes.xaxis, *limits)
    axes.set_yticks(range(len(rows)), [wrap(row, 44) for row in rows])
    axes.set(ylim=(len(rows) - 0.5, -0.5), xlabel=scale.capitalize())
    axes.tick_params(axis="y", length=0)
    figure.legend(axes.get_lines()[1:], [wrap(name, 24, 1) for name in names], loc="outside upper center", ncols=3)
    return figure
