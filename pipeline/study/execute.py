"""Run a study's graph."""

from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any, TypeVar

from pipeline.spec.load import Source
from pipeline.spec.study import StudySpec
from pipeline.study.cache import Cache
from pipeline.study.codec import fingerprint
from pipeline.study.dag import Graph
from pipeline.study.keys import file_hashes, file_read_by, file_stamps
from pipeline.study.results import assemble
from pipeline.study.software import code_version
from pipeline.study.values import Values

T = TypeVar("T")
Targets = Callable[[Graph], Collection[str]]
_CHECKS = ("row_flow", "lock", "approval", "resamples", "folds", "cautions")


@dataclass(frozen=True)
class Settings:
    """How a run is carried out. None of this changes what it gives."""

    cache: bool = False
    on_step: Callable[[str], None] | None = None


@dataclass
class Run:
    source: Source
    settings: Settings
    targets: Targets | None
    given: Mapping[str, Any]
    results: dict[str, Any] = field(default_factory=dict)
    """What results.json holds."""
    timings: dict[str, float] = field(default_factory=dict)
    reruns: dict[str, str] = field(default_factory=dict)
    """Why each step that the cache could have held was computed."""

    @property
    def spec(self) -> StudySpec:
        return self.source.spec

    @cached_property
    def graph(self) -> Graph:
        # Importing every step would be most of the time of a run that the cache holds whole.
        from pipeline.study.nodes import study_graph

        return study_graph(self.source)

    @cached_property
    def values(self) -> Values:
        """Each step's value, by its name."""
        planned = [node.name for node in self.graph.order(self.targets and self.targets(self.graph), self.given)]
        return Values(self.graph, planned, self.given, self.cache, self.source.document.name, self.settings.on_step)

    @cached_property
    def cache(self) -> Cache | None:
        return Cache(self.source.home) if self.settings.cache else None

    def remembered(self, what: str, make: Callable[[], T]) -> T:
        """What `make` gives, or gave in a run that was the same in everything, wording included."""
        if self.cache is None:
            return make()
        try:
            if self.targets or self.given:
                return make()
            key, stamps = self._whole
            return self.cache.fetch(fingerprint([key, what]), make, lambda: stamps == file_stamps(stamps))
        finally:
            self.cache.prune()

    @cached_property
    def _whole(self) -> tuple[str, dict[Path, Any]]:
        """A key for the code, the spec and the files that it reads, and how those files stood."""
        assert self.cache
        home, spec = self.source.home, self.spec
        written = [self.source.document.name, spec.model_dump_json(), spec.model_dump_json(exclude_unset=True)]
        key = fingerprint([code_version(), written, str(home), str(self.source.path)])

        def listed() -> list[str]:
            return [str(file) for node in self.graph.nodes.values() if (file := file_read_by(node))]

        stamps = file_stamps([*map(Path, self.cache.fetch(key, listed))])
        return fingerprint([key, file_hashes(stamps)]), stamps

    def compute(self) -> dict[str, Any]:
        graph, values = self.graph, self.values
        early = graph.order([name for name in checks(graph) if name in values], self.given)
        values.require([node.name for node in early], gather=True)
        ends = graph.ends([graph.nodes[name] for name in values if name not in self.given])
        values.require([name for name in values if name in ends])
        self.timings, self.reruns = values.timings(), values.reruns
        return assemble(graph, values)


def checks(graph: Graph) -> list[str]:
    """The steps that find what is wrong with a spec and its data. None of them fits a model."""
    return [name for name in graph.nodes if name in _CHECKS or name.startswith("check:")]


def execute(
    source: Source, settings: Settings, targets: Targets | None = None, given: Mapping[str, Any] | None = None
) -> Run:
    """Run every step, or the targets and what they need. `given` values take the place of their steps."""
    run = Run(source, settings, targets, given or {})
    with source.locating():
        run.results = run.remembered("results", run.compute)
    return run
