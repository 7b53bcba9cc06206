"""A report as data: headings, paragraphs, tables and figures. Each format has one writer of it."""

import base64
import re
from collections.abc import Iterable, Sequence
from functools import cached_property
from itertools import islice
from typing import ClassVar, Literal, TypeVar

from pipeline.frozen import frozen

T = TypeVar("T")


@frozen
class Span:
    text: str
    style: Literal["plain", "strong", "code", "link", "break", "reference"] = "plain"
    """A finished document has no reference: each has become links, such as "Table 2", or nothing."""
    anchor: str = ""
    """The heading, table or figure that a link leads to. For a reference, the names of tables and figures."""


Text = tuple[Span, ...]


@frozen
class Heading:
    kind: ClassVar = "heading"
    level: int
    text: str
    anchor: str = ""
    section: str = ""
    """The name of the section that wrote it."""


def anchor_of(heading: str) -> str:
    """The one that GitHub gives the first heading with this text."""
    return re.sub(r"[^\w\- ]", "", " ".join(heading.lower().split())).replace(" ", "-")


@frozen
class Paragraph:
    kind: ClassVar = "paragraph"
    text: Text
    style: Literal["body", "note", "small"] = "body"


@frozen
class Bullets:
    kind: ClassVar = "bullets"
    items: tuple[Text, ...]


@frozen
class Facts:
    """Names, each with a line of text."""

    kind: ClassVar = "facts"
    items: tuple[tuple[str, Text], ...]


@frozen
class Listing:
    kind: ClassVar = "listing"
    text: str
    language: str = ""


_NUMERIC = re.compile(r"(?:[<>−–]|-?\d)[^*]*|")
Cell = str | int | Span | Text


def text_of(cell: Cell) -> Text:
    return cell if isinstance(cell, tuple) else (cell if isinstance(cell, Span) else Span(str(cell)),)


def unstyled(text: Text) -> str:
    return "".join(span.text for span in text)


class Numbered:
    """What tables and figures share."""

    kind: ClassVar[str]
    number: str
    """As "2" in the main part, and "S2" in the supplement."""

    @property
    def label(self) -> str:
        return f"{self.kind.capitalize()} {self.number}"

    @property
    def anchor(self) -> str:
        return anchor_of(self.label)


@frozen
class Table(Numbered):
    kind: ClassVar = "table"
    header: tuple[Text, ...]
    rows: tuple[tuple[Text, ...], ...]
    omitted: int = 0
    """The rows that did not fit. The caption says so."""
    caption: Text = ()
    name: str = ""
    """By which prose refers to it."""
    number: str = ""

    @classmethod
    def of(cls, header: Iterable[Cell], rows: Iterable[Iterable[Cell]], limit: int | None = None) -> "Table":
        """The one place where a table is cut short, so that it never is in silence."""
        remaining = iter(rows)
        shown = tuple(tuple(map(text_of, row)) for row in islice(remaining, limit))
        return cls(tuple(map(text_of, header)), shown, sum(1 for _ in remaining))

    def __bool__(self) -> bool:
        return bool(self.rows)

    @cached_property
    def numeric(self) -> list[bool]:
        """Whether each column holds figures, and so is aligned to the right."""
        return [
            bool(column) and all(_NUMERIC.fullmatch(unstyled(row[column])) for row in self.rows if column < len(row))
            for column in range(max(map(len, (self.header, *self.rows))))
        ]


@frozen
class Picture:
    path: str
    """Within the report's folder."""
    svg: bytes

    @property
    def data_uri(self) -> str:
        return "data:image/svg+xml;base64," + base64.b64encode(self.svg).decode()


@frozen
class Illustration(Numbered):
    kind: ClassVar = "figure"
    picture: Picture
    alt: str
    caption: Text
    name: str = ""
    number: str = ""


Display = Table | Illustration
Block = Heading | Paragraph | Bullets | Facts | Listing | Display


@frozen
class Document:
    title: str
    first_screen: tuple[Block, ...]
    """The summary and the cautions, which are no part of a manuscript."""
    preface: tuple[Block, ...]
    """Amendments and notes. They follow the first screen in a report, and open a manuscript's supplement."""
    main: tuple[Block, ...]
    """The manuscript: Methods, Results with the main tables and figures, and References."""
    supplement: tuple[Block, ...]
    """All else. It is empty in an analysis plan, whose sections are all in `main`."""

    @property
    def parts(self) -> tuple[tuple[Block, ...], ...]:
        return self.first_screen, self.preface, self.main, self.supplement

    @property
    def blocks(self) -> tuple[Block, ...]:
        return sum(self.parts, ())

    @property
    def pictures(self) -> list[Picture]:
        return [block.picture for block in self.blocks if isinstance(block, Illustration)]


def subheading(text: str, columns: int) -> list[Cell]:
    """A row of a table that heads those below it, across this many more columns."""
    return [Span(text, "strong"), *[""] * columns]


def by_heading(blocks: Iterable[Block]) -> list[tuple[Heading | None, list[Block]]]:
    """Each heading of level 2 with what stands under it, after anything that comes before the first."""
    groups: list[tuple[Heading | None, list[Block]]] = []
    for block in blocks:
        if isinstance(block, Heading) and block.level == 2:
            groups.append((block, []))
        elif groups:
            groups[-1][1].append(block)
        else:
            groups.append((None, [block]))
    return groups


def batches(items: Sequence[T], size: int) -> list[list[T]]:
    """For tables or figures that each have room for only so many."""
    return [list(items[start : start + size]) for start in range(0, len(items), size)]
