"""The observed risk over time by exposure, beside the standardised risk."""

from functools import partial

import pandas as pd

from pipeline.frozen import frozen
from pipeline.models.outcome import Outcome
from pipeline.records import MIN_ROWS
from pipeline.report.context import ReportContext
from pipeline.report.figures.risk_curves import risk_curves_plot
from pipeline.report.gallery import Plot
from pipeline.report.numbers import num
from pipeline.study.results import Results


@frozen
class RiskFigure:
    plot: Plot
    events: list[str]
    """As in "94 in 246 rows (yes)"."""
    exposure: str
    competing: bool
    has_standardised: bool
    ungrouped: int
    omitted_groups: list[str]
    omitted_values: list[str]


@frozen
class RiskCurvesSection:
    figures: list[RiskFigure]
    several_rows: bool
    """Whether a person may have several, and so move between groups."""
    recurrent: bool
    """Whether someone is at risk again after an event."""
    min_rows: int = MIN_ROWS


def build(report: ReportContext[Results]) -> RiskCurvesSection | None:
    exposure, labels, response = report.results.exposure, report.labels, report.spec.response
    if not (exposure and exposure.risk_curves):
        return None
    outcome, figures = report.value(report.steps.plan.data.outcome), []
    frame = report.value(report.steps.plan.reduction.reduced).frame
    clock = "Time since entry" if outcome.entry is not None and outcome.people is None else "Time"
    axis = f"{clock} ({response.unit})" if response.unit else clock
    for name, curves in exposure.risk_curves.items():
        ends = (curve.value for curve in curves.standardised)
        values = [end if isinstance(end, str) else labels.number(name, end) for end in ends]
        draw = partial(risk_curves_plot, curves, labels.with_unit(name), values, axis, f"Risk of {labels.response}")
        figures.append(
            RiskFigure(
                plot=Plot(f"risk-over-time-by-{name}", f"Risk over time by {labels.name(name)}", draw),
                events=[f"{num(c.events)} in {labels.count(c.rows)} ({group})" for group, c in curves.observed.items()],
                exposure=labels.name(name),
                competing=curves.estimator != "Kaplan–Meier",
                has_standardised=bool(curves.standardised),
                ungrouped=int(frame[name].isna().sum()),
                omitted_groups=curves.omitted_groups,
                omitted_values=[labels.quantity(name, at) for at in curves.omitted_values],
            )
        )
    return RiskCurvesSection(figures, outcome.people is not None, _is_recurrent(outcome))


def _is_recurrent(outcome: Outcome) -> bool:
    if outcome.people is None:
        return False
    times = pd.Series(outcome.time)
    return bool(((outcome.y == 1) & (times < times.groupby(outcome.people).transform("max"))).any())
