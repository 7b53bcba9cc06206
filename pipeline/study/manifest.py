"""The manifest: what a report was made from, and with what."""

import hashlib
import platform
from collections.abc import Mapping
from importlib.metadata import version
from typing import Any

from pipeline.study.execute import Run
from pipeline.study.results import json_bytes, plain

MANIFEST_VERSION = 1
_PACKAGES = ("prespec", "numpy", "scipy", "pandas", "statsmodels", "scikit-learn", "matplotlib")


def provenance(run: Run) -> dict[str, Any]:
    """The part of the manifest that the report prints."""
    return {
        "format": MANIFEST_VERSION,
        "spec": {"file": run.source.document.name, "sha256": _digest(json_bytes(plain(run.spec, None)))},
        "data": dict(run.values["table"].provenance),
        "seed": run.spec.seed,
        "versions": {"python": platform.python_version(), **{name: version(name) for name in _PACKAGES}},
    }


def manifest(run: Run, files: Mapping[str, bytes]) -> bytes:
    return json_bytes(provenance(run) | {"outputs": {name: _digest(files[name]) for name in sorted(files)}})


def _digest(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()
