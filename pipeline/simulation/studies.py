"""Draw studies, and run each through the steps that `run` would take with its table."""

from collections.abc import Sequence
from functools import cached_property
from typing import Any, NamedTuple, cast

import numpy as np

from pipeline.data.cohort import Cohort
from pipeline.effects.contrasts import estimate_effects, typical_contrasts
from pipeline.engine.dag import Node
from pipeline.engine.values import Values
from pipeline.errors import EstimationError, InputError, PrespecError
from pipeline.frozen import frozen
from pipeline.inference.infer import Inference
from pipeline.models.arrays import Floats, Ints
from pipeline.models.family import Family
from pipeline.models.sample import random_stream
from pipeline.procedure.procedure import Procedure
from pipeline.responses import kind_for
from pipeline.simulation.new_rows import Judge, NewRows
from pipeline.simulation.population import Population
from pipeline.simulation.truth import TrueModel, take_setting
from pipeline.spec.load import Source
from pipeline.spec.study import StudySpec
from pipeline.study.nodes.analysis import AnalysisSteps
from pipeline.study.nodes.fitting import FailedFitError, whole_fit


class Estimated(NamedTuple):
    """One study's result for one contrast."""

    estimate: float
    low: float
    high: float
    p: float
    truth: float
    """NaN where the model estimates an effect on another scale than the assumed one."""


Result = dict[str, float] | dict[str, Estimated] | str
"""Of one model in one study: its metrics in new rows, or its exposures' contrasts, or why it failed."""


class Scale(NamedTuple):
    """What a model's effects are of. Two models estimate the same thing only if this is the same."""

    name: str
    given_cluster: bool

    @classmethod
    def of(cls, family: Family, spec: StudySpec, model: str) -> "Scale":
        return cls(family.ratio or "difference", spec.effects_hold(model) == "conditional")


class Drawn(NamedTuple):
    rows: Ints
    clusters: Ints | None
    uniforms: Floats
    random: np.random.Generator


@frozen
class Scenario:
    """All that a worker needs to simulate any study."""

    source: Source
    population: Population
    truth: TrueModel
    eta: Floats
    """(E, N): the true one, in the population."""
    new_rows: NewRows | None
    """None for a study of an effect."""
    scale: Scale
    """Of the assumed effect, which is that of the primary model."""

    def draw(self, size: int, number: int) -> Drawn:
        random = random_stream(self.source.spec.seed, "simulate", size, number)
        rows, clusters = self.population.draw(size, random)
        return Drawn(rows, clusters, self.truth.uniforms(size, clusters, random), random)

    def respond(self, rows: Ints, uniforms: Floats) -> dict[str, Any]:
        return self.truth.respond(self.eta[:, rows], take_setting(self.population.setting, rows), uniforms)

    def cohort(self, size: int, number: int) -> Cohort:
        rows, clusters, uniforms, random = self.draw(size, number)
        response = self.respond(rows, uniforms)
        if self.new_rows is None:
            response = self.truth.response.as_read(response)
        return self.population.cohort(rows, clusters, response, random)


def given_steps(steps: AnalysisSteps, cohort: Cohort) -> dict[str, Any]:
    """A study that is over its budget is fitted all the same, to show what that costs."""
    return {steps.plan.data.cohort.name: cohort, steps.plan.budget.approval.name: None}


class Analyst:
    """For one process."""

    def __init__(self, scenario: Scenario) -> None:
        self.scenario, self.spec = scenario, scenario.source.spec
        self.judge = Judge(scenario.new_rows) if scenario.new_rows else None

    @cached_property
    def steps(self) -> AnalysisSteps:
        return AnalysisSteps(self.scenario.source)

    def results(self, size: int, number: int, models: Sequence[str]) -> dict[str, Result]:
        cohort = self.scenario.cohort(size, number)
        try:
            self._require_usable(cohort)
        except InputError as error:
            return dict.fromkeys(models, _reason(error))
        values, results = Values(self.steps.plan.graph, given_steps(self.steps, cohort)), dict[str, Result]()
        for name in models:
            try:
                results[name] = self._metrics(values, name, self.judge) if self.judge else self._effects(values, name)
            except (InputError, EstimationError) as error:
                results[name] = _reason(error)
        return results

    def _require_usable(self, cohort: Cohort) -> None:
        if not len(cohort.response):
            raise InputError.at((), "No rows are complete.", "")
        if cohort.clusters is not None and not cohort.clusters.any():
            raise InputError.at((), "All rows are in one cluster.", "")
        kind_for(self.spec.response).require_estimable(cohort.response, self.spec.response)
        if self.judge and (levels := self.judge.rows.outcome.levels) and cohort.response["y"].nunique() < len(levels):
            raise InputError.at((), "A level of the response has no rows, so it cannot be predicted.", "")

    def _metrics(self, values: Values, name: str, judge: Judge) -> Result:
        procedure = values.of(self.steps.models[name].fit.procedure)
        # Without the record of a search's or a penalty's course, which costs more than the fit.
        fit = whole_fit(procedure, name, self.spec.seed).only
        eta = fit.eta(fit.reduction.apply(judge.rows.predictors))
        metrics = judge.metrics(procedure.regression_of(fit).family.outcome, fit.baseline[None], eta[None])
        return {metric: float(value) for metric, (value,) in metrics.items()}

    def _effects(self, values: Values, name: str) -> Result:
        steps, truth, spec = self.steps.models[name].exposure_model, self.scenario.truth, self.spec
        procedure, _, inference = steps.inferred
        fit, family = values.of(steps.final).only, values.of(cast(Node[Procedure], procedure)).family
        settings = values.of(steps.settings)
        contrasts = [each for each in typical_contrasts(fit, settings) if each.predictor in truth.design.protected]
        effects = estimate_effects(
            family, fit, values.of(cast(Node[Inference], inference)), settings.typical, contrasts
        )
        if contrasts and not effects:
            return "The exposure is constant, or a combination of other terms"
        same_scale = Scale.of(family, spec, name) == self.scenario.scale
        estimated = {}
        for effect in effects:
            if effect.low is None or effect.high is None or effect.p is None:
                continue
            true = truth.effect(effect.predictor, effect.start, effect.end, effect.equation) if same_scale else np.nan
            estimated[effect.key] = Estimated(effect.estimate, effect.low, effect.high, effect.p, true)
        return "The exposure's effect has no interval" if effects and not estimated else estimated


def _reason(error: PrespecError) -> str:
    return error.reason if isinstance(error, FailedFitError) else error.problems[0].cause.removesuffix(".")
