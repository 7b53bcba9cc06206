"""Recompute a report, and compare it with the one that was saved."""

from collections.abc import Callable, Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any

from pipeline.api.saved import read_folder, well_formed
from pipeline.api.study import default_folder, json_files, output_files, with_manifest
from pipeline.engine.formats import digest, with_newlines
from pipeline.errors import InputError
from pipeline.provenance.manifest import MANIFEST, RESULTS, parse_json
from pipeline.report.differences.changes import beyond_rounding, by_topic, input_changes, result_changes
from pipeline.report.differences.files import file_difference, tolerance_for
from pipeline.report.differences.likeness import Tolerance, same_figure
from pipeline.report.numbers import count
from pipeline.spec.load import load_file
from pipeline.study.execute import Settings, execute


def verify_report(
    spec: Path, out: Path | None, *, json_only: bool = False, on_step: Callable[[str], None] | None = None
) -> tuple[bool, str]:
    """Whether the saved report differs from a fresh one by more than rounding, and an account of it.

    With `json_only` nothing is rendered, and the saved pages and figures are only checked against their hashes.
    """
    source, folder = load_file(spec), out or default_folder(spec)
    before, saved = read_folder(folder)
    if before is None:
        return True, f"Different: {folder / MANIFEST} is missing or damaged, so the files there cannot be checked."
    run = execute(source, Settings(on_step=on_step))
    rendered = {name: content for name, content in saved.items() if content and not name.endswith(".json")}
    files = with_manifest(run, json_files(run) | rendered) if json_only else output_files(run)
    fresh = {name: with_newlines(content) for name, content in files.items()}
    if saved == fresh:
        compared = f"the {len(fresh) - len(rendered)} JSON files" if json_only else f"all {len(fresh)} files"
        return False, f"Identical: {compared} in {folder} are what {spec.name} gives."

    now = parse_json(fresh[MANIFEST])
    changes: dict[str, list[str]] = {}
    # A manifest that was edited out of shape is named below, as a file that differs.
    with suppress(InputError), well_formed(MANIFEST):
        changes = input_changes(before, now)
    tolerance = tolerance_for(saved, fresh, before["versions"] if changes else {}, now["versions"])

    edited = [name for name, sha256 in before["outputs"].items() if digest(saved[name] or b"") != sha256]
    differences = {}
    for name in dict.fromkeys([*fresh, *saved]):
        difference = file_difference(name, saved, fresh, tolerance)
        if name in edited and saved[name] is not None:
            difference = "changed since Prespec wrote it" + (f"; {difference}" if difference else "")
        if difference:
            differences[name] = difference
    if not differences:
        return False, _within_rounding(folder, saved, fresh, changes, tolerance)

    results: list[str] = []
    with suppress(InputError), well_formed(RESULTS):
        results = result_changes(parse_json(saved[RESULTS]), parse_json(fresh[RESULTS]))
    lines = [
        f"{name}: {difference}"
        for name, difference in sorted(differences.items(), key=lambda item: item[0].endswith(".svg"))
    ]
    causes = _causes(changes, results, edited=bool(edited), explained=differences.keys() <= set(edited))
    if _only_adds(parse_json(saved[RESULTS]), parse_json(fresh[RESULTS])):
        causes.append(f"Every value in the saved {RESULTS} was reproduced. It lacks others that Prespec now gives.")
    topics = {"Likely cause": causes, **changes, "Results, saved → recomputed": results, "Files": lines}
    return True, "\n".join([f"Different: {folder} is not what {spec.name} gives.", *by_topic(topics)])


def _only_adds(saved: Any, fresh: Any) -> bool:
    """Whether the results differ, and only by keys or cautions that the saved ones lack."""
    differences = list(beyond_rounding(saved, fresh)) if isinstance(saved, dict) and "models" in saved else []
    return bool(differences) and all(
        old is None or (path == ("cautions",) and isinstance(old, list) and all(caution in new for caution in old))
        for path, old, new in differences
    )


def _within_rounding(
    folder: Path,
    saved: Mapping[str, bytes | None],
    fresh: Mapping[str, bytes],
    changes: Mapping[str, list[str]],
    tolerance: Tolerance,
) -> str:
    differing = sum(saved[name] != content for name, content in fresh.items())
    cause = "with other versions of the software" if changes.get("Software") else "on another machine"
    lines = [
        f"Equal within rounding: the bytes of {count(differing, 'file')} in {folder} differ, and the numbers agree.",
        f"Likely cause: it was made {cause}.",
        *by_topic(changes),
    ]
    if tolerance.drawing:
        lines.append("Figures can be drawn differently there, so they were held only to their hashes in the manifest.")
        drawn = {name: (saved[name] or b"").decode(errors="replace") for name in fresh if name.endswith(".svg")}
        redrawn = [name for name, svg in drawn.items() if not same_figure(svg, fresh[name].decode())]
        lines += by_topic({"Drawn differently here": redrawn})
    return "\n".join(lines)


def _causes(changes: Mapping[str, list[str]], results: list[str], *, edited: bool, explained: bool) -> list[str]:
    causes = ["A file was edited or removed after the run. Restore it, or run the study again."] if edited else []
    inputs = {"Plan": "The plan in the spec has", "Data": "The data have", "Wording": "The spec's wording has"}
    stale = [f"{what} changed since the run. Run the study again." for key, what in inputs.items() if changes.get(key)]
    if not stale and any(line.startswith("plan: ") for line in results):
        stale.append("The lock has changed since the run. Run the study again.")
    if stale or explained:
        return causes + stale
    if changes.get("Software"):
        return [*causes, "Other versions of the software. Install those in the manifest, or run the study again."]
    return [*causes, "The lock, a template or Prespec's code changed, or the manifest was edited to match a file."]
