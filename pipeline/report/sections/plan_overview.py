"""The plan's first screen."""

from pipeline.frozen import frozen
from pipeline.report.context import ReportContext
from pipeline.simulation.analysis_plan import PlanWithData
from pipeline.study.results import PreviewResults


@frozen
class PlanOverview:
    results: PlanWithData
    is_reduced: bool
    candidates: int
    published_inputs: int
    """Those that are no candidate."""


def published_inputs(report: ReportContext[PreviewResults]) -> int:
    return sum(not form.is_candidate for form in report.value(report.steps.plan.data.predictors).forms.values())


def build(report: ReportContext[PlanWithData]) -> PlanOverview:
    is_reduced, inputs = bool(report.value(report.steps.plan.reduction.chain).steps), published_inputs(report)
    return PlanOverview(report.results, is_reduced, len(report.results.predictors) - inputs, inputs)
