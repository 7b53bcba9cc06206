"""Count the budget, and stop a study that is over it."""

from collections.abc import Mapping

from pipeline.data.predictors import Predictors
from pipeline.design.matrix import Design
from pipeline.engine.dag import Node, outputs
from pipeline.errors import Caution
from pipeline.models.outcome import Outcome
from pipeline.responses.riley import Expected
from pipeline.study.budget import Budget, count_budget, enforce, may_penalise, penalised_models, spent_columns
from pipeline.study.cautions import budget_cautions, plan_cautions
from pipeline.study.exact_relations import refuse_exact_relations
from pipeline.study.nodes.data import DataSteps, RowFlow
from pipeline.study.nodes.design import DesignSteps
from pipeline.study.nodes.lock import LockSteps
from pipeline.study.nodes.missing import MissingSteps
from pipeline.study.nodes.reduction import ReductionSteps
from pipeline.study.subgroup_costs import subgroup_columns_added


class BudgetSteps:
    def __init__(
        self, data: DataSteps, reduction: ReductionSteps, missing: MissingSteps, design: DesignSteps, lock: LockSteps
    ) -> None:
        graph, spec, designs = data.graph, data.spec, outputs(design.designs)
        penalised = penalised_models(spec.models)
        self.spent = spent = graph.add("spent", spent_columns, side="plan")(designs, penalised=penalised)
        earlier = lock.spent_earlier.output if lock.exists else None
        subgroups = None
        if data.subgroups and spec.purpose == "effect":
            primary = outputs({name: design.designs[name] for name in spec.candidates(spec.primary_model)})
            add = graph.add("spent:subgroups", subgroup_columns_added, side="wall")
            subgroups = add(data.subgroups.output, primary, data.predictors.output).output
        self.budget = graph.add("budget", count_budget, side="plan")(
            data.margin.output,
            spent.output,
            earlier,
            subgroups,
            budget=spec.budget,
            of_effect=spec.purpose == "effect",
            applies=bool(spec.regressions),
        )
        self.within = graph.add("budget:within", is_within, side="plan", narrow=True)(self.budget.output)
        gates: list[Node[object] | None] = [lock.standing if lock.exists else None, design.forms]
        if spec.imputes:
            # A penalty keeps the coefficients of related columns in check.
            unpenalised = outputs({name: node for name, node in design.designs.items() if name not in penalised})
            gates.append(
                graph.add("check:exact_relations", refuse_exact_relations, side="plan", check=True)(
                    reduction.reduced.output,
                    reduction.chain.output,
                    missing.completed.output,
                    missing.derivation.output,
                    unpenalised,
                )
            )
        self.approval = graph.add("approval", enforce, after=gates, check=True)(
            self.budget.output, may_penalise=may_penalise(spec)
        )
        self.cautions = (
            [
                graph.add("cautions", cautions, side="plan", check=True)(
                    data.margin.output, reduction.reduced.output, designs, data.row_flow.output
                ),
                graph.add("cautions:budget", budget_cautions, side="plan")(
                    self.budget.output,
                    data.margin.output,
                    designs,
                    predicts=spec.purpose == "prediction",
                    expected=Expected(spec.budget.expected_r2, spec.budget.expected_c),
                ),
            ]
            if spec.regressions
            else []
        )


def is_within(budget: Budget) -> bool:
    return budget.within


def cautions(margin: Outcome, predictors: Predictors, designs: Mapping[str, Design], flow: RowFlow) -> list[Caution]:
    return plan_cautions(margin, predictors.frame, designs, flow.clusters)
