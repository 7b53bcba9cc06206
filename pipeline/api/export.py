"""Export a report as a manuscript, and a plan as a statistical analysis plan."""

import warnings
from collections import Counter
from collections.abc import Callable
from pathlib import Path, PurePosixPath

from pipeline.api.current import Saved, find_saved
from pipeline.api.plan import analysis_plan, plan_document, plan_files
from pipeline.api.study import json_files
from pipeline.errors import PrespecError
from pipeline.frozen import frozen
from pipeline.parallel.pools import working
from pipeline.provenance.outputs import write_with_manifest
from pipeline.report.calculator import NoCalculator, calculator_page
from pipeline.report.numbers import count, series
from pipeline.report.render import composed, pages
from pipeline.report.submission import Submission, analysis_plan_files, manuscript_files
from pipeline.report.word.package import from_template
from pipeline.spec.load import load_file
from pipeline.study.execute import Run, Settings


@frozen
class Export:
    """What was written."""

    folder: Path
    files: tuple[str, ...]
    """By their paths in the folder."""
    cautions: tuple[str, ...]
    """What was left out, or needs a look."""
    sources: tuple[str, ...] = ()
    """Where the report and the plan were found."""

    def __str__(self) -> str:
        kinds = Counter(PurePosixPath(name).suffix for name in self.files)
        nouns = {".csv": "table", ".pdf": "figure"}
        several = [count(kinds[suffix], noun) for suffix, noun in nouns.items() if kinds[suffix]]
        written = series([*(name for name in self.files if "/" not in name), *several])
        lines = [f"Read {source}" for source in self.sources] + [f"Caution: {text}" for text in self.cautions]
        return "\n".join([*lines, f"Wrote {written} in {self.folder}"])


def export(
    spec: str | Path,
    out: str | Path | None = None,
    *,
    report: str | Path | None = None,
    template: str | Path | None = None,
    overwrite: bool = False,
    jobs: int | None = None,
    cache: bool = False,
) -> Export:
    """As `prespec export`: the report and the plan that were written from a spec file, if they are up to date."""
    out, report, template = (None if path is None else Path(path) for path in (out, report, template))
    return _warned(export_study(Path(spec), out, report, template, overwrite=overwrite, jobs=jobs, cache=cache))


def export_run(run: Run, folder: Path, template: Path | None, *, overwrite: bool) -> Export:
    submission = _manuscript(run, None, template)
    write_with_manifest(run.source, "export", folder, submission.files, overwrite=overwrite)
    return _warned(Export(folder, tuple(submission.files), submission.cautions))


def export_study(
    spec: Path,
    out: Path | None,
    report: Path | None,
    template: Path | None,
    *,
    overwrite: bool,
    jobs: int | None,
    cache: bool,
    on_step: Callable[[str], None] = lambda _step: None,
) -> Export:
    source = load_file(spec)
    if template:
        # Before any long work.
        from_template(template)
    outputs = find_saved(source, report, out)
    folder = out or next(iter(outputs.values())).folder
    files: list[str] = []
    cautions: list[str] = []
    if "report" not in outputs:
        cautions.append("Only the plan was found. For a manuscript, run the study or name its folder with --report.")
    sources = []
    for kind, saved in outputs.items():
        make, written_as = (_manuscript, "export") if kind == "report" else (_analysis_plan, "plan-export")
        # The plan's long work is its simulation, whose label its other steps would replace.
        run = Run(source, Settings(cache=cache, on_step=on_step if kind == "report" else None))
        try:
            saved.require_same_inputs(run)
            with working(jobs, None):
                submission = make(run, saved, template, on_step)
            write_with_manifest(source, written_as, folder, submission.files, overwrite=overwrite)
        except PrespecError as error:
            # An old plan is a record of its day, and is no reason to withhold the manuscript.
            if not files:
                raise
            cautions.append(f"The analysis plan was not exported. {error}")
        else:
            files += submission.files
            cautions += submission.cautions
            sources.append(f"the {kind} in {saved.folder}")
    return Export(folder, tuple(files), tuple(cautions), tuple(sources))


def _manuscript(
    run: Run, saved: Saved | None, template: Path | None, on_step: Callable[[str], None] = lambda _step: None
) -> Submission:
    with run.source.locating():
        document, gallery = composed(run, run.record)
        on_step("manuscript")
        if saved:
            saved.require_same_files(json_files(run) | pages(run, document, "report"))
        submission, page = manuscript_files(document, gallery, run.spec.authors, template), calculator_page(run)
    if isinstance(page, NoCalculator):
        return Submission(submission.files, (*submission.cautions, page.reason))
    return Submission(submission.files | {"calculator.html": page}, submission.cautions) if page else submission


def _analysis_plan(run: Run, saved: Saved, template: Path | None, on_step: Callable[[str], None]) -> Submission:
    plan = analysis_plan(run, on_step, cache=run.settings.cache)
    document, gallery = plan_document(run, plan)
    with run.source.locating():
        saved.require_same_files(plan_files(run, plan, document))
        return analysis_plan_files(document, gallery, template)


def _warned(exported: Export) -> Export:
    for caution in exported.cautions:
        warnings.warn(caution, stacklevel=3)
    return exported
