"""A diagram of the study's steps."""

from collections import defaultdict
from collections.abc import Sequence
from typing import Any

import numpy as np
from matplotlib.collections import LineCollection
from matplotlib.figure import Figure

from pipeline.engine.dag import Node
from pipeline.report.figures.style import BLUE, GREY, box, canvas, wrap

_MAX_IN_A_ROW = 6


def step_graph(steps: Sequence[Node[Any]]) -> Figure:
    """From steps in dependency order. Each kind is drawn once, with only the edges that no longer path implies."""
    parents = _direct_parents(steps)
    rows: dict[int, list[str]] = defaultdict(list)
    y: dict[str, int] = {}
    for kind in parents:
        y[kind] = 1 + max((y[parent] for parent in parents[kind]), default=-1)
        while len(rows[y[kind]]) == _MAX_IN_A_ROW:
            y[kind] += 1
        rows[y[kind]].append(kind)
    x: dict[str, float] = {}
    for row in sorted(rows):
        ordered = sorted(rows[row], key=lambda kind: float(np.mean([x[parent] for parent in parents[kind]] or 0)))
        x |= {kind: place - (len(ordered) - 1) / 2 for place, kind in enumerate(ordered)}

    figure, axes = canvas(0.36 * len(rows) + 0.1, (-3.05, 3.05), (len(rows) - 0.5, -0.5))
    edges = [[(x[parent], y[parent] + 0.2), (x[kind], y[kind] - 0.2)] for kind in parents for parent in parents[kind]]
    axes.add_collection(LineCollection(edges, colors=GREY, linewidths=0.6))
    not_blind = {_kind(step.name) for step in steps if step.side != "plan"}
    for kind in x:
        frame = box("white", GREY, 0.3) if kind in not_blind else box("#e8f1f8", BLUE, 0.3)
        axes.text(x[kind], y[kind], wrap(kind, 20, 1), ha="center", va="center", fontsize=7, bbox=frame)
    return figure


def _direct_parents(steps: Sequence[Node[Any]]) -> dict[str, list[str]]:
    parents: dict[str, list[str]] = {}
    ancestors: dict[str, set[str]] = {}
    for step in steps:
        # The first step of a kind stands for the rest, which keeps the diagram free of cycles.
        if (kind := _kind(step.name)) not in parents and kind != "cautions":
            inputs = {_kind(name) for name in (*step.input_names, *step.after)} & parents.keys()
            implied = set[str]().union(*(ancestors[parent] for parent in inputs))
            parents[kind], ancestors[kind] = sorted(inputs - implied), inputs | implied
    return parents


def _kind(name: str) -> str:
    """A step is named `kind:model`, or `variant/kind` if it reads a variant's table."""
    return name.partition(":")[0].rpartition("/")[2]
