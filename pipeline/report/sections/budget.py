"""Each term's prespecified form, and what it costs of the budget."""

from dataclasses import dataclass

from pipeline.report.context import ReportContext
from pipeline.report.document import Cell, Table
from pipeline.report.numbers import value
from pipeline.study.budget import Budget
from pipeline.study.nodes.design import PredictorForm
from pipeline.study.results import PlanResults

_MAX_TERMS = 200
_SCALES = {"log": "on the log scale", "sqrt": "on the square-root scale"}


@dataclass(frozen=True)
class BudgetSection:
    budget: Budget
    rows_used: int
    costs: Table


def build(report: ReportContext[PlanResults]) -> BudgetSection:
    budget, forms = report.results.budget, report.results.design
    rows: list[list[Cell]] = [
        [report.labels.with_unit(term), _form(term, forms.get(term)), budget.costs.get(term, 0)]
        for term in dict.fromkeys([*forms, *budget.costs])
    ]
    costs = Table.of(
        ["Term", "Prespecified form", "Parameters"], [*rows, ["All terms", "", budget.parameters]], _MAX_TERMS
    )
    return BudgetSection(budget, report.results.data.rows_used, costs)


def _form(term: str, form: PredictorForm | None) -> str:
    if form is None:
        return "Interaction" if ":" in term else "From an earlier plan"
    if form.levels:
        shape = f"Factor with {len(form.levels)} levels; reference {form.levels[0]}"
    elif form.knots:
        shape = f"Spline with knots at {'; '.join(map(value, form.knots))}"
    else:
        shape = f"Polynomial of degree {form.degree}" if form.degree else "Linear"
    return " ".join(filter(None, [shape, form.transform and _SCALES[form.transform], form.role and f"({form.role})"]))
