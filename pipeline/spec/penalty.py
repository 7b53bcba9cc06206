"""Penalised likelihoods."""

from typing import Literal, Self

from pydantic import Field, PositiveFloat, model_validator

from pipeline.spec.base import CountOrText, Part, refuse

_KEYS = {
    "firth": set(),
    "ridge": {"strength", "folds", "grouped"},
    "lasso": {"strength", "folds", "grouped", "refit"},
    "elastic_net": {"strength", "folds", "grouped", "alpha", "refit"},
}


class PenaltySpec(Part):
    method: Literal["ridge", "lasso", "elastic_net", "firth"] = Field(description="The penalty.")
    alpha: float = Field(0.5, ge=0, le=1, description="Elastic net: the lasso's share of the penalty.")
    strength: PositiveFloat | Literal["cv_min", "cv_1se"] = Field(
        "cv_min", alias="lambda", description="A fixed λ, or the rule that tunes it."
    )
    folds: CountOrText = Field(10, description="The folds that tune λ: a count or a column.")
    grouped: bool = Field(True, description="Whether the lasso keeps or drops each term whole.")
    refit: bool = Field(False, description="Refit the kept terms without a penalty. It counts as selection.")

    @model_validator(mode="after")
    def _keys_suit_method(self) -> Self:
        self.refuse_keys_outside({"method", *_KEYS[self.method]}, f"`method: {self.method}`")
        if not self.tuned and "folds" in self.model_fields_set:
            refuse("Folds only tune λ, and this one is fixed.", "Remove `folds`, or the number for `lambda`.", "folds")
        if isinstance(self.folds, int) and self.folds < 3:
            refuse("Tuning needs 3 folds or more.", "Use 10, the default.", "folds")
        if self.refit and not self.lasso_share:
            refuse("With `alpha: 0` no term is dropped, so a refit is the unpenalised model.", "Remove it.", "refit")
        return self

    @property
    def tuned(self) -> bool:
        return self.method != "firth" and isinstance(self.strength, str)

    @property
    def lasso_share(self) -> float:
        return {"ridge": 0.0, "lasso": 1.0}.get(self.method, self.alpha)
