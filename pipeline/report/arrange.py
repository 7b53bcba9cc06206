"""Puts the sections' blocks in a document's parts, numbers its tables and figures, and resolves references to them."""

import re
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from itertools import takewhile

from pipeline.frozen import frozen
from pipeline.report.compose import joined_lists
from pipeline.report.document import (
    Block,
    Bullets,
    Display,
    Document,
    Facts,
    Heading,
    Paragraph,
    Span,
    Table,
    Text,
    anchor_of,
)
from pipeline.report.sections import FIRST_SCREEN, MANUSCRIPT, PREFACE

MAX_OF_A_KIND = 5
"""The most built-in tables, and the most figures, in a main part."""
_MAX_OF_A_NAME = 3
_IN_MAIN = "main"
"""As the text of a reference, it keeps that to the main part."""
_OPENING = Span(" (")
_OPEN_TO_CITATION = re.compile(r"(?:\d%|(?:95% CI|IQR) [^()]*)\)$")


@frozen
class Section:
    blocks: Sequence[Block]
    by_user: Sequence[Block] = ()
    """Those of them that a user's template wrote."""


def arrange(title: str, sections: Mapping[str, Section], wanted: Sequence[str]) -> Document:
    """`wanted` names the main part's tables and figures, in order. Without a Results section there is no supplement."""
    blocks = {name: [_named(block, name) for block in section.blocks] for name, section in sections.items()}

    def take(names: Iterable[str]) -> list[Block]:
        return [block for name in names for block in blocks.pop(name, ())]

    first_screen = joined_lists(take(FIRST_SCREEN))
    if "results" not in sections:
        return _finished(Document(title, tuple(first_screen), (), tuple(take(sections)), ()), {})
    preface, text = take(PREFACE), {name: take([name]) for name in MANUSCRIPT}
    lifted = list(_lifted(blocks, sections, wanted))
    displays = [Heading(3 if text["results"] else 2, "Tables and figures"), *lifted] if lifted else []
    main = [block for name in MANUSCRIPT for block in (*text[name], *(displays if name == "results" else ()))]
    supplement, moved = _without(take(sections), lifted)
    return _finished(Document(title, tuple(first_screen), tuple(preface), tuple(main), tuple(supplement)), moved)


def _named(block: Block, section: str) -> Block:
    if isinstance(block, Heading):
        return replace(block, section=section)
    return replace(block, name=f"{section}.{block.name}") if isinstance(block, Display) else block


def _find(name: str, blocks: Iterable[Block]) -> list[Display]:
    """The first few tables or figures of this name or, given a section's name, that section's first."""
    displays = [block for block in blocks if isinstance(block, Display)]
    if "." in name:
        return [display for display in displays if display.name == name][:_MAX_OF_A_NAME]
    return [display for display in displays if display.name.partition(".")[0] == name][:1]


def _lifted(
    blocks: Mapping[str, list[Block]], sections: Mapping[str, Section], wanted: Sequence[str]
) -> Iterator[Block]:
    """What a user wrote for a section that feeds the main part goes there too, as it may replace what would have."""
    counts: Counter[str] = Counter()
    last = {name.partition(".")[0]: name for name in wanted}
    for name in wanted:
        if (section := name.partition(".")[0]) not in blocks:
            continue
        pairs = list(zip(blocks[section], sections[section].blocks, strict=True))
        by_user = [named for named, block in pairs if block in sections[section].by_user]
        for display in _find(name, (block for block in blocks[section] if block not in by_user)):
            if counts[display.kind] < MAX_OF_A_KIND:
                counts[display.kind] += 1
                yield display
        if last[section] == name:
            yield from (replace(b, level=max(b.level, 3)) if isinstance(b, Heading) else b for b in by_user)
            blocks[section][:] = [block for block in blocks[section] if block not in by_user]


