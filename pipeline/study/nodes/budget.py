"""Count the budget, and stop a study that is over it."""

from collections.abc import Mapping

from pipeline.data.predictors import Predictors
from pipeline.design.matrix import Design
from pipeline.engine.dag import Node, outputs
from pipeline.errors import Caution
from pipeline.models.outcome import Outcome
from pipeline.study.budget import count_budget, enforce, spent_columns
from pipeline.study.cautions import plan_cautions
from pipeline.study.nodes.data import DataSteps, RowFlow
from pipeline.study.nodes.design import DesignSteps
from pipeline.study.nodes.lock import LockSteps


class BudgetSteps:
    def __init__(self, data: DataSteps, reduced: Node[Predictors], design: DesignSteps, lock: LockSteps) -> None:
        graph, spec, designs = data.graph, data.spec, outputs(design.designs)
        penalised = frozenset(name for name, model in spec.models.items() if model.penalised)
        spent = graph.add("spent", spent_columns, side="plan")(designs, penalised=penalised)
        earlier = lock.spent_earlier.output if lock.exists else None
        self.budget = graph.add("budget", count_budget, side="plan")(
            data.margin.output, spent.output, earlier, budget=spec.budget
        )
        gates = [lock.standing if lock.exists else None, design.forms]
        self.approval = graph.add("approval", enforce, after=gates, check=True)(self.budget.output)
        self.cautions = [
            graph.add("cautions", cautions, side="plan", check=True)(
                data.margin.output, reduced.output, designs, data.row_flow.output
            )
        ]


def cautions(margin: Outcome, predictors: Predictors, designs: Mapping[str, Design], flow: RowFlow) -> list[Caution]:
    return plan_cautions(margin, predictors.frame, designs, flow.clusters)
