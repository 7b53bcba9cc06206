"""What only `prespec plan` shows. These steps run on demand, so that a run does not pay for them."""

from collections.abc import Iterator, Mapping
from typing import Any

from pipeline.data.cohort import Cohort
from pipeline.data.predictors import Predictors
from pipeline.design.matrix import Design
from pipeline.models.outcome import Outcome
from pipeline.spec.load import Source
from pipeline.spec.models import ModelSpec
from pipeline.spec.reduction import ReductionSpec
from pipeline.spec.study import BudgetSpec
from pipeline.steps.reduction import Reduction
from pipeline.study import profile
from pipeline.study.budget import Budget
from pipeline.study.dag import Node
from pipeline.study.nodes.design import design_steps
from pipeline.study.suggestions import Plan, Suggestion, suggest


def nodes(source: Source) -> Iterator[Node]:
    spec = source.spec
    blind: dict[str, Any] = {"side": "plan", "on_demand": True}
    yield Node("preview:holes", holes, ("cohort",), side="wall", on_demand=True)
    yield Node(
        "preview:predictors", profile.distributions, ("predictors", "preview:holes"), {}, ("predictors",), **blind
    )
    yield Node("preview:correlations", profile.associations, ("completed",), {}, ("correlations",), **blind)
    yield Node("preview:pairs", profile.pairs, ("predictors", "preview:correlations"), **blind)
    yield Node("preview:vif", collinearity, ("predictors", "completed", "reduction"), {}, ("collinearity",), **blind)
    inputs = ("budget", design_steps(spec), "margin", "locks", "predictors", "completed", "reduction")
    options = {"steps": spec.reduction, "models": spec.models, "rule": spec.budget}
    yield Node("preview:suggestions", suggestions, inputs, options, ("suggestions",), **blind)


def holes(cohort: Cohort) -> dict[str, int]:
    """Each predictor's missing cells, counting the rows that complete-case analysis dropped."""
    return (cohort.predictors.frame.isna().sum() + cohort.incomplete.isna().sum()).to_dict()


def collinearity(predictors: Predictors, completed: Predictors, reduction: Reduction) -> dict[str, Any]:
    found = {"candidates": profile.collinearity(predictors, completed)}
    if reduction.steps:
        found["reduced"] = profile.collinearity(reduction.reduce(predictors, completed), reduction.reduce(completed))
    return found


def suggestions(
    budget: Budget,
    designs: Mapping[str, Design],
    margin: Outcome,
    locks: list[Any],
    predictors: Predictors,
    completed: Predictors,
    reduction: Reduction,
    *,
    steps: tuple[ReductionSpec, ...],
    models: dict[str, ModelSpec],
    rule: BudgetSpec,
) -> list[Suggestion]:
    if budget.within:
        return []
    return suggest(Plan(margin, locks, predictors, completed, reduction, steps, models, rule), designs)
