"""The steps' values as strict, stable JSON."""

import json
import math
from collections.abc import Mapping
from dataclasses import is_dataclass
from typing import Any

import numpy as np
from pydantic import BaseModel

from pipeline.study.dag import Graph

RESULTS_VERSION = 1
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
        return plain({name: getattr(value, name) for name in value.__dataclass_fields__}, digits)
    if isinstance(value, Mapping):
        return {str(key): plain(item, digits) for key, item in value.items() if item is not None}
    if isinstance(value, list | tuple):
        return [plain(item, digits) for item in value]
    return value


def assemble(graph: Graph, values: Mapping[str, Any]) -> dict[str, Any]:
    results: dict[str, Any] = {"format": RESULTS_VERSION}
    for node in graph.nodes.values():
        if node.publish is not None and values.get(node.name) is not None:
            part = plain(values[node.name])
            for key in reversed(node.publish):
                part = {key: part}
            _merge(results, part)
    return results


def _merge(whole: dict[str, Any], part: dict[str, Any]) -> None:
    for key, value in part.items():
        if isinstance(whole.get(key), dict):
            _merge(whole[key], value)
        else:
            whole[key] = whole[key] + value if isinstance(whole.get(key), list) else value


def json_bytes(content: Any) -> bytes:
    return (json.dumps(content, indent=2, ensure_ascii=False, allow_nan=False) + "\n").encode()
