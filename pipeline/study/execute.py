"""Run a study's graph."""

from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass, field
from typing import Any, TypeVar

from pipeline.errors import PrespecError
from pipeline.spec.load import Source
from pipeline.spec.study import StudySpec
from pipeline.study.cache import Cache, MissingEntryError
from pipeline.study.codec import fingerprint
from pipeline.study.dag import Graph
from pipeline.study.keys import reads_files
from pipeline.study.nodes import study_graph
from pipeline.study.results import assemble
from pipeline.study.software import code_version
from pipeline.study.values import Values

T = TypeVar("T")
_CHECKS = ("row_flow", "lock", "approval", "resamples", "folds", "cautions")


@dataclass(frozen=True)
class Settings:
    """How a run is carried out. None of this changes what it gives."""

    cache: bool = False
    on_step: Callable[[str], None] | None = None


@dataclass
class Run:
    source: Source
    graph: Graph
    values: Values
    """Each step's value, by its name."""
    cache: Cache | None = None
    key: str | None = None
    """Stands for all that the run was made from, wording included, if the cache is in use."""
    results: dict[str, Any] = field(default_factory=dict)
    """What results.json holds."""
    timings: dict[str, float] = field(default_factory=dict)

    @property
    def spec(self) -> StudySpec:
        return self.source.spec

    @property
    def reruns(self) -> dict[str, str]:
        """Why each step that the cache could have held was computed."""
        return self.values.reruns

    def remembered(self, what: str, make: Callable[[], T]) -> T:
        """What `make` gives, or gave in a run that was the same in everything."""
        if self.cache is None or self.key is None:
            return make()
        key = fingerprint([self.key, what])
        try:
            return self.cache.load(key)
        except MissingEntryError:
            pass
        try:
            made = make()
            self.cache.save(key, made)
            return made
        finally:
            self.cache.prune()


def checks(graph: Graph) -> list[str]:
    """The steps that find what is wrong with a spec and its data. None of them fits a model."""
    return [name for name in graph.nodes if name in _CHECKS or name.startswith("check:")]


def execute(
    source: Source,
    settings: Settings,
    targets: Callable[[Graph], Collection[str]] | None = None,
    given: Mapping[str, Any] | None = None,
) -> Run:
    """Run every step, or the targets and what they need. `given` values take the place of their steps."""
    graph, given = study_graph(source), given or {}
    wanted = list(targets(graph)) if targets else graph.routine
    planned = graph.order(wanted, given)
    cache = Cache(source.home) if settings.cache else None
    values = Values(graph, [node.name for node in planned], given, cache, source.document.name, settings.on_step)
    run = Run(source, graph, values, cache)

    def compute() -> dict[str, Any]:
        early = graph.order([name for name in checks(graph) if name in values], given)
        ends = graph.ends(planned) | set(wanted if targets else ())
        values.require([node.name for node in early], gather=True)
        values.require([node.name for node in planned if node.name in ends])
        return assemble(graph, values)

    with source.locating():
        if cache:
            run.key = _run_key(run, wanted, [n.name for n in planned if n.name in given or reads_files(n)])
        run.results = run.remembered("results", compute)
    run.timings = values.timings()
    return run


def _run_key(run: Run, wanted: list[str], read: list[str]) -> str | None:
    try:
        run.values.require(read)
    except PrespecError:
        # The checks raise it again, along with any other mistakes.
        return None
    inputs = {name: run.values.cache_keys.key(name) for name in read}
    written = [run.source.document.name, run.spec.model_dump_json(), run.spec.model_dump_json(exclude_unset=True)]
    return fingerprint([code_version(), written, wanted, inputs])
