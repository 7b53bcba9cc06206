"""The commands. Each imports what it needs when it runs, so that `--help` is quick."""

import atexit
import gc
import os
import signal
import sys
import time
from importlib import import_module
from pathlib import Path
from typing import Annotated

import typer

from pipeline.errors import InputError, PrespecError

_USUAL_COLLECTION = gc.get_threshold()

app = typer.Typer(
    help="Prespecified regression studies: from a YAML spec to a validated, reproducible report.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)

Spec = Annotated[Path, typer.Argument(help="The study's YAML file.", metavar="SPEC")]
Out = Annotated[Path | None, typer.Option(help="The report's folder; reports/<spec's stem> by default.", metavar="DIR")]
Overwrite = Annotated[bool, typer.Option("--overwrite", help="Replace files edited by hand, or another spec's report.")]
Jobs = Annotated[int | None, typer.Option(min=1, help="Processes; by default one a core, up to 8.", metavar="N")]
Scheduler = Annotated[str | None, typer.Option(help="Do the work on this Dask cluster.", metavar="ADDRESS")]
NoCache = Annotated[bool, typer.Option("--no-cache", help="Compute every step afresh.")]
Read = Annotated[
    list[str] | None,
    typer.Option(help="A key of `data` that says how to read the table, such as sheet=2024.", metavar="KEY=VALUE"),
]


def _keys(options: list[str] | None) -> dict[str, str]:
    return dict(option.partition("=")[::2] for option in options or ())


@app.command()
def run(
    spec: Spec,
    out: Out = None,
    overwrite: Overwrite = False,
    jobs: Jobs = None,
    scheduler: Scheduler = None,
    no_cache: NoCache = False,
    explain: Annotated[bool, typer.Option("--explain", help="Say why each step was not taken from the cache.")] = False,
    timings: Annotated[Path | None, typer.Option(help="Write each step's seconds here.", metavar="FILE")] = None,
) -> None:
    """Run a study and write its report."""
    from pipeline.api.study import default_folder, output_files, write_report
    from pipeline.engine.serialise import json_bytes
    from pipeline.parallel.pools import working
    from pipeline.report.overrides import overrides
    from pipeline.report.summaries.commands import run_summary
    from pipeline.report.terminal import progress, say
    from pipeline.spec.load import load_file
    from pipeline.study.execute import Settings, execute

    if timings:
        _require_replaceable(timings)
    folder = out or default_folder(spec)
    source = load_file(spec)
    overrides(source)
    with working(jobs, scheduler), progress() as show:
        reporting = False

        def on_step(step: str) -> None:
            if not reporting:
                _collect_promptly()
                show(step)

        study = execute(source, Settings(cache=not no_cache, on_step=on_step, load=_import_between_steps))
        reporting = True
        show("report")
        _collect_seldom()
        started, in_steps = time.perf_counter(), sum(study.timings.values())
        write_report(study, folder, output_files(study), overwrite=overwrite)
        # Steps that only figures need are timed under their own names.
        rendering = time.perf_counter() - started - (sum(study.timings.values()) - in_steps)
    say(run_summary(study, folder, explain=explain))
    if timings:
        try:
            timings.write_bytes(json_bytes(study.timings | {"report": rendering}))
        except OSError as error:
            raise InputError.at(str(timings), f"This cannot be written: {error.strerror}.", "Check the path.") from None


def _require_replaceable(timings: Path) -> None:
    """Only earlier timings may be overwritten, so that a mistyped path cannot destroy the study's data."""
    from pydantic import TypeAdapter, ValidationError

    try:
        if timings.is_file():
            with timings.open("rb") as file:
                TypeAdapter(dict[str, float]).validate_json(file.read(2**22) or b"{}", strict=True)
    except (ValidationError, OSError):
        cause = "This file exists and is not a file of timings, so it is left as it is."
        raise InputError.at(str(timings), cause, "Give another `--timings`.") from None


@app.command()
def export(
    spec: Spec,
    out: Annotated[
        Path | None, typer.Option(help="Where to write; by default the report's folder.", metavar="DIR")
    ] = None,
    report: Annotated[
        Path | None, typer.Option(help="The report's folder, if it is neither --out nor the default.", metavar="DIR")
    ] = None,
    template: Annotated[Path | None, typer.Option(help="A .docx or .dotx file of styles.", metavar="FILE")] = None,
    overwrite: Overwrite = False,
    jobs: Jobs = None,
    no_cache: NoCache = False,
) -> None:
    """Export the report and the analysis plan to Word.

    Also writes each table and figure as a file and, for a prediction model, a calculator.
    """
    from pipeline.api.export import export_study
    from pipeline.report.terminal import progress, say

    _collect_promptly()
    with progress(forecast=True) as show:
        exported = export_study(
            spec, out, report, template, overwrite=overwrite, jobs=jobs, cache=not no_cache, on_step=show
        )
    say(str(exported))


@app.command()
def check(spec: Spec) -> None:
    """Check a spec and any data, and count the parameters. Fits nothing."""
    from pipeline.api.check import check_file
    from pipeline.report.summaries.commands import check_summary
    from pipeline.report.terminal import say

    say(check_summary(check_file(spec)))


@app.command()
def plan(spec: Spec, out: Out = None, overwrite: Overwrite = False, jobs: Jobs = None) -> None:
    """Write the statistical analysis plan, with or without data."""
    from pipeline.api.plan import write_plan
    from pipeline.parallel.pools import working
    from pipeline.report.terminal import progress, say

    _collect_promptly()
    with working(jobs, None), progress(forecast=True) as show:
        summary = write_plan(spec, out, overwrite=overwrite, on_step=show)
    say(summary)


@app.command()
def simulate(
    spec: Spec,
    out: Out = None,
    overwrite: Overwrite = False,
    jobs: Jobs = None,
    scheduler: Scheduler = None,
    no_cache: NoCache = False,
) -> None:
    """Simulate power or predictive performance by sample size.

    The assumptions are those under `assume` in the spec. No real outcome is read.
    """
    from pipeline.api.simulate import simulate as simulate_study
    from pipeline.api.study import default_folder
    from pipeline.report.terminal import progress, say

    _collect_promptly()
    folder = out or default_folder(spec)
    with progress(forecast=True) as show:
        show("simulating")
        simulated = simulate_study(spec, jobs=jobs, scheduler=scheduler, cache=not no_cache)
        show("report")
        simulated.write(folder, overwrite=overwrite)
    say(f"{simulated}\nWrote {folder}")


@app.command()
def rehearse(
    spec: Spec,
    out: Annotated[
        Path | None, typer.Option(help="Where to write; rehearsals/<spec's stem> by default.", metavar="DIR")
    ] = None,
    overwrite: Overwrite = False,
    jobs: Jobs = None,
) -> None:
    """Write a mock report, with simulated outcomes.

    The predictors are the real ones, and the report is marked as a rehearsal throughout.
    """
    from pipeline.api.rehearse import write_rehearsal
    from pipeline.report.terminal import progress, say

    _collect_promptly()
    with progress() as show:
        summary = write_rehearsal(spec, out, overwrite=overwrite, jobs=jobs, on_step=show)
    say(summary)


@app.command()
def lock(spec: Spec) -> None:
    """Record the plan in a .lock file beside the spec."""
    from pipeline.api.lock import lock_plan
    from pipeline.report.terminal import say

    _collect_promptly()
    say(lock_plan(spec))


@app.command()
def verify(
    spec: Spec,
    out: Out = None,
    json_only: Annotated[bool, typer.Option("--json-only", help="Recompute the numbers, and render nothing.")] = False,
) -> None:
    """Recompute a report, and compare it with the saved one."""
    from pipeline.api.verify import verify_report
    from pipeline.report.terminal import progress

    _collect_promptly()
    with progress() as show:
        differs, account = verify_report(spec, out, json_only=json_only, on_step=show)
    _conclude(differs, account)


@app.command()
def diff(
    a: Annotated[str, typer.Argument(help="The earlier report: a folder, or a git revision.")],
    b: Annotated[str, typer.Argument(help="The later report: a folder, or a git revision.")],
) -> None:
    """Say what changed between two reports, in plan, data and results."""
    from pipeline.api.diff import diff_reports

    _conclude(*diff_reports(a, b))


def _conclude(differs: bool, text: str) -> None:
    from pipeline.report.terminal import say

    say(text)
    raise typer.Exit(int(differs))


@app.command()
def predict(
    model: Annotated[Path, typer.Argument(help="A file from a report's models folder.", metavar="MODEL.json")],
    data: Annotated[Path, typer.Argument(help="The rows to predict.", metavar="DATA")],
    out: Annotated[Path, typer.Option(help="The CSV file to write.", metavar="FILE")],
    read: Read = None,
) -> None:
    """Write each row of a table with a model's predictions."""
    from pipeline.api.predict import predict_file
    from pipeline.report.terminal import say

    _collect_promptly()
    say(predict_file(model, data, out, _keys(read)))


@app.command()
def init(
    data: Annotated[Path, typer.Argument(help="The table.")],
    response: Annotated[str, typer.Option(help="The response's column.", metavar="COLUMN")],
    follow_up: Annotated[
        str | None, typer.Option("--time", help="For survival, the follow-up time.", metavar="COLUMN")
    ] = None,
    sheet: Annotated[str | None, typer.Option(help="The sheet of a workbook.", metavar="NAME")] = None,
    read: Read = None,
) -> None:
    """Print a commented starting spec for a table."""
    from pipeline.api.init import starting_spec

    reading = _keys(read) | ({"sheet": sheet} if sheet else {})
    sys.stdout.buffer.write(starting_spec(data, response, follow_up, reading).encode())


@app.command()
def schema(
    results: Annotated[bool, typer.Option("--results", help="Print that of results.json instead.")] = False,
    simulation: Annotated[bool, typer.Option("--simulation", help="Print that of simulation.json instead.")] = False,
) -> None:
    """Print the spec's JSON Schema, for editors."""
    import json

    if results:
        from pipeline.study.results import results_schema as json_schema
    elif simulation:
        from pipeline.simulation.results import simulation_schema as json_schema
    else:
        from pipeline.spec.schema import json_schema

    print(json.dumps(json_schema(), indent=2))


@app.command()
def graph(spec: Spec) -> None:
    """Print a study's steps as a Mermaid flowchart."""
    from pipeline.report.terminal import say
    from pipeline.spec.load import load_file
    from pipeline.study.graph import StudySteps

    say(StudySteps(load_file(spec)).graph.mermaid())


def _collect_seldom() -> None:
    """For imports and figures. They make a great many small objects, and searching them takes a fifth of a run."""
    gc.set_threshold(1_000_000)


def _collect_promptly() -> None:
    """For long work, in which a few forgotten objects can hold large arrays. What is there by now is there to stay."""
    if gc.get_threshold() != _USUAL_COLLECTION:
        gc.freeze()
        gc.set_threshold(*_USUAL_COLLECTION)


def _import_between_steps(module: str) -> None:
    if module in sys.modules or gc.get_threshold() != _USUAL_COLLECTION:
        import_module(module)
        return
    gc.collect()
    _collect_seldom()
    import_module(module)
    _collect_promptly()


def main() -> None:
    # Threads that BLAS starts at import would only sit idle: see `execute`.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    _collect_seldom()
    # Nor is it worth searching for garbage on the way out.
    atexit.register(gc.freeze)
    # An exception, unlike the default, lets a run end its workers and remove its drafts.
    signal.signal(signal.SIGTERM, lambda number, _frame: sys.exit(128 + number))
    try:
        app()
    except PrespecError as error:
        from pipeline.report.terminal import say

        say(
            f"Error: {error}" if len(error.problems) == 1 else f"{len(error.problems)} errors:\n{error}",
            sys.stderr,
        )
        sys.exit(error.status)
