"""The manifest: what a report was made from, and with what."""

from collections.abc import Mapping
from typing import Any

from pipeline.data.table import Table
from pipeline.engine.formats import digest
from pipeline.engine.serialise import json_bytes, plain
from pipeline.engine.software import versions
from pipeline.provenance.outputs import MANIFEST_VERSION, hashes
from pipeline.provenance.plan import split
from pipeline.provenance.sources import Sources
from pipeline.spec.load import Source


def provenance(source: Source, table: Table) -> dict[str, Any]:
    """The part of the manifest that the report prints."""
    return {
        "format": MANIFEST_VERSION,
        "spec": {"file": source.document.name, "sha256": digest(json_bytes(split(source.spec)))},
        "data": plain(table.provenance),
        "seed": source.spec.seed,
        "versions": versions(),
    }


def manifest(source: Source, table: Table, sources: Sources, files: Mapping[str, bytes]) -> bytes:
    plan, wording = split(source.spec)
    resolved = {"plan": plan, "wording": wording, "sources": plain(sources)}
    return json_bytes(provenance(source, table) | resolved | {"outputs": hashes(files)})
