"""Marks a finished document as a rehearsal, where no section's template can undo it."""

from collections.abc import Iterable, Iterator
from dataclasses import replace

from pipeline.report.document import Block, Bullets, Display, Document, Facts, Heading, Paragraph, Span, Text
from pipeline.study.results import Rehearsal

STAMP = "REHEARSAL: SIMULATED OUTCOMES"
_MARK = (Span("[Rehearsal]", "strong"), Span(" "))
_REMINDER = Paragraph((Span("Rehearsal: the outcomes are simulated.", "strong"),), "small")
_PREDICTORS = {
    "own": "The predictors are the study's own.",
    "pilot": "The study has no data yet, so its rows were drawn from the pilot table.",
    "stated": "The study has no data yet, so its predictors were simulated too, from the stated distributions.",
}
_NOTES = (
    "Unless it is assumed otherwise, an exposure has no effect and the other predictors have a moderate one. "
    "No model file is written, and the hashes of data leave the outcomes out."
)


def marked(document: Document, rehearsal: Rehearsal) -> Document:
    """Each paragraph of the manuscript and each caption is marked too, since it may be copied alone."""
    return Document(
        f"Rehearsal: {document.title}",
        (*_notice(rehearsal), *_with_marks(document.first_screen, in_prose=False)),
        tuple(_with_marks(document.preface, in_prose=False)),
        tuple(_with_marks(document.main, in_prose=True)),
        tuple(_with_marks(document.supplement, in_prose=False)),
    )


def _notice(rehearsal: Rehearsal) -> Iterator[Block]:
    def by_key(entries: dict[str, str]) -> Text:
        lines = [(Span(" ", "break"), Span(key, "code"), Span(f": {text}")) for key, text in entries.items()]
        return sum(lines, ())[1:]

    yield Paragraph((Span(rehearsal.notice, "strong"), Span(f" {_PREDICTORS[rehearsal.predictors]} {_NOTES}")), "note")
    lists = {"Simulated": rehearsal.simulated, "Not rehearsed": rehearsal.not_rehearsed}
    yield Facts(tuple((name, by_key(entries)) for name, entries in lists.items() if entries))


def _with_marks(blocks: Iterable[Block], *, in_prose: bool) -> Iterator[Block]:
    is_references = False
    for block in blocks:
        # The works that are cited are real.
        if isinstance(block, Heading) and block.level == 2:
            is_references = block.section == "references"
            yield from (block,) if is_references else (block, _REMINDER)
        elif isinstance(block, Display):
            yield replace(block, caption=(*_MARK, *block.caption))
        elif isinstance(block, Paragraph) and in_prose and not is_references:
            yield replace(block, text=(*_MARK, *block.text))
        elif isinstance(block, Bullets) and in_prose and not is_references:
            yield Bullets(tuple((*_MARK, *item) for item in block.items))
        else:
            yield block
