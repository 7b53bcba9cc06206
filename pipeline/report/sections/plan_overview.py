"""The plan's first screen."""

from pipeline.report.context import ReportContext
from pipeline.study.results import PreviewResults


def build(report: ReportContext[PreviewResults]) -> PreviewResults:
    return report.results
