"""Whatever a reviewer would object to. It is part of the first screen."""

from pipeline.report.context import ReportContext
from pipeline.report.importance import gravest_first
from pipeline.study.results import Results


def build(report: ReportContext[Results]) -> list[str]:
    return gravest_first(report.results.cautions)
