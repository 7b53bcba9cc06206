"""What the primary model's procedure did, for the first screen and Methods alike."""

from pipeline.design.matrix import Design, model_forms
from pipeline.report.context import ReportContext
from pipeline.report.sections.missing import imputed_models
from pipeline.spec.model_kinds import model_kind
from pipeline.steps.reduction.methods import METHODS
from pipeline.study.results import Results


def candidate_designs(report: ReportContext[Results]) -> list[Design]:
    """Its design, or that of each model which it chose among."""
    return [report.value(step) for step in report.steps.primary.fit.designs.values()]


def reduction_methods(report: ReportContext[Results]) -> list[str]:
    """Of the steps that changed the predictors, and did not only report."""
    steps = report.value(report.steps.plan.reduction.chain).steps
    results = report.results.reduction or {}
    return list(
        dict.fromkeys(METHODS[results[step.name].method].title for step in steps if step.removed or step.scores)
    )


def repeated_steps(report: ReportContext[Results], *, outcome_blind: bool = True) -> list[str]:
    """What validation does again in each resample; without `outcome_blind`, only the steps that see the response."""
    relearns = outcome_blind and report.spec.validation.relearn_design
    spec, forms = report.spec, report.value(report.steps.plan.reduction.reduced).forms
    places_knots = any(
        isinstance(model_forms(name, model, forms)[predictor].knots, int)
        for (name, model), design in zip(
            spec.candidates(report.primary).items(), candidate_designs(report), strict=True
        )
        for predictor in design.encodings
    )
    before = {
        "imputation": report.primary in imputed_models(report),
        "reduction": relearns and reduction_methods(report),
        "knot placement": relearns and places_knots,
    }
    return [*(step for step, ran in before.items() if ran), *model_kind(spec.models, report.primary).repeated]
