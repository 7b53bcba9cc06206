"""A variant of the study that reruns the primary model."""

from collections.abc import Collection
from typing import Annotated, Any, Self, TypeVar

from pydantic import BaseModel, BeforeValidator, Field, model_validator

from pipeline.errors import did_you_mean
from pipeline.spec.base import Names, Part, Text, Texts, refuse, short_for
from pipeline.spec.data import DataSpec
from pipeline.spec.missing import MissingOrMethod
from pipeline.spec.predictors import FormOrType
from pipeline.spec.response import ResponseSpec
from pipeline.spec.response_types import ResponseType
from pipeline.spec.survival_families import DEFAULT_FAMILY, SURVIVAL_FAMILIES, SurvivalFamily

Block = TypeVar("Block", bound=BaseModel)

MODEL_KEYS = ("family", "random", "select", "penalty", "shrink", "override", "errors")
_UNSETTABLE = (
    *(f"data.{key}" for key in DataSpec.model_fields if key not in ("path", "derive", "ignore", "confirmed")),
    *(f"response.{key}" for key in ResponseSpec.model_fields if key not in ("column", "type", "time")),
    "reduction",
    *MODEL_KEYS,
)


def given_keys(block: BaseModel) -> dict[str, Any]:
    return {name: getattr(block, name) for name in type(block).model_fields if name in block.model_fields_set}


def revised(block: Block, without: Collection[str] = (), **changes: Any) -> Block:
    """The block with some keys removed and others replaced. Unlike `model_copy`, this validates it again."""
    kept = {key: value for key, value in given_keys(block).items() if key not in without}
    return type(block).model_validate(kept | changes)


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
    subset: Texts = Field((), description="Conditions that a row must meet, besides the study's `where`.")
    data: Annotated[DataOverride, BeforeValidator(short_for("path"))] | None = Field(
        None, description="Keys that replace those of `data`. `derive` and `confirmed` add to the study's."
    )
    widen: bool | None = Field(
        None, description="With `true`, the variant's `data.where` may admit rows that the study's excludes."
    )
    missing: MissingOrMethod | None = Field(None, description="Another way to handle missing values.")
    predictors: dict[Text, FormOrType] = Field({}, description="Other forms for predictors, or further predictors.")
    drop: Names = Field((), description="Predictors to leave out, with their interactions.")
    terms: Texts = Field((), description="Terms that replace the primary model's.")
    family: SurvivalFamily | None = Field(None, description="Survival: another family for the primary model.")
    random: Names = Field((), description="Other random effects for the primary model.")
    response: ResponseOverride | None = Field(None, description="Keys that replace those of `response`.")
    unset: Names = Field(
        (),
        description="Keys that go back to their defaults: `data.KEY`, `response.KEY`, `reduction`, or the primary "
        "model's `family`, `random`, `select`, `penalty`, `shrink`, `override` or `errors`.",
    )

    @model_validator(mode="after")
    def _keys_agree(self) -> Self:
        if not any(given_keys(self).values()):
            refuse("This variant changes nothing.", "Give it a `subset`, or override `missing`, `predictors` or more.")
        if self.widen and "where" not in self._overridden("data"):
            refuse("`widen` needs the conditions that replace the study's.", "Add `data: {where: ...}`.", "widen")
        for index, key in enumerate(self.unset):
            block, _, name = key.partition(".")
            if key not in _UNSETTABLE:
                longer = [known for known in _UNSETTABLE if known.endswith(f".{key}")]
                refuse(f"{key!r} cannot be unset.", did_you_mean([*longer, key][0], _UNSETTABLE), "unset", index)
            if name and name in self._overridden(block):
                refuse(f"{key!r} is both set and unset.", "Keep one.", "unset", index)
        return self

    def _overridden(self, block: str) -> dict[str, Any]:
        override = self.data if block == "data" else self.response
        return given_keys(override) if override else {}

    def _unset_in(self, block: str) -> set[str]:
        return {key.removeprefix(f"{block}.") for key in self.unset if key.startswith(f"{block}.")}

    @property
    def data_keys(self) -> set[str]:
        """The keys of `data` that it replaces or unsets."""
        return self._overridden("data").keys() | self._unset_in("data")

    @property
    def changes_response(self) -> bool:
        return bool(self._overridden("response") or self._unset_in("response"))

    @property
    def changes_family(self) -> bool:
        return bool(self.family) or "family" in self.unset

    def reverses_ratios(self, family: str) -> bool:
        """Whether it gives time ratios where a model of this `family` gives hazard ratios, or the reverse."""
        own = SURVIVAL_FAMILIES[self.family or DEFAULT_FAMILY]
        return self.changes_family and own.time_ratios != SURVIVAL_FAMILIES[family].time_ratios

    @property
    def may_widen(self) -> bool:
        """Whether it says that it means to admit rows which the study excludes. Having no condition says so."""
        return bool(self.widen) or ("where" in self.data_keys and not (self.data and self.data.where))

    def units_in(self, study: DataSpec) -> str | None:
        """A name for the study's sampling units, if it keeps them but not the strata within which they are numbered."""
        if (
            study.cluster
            and study.sampling_strata
            and self.data_keys & {"cluster", "sampling_strata"} == {"sampling_strata"}
        ):
            return f"{study.cluster} within {study.sampling_strata}"
        return None

    def data_in(self, study: DataSpec) -> DataSpec:
        changes, without = self._overridden("data"), self._unset_in("data")
        # The study's line numbers do not hold for another file or sheet, where they could skip rows of data.
        if "sheet" in without or any(changes[key] != getattr(study, key) for key in changes.keys() & {"path", "sheet"}):
            without |= {"header_row", "first_row"}
        merged = {key: getattr(study, key) | changes[key] for key in changes.keys() & {"derive", "confirmed"}}
        data = revised(study, without, **changes | merged)
        return revised(data, where=(*data.where, *self.subset))

    def response_in(self, study: ResponseSpec) -> ResponseSpec:
        changes, without = self._overridden("response"), self._unset_in("response")
        if changes.get("type", study.type) != study.type:
            without |= given_keys(study).keys() - {"column"}
        # The study's label and unit would misname another column.
        if changes.get("column", study.column) != study.column:
            without |= {"label"} if study.time else {"label", "unit"}
        response = revised(study, without, **changes)
        # So would its label another event, such as a composite.
        return revised(study, without | {"label"}, **changes) if response.has_another_event(study) else response
