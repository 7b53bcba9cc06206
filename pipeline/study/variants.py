"""The spec of a sensitivity variant: the study's, overridden, with only its primary model."""

import re

from pydantic import ValidationError

from pipeline.design.matrix import reshaped
from pipeline.errors import InputError, did_you_mean
from pipeline.spec.base import name_key
from pipeline.spec.data import DataSpec
from pipeline.spec.messages import problems
from pipeline.spec.models import ModelSpec
from pipeline.spec.predictors import Form
from pipeline.spec.reduction import ReductionSpec
from pipeline.spec.response import ResponseSpec
from pipeline.spec.sensitivity import SensitivitySpec, given_keys
from pipeline.spec.study import ReportSpec, StudySpec
from pipeline.spec.validation import ValidationSpec


def variant_data(spec: StudySpec, variant: SensitivitySpec) -> DataSpec:
    changes = given_keys(variant.data) if variant.data else {}
    return spec.data.model_copy(
        update=changes
        | {"derive": spec.data.derive | changes.get("derive", {})}
        | {"ignore": (*changes.get("ignore", spec.data.ignore), *variant.drop)}
    )


def variant_spec(spec: StudySpec, variant: SensitivitySpec, forms: dict[str, Form]) -> StudySpec:
    """`forms` are the study's predictors, with its globs expanded."""
    known = {name_key(name): name for name in forms}
    for name in variant.drop:
        if name_key(name) not in known:
            raise InputError.at(("drop",), f"{name!r} is not a predictor.", did_you_mean(name, forms))
    dropped = set(map(name_key, variant.drop))
    predictors = {name: form for name, form in forms.items() if name_key(name) not in dropped}
    for written, form in variant.predictors.items():
        name = known.get(name_key(written), written)
        predictors[name] = reshaped(forms[name], form) if name in forms else form
    added = [name for name in variant.predictors if name_key(name) not in known]
    needed = [spec.primary_model, *spec.candidates(spec.primary_model)]
    return spec.model_copy(
        update={
            "data": variant_data(spec, variant),
            "response": _response(spec.response, variant),
            "predictors": predictors,
            "reduction": tuple(filter(None, (_step(step, dropped) for step in spec.reduction))),
            "missing": variant.missing or spec.missing,
            "models": {name: _model(spec.models[name], variant, added) for name in needed},
            "primary": None,
            # A variant with fewer rows may fall outside the budget. That is reported, and does not stop the study.
            "budget": spec.budget.model_copy(update={"justification": "A variant.", "expected_r2": None}),
            "validation": _validation(spec),
            "sensitivity": {},
            "amendments": (),
            "report": ReportSpec(formats=()),
        }
    )


def _step(step: ReductionSpec, dropped: set[str]) -> ReductionSpec | None:
    """Without the dropped predictors; None if it had no others."""
    columns, keep = (
        tuple(name for name in names if name_key(name) not in dropped) for names in (step.columns, step.keep)
    )
    return step.model_copy(update={"columns": columns, "keep": keep}) if columns or not step.columns else None


def _response(response: ResponseSpec, variant: SensitivitySpec) -> ResponseSpec:
    changes = given_keys(variant.response) if variant.response else {}
    kept = given_keys(response) if changes.get("type", response.type) == response.type else {"column": response.column}
    try:
        return ResponseSpec.model_validate(kept | changes)
    except ValidationError as error:
        raise InputError(*problems(error, ResponseSpec)) from None


def _model(model: ModelSpec, variant: SensitivitySpec, added: list[str]) -> ModelSpec:
    if model.choose:
        return model
    dropped, changed = set(map(name_key, variant.drop)), set(map(name_key, variant.predictors))

    def stays(term: str) -> bool:
        return not dropped & {name_key(term), *map(name_key, re.split("[:*]", term))}

    # Of a*b, what does not involve a dropped predictor stays.
    terms = (term if stays(term) else "*".join(filter(stays, term.split("*"))) for term in model.terms)
    override = {name: form for name, form in model.override.items() if name_key(name) not in dropped | changed}
    select = model.select and model.select.model_copy(update={"force": tuple(filter(stays, model.select.force))})
    return model.model_copy(update={"terms": (*filter(None, terms), *added), "override": override, "select": select})


def _validation(spec: StudySpec) -> ValidationSpec:
    plan = spec.validation
    if spec.purpose == "effect" and spec.models[spec.primary_model].classical:
        return ValidationSpec(bootstrap=0, folds=0)
    # A file of resamples lists the study's rows, which are not the variant's.
    bootstrap = plan.bootstrap if isinstance(plan.bootstrap, int) else ValidationSpec().bootstrap
    return plan.model_copy(update={"bootstrap": bootstrap, "thresholds": (), "external": {}})
