"""Run or check a study."""

from pathlib import Path
from typing import TYPE_CHECKING

from pipeline.study.execute import Run

if TYPE_CHECKING:
    from pipeline.study.results import CheckResults
from pipeline.engine.serialise import json_bytes
from pipeline.engine.software import templates_version
from pipeline.provenance.manifest import manifest
from pipeline.provenance.outputs import MANIFEST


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
    files |= {f"models/{name}.json": run.value(run.steps.models[name].file.content) for name in run.record.models}
    if run.spec.report.formats:
        from pipeline.report.render import render

        files |= render(run, run.record)
    return files | {
        MANIFEST: manifest(
            run.source, run.value(run.steps.plan.data.tables.study), run.value(run.steps.plan.lock.sources), files
        )
    }


def check_study(run: Run) -> "CheckResults":
    """Everything up to the budget's approval. Nothing is fitted."""
    return run.checked(run.steps.checked)
