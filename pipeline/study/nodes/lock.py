"""Identify the data, and hold the study to its lock."""

import zlib
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from pipeline.data.table import Table
from pipeline.engine.dag import outputs
from pipeline.engine.formats import digest
from pipeline.engine.serialise import plain
from pipeline.errors import InputError
from pipeline.provenance.lock import Entry, lock_path, new_amendments, read_lock, standing
from pipeline.provenance.plan import split
from pipeline.spec.load import Source
from pipeline.spec.study import StudySpec
from pipeline.steps.reduction import Reduction
from pipeline.study.budget import spending, spent_earlier
from pipeline.study.nodes.data import DataSteps
from pipeline.study.nodes.design import DesignSteps
from pipeline.study.nodes.reduction import ReductionSteps

_MOST_COLUMNS = 200


def resamples_file(source: Source) -> Path | None:
    given = source.spec.validation.bootstrap
    return source.home / given if isinstance(given, str) else None


class LockSteps:
    def __init__(self, data: DataSteps, reduction: ReductionSteps, design: DesignSteps) -> None:
        graph, source, spec = data.graph, data.source, data.spec
        path = source.path and lock_path(source.path)
        self.exists = path is not None and path.exists()
        self.sources = graph.add("sources", sources)(outputs(data.tables.by_role), resamples=resamples_file(source))
        self.entries = graph.add("locks", read_lock, side="wall")(path=path)
        self.grouping = graph.add("grouping", grouping, side="plan")(reduction.chain.output)
        grouped = self.grouping.output if self.exists and spec.reduction else None
        self.standing = graph.add("lock", hold, check=True)(
            self.entries.output, self.sources.output, grouped, spec=spec
        )
        self.spending = graph.add("spending", spending, side="plan")(
            outputs(design.designs), reduction.reduced.output, models=spec.models
        )
        self.spent_earlier = graph.add("spent_earlier", spent_earlier, side="plan")(
            self.entries.output, self.spending.output
        )


def grouping(reduction: Reduction) -> dict[str, list[str]]:
    """What each score is made from, and what each step removed."""
    found = {}
    for step in reduction.steps:
        found[f"removed by {step.name}"] = sorted(step.removed)
        found |= {f"inputs of {score.name}": sorted(score.inputs) for score in step.scores}
    return found


def hold(
    entries: list[Entry], data: dict[str, Any], grouped: dict[str, list[str]] | None, *, spec: StudySpec
) -> dict[str, Any]:
    return standing(entries, as_entry(entries, data, spec) | {"learnt": {"reduction": grouped}})


def as_entry(entries: list[Entry], data: dict[str, Any], spec: StudySpec) -> Entry:
    return {"amendments": new_amendments(entries, plain(spec.amendments)), "plan": split(spec)[0], "data": data}


def sources(tables: Mapping[str, Table], *, resamples: Path | None) -> dict[str, Any]:
    """Each file of data, under what it is to the study."""
    found = {role: _facts(table) for role, table in tables.items()}
    if resamples:
        try:
            found["resamples"] = {"sha256": digest(resamples.read_bytes())}
        except OSError:
            # The step that reads the resamples says what is wrong with the file.
            raise InputError from None
    return found


def _facts(table: Table) -> dict[str, Any]:
    facts = {"sha256": table.provenance["sha256"], "rows": len(table)}
    if len(table.columns) <= _MOST_COLUMNS:
        facts["columns"] = {
            name: _checksum(cells.numbers if cells.parsed else cells.raw) for name, cells in table.columns.items()
        }
    return facts


def _checksum(cells: Any) -> str:
    """Only to say which columns of a changed file differ. The file's hash decides whether it changed."""
    numeric = cells.dtype.kind == "f"
    return f"{zlib.crc32(cells.tobytes() if numeric else repr(cells.tolist()).encode()):08x}"
