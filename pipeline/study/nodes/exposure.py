"""What a study of an effect leads with."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace

from pipeline.data.predictors import Predictors
from pipeline.design.matrix import Design
from pipeline.effects.contrasts import modifiers_of
from pipeline.effects.exposure import ExposureEffect, exposure_effects
from pipeline.effects.rows import extrapolated
from pipeline.effects.settings import Settings
from pipeline.engine.dag import optional, outputs
from pipeline.errors import Caution, EstimationError, InputError, listing
from pipeline.inference.infer import Inference
from pipeline.procedure.fits import Fit, Fits
from pipeline.procedure.procedure import Procedure
from pipeline.records import UNPUBLISHED
from pipeline.study.nodes.effects import EffectSteps, ModelEffects
from pipeline.study.nodes.validation import ValidationSteps
from pipeline.validation.bootstrap import Replicates
from pipeline.validation.stability import TrackedEstimates
from pipeline.validation.variability import MIN_RESAMPLES, STEADY_RESAMPLES, contrast_intervals


@dataclass(frozen=True)
class ExposureResult:
    adjusted_for: list[str]
    effects: list[ExposureEffect]
    ignored_roles: list[Caution] = field(metadata=UNPUBLISHED)
    """Of the confounders and modifiers that the model does not treat as such."""
    extrapolated: list[str] = field(metadata=UNPUBLISHED)
    resamples: int | None = field(metadata=UNPUBLISHED)
    """How many gave the adjusted effects' intervals; None if those are not from the bootstrap."""


class ExposureSteps:
    """Of the primary model."""

    def __init__(self, effects: EffectSteps, validation: ValidationSteps) -> None:
        fit = validation.fit
        graph, reduced = fit.plan.graph, fit.plan.reduction.reduced.output
        checked = graph.add("check:exposure", require_exposure, side="plan", check=True)(reduced, outputs(fit.designs))
        replicates = None if fit.kind.classical else optional(validation.replicates)
        self.result = graph.add("exposure", exposure, after=[checked], store=True)(
            *effects.inference.inferred,
            reduced,
            effects.settings.output,
            replicates,
        )
        self.cautions = [graph.add("cautions:exposure", cautions)(self.result.output, effects.effects.output)]


def cautions(result: ExposureResult, effects: ModelEffects) -> list[Caution]:
    exposures, texts = {row.adjusted.predictor for row in result.effects}, []
    if lacking := [
        repr(contrast.conditional_key) for contrast in effects.inestimable if contrast.predictor in exposures
    ]:
        texts.append(f"The analysed rows cannot estimate the exposure's effect for {listing(lacking, 4)}.")
    if beyond := listing(result.extrapolated):
        texts.append(f"The exposure's effect is an extrapolation: it sets {beyond} beyond the analysed rows.")
    if all(row.adjusted.low is None for row in result.effects):
        texts.append(
            "The exposure's effect has no interval. After a search, a penalty or shrinkage it takes a bootstrap, "
            f"with at least {MIN_RESAMPLES} resamples that succeed."
        )
    elif result.resamples and result.resamples < STEADY_RESAMPLES:
        texts.append(
            f"The exposure's intervals rest on {result.resamples} bootstrap resamples. With under {STEADY_RESAMPLES}, "
            "they tend to be too narrow, and their ends depend on the seed."
        )
    return [*result.ignored_roles, *(Caution("effect", text) for text in texts)]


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
    settings: Settings,
    replicates: Replicates | None,
) -> ExposureResult:
    fit, exposures = final.only, _with_role(predictors, "exposure")
    regression = procedure.regression_of(fit)
    rows = [row for name in exposures for row in exposure_effects(regression, fit, inference, settings, name)]
    if inestimable := [name for name in exposures if not any(row.adjusted.predictor == name for row in rows)]:
        name = inestimable[0]
        cause = f"The effect of {name!r} cannot be estimated: in these rows it is a combination of other terms."
        raise EstimationError.at(("predictors", name), cause, "Remove the predictors that duplicate the exposure.")
    adjusted, resamples = [row.adjusted for row in rows], None
    if replicates and replicates.attempts.trusted:
        # Classical intervals do not hold here, so they come from the bootstrap that repeats the procedure.
        tracked, effects = TrackedEstimates(procedure.family, final), {e.conditional_key: e for e in adjusted}
        intervals = contrast_intervals(tracked, replicates.traces, effects, settings.typical, predictors.frame)
        bounded = effects | {key: effects[key].within(*ends) for key, ends in intervals.items()}
        rows = [replace(row, adjusted=bounded[row.adjusted.conditional_key]) for row in rows]
        resamples = len(replicates.traces) if intervals else None
    return ExposureResult(
        adjusted_for=[name for name in fit.predictors if name not in exposures],
        effects=rows,
        ignored_roles=[Caution("effect", text) for text in _ignored_roles(fit, predictors)],
        extrapolated=extrapolated([effect.contrast for effect in adjusted], fit.design, predictors.frame),
        resamples=resamples,
    )


def _ignored_roles(fit: Fit, predictors: Predictors) -> list[str]:
    modifiers = modifiers_of(fit)
    modelled = {modifier for name in _with_role(predictors, "exposure") for modifier in modifiers.get(name, ())}
    texts = []
    if unmodelled := [name for name in _with_role(predictors, "modifier") if name not in modelled]:
        names = " or ".join(unmodelled)
        texts.append(f"The model has no interaction of {names} with the exposure, so it assumes one effect throughout.")
    match [name for name in _with_role(predictors, "confounder") if name not in fit.predictors]:
        case [name]:
            texts.append(f"The confounder {name} is not in the model, so the effect is not adjusted for it.")
        case [_, *_] as omitted:
            texts.append(
                f"The effect is not adjusted for these confounders, which the model lacks: {listing(omitted)}."
            )
    return texts
