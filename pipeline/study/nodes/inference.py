"""What is reported of each final fit: coefficients, goodness of fit, tests, effects and curves."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import numpy as np

from pipeline.data.predictors import Predictors
from pipeline.design.matrix import Design, model_forms
from pipeline.errors import Caution
from pipeline.models.families.firth import unpenalised
from pipeline.procedure.coefficients import coefficient_table
from pipeline.procedure.curves import Curve, curves, usual_stratum
from pipeline.procedure.effects import Value, effects, ratio_name, typical_values
from pipeline.procedure.fits import Fit, Fits
from pipeline.procedure.goodness import goodness_of_fit
from pipeline.procedure.inference import Inference, infer
from pipeline.procedure.procedure import Procedure
from pipeline.procedure.regression import Regression
from pipeline.procedure.spread import Spread, spread_of
from pipeline.procedure.tests import Tests, run_tests
from pipeline.spec.load import Source
from pipeline.spec.models import ModelSpec
from pipeline.study.budget import spent_columns
from pipeline.study.dag import Node
from pipeline.study.results import plain
from pipeline.validation.metrics import metric_values, tally


def nodes(source: Source) -> Iterator[Node]:
    models = source.spec.models
    for name, model in models.items():
        at, fit = ("models", name), f"fit:{name}"
        fitted = (f"procedure:{name}", fit)
        inferred = (*fitted, f"inference:{name}")
        candidates = {one: models[one] for one in (model.choose.among if model.choose else [name])}
        # Firth's profile holds the design matrix, which is quicker to build again than to read.
        store = not model.firth
        yield Node(f"inference:{name}", inference, fitted, {"textbook": model.textbook}, timed_as=fit, store=store)
        yield Node(f"spread:{name}", spread, inferred, store=True)
        options = {"candidates": candidates, "searched": model.searches}
        designs = {one: f"design:{one}" for one in candidates}
        yield Node(f"summary:{name}", summary, (*inferred, designs), options, at, timed_as=fit, store=True)
        yield Node(f"tests:{name}", tests, inferred, publish=at, store=True)
        if model.firth:
            yield Node(f"maxima:{name}", maxima, (f"tests:{name}",), {"name": name}, ("cautions",))
        yield Node(f"typical:{name}", typical, (fit, "reduced"), timed_as=f"effects:{name}")
        held = (*inferred, "reduced", f"typical:{name}")
        yield Node(f"effects:{name}", model_effects, held, {"candidates": candidates}, at, store=True)
        if source.spec.report.formats:
            yield Node(f"curves:{name}", model_curves, (*held, f"spread:{name}"), store=True)


def inference(procedure: Procedure, final: Fits, *, textbook: bool) -> Inference:
    return infer(procedure.regression_of(final.only), final.only, textbook=textbook)


def spread(procedure: Procedure, final: Fits, inference: Inference) -> Spread | None:
    if inference.sampling is None:
        return None
    return spread_of(procedure.regression_of(final.only), final.only, inference.sampling)


def summary(
    procedure: Procedure,
    final: Fits,
    inference: Inference,
    designs: dict[str, Design],
    *,
    candidates: dict[str, ModelSpec],
    searched: bool,
) -> dict[str, Any]:
    fit, family = final.only, procedure.family
    regression = procedure.regression_of(fit)
    examined = family.equations * len(spent_columns(designs, frozenset()))
    goodness = goodness_of_fit(
        *_without_firths_penalty(regression, fit), examined if searched else int(fit.estimated.sum())
    )
    eta, everyone = final.fitted_eta, np.ones((1, len(family.outcome)))
    (tallies,) = tally(family, eta, family.expected(final.baseline, eta), [everyone])
    duplicates = inference.aliasing.duplicates(fit.design)
    return plain(
        {
            "family": family.title,
            "terms": fit.terms,
            "parameters": examined,
            "aliased": list(duplicates),
            "duplicates": duplicates or None,
            "coefficients": coefficient_table(family, fit, inference.aliasing, inference.intervals),
            "errors": _kind_of_errors(regression, inference),
            "naive": inference.naive and coefficient_table(family, fit, inference.aliasing, inference.naive),
            "fit": {name: value[0] for name, value in metric_values(family, tallies).items()} | goodness,
            **fit.record,
        }
    )


def _without_firths_penalty(regression: Regression, fit: Fit) -> tuple[Regression, Fit]:
    family = unpenalised(regression.family)
    if family is regression.family:
        return regression, fit
    likelihood = family.on(np.ones((1, len(family.outcome))))
    points = (likelihood.at(fit.own[None], one.times(fit.slopes[None]), one) for one in regression.columns)
    deviance = -2 * float(np.mean([point.value for point in points]))
    return replace(regression, family=family), replace(fit, deviance=deviance)


def _kind_of_errors(regression: Regression, inference: Inference) -> str | None:
    if inference.sampling is None:
        return None
    return "profile" if inference.profile else "Wald" if regression.clusters is None else "sandwich"


def tests(procedure: Procedure, final: Fits, inference: Inference) -> Tests | None:
    return run_tests(procedure.regression_of(final.only), final.only, inference)


def maxima(tests: Tests | None, *, name: str) -> list[Caution]:
    text = (
        f"Firth's penalised likelihood has several maxima in the model {name}, and a higher one exists than that "
        "reported. Its estimates and intervals depend on which is found. Use fewer parameters, or a ridge penalty."
    )
    return [Caution("several maxima", text)] if tests and tests.several_maxima else []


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
) -> dict[str, Any]:
    fit, family = final.only, procedure.family
    predictors = Predictors(predictors.frame, model_forms(fit.model, candidates[fit.model], predictors.forms))
    stratum = usual_stratum(family.outcome)
    found = {
        "effect_scale": ratio_name(family) or "difference",
        "effects": effects(family, fit, inference, predictors, typical, fit.predictors),
        "held_at": {name: typical[name] for name in fit.predictors},
        "held_in_stratum": None if stratum is None else family.outcome.strata_names[stratum],
        "back_transformed": "median" if family.outcome.transform else None,
    }
    return plain(found)


def model_curves(
    procedure: Procedure,
    final: Fits,
    inference: Inference,
    predictors: Predictors,
    typical: dict[str, Value],
    spread: Spread | None,
) -> list[Curve]:
    return curves(procedure.family, final.only, inference.aliasing, spread, predictors.frame, typical)
