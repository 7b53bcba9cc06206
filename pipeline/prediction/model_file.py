"""A fitted model as a file: all that prediction needs, and no row of the study's data."""

import json
from dataclasses import replace
from functools import cached_property
from pathlib import Path
from typing import Any, Self

import numpy as np
import pandas as pd
from pydantic import ValidationError

from pipeline.data.meanings import inheriting
from pipeline.data.predictors import Predictors
from pipeline.data.rows import Lineage
from pipeline.design.matrix import Design
from pipeline.errors import InputError
from pipeline.inference.aliasing import Aliasing
from pipeline.inference.coefficients import coefficient_table
from pipeline.inference.infer import Inference
from pipeline.models.arrays import Floats
from pipeline.models.families import FAMILIES, family_of
from pipeline.models.family import Family
from pipeline.models.outcome import Outcome
from pipeline.prediction.covariance import PredictionCovariance
from pipeline.procedure.fits import Fit
from pipeline.spec.base import Frozen, name_key
from pipeline.spec.data import DataSpec
from pipeline.spec.predictors import Form
from pipeline.spec.response import ResponseSpec
from pipeline.steps.imputation.imputer import Imputer
from pipeline.steps.reduction import Reduction

MODEL_VERSION = 1


class Input(Frozen):
    """A column that prediction reads."""

    levels: tuple[str, ...] = ()
    """Those that the study's rows had. A number has none."""
    observed: tuple[float, float] | None = None
    """The least and greatest value in the study. One outside is flagged."""
    range: tuple[float, float] | None = None
    """The spec's plausible range. A value outside is an error."""
    required: bool = True
    """False if it only helps to impute the others."""

    @classmethod
    def of(cls, values: pd.Series, form: Form, *, required: bool) -> Self:
        if isinstance(values.dtype, pd.CategoricalDtype):
            return cls(levels=tuple(values.cat.remove_unused_categories().cat.categories), required=required)
        return cls(observed=(values.min(), values.max()), range=form.range, required=required)


class SavedResponse(Frozen):
    family: str
    transform: str | None = None
    levels: tuple[str, ...] = ()
    person_time: str | None = None
    strata: tuple[str, ...] = ()
    strata_names: tuple[str, ...] = ()
    horizons: tuple[float, ...] = ()
    ties: str = "efron"

    @property
    def columns(self) -> tuple[str, ...]:
        """Those that prediction reads beside the predictors."""
        return (*self.strata, *filter(None, [self.person_time]))

    def outcome(self, rows: int, **per_row: Any) -> Outcome:
        """For rows whose response is unknown, unless `per_row` gives it."""
        facts = self.model_dump(exclude={"person_time", "strata"})
        return replace(Outcome(y=np.full(rows, np.nan), **facts), **per_row)


class SavedModel(Frozen):
    format: int
    name: str
    response: SavedResponse
    reading: dict[str, Any]
    """The keys of the study's `data` that say what cells mean."""
    derive: dict[str, str]
    inputs: dict[str, Input]
    coefficients: dict[str, float]
    """In the data's units, as the report prints them. Prediction works from the centred form below, which
    loses no digits, and a file in which the two disagree is refused."""
    imputer: Imputer | None = None
    reduction: Reduction
    design: Design
    centre: Floats
    own: Floats
    slopes: Floats
    baseline: Floats
    nulls: Floats
    """Changes in the slopes that the study's data could not detect. See `Aliasing`."""
    spread: PredictionCovariance | None = None

    @cached_property
    def fit(self) -> Fit:
        return Fit(
            model=self.name,
            reduction=self.reduction,
            design=self.design,
            centre=self.centre,
            ancillary=self.own,
            slopes=self.slopes,
            baseline=self.baseline,
            estimated=np.ones(self.slopes.size, bool),
            kept=np.ones(len(self.design.terms), bool),
            deviance=np.nan,
            maximum_likelihood=False,
            record={},
            detail={},
            imputer=self.imputer,
        )

    @property
    def aliasing(self) -> Aliasing:
        return Aliasing(np.empty(0, np.intp), self.nulls.reshape(len(self.nulls), len(self.centre)))

    def consistent(self) -> bool:
        table = coefficient_table(family_of(self.response.outcome(0)), self.fit, self.aliasing, None)
        worked_out = [table[name].estimate if name in table else np.nan for name in self.coefficients]
        return bool(np.allclose(worked_out, list(self.coefficients.values()), rtol=1e-6, atol=1e-12))

    def json_bytes(self) -> bytes:
        content = self.model_dump(mode="json", exclude_none=True)
        return (json.dumps(content, indent=2, ensure_ascii=False, allow_nan=False) + "\n").encode()


