"""The lock: a record of plans that only grows, and how a study stands against it."""

import json
from collections import Counter
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import yaml

from pipeline.engine.formats import digest, refuse_newer
from pipeline.errors import InputError, PlanRefusedError, listing
from pipeline.provenance.differences import data_differences, plan_differences

LOCK_VERSION = 1
Entry = dict[str, Any]
"""One locking: its `plan`, `data`, the `amendments` that it records and, with data, what was `learnt`."""

_HEADER = "# Written by `prespec lock`, which only adds to it. Commit it with the spec, and do not edit it.\n"
_RESTORE = "Restore it from version control."


def lock_path(spec: Path) -> Path:
    return spec.with_suffix(".lock")


def read_lock(path: Path | None) -> list[Entry]:
    if path is None or not path.exists():
        return []
    try:
        entries = list(yaml.safe_load_all(path.read_bytes()))
    except (OSError, ValueError, yaml.YAMLError, RecursionError):
        entries = []
    for entry in entries:
        refuse_newer(entry, LOCK_VERSION, path.name)
    if not entries or not all(isinstance(entry, dict) and "sha256" in entry for entry in entries):
        raise InputError.at(path.name, "This cannot be read as a lock.", _RESTORE)
    for index, entry in enumerate(entries):
        if entry["sha256"] != _seal(entry, entries[:index]):
            cause = f"Entry {index + 1} does not match its hash, so the record was edited after it was written."
            raise PlanRefusedError.at(path.name, cause, f"{_RESTORE} To change the plan, add to `amendments`.")
    return entries


def _seal(entry: Entry, earlier: Sequence[Entry]) -> str:
    """A hash of an entry and of those before it."""
    content = {key: value for key, value in entry.items() if key != "sha256"}
    try:
        return digest(json.dumps([earlier[-1]["sha256"] if earlier else None, content], sort_keys=True).encode())
    except (TypeError, ValueError):
        return ""


def entry_text(entry: Entry, earlier: Sequence[Entry]) -> bytes:
    """What to add to the file."""
    # Going through JSON leaves no object shared, which YAML would write as an alias.
    entry = json.loads(json.dumps({"format": LOCK_VERSION} | entry))
    entry["sha256"] = _seal(entry, earlier)
    text = yaml.safe_dump(entry, sort_keys=False, allow_unicode=True, explicit_start=True, width=120)
    return (text if earlier else _HEADER + text).encode()


def new_amendments(entries: Sequence[Entry], amendments: Sequence[Mapping[str, str]]) -> list[dict[str, str]]:
    """Those that no entry records. Rewording a recorded one must not make it new, so each must still be there."""

    def tally(some: Sequence[Mapping[str, str]]) -> Counter[tuple[str, str]]:
        return Counter((one["date"], " ".join(one["reason"].split())) for one in some)

    written, recorded = tally(amendments), tally([one for entry in entries for one in entry["amendments"]])
    if lost := recorded - written:
        listed = "".join(f"\n    {date}: {reason}" for date, reason in lost)
        cause = f"The lock records amendments that the spec no longer has:{listed}"
        raise PlanRefusedError.at(("amendments",), cause, "Put them back as they were, and add new ones after them.")
    return [{"date": date, "reason": reason} for date, reason in (written - recorded).elements()]


def differences(history: Sequence[Entry], now: Entry, *, since_first: bool = False) -> list[str]:
    """From the last entry, or from the first. A file is compared with the nearest entry that had its hash."""
    ordered = history[::-1] if since_first else history
    data = {name: facts for entry in ordered for name, facts in entry["data"].items()}
    found = [*plan_differences(ordered[-1]["plan"], now["plan"]), *data_differences(data, now["data"])]
    return found or _regrouped(ordered[-1], now)


def _regrouped(earlier: Entry, now: Entry) -> list[str]:
    """The predictors' order is no part of the plan, yet it numbers clusters and breaks ties in a reduction."""
    before, after = (entry.get("learnt", {}).get("reduction") for entry in (earlier, now))
    if before is None or after is None:
        return []
    return [
        f"{name}, with the predictors in this order: {listing(before.get(name, ['nothing']))} → "
        f"{listing(after.get(name, ['nothing']))}"
        for name in sorted(before.keys() | after.keys())
        if before.get(name) != after.get(name)
    ]


def unrecorded(entries: Sequence[Entry], now: Entry) -> list[str]:
    """The data whose hash no entry has."""
    return [name for name in now["data"] if not any(name in entry["data"] for entry in entries)]


def standing(entries: Sequence[Entry], now: Entry) -> dict[str, Any]:
    """What results.json says under `plan`. `now` is the study as an entry, with the amendments not yet recorded."""
    if not entries:
        return {"status": "unlocked", "declared": now["amendments"], "changes": [], "differences": []}
    if (changed := differences(entries, now)) and not now["amendments"]:
        raise PlanRefusedError.at(
            ("amendments",),
            "The study has changed since its plan was locked, and no new amendment says why:\n"
            + "".join(f"\n    {line}" for line in changed)
            + "\n",
            "Undo the changes, or add `{date: YYYY-MM-DD, reason: ...}` to `amendments` and run `prespec lock` again.",
        )
    changes = [
        {"amendments": state["amendments"], "differences": differences(entries[:count], state)}
        for count, state in enumerate([*entries[1:], now], 1)
        if state["amendments"]
    ]
    first = entries[0]
    return {
        "status": "amended" if changes else "locked",
        "locked": {"date": first["date"], "sha256": first["sha256"], "with_data": "learnt" in first},
        "declared": first["amendments"],
        "unrecorded": unrecorded(entries, now),
        "changes": changes,
        "differences": differences(entries, now, since_first=True),
    }
