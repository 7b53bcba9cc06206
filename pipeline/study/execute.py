"""Run a study's graph."""

import time
from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

from threadpoolctl import threadpool_limits

from pipeline.errors import Mistakes, PrespecError
from pipeline.spec.load import Source
from pipeline.spec.study import StudySpec
from pipeline.study.dag import Graph
from pipeline.study.nodes import study_graph
from pipeline.study.results import assemble


@dataclass(frozen=True)
class Settings:
    """How a run is carried out. None of this changes what it gives."""

    cache: bool = False
    on_step: Callable[[str], None] | None = None


@dataclass
class Run:
    source: Source
    graph: Graph
    values: dict[str, Any] = field(default_factory=dict)
    """Each step's value, by its name."""
    timings: dict[str, float] = field(default_factory=dict)
    reruns: dict[str, str] = field(default_factory=dict)
    """Why each step that the cache could have held was computed."""

    @property
    def spec(self) -> StudySpec:
        return self.source.spec

    @cached_property
    def results(self) -> dict[str, Any]:
        """What results.json holds."""
        return assemble(self.graph, self.values)


def execute(
    source: Source,
    settings: Settings,
    targets: Callable[[Graph], Collection[str]] | None = None,
    given: Mapping[str, Any] | None = None,
) -> Run:
    """Run every step, or the targets and what they need. `given` values take the place of their steps."""
    run = Run(source, study_graph(source), dict(given or {}))
    # One BLAS thread gives the same sums whatever the machine's load, and is quickest on these small products.
    with source.locating(), threadpool_limits(1):
        mistakes = Mistakes()
        for node in run.graph.order(targets(run.graph) if targets else None):
            if node.name in run.values or any(name not in run.values for name in (*node.input_names, *node.after)):
                continue
            if settings.on_step:
                settings.on_step(node.name)
            started = time.perf_counter()
            try:
                with mistakes.gathering():
                    run.values[node.name] = node.call(run.values.__getitem__)
            except PrespecError:
                mistakes.raise_any()
                raise
            step = node.timed_as or node.name
            run.timings[step] = run.timings.get(step, 0) + time.perf_counter() - started
        mistakes.raise_any()
    return run
