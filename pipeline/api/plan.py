"""The statistical analysis plan: what will be done and, if there are data, their outcome-blind half."""

import textwrap
from collections.abc import Callable, Iterator
from pathlib import Path

from pipeline.api.study import awaits_data, default_folder
from pipeline.engine.serialise import json_bytes, plain
from pipeline.provenance.outputs import write_with_manifest
from pipeline.report.document import Document
from pipeline.report.gallery import Gallery
from pipeline.report.labels import Labels
from pipeline.report.numbers import count
from pipeline.report.render import composed, pages
from pipeline.report.sections import PLAN, PLAN_WITHOUT_DATA
from pipeline.report.summaries.commands import outline_summary, plan_summary
from pipeline.report.summaries.simulation import simulating, simulation_summary
from pipeline.simulation.analysis_plan import AnalysisPlan, PlanWithoutData, plan_with_data, plan_without_data
from pipeline.spec.load import load_file
from pipeline.study.execute import Run
from pipeline.study.results import PreviewResults


def analysis_plan(run: Run, on_step: Callable[[str], None] = lambda _step: None, *, cache: bool = True) -> AnalysisPlan:
    on_step(simulating(run.spec) if run.spec.assume else "plan")
    plan = plan_without_data(run.source, cache=cache) if awaits_data(run.source) else plan_with_data(run, cache=cache)
    on_step("plan")
    return plan


def plan_document(run: Run, plan: AnalysisPlan) -> tuple[Document, Gallery]:
    with run.source.locating():
        if isinstance(plan, PlanWithoutData):
            return composed(run, plan, "plan", PLAN_WITHOUT_DATA, Labels(run, plan.outline))
        return composed(run, plan, "plan", PLAN)


def plan_files(run: Run, plan: AnalysisPlan | None = None, document: Document | None = None) -> dict[str, bytes]:
    plan = plan or analysis_plan(run)
    files = {"plan.json": json_bytes(plain(plan))}
    if run.spec.report.formats:
        files |= pages(run, document or plan_document(run, plan)[0], "plan")
    return files


def write_plan(
    spec: Path, out: Path | None, *, overwrite: bool = False, on_step: Callable[[str], None] = lambda _step: None
) -> str:
    """Write the plan's files, and return what to print."""
    run, folder = Run(load_file(spec)), out or default_folder(spec)
    plan = analysis_plan(run, on_step)
    write_with_manifest(run.source, "plan", folder, plan_files(run, plan), overwrite=overwrite)
    if isinstance(plan, PlanWithoutData):
        lines = outline_summary(plan.budget, run.spec)
    else:
        lines = [*plan_summary(plan), *_steps_and_suggestions(plan)]
    if plan.simulation:
        lines += ["", *simulation_summary(plan.simulation, run.spec)]
    if plan.not_simulated:
        lines.append(f"Not simulated: {plan.not_simulated}")
    return "\n".join([*lines, f"Wrote {folder}"])


def _steps_and_suggestions(results: PreviewResults) -> Iterator[str]:
    for name, step in (results.reduction or {}).items():
        if step.applied:
            yield f"Step:    {name}: {count(step.parameters_before, 'parameter')} to {step.parameters_after}"
    for number, suggestion in enumerate(results.suggestions, 1):
        yield f"Way out {number}, which spends {count(suggestion.parameters, 'parameter')}: {suggestion.summary}"
        yield textwrap.indent(suggestion.lines, "    ")
