"""Count the budget, and stop a study that is over it."""

from collections.abc import Iterator

from pipeline.spec.load import Source
from pipeline.study.budget import count_budget, enforce, spent_columns
from pipeline.study.dag import Node
from pipeline.study.nodes.design import design_steps
from pipeline.study.nodes.lock import is_locked


def nodes(source: Source) -> Iterator[Node]:
    spec = source.spec
    penalised = frozenset(name for name, model in spec.models.items() if model.penalised)
    yield Node("spent", spent_columns, (design_steps(spec),), {"penalised": penalised}, side="plan")
    locked = is_locked(source)
    counted = ("margin", "spent", "spent_earlier" if locked else None)
    yield Node("budget", count_budget, counted, {"budget": spec.budget}, ("budget",), side="plan")
    yield Node("approval", enforce, ("budget",), after=("lock", "forms") if locked else ("forms",))
