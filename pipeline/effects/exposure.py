"""An exposure's crude and adjusted effects, by level of each modifier."""

from collections.abc import Mapping
from dataclasses import dataclass, replace

import numpy as np

from pipeline.data.predictors import Predictors
from pipeline.design.terms import Term
from pipeline.effects.contrasts import Effect, Value, effects
from pipeline.effects.curves import conditions
from pipeline.inference.infer import Inference, infer
from pipeline.procedure.fits import Fit
from pipeline.procedure.likelihood import maximum_likelihood
from pipeline.procedure.regression import Regression


@dataclass(frozen=True)
class ExposureEffect:
    key: str
    """As in a model's `effects`."""
    modifier: str | None
    at: Value | None
    crude: Effect | None
    """From a model with only the exposure and this modifier, on the same rows."""
    adjusted: Effect


def modifiers(fit: Fit, exposure: str) -> list[str]:
    """The predictors that the model lets change the exposure's effect."""
    terms = (term for term, kept in zip(fit.design.terms, fit.kept, strict=True) if kept and len(term) == 2)
    return [name for term in terms if exposure in term for name in term if name != exposure]


def exposure_effects(
    regression: Regression,
    fit: Fit,
    inference: Inference,
    predictors: Predictors,
    typical: Mapping[str, Value],
    exposure: str,
) -> list[ExposureEffect]:
    def of(model: tuple[Fit, Inference] | None, held: Mapping[str, Value]) -> dict[str, Effect]:
        return effects(regression.family, *model, predictors, held, [exposure]) if model else {}

    found = []
    for modifier in modifiers(fit, exposure) or [""]:
        crude = _refit(regression, fit, [(exposure,), (modifier,), (exposure, modifier)] if modifier else [(exposure,)])
        values: list[Value | None] = [None]
        if modifier:
            values = [*(fit.design.encodings[modifier].levels or conditions(fit, predictors.frame, modifier))]
        for value in values:
            held = typical if value is None else {**typical, modifier: value}
            unadjusted = of(crude, held)
            found += [
                ExposureEffect(key, modifier or None, value, unadjusted.get(key), adjusted)
                for key, adjusted in of((fit, inference), held).items()
            ]
    return found


def _refit(regression: Regression, fit: Fit, terms: list[Term]) -> tuple[Fit, Inference] | None:
    """On these terms alone; None if they have no finite estimate."""
    smaller = replace(regression, design=fit.design.with_terms(terms))
    everyone = np.ones((1, len(regression.family.outcome)))
    found = maximum_likelihood(smaller, everyone)
    if found.failures[0]:
        return None
    crude = replace(
        fit,
        design=smaller.design,
        centre=smaller.centre,
        ancillary=found.ancillary[0],
        slopes=found.slopes[0],
        baseline=regression.family.baseline(found.ancillary, smaller.eta(found.slopes), everyone)[0],
        estimated=found.estimated[0],
        kept=found.kept[0],
        deviance=float(found.deviance[0]),
        maximum_likelihood=True,
    )
    return crude, infer(smaller, crude, classical=True)
