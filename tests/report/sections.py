"""The text of one section of a report or a plan."""

from pipeline.report.render import render

MARKDOWN = {"formats": ["markdown"]}


def section_text(run, *sections, plan=False):
    """As Markdown without its escapes. The study must ask for that format."""
    results = run.value(run.steps.previewed) if plan else run.record
    return render(run, results, sections=sections)["report.md"].decode().replace("\\", "")
