"""LEGACY: the context of the sections that have no builder yet."""

from collections.abc import Callable
from importlib import import_module
from typing import Any

from pipeline.engine.serialise import plain
from pipeline.report import findings, wording
from pipeline.report.gallery import Gallery, Plot
from pipeline.report.labels import Labels
from pipeline.study.execute import Run

# Figures are drawn for this many models, the primary first. The others get their tables.
MAX_DRAWN = 4


def _bound(function: Callable[..., Any], *first: Any) -> Callable[..., Any]:
    # Unlike a partial, a closure does not show a template what it holds.
    return lambda *rest: function(*first, *rest)


def _detail(run: Run, step: str) -> Any:
    return _data_only(plain(run.values[step]))


def _data_only(value: Any) -> Any:
    if isinstance(value, dict):
        return {key: _data_only(item) for key, item in value.items()}
    if isinstance(value, list):
        return list(map(_data_only, value))
    return value if isinstance(value, str | int | float) else None


def _figure(run: Run, labels: Labels, gallery: Gallery, function: str, *arguments: str) -> Any:
    module, name = function.split(".")
    draw = getattr(import_module(f"pipeline.report.figures.{module}"), name)
    return gallery.draw(Plot("-".join([module, name, *arguments]), "", lambda: draw(run, labels, *arguments)))


def _late(module: str, name: str, *first: Any) -> Callable[..., Any]:
    return lambda *rest: getattr(import_module(f"pipeline.report.{module}"), name)(*first, *rest)


def section_context(run: Run, labels: Labels, gallery: Gallery) -> dict[str, Any]:
    context = {
        "spec": plain(run.spec),
        "r": plain(run.results),
        "primary": run.spec.primary_model,
        "labels": labels,
        "figure": _bound(_figure, run, labels, gallery),
        "detail": _bound(_detail, run),
    }
    if "models" not in run.results:
        return context
    return context | {
        "provenance": plain(run.provenance(run.steps.results)),
        "max_drawn": MAX_DRAWN,
        "is_finding": _bound(findings.is_finding, run),
        "leading_validation": findings.leading_validation(run),
        "leading_metric": findings.leading_metric,
        "chi2_shares": findings.chi2_shares,
        "variant_effects": _late("findings", "variant_effects", run, labels),
        "variant_changes": _late("wording", "variant_changes", run.spec),
        "method_name": _bound(wording.method_name, run.spec),
        "reduction_names": wording.reduction_names(run),
        "repeated": wording.repeated(run),
        "imputations": wording.imputations(run),
        "uses_imputed": wording.uses_imputed(run),
        "interactions": wording.interactions(run, labels),
        "predictor_shapes": _bound(wording.predictor_shapes, run, labels),
    }
