"""A predictor's prespecified form."""

from itertools import pairwise
from typing import Annotated, Any, Literal, Self

from pydantic import BeforeValidator, Discriminator, Field, Tag, model_validator

from pipeline.spec.base import Levels, Part, Text, refuse, short_for
from pipeline.spec.response import Transform

MAX_DEGREE = 12
MAX_KNOT_POSITIONS = 20


def _count_or_positions(value: Any) -> str:
    return "positions" if isinstance(value, list | tuple) else "count"


Knots = Annotated[
    Annotated[int, Field(ge=3, le=7), Tag("count")]
    | Annotated[tuple[float, ...], Field(min_length=3, max_length=MAX_KNOT_POSITIONS), Tag("positions")],
    Discriminator(_count_or_positions),
]


class Form(Part):
    type: Literal["linear", "categorical"] | None = Field(
        None, description="`categorical` makes a factor without listing its levels."
    )
    knots: Knots | None = Field(None, description="A restricted cubic spline: 3 to 7 knots, or their positions.")
    degree: int | None = Field(None, ge=1, le=MAX_DEGREE, description="A polynomial of this degree.")
    transform: Transform | None = Field(None, description="Applied before knots or powers.")
    levels: Levels = Field((), description="Every level, the reference first. Any other value is an error.")
    label: Text | None = Field(None, description="Its name in the report.")
    unit: Text | None = Field(None, description="Its unit in the report.")
    range: tuple[float, float] | None = Field(None, description="The plausible [min, max]. Outside is an error.")
    role: Literal["exposure", "confounder", "modifier", "precision"] | None = Field(
        None, description="Exposures and confounders are never reduced, selected or shrunk away."
    )
    contrast: tuple[float, float] | None = Field(
        None, description="The [from, to] of its reported effect; the quartiles if left out."
    )

    @model_validator(mode="after")
    def _one_form(self) -> Self:
        if self.categorical:
            self.refuse_keys_outside({"type", "levels", "label", "unit", "role"}, "a categorical predictor")
        if self.type == "linear" and (self.levels or self.knots or self.degree):
            refuse("A linear predictor has no levels, knots or degree.", "Remove `type`.", "type")
        if self.knots and self.degree:
            refuse("A predictor is a spline or a polynomial, not both.", "Remove `knots` or `degree`.", "degree")
        if len(self.levels) == 1:
            refuse("A factor needs two levels or more.", "List every level, the reference first.", "levels")
        if isinstance(self.knots, tuple) and any(a >= b for a, b in pairwise(self.knots)):
            refuse("The knots do not increase.", "List distinct knots from low to high.", "knots")
        if self.range and self.range[0] >= self.range[1]:
            refuse("The range does not increase.", "Write it as [min, max].", "range")
        if self.contrast and self.contrast[0] == self.contrast[1]:
            refuse("The contrast's two values are the same.", "Write it as [from, to].", "contrast")
        return self

    @property
    def categorical(self) -> bool:
        return self.type == "categorical" or bool(self.levels)

    @property
    def protected(self) -> bool:
        return self.role in ("exposure", "confounder")


FormOrType = Annotated[Form, BeforeValidator(short_for("type"))]
