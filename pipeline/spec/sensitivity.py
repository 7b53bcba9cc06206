"""A variant of the study that reruns the primary model."""

from typing import Annotated, Any, Self

from pydantic import BaseModel, BeforeValidator, Field, model_validator

from pipeline.spec.base import Names, Part, Text, refuse, short_for
from pipeline.spec.data import DataSpec
from pipeline.spec.missing import MissingOrMethod
from pipeline.spec.predictors import FormOrType
from pipeline.spec.response import ResponseSpec, ResponseType


def given_keys(block: BaseModel) -> dict[str, Any]:
    return {name: getattr(block, name) for name in type(block).model_fields if name in block.model_fields_set}


class DataOverride(DataSpec):
    path: Text | None = Field(None, description="Another table, relative to the spec.")  # type: ignore[assignment]


class ResponseOverride(ResponseSpec):
    column: Text | None = Field(None, description="Another column.")  # type: ignore[assignment]
    type: ResponseType | None = Field(None, description="Another type.")  # type: ignore[assignment]

    @model_validator(mode="after")
    def _keys_suit_type(self) -> Self:
        """The keys are checked once they are merged with the study's."""
        return self


class SensitivitySpec(Part):
    data: Annotated[DataOverride, BeforeValidator(short_for("path"))] | None = Field(
        None, description="Keys that replace those of `data`. Derived columns are added to the study's."
    )
    missing: MissingOrMethod | None = Field(None, description="Another way with missing cells.")
    predictors: dict[Text, FormOrType] = Field({}, description="Other forms for predictors, or further predictors.")
    drop: Names = Field((), description="Predictors to leave out, with their interactions.")
    response: ResponseOverride | None = Field(None, description="Keys that replace those of `response`.")

    @model_validator(mode="after")
    def _changes_something(self) -> Self:
        if not any(given_keys(self).values()):
            refuse("This variant changes nothing.", "Override `data`, `missing`, `predictors` or `response`.")
        return self
