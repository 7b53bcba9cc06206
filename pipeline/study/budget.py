"""The m/15 rule: how many parameters the data can bear, and how many the study spends."""

import math
from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from pipeline.design.matrix import Column, Design
from pipeline.errors import PlanRefusedError
from pipeline.models.outcome import Outcome
from pipeline.spec.study import BudgetSpec
from pipeline.study.riley import Riley, minimum_size


@dataclass(frozen=True)
class Budget:
    m: float
    m_is: str
    rule: float
    allowed: int
    parameters: int
    within: bool
    costs: dict[str, int]
    """The parameters that each term spends, over all candidates."""
    justification: str | None
    riley: Riley | None


def limiting_size(margin: Outcome) -> tuple[float, str]:
    """m, and what it is."""
    y, rows = margin.y, len(margin)
    sizes = np.unique(y, return_counts=True)[1].astype(float)
    match margin.family:
        case "binomial":
            return int(sizes.min()), "rows in the smaller class"
        case "ordinal":
            return float(rows - (sizes**3).sum() / rows**2), "rows, discounted for ties in the response"
        case "multinomial":
            return int(rows - sizes.max()), "rows outside the largest class"
        case "cox" | "poisson":
            return int(y.sum()), "events"
        case "negative_binomial" if y.sum() < rows:
            return int(y.sum()), "events"
    return rows, "rows"


def column_identity(design: Design, column: Column) -> str:
    """The same text for two models' columns exactly when they are the same column.

    Splines with different knots share their linear column and no other, whatever their names.
    """
    parts = []
    for name, index in column.parts:
        encoding = design.encodings[name]
        if encoding.levels:
            # Another reference level spans the same space, and so costs nothing more.
            parts.append(f"{name}#{index + 1}")
        else:
            knots = ",".join(f"{knot:.10g}" for knot in encoding.knots) if index else ""
            parts.append(encoding.column_names[index] + (f"@{knots}" if knots else ""))
    return ":".join(sorted(parts))


def spent_columns(designs: Mapping[str, Design], penalised: frozenset[str]) -> dict[str, str]:
    """Each distinct column that a model sets against the response without a penalty, and its term."""
    spent: dict[str, str] = {}
    for name, design in designs.items():
        for column in design.columns:
            term = design.terms[column.term]
            if name not in penalised or (len(term) == 1 and term[0] in design.protected):
                spent.setdefault(column_identity(design, column), design.term_names[column.term])
    return spent


def count_budget(margin: Outcome, spent: Mapping[str, str], *, budget: BudgetSpec) -> Budget:
    m, m_is = limiting_size(margin)
    equations = len(margin.levels) - 1 if margin.family == "multinomial" else 1
    costs = {term: equations * columns for term, columns in Counter(spent.values()).items()}
    allowed, parameters = math.floor(m / budget.rule + 1e-9), sum(costs.values())
    riley = minimum_size(margin, parameters, budget.expected_r2)
    return Budget(m, m_is, budget.rule, allowed, parameters, parameters <= allowed, costs, budget.justification, riley)


def enforce(budget: Budget) -> None:
    if budget.within or budget.justification:
        return
    costs = sorted(budget.costs.items(), key=lambda cost: -cost[1])
    width = max(len(term) for term, _ in [("Term", 0), *costs[:40]])
    table = [f"{'Term':{width}}  Parameters", *(f"{term:{width}}  {cost:10}" for term, cost in costs[:40])]
    if costs[40:]:
        table.append(f"and {len(costs) - 40:,} more terms")
    raise PlanRefusedError.at(
        ("budget",),
        f"The study is over budget: it spends {budget.parameters} parameters, and {budget.m:,.0f} {budget.m_is} "
        f"allow {budget.allowed} (m/{budget.rule:g}).\n\n" + "".join(f"    {line}\n" for line in table),
        "The ways out:\n"
        "  - Spend less: fewer knots, levels, interactions, predictors or candidate models.\n"
        "  - Reduce the predictors without the response, under `reduction`. `prespec plan` suggests how.\n"
        "  - Penalise the model, with `penalty: {method: ridge}`.\n"
        "  - Go ahead, and say why under `budget: {justification: ...}`. The report prints it.",
    )
