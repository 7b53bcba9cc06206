"""A conditioning plot."""

from typing import Self

from pydantic import Field, model_validator

from pipeline.spec.base import Names, Part, Text, name_key, refuse


class ConditioningSpec(Part):
    predictor: Text = Field(description="The predictor along each panel's axis.")
    given: Names = Field(description="One or two others, whose levels or thirds make the panels.")

    @model_validator(mode="after")
    def _others_are_given(self) -> Self:
        if not 1 <= len(self.given) <= 2:
            refuse(f"Panels are made by one or two predictors, not {len(self.given)}.", "List one or two.", "given")
        if name_key(self.predictor) in map(name_key, self.given):
            refuse(f"{self.predictor!r} is already along the axis.", "Give other predictors.", "given")
        return self
