"""Spec lines that would bring a study within its budget. Each is tried on the predictors before it is offered."""

from bisect import bisect_left
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Any

import yaml
from pydantic import ValidationError

from pipeline.data.predictors import Predictors
from pipeline.design.matrix import Design, fit_design
from pipeline.design.terms import expand_terms, resolve, term_name
from pipeline.errors import InputError, listing
from pipeline.frozen import frozen
from pipeline.models.outcome import Outcome
from pipeline.provenance.entries import Entry
from pipeline.spec.base import Part
from pipeline.spec.models import ModelSpec
from pipeline.spec.predictors import Form
from pipeline.spec.reduction import ReductionSpec
from pipeline.spec.sensitivity import revised
from pipeline.spec.study import StudySpec
from pipeline.steps.reduction import Reduction
from pipeline.steps.reduction.chain import fit_step, step_names
from pipeline.steps.reduction.fitted import FittedStep
from pipeline.study.budget import Budget, count_budget, penalised_models, spending, spent_columns, spent_earlier


@frozen
class Suggestion:
    summary: str
    parameters: int
    """What the study would then spend."""
    lines: str
    """YAML. Each top-level key takes the place of the spec's own."""


@frozen
class Plan:
    """All that determines the count of parameters."""

    margin: Outcome
    locks: Sequence[Entry]
    predictors: Predictors
    completed: Predictors
    reduction: Reduction
    steps: tuple[ReductionSpec, ...]
    models: dict[str, ModelSpec]
    spec: StudySpec
    """As written. A suggestion changes `steps` and `models`."""

    def reduced(self) -> Predictors:
        return self.reduction.reduce(self.predictors, self.completed)

    def budget(self) -> Budget:
        reduced = self.reduced()
        designs = {
            name: fit_design(name, model, reduced)
            for name, model in self.models.items()
            if model.is_regression and not model.choose
        }
        penalised = penalised_models(self.models)
        earlier = spent_earlier(self.locks, spending(designs, reduced, models=self.models)) if self.locks else None
        return count_budget(self.margin, spent_columns(designs, penalised), earlier, budget=self.spec.budget)


def suggest(plan: Plan, designs: Mapping[str, Design]) -> list[Suggestion]:
    """The least drastic first."""
    reductions = [_least_reduction(plan, designs, method) for method in ("redundancy", "cluster", "pca")]
    return [suggestion for suggestion in (*reductions, _by_penalising(plan)) if suggestion]


def _least_reduction(plan: Plan, designs: Mapping[str, Design], method: str) -> Suggestion | None:
    for pool in _pools(plan, designs):
        if suggestion := _by_reducing(plan, designs, method, pool):
            return suggestion
    return None


def _pools(plan: Plan, designs: Mapping[str, Design]) -> Iterator[list[str]]:
    """The predictors to reduce: first without those in an interaction, `override` or `force`, and then with them."""
    forms = plan.reduction.forms(plan.predictors.forms)
    counted = {
        name for model, design in designs.items() if not plan.models[model].penalised for name in design.encodings
    }
    slopes = {resolve(name, forms, ()) for model in plan.models.values() for name in model.random[1:]}
    pool = [name for name, form in forms.items() if name in counted - slopes and not form.protected]
    named = {name for design in designs.values() for term in design.terms if len(term) > 1 for name in term}
    for model in plan.models.values():
        named |= {resolve(name, forms, ()) for name in model.override}
        named |= {name for entry in (model.select.force if model.select else ()) for name in _named(entry, forms)}
    if named & set(pool):
        yield [name for name in pool if name not in named]
    yield pool


def _named(entry: str, known: Mapping[str, Form]) -> set[str]:
    """The predictors in an entry of `force`."""
    return {
        name
        for term in expand_terms([entry if entry in known else entry.replace(":", "*")], known, ())
        for name in term
    }


