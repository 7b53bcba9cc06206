"""How a field of a typed result appears in results.json, as the field's `metadata`, and what may appear there."""

from types import MappingProxyType

MIN_ROWS = 5
"""Outputs go into git, so no summary, bin or smooth describes fewer rows than this."""

INLINE = MappingProxyType({"inline": True})
"""The field holds a record whose own fields are written in its place."""

UNPUBLISHED = MappingProxyType({"published": False})
"""The field is for the report's figures or for later steps, and is not written."""


def published_as(key: str) -> dict[str, str]:
    """For a key that cannot name a field, such as `lambda`."""
    return {"key": key}
