"""How often each term was kept, and how far individual predictions moved, between resamples."""

from matplotlib.figure import Figure
from matplotlib.ticker import PercentFormatter

from pipeline.report.figures.style import BLUE, GREY, panels, wrap
from pipeline.report.labels import Labels
from pipeline.study.execute import Run

MAX_TERMS = 40
MAX_MODELS = 6


def inclusion(run: Run, labels: Labels, model: str) -> Figure | None:
    found = run.results["models"][model]
    shares = sorted(found["bootstrap"]["inclusion"].items(), key=lambda share: -share[1])[:MAX_TERMS]
    if not shares:
        return None
    figure, (axes,) = panels(height=0.7 + 0.2 * len(shares))
    kept = [term in found["terms"] for term, _ in shares]
    colours = [BLUE if one else "white" for one in kept]
    axes.barh(range(len(shares)), [share for _, share in shares], 0.62, color=colours, edgecolor=BLUE, linewidth=0.8)
    axes.set_yticks(range(len(shares)), [wrap(labels.name(term), 40, 1) for term, _ in shares])
    axes.set(xlim=(0, 1.005), ylim=(len(shares) - 0.4, -0.6), xlabel="Resamples that kept the term")
    axes.xaxis.set_major_formatter(PercentFormatter(1))
    axes.tick_params(axis="y", length=0)
    return figure


def predictions(run: Run, labels: Labels) -> Figure | None:
    names = dict.fromkeys([run.spec.primary_model, *run.spec.models])
    spreads = [(name, stability.predictions) for name in names if (stability := run.record.models[name].stability)][
        :MAX_MODELS
    ]
    if not spreads:
        return None
    figure, axes = panels(len(spreads), 3, 2.5 if len(spreads) > 1 else 3.2, sharey=True)
    for index, (panel, (name, spread)) in enumerate(zip(axes, spreads, strict=True)):
        lowest, lower, upper, highest = spread.quantiles
        panel.vlines(spread.final, lowest, highest, color=BLUE, alpha=0.35, linewidth=0.8)
        panel.vlines(spread.final, lower, upper, color=BLUE, linewidth=1.2)
        panel.plot(spread.final[[0, -1]], spread.final[[0, -1]], color=GREY, linewidth=0.8)
        panel.set_title(wrap(name, 26, 1))
        panel.tick_params(labelleft=index % 3 == 0)
    figure.supxlabel(wrap(f"{labels.prediction(spreads[0][1].target)}, by the reported model", 90), fontsize=9)
    figure.supylabel("By the resamples' models", fontsize=9)
    return figure
