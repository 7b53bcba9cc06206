"""The spec's JSON Schema, from the models that validate it."""

from contextlib import suppress
from functools import partial
from typing import Any

from pydantic.json_schema import GenerateJsonSchema

from pipeline.spec.base import as_block, level_text, one_or_many
from pipeline.spec.data import MARK_NAMES
from pipeline.spec.study import StudySpec

Schema = dict[str, Any]

_WORDS = (None, "none", *MARK_NAMES)
"""What a block or a choice may be written as, where its validator translates it."""


class _AsTyped(GenerateJsonSchema):
    """Describes what people type, which Pydantic only sees after the shorthands have been written out."""

    def field_title_should_be_set(self, schema: Any) -> bool:
        return False

    def str_schema(self, schema: Any) -> Schema:
        # An editor takes 1 and true for a number and a boolean, where the spec keeps the text.
        return super().str_schema(schema) | {"type": ["string", "number", "boolean"]}

    def bool_schema(self, schema: Any) -> Schema:
        return {"enum": [True, False, "yes", "no"]}

    def float_schema(self, schema: Any) -> Schema:
        # YAML 1.1 takes 1e-3 for text.
        return super().float_schema(schema) | {"type": ["number", "string"], "pattern": r"^[-+]?[\d.]+[eE][-+]?\d+$"}

    def function_before_schema(self, schema: Any) -> Schema:
        full, function = super().function_before_schema(schema), schema["function"]["function"]
        if function is one_or_many:
            return {"anyOf": [full, full["items"]]}
        if function is level_text:
            return {"anyOf": [full, {"type": "null"}]}
        if isinstance(function, partial) and function.func is as_block:
            return {"anyOf": [full, {"$shorthand": function.args[0]}]}
        words = []
        for word in _WORDS:
            with suppress(ValueError):
                if isinstance(written_out := function(word), dict | str) and written_out != word:
                    words.append(word)
        return {"anyOf": [full, {"enum": words}]} if words else full


def json_schema() -> Schema:
    schema = StudySpec.model_json_schema(schema_generator=_AsTyped)
    _write_out_shorthands(schema)
    return {"$schema": _AsTyped.schema_dialect, **schema, "title": "Prespec study"}


def _write_out_shorthands(node: Any) -> None:
    """A bare value that stands for one of a block's keys takes that key's schema, once every block has one."""
    if isinstance(node, dict):
        options = node.get("anyOf", [])
        for index, option in enumerate(options):
            if key := option.get("$shorthand"):
                options[index] = {"$ref": f"{options[index - 1]['$ref']}/properties/{key}"}
    for child in node.values() if isinstance(node, dict) else node if isinstance(node, list) else ():
        _write_out_shorthands(child)
