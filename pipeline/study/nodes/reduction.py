"""Outcome-blind reduction: each step is learnt from the completed predictors, and applied to them as they are."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from pipeline.data.predictors import Predictors
from pipeline.engine.dag import Node, outputs
from pipeline.errors import Caution, listing
from pipeline.spec.reduction import ReductionSpec
from pipeline.steps.reduction import Reduction
from pipeline.steps.reduction.chain import fit_step, step_names
from pipeline.steps.reduction.fitted import FittedStep
from pipeline.study.nodes.data import DataSteps


@dataclass(frozen=True)
class ReductionStep:
    fitted: FittedStep
    findings: dict[str, Any]


class ReductionSteps:
    def __init__(self, data: DataSteps, completed: Node[Predictors]) -> None:
        graph, specs, predictors = data.graph, data.spec.reduction, data.predictors.output
        with data.source.locating():
            names = step_names(specs)
        every: dict[str, Node[ReductionStep]] = {}
        applied: dict[str, Node[ReductionStep]] = {}
        for index, (name, spec) in enumerate(zip(names, specs, strict=True)):
            loads = "scipy.cluster.hierarchy" if spec.method == "cluster" else None
            every[name] = graph.add(f"reduction:{name}", learn, side="plan", loads=loads, store=True)(
                completed.output, outputs(applied), name=name, spec=spec, index=index
            )
            if spec.applies:
                applied[name] = every[name]
        self.findings = graph.add("reduction_findings", findings, side="plan")(outputs(every))
        self.cautions = [graph.add("cautions:reduction", cautions, side="plan")(predictors, outputs(every))]
        # Whatever needs the chain waits for the steps that only report too, so that `check` finds their errors.
        self.chain = graph.add("reduction", chain, side="plan", after=[self.findings])(outputs(applied))
        self.reduced = graph.add("reduced", Reduction.reduce, side="plan")(
            self.chain.output, predictors, completed.output
        )


def chain(steps: Mapping[str, ReductionStep]) -> Reduction:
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
    predictors: Predictors, earlier: Mapping[str, ReductionStep], *, name: str, spec: ReductionSpec, index: int
) -> ReductionStep:
    before = chain(earlier)
    step, found = fit_step(name, spec, ("reduction", index), before, predictors)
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
    return ReductionStep(step, account | found)


def findings(steps: Mapping[str, ReductionStep]) -> dict[str, dict[str, Any]] | None:
    return {name: step.findings for name, step in steps.items()} or None


def cautions(predictors: Predictors, steps: Mapping[str, ReductionStep]) -> list[Caution]:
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
    return cautions
