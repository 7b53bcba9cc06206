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

_OWN_CLASS = re.compile(r"(pipeline(?:\.[a-z]\w*)+):(\w+)")
_COLLECTIONS: dict[str, Callable[[Any], Any]] = {"list": list, "tuple": tuple, "set": set, "frozenset": frozenset}


class _Writer:
    """Turns a value into a tree of JSON scalars and `[tag, ...]` lists, setting its arrays' bytes aside."""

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
        held = {name: getattr(value, name) for name in type(value).model_fields}
        return ["model", _name(type(value)), self.tree(held), sorted(value.model_fields_set)]

    def other(self, value: Any) -> Any:
        match value:
            case bytes():
                return ["bytes", self._set_aside(value)]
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
        laid = array.transpose(axes)
        return ["array", array.dtype.str, laid.shape, axes, self._set_aside(laid.ravel().view(np.uint8).data)]

    def _set_aside(self, buffer: Any) -> int:
        self.buffers.append(buffer)
        return len(self.buffers) - 1


class _Hasher(_Writer):
    """As `_Writer`, but blind to wording, and able to name what no entry holds."""

    def tree(self, value: Any) -> Any:
        # How parsed cells were spelt is fetched from their file, whose hash is in the table.
        if isinstance(value, Cells):
            value = value.raw, value.notation, value.rows, value.levels
        return super().tree(value)

    def model(self, value: BaseModel) -> Any:
        if not isinstance(value, Part):
            return super().model(value)
        held = {name: item for name, item in settled(value).items() if name not in wording_keys(value)}
        return ["part", type(value).__name__, self.tree(held)]

    def other(self, value: Any) -> Any:
        if isinstance(value, datetime.date):
            return ["date", value.isoformat()]
        if callable(value) and "<" not in getattr(value, "__qualname__", "<"):
            return ["code", _name(value)]
        return super().other(value)


def _name(definition: Any) -> str:
    return f"{definition.__module__}:{definition.__qualname__}"


def fingerprint(value: Any) -> str:
    """The same text for values that are the same but for the wording and paths in their parts of the spec."""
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
            case ["record", name, held]:
                record = object.__new__(_own_class(name, is_dataclass))
                for key, item in read(held).items():
                    object.__setattr__(record, key, item)
                return record
            case ["model", name, held, written]:
                model = _own_class(name, lambda kind: issubclass(kind, BaseModel))
                return model.model_construct(set(written), **read(held))
            case ["named", name, *items]:
                return tuple.__new__(_own_class(name, lambda kind: issubclass(kind, tuple)), map(read, items))
        raise ValueError("This is no value of a step.")

    return read(tree)


def _own_class(name: str, suits: Callable[[Any], bool]) -> Any:
    match = _OWN_CLASS.fullmatch(name)
    found = getattr(import_module(match[1]), match[2]) if match else None
    if not (isinstance(found, type) and _name(found) == name and suits(found)):
        raise ValueError(f"{name} is not one of Prespec's records.")
    return found
