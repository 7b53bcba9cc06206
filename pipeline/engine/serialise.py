"""Typed results as strict, stable JSON."""

import json
import math
from collections.abc import Mapping
from dataclasses import fields, is_dataclass
from typing import Any

import numpy as np
from pydantic import BaseModel

DIGITS = 12


def plain(value: Any, digits: int | None = DIGITS) -> Any:
    """As JSON's own types. NaN and infinity become None, and a field that is None is left out."""
    if isinstance(value, float | np.floating):
        number = float(value) + 0.0
        return None if not math.isfinite(number) else float(f"{number:.{digits}g}") if digits else number
    if isinstance(value, np.ndarray | np.generic):
        return plain(value.tolist(), digits)
    if isinstance(value, BaseModel):
        return plain(value.model_dump(mode="json", by_alias=True), digits)
    if is_dataclass(value):
        return _record(value, digits)
    if isinstance(value, Mapping):
        return {str(key): plain(item, digits) for key, item in value.items() if item is not None}
    if isinstance(value, list | tuple):
        return [plain(item, digits) for item in value]
    return value


def _record(record: Any, digits: int | None) -> dict[str, Any]:
    content: dict[str, Any] = {}
    for member in fields(record):
        value = getattr(record, member.name)
        if value is not None and member.metadata.get("published", True):
            written = plain(value, digits)
            content |= written if member.metadata.get("inline") else {member.metadata.get("key", member.name): written}
    return content


def json_bytes(content: Any) -> bytes:
    return (json.dumps(content, indent=2, ensure_ascii=False, allow_nan=False) + "\n").encode()
