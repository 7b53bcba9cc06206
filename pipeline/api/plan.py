"""The outcome-blind half of a study, as its own report."""

import textwrap
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

from pipeline.api.study import default_folder
from pipeline.engine.serialise import json_bytes, plain
from pipeline.provenance.outputs import write_outputs
from pipeline.report.numbers import count
from pipeline.report.sections import PLAN
from pipeline.report.terminal import plan_summary
from pipeline.spec.load import load_file
from pipeline.study.execute import Run


def plan_files(run: Run) -> dict[str, bytes]:
    run.results = results = plain(run.value(run.steps.previewed))
    files = {"plan.json": json_bytes(results)}
    if run.spec.report.formats:
        from pipeline.report.render import render

        with run.source.locating():
            files |= render(run, run.value(run.steps.previewed), "plan", PLAN)
    return files


def write_plan(spec: Path, out: Path | None) -> str:
    """Write the plan's files, and return what to print."""
    run, folder = Run(load_file(spec)), out or default_folder(spec)
    graph, previewed = run.steps.graph, run.steps.previewed
    with run.source.locating():
        run.values.run_checks(step for step in graph.order([previewed]) if step.check)
    write_outputs(folder, plan_files(run), kind="plan")
    return "\n".join(
        [*plan_summary(run.value(previewed)), *_steps_and_ways_out(plain(run.value(previewed))), f"Wrote {folder}"]
    )


def _steps_and_ways_out(results: Mapping[str, Any]) -> Iterator[str]:
    for name, step in results.get("reduction", {}).items():
        if step["applied"]:
            yield f"Step:    {name}: {count(step['parameters_before'], 'parameter')} to {step['parameters_after']}"
    for number, way in enumerate(results["suggestions"], 1):
        yield f"Way out {number}, which spends {count(way['parameters'], 'parameter')}: {way['summary']}"
        yield textwrap.indent(way["lines"], "    ")
