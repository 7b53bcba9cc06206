"""The manifest: what a report was made from, and with what."""

from collections.abc import Mapping
from typing import Any

from pipeline.study.execute import Run
from pipeline.study.formats import digest
from pipeline.study.outputs import MANIFEST_VERSION, hashes
from pipeline.study.plan import split
from pipeline.study.results import json_bytes, plain
from pipeline.study.software import versions


def provenance(run: Run) -> dict[str, Any]:
    """The part of the manifest that the report prints."""
    return {
        "format": MANIFEST_VERSION,
        "spec": {"file": run.source.document.name, "sha256": digest(json_bytes(split(run.spec)))},
        "data": plain(run.values["table"].provenance),
        "seed": run.spec.seed,
        "versions": versions(),
    }


def manifest(run: Run, files: Mapping[str, bytes]) -> bytes:
    plan, wording = split(run.spec)
    resolved = {"plan": plan, "wording": wording, "sources": run.values["sources"]}
    return json_bytes(provenance(run) | resolved | {"outputs": hashes(files)})
