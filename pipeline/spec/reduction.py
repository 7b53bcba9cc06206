"""An outcome-blind reduction step."""

from pydantic import Field

from pipeline.spec.base import Name, Names, Part, Text


class ReductionSpec(Part):
    method: Text = Field(description="The method.")
    name: Name | None = Field(None, description="The step's name, and its scores' prefix; the method by default.")
    columns: Names = Field((), description="Its inputs; all current predictors by default.")
    apply: bool = Field(True, description="With `false`, the step only reports.")
    reason: Text | None = Field(None, description="Why, for the report.")

    @property
    def step_name(self) -> str:
        return self.name or self.method
