"""What a study of an effect leads with."""

from collections.abc import Mapping, Sequence
from dataclasses import field, replace

from pipeline.data.predictors import Predictors
from pipeline.design.matrix import Design
from pipeline.effects.contrasts import modifiers_of
from pipeline.effects.dose_response import DoseResponse
from pipeline.effects.exposure import ExposureEffect, exposure_effects
from pipeline.effects.overlap import Overlap
from pipeline.effects.rows import extrapolated
from pipeline.effects.settings import Settings
from pipeline.engine.dag import optional, outputs
from pipeline.errors import Caution, EstimationError, InputError, listing
from pipeline.frozen import frozen
from pipeline.inference.cautions import thinly_supported
from pipeline.inference.infer import Inference
from pipeline.phrases import labelled, labelled_series, with_keys
from pipeline.procedure.fits import Fit, Fits
from pipeline.procedure.procedure import Procedure
from pipeline.records import INLINE, UNPUBLISHED
from pipeline.spec.base import name_key
from pipeline.study.counts import Counts
from pipeline.study.nodes.effects import ModelEffects
from pipeline.study.nodes.exposure_model import ExposureModel, ExposureModelSteps
from pipeline.study.nodes.risk_curves import ExposureCurves, exposure_curves
from pipeline.study.nodes.standardised import (
    EValues,
    Standardised,
    dose_responses,
    e_values,
    standardised,
    standardised_cautions,
)
from pipeline.study.subgroups import Subgroup


@frozen
class ExposureResult:
    adjusted_for: list[str]
    effects: list[ExposureEffect]
    ignored_roles: list[Caution] = field(metadata=UNPUBLISHED)
    """Of the confounders and modifiers that the model does not treat as such."""
    extrapolated: list[str] = field(metadata=UNPUBLISHED)
    standardised: Standardised | None = field(default=None, metadata=INLINE)
    e_values: EValues | None = None
    dose_response: dict[str, DoseResponse] | None = None
    """By exposure. A sensitivity variant has no curves."""
    risk_curves: dict[str, ExposureCurves] | None = None
    counts: Counts | None = None
    overlap: dict[str, dict[str, Overlap]] | None = None
    """By exposure, and by pair of its groups."""
    subgroups: dict[str, Subgroup] | None = None


class ExposureSteps:
    """Of the primary model."""

    def __init__(self, model: ExposureModelSteps, *, curves: bool) -> None:
        fit = model.fit
        graph, reduced = fit.plan.graph, fit.plan.reduction.reduced.output
        checked = graph.add("check:exposure", require_exposure, side="plan", check=True)(
            reduced, outputs(fit.designs), strata=fit.plan.spec.response.strata
        )
        inputs = (*model.inferred, reduced, model.settings.output)
        derivations = fit.plan.data.derivations.output
        effects = graph.add("exposure", exposure, after=[checked], store=True)(*inputs)
        self.standardised = marginal = graph.add("standardised", standardised, after=[effects], store=True)(
            *inputs, derivations
        )
        doses = graph.add("dose_response", dose_responses, after=[effects], store=True)(*inputs, derivations)
        risks = graph.add("risk_curves", exposure_curves, after=[effects], store=True)(*inputs, derivations)
        self.result = graph.add("result:exposure", completed, store=True)(
            model.inferred[0],
            effects.output,
            marginal.output,
            doses.output if curves else None,
            risks.output if curves else None,
        )
        self.cautions = [
            graph.add("cautions:standardised", marginal_cautions)(marginal.output, effects.output, reduced),
            graph.add("cautions:exposure", cautions)(
                self.result.output,
                model.effects.output,
                optional(model.result),
                clustered=fit.plan.spec.data.cluster is not None,
            ),
        ]


def completed(
    procedure: Procedure,
    result: ExposureResult,
    marginal: Standardised,
    doses: dict[str, DoseResponse] | None,
    risks: dict[str, ExposureCurves] | None,
) -> ExposureResult:
    bounds = e_values(procedure.family, result.effects, marginal)
    return replace(result, standardised=marginal, e_values=bounds, dose_response=doses, risk_curves=risks)


