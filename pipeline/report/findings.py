"""Which of the results a report puts forward, for its tables and figures alike."""

from collections.abc import Mapping
from typing import Any

from pipeline.report.labels import Labels
from pipeline.study.execute import Run

Result = Mapping[str, Any]

MAX_COMPARED = 12


def is_finding(run: Run, term: str) -> bool:
    """A study of an effect was designed for its exposure, and its other coefficients have no such meaning."""
    if run.spec.purpose != "effect":
        return True
    return any(run.results["design"].get(name, {}).get("role") == "exposure" for name in (term, *term.split(":")))


def leading_validation(run: Run) -> str | None:
    """The bootstrap is itself optimistic after heavy selection, so then cross-validation leads."""
    model = run.results["models"][run.spec.primary_model]
    doubtful = run.steps.models[run.spec.primary_model].fit.kind.data_driven or not run.results["budget"]["within"]
    for method in ("cross_validation", "bootstrap") if doubtful else ("bootstrap", "cross_validation"):
        if any(len(metric.keys() - {"apparent"}) for metric in model.get(method, {}).get("metrics", {}).values()):
            return method
    return None


def leading_metric(model: Result) -> str:
    validated = model.get("bootstrap", model.get("cross_validation", {})).get("metrics") or model["fit"]
    return next((name for name in ("c", "r2") if name in validated), next(iter(validated)))


def chi2_shares(model: Result) -> dict[str, float]:
    """Each predictor's overall χ², less its degrees of freedom, as a share of the sum. The largest is first."""
    tests = {name: chunk["overall"] for name, chunk in model.get("chunks", {}).items() if "overall" in chunk}
    excess = {
        name: max(test.get("statistic", 0) * (test["df"] if "denominator_df" in test else 1) - test["df"], 0)
        for name, test in tests.items()
    }
    total = sum(excess.values())
    return {name: excess[name] / total for name in sorted(excess, key=lambda name: -excess[name])} if total else {}


def variant_effects(run: Run, labels: Labels) -> dict[str, dict[str, tuple[Result, str]]]:
    """By contrast and then by variant ("" is the main analysis): the effect, and its scale."""
    main = run.results["models"][run.spec.primary_model] | {"exposure": run.results.get("exposure")}
    found: dict[str, dict[str, tuple[Result, str]]] = {}
    for name, one in {"": main, **run.results["sensitivity"]}.items():
        if one.get("exposure"):
            effects = {labels.exposure(effect): effect["adjusted"] for effect in one["exposure"]["effects"]}
        else:
            effects = {labels.effect(effect, one): effect for effect in list(one["effects"].values())[:MAX_COMPARED]}
        for contrast, effect in effects.items():
            found.setdefault(contrast, {})[name] = effect, one["effect_scale"]
    return found
