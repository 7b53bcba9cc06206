"""What differs between two plans, or two sets of data, in the study's terms."""

from collections.abc import Iterator, Mapping
from typing import Any

from pipeline.errors import listing

Path = tuple[str, ...]
_ENTRIES: dict[Path, str] = {
    ("predictors",): "predictor",
    ("models",): "model",
    ("reduction",): "reduction step",
    ("sensitivity",): "sensitivity analysis",
    ("validation", "external"): "external validation",
    ("data", "derive"): "derived column",
}
_SHAPE = ("type", "knots", "degree")


def unequal(a: Any, b: Any, path: Path = ()) -> Iterator[tuple[Path, Any, Any]]:
    """Where two nests of mappings part, with each one's value there. None stands for a key that is absent."""
    if isinstance(a, Mapping) and isinstance(b, Mapping):
        for key in {**a, **b}:
            yield from unequal(a.get(key), b.get(key), (*path, key))
    elif a != b:
        yield path, a, b


def plan_differences(before: Mapping[str, Any], after: Mapping[str, Any]) -> list[str]:
    """As in "age: 4 knots → 5". They are sorted, since the order of a spec's keys means nothing."""
    found = sorted(unequal(_by_entry(before), _by_entry(after)), key=lambda difference: difference[0])
    lines = [_sentence(*difference) for difference in found]
    steps = [[step["name"] for step in plan.get("reduction", ())] for plan in (before, after)]
    if [name for name in steps[0] if name in steps[1]] != [name for name in steps[1] if name in steps[0]]:
        lines.append(f"order of reduction: {shown(steps[0])} → {shown(steps[1])}")
    return lines


def _by_entry(plan: Mapping[str, Any]) -> dict[str, Any]:
    """With each named entry under its name, so that one is said to be added or changed, not its whole list."""
    predictors = {
        name: {"shape": _shape(form)} | {key: value for key, value in form.items() if key not in _SHAPE}
        for name, form in plan["predictors"].items()
    }
    return {
        **plan,
        "predictors": predictors,
        "reduction": {step["name"]: step for step in plan.get("reduction", ())},
        "sensitivity": plan.get("sensitivity", {}),
        "data": {"derive": {}} | plan["data"],
        "validation": {"external": {}} | plan["validation"],
    }


def _shape(form: Mapping[str, Any]) -> str:
    if knots := form.get("knots"):
        return f"knots at {shown(knots)}" if isinstance(knots, list) else f"{knots} knots"
    return f"degree {form['degree']}" if "degree" in form else form["type"]


def _sentence(path: Path, old: Any, new: Any) -> str:
    if path[:-1] in _ENTRIES and None in (old, new):
        entry = new if old is None else old
        if path[0] == "predictors":
            entry = ", ".join(value if key == "shape" else f"{key}: {shown(value)}" for key, value in entry.items())
        elif isinstance(entry, Mapping):
            entry = shown(entry)[1:-1]
        said = f"{_ENTRIES[path[:-1]]} {path[-1]}: {'added' if old is None else 'removed'}"
        return f"{said} ({entry})" if entry else said
    if path[0] == "predictors" and path[2:] == ("shape",):
        return f"{path[1]}: {old} → {new.removesuffix(' knots') if old.endswith(' knots') else new}"
    if path[0] == "predictors":
        subject = " ".join(path[1:])
    elif path[:1] in _ENTRIES and path[2:]:
        subject = f"{_ENTRIES[path[:1]]} {path[1]}, {'.'.join(path[2:])}"
    else:
        subject = ".".join(path)
    return f"{subject}: {shown(old)} → {shown(new)}"


def shown(value: Any) -> str:
    """As a spec would write it on one line."""
    if isinstance(value, Mapping):
        return "{" + ", ".join(f"{key}: {shown(value[key])}" for key in sorted(value)) + "}"
    if isinstance(value, list):
        return "[" + ", ".join(map(shown, value)) + "]"
    if isinstance(value, float):
        return repr(value).removesuffix(".0")
    return str(value).lower() if value is None or isinstance(value, bool) else str(value)


def data_differences(before: Mapping[str, Any], after: Mapping[str, Any]) -> list[str]:
    """Of the files that both know. One that comes or goes shows in the plan, or did not exist yet."""
    lines = []
    for name in sorted(before.keys() & after.keys()):
        old, new = before[name], after[name]
        if old["sha256"] != new["sha256"]:
            said = [f"{old['rows']:,} rows → {new['rows']:,}"] if old.get("rows") != new.get("rows") else []
            said += _column_changes(old["columns"], new["columns"], not said) if "columns" in old.keys() & new else []
            said.append(f"SHA-256 {old['sha256'][:12]} → {new['sha256'][:12]}")
            lines.append(f"{name} changed: {'; '.join(said)}")
    return lines


def _column_changes(old: Mapping[str, str], new: Mapping[str, str], same_rows: bool) -> list[str]:
    groups = {
        "columns added:": [name for name in new if name not in old],
        "columns removed:": [name for name in old if name not in new],
        "values differ in": [name for name in new if same_rows and old.get(name, new[name]) != new[name]],
    }
    return [f"{what} {listing(names)}" for what, names in groups.items() if names]
