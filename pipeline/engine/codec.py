"""Steps' values as JSON and raw arrays, exactly. Reading them back only fills in Prespec's own records."""

import datetime
import hashlib
import json
import re
from collections import Counter
from collections.abc import Callable, Mapping
from dataclasses import fields, is_dataclass
from importlib import import_module
from typing import Any

import numpy as np
import pandas as pd
from pydantic import BaseModel

from pipeline.data.column import Cells
from pipeline.spec.base import Part
from pipeline.spec.wording import settled, wording_keys

_CLASS_NAME = re.compile(r"(pipeline(?:\.[a-z]\w*)+):(\w+)")
_COLLECTIONS: dict[str, Callable[[Any], Any]] = {"list": list, "tuple": tuple, "set": set, "frozenset": frozenset}


class _Writer:
    """Turns a value into a tree of JSON scalars and `[tag, ...]` lists, with its arrays' bytes in separate buffers."""

    def __init__(self) -> None:
        self.buffers: list[Any] = []

    def tree(self, value: Any) -> Any:
        kind = type(value)
        if value is None or kind in (bool, int, float, str):
            return value
        if kind in (list, tuple):
            return [kind.__name__, *map(self.tree, value)]
        if kind in (set, frozenset):
            return [kind.__name__, *sorted(map(self.tree, value), key=repr)]
        if isinstance(value, np.ndarray):
            return self._array(value)
        if isinstance(value, np.generic):
            return ["scalar", self._array(np.asarray(value))]
        if isinstance(value, BaseModel):
            return self.model(value)
        if is_dataclass(kind):
            return [
                "record",
                _name(kind),
                self.tree({field.name: getattr(value, field.name) for field in fields(value)}),
            ]
        if isinstance(value, tuple):
            return ["named", _name(kind), *map(self.tree, value)]
        if isinstance(value, Mapping):
            return ["counter" if kind is Counter else "dict", *([*map(self.tree, pair)] for pair in value.items())]
        return self.other(value)

    def model(self, value: BaseModel) -> Any:
        members = {name: getattr(value, name) for name in type(value).model_fields}
        return ["model", _name(type(value)), self.tree(members), sorted(value.model_fields_set)]

    def other(self, value: Any) -> Any:
        match value:
            case bytes():
                return ["bytes", self._add_buffer(value)]
            case range():
                return ["range", value.start, value.stop, value.step]
            case pd.Categorical():
                return ["factor", self.tree(value.codes), self.tree(value.categories.tolist()), value.ordered]
            case pd.api.extensions.ExtensionArray():
                return ["cells", str(value.dtype), self.tree(value.to_numpy(object, na_value=None))]
            case pd.Series():
                return ["series", self.tree(value.values), self.tree(value.index), self.tree(value.name)]
            case pd.DataFrame():
                return [
                    "frame",
                    self.tree({name: cells.values for name, cells in value.items()}),
                    self.tree(value.index),
                ]
            case pd.RangeIndex():
                return self.other(range(value.start, value.stop, value.step))
            case pd.Index():
                return self.tree(value.to_numpy())
        raise TypeError(f"A {type(value).__name__} cannot be kept in the cache.")

    def _array(self, array: np.ndarray) -> Any:
        if array.dtype.hasobject:
            return ["objects", array.shape, self.tree(array.ravel().tolist())]
        # The order in memory is kept, since it decides the order of a later sum and so its last digit.
        axes = sorted(range(array.ndim), key=lambda axis: -abs(array.strides[axis]) if array.shape[axis] > 1 else 0)
        contiguous = array.transpose(axes)
        return [
            "array",
            array.dtype.str,
            contiguous.shape,
            axes,
            self._add_buffer(contiguous.ravel().view(np.uint8).data),
        ]

    def _add_buffer(self, buffer: Any) -> int:
        self.buffers.append(buffer)
        return len(self.buffers) - 1


