"""Run or check a study."""

from pathlib import Path

from pipeline.spec.load import Source
from pipeline.study.execute import Run, Settings, execute
from pipeline.study.manifest import manifest
from pipeline.study.results import json_bytes


def default_folder(spec: Path) -> Path:
    return Path("reports") / spec.stem


def output_files(run: Run) -> dict[str, bytes]:
    """Every file of a report folder, by its path there."""
    files = {"results.json": json_bytes(run.results)}
    files |= {name.removeprefix("file:"): run.values[name] for name in run.graph.routine if name.startswith("file:")}
    if run.spec.report.formats:
        from pipeline.report.render import render

        with run.source.locating():
            files |= render(run)
    return files | {"manifest.json": manifest(run, files)}


def check_study(source: Source) -> Run:
    """Everything up to the budget's approval. Nothing is fitted."""
    wanted = {"row_flow", "approval", "resamples", "folds", "cautions", "lock"}
    return execute(
        source, Settings(), lambda graph: [name for name in graph.nodes if name in wanted or name.startswith("check:")]
    )
