"""Run or check a study."""

from pathlib import Path

from pipeline.spec.load import Source
from pipeline.study.execute import Run, Settings, checks, execute
from pipeline.study.manifest import manifest
from pipeline.study.outputs import MANIFEST
from pipeline.study.results import json_bytes
from pipeline.study.software import templates_version


def default_folder(spec: Path) -> Path:
    return Path("reports") / spec.stem


def output_files(run: Run) -> dict[str, bytes]:
    """Every file of a report folder, by its path there."""
    own = run.spec.report.templates
    templates = templates_version(run.source.home / own if own else None)
    with run.source.locating():
        return run.remembered(f"files from templates {templates}", lambda: _files(run))


def _files(run: Run) -> dict[str, bytes]:
    files = {"results.json": json_bytes(run.results)}
    files |= {name.removeprefix("file:"): run.values[name] for name in run.values if name.startswith("file:")}
    if run.spec.report.formats:
        from pipeline.report.render import render

        files |= render(run)
    return files | {MANIFEST: manifest(run, files)}


def check_study(source: Source) -> Run:
    """Everything up to the budget's approval. Nothing is fitted."""
    return execute(source, Settings(), checks)
