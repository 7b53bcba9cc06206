"""Coefficient paths, and the cross-validation curve that tuned λ."""

from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from pipeline.report.figures.style import BLUE, GREY, PALETTE, line_style, panels, plain_log_ticks, wrap
from pipeline.report.labels import Labels
from pipeline.report.numbers import num
from pipeline.study.execute import Run

_RULES = {"cv_min": "Least deviance", "cv_1se": "Within one SE"}


def _against_lambda(run: Run, model: str, height: float) -> tuple[Figure, Axes, dict[str, Any]]:
    """A panel on which the penalty grows lighter to the right, with a line at each λ of note."""
    fit = run.values[f"fit:{model}"].only
    record, drawn = fit.record["penalty"], fit.detail["penalty"]
    figure, (panel,) = panels(height=height)
    high, low = drawn["lambda"][0] * 1.1, drawn["lambda"][-1] / 1.1
    panel.set(xscale="log", xlim=(high, low), xlabel="λ")
    plain_log_ticks(panel.xaxis, low, high)
    marks = {
        title: (record[rule]["lambda"], rule == record["rule"]) for rule, title in _RULES.items() if rule in record
    }
    for title, (strength, used) in (marks or {"Fixed": (record["lambda"], True)}).items():
        label = f"{title}: λ = {num(strength)}" + (" (used)" if used and marks else "")
        panel.axvline(strength, color="#333333", linewidth=0.9, linestyle="-" if used else ":", label=label)
    if record["alpha"] > 0 and high > 2 * low:
        places = np.linspace(0, len(drawn["lambda"]) - 1, 7).round().astype(int)
        top = panel.secondary_xaxis("top")
        top.set_xticks([drawn["lambda"][at] for at in places], [num(drawn["nonzero"][at]) for at in places])
        top.minorticks_off()
        top.set_xlabel("Penalised columns kept")
    return figure, panel, drawn


def tuning(run: Run, labels: Labels, model: str) -> Figure:
    figure, panel, drawn = _against_lambda(run, model, 3.1)
    deviance, se = np.array([drawn["deviance"], drawn["se"]], float)
    panel.fill_between(drawn["lambda"], deviance - se, deviance + se, color=BLUE, alpha=0.15, linewidth=0)
    panel.plot(drawn["lambda"], deviance, color=BLUE)
    panel.set_ylabel("Mean held-out deviance")
    figure.legend(loc="outside lower center", ncols=2)
    return figure


def paths(run: Run, labels: Labels, model: str) -> Figure:
    figure, panel, drawn = _against_lambda(run, model, 4.0)
    panel.axhline(0, color=GREY, linewidth=0.8)
    design, shown = run.values[f"fit:{model}"].only.design, drawn["paths"]
    if run.spec.purpose == "effect":
        exposures = {name for name, form in run.results["design"].items() if form.get("role") == "exposure"}
        shown = [path for path in shown if exposures & dict(design.columns[path["column"]].parts).keys()]
    for rank, path in enumerate(shown):
        title = " × ".join(
            design.encodings[name].column_names[index].replace(name, labels.name(name), 1)
            for name, index in design.columns[path["column"]].parts
        )
        named = line_style(rank) | {"label": wrap(path["equation"] + title, 30), "zorder": 3}
        style: dict[str, Any] = named if rank < len(PALETTE) else {"color": GREY, "linewidth": 0.6, "alpha": 0.7}
        panel.plot(drawn["lambda"], np.array(path["slopes"], float), **style)
    panel.set_ylabel("Slope per SD")
    figure.legend(loc="outside lower center", ncols=3)
    return figure
