"""What a study of an effect leads with."""

from collections.abc import Iterator, Mapping
from dataclasses import replace
from typing import Any

from pipeline.data.predictors import Predictors
from pipeline.design.matrix import Design, model_forms
from pipeline.errors import Caution, EstimationError, InputError
from pipeline.procedure.effects import Value, exponential
from pipeline.procedure.exposure import ExposureEffect, exposure_effects, modifiers
from pipeline.procedure.fits import Fits
from pipeline.procedure.inference import Inference
from pipeline.procedure.procedure import Procedure
from pipeline.spec.load import Source
from pipeline.spec.models import ModelSpec
from pipeline.study.dag import Node
from pipeline.study.results import plain
from pipeline.validation.bootstrap import Replicates
from pipeline.validation.stability import Watch
from pipeline.validation.variability import effect_intervals


def nodes(source: Source) -> Iterator[Node]:
    spec, name = source.spec, source.spec.primary_model
    if spec.purpose != "effect":
        return
    candidates = spec.candidates(name)
    designs = {one: f"design:{one}" for one in candidates}
    yield Node("check:exposure", require_exposure, ("reduced", designs), side="plan")
    inputs = (f"procedure:{name}", f"fit:{name}", f"inference:{name}", "reduced", f"typical:{name}")
    resampled = f"bootstrap:{name}" if spec.validation.bootstrap and not spec.models[name].textbook else None
    options = {"candidates": candidates}
    yield Node("exposure", exposure, (*inputs, resampled), options, (), after=("check:exposure",), store=True)


def _with_role(predictors: Predictors, *roles: str) -> list[str]:
    return [name for name, form in predictors.forms.items() if form.role in roles]


def require_exposure(predictors: Predictors, designs: Mapping[str, Design]) -> None:
    if not (exposures := _with_role(predictors, "exposure")):
        raise InputError.at(
            ("purpose",), "A study of an effect needs an exposure.", "Give a predictor `role: exposure`."
        )
    for model, design in designs.items():
        for name in exposures:
            if name not in design.encodings:
                cause = f"The exposure {name!r} is not in the model that the report leads with."
                raise InputError.at(("models", model, "terms"), cause, "Add it, or name another `primary`.")


def exposure(
    procedure: Procedure,
    final: Fits,
    inference: Inference,
    predictors: Predictors,
    typical: dict[str, Value],
    replicates: Replicates | None,
    *,
    candidates: dict[str, ModelSpec],
) -> dict[str, Any]:
    fit, exposures = final.only, _with_role(predictors, "exposure")
    predictors = Predictors(predictors.frame, model_forms(fit.model, candidates[fit.model], predictors.forms))
    regression = procedure.regression_of(fit)
    found = [
        one for name in exposures for one in exposure_effects(regression, fit, inference, predictors, typical, name)
    ]
    if lost := [name for name in exposures if not any(one.adjusted.predictor == name for one in found)]:
        cause = f"The effect of {lost[0]!r} cannot be estimated: in these rows it is a combination of other terms."
        raise EstimationError.at(("predictors", lost[0]), cause, "Remove the predictors that duplicate the exposure.")
    if replicates and replicates.attempts.trusted:
        found = _with_intervals(found, Watch(procedure.family, final), replicates, predictors)
    modelled = {modifier for name in exposures for modifier in modifiers(fit, name)}
    cautions = [
        Caution(
            "effect",
            f"The model has no interaction of {name} with the exposure, so it assumes one effect throughout.",
        )
        for name in _with_role(predictors, "modifier")
        if name not in modelled
    ] + [
        Caution("effect", f"The confounder {name} is not in the primary model, so the effect is not adjusted for it.")
        for name in _with_role(predictors, "confounder")
        if name not in fit.predictors
    ]
    adjusted_for = [name for name in fit.predictors if name not in exposures]
    return plain({"exposure": {"adjusted_for": adjusted_for, "effects": found}, "cautions": cautions})


def _with_intervals(
    found: list[ExposureEffect], watch: Watch, replicates: Replicates, predictors: Predictors
) -> list[ExposureEffect]:
    """From the bootstrap that repeats the procedure, where textbook intervals do not hold."""
    asked = {
        str(place): plain(one.adjusted, None) | {"held": {one.modifier: one.at} if one.modifier else {}}
        for place, one in enumerate(found)
    }
    intervals = effect_intervals(watch, replicates.traces, asked, predictors.frame)
    bounded = []
    for place, one in enumerate(found):
        ends: dict[str, Any] = intervals.get(str(place), {})
        adjusted = replace(one.adjusted, **ends)
        bounded.append(replace(one, adjusted=replace(adjusted, ratio=adjusted.ratio and exponential(adjusted))))
    return bounded
