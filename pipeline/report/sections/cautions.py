"""Whatever a reviewer would object to. It is part of the first screen."""

from pipeline.report.context import ReportContext
from pipeline.study.results import Results


def build(report: ReportContext[Results]) -> list[str]:
    return list(dict.fromkeys(caution.text for caution in report.results.cautions))
