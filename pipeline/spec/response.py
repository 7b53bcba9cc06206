"""The response, and the keys that each type of it takes."""

from itertools import combinations
from typing import Annotated, Literal, Self

from pydantic import BeforeValidator, Field, PositiveFloat, model_validator

from pipeline.spec.base import Levels, Names, Part, Text, level_key, name_key, one_or_many, refuse
from pipeline.spec.levels import LevelsOrMap
from pipeline.spec.response_types import RESPONSE_TYPES, Distribution, ResponseType, TypeRules

Transform = Literal["log", "log1p", "sqrt"]
STATUS_KEYS = ("event", "competing", "censored")
UNDECIDED = "?"
"""What `prespec init` writes for an event that the data do not show."""


class ResponseSpec(Part):
    column: Text = Field(description="The response's column; for survival, the status.")
    type: ResponseType = Field(description="Decides the model's family.")
    label: Text | None = Field(None, description="Its name in the report.")
    unit: Text | None = Field(None, description="Its unit; for survival, the unit of time.")
    transform: Transform | None = Field(None, description="Continuous: applied before fitting.")
    event: Levels = Field((), description="Binary, survival: the event's codes. Optional for 0/1 or true/false.")
    censored: Levels = Field((), description="Survival: the codes of censoring, if the status has over two.")
    competing: Levels = Field(
        (), description="Survival: the codes of events that preclude the event. Risks are then cumulative incidences."
    )
    hypothetical: bool = Field(
        False, description="Survival: deaths are censored on purpose, for the risk that would hold without them."
    )
    levels: LevelsOrMap = Field(
        (), description="Ordinal: low to high. Categorical: the reference first. A list, or a map from codes to labels."
    )
    distribution: Distribution = Field("negative_binomial", description="Count: the distribution.")
    person_time: Text | None = Field(None, description="Count: the column of time at risk, for rates.")
    time: Text | None = Field(None, description="Survival: the column of follow-up time.")
    entry: Text | None = Field(
        None,
        description="Survival: the column of the time at which a row comes under observation, on the scale of `time`.",
    )
    horizons: Annotated[tuple[PositiveFloat, ...], BeforeValidator(one_or_many)] = Field(
        (), max_length=20, description="Survival: the times at which risks are predicted and checked."
    )
    strata: Names = Field((), description="Survival: columns whose groups each have a separate baseline hazard.")
    ties: Literal["efron", "breslow"] = Field("efron", description="Survival: how tied times are handled.")
    censoring_weights: Literal["conditional", "independent"] = Field(
        "conditional",
        description="Survival: how metrics and curves weight for censoring. `conditional` is a Cox model of censoring "
        "on the primary model's linear predictor, and `independent` is Kaplan–Meier.",
    )

    @model_validator(mode="after")
    def _keys_suit_type(self) -> Self:
        rules, chooses = self.rules, ["distribution"] if self.rules.distributions else []
        self.refuse_keys_outside({"column", "type", "label", "unit", *rules.keys, *chooses}, f"a {self.type} response")
        if "distribution" in self.model_fields_set and self.distribution not in rules.distributions:
            cause = f"{self.distribution!r} does not apply to a {self.type} response."
            refuse(cause, f"Use {' or '.join(rules.distributions)}.", "distribution")
        if UNDECIDED in self.event:
            fix = "Put the event's codes in its place. For survival, list the others under `competing` or `censored`."
            refuse(f"`event` is still {UNDECIDED!r}: only you can say which code is the event.", fix, "event")
        if rules.needs_time and self.time is None:
            refuse(f"A {self.type} response needs its follow-up time.", "Add `time: <column>`.")
        if self.competing and not self.event:
            refuse("With competing events, the spec must say which code is the event.", "Add `event: <code>`.")
        for first, second in combinations(STATUS_KEYS, 2):
            if set(map(level_key, getattr(self, first))) & set(map(level_key, getattr(self, second))):
                refuse(f"A code is listed under both `{first}` and `{second}`.", "Keep it under one.", second)
        if len(set(self.horizons)) < len(self.horizons):
            refuse("A horizon is listed twice.", "List it once.", "horizons")
        keys = [name_key(name) for name in self.columns]
        if repeated := [name for name, key in zip(self.columns, keys, strict=True) if keys.count(key) > 1]:
            refuse(f"The response uses the column {repeated[0]!r} twice.", "Give each key a different column.")
        return self

    def has_another_event(self, other: "ResponseSpec") -> bool:
        return self.type == other.type and set(self.event) != set(other.event)

    @property
    def rules(self) -> TypeRules:
        return RESPONSE_TYPES[self.type]

    @property
    def family(self) -> str:
        """Its key in the table of families."""
        if self.competing:
            return "cause_specific"
        return self.distribution if self.distribution in self.rules.families else self.rules.families[0]

    @property
    def listed_codes(self) -> tuple[str, ...]:
        """Of a status."""
        return tuple(code for key in STATUS_KEYS for code in getattr(self, key))

    @property
    def conditional_censoring(self) -> bool:
        return self.rules.needs_time and self.censoring_weights == "conditional"

    @property
    def outcome_columns(self) -> tuple[str, ...]:
        """The columns that say what happened to a row, which no outcome-blind step may read."""
        return (self.column, self.time) if self.time else (self.column,)

    @property
    def columns_by_key(self) -> tuple[tuple[str, str], ...]:
        """Each key that names a column, with that column."""
        strata = (("strata", column) for column in self.strata)
        named = [
            ("column", self.column),
            ("time", self.time),
            ("entry", self.entry),
            *strata,
            ("person_time", self.person_time),
        ]
        return tuple((key, column) for key, column in named if column)

    @property
    def setting_by_key(self) -> tuple[tuple[str, str], ...]:
        """Those of `columns_by_key` that are known before the outcome is."""
        return tuple((key, column) for key, column in self.columns_by_key if key not in ("column", "time"))

    def without_setting(self) -> Self:
        return self.model_copy(update={"strata": (), "entry": None, "person_time": None})

    @property
    def columns(self) -> tuple[str, ...]:
        return tuple(column for _, column in self.columns_by_key)