def marginal_cautions(marginal: Standardised, result: ExposureResult, predictors: Predictors) -> list[Caution]:
    return standardised_cautions(marginal, predictors, result.extrapolated)


def cautions(
    result: ExposureResult, effects: ModelEffects, source: ExposureModel | None, *, clustered: bool
) -> list[Caution]:
    exposures, texts = {row.adjusted.predictor for row in result.effects}, []
    if lacking := [
        labelled(contrast.conditional_key) for contrast in effects.inestimable if contrast.predictor in exposures
    ]:
        texts.append(f"The exposure's effect cannot be estimated from these data for {listing(lacking, 4)}.")
    if result.extrapolated:
        beyond = labelled_series(result.extrapolated)
        texts.append(f"The exposure's effect is an extrapolation: it sets {beyond} outside the observed range.")
    if source and source.reason:
        texts.append(
            "The exposure's effect may be biased by the data-driven modelling, and has "
            f"no confidence interval. {with_keys(source.reason)}"
        )
    elif source and source.method == "double selection":
        texts.append(
            "The exposure's effect is estimated by double selection, since the "
            "sample cannot support every candidate term. "
            "Its confidence interval is valid only if a few of those terms account for the confounding."
        )
    if not (source and source.reason):
        adjusted = {row.adjusted.conditional_key: row.adjusted for row in result.effects}
        texts += thinly_supported(adjusted, clustered=clustered)
    return [*result.ignored_roles, *(Caution("effect", text) for text in texts)]


def require_exposure(predictors: Predictors, designs: Mapping[str, Design], *, strata: Sequence[str]) -> None:
    if not (exposures := predictors.with_role("exposure")):
        raise InputError.at(
            ("purpose",), "A study of an effect needs an exposure.", "Give a predictor `role: exposure`."
        )
    if stratified := [name for name in exposures if name_key(name) in map(name_key, strata)]:
        cause = f"The exposure {stratified[0]!r} does not vary within a stratum, so it can have no hazard ratio."
        raise InputError.at(("response", "strata"), cause, "Remove it from `strata`.")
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
) -> ExposureResult:
    fit, exposures = final.only, predictors.with_role("exposure")
    regression = procedure.regression_of(fit)
    rows = [row for name in exposures for row in exposure_effects(regression, fit, inference, settings, name)]
    if inestimable := [name for name in exposures if not any(row.adjusted.predictor == name for row in rows)]:
        name = inestimable[0]
        cause = f"The effect of {name!r} cannot be estimated: in these rows it is a combination of other terms."
        others = "predictors" if regression.family.outcome.strata is None else "predictors or strata"
        raise EstimationError.at(("predictors", name), cause, f"Remove the {others} that duplicate the exposure.")
    return ExposureResult(
        adjusted_for=[name for name in fit.predictors if name not in exposures],
        effects=rows,
        ignored_roles=[Caution("effect", text) for text in _ignored_roles(fit, predictors)],
        extrapolated=extrapolated([row.adjusted.contrast for row in rows], fit.design, predictors.frame),
    )


def _ignored_roles(fit: Fit, predictors: Predictors) -> list[str]:
    modifiers = modifiers_of(fit)
    modelled = {modifier for name in predictors.with_role("exposure") for modifier in modifiers.get(name, ())}
    texts = []
    if unmodelled := [name for name in predictors.with_role("modifier") if name not in modelled]:
        names = " or ".join(map(labelled, unmodelled))
        texts.append(f"The model has no interaction of {names} with the exposure, so it assumes one effect throughout.")
    match [name for name in predictors.with_role("confounder") if name not in fit.predictors]:
        case [name]:
            texts.append(f"The confounder {labelled(name)} is not in the model, so the effect is not adjusted for it.")
        case [_, *_] as omitted:
            texts.append(
                f"The effect is not adjusted for these confounders, which the model lacks: {labelled_series(omitted)}."
            )
    return texts
