"""What the commands print."""

import re
import sys
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Any, TextIO

from pipeline.engine.serialise import plain
from pipeline.errors import listing
from pipeline.report.numbers import count, num

if TYPE_CHECKING:
    from pipeline.study.execute import Run
    from pipeline.study.results import PlanResults

_CONTROL = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069]")


def printable(text: str) -> str:
    """With control characters spelt out, so that users' text cannot drive the terminal."""
    return _CONTROL.sub(lambda match: ascii(match[0])[1:-1], text)


def say(text: str, stream: TextIO | None = None) -> None:
    stream = stream or sys.stdout
    encoding = stream.encoding or "utf-8"
    print(printable(text).encode(encoding, "replace").decode(encoding), file=stream)


@contextmanager
def progress() -> Iterator[Callable[[str], None]]:
    """Yields a function to call as each step starts. It shows nothing unless on a terminal."""
    if not sys.stderr.isatty():
        yield lambda _step: None
        return
    from rich.console import Console
    from rich.progress import BarColumn, Progress, TextColumn, TimeElapsedColumn

    from pipeline.parallel.workers import on_progress

    columns = TextColumn("{task.description}", markup=False), BarColumn(), TimeElapsedColumn()
    with Progress(*columns, console=Console(stderr=True), transient=True) as bar:
        task = bar.add_task("starting", total=None)
        token = on_progress.set(lambda done, total: bar.update(task, completed=done, total=total))
        try:
            yield lambda step: bar.update(task, description=printable(step), completed=0, total=1)
        finally:
            on_progress.reset(token)


def _plan_lines(results: Mapping[str, Any]) -> list[str]:
    data, budget = results["data"], results["budget"]
    standing = (
        "" if budget["within"] else ", so it is over budget" + (", with a justification" * ("justification" in budget))
    )
    lines = [
        *([f"Plan:    {results['plan']['status']}"] if "plan" in results else []),
        f"Rows:    {data['rows_used']:,} used of {data['rows_read']:,} read",
        f"Budget:  {count(budget['parameters'], 'parameter')} of {budget['allowed']} allowed{standing}",
    ]
    return [*lines, f"Riley:   at least {budget['riley']['n']:,} rows advised"] if "riley" in budget else lines


def _caution_lines(results: Mapping[str, Any]) -> list[str]:
    return [f"Caution: {caution['text']}" for caution in results["cautions"]]


def plan_summary(planned: "PlanResults") -> list[str]:
    results = plain(planned)
    return [*_plan_lines(results), *_caution_lines(results)]


def check_summary(checked: "PlanResults") -> str:
    return "\n".join([*plan_summary(checked), "No errors found."])


def _model_line(name: str, model: Mapping[str, Any]) -> str:
    metric = "c" if "c" in model["fit"] else "r2"
    figures = {
        "apparent": model["fit"].get(metric),
        "corrected": model.get("bootstrap", {}).get("metrics", {}).get(metric, {}).get("corrected"),
        "cross-validated": model.get("cross_validation", {}).get("metrics", {}).get(metric, {}).get("estimate"),
    }
    shown = ", ".join(f"{num(value)} {kind}" for kind, value in figures.items() if value is not None)
    return f"Model:   {name}: {'C' if metric == 'c' else 'R²'} {shown}"


def _cache_lines(run: "Run", most: int | None) -> list[str]:
    from pipeline.engine.keys import FIRST_RUN

    if run.cache is None or (most and set(run.reruns.values()) == {FIRST_RUN}):
        return []
    steps: dict[str, list[str]] = {}
    for step, reason in run.reruns.items():
        steps.setdefault(reason, []).append(step)
    lines = [f"Ran:     {listing(names, most or len(names))}: {reason}" for reason, names in steps.items()]
    if most and len(lines) > most:
        lines[most:] = ["Ran:     others that follow from these; --explain lists all"]
    return lines or ["Ran:     nothing; every step came from the cache"]


def run_summary(run: "Run", folder: Path, *, explain: bool) -> str:
    models = [_model_line(name, model) for name, model in run.results["models"].items()]
    lines = [*_plan_lines(run.results), *models, *_caution_lines(run.results)]
    return "\n".join([*lines, *_cache_lines(run, None if explain else 3), f"Wrote {folder}"])
