"""Missing predictors, and how the imputations are combined."""

from typing import Literal, NamedTuple

from pipeline.report.methods.known import Known
from pipeline.report.methods.predictors import forms_in_use
from pipeline.report.methods.terms import model_terms
from pipeline.report.summaries.procedure import ImputationDetails, imputation_details, imputed_models
from pipeline.spec.models import ModelSpec
from pipeline.study.missingness import MissingPatterns
from pipeline.study.nodes.imputation import MIN_IMPUTATIONS
from pipeline.study.results import PreviewResults

Pooling = Literal["rubin", "stacked", "refitted", "selected", "averaged"]


class MissingMethods(NamedTuple):
    patterns: MissingPatterns | None
    """None if no predictor is missing, or if that is not known."""
    share: float
    complete: bool
    """Whether the data show that none is."""
    imputations: int | None
    fewest_imputations: int
    auxiliary: list[str]
    unmeasured: list[str]
    details: ImputationDetails | None
    """After a run."""
    may_draw_by_likelihood: bool
    pooling: dict[Pooling, list[str]]
    """The models that use imputed values or, in a plan, may."""
    unaffected: list[str]
    published_imputed: bool


def imputed_regressions(known: Known) -> list[str]:
    """Those that used imputed values or, in a plan, may."""
    if not known.results:
        return list(known.regressions) if known.spec.imputes else []
    reached = imputed_models(known.report)
    return [name for name in known.regressions if name in reached]


def _pooling(model: ModelSpec) -> Pooling:
    if model.has_lambda:
        return "stacked" if model.penalised else "refitted"
    return "selected" if model.select or model.choose else "averaged" if model.shrink else "rubin"


def missing_methods(known: Known) -> MissingMethods:
    spec, plan, results = known.spec, known.plan, known.results
    patterns = plan.missing if isinstance(plan, PreviewResults) else None
    imputed = None
    if results and results.missing:
        patterns, imputed = results.missing.patterns, results.missing.imputed
    patterns = patterns if patterns and patterns.incomplete_rows else None
    reached, pooling = imputed_regressions(known), dict[Pooling, list[str]]()
    for name in reached:
        pooling.setdefault(_pooling(spec.models[name]), []).append(name)
    published = (
        any(model.published.imputed_rows for model in results.published.values())
        if results
        else spec.imputes and spec.published_models
    )
    return MissingMethods(
        patterns=patterns,
        share=patterns.incomplete_rows / patterns.rows if patterns else 0,
        complete=not patterns and bool(results or isinstance(plan, PreviewResults)),
        imputations=imputed.imputations if imputed else spec.missing.imputations if spec.missing else None,
        fewest_imputations=MIN_IMPUTATIONS,
        auxiliary=list(map(known.name, spec.missing.auxiliary if spec.missing else ())),
        unmeasured=list(map(known.name, spec.missing.unmeasured if spec.missing else ())),
        details=imputation_details(known.report, imputed) if imputed else None,
        may_draw_by_likelihood=not results and bool(known.wording.rate_model or _has_nonlinear_terms(known)),
        pooling=pooling,
        unaffected=[name for name in known.regressions if name not in reached],
        published_imputed=bool(published),
    )


def _has_nonlinear_terms(known: Known) -> bool:
    models = [name for name, model in known.regressions.items() if not model.choose]
    return (
        any(form.knots or (form.degree or 1) > 1 for form in forms_in_use(known))
        or any(len(term) > 1 for name in models for term in model_terms(known, name).terms)
        or any(known.spelt(name) in known.declared for name in known.spec.data.derive)
    )
