"""Identify the data, and hold the study to its lock."""

import re
import zlib
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

from pipeline.data.table import Table
from pipeline.errors import InputError
from pipeline.spec.load import Source
from pipeline.spec.study import StudySpec
from pipeline.steps.reduction import Reduction
from pipeline.study.budget import spending, spent_earlier
from pipeline.study.dag import Node
from pipeline.study.formats import digest
from pipeline.study.lock import Entry, lock_path, new_amendments, read_lock, standing
from pipeline.study.nodes.design import design_steps
from pipeline.study.plan import split
from pipeline.study.results import plain

_TABLE = re.compile(r"(?:(?P<variant>[^/:]+)/)?table(?::(?P<external>.+))?")
_MOST_COLUMNS = 200


def is_table(step: str) -> bool:
    return bool(_TABLE.fullmatch(step))


def resamples_file(source: Source) -> Path | None:
    given = source.spec.validation.bootstrap
    return source.home / given if isinstance(given, str) else None


def nodes(source: Source) -> Iterator[Node]:
    yield Node("sources", sources, options={"resamples": resamples_file(source)}, gathers=is_table)
    path = source.path and lock_path(source.path)
    yield Node("locks", read_lock, options={"path": path}, side="wall")
    yield Node("grouping", grouping, ("reduction",), side="plan", on_demand=True)
    grouped = "grouping" if is_locked(source) and source.spec.reduction else None
    yield Node("lock", hold, ("locks", "sources", grouped), {"spec": source.spec}, ("plan",))
    designs = (design_steps(source.spec), "reduced")
    yield Node("spending", spending, designs, {"models": source.spec.models}, side="plan", on_demand=True)
    if is_locked(source):
        yield Node("spent_earlier", spent_earlier, ("locks", "spending"), side="plan")


def is_locked(source: Source) -> bool:
    return source.path is not None and lock_path(source.path).exists()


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
    found = {_role(step): _facts(table) for step, table in tables.items()}
    if resamples:
        try:
            found["resamples"] = {"sha256": digest(resamples.read_bytes())}
        except OSError:
            # The step that reads the resamples says what is wrong with the file.
            raise InputError from None
    return found


def _role(step: str) -> str:
    match = _TABLE.fullmatch(step)
    assert match
    role = f"external data {match['external']}" if match["external"] else "data"
    return f"{role} of sensitivity analysis {match['variant']}" if match["variant"] else role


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