def save(
    family: Family,
    fit: Fit,
    inference: Inference,
    spread: PredictionCovariance | None,
    predictors: Predictors,
    *,
    name: str,
    response: ResponseSpec,
    derive: dict[str, str],
    reading: dict[str, Any],
) -> SavedModel:
    needed = fit.reduction.inputs_of(fit.predictors)
    inputs = {
        column: Input.of(predictors.frame[column], predictors.forms[column], required=column in needed)
        for column in dict.fromkeys([*needed, *(fit.imputer.columns if fit.imputer else ())])
    }
    setting = [*response.strata, *filter(None, [response.person_time])]
    behind = Lineage(derive, ("data",)).behind(*inputs, *setting)
    kept, outcome = fit.kept_columns, family.outcome
    table = coefficient_table(family, fit, inference.aliasing, None)
    design = fit.design.with_terms(term for term, keep in zip(fit.design.terms, fit.kept, strict=True) if keep)
    shown = {
        *family.ancillary_names,
        *(prefix + one for prefix in family.equation_names for one in design.column_names),
    }
    return SavedModel(
        format=MODEL_VERSION,
        name=name,
        response=SavedResponse(
            person_time=response.person_time,
            strata=response.strata,
            **{
                key: getattr(outcome, key)
                for key in ("family", "transform", "levels", "strata_names", "horizons", "ties")
            },
        ),
        reading=reading,
        derive={column: text for column, text in derive.items() if name_key(column) in behind},
        inputs=inputs,
        coefficients={column: row.estimate for column, row in table.items() if column in shown},
        imputer=fit.imputer,
        reduction=fit.reduction,
        design=design,
        centre=fit.centre[kept],
        own=fit.ancillary,
        slopes=inference.aliasing.fold(fit.design, fit.slopes)[:, kept],
        baseline=fit.baseline,
        nulls=inference.aliasing.nulls[:, kept],
        spread=spread,
    )


def load_saved(path: Path) -> SavedModel:
    def refusal(
        cause: str, fix: str = "Use a file from a report's `models` folder, as `prespec run` wrote it."
    ) -> InputError:
        return InputError.at(str(path), cause, fix)

    try:
        content = json.loads(path.read_bytes())
    except OSError as error:
        raise refusal(f"The model cannot be read: {error.strerror}.", "Check the path.") from None
    except (ValueError, RecursionError) as error:
        raise refusal(f"This is not a JSON file: {error}.") from None
    if not isinstance(content, dict) or not {"format", "design", "slopes"} <= content.keys():
        raise refusal("This is not a model file.")
    if content["format"] != MODEL_VERSION:
        raise refusal(f"This Prespec reads model format {MODEL_VERSION}, not {content['format']}.", "Upgrade Prespec.")
    try:
        model = SavedModel.model_validate(content)
        inheriting(DataSpec(path="table"), model.reading)
        intact = model.response.family in FAMILIES and model.consistent()
    except ValidationError as error:
        first = error.errors()[0]
        raise refusal(f"The model file is damaged at {'.'.join(map(str, first['loc']))}: {first['msg']}.") from None
    except (ValueError, LookupError, TypeError):
        intact = False
    if not intact:
        raise refusal("The model file has been edited or damaged: its parts do not agree with its coefficients.")
    return model
