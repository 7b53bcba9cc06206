"""Where the order of a spec's keys can change a result, and so is part of the plan."""

from collections.abc import Iterator, Mapping
from typing import Any

from pipeline.errors import listing
from pipeline.provenance.plan import Plan
from pipeline.spec.globs import has_wildcard

KeyOrder = dict[str, list[str]]
"""The names in each mapping whose order can matter, by the mapping's path in the spec."""


def key_order(plan: Plan) -> KeyOrder:
    blocks = {"": plan} | {f"sensitivity.{name}.": variant for name, variant in plan.get("sensitivity", {}).items()}
    mappings = {"models": plan["models"]}
    for prefix, block in blocks.items():
        mappings[f"{prefix}predictors"] = block.get("predictors")
        # A glob takes derived columns in the order of their definitions.
        if any(map(has_wildcard, plan["predictors"])):
            mappings[f"{prefix}data.derive"] = _block(block, "data").get("derive")
    return {path: list(names) for path, names in mappings.items() if isinstance(names, Mapping) and len(names) > 1}


def reordered(before: KeyOrder, after: KeyOrder) -> dict[str, str]:
    """For each mapping whose names have changed places, the stretch that did, as in "a, b → b, a"."""
    changes = {}
    for path in sorted(before.keys() & after.keys()):
        shared = set(before[path]) & set(after[path])
        old, new = ([name for name in order[path] if name in shared] for order in (before, after))
        if moved := [place for place, name in enumerate(old) if name != new[place]]:
            stretch = slice(moved[0], moved[-1] + 1)
            changes[path] = f"{listing(old[stretch])} → {listing(new[stretch])}"
    return changes


def order_differences(before: KeyOrder, after: KeyOrder, plan: Plan, *, aliased: bool = False) -> list[str]:
    """Each new order that can change a result of this plan, with the reason."""
    return [
        f"order of {path}: {change} ({reason})"
        for path, change in reordered(before, after).items()
        if (reason := next(_reasons(path, plan, aliased), None))
    ]


def _reasons(path: str, plan: Plan, aliased: bool) -> Iterator[str]:
    blocks = [plan, *plan.get("sensitivity", {}).values()]
    if path == "models":
        # The imputation models take their interactions and splines from the candidates, in turn.
        blocks = [plan]
    if any(_block(block, "missing").get("method") == "impute" for block in blocks):
        yield "imputation follows this order"
    if path == "models":
        return
    if any(map(_follows_predictors, plan.get("reduction", ()))):
        yield "reduction numbers its scores and breaks ties in this order"
    for model in plan["models"].values():
        if "select" in model:
            yield "a search breaks ties in this order"
        if _block(model, "penalty").get("method") in ("lasso", "elastic_net"):
            yield "coordinate descent follows this order"
    if aliased:
        yield "it decides which aliased column is dropped"


def _follows_predictors(step: Mapping[str, Any]) -> bool:
    """A reduction step that lists its columns by name takes them in the order of that list."""
    return step["method"] != "drop" and any(map(has_wildcard, step.get("columns", ["*"])))


def _block(parent: Mapping[str, Any], key: str) -> Mapping[str, Any]:
    """Empty where the key is absent, or where a variant unsets it."""
    return block if isinstance(block := parent.get(key), Mapping) else {}
