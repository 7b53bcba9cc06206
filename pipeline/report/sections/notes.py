"""The author's notes."""

from pipeline.report.context import ReportContext
from pipeline.study.results import Results


def build(report: ReportContext[Results]) -> list[str] | None:
    return report.spec.notes.split("\n\n") if report.spec.notes else None
