"""Pydantic's errors in the user's words."""

from collections.abc import Iterator
from typing import Any, get_args

from pydantic import BaseModel, ValidationError

from pipeline.errors import Problem, SpecPath, did_you_mean


def problems(error: ValidationError, root: type[BaseModel]) -> list[Problem]:
    found: dict[SpecPath, Problem] = {}
    for detail in error.errors():
        path, block = _follow(root, detail["loc"])
        context, given = detail.get("ctx", {}), detail["input"]
        match detail["type"]:
            case "refused":
                path, cause, fix = (*path, *context["keys"]), context["cause"], context["fix"]
            case "extra_forbidden":
                cause, fix = f"Unknown key {path[-1]!r}.", did_you_mean(str(path[-1]), _fields(block))
            case "missing":
                cause, fix = f"{path[-1]!r} is required.", "Add it."
            case "literal_error":
                choices = context["expected"].replace(" or ", ", ").replace("'", "").split(", ")
                cause, fix = f"{given!r} is not one of the choices.", did_you_mean(str(given), choices)
            case "model_type" | "dict_type":
                cause, fix = f"{given!r:.80} is not a block of keys.", "Write `key: value` pairs here."
            case _:
                cause, fix = f"{given!r:.80} does not fit here.", detail["msg"].replace("Input", "It") + "."
        found.setdefault(path, Problem(path, cause, fix))
    return list(found.values())


def _fields(block: type[BaseModel]) -> dict[str, Any]:
    return {field.alias or name: field.annotation for name, field in block.model_fields.items()}


def _blocks(annotation: Any) -> Iterator[type[BaseModel]]:
    if isinstance(annotation, type) and issubclass(annotation, BaseModel):
        yield annotation
    for argument in get_args(annotation):
        yield from _blocks(argument)


def _follow(root: type[BaseModel], location: SpecPath) -> tuple[SpecPath, type[BaseModel]]:
    """The location without Pydantic's labels for union members, and the block that holds its last key."""
    block, depth = root, 0
    while depth < len(location) and (annotation := _fields(block).get(str(location[depth]))):
        depth += 2 if getattr(annotation, "__origin__", None) in (dict, tuple) else 1
        if (inner := next(_blocks(annotation), None)) is None:
            return location[:depth], block
        block = inner
    return location[: depth + 1], block
