"""How far each model's result moved between the bootstrap's resamples."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace

from pipeline.data.predictors import Predictors
from pipeline.design.matrix import Design
from pipeline.effects.settings import Settings
from pipeline.engine.dag import Node, outputs
from pipeline.errors import Caution
from pipeline.procedure.fits import Fits
from pipeline.procedure.procedure import Procedure
from pipeline.records import INLINE, UNPUBLISHED
from pipeline.spec.model_kinds import ModelKind
from pipeline.study.nodes.effects import EffectSteps, ModelEffects
from pipeline.study.nodes.inference import ModelSummary
from pipeline.study.nodes.validation import ValidationSteps
from pipeline.validation import variability
from pipeline.validation.bootstrap import Replicates
from pipeline.validation.cautions import unstable_selection
from pipeline.validation.results import Performance
from pipeline.validation.stability import TrackedEstimates
from pipeline.validation.variability import ModelFrequencies, PredictionInstability


@dataclass(frozen=True, kw_only=True)
class Stability:
    mean_absolute_difference: dict[str, float]
    """By target: between a resample's prediction for a row and the reported model's."""
    frequencies: ModelFrequencies | None = field(metadata=INLINE)
    chosen: dict[str, float] | None
    """After a choice, the share of resamples that each candidate won."""
    inclusion: dict[str, float] | None = field(metadata=UNPUBLISHED)
    predictions: PredictionInstability = field(metadata=UNPUBLISHED)
    coefficients: variability.Intervals = field(metadata=UNPUBLISHED)
    effects: variability.Intervals = field(metadata=UNPUBLISHED)


class StabilitySteps:
    """A model's summary, effects and performance, with what the resamples' traces add to each."""

    def __init__(self, validation: ValidationSteps, effects: EffectSteps) -> None:
        fit, replicates = validation.fit, validation.replicates
        graph, name = fit.plan.graph, fit.name
        self.stability: Node[Stability | None] | None = None
        self.summary, self.effects, self.performance = (
            effects.inference.summary,
            effects.effects,
            validation.performance,
        )
        self.cautions: list[Node[Sequence[Caution]]] = []
        if not (replicates and validation.traced):
            return
        self.stability = graph.add(f"stability:{name}", stability, store=True)(
            *fit.fitted,
            replicates.output,
            outputs(fit.designs),
            effects.effects.output,
            effects.settings.output,
            fit.plan.reduction.reduced.output,
            kind=fit.kind,
        )
        timed_as, resampled = self.stability.name, self.stability.output
        self.summary = graph.add(f"resampled:summary:{name}", with_coefficient_intervals, timed_as=timed_as)(
            self.summary.output, resampled
        )
        self.effects = graph.add(f"resampled:effects:{name}", with_effect_intervals, timed_as=timed_as)(
            self.effects.output, resampled
        )
        self.performance = graph.add(f"resampled:performance:{name}", with_inclusion, timed_as=timed_as)(
            self.performance.output, resampled
        )
        if name == fit.plan.spec.primary_model and fit.plan.spec.purpose != "effect":
            self.cautions.append(graph.add(f"cautions:stability:{name}", cautions)(self.summary.output, resampled))


def cautions(summary: ModelSummary, stability: Stability | None) -> list[Caution]:
    return [*unstable_selection(summary.terms, stability.inclusion)] if stability and stability.inclusion else []


def stability(
    procedure: Procedure,
    final: Fits,
    replicates: Replicates,
    designs: Mapping[str, Design],
    effects: ModelEffects,
    settings: Settings,
    predictors: Predictors,
    *,
    kind: ModelKind,
) -> Stability | None:
    if not (replicates.attempts.trusted and (traces := replicates.traces)):
        return None
    tracked = TrackedEstimates(procedure.family, final)
    shares = frequencies = chosen = None
    if kind.selects_terms:
        offered = [term for design in designs.values() for term in design.term_names]
        shares = variability.inclusion(offered, final.only.terms, traces)
        frequencies = variability.model_frequencies(list(shares), final.only.terms, traces)
    if kind.chooses_among:
        wins = Counter(trace.model for trace in traces)
        chosen = {name: wins[name] / len(traces) for name in designs}
    coefficients, contrasts = {}, {}
    if not kind.classical:
        coefficients = variability.coefficient_intervals(tracked, traces)
        contrasts = variability.contrast_intervals(
            tracked, traces, effects.all_effects, settings.typical, predictors.frame
        )
    return Stability(
        mean_absolute_difference=variability.mean_absolute_differences(tracked, traces),
        frequencies=frequencies,
        chosen=chosen,
        inclusion=shares,
        predictions=variability.prediction_instability(tracked, traces),
        coefficients=coefficients,
        effects=contrasts,
    )


def with_coefficient_intervals(summary: ModelSummary, stability: Stability | None) -> ModelSummary:
    coefficients = dict(summary.coefficients)
    for name, (low, high) in stability.coefficients.items() if stability else ():
        coefficients[name] = replace(coefficients[name], low=low, high=high)
    return replace(summary, coefficients=coefficients)


def with_effect_intervals(effects: ModelEffects, stability: Stability | None) -> ModelEffects:
    return effects.with_intervals(stability.effects) if stability else effects


def with_inclusion(performance: Performance, stability: Stability | None) -> Performance:
    if not (stability and performance.bootstrap):
        return performance
    return replace(performance, bootstrap=replace(performance.bootstrap, inclusion=stability.inclusion))
