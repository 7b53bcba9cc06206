"""What a study says that its cells mean holds for other tables too, unless they say otherwise."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from pipeline.data import statistical_files
from pipeline.spec.data import DataSpec

_MARKS = {"thousands", "decimal"}


def meanings_of(block: DataSpec) -> dict[str, Any]:
    """The keys without which another table could be misread in silence. A lone decimal mark is detected."""
    keys = {"na", "dates", "value_labels", *(_MARKS if block.thousands else ())}
    return block.model_dump(mode="json", include=keys, exclude_defaults=True)


def inheriting(block: DataSpec, meanings: Mapping[str, Any]) -> DataSpec:
    given = block.model_dump(exclude_unset=True)
    skipped = set(_MARKS if given.keys() & _MARKS else ())
    if Path(block.path).suffix.lower() not in statistical_files.READERS:
        skipped.add("value_labels")
    return DataSpec.model_validate({key: value for key, value in meanings.items() if key not in skipped} | given)
