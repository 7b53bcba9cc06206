"""Freeze a study's plan."""

import datetime
from pathlib import Path
from typing import Any

from pipeline.errors import listing
from pipeline.report.numbers import count
from pipeline.spec.load import Source, load_file
from pipeline.study.execute import Settings, checks, execute
from pipeline.study.keys import file_read_by
from pipeline.study.lock import Entry, differences, entry_text, lock_path, read_lock, standing, unrecorded
from pipeline.study.nodes import study_graph
from pipeline.study.nodes.lock import as_entry, is_table, resamples_file, sources
from pipeline.study.outputs import exclusive, write_durably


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
    graph, resamples = study_graph(source), resamples_file(source)
    files = {name: file_read_by(node) for name, node in graph.nodes.items() if is_table(name)}
    absent = {name: file for name, file in (files | {"resamples": resamples}).items() if file and not file.exists()}
    wanted = [*checks(graph), *files, "spending", "grouping"]
    able = [name for name in wanted if not any(node.name in absent for node in graph.order([name], ["sources"]))]
    present = [name for name in files if name in able]
    tables = execute(source, Settings(), lambda _: present).values
    data = sources({name: tables[name] for name in present}, resamples=None if "resamples" in absent else resamples)
    missing = list(dict.fromkeys(file.name for file in absent.values()))
    if "table" in absent:
        return data, None, missing
    given = {name: tables[name] for name in present} | {"sources": data}
    run = execute(source, Settings(), lambda _: able, given)
    learnt = {
        "rows_used": run.results["data"]["rows_used"],
        "budget": {key: run.results["budget"][key] for key in ("m", "allowed", "parameters")},
        "design": run.results["design"],
        "reduction": run.values["grouping"],
        "spent": run.values["spending"],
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
