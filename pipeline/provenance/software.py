"""The software to credit for a study.

It follows from what the study does, never from what the process has imported, so the cache cannot change it.
"""

from collections.abc import Iterable
from typing import Any

from pipeline.data.table import Table
from pipeline.engine.dag import Node
from pipeline.engine.software import versions

_ALWAYS = ("python", "prespec", "numpy", "scipy", "pandas")
_RENDERING = ("matplotlib", "jinja2")
_DISTRIBUTIONS = {"sklearn": "scikit-learn"}


def software_used(steps: Iterable[Node[Any]], tables: Iterable[Table], *, renders: bool) -> dict[str, str]:
    """From each library that reads, computes or renders to its version."""
    loaded = {step.loads.partition(".")[0] for step in steps if step.loads}
    used = {*_ALWAYS, *(_DISTRIBUTIONS.get(module, module) for module in loaded), *(_RENDERING if renders else ())}
    used |= {reader for table in tables for reader in table.provenance.get("readers", ())}
    return {name: version for name, version in versions().items() if name in used}
