"""Each model's procedure, and its fit to all rows."""

from typing import Any

from pipeline.data.cohort import Cohort
from pipeline.design.matrix import Design
from pipeline.engine.dag import Node, optional, outputs
from pipeline.errors import EstimationError
from pipeline.models.outcome import Outcome
from pipeline.models.sample import Sample
from pipeline.procedure.choose import ChoiceProcedure
from pipeline.procedure.fits import Failure, Fits
from pipeline.procedure.imputations import Imputing
from pipeline.procedure.procedure import ModelProcedure, Procedure, Rows
from pipeline.procedure.select import searchable_terms
from pipeline.spec.model_kinds import model_kind
from pipeline.spec.models import ModelSpec
from pipeline.spec.reduction import ReductionSpec
from pipeline.spec.select import SelectSpec
from pipeline.steps.reduction import Reduction
from pipeline.study.nodes.plan import PlanSteps


class FitSteps:
    """Of one model."""

    def __init__(self, plan: PlanSteps, name: str, procedure: Node[Procedure]) -> None:
        self.plan, self.name, self.model = plan, name, plan.spec.models[name]
        self.kind = model_kind(plan.spec.models, name)
        self.designs = {candidate: plan.design.designs[candidate] for candidate in plan.spec.candidates(name)}
        """Its own design, or that of each model which it chooses among."""
        self.procedure = procedure
        self.final = plan.graph.add(f"fit:{name}", fit, store=True)(procedure.output, name=name, seed=plan.spec.seed)
        self.estimation = plan.graph.add(f"estimation:{name}", estimation, timed_as=self.final.name)(self.final.output)
        self.fitted = procedure.output, self.final.output
        """The first two arguments of most later steps."""


def fit_steps(plan: PlanSteps, imputing: Node[Imputing] | None) -> dict[str, FitSteps]:
    graph, spec = plan.graph, plan.spec
    shared = graph.add("rows", rows)(plan.data.cohort.output, plan.data.outcome.output, optional(imputing)).output
    relearn = spec.reduction if spec.validation.relearn_design else None
    procedures: dict[str, Node[Procedure]] = {}
    for name, design in plan.design.designs.items():
        model = spec.models[name]
        if model.select:
            graph.add(f"check:select:{name}", check_search, side="plan", check=True)(
                design.output, name=name, select=model.select, least_squares=spec.response.type == "continuous"
            )
        procedures[name] = graph.add(f"procedure:{name}", procedure, after=[plan.budget.approval])(
            shared, plan.reduction.chain.output, design.output, name=name, model=model, relearn=relearn
        )
    for name, model in spec.models.items():
        if model.choose:
            candidates = outputs({candidate: procedures[candidate] for candidate in model.choose.among})
            procedures[name] = graph.add(f"procedure:{name}", ChoiceProcedure)(shared, candidates, by=model.choose.by)
    return {name: FitSteps(plan, name, procedures[name]) for name in spec.models}


def check_search(design: Design, *, name: str, select: SelectSpec, least_squares: bool) -> None:
    searchable_terms(select, design, 1, least_squares, ("models", name, "select"))


def rows(cohort: Cohort, outcome: Outcome, imputing: Imputing | None) -> Rows:
    return Rows(cohort.predictors, outcome, cohort.clusters, cohort.folds, imputing)


def procedure(
    rows: Rows,
    reduction: Reduction,
    design: Design,
    *,
    name: str,
    model: ModelSpec,
    relearn: tuple[ReductionSpec, ...] | None,
) -> Procedure:
    return ModelProcedure(name, model, rows, reduction, design, relearn)


def fit(procedure: Procedure, *, name: str, seed: int) -> Fits:
    size = len(procedure.rows.outcome)
    fits = procedure.fit(Sample.whole(size, seed))
    (found,) = fits.members
    if isinstance(found, Failure):
        raise EstimationError.at(("models", name), f"The model {name!r} cannot be estimated. {found.cause}", found.fix)
    if found.maximum_likelihood and procedure.family.estimates_dispersion and found.estimated.sum() + 1 >= size:
        cause = f"The model {name!r} has as many coefficients as there are rows ({size}), so it fits any response."
        raise EstimationError.at(("models", name), cause, "Use fewer parameters, or a penalty.")
    return fits


def estimation(final: Fits) -> dict[str, Any]:
    return final.only.record
