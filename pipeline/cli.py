"""The commands. Each imports what it needs when it runs, so that `--help` is quick."""

import os
import sys
from pathlib import Path
from typing import Annotated

import typer

from pipeline.errors import PrespecError

app = typer.Typer(
    help="Prespecified regression studies: from a YAML spec to a validated, reproducible report.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)

Spec = Annotated[Path, typer.Argument(help="The study's YAML file.", metavar="SPEC")]
Out = Annotated[Path | None, typer.Option(help="The report's folder; reports/<spec's stem> by default.", metavar="DIR")]


@app.command()
def run(
    spec: Spec,
    out: Out = None,
    jobs: Annotated[int, typer.Option(min=1, help="Processes for long work.", metavar="N")] = 1,
    no_cache: Annotated[bool, typer.Option("--no-cache", help="Compute every step afresh.")] = False,
    timings: Annotated[Path | None, typer.Option(help="Write each step's seconds here.", metavar="FILE")] = None,
) -> None:
    """Run a study and write its report."""
    from pipeline.api.study import default_folder, output_files
    from pipeline.report.terminal import progress, run_summary, say
    from pipeline.spec.load import load_file
    from pipeline.study.execute import Settings, execute
    from pipeline.study.outputs import write_outputs
    from pipeline.study.results import json_bytes

    folder = out or default_folder(spec)
    with progress() as on_step:
        done = execute(load_file(spec), Settings(cache=not no_cache, on_step=on_step))
        on_step("report")
        write_outputs(folder, output_files(done))
    if timings:
        timings.write_bytes(json_bytes(done.timings))
    say(run_summary(done, folder))


@app.command()
def check(spec: Spec) -> None:
    """Find every error in a spec and its data, and count the budget. Fits nothing."""
    from pipeline.api.study import check_study
    from pipeline.report.terminal import check_summary, say
    from pipeline.spec.load import load_file

    say(check_summary(check_study(load_file(spec))))


@app.command()
def graph(spec: Spec) -> None:
    """Print a study's steps as a Mermaid flowchart."""
    from pipeline.report.terminal import say
    from pipeline.spec.load import load_file
    from pipeline.study.nodes import study_graph

    say(study_graph(load_file(spec)).mermaid())


def main() -> None:
    # Threads that BLAS starts at import would only sit idle: see `execute`.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    try:
        app()
    except PrespecError as error:
        from pipeline.report.terminal import say

        say(
            f"Error: {error}" if len(error.problems) == 1 else f"{len(error.problems)} errors:\n{error}",
            sys.stderr,
        )
        sys.exit(error.status)
