"""Multiple imputation with the response, which every model shares."""

from collections.abc import Mapping

from pipeline.design.matrix import Design
from pipeline.engine.dag import Node, outputs
from pipeline.procedure.imputations import Imputing, imputation_count, impute
from pipeline.steps.imputation.scheme import Scheme
from pipeline.study.nodes.plan import PlanSteps


def imputation_steps(plan: PlanSteps) -> Node[Imputing] | None:
    graph, missing, blind = plan.graph, plan.spec.missing, plan.missing.blind_scheme
    if missing is None or blind is None:
        return None
    for_models = graph.add("scheme", scheme, side="plan", timed_as="impute")(blind.output, outputs(plan.design.designs))
    count = graph.add("imputations", imputation_count, side="plan")(for_models.output, asked=missing.imputations)
    imputations = graph.add("impute", impute, after=[plan.budget.approval], store=True)(
        for_models.output, plan.data.outcome.output, count.output, seed=plan.spec.seed
    )
    return graph.add("imputing", Imputing)(for_models.output, imputations.output, per_resample=missing.per_resample)


def scheme(blind: Scheme, designs: Mapping[str, Design]) -> Scheme:
    return blind.for_models(designs.values())
