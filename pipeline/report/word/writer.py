"""From a document's blocks to a Word file."""

import io
import re
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from docx.shared import Inches, Pt, Twips
from docx.text.paragraph import Paragraph as WordParagraph

from pipeline.report.control_characters import printable
from pipeline.report.document import (
    Block,
    Bullets,
    Display,
    Facts,
    Heading,
    Illustration,
    Listing,
    Paragraph,
    Span,
    Table,
    unstyled,
)
from pipeline.report.figures.output import Printed
from pipeline.report.word import columns
from pipeline.report.word.package import blank, from_template, saved
from pipeline.report.word.pages import Pages
from pipeline.report.word.styles import completed_styles, font_size
from pipeline.report.word.text import add_field, add_text, bookmark_name, bookmarked, element

_PARAGRAPH_STYLES = {"body": "BodyText", "note": "Note", "small": "SmallText"}
_SPAN_STYLES = {"strong": "Strong", "code": "InlineCode"}
_DEEPEST_HEADING = 4
_FIGURE_SHARE = 0.85
"""Of the page's height; the rest is for the caption."""
_MAX_UNBROKEN_ROWS = 12


def write_word(
    title: str, subtitle: str, blocks: Sequence[Block], figures: Mapping[str, Printed], template: Path | None
) -> bytes:
    """`figures` are by their pictures' paths."""
    return _Writer(blocks, figures, template).write(title, subtitle)


