"""Learn the steps in order: find each one's inputs, and hand them to its method."""

from collections.abc import Callable, Iterator, Sequence
from fnmatch import fnmatchcase
from typing import Any

import numpy as np
import pandas as pd

from pipeline.data.predictors import Predictors
from pipeline.errors import InputError, Mistakes, SpecPath, did_you_mean, listing
from pipeline.spec.base import name_key
from pipeline.spec.reduction import Method, ReductionSpec
from pipeline.steps.reduction import cluster, drop, oblique_cluster, pca, redundancy, score, sparse_pca, transform
from pipeline.steps.reduction.fitted import FittedStep, Reduction
from pipeline.steps.reduction.inputs import Inputs, Learnt

METHODS: dict[Method, Callable[[Inputs], Learnt]] = {
    "redundancy": redundancy.learn,
    "cluster": cluster.learn,
    "oblique_cluster": oblique_cluster.learn,
    "pca": pca.learn,
    "sparse_pca": sparse_pca.learn,
    "transform": transform.learn,
    "score": score.learn,
    "drop": drop.learn,
}


def step_names(steps: Sequence[ReductionSpec]) -> list[str]:
    """A step without a name takes its method's: `drop`, then `drop2`, and so on."""
    taken: set[str] = set()
    for index, step in enumerate(steps):
        if step.name and name_key(step.name) in taken:
            raise InputError.at(("reduction", index, "name"), f"Two steps are named {step.name!r}.", "Rename one.")
        taken.add(name_key(step.name or ""))
    names = []
    for step in steps:
        spare = (f"{step.method}{number if number > 1 else ''}" for number in range(1, len(steps) + 2))
        names.append(step.name or next(name for name in spare if name not in taken))
        taken.add(name_key(names[-1]))
    return names


def fit_reduction(steps: Sequence[ReductionSpec], predictors: Predictors) -> Reduction:
    """The steps that apply, learnt from predictors with no missing cell."""
    chain = Reduction()
    for index, (name, spec) in enumerate(zip(step_names(steps), steps, strict=True)):
        if spec.applies:
            step, _ = fit_step(name, spec, ("reduction", index), chain, predictors)
            chain = Reduction(steps=(*chain.steps, step))
    return chain


def fit_step(
    name: str, spec: ReductionSpec, place: SpecPath, earlier: Reduction, original: Predictors
) -> tuple[FittedStep, dict[str, Any]]:
    """The step as it would apply after the earlier ones, and what its method found."""
    current = earlier.reduce(original)
    inputs = _inputs(name, spec, place, earlier, current)
    learnt = METHODS[spec.method](inputs)
    if spec.applies:
        used = {name_key(n) for n in [*original.forms, *(made.name for s in earlier.steps for made in s.scores)]}
        for clash in (made.name for made in learnt.scores if name_key(made.name) in used):
            inputs.refuse(f"The step would make {clash!r}, a name already in use.", "Give it another `name`.", "name")
        if len(learnt.removed) == len(current.forms) and not learnt.scores:
            inputs.refuse("The step leaves no predictor.", "Keep at least one.", "columns")
    knots = None if spec.method in ("redundancy", "transform") else spec.knots or None
    step = FittedStep(name=name, removed=tuple(learnt.removed), scores=tuple(learnt.scores), knots=knots)
    return step, {"columns": list(inputs.columns), **learnt.findings}


def _inputs(name: str, spec: ReductionSpec, place: SpecPath, earlier: Reduction, current: Predictors) -> Inputs:
    forms, mistakes = current.forms, Mistakes()
    # Redundancy lets exposures and confounders predict the rest, and a tree that is not cut only shows them.
    takes_all = spec.method == "redundancy" or (spec.method == "cluster" and not spec.scores_clusters)
    offered = [column for column, form in forms.items() if takes_all or not form.protected]
    written = [(entry, (*place, "columns", index)) for index, entry in enumerate(spec.columns)]
    if not written and isinstance(spec.weights, dict):
        written = [(score.split_key(key, list(forms))[0], (*place, "weights", key)) for key in spec.weights]
    chosen = dict(_resolved(written, offered, earlier, current, mistakes)) if written else dict.fromkeys(offered, place)
    kept = [(entry, (*place, "keep", index)) for index, entry in enumerate(spec.keep)]
    keep = dict(_resolved(kept, offered, earlier, current, mistakes))
    for column in (column for column in keep if column not in chosen):
        mistakes.add(keep[column], f"{column!r} is not among the step's columns.", "Add it to `columns`, or remove it.")
    columns = {column: current.frame[column] for column in chosen}
    for column, at in chosen.items():
        if forms[column].protected and spec.applies and not takes_all:
            cause = f"{column!r} has the role of {forms[column].role}, so it is never reduced away."
            mistakes.add(at, cause, "Take it out of the step, or remove its `role`.")
        if spec.method != "drop" and is_constant(columns[column]):
            mistakes.add(at, f"{column!r} is constant in the analysed rows.", "Remove it, or `drop` it first.")
    mistakes.raise_any()
    if len(columns) < (1 if spec.method in ("drop", "score", "pca") else 2):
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
    gone = {name_key(name): (name, step) for step in earlier.steps for name in step.removed}
    for entry, place in written:
        key = name_key(entry)
        if key in spellings:
            yield spellings[key], place
        elif key in gone:
            name, step = gone[key]
            heirs = listing(made.name for made in step.scores if name in made.inputs)
            fix = f"Use {heirs}, or reorder the steps." if heirs else "Take it out of this step, or reorder the steps."
            mistakes.add(place, f"{entry!r} was used up by the earlier step {step.name!r}.", fix)
        elif "*" in key or "?" in key:
            matches = [name for name in offered if fnmatchcase(name_key(name), key.replace("[", "[[]"))]
            if not matches:
                mistakes.add(place, f"No predictor that is left to reduce matches {entry!r}.", "Correct the pattern.")
            yield from ((name, place) for name in matches)
        else:
            mistakes.add(place, f"{entry!r} is not a predictor.", did_you_mean(entry, current.forms))


def is_constant(values: pd.Series) -> bool:
    return not np.ptp((values.cat.codes if values.dtype == "category" else values).to_numpy()) > 0
