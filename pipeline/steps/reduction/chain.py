"""Fit the steps in order: resolve each one's inputs, and pass them to its method."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np
import pandas as pd

from pipeline.data.predictors import Predictors
from pipeline.errors import InputError, Mistakes, SpecPath, did_you_mean, listing
from pipeline.spec.base import name_key
from pipeline.spec.globs import has_wildcard, matching
from pipeline.spec.reduction import ReductionSpec
from pipeline.steps.reduction.fitted import FittedStep, Reduction
from pipeline.steps.reduction.inputs import Inputs
from pipeline.steps.reduction.methods import METHODS, Findings
from pipeline.steps.reduction.score import split_key


class StepFit(NamedTuple):
    step: FittedStep
    columns: list[str]
    """Its inputs."""
    findings: Findings
    cautions: tuple[str, ...]


def step_names(steps: Sequence[ReductionSpec]) -> list[str]:
    """A step without a name takes its method's: `drop`, then `drop2`, and so on."""
    taken: set[str] = set()
    for index, step in enumerate(steps):
        if step.name and name_key(step.name) in taken:
            raise InputError.at(("reduction", index, "name"), f"Two steps are named {step.name!r}.", "Rename one.")
        taken.add(name_key(step.name or ""))
    names = []
    for step in steps:
        numbered = (f"{step.method}{number if number > 1 else ''}" for number in range(1, len(steps) + 2))
        names.append(step.name or next(name for name in numbered if name not in taken))
        taken.add(name_key(names[-1]))
    return names


def fit_reduction(steps: Sequence[ReductionSpec], predictors: Predictors) -> Reduction:
    """The steps that apply, fitted to predictors with no missing value."""
    chain = Reduction()
    for index, (name, spec) in enumerate(zip(step_names(steps), steps, strict=True)):
        if spec.applies:
            step = fit_step(name, spec, ("reduction", index), chain, predictors).step
            chain = Reduction(steps=(*chain.steps, step))
    return chain


def fit_step(name: str, spec: ReductionSpec, place: SpecPath, earlier: Reduction, original: Predictors) -> StepFit:
    """The step as it would apply after the earlier ones."""
    current, method = earlier.reduce(original), METHODS[spec.method]
    inputs = _inputs(name, spec, place, earlier, current)
    fit = method.fit(inputs)
    knots = None if method.splines_inputs else spec.knots or None
    step = FittedStep(name=name, removed=tuple(fit.removed), scores=tuple(fit.scores), knots=knots)
    if spec.applies:
        _require_applicable(step, inputs, earlier, original, current)
    return StepFit(step, list(inputs.columns), fit.findings, fit.cautions)


def _require_applicable(
    step: FittedStep, inputs: Inputs, earlier: Reduction, original: Predictors, current: Predictors
) -> None:
    earlier_scores = (score.name for earlier_step in earlier.steps for score in earlier_step.scores)
    taken = set(map(name_key, [*original.forms, *earlier_scores]))
    for clash in (score.name for score in step.scores if name_key(score.name) in taken):
        inputs.refuse(f"The step would make {clash!r}, a name already in use.", "Give it another `name`.", "name")
    if len(step.removed) == len(current.forms) and not step.scores:
        inputs.refuse("The step leaves no predictor.", "Keep at least one.", "columns")
    scored = dict.fromkeys(name for score in step.scores for name in score.inputs)
    if transformed := [name for name in scored if current.forms[name].transform]:
        inputs.refuse(
            f"The step scores {listing(transformed)} in the data's units, so `transform` would be ignored: "
            "it shapes only a predictor that enters a model itself.",
            "To score a logarithm or a root, make that column under `data.derive`. Otherwise remove `transform`.",
        )


def _inputs(name: str, spec: ReductionSpec, place: SpecPath, earlier: Reduction, current: Predictors) -> Inputs:
    forms, method, mistakes = current.forms, METHODS[spec.method], Mistakes()
    reads_protected = method.reads_protected(spec)
    offered = [column for column, form in forms.items() if reads_protected or not form.protected]
    written = [(entry, (*place, "columns", index)) for index, entry in enumerate(spec.columns)]
    if not written and isinstance(spec.weights, dict):
        written = [(split_key(key, list(forms))[0], (*place, "weights", key)) for key in spec.weights]
    chosen = dict(_resolved(written, offered, earlier, current, mistakes)) if written else dict.fromkeys(offered, place)
    kept = [(entry, (*place, "keep", index)) for index, entry in enumerate(spec.keep)]
    keep = dict(_resolved(kept, offered, earlier, current, mistakes))
    for column in (column for column in keep if column not in chosen):
        mistakes.add(keep[column], f"{column!r} is not among the step's columns.", "Add it to `columns`, or remove it.")
    columns = {column: current.frame[column] for column in chosen}
    for column, at in chosen.items():
        if forms[column].protected and spec.applies and not reads_protected:
            cause = f"{column!r} has the role of {forms[column].role}, so it is never reduced away."
            mistakes.add(at, cause, "Take it out of the step, or remove its `role`.")
        if not method.accepts_constants and is_constant(columns[column]):
            mistakes.add(at, f"{column!r} is constant in the analysed rows.", "Remove it, or `drop` it first.")
    mistakes.raise_any()
    if len(columns) < method.min_columns:
        cause = f"The step has {f'only {listing(columns)}' if columns else 'no predictor'} to work on."
        raise InputError.at(place, cause, "Give it more `columns`, or remove it. Exposures and confounders stay out.")
    return Inputs(name, spec, place, columns, frozenset(c for c in columns if forms[c].protected or c in keep))


def _resolved(
    written: Sequence[tuple[str, SpecPath]],
    offered: Sequence[str],
    earlier: Reduction,
    current: Predictors,
    mistakes: Mistakes,
) -> Iterator[tuple[str, SpecPath]]:
    """Each predictor that the names and globs stand for, and where it is written. Globs match the `offered`."""
    spellings = {name_key(name): name for name in current.forms}
    removed = {name_key(name): (name, step) for step in earlier.steps for name in step.removed}
    for entry, place in written:
        key = name_key(entry)
        if key in spellings:
            yield spellings[key], place
        elif key in removed:
            name, step = removed[key]
            successors = listing(score.name for score in step.scores if name in score.inputs)
            fix = (
                f"Use {successors}, or reorder the steps."
                if successors
                else "Take it out of this step, or reorder the steps."
            )
            mistakes.add(place, f"{entry!r} was removed by the earlier step {step.name!r}.", fix)
        elif has_wildcard(entry):
            matches = matching(entry, offered)
            if not matches:
                mistakes.add(place, f"No predictor that is left to reduce matches {entry!r}.", "Correct the pattern.")
            yield from ((name, place) for name in matches)
        else:
            mistakes.add(place, f"{entry!r} is not a predictor.", did_you_mean(entry, current.forms))


def is_constant(values: pd.Series) -> bool:
    return not np.ptp((values.cat.codes if values.dtype == "category" else values).to_numpy()) > 0
