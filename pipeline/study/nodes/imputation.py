"""Multiple imputation with the response, which every model shares."""

from collections.abc import Mapping
from dataclasses import replace

from pipeline.design.matrix import Design
from pipeline.engine.dag import Node, outputs
from pipeline.errors import InputError
from pipeline.procedure.imputations import ImputedData, impute
from pipeline.steps.imputation.scheme import Scheme
from pipeline.study.nodes.plan import PlanSteps

MIN_IMPUTATIONS = 10
# Every completed table's design matrix is held at once.
MAX_CELLS = 400_000_000


def imputation_steps(plan: PlanSteps) -> Node[ImputedData] | None:
    graph, missing, blind = plan.graph, plan.spec.missing, plan.missing.blind_scheme
    if missing is None or blind is None or plan.spec.published_models.keys() == plan.spec.models.keys():
        return None
    for_models = graph.add("scheme", scheme, side="plan", timed_as="impute")(blind.output, outputs(plan.design.designs))
    count = graph.add("imputations", imputation_count, side="plan", check=True)(
        for_models.output, asked=missing.imputations
    )
    imputations = graph.add("impute", impute, after=[plan.budget.approval], loads="scipy.linalg", store=True)(
        for_models.output, plan.data.outcome.output, count.output, seed=plan.spec.seed
    )
    return graph.add("imputing", ImputedData)(for_models.output, imputations.output, per_resample=missing.per_resample)


def scheme(blind: Scheme, designs: Mapping[str, Design]) -> Scheme:
    cuts = tuple(sorted({cut for design in designs.values() for cut in design.cuts}))
    return replace(blind.for_models(designs.values()), cuts=cuts)


def imputation_count(scheme: Scheme, asked: int | None) -> int:
    """By default the percentage of rows that lack a predictor; 1 if none does."""
    incomplete = scheme.missing.sum(axis=0) > 0
    if not incomplete.any():
        return 1
    most = max(MAX_CELLS // (len(incomplete) * max(scheme.table.spans[-1].stop, 1)), MIN_IMPUTATIONS)
    if asked and asked > most:
        cause = f"{asked:,} imputations of this table would hold more than {MAX_CELLS:,} numbers."
        raise InputError.at(("missing", "imputations"), cause, f"Ask for {most:,} or fewer.")
    return asked or min(max(-(-100 * int(incomplete.sum()) // len(incomplete)), MIN_IMPUTATIONS), most)
