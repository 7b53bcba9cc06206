"""How far each model's result moved between the bootstrap's resamples."""

from collections import Counter
from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np

from pipeline.data.predictors import Predictors
from pipeline.design.matrix import Design
from pipeline.procedure.fits import Fits
from pipeline.procedure.procedure import Procedure
from pipeline.spec.load import Source
from pipeline.spec.models import ModelSpec
from pipeline.study.dag import Node
from pipeline.study.results import plain
from pipeline.validation import variability
from pipeline.validation.bootstrap import Replicates
from pipeline.validation.stability import Watch
from pipeline.validation.variability import PredictionSpread


def nodes(source: Source) -> Iterator[Node]:
    spec = source.spec
    if not spec.validation.bootstrap or all(model.textbook for model in spec.models.values()):
        return
    for name, model in spec.models.items():
        traced = (f"procedure:{name}", f"fit:{name}", f"bootstrap:{name}")
        designs = {one: f"design:{one}" for one in (model.choose.among if model.choose else [name])}
        inputs = (*traced, designs, f"effects:{name}", "reduced")
        yield Node(f"stability:{name}", stability, inputs, {"model": model}, ("models", name), store=True)
        if spec.report.formats:
            yield Node(f"instability:{name}", instability, traced, timed_as=f"stability:{name}", store=True)


def stability(
    procedure: Procedure,
    final: Fits,
    replicates: Replicates,
    designs: Mapping[str, Design],
    effects: Mapping[str, Any],
    predictors: Predictors,
    *,
    model: ModelSpec,
) -> dict[str, Any] | None:
    if not (replicates.attempts.trusted and (traces := replicates.traces)):
        return None
    watch = Watch(procedure.family, final)
    moved: dict[str, Any] = {"mean_absolute_difference": variability.mean_absolute_differences(watch, traces)}
    found: dict[str, Any] = {"stability": moved}
    if model.select or model.choose or (model.penalty and model.penalty.method in ("lasso", "elastic_net")):
        offered = [term for design in designs.values() for term in design.term_names]
        shares = variability.inclusion(offered, final.only.terms, traces)
        found["bootstrap"] = {"inclusion": shares}
        moved |= variability.model_frequencies(list(shares), final.only.terms, traces)
    if model.choose:
        wins = Counter(trace.model for trace in traces)
        moved["chosen"] = {name: wins[name] / len(traces) for name in designs}
    if not model.textbook:
        found["coefficients"] = variability.coefficient_intervals(watch, traces)
        intervals = variability.effect_intervals(watch, traces, effects["effects"], predictors.frame)
        with np.errstate(over="ignore"):
            found["effects"] = {
                key: ends | {"ratio": {end: np.exp(value) for end, value in ends.items()}}
                if "ratio" in effects["effects"][key]
                else ends
                for key, ends in intervals.items()
            }
    return plain(found)


def instability(procedure: Procedure, final: Fits, replicates: Replicates) -> PredictionSpread | None:
    if not (replicates.attempts.trusted and replicates.traces):
        return None
    return variability.prediction_spread(Watch(procedure.family, final), replicates.traces)
