"""A diagram of the study's steps."""

from collections import defaultdict

import numpy as np
from matplotlib.collections import LineCollection
from matplotlib.figure import Figure

from pipeline.report.figures.style import BLUE, GREY, box, canvas, wrap
from pipeline.report.labels import Labels
from pipeline.study.execute import Run

_MOST_IN_A_ROW = 6


def steps(run: Run, labels: Labels) -> Figure:
    """Each kind of step once, whatever the number of models, with only the edges that no path implies."""
    inputs: dict[str, set[str]] = defaultdict(set)
    blind = set()
    for node in run.steps.graph.order([run.steps.results]):
        kind = node.name.partition(":")[0]
        if kind not in inputs:
            # The first step of a kind stands for the rest, which keeps the diagram free of cycles.
            inputs[kind] = {name.partition(":")[0] for name in (*node.input_names, *node.after)}
            blind |= {kind} if node.side == "plan" else set()
    ancestors: dict[str, set[str]] = {}
    rows: dict[int, list[str]] = defaultdict(list)
    row_of: dict[str, int] = {}
    for kind, parents in inputs.items():
        implied = set[str]().union(*(ancestors[parent] for parent in parents))
        ancestors[kind], inputs[kind] = parents | implied, parents - implied
        row = 1 + max((row_of[parent] for parent in parents), default=-1)
        while len(rows[row]) == _MOST_IN_A_ROW:
            row += 1
        rows[row].append(kind)
        row_of[kind] = row
    x: dict[str, float] = {}
    for row in sorted(rows):
        ordered = sorted(rows[row], key=lambda kind: float(np.mean([x[one] for one in sorted(inputs[kind])] or 0)))
        x |= {kind: place - (len(ordered) - 1) / 2 for place, kind in enumerate(ordered)}
    figure, axes = canvas(0.36 * len(rows) + 0.1, (-3.05, 3.05), (len(rows) - 0.5, -0.5))
    edges = [
        [(x[one], row_of[one] + 0.2), (x[kind], row_of[kind] - 0.2)] for kind in inputs for one in sorted(inputs[kind])
    ]
    axes.add_collection(LineCollection(edges, colors=GREY, linewidths=0.6))
    for kind, place in x.items():
        frame = box("#e8f1f8", BLUE, 0.3) if kind in blind else box("white", GREY, 0.3)
        axes.text(place, row_of[kind], wrap(kind, 20, 1), ha="center", va="center", fontsize=7, bbox=frame)
    return figure
