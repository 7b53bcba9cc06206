"""How a field of a typed result appears in results.json. Give one of these as the field's `metadata`."""

from types import MappingProxyType

INLINE = MappingProxyType({"inline": True})
"""The field holds a record whose own fields are written in its place."""

UNPUBLISHED = MappingProxyType({"published": False})
"""The field is for the report's figures or for later steps, and is not written."""


def published_as(key: str) -> dict[str, str]:
    """For a key that cannot name a field, such as `lambda`."""
    return {"key": key}
