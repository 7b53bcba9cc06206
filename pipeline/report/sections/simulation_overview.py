"""A simulation's first screen: the size that suffices, and what to beware of."""

from pipeline.frozen import frozen
from pipeline.report.context import ReportContext
from pipeline.report.methods.effect import planned_modifiers
from pipeline.report.methods.known import Known
from pipeline.report.numbers import percent
from pipeline.report.sections.simulation_assumptions import true_effects
from pipeline.report.summaries.simulation import excessive_slope
from pipeline.simulation.results import SUFFICIENT_SLOPE, Simulation, SimulationResults

_OFTEN_FAILED = 0.02
# Coverage is called short when it is this many Monte Carlo errors under 95%.
_SHORT_BY = 3


@frozen(kw_only=True)
class SimulationOverview:
    simulation: Simulation
    in_plan: bool
    sufficient_slope: float = SUFFICIENT_SLOPE
    effects: list[str]
    modifiers: list[str]
    """Of an exposure. Its effect is tested at their typical values."""
    size: int
    """The smallest that suffices or, if none does, the largest."""
    reached: str
    """The share of studies in which the primary model met its aim at that size, with its error."""
    is_smallest: bool
    """Whether no smaller size was simulated."""
    is_close: bool
    """Whether Monte Carlo error could move that size, or the one before, across the target."""
    excessive_slope: str | None
    failing: list[str]
    undercovered: list[str]
    """As in "12% at 100 patients"."""


def build(report: ReportContext[SimulationResults]) -> SimulationOverview | None:
    if (simulation := report.results.simulation) is None:
        return None
    by_size, count = simulation.primary_by_size, report.labels.count
    size = simulation.minimum_rows or max(by_size)
    successes = {rows: result.success or (0.0, 0.0) for rows, result in by_size.items() if rows <= size}
    coverages = {
        rows: min((each.coverage for each in (result.contrasts or {}).values() if each.coverage is not None), default=1)
        for rows, result in by_size.items()
    }
    known = Known(report)
    modifiers = dict.fromkeys(known.name(name) for _, name in planned_modifiers(known)) if simulation.of_effect else {}
    short = 0.95 - _SHORT_BY * (0.95 * 0.05 / simulation.studies) ** 0.5
    return SimulationOverview(
        simulation=simulation,
        in_plan=not isinstance(report.results, SimulationResults),
        effects=true_effects(simulation.assumed, report.labels) if simulation.of_effect else [],
        modifiers=list(modifiers),
        size=size,
        reached="{} (Monte Carlo error {})".format(*(percent(share, 1) for share in successes[size])),
        is_smallest=len(successes) == 1,
        is_close=any(abs(share - simulation.target) < 2 * se for share, se in list(successes.values())[-2:]),
        excessive_slope=f"{slope:.2f}" if (slope := excessive_slope(simulation)) else None,
        failing=[
            f"{percent(each.failed)} at {count(rows)}" for rows, each in by_size.items() if each.failed >= _OFTEN_FAILED
        ],
        undercovered=[f"{percent(share)} at {count(rows)}" for rows, share in coverages.items() if share < short],
    )