class _Hasher(_Writer):
    """As `_Writer`, but it ignores a spec's wording, and also takes dates and functions, which are never stored."""

    def tree(self, value: Any) -> Any:
        # The text of parsed cells is read from their file on demand, and the table holds that file's hash.
        if isinstance(value, Cells):
            value = value.raw, value.notation, value.rows, value.levels
        return super().tree(value)

    def model(self, value: BaseModel) -> Any:
        if not isinstance(value, Part):
            return super().model(value)
        members = {name: item for name, item in settled(value).items() if name not in wording_keys(value)}
        return ["part", type(value).__name__, self.tree(members)]

    def other(self, value: Any) -> Any:
        if isinstance(value, datetime.date):
            return ["date", value.isoformat()]
        if callable(value) and "<" not in getattr(value, "__qualname__", "<"):
            return ["code", _name(value)]
        return super().other(value)


def _name(definition: Any) -> str:
    return f"{definition.__module__}:{definition.__qualname__}"


def fingerprint(value: Any) -> str:
    """A hash of a value, ignoring the wording and paths in any parts of the spec that it holds."""
    hasher = _Hasher()
    total = hashlib.sha256(json.dumps([hasher.tree(value), [*map(len, hasher.buffers)]]).encode())
    for buffer in hasher.buffers:
        total.update(buffer)
    return total.hexdigest()


def encode(value: Any) -> bytes:
    writer = _Writer()
    header = json.dumps([writer.tree(value), [*map(len, writer.buffers)]], separators=(",", ":"))
    return b"".join([header.encode(), b"\n", *writer.buffers])


def decode(content: bytes) -> Any:
    start = content.index(b"\n") + 1
    tree, sizes = json.loads(content[:start])
    buffers = []
    for size in sizes:
        buffers.append(memoryview(content)[start : start + size])
        start += size

    def read(node: Any) -> Any:
        if not isinstance(node, list):
            return node
        match node:
            case [tag, *items] if tag in _COLLECTIONS:
                return _COLLECTIONS[tag](map(read, items))
            case ["dict" | "counter" as tag, *pairs]:
                mapping = {read(key): read(item) for key, item in pairs}
                return mapping if tag == "dict" else Counter(mapping)
            case ["array", dtype, shape, axes, number]:
                return np.frombuffer(buffers[number], dtype).reshape(shape).copy().transpose(np.argsort(axes))
            case ["objects", shape, items]:
                return np.fromiter(read(items), object).reshape(shape)
            case ["scalar", array]:
                return read(array)[()]
            case ["bytes", number]:
                return bytes(buffers[number])
            case ["range", *ends]:
                return range(*ends)
            case ["factor", codes, levels, ordered]:
                return pd.Categorical.from_codes(read(codes), read(levels), ordered)
            case ["cells", dtype, cells]:
                return pd.array(read(cells), dtype)
            case ["series", cells, index, name]:
                return pd.Series(read(cells), read(index), name=read(name))
            case ["frame", columns, index]:
                return pd.DataFrame(read(columns), read(index))
            case ["record", name, members]:
                record = object.__new__(_prespec_class(name, is_dataclass))
                for key, item in read(members).items():
                    object.__setattr__(record, key, item)
                return record
            case ["model", name, members, written]:
                model = _prespec_class(name, lambda kind: issubclass(kind, BaseModel))
                return model.model_construct(set(written), **read(members))
            case ["named", name, *items]:
                return tuple.__new__(_prespec_class(name, lambda kind: issubclass(kind, tuple)), map(read, items))
        raise ValueError("This is not an encoded value.")

    return read(tree)


def _prespec_class(name: str, accepts: Callable[[Any], bool]) -> Any:
    match = _CLASS_NAME.fullmatch(name)
    definition = getattr(import_module(match[1]), match[2]) if match else None
    if not (isinstance(definition, type) and _name(definition) == name and accepts(definition)):
        raise ValueError(f"{name} is not one of Prespec's records.")
    return definition