def _by_reducing(plan: Plan, designs: Mapping[str, Design], method: str, pool: list[str]) -> Suggestion | None:
    forms = plan.reduction.forms(plan.predictors.forms)
    # A score would ignore a predictor's `transform`.
    pool = [name for name in pool if method == "redundancy" or not forms[name].transform]
    if len(pool) < 2:
        return None
    offered = [name for name, form in forms.items() if method == "redundancy" or not form.protected]
    step: dict[str, Any] = {"method": method} | ({} if pool == offered else {"columns": pool})
    if method == "redundancy":
        summary = "Remove the predictors that the others predict with an R² of 0.9 or more"
        return _with_step(plan, designs, step, summary)

    def attempt(count: int) -> Suggestion | None:
        if method == "cluster":
            summary = f"Group {len(pool):,} predictors into {count} by their correlations, and score each group"
            return _with_step(plan, designs, step | {"clusters": count}, summary)
        summary = f"Replace {len(pool):,} predictors by their principal components, keeping {count}"
        return _with_step(plan, designs, step | {"components": count}, summary)

    counts = range(1, min(len(pool) - (method == "cluster"), plan.budget().allowed) + 1)
    affordable = bisect_left(counts, True, key=lambda count: attempt(count) is None)
    return attempt(counts[affordable - 1]) if affordable else None


def _with_step(plan: Plan, designs: Mapping[str, Design], keys: dict[str, Any], summary: str) -> Suggestion | None:
    steps = (*plan.steps, ReductionSpec.model_validate(keys))
    try:
        step = fit_step(step_names(steps)[-1], steps[-1], (), plan.reduction, plan.completed).step
        forms = plan.reduction.forms(plan.predictors.forms)
        models = {
            name: _after_step(model, designs[name], step, forms) if name in designs else model
            for name, model in plan.models.items()
        }
        reduction = Reduction(steps=(*plan.reduction.steps, step))
        changed = replace(plan, reduction=reduction, steps=steps, models=models)
    except InputError:
        return None
    interactions = (term for design in designs.values() for term in design.terms if len(term) > 1)
    if lost := dict.fromkeys(term_name(term) for term in interactions if set(term) & set(step.removed)):
        summary += f", omitting {listing(lost)}"
    return _offer(plan, changed, summary)


def _after_step(model: ModelSpec, design: Design, step: FittedStep, forms: Mapping[str, Form]) -> ModelSpec:
    """The model with scores in place of what the step removed, and without those predictors' interactions."""
    removed = set(step.removed)
    kept = [term for term in design.terms if not removed & set(term)]
    scores = [score.name for score in step.scores if set(score.inputs) & set(design.encodings)]
    if "*" in model.terms:
        terms = ["*", *(term_name(term) for term in kept if len(term) > 1)]
    else:
        terms = [*map(term_name, kept), *scores]
    keys = _as_mapping(model)
    if any(removed & set(term) for term in design.terms if len(term) > 1 or model.terms.count("*") < len(model.terms)):
        keys["terms"] = terms
    if not terms:
        raise InputError
    if override := {n: form for n, form in keys.pop("override", {}).items() if resolve(n, forms, ()) not in removed}:
        keys["override"] = override
    if force := [entry for entry in keys.get("select", {}).pop("force", ()) if not removed & _named(entry, forms)]:
        keys["select"]["force"] = force
    return ModelSpec.model_validate(keys)


def _by_penalising(plan: Plan) -> Suggestion | None:
    models = dict(plan.models)
    for name, model in plan.spec.regressions.items():
        if model.select or model.choose or model.shrink or model.firth:
            return None
        models[name] = ModelSpec.model_validate({"penalty": {"method": "ridge"}} | _as_mapping(model))
    return _offer(
        plan, replace(plan, models=models), "Keep every predictor, and shrink the coefficients by a ridge penalty"
    )


def _offer(plan: Plan, changed: Plan, summary: str) -> Suggestion | None:
    try:
        # The rest of the spec may rule the change out, as weights and random effects do a penalty.
        revised(plan.spec, models=changed.models, reduction=changed.steps)
        budget = changed.budget()
    except (InputError, ValidationError):
        return None
    if not budget.within:
        return None
    blocks: dict[str, Any] = {}
    if changed.steps != plan.steps:
        blocks["reduction"] = list(map(_as_mapping, changed.steps))
    if changed.models != plan.models:
        blocks["models"] = {name: _as_mapping(model) for name, model in changed.models.items()}
    lines = yaml.safe_dump(blocks, sort_keys=False, default_flow_style=None, allow_unicode=True, width=100)
    return Suggestion(f"{summary}.", budget.parameters, lines.rstrip())


def _as_mapping(part: Part) -> dict[str, Any]:
    return part.model_dump(mode="json", by_alias=True, exclude_unset=True)
