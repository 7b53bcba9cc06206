"""Whose report a folder holds.

A manifest has no path to its spec, since it must be the same wherever the study is kept. So a spec is recognised by
its content: a report is another spec's if it has too little in common with this one, or if a different file of the
name that it records resembles it more.
"""

import hashlib
import os
import tempfile
from collections.abc import Iterator, Mapping
from contextlib import suppress
from itertools import islice
from operator import eq
from pathlib import Path
from typing import Any, NamedTuple

from pipeline.engine.formats import digest
from pipeline.errors import PrespecError
from pipeline.provenance.manifest import MANIFEST, parse_json
from pipeline.provenance.plan import Plan, split
from pipeline.spec.load import Source, load_file

_SEARCH_DEPTH = 3
_MAX_FOLDERS_SEARCHED = 2_000


class Traits(NamedTuple):
    """What identifies a study."""

    file: str
    title: str
    response: str
    predictors: frozenset[str]
    plan: Plan
    wording: Mapping[str, Any]
    data_sha256: str | None

    @classmethod
    def of(cls, file: str, plan: Plan, wording: Mapping[str, Any], data_sha256: str | None) -> "Traits":
        response, predictors = plan["response"]["column"], frozenset(plan["predictors"])
        return cls(str(file), wording["title"], response, predictors, plan, wording, data_sha256)

    @classmethod
    def recorded(cls, manifest: Any) -> "Traits | None":
        """None for a manifest that does not say."""
        try:
            data_sha256 = manifest.get("data", {}).get("sha256")
            return cls.of(manifest["spec"]["file"], manifest["plan"], manifest["wording"], data_sha256)
        except (LookupError, TypeError, AttributeError):
            return None

    def resemblance(self, other: "Traits") -> int:
        return sum(map(eq, self, other))

    def may_be_edited_from(self, earlier: "Traits") -> bool:
        if self.title == earlier.title or self.plan == earlier.plan:
            return True
        same_rows_or_columns = self.data_sha256 == earlier.data_sha256 or self.predictors == earlier.predictors
        return self.file == earlier.file and self.response == earlier.response and same_rows_or_columns


def other_owner(saved: Traits, study: Traits, spec: Path | None, folder: Path) -> str | None:
    """Whose report the folder holds, in words, if it is not this study's. `spec` is None for one from Python."""
    if saved == study:
        return None
    for path in _namesakes(saved.file, spec, folder) if spec else ():
        with suppress(PrespecError):
            if _traits(load_file(path), saved).resemblance(saved) > study.resemblance(saved):
                return f"another spec, {path.relative_to(Path.cwd()) if path.is_relative_to(Path.cwd()) else path}"
    return None if study.may_be_edited_from(saved) else f"another study, {saved.title!r:.120}"


def is_report_of(manifest: bytes, source: Source, folder: Path) -> bool:
    saved = Traits.recorded(parse_json(manifest))
    return saved is not None and other_owner(saved, _traits(source, saved), source.path, folder) is None


def find_report(source: Source, default: Path) -> Path | None:
    """A folder near the spec or the working folder that holds its report. `default` is relative to either."""
    home = source.home.resolve()
    expected = [parent / default / MANIFEST for parent in (Path.cwd(), home, *home.parents)]
    for path in dict.fromkeys([*expected, *_files_named(MANIFEST, home), *_files_named(MANIFEST, Path.cwd())]):
        with suppress(OSError):
            if path.is_file() and is_report_of(path.read_bytes(), source, path.parent):
                return path.parent
    return None


def _traits(source: Source, saved: Traits) -> Traits:
    """Its table's hash is given only if it is the saved one, which can be told without parsing the table."""
    table, matches = source.home / source.spec.data.path, False
    with suppress(OSError, ValueError):
        content = table.read_bytes() if table.is_file() else b""
        matches = saved.data_sha256 in (digest(content), hashlib.sha256(content).hexdigest())
    return Traits.of(source.document.name, *split(source.spec), saved.data_sha256 if matches else None)


def _namesakes(name: str, spec: Path, folder: Path) -> Iterator[Path]:
    """Other files of this name in the project, which is taken to be the folder that holds spec and report."""
    spec = spec.resolve()
    project = next((parent for parent in spec.parents if folder.resolve().is_relative_to(parent)), spec.parent)
    shared = (Path(project.anchor), Path(os.path.expanduser("~")), Path(tempfile.gettempdir()).resolve())  # noqa: PTH111
    root = spec.parent if project in shared and project != Path.cwd() else project
    return (path for path in _files_named(name, root) if path.resolve() != spec)


def _files_named(name: str, root: Path) -> Iterator[Path]:
    for parent, folders, files in islice(os.walk(root), _MAX_FOLDERS_SEARCHED):
        deep = len(Path(parent).parts) - len(root.parts) >= _SEARCH_DEPTH
        folders[:] = [] if deep else sorted(folder for folder in folders if not folder.startswith("."))
        if name in files:
            yield Path(parent, name)
