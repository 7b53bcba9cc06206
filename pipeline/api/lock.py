"""Freeze a study's plan."""

import datetime
from pathlib import Path
from typing import Any

from pipeline.engine.keys import file_read_by
from pipeline.engine.serialise import plain
from pipeline.engine.values import Values
from pipeline.errors import listing
from pipeline.provenance.lock import Entry, differences, entry_text, lock_path, read_lock, standing, unrecorded
from pipeline.provenance.outputs import exclusive, write_durably
from pipeline.report.numbers import count
from pipeline.spec.load import Source, load_file
from pipeline.study.execute import Run
from pipeline.study.nodes.lock import as_entry, resamples_file, sources


def lock_plan(spec: Path) -> str:
    """Add the plan to the lock beside the spec, and say what was done."""
    source, path = load_file(spec), lock_path(spec)
    with exclusive(path), source.locating():
        entries = read_lock(path)
        data, learnt, absent = _learn(source)
        entry = {"date": datetime.date.today().isoformat(), **as_entry(entries, data, source.spec)}
        standing(entries, entry)
        entry |= {"learnt": learnt} if learnt else {}
        if entries and not entry["amendments"] and not unrecorded(entries, entry):
            return f"{path} already holds this plan."
        before = path.read_bytes().rstrip(b"\r\n") + b"\n" if entries else b""
        draft = path.with_name(f".{path.name}.draft")
        write_durably(draft, before + entry_text(entry, entries))
        draft.replace(path)
    return _account(path, entries, entry, absent)


def _learn(source: Source) -> tuple[dict[str, Any], dict[str, Any] | None, list[str]]:
    """The data that exist, what the plan learns if the study's own table does, and the files that do not."""
    run, resamples = Run(source), resamples_file(source)
    graph, plan = run.steps.graph, run.steps.plan
    tables = plan.data.tables.by_role
    files = {node.name: file_read_by(node) for node in tables.values()} | {"resamples": resamples}
    absent = {name: file for name, file in files.items() if file and not file.exists()}
    present = {role: node for role, node in tables.items() if node.name not in absent}
    run.values.run_checks(present.values())
    read = {role: run.value(node) for role, node in present.items()}
    data = sources(read, resamples=None if "resamples" in absent else resamples)
    missing = list(dict.fromkeys(file.name for file in absent.values()))
    if plan.data.tables.study.name in absent:
        return data, None, missing
    given = {node.name: read[role] for role, node in present.items()} | {plan.lock.sources.name: data}
    values = Values(graph, given)
    values.run_checks(
        check for check in graph.checks if not any(node.name in absent for node in graph.order([check], given))
    )
    budget = values.of(plan.budget.budget)
    learnt = {
        "rows_used": values.of(plan.data.row_flow).rows_used,
        "budget": plain({"m": budget.m, "allowed": budget.allowed, "parameters": budget.parameters}),
        "design": plain(values.of(plan.design.forms)),
        "reduction": values.of(plan.lock.grouping),
        "spent": values.of(plan.lock.spending),
    }
    return data, learnt, missing


def _account(path: Path, entries: list[Entry], entry: Entry, absent: list[str]) -> str:
    if not entries:
        lines = [f"Locked the plan in {path}. Commit it, or deposit it, before you run the study."]
    elif entry["amendments"]:
        lines = [f"Recorded {count(len(entry['amendments']), 'amendment')} in {path}:"]
        lines += [f"  {line}" for line in differences(entries, entry) or ["No change to the plan or the data."]]
    else:
        lines = [f"Recorded the data in {path}. The plan is as it was locked."]
    if absent:
        lines.append(f"Not there yet: {listing(absent)}. Lock again when the data arrive, to record their hash.")
    return "\n".join(lines)
