"""One set of sections to HTML and to Markdown."""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

from jinja2 import BaseLoader, StrictUndefined, Undefined, pass_context
from jinja2.sandbox import SandboxedEnvironment
from markupsafe import Markup

from pipeline.report import escaping, numbers, templates
from pipeline.report.context import section_context
from pipeline.report.gallery import Gallery
from pipeline.report.labels import Labels
from pipeline.report.overrides import overrides
from pipeline.report.sections import REPORT
from pipeline.study.execute import Run

_SUFFIXES = {"html": "html", "markdown": "md"}
_NUMERIC = re.compile(r"(?:[<>−–]|-?\d)[^*]*|")


@dataclass
class Page:
    """What the `ui` macros keep count of while one format is rendered."""

    format: str = "html"
    contents: list[tuple[int, str, str]] = field(default_factory=list)
    seen: Counter[str] = field(default_factory=Counter)

    def anchor(self, level: int, text: str) -> str:
        """Enter a heading in the contents, and give the anchor that GitHub gives it."""
        slug = re.sub(r"[^\w\- ]", "", " ".join(text.lower().split())).replace(" ", "-")
        repeat = self.number(f"#{slug}") - 1
        anchor = f"{slug}-{repeat}" if repeat else slug
        self.contents.append((level, text, anchor))
        return anchor

    def number(self, kind: str) -> int:
        self.seen[kind] += 1
        return self.seen[kind]


def _numeric_columns(rows: Sequence[Sequence[Any]], width: int) -> list[bool]:
    return [bool(j) and all(_NUMERIC.fullmatch(str(row[j])) for row in rows if j < len(row)) for j in range(width)]


def _environment(page: Page, loader: BaseLoader) -> SandboxedEnvironment:
    @pass_context
    def finalize(_context: Any, value: Any) -> Any:
        if page.format == "html" or isinstance(value, Markup | Undefined):
            return value
        return escaping.markdown_text(str(value))

    environment = SandboxedEnvironment(
        loader=loader,
        autoescape=True,
        optimized=False,  # Folding constants takes longer than it saves in a template that runs twice.
        undefined=StrictUndefined,
        finalize=finalize,
        trim_blocks=True,
        lstrip_blocks=True,
        extensions=["jinja2.ext.do"],
    )
    environment.filters |= numbers.FILTERS | escaping.FILTERS
    environment.globals |= {"page": page, "numeric_columns": _numeric_columns}
    return environment


def render(run: Run, stem: str = "report", sections: Sequence[str] = REPORT) -> dict[str, bytes]:
    """The files of a report, by their paths in its folder."""
    labels, page = Labels(run), Page()
    gallery = Gallery(run, labels, "figures" if stem == "report" else f"{stem}-figures")
    replaced = overrides(run.source)
    environment = _environment(page, templates.loader(replaced))
    context = section_context(run, labels, gallery)
    sections = [name for name in sections if f"{name}.j2" in replaced or templates.may_apply(name, run.results)]
    written = {}
    for page.format in dict.fromkeys(run.spec.report.formats):
        page.contents, page.seen = [], Counter()
        ui = environment.get_template(f"{page.format}/ui.j2").module
        with templates.blaming(list(replaced.values())):
            body = [Markup(environment.get_template(f"sections/{name}.j2").render(context, ui=ui)) for name in sections]
        text = environment.get_template(f"{page.format}/page.j2").render(context, body=body)
        written[f"{stem}.{_SUFFIXES[page.format]}"] = (re.sub(r"[ \t]*\n\s*\n", "\n\n", text).strip() + "\n").encode()
    if "markdown" in run.spec.report.formats:
        written |= {picture.path: picture.svg for picture in gallery.pictures.values() if picture}
    return written
