"""The m/15 rule: how many parameters the sample size allows, and how many the study spends."""

import math
from collections import Counter
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import field

from pipeline.data.predictors import Predictors
from pipeline.data.weights import effective_share
from pipeline.design.matrix import Column, Design, model_forms
from pipeline.errors import PlanRefusedError
from pipeline.frozen import frozen
from pipeline.models.families import family_of
from pipeline.models.outcome import Outcome
from pipeline.provenance.entries import Entry, SpentColumn
from pipeline.records import UNPUBLISHED
from pipeline.responses import kind_of
from pipeline.responses.riley import Expected, Riley
from pipeline.spec.budget import BudgetSpec
from pipeline.spec.models import ModelSpec
from pipeline.spec.study import StudySpec


@frozen
class Budget:
    m: float
    m_is: str
    rule: float
    allowed: int
    parameters: int
    within: bool
    costs: dict[str, int]
    """The parameters that each term spends, over all candidates."""
    earlier: int | None
    """How many of the parameters only an earlier plan had, which was locked with its data."""
    justification: str | None
    riley: Riley | None
    subgroups: dict[str, int] | None = None
    """The parameters that each subgroup's model adds to the primary one. They are not among `parameters`."""
    gives_riley: bool = field(default=True, metadata=UNPUBLISHED)
    """Whether readers are told of it. A study of an effect has no use for it, unless its spec states an expectation."""
    applies: bool = field(default=True, metadata=UNPUBLISHED)
    """False for a study of published models alone, which has no terms to spend it on."""


def column_identity(design: Design, column: Column, counted: Collection[str] = ()) -> str:
    """The same text for two models' columns exactly when they are the same column.

    Splines with different knots share their linear column and no other, whatever their names. Those of
    the `counted` predictors are known by the number of their knots, not by where the data put them.
    """
    parts = []
    for name, index in column.parts:
        encoding = design.encodings[name]
        if encoding.levels:
            # Another reference level spans the same space, and so costs nothing more.
            parts.append(f"{name}#{index + 1}")
        else:
            knots = ",".join(f"{knot:.10g}" for knot in encoding.knots)
            knots = f"{len(encoding.knots)} knots" if name in counted else knots
            parts.append(encoding.column_names[index] + (f"@{knots}" if index and encoding.knots else ""))
    return ":".join(sorted(parts) + ([column.period.name] if column.period else []))


def _unpenalised(designs: Mapping[str, Design], penalised: frozenset[str]) -> Iterator[tuple[str, Column]]:
    for name, design in designs.items():
        for column in design.columns:
            term = design.terms[column.term]
            if name not in penalised or (len(term) == 1 and term[0] in design.protected):
                yield name, column


def penalised_models(models: Mapping[str, ModelSpec]) -> frozenset[str]:
    return frozenset(name for name, model in models.items() if model.penalised)


def spent_columns(designs: Mapping[str, Design], penalised: frozenset[str]) -> dict[str, str]:
    """Each distinct column that a model sets against the response without a penalty, and its term."""
    spent: dict[str, str] = {}
    for name, column in _unpenalised(designs, penalised):
        spent.setdefault(column_identity(designs[name], column), designs[name].term_names[column.term])
    return spent


def spending(
    designs: Mapping[str, Design], predictors: Predictors, *, models: Mapping[str, ModelSpec]
) -> list[SpentColumn]:
    """The spent columns as a lock records them: each as it is on these data and, if that differs, as planned."""
    counted = {
        name: {
            p for p, form in model_forms(name, models[name], predictors.forms).items() if isinstance(form.knots, int)
        }
        for name in designs
    }
    spent: dict[str, SpentColumn] = {}
    for name, column in _unpenalised(designs, penalised_models(models)):
        design = designs[name]
        exact, planned = column_identity(design, column), column_identity(design, column, counted[name])
        spent.setdefault(
            exact, SpentColumn(design.term_names[column.term], exact, planned if planned != exact else None)
        )
    return list(spent.values())


def spent_earlier(entries: Sequence[Entry], now: Sequence[SpentColumn]) -> list[str]:
    """The term of each column that a plan locked with its data had, and this one has not.

    A spline whose knots only moved with the data is the same spline.
    """

    def identities(spent: SpentColumn) -> set[str]:
        return {spent.column, spent.planned or spent.column}

    counted = set().union(*map(identities, now))
    terms = []
    for spent in (spent for entry in entries if entry.fitted for spent in entry.fitted.spent):
        if not identities(spent) & counted:
            terms.append(spent.term)
        counted |= identities(spent)
    return terms


def term_costs(columns: Iterable[str], equations: int) -> dict[str, int]:
    """From the term of each column. A column costs a parameter in each equation."""
    return {term: equations * count for term, count in Counter(columns).items()}


def count_budget(
    margin: Outcome,
    spent: Mapping[str, str],
    earlier: Sequence[str] | None,
    subgroups: Mapping[str, int] | None = None,
    *,
    budget: BudgetSpec,
    of_effect: bool = False,
    applies: bool = True,
) -> Budget:
    kind = kind_of(margin)
    m, m_is = kind.limiting_size(margin)
    if (share := effective_share(margin.weights)) < 1:
        m, m_is = m * share, f"{m_is}, discounted for unequal weights"
    equations = family_of(margin).equations
    costs = term_costs([*spent.values(), *(earlier or ())], equations)
    allowed, parameters = math.floor(m / budget.rule + 1e-9), sum(costs.values())
    riley = kind.riley(margin, parameters, Expected(budget.expected_r2, budget.expected_c)) if m else None
    within, carried = parameters <= allowed, equations * len(earlier) if earlier else None
    gives_riley = not of_effect or bool(budget.model_dump(exclude={"rule", "justification"}, exclude_none=True))
    added = {name: equations * columns for name, columns in subgroups.items()} if subgroups else None
    return Budget(
        m,
        m_is,
        budget.rule,
        allowed,
        parameters,
        within,
        costs,
        carried,
        budget.justification,
        riley,
        added,
        gives_riley,
        applies,
    )


def may_penalise(spec: StudySpec) -> bool:
    return not (spec.data.is_survey or any(map(spec.has_random_effects, spec.models)))


def enforce(budget: Budget, *, may_penalise: bool) -> None:
    if budget.within or budget.justification:
        return
    costs = sorted(budget.costs.items(), key=lambda cost: -cost[1])
    width = max(len(term) for term, _ in [("Term", 0), *costs[:40]])
    table = [f"{'Term':{width}}  Parameters", *(f"{term:{width}}  {cost:10}" for term, cost in costs[:40])]
    if costs[40:]:
        table.append(f"and {len(costs) - 40:,} more terms")
    if budget.earlier:
        table.append(f"Of these, {budget.earlier} are from an earlier plan that was locked with its data.")
    penalise = "  - Penalise the model, with `penalty: {method: ridge}`.\n" if may_penalise else ""
    raise PlanRefusedError.at(
        ("budget",),
        f"The study is over budget: it spends {budget.parameters} parameters, and {budget.m:,.0f} {budget.m_is} "
        f"allow {budget.allowed} (m/{budget.rule:g}).\n\n" + "".join(f"    {line}\n" for line in table),
        "The ways out:\n"
        "  - Spend less: fewer knots, levels, interactions, predictors or candidate models.\n"
        "  - Reduce the predictors without the response, under `reduction`. `prespec plan` suggests how.\n"
        f"{penalise}"
        "  - Go ahead, and say why under `budget: {justification: ...}`. The report prints it.",
    )
