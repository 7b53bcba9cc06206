"""Check each search before anything is fitted, and set the models against each other afterwards."""

from collections.abc import Iterator, Mapping, Sequence
from itertools import combinations, permutations
from typing import Any

import numpy as np

from pipeline.design.matrix import Design
from pipeline.procedure.fits import Fits
from pipeline.procedure.inference import Inference
from pipeline.procedure.nested import Candidate, nested_test
from pipeline.procedure.procedure import Procedure
from pipeline.procedure.select import searchable_terms
from pipeline.spec.load import Source
from pipeline.spec.select import SelectSpec
from pipeline.spec.study import StudySpec
from pipeline.study.dag import Node
from pipeline.study.nodes import stability
from pipeline.study.results import plain
from pipeline.validation.bootstrap import Replicates, apparent
from pipeline.validation.cross_validation import HeldOut
from pipeline.validation.paired import corrected_differences, held_out_differences
from pipeline.validation.scoring import Scoring

# With more models than this, each is set against the primary one alone.
MAX_ALL_PAIRS = 4


def nodes(source: Source) -> Iterator[Node]:
    spec = source.spec
    for name, model in spec.models.items():
        if model.select:
            options = {"name": name, "select": model.select, "least_squares": spec.response.type == "continuous"}
            yield Node(f"check:select:{name}", check_search, (f"design:{name}",), options, side="plan")
    yield from stability.nodes(source)
    if len(spec.models) > 1:
        yield from _comparisons(spec)


def _steps(kind: str, names: Sequence[str]) -> dict[str, str]:
    return {name: f"{kind}:{name}" for name in names}


def _comparisons(spec: StudySpec) -> Iterator[Node]:
    at, plan = ("comparison",), spec.validation
    # A choice is one of its candidates over again, and a penalised fit has no count of parameters.
    ranked = [name for name, model in spec.models.items() if not (model.choose or model.penalty or model.shrink)]
    if len(ranked) > 1:
        yield Node("compare:criteria", criteria, (_steps("summary", ranked),), publish=(*at, "criteria"))
    if len(fixed := [name for name in ranked if spec.models[name].textbook]) > 1:
        inputs = tuple(_steps(kind, fixed) for kind in ("procedure", "fit", "inference"))
        yield Node("compare:nested", nested, inputs, publish=(*at, "nested"), store=True)
    if plan.bootstrap or plan.folds:
        names = list(dict.fromkeys([spec.primary_model, *spec.models]))
        boots, folds = names if plan.bootstrap else [], names if plan.folds else []
        inputs = (_steps("fit", names), _steps("scoring", names), _steps("bootstrap", boots))
        inputs += (_steps("cross_validation", folds),)
        yield Node("compare:performance", performance, inputs, publish=(*at, "differences"), store=True)


def check_search(design: Design, *, name: str, select: SelectSpec, least_squares: bool) -> None:
    searchable_terms(select, design, 1, least_squares, ("models", name, "select"))


def criteria(summaries: Mapping[str, Mapping[str, Any]]) -> dict[str, dict[str, float]]:
    found: dict[str, dict[str, float]] = {name: {} for name in summaries}
    for by in ("aic", "bic"):
        values = np.array([summary["fit"].get(by) for summary in summaries.values()], float)
        deltas = values - values.min()
        weights = np.exp(-deltas / 2) / np.exp(-deltas / 2).sum()
        for row, value, delta, weight in zip(found.values(), values, deltas, weights, strict=True):
            row |= {by: value, f"delta_{by}": delta, f"{by}_weight": weight}
    return found


def nested(
    procedures: Mapping[str, Procedure], finals: Mapping[str, Fits], inferences: Mapping[str, Inference]
) -> list[dict[str, Any]]:
    candidates = {
        name: Candidate(procedures[name].regression_of(final.only), final.only, sampling)
        for name, final in finals.items()
        if (sampling := inferences[name].sampling)
    }
    return [
        {"smaller": small, "larger": large, "test": found[0], **plain(found[1])}
        for small, large in permutations(candidates, 2)
        if (found := nested_test(candidates[small], candidates[large]))
    ]


def performance(
    finals: Mapping[str, Fits],
    scorings: Mapping[str, Scoring],
    replicates: Mapping[str, Replicates],
    held_out: Mapping[str, HeldOut],
) -> list[dict[str, Any]]:
    """The primary model comes first."""
    primary, found = next(iter(finals)), []
    family = scorings[primary].family
    seen = {name: apparent(scorings[name], finals[name]) for name in replicates}
    for against, name in combinations(finals, 2):
        if against == primary or len(finals) <= MAX_ALL_PAIRS:
            row: dict[str, Any] = {"model": name, "against": against}
            if replicates:
                pair = seen[name], seen[against]
                row["bootstrap"] = corrected_differences(family, pair, replicates[name], replicates[against])
            if held_out:
                row["cross_validation"] = held_out_differences(family, held_out[name], held_out[against])
            found.append(plain(row))
    return found
