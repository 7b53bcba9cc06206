"""The budget of a study that has no data yet, at each size that it expects."""

import math
from dataclasses import field, replace

import numpy as np

from pipeline.frozen import frozen
from pipeline.models.families import family_of
from pipeline.models.outcome import Outcome
from pipeline.records import UNPUBLISHED
from pipeline.responses.riley import Riley
from pipeline.simulation.margin import expected_margin
from pipeline.spec.assume import CannotSimulateError, missing_by_predictor
from pipeline.spec.levels import level_labels
from pipeline.spec.study import StudySpec
from pipeline.study.budget import Budget, count_budget, penalised_models, spent_columns, term_costs
from pipeline.study.outline import Outline


@frozen
class SizeBudget:
    rows_used: int
    """Fewer than were recruited if incomplete rows are dropped."""
    m: float
    m_is: str
    allowed: int
    within: bool | None
    """None if the parameters cannot be counted, or if there are at least so many and those fit."""


@frozen
class ExpectedBudget:
    rule: float
    parameters: int | None
    """None if the data will decide which terms there are."""
    costs: dict[str, int]
    patterns: tuple[str, ...]
    data_driven: tuple[str, ...]
    unlisted: tuple[str, ...]
    """As in `Outline`, with any response whose levels multiply the parameters. They make `parameters` a lower bound."""
    sizes: dict[int, SizeBudget]
    not_sized: str | None
    """What the assumptions lack, if that is why there are no `sizes`."""
    riley: Riley | None
    at_largest: Budget | None = field(metadata=UNPUBLISHED)
    """If the parameters can be counted."""

    @property
    def is_over(self) -> bool:
        """At every expected size."""
        return bool(self.at_largest and not self.at_largest.within)


def expected_budget(spec: StudySpec, outline: Outline) -> ExpectedBudget:
    spent = spent_columns(outline.designs or {}, penalised_models(spec.models))
    used = {rows: round(rows * _complete_share(spec, outline)) for rows in spec.assume.rows} if spec.assume else {}
    margins, not_sized = {}, None
    try:
        margins = {rows: expected_margin(spec, max(size, 2)) for rows, size in used.items()}
    except CannotSimulateError as error:
        not_sized = error.problems[0].cause
    budgets = {
        rows: count_budget(margin, spent, None, budget=spec.budget, of_effect=spec.purpose == "effect")
        for rows, margin in margins.items()
    }
    levels = next((margin.levels for margin in margins.values()), level_labels(spec.response.levels))
    equations = _equations(spec, len(levels) or 2)
    unlisted = outline.unlisted + (spec.response.column,) * (not levels and equations < _equations(spec, 3))
    counted, costs = outline.designs is not None, term_costs(spent.values(), equations)
    sizes = {
        rows: SizeBudget(
            used[rows],
            budget.m,
            budget.m_is,
            budget.allowed,
            budget.within if counted and not (unlisted and budget.within) else None,
        )
        for rows, budget in budgets.items()
    }
    largest = budgets[max(budgets)] if budgets and counted else None
    return ExpectedBudget(
        rule=spec.budget.rule,
        parameters=sum(costs.values()) if counted else None,
        costs=costs,
        patterns=outline.patterns,
        data_driven=outline.data_driven,
        unlisted=unlisted,
        sizes=sizes,
        not_sized=not_sized,
        riley=largest.riley if largest and largest.gives_riley and not unlisted else None,
        at_largest=largest,
    )


def _complete_share(spec: StudySpec, outline: Outline) -> float:
    """Of the rows that are analysed, if cells are missing independently."""
    if spec.imputes or not spec.assume or outline.patterns:
        return 1
    return math.prod(1 - share for share in missing_by_predictor(spec.assume, list(outline.predictors.forms)).values())


def _equations(spec: StudySpec, levels: int) -> int:
    outcome = Outcome(spec.response.family, np.arange(float(levels)), time=np.ones(levels))
    return family_of(replace(outcome, levels=tuple(map(str, range(levels))))).equations