class _Writer:
    def __init__(self, blocks: Sequence[Block], figures: Mapping[str, Printed], template: Path | None) -> None:
        self._blocks, self._figures = blocks, figures
        self._word = from_template(template) if template else blank()
        self._styles = completed_styles(self._word)
        self._pages = Pages(self._word, self._styles["Footer"])
        self._table_font_size = font_size(self._word, self._styles["TableText"])
        targets = [block for block in blocks if isinstance(block, Heading | Display)]
        self._bookmarks = {block.anchor: number for number, block in enumerate(targets, 1)}
        self._numbers = {block.anchor: block.number for block in targets if not isinstance(block, Heading)}
        self._counts: Counter[str] = Counter()
        self._in_references = False

    def write(self, title: str, subtitle: str) -> bytes:
        self._paragraph("Title", [Span(title)])
        if subtitle:
            self._paragraph("Subtitle", [Span(subtitle)])
        size = self._table_font_size
        measured = [columns.columns_of(block, size) if isinstance(block, Table) else [] for block in self._blocks]
        too_wide = [not columns.fit(table, self._pages.width) for table in measured]
        for block, table, wide in zip(self._blocks, measured, _on_wide_pages(self._blocks, too_wide), strict=True):
            self._pages.turn(wide=wide)
            if isinstance(block, Table):
                self._table(block, table, self._pages.wide_width if wide else self._pages.width)
            else:
                self._block(block)
        return saved(self._word, printable(title))

    def _block(self, block: Block) -> None:
        match block:
            case Heading(level, text, anchor):
                # Level 1 is the title's.
                heading = self._paragraph(f"Heading{min(max(level - 1, 1), _DEEPEST_HEADING)}")
                with bookmarked(heading, self._bookmarks[anchor]):
                    add_text(heading, text)
                self._in_references = block.section == "references"
            case Paragraph(text, style):
                self._paragraph("Bibliography" if self._in_references else _PARAGRAPH_STYLES[style], text)
            case Bullets(items):
                for item in items:
                    self._paragraph("ListBullet", item)
            case Facts(facts):
                for name, text in facts:
                    self._paragraph("Definition", [Span(f"{name}:", "strong"), Span(" "), *text])
            case Listing(code):
                self._paragraph("SourceCode", [Span(code.rstrip())])
            case Illustration():
                self._figure(block)

    def _paragraph(self, style: str, text: Sequence[Span] = ()) -> Any:
        return self._filled(self._word.element.body.add_p(), style, text)

    def _filled(self, paragraph: Any, style: str, text: Sequence[Span]) -> Any:
        paragraph.style = self._styles[style]
        self._spans(paragraph, text)
        return paragraph

    def _spans(self, paragraph: Any, text: Sequence[Span]) -> None:
        for span in text:
            target = self._bookmarks.get(span.anchor) if span.style == "link" else None
            if target and (number := self._numbers.get(span.anchor)) and span.text.split()[-1:] == [number]:
                add_text(paragraph, span.text.removesuffix(number))
                # Word lets the word REF be left out. With it, LibreOffice can lose the number of a later caption.
                add_field(paragraph, rf"{bookmark_name(target)} \h \* CHARFORMAT", number)
            elif target:
                paragraph.append(link := element("hyperlink", anchor=bookmark_name(target)))
                add_text(link, span.text)
            elif span.style == "break":
                add_text(paragraph, "\n")
            else:
                add_text(paragraph, span.text, self._styles.get(_SPAN_STYLES.get(span.style, "")))

    def _caption(self, block: Display) -> Any:
        """Word numbers it, so the numbers and the references to them follow when the author adds a table."""
        caption, strong = self._paragraph("Caption"), self._styles["Strong"]
        prefix, number = re.split(r"(\d+)$", block.number)[:2]
        restart = "" if int(number) == self._counts[block.kind] + 1 else rf" \r {number}"
        self._counts[block.kind] = int(number)
        add_text(caption, block.label.removesuffix(block.number), strong)
        with bookmarked(caption, self._bookmarks[block.anchor]):
            add_text(caption, prefix, strong)
            add_field(caption, rf"SEQ {block.kind.capitalize()} \* ARABIC{restart}", number, strong)
        self._spans(caption, [Span(".", "strong"), Span(" "), *block.caption])
        return caption

    def _figure(self, block: Illustration) -> None:
        printed = self._figures[block.picture.path]
        width, height = Inches(printed.width).pt, Inches(printed.height).pt
        scale = min(1, self._pages.width / width, _FIGURE_SHARE * self._pages.height / height)
        run = WordParagraph(self._paragraph("Figure"), self._word).add_run()
        properties = run.add_picture(io.BytesIO(printed.png), Pt(scale * width), Pt(scale * height))._inline.docPr
        properties.set("name", block.label)
        properties.set("descr", printable(block.alt))
        self._caption(block)
        if printed.missing:
            note = f"No installed font has these characters, so this figure shows them as boxes: {printed.missing}"
            self._paragraph("Note", [Span(note)])

    def _table(self, table: Table, measured: list[columns.Column], room: float) -> None:
        for index, panel in enumerate(columns.panels(measured, room)):
            caption = self._caption(table) if index == 0 else self._continued(table)
            caption.get_or_add_pPr().keepNext_val = True
            self._grid(table, panel, room)
            self._paragraph("AfterTable")

    def _continued(self, table: Table) -> Any:
        return self._paragraph("Caption", [Span(table.label, "link", table.anchor), Span(", further columns.")])

    def _grid(self, table: Table, panel: list[columns.Column], room: float) -> None:
        shown = [column.index for column in panel]
        widths = [Twips(int(20 * points)) for points in columns.widths(panel, room)]
        grid = self._word.add_table(0, len(shown))
        grid.autofit = False
        grid._tbl.tblStyle_val = self._styles["JournalTable"]
        total = grid._tbl.tblPr.find(element("tblW").tag)
        grid._tbl.tblPr.replace(total, element("tblW", w=sum(width.twips for width in widths), type="dxa"))
        for column, width in zip(grid.columns, widths, strict=True):
            column.width = width
        for number, cells in enumerate((table.header, *table.rows)):
            row = grid._tbl.add_tr()
            row.get_or_add_trPr().extend(map(element, ("cantSplit",) if number else ("cantSplit", "tblHeader")))
            for index, width in zip(shown, widths, strict=True):
                cell = row.add_tc()
                cell.width = width
                text = cells[index] if index < len(cells) else ()
                if table.numeric[index]:
                    style = "TableNumeric" if number else "TableNumericHeading"
                    if columns.wraps(unstyled(text), width.pt, self._table_font_size):
                        text = tuple(replace(span, text=span.text.replace(" (", "\n(")) for span in text)
                else:
                    style = "TableText" if number else "TableHeading"
                paragraph = self._filled(cell.p_lst[0], style, text)
                # A short table stays on one page.
                if index == 0 and 0 < number < len(table.rows) <= _MAX_UNBROKEN_ROWS:
                    paragraph.get_or_add_pPr().keepNext_val = True


def _on_wide_pages(blocks: Sequence[Block], too_wide: list[bool]) -> list[bool]:
    """A wide table takes with it its headings, and all up to the next wide table if that is only a little text."""
    wide, previous = too_wide.copy(), None
    for index in (index for index, is_wide in enumerate(too_wide) if is_wide):
        start = index
        while start and isinstance(blocks[start - 1], Heading):
            start -= 1
        if previous is not None and all(
            isinstance(block, Heading | Paragraph) for block in blocks[previous + 1 : index]
        ):
            start = previous
        wide[start:index], previous = [True] * (index - start), index
    return wide
