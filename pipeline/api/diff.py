"""Compare two saved reports."""

from pathlib import Path
from typing import Any

from pipeline.api.saved import RESULTS, read_folder, read_revision, well_formed
from pipeline.errors import InputError
from pipeline.provenance.manifest import parse_json
from pipeline.report.changes import by_topic, input_changes, result_changes


def diff_reports(a: str, b: str) -> tuple[bool, str]:
    """Whether the plan, the data or the results differ, and how. One of the two may be a git revision."""
    folders = [Path(side) for side in (a, b) if Path(side).is_dir()]
    if not folders:
        raise InputError.at(
            f"{a} and {b}", "Neither is a folder.", "Give two report folders, or one and a git revision."
        )

    def read(side: str) -> tuple[Any, Any]:
        manifest, files = read_folder(Path(side)) if Path(side) in folders else read_revision(side, folders[0])
        results = parse_json(files[RESULTS])
        with well_formed(side):
            if manifest is None or results is None:
                raise ValueError
        return manifest, results

    (old_manifest, old_results), (new_manifest, new_results) = read(a), read(b)
    with well_formed(f"{a} or {b}"):
        inputs, results = input_changes(old_manifest, new_manifest), result_changes(old_results, new_results)
    lines = by_topic({"Plan": inputs.pop("Plan"), "Data": inputs.pop("Data"), "Results": results})
    return bool(lines), "\n".join([*(lines or ["No difference in plan, data or results."]), *by_topic(inputs)])
