"""What a statistical analysis plan holds, with or without data. plan.json is generated from it."""

from contextlib import suppress
from dataclasses import field
from typing import Any

from pipeline.data.table import Table
from pipeline.engine.formats import RESULTS_VERSION
from pipeline.errors import PlanRefusedError
from pipeline.frozen import frozen
from pipeline.provenance.entries import lock_path, read_lock
from pipeline.provenance.lock import Standing, as_entry, standing
from pipeline.records import UNPUBLISHED
from pipeline.simulation.expected_budget import ExpectedBudget, expected_budget
from pipeline.simulation.results import Simulation
from pipeline.simulation.simulate import Simulator
from pipeline.spec.assume import CannotSimulateError
from pipeline.spec.load import Source
from pipeline.study.budget import enforce, may_penalise
from pipeline.study.execute import Run
from pipeline.study.outline import Outline, outline
from pipeline.study.results import PreviewResults


@frozen(kw_only=True)
class CheckWithoutData:
    format: int = RESULTS_VERSION
    plan: Standing | None
    """How the spec stands against its lock. In a plan, None if it departs from it without an amendment."""
    budget: ExpectedBudget
    outline: Outline = field(metadata=UNPUBLISHED)
    not_simulated: str | None
    """What the assumptions lack for a simulation, or what it cannot do."""


@frozen(kw_only=True)
class PlanWithoutData(CheckWithoutData):
    simulation: Simulation | None


@frozen(kw_only=True)
class PlanWithData(PreviewResults):
    """Its own fields are those of a `PlanWithoutData`."""

    plan: Standing | None
    simulation: Simulation | None
    not_simulated: str | None


AnalysisPlan = PlanWithData | PlanWithoutData


def check_without_data(source: Source) -> CheckWithoutData:
    """As `run` would, it refuses a departure from the lock, and a study over budget at every expected size."""
    with source.locating():
        outlined = outline(source.spec)
        plan, budget = _standing(source), expected_budget(source.spec, outlined)
        not_simulated = checked_assumptions(source)[1]
        if budget.at_largest:
            enforce(budget.at_largest, may_penalise=may_penalise(source.spec))
    return CheckWithoutData(plan=plan, budget=budget, outline=outlined, not_simulated=not_simulated)


def plan_without_data(source: Source, *, cache: bool = True) -> PlanWithoutData:
    with source.locating():
        outlined = outline(source.spec)
        budget = expected_budget(source.spec, outlined)
        return PlanWithoutData(budget=budget, outline=outlined, **_shared(source, cache))


def plan_with_data(run: Run, *, cache: bool = True) -> PlanWithData:
    graph, previewed = run.steps.graph, run.steps.previewed
    with run.source.locating():
        run.values.run_checks(step for step in graph.order([previewed]) if step.check)
        return PlanWithData(**vars(run.value(previewed)), **_shared(run.source, cache))


def checked_assumptions(source: Source, table: Table | None = None) -> tuple[Simulator | None, str | None]:
    """What can simulate them, or else why nothing can. Wrong ones are an error, and incomplete ones are not."""
    try:
        return Simulator(source, table) if source.spec.assume else None, None
    except CannotSimulateError as error:
        return None, " ".join(problem.cause for problem in error.problems)


def _shared(source: Source, cache: bool) -> dict[str, Any]:
    plan = None
    # A plan is where an amendment is drafted, so a departure is shown and not refused.
    with suppress(PlanRefusedError):
        plan = _standing(source)
    simulator, not_simulated = checked_assumptions(source)
    simulation = simulator.simulation(cache=cache) if simulator else None
    return {"plan": plan, "simulation": simulation, "not_simulated": not_simulated}


def _standing(source: Source) -> Standing:
    """Of the spec alone. The data's hash depends on the response, which a plan must not."""
    entries = read_lock(source.path and lock_path(source.path))
    return standing(entries, as_entry(source.spec, {}, entries))
