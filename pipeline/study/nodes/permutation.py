"""The permutation test of each model."""

from collections.abc import Sequence

from pipeline.engine.dag import Node
from pipeline.errors import Caution
from pipeline.study.nodes.fitting import FitSteps
from pipeline.validation.permutation import PermutationTest, permutation_cautions, permutation_test


class PermutationSteps:
    def __init__(self, fit: FitSteps) -> None:
        graph, spec, name = fit.plan.graph, fit.plan.spec, fit.name
        self.tests: Node[dict[str, PermutationTest]] | None = None
        self.cautions: list[Node[Sequence[Caution]]] = []
        if count := spec.validation.permutations:
            self.tests = graph.add(f"permutation:{name}", permutation_test, store=True)(
                *fit.fitted, count=count, seed=spec.seed
            )
            judged = name == spec.primary_model and spec.purpose != "effect"
            add_cautions = graph.add(f"cautions:permutation:{name}", permutation_cautions)
            self.cautions.append(add_cautions(self.tests.output, name=name, judged=judged))