def _without(blocks: Sequence[Block], lifted: Sequence[Block]) -> tuple[list[Block], dict[str, str]]:
    """The supplement, and for each heading that is left with nothing, the name of what stood first under it."""
    kept: list[Block] = []
    moved: dict[str, str] = {}

    def is_lifted(block: Block) -> bool:
        return any(block is other for other in lifted)

    for index, block in enumerate(blocks):
        if not isinstance(block, Heading):
            if not is_lifted(block):
                kept.append(block)
            continue
        after = blocks[index + 1 :]
        under = [other for other in _under(block, after) if not isinstance(other, Heading)]
        if under and all(map(is_lifted, under)):
            moved[anchor_of(block.text)] = next(other.name for other in under if isinstance(other, Display))
            continue
        kept.append(block)
        own = takewhile(lambda other: not isinstance(other, Heading), after)
        if names := [other.name for other in own if isinstance(other, Display) and is_lifted(other)]:
            pointer = (Span("See also the main report"), Span(_IN_MAIN, "reference", " ".join(names)), Span("."))
            kept.append(Paragraph(pointer, "small"))
    return kept, moved


def _under(heading: Heading, after: Iterable[Block]) -> Iterator[Block]:
    return takewhile(lambda block: not isinstance(block, Heading) or block.level > heading.level, after)


def _finished(document: Document, moved: Mapping[str, str]) -> Document:
    occurrences: Counter[str] = Counter()

    def placed(block: Block, prefix: str) -> Block:
        if isinstance(block, Heading):
            slug = anchor_of(block.text)
            occurrences[f"#{slug}"] += 1
            return replace(block, anchor=f"{slug}-{repeat}" if (repeat := occurrences[f"#{slug}"] - 1) else slug)
        if isinstance(block, Display):
            occurrences[prefix + block.kind] += 1
            return replace(block, number=f"{prefix}{occurrences[prefix + block.kind]}")
        return block

    # A paper's Table 1 must not be one that only the screen has.
    outside = "S" if document.supplement else ""
    parts = [
        [placed(block, prefix) for block in part]
        for part, prefix in zip(document.parts, (outside, outside, "", outside), strict=True)
    ]
    displays = [block for part in (parts[2], *parts[:2], parts[3]) for block in part if isinstance(block, Display)]

    def resolved(span: Span) -> Iterator[Span]:
        if span.style == "reference":
            among = parts[2] if span.text == _IN_MAIN else displays
            found = {display.label: display for name in span.anchor.split() for display in _find(name, among)}
            yield from _citation(list(found.values()))
        elif span.style == "link" and span.anchor in moved and not occurrences[f"#{span.anchor}"]:
            yield replace(span, anchor=_find(moved[span.anchor], displays)[0].anchor)
        else:
            yield span

    return Document(document.title, *(tuple(_with_spans(block, resolved) for block in part) for part in parts))


def _citation(displays: Sequence[Display]) -> Iterator[Span]:
    """As in " (Tables 2 and 3; Figure S1)"."""
    for index, kind in enumerate(dict.fromkeys(display.kind for display in displays)):
        of_kind = (display for display in displays if display.kind == kind)
        first, *others = sorted(of_kind, key=lambda display: ("S" in display.number, int(display.number.lstrip("S"))))
        yield Span("; ") if index else _OPENING
        yield Span(f"{kind.capitalize()}s {first.number}" if others else first.label, "link", first.anchor)
        for display in others:
            yield from (Span(" and " if display is others[-1] else ", "), Span(display.number, "link", display.anchor))
    if displays:
        yield Span(")")


def _with_spans(block: Block, change: Callable[[Span], Iterable[Span]]) -> Block:
    def changed(text: Text) -> Text:
        spans: list[Span] = []
        for new in (new for span in text for new in change(span)):
            # As in "(95% CI 1.1 to 1.3; Table 2)", where a second pair of parentheses would follow the first.
            if new is _OPENING and spans and _OPEN_TO_CITATION.search(spans[-1].text):
                spans[-1] = replace(spans[-1], text=f"{spans[-1].text[:-1]}; ")
            else:
                spans.append(new)
        return tuple(spans)

    if isinstance(block, Paragraph):
        return replace(block, text=changed(block.text))
    if isinstance(block, Bullets):
        return Bullets(tuple(map(changed, block.items)))
    if isinstance(block, Facts):
        return Facts(tuple((name, changed(text)) for name, text in block.items))
    if isinstance(block, Table):
        block = replace(block, rows=tuple(tuple(map(changed, row)) for row in block.rows))
    return replace(block, caption=changed(block.caption)) if isinstance(block, Display) else block
