"""Each model's contrasts, fitted curves and nomogram."""

from dataclasses import dataclass

from pipeline.data.predictors import Predictors
from pipeline.design.matrix import model_forms
from pipeline.effects.contrasts import Effect, Value, effects, ratio_name, typical_values
from pipeline.effects.curves import Curve, curves, usual_stratum
from pipeline.effects.nomogram import Nomogram, nomogram
from pipeline.inference.infer import Inference
from pipeline.prediction.covariance import PredictionCovariance
from pipeline.procedure.fits import Fits
from pipeline.procedure.procedure import Procedure
from pipeline.spec.models import ModelSpec
from pipeline.study.nodes.inference import InferenceSteps


@dataclass(frozen=True, kw_only=True)
class ModelEffects:
    effect_scale: str
    effects: dict[str, Effect]
    held_at: dict[str, Value]
    held_in_stratum: str | None
    back_transformed: str | None


class EffectSteps:
    def __init__(self, inference: InferenceSteps) -> None:
        fit = inference.fit
        graph, name, reduced = fit.plan.graph, fit.name, fit.plan.reduction.reduced.output
        self.inference = inference
        self.typical = graph.add(f"typical:{name}", typical, timed_as=f"effects:{name}")(fit.final.output, reduced)
        held = (*inference.inferred, reduced, self.typical.output)
        self.effects = graph.add(f"effects:{name}", model_effects, store=True)(
            *held, candidates=fit.plan.spec.candidates(name)
        )
        self.curves = graph.add(f"curves:{name}", model_curves, store=True)(*held, inference.covariance.output)
        self.nomogram = graph.add(f"nomogram:{name}", scales, store=True)(
            *fit.fitted, self.curves.output, self.typical.output
        )


def typical(final: Fits, predictors: Predictors) -> dict[str, Value]:
    return typical_values(predictors.frame, list(final.only.design.encodings))


def model_effects(
    procedure: Procedure,
    final: Fits,
    inference: Inference,
    predictors: Predictors,
    typical: dict[str, Value],
    *,
    candidates: dict[str, ModelSpec],
) -> ModelEffects:
    fit, family = final.only, procedure.family
    predictors = Predictors(predictors.frame, model_forms(fit.model, candidates[fit.model], predictors.forms))
    stratum = usual_stratum(family.outcome)
    return ModelEffects(
        effect_scale=ratio_name(family) or "difference",
        effects=effects(family, fit, inference, predictors, typical, fit.predictors),
        held_at={name: typical[name] for name in fit.predictors},
        held_in_stratum=None if stratum is None else family.outcome.strata_names[stratum],
        back_transformed="median" if family.outcome.transform else None,
    )


def model_curves(
    procedure: Procedure,
    final: Fits,
    inference: Inference,
    predictors: Predictors,
    typical: dict[str, Value],
    spread: PredictionCovariance | None,
) -> list[Curve]:
    return curves(procedure.family, final.only, inference.aliasing, spread, predictors.frame, typical)


def scales(procedure: Procedure, final: Fits, curves: list[Curve], typical: dict[str, Value]) -> Nomogram | None:
    return nomogram(procedure.family, final.only, curves, typical, final.fitted_eta)
