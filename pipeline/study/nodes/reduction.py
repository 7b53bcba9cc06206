"""Outcome-blind reduction: each step is learnt from the completed predictors, and applied to them as they are."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any

from pipeline.data.predictors import Predictors
from pipeline.errors import Caution, listing
from pipeline.spec.load import Source
from pipeline.spec.reduction import ReductionSpec
from pipeline.steps.reduction import Reduction
from pipeline.steps.reduction.chain import learn_step, step_names
from pipeline.steps.reduction.fitted import FittedStep
from pipeline.study.dag import Node
from pipeline.study.nodes import preview


@dataclass(frozen=True)
class LearntStep:
    fitted: FittedStep
    findings: dict[str, Any]


def nodes(source: Source) -> Iterator[Node]:
    steps = source.spec.reduction
    with source.locating():
        names = step_names(steps)
    every = {name: f"reduction:{name}" for name in names}
    applied: dict[str, str] = {}
    for index, (name, spec) in enumerate(zip(names, steps, strict=True)):
        options = {"name": name, "spec": spec, "index": index}
        loads = "scipy.cluster.hierarchy" if spec.method == "cluster" else None
        yield Node(every[name], learn, ("completed", dict(applied)), options, side="plan", loads=loads, store=True)
        if spec.applies:
            applied[name] = every[name]
    if steps:
        yield Node("reduction_findings", findings, ("predictors", every), publish=(), side="plan")
    # Whatever needs the chain waits for the steps that only report too, so that `check` finds their errors.
    yield Node("reduction", chain, (applied,), side="plan", after=("reduction_findings",) if steps else ())
    yield Node("reduced", Reduction.reduce, ("reduction", "predictors", "completed"), side="plan")
    yield from preview.nodes(source)


def chain(steps: Mapping[str, LearntStep]) -> Reduction:
    return Reduction(steps=tuple(step.fitted for step in steps.values()))


def parameters(reduction: Reduction, predictors: Predictors) -> int:
    """What the main effects of the predictors that are left would cost."""
    total = 0
    for name, form in reduction.forms(predictors.forms).items():
        if form.categorical:
            total += len(predictors.frame[name].cat.categories) - 1
        elif form.knots:
            total += (form.knots if isinstance(form.knots, int) else len(form.knots)) - 1
        else:
            total += form.degree or 1
    return total


def learn(
    predictors: Predictors, earlier: Mapping[str, LearntStep], *, name: str, spec: ReductionSpec, index: int
) -> LearntStep:
    before = chain(earlier)
    step, found = learn_step(name, spec, ("reduction", index), before, predictors)
    costs = parameters(before, predictors), parameters(Reduction(steps=(*before.steps, step)), predictors)
    account = {
        "method": spec.method,
        "order": index + 1,
        "applied": spec.applies,
        "parameters_before": costs[0],
        "parameters_after": costs[spec.applies],
        "parameters_if_applied": None if spec.applies else costs[1],
        "removed": list(step.removed),
        "equations": {score.name: score.equation() for score in step.scores},
    }
    return LearntStep(step, account | found)


def findings(predictors: Predictors, steps: Mapping[str, LearntStep]) -> dict[str, Any]:
    cautions = []
    for name, step in steps.items():
        scored = dict.fromkeys(column for score in step.fitted.scores for column in score.inputs)
        if raw := [column for column in scored if column in predictors.forms and predictors.forms[column].transform]:
            text = (
                f"The step {name} scores {listing(raw)} in the data's units: `transform` shapes only a predictor "
                "that enters a model itself. To score a logarithm or a root, make it under `data.derive`."
            )
            cautions.append(Caution("reduction", text))
        if step.findings.get("converged") is False:
            text = (
                f"The transformations of the step {name} were still moving when it stopped, as happens when some "
                "predictors nearly determine others. Remove the redundant ones first."
            )
            cautions.append(Caution("reduction", text))
    return {"reduction": {name: step.findings for name, step in steps.items()}, "cautions": cautions}
