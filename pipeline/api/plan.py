"""The outcome-blind half of a study, as its own report."""

import textwrap
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

from pipeline.api.study import default_folder
from pipeline.report.numbers import count
from pipeline.report.terminal import plan_summary
from pipeline.spec.load import Source, load_file
from pipeline.study.dag import Graph
from pipeline.study.execute import Run, Settings, execute
from pipeline.study.outputs import write_outputs
from pipeline.study.results import json_bytes

SECTIONS = ("plan_overview", "data", "plan_predictors", "plan_correlations", "reduction", "budget", "plan_suggestions")


def blind_steps(graph: Graph) -> list[str]:
    """Every step on the near side of the wall that has something to show."""
    blind = (node for node in graph.nodes.values() if node.side != "analysis" and "/" not in node.name)
    return [node.name for node in blind if node.publish is not None or node.name.startswith("preview:")]


def plan_study(source: Source) -> Run:
    return execute(source, Settings(), blind_steps)


def plan_files(run: Run) -> dict[str, bytes]:
    files = {"plan.json": json_bytes(run.results)}
    if run.spec.report.formats:
        from pipeline.report.render import render

        with run.source.locating():
            files |= render(run, "plan", SECTIONS)
    return files


def write_plan(spec: Path, out: Path | None) -> str:
    """Write the plan's files, and return what to print."""
    run, folder = plan_study(load_file(spec)), out or default_folder(spec)
    write_outputs(folder, plan_files(run), kind="plan")
    return "\n".join([*plan_summary(run), *_steps_and_ways_out(run.results), f"Wrote {folder}"])


def _steps_and_ways_out(results: Mapping[str, Any]) -> Iterator[str]:
    for name, step in results.get("reduction", {}).items():
        if step["applied"]:
            yield f"Step:    {name}: {count(step['parameters_before'], 'parameter')} to {step['parameters_after']}"
    for number, way in enumerate(results["suggestions"], 1):
        yield f"Way out {number}, which spends {count(way['parameters'], 'parameter')}: {way['summary']}"
        yield textwrap.indent(way["lines"], "    ")
