"""Phrases that say what a study did."""

from typing import Any

from pipeline.design.matrix import Design
from pipeline.design.terms import term_name
from pipeline.report.labels import Labels
from pipeline.report.listing import written_keys
from pipeline.report.numbers import series, value
from pipeline.spec.study import StudySpec
from pipeline.steps.reduction.chain import step_names
from pipeline.study.execute import Run

_CRITERIA = {"aic": "AIC", "bic": "BIC", "p": "p-value", "adj_r2": "adjusted R²", "cp": "Mallows' Cp"}
_PENALTIES = {"ridge": "ridge regression", "lasso": "the lasso", "elastic_net": "the elastic net", "firth": "Firth"}
_REDUCTIONS = {
    "redundancy": "redundancy analysis",
    "cluster": "variable clustering",
    "oblique_cluster": "oblique component clustering",
    "pca": "principal components",
    "sparse_pca": "sparse principal components",
    "transform": "optimal one-column transformations",
    "score": "summary scores",
    "drop": "dropping predictors on subject grounds",
}


def method_name(spec: StudySpec, name: str) -> str:
    model = spec.models[name]
    if model.choose:
        return f"choice by {_CRITERIA[model.choose.by]}"
    if model.penalty:
        return _PENALTIES[model.penalty.method]
    if model.select:
        search = "best subsets" if model.select.method == "subsets" else f"{model.select.method} selection"
        return f"{search} by {_CRITERIA[model.select.criterion]}"
    return "shrunk" if model.shrink else "prespecified"


def reduction_names(run: Run) -> list[str]:
    """Of the steps that changed the predictors, and did not only report."""
    changed = {step.name for step in run.values["reduction"].steps if step.removed or step.scores}
    steps = zip(step_names(run.spec.reduction), run.spec.reduction, strict=True)
    return list(dict.fromkeys(_REDUCTIONS[step.method] for name, step in steps if name in changed))


def repeated(run: Run) -> list[str]:
    """What validation does again in each resample, for the primary model."""
    spec, model = run.spec, run.spec.models[run.spec.primary_model]
    parts = spec.candidates(spec.primary_model).values()
    relearns = spec.validation.relearn_design
    done = {
        "imputation": uses_imputed(run),
        "reduction": relearns and reduction_names(run),
        "knot placement": relearns and any(isinstance(form.knots, int) for form in spec.predictors.values()),
        "selection": any(part.select for part in parts),
        "tuning": model.penalty and model.penalty.tuned,
        "choice among candidates": model.choose,
        "shrinkage": model.shrink,
        "fitting": True,
    }
    return [step for step, ran in done.items() if ran]


def imputations(run: Run) -> int:
    """How many were made; 0 where no cell was missing."""
    return int(run.results.get("missing", {}).get("imputations", 0))


def _designs(run: Run) -> list[Design]:
    """Of the primary model, or of each that it chose among."""
    return [run.values[f"design:{name}"] for name in run.spec.candidates(run.spec.primary_model)]


def uses_imputed(run: Run) -> bool:
    """Whether an imputed value can reach the primary model."""
    needed = run.values["reduction"].inputs_of(name for design in _designs(run) for name in design.encodings)
    return bool(imputations(run)) and bool(run.values["predictors"].frame[needed].isna().any(axis=None))


def interactions(run: Run, labels: Labels) -> list[str]:
    """Those that were candidates, kept or not."""
    terms = (term_name(term) for design in _designs(run) for term in design.terms if len(term) > 1)
    return list(dict.fromkeys(map(labels.name, terms)))


def predictor_shapes(run: Run, labels: Labels) -> dict[str, list[str]]:
    """The primary model's candidate predictors, under a phrase for their form."""
    shapes: dict[str, list[str]] = {}
    for name, encoding in (one for design in _designs(run) for one in design.encodings.items()):
        if encoding.levels:
            shape = "as categorical"
        elif encoding.knots:
            shape = f"by a restricted cubic spline with knots at {series([value(knot) for knot in encoding.knots])}"
        else:
            shape = f"by a polynomial of degree {encoding.degree}" if encoding.degree > 1 else "linearly"
        scale = {None: "", "log": ", on the log scale", "sqrt": ", on the square-root scale"}[encoding.transform]
        shapes.setdefault(shape + scale, []).append(labels.name(name))
    return {shape: list(dict.fromkeys(names)) for shape, names in shapes.items()}


def variant_changes(spec: StudySpec, name: str) -> str:
    def said(setting: Any) -> str:
        if isinstance(setting, dict):
            return "; ".join(f"{key}: {said(item)}" for key, item in setting.items())
        return ", ".join(map(said, setting)) if isinstance(setting, list) else str(setting)

    return said(written_keys(spec.sensitivity[name]))
