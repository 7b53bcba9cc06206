"""What looks wrong in a table and may be right. Nothing here relates a predictor to the response."""

import math
import re
import unicodedata
from collections.abc import Iterable, Iterator, Sequence
from difflib import SequenceMatcher
from itertools import combinations
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from pipeline.data.dates import is_date
from pipeline.data.expressions import Call, Column, Expression, parse
from pipeline.data.notation import PLAIN, number_text
from pipeline.data.predictors import Predictors
from pipeline.data.table import Table
from pipeline.errors import Caution, InputError, did_you_mean, listing
from pipeline.spec.base import level_key, name_key
from pipeline.spec.predictors import Form

_CODE = re.compile(r"-?(9+[789]|9+(\.9+)?|77+|88+)|-[178]")
WORDS_FOR_MISSING = {"na", "n/a", "n.a.", "nan", "null", "missing", ".", "?", "-", "--"}
_WORDS_FOR_TOTAL = re.compile(r"(grand |sub)?totals?:?|sum:?|mean:?|average:?")
_FEWEST_ROWS = 20
_MOST_COMPARED_LEVELS = 100
_SHOWN = 6

_TEXTS = {
    "missing codes": "These may be codes for missing, and are read as real values: {}. "
    "If they are, list them under `data.na`.",
    "identifier": "These predictors look like identifiers: {}. Such a column says nothing about new rows.",
    "similar levels": "These levels nearly match, and are read as different: {}. "
    "Correct the cells, or list the `levels` to confirm them.",
}


def require_shared_levels(name: str, form: Form, cells: Any) -> None:
    if not form.categorical or form.levels:
        return
    levels, rows = len(cells.categories), int((cells.codes >= 0).sum())
    if rows >= _FEWEST_ROWS and levels > 0.9 * rows:
        cause = f"{name!r} has {levels:,} levels in {rows:,} rows, so it is an identifier, free text or a measurement."
        fix = "Remove it, or list it under `data.ignore` if a glob took it. Give a measurement `linear` or `knots`."
        raise InputError.at(("predictors", name), cause, fix)


def column_cautions(table: Table, predictors: Predictors, measured: Sequence[str]) -> Iterator[Caution]:
    found: dict[str, list[str]] = {topic: [] for topic in _TEXTS}
    for name in measured:
        found["missing codes"] += _far_codes(name, table.numbers(name))
    for name, column in predictors.frame.items():
        form = predictors.forms[name]
        if not form.categorical and not form.range:
            found["missing codes"] += _far_codes(name, column.to_numpy())
            found["identifier"] += [f"{name} (it numbers the rows)"] * numbers_the_rows(column.to_numpy())
        elif form.categorical and not form.levels:
            sizes = column.value_counts(sort=False).to_dict()
            found["missing codes"] += [f"{level!r} in {name}" for level in sizes if level.lower() in WORDS_FOR_MISSING]
            found["missing codes"] += _far_codes(name, np.array([*map(PLAIN.number, sizes)]))
            if len(column) >= _FEWEST_ROWS and 2 * len(sizes) > len(column):
                found["identifier"].append(f"{name} ({len(sizes):,} levels in {len(column):,} rows)")
            elif len(sizes) <= _MOST_COMPARED_LEVELS:
                found["similar levels"] += [
                    f"{a!r} and {b!r} in {name}" for a, b in combinations(sizes, 2) if _nearly_match(a, b, sizes)
                ]
    yield from (Caution(topic, _TEXTS[topic].format(listing(some, _SHOWN))) for topic, some in found.items() if some)


def _far_codes(name: str, values: NDArray[np.float64]) -> list[str]:
    """Codes such as 999 or −9 at either end, well apart from the other values."""
    extremes = np.fmin.reduce(values, initial=np.inf), np.fmax.reduce(values, initial=-np.inf)
    if not any(_CODE.fullmatch(number_text(value)) for value in extremes):
        return []
    distinct = np.unique(values[~np.isnan(values)]).tolist()
    codes = []
    for end, sign in (-1, 1), (0, -1):
        while distinct and distinct[end] * sign > 0 and _CODE.fullmatch(number_text(distinct[end])):
            codes.append(distinct.pop(end))
    if len(distinct) < 2:
        return []
    low, high = distinct[0], distinct[-1]
    apart = 0.5 * (high - low) + 1
    far = [code for code in codes if max(code - high, low - code) > apart or (low >= 0 > code and low - code > 2)]
    return [f"{number_text(code)} in {name}" for code in sorted(far)]


def numbers_the_rows(values: NDArray[np.float64]) -> bool:
    if len(values) < _FEWEST_ROWS or values[0] % 1 or (values % 1).any() or np.ptp(values) > 1.5 * len(values):
        return False
    return len(np.unique(values)) > 0.95 * len(values)


def _nearly_match(one: str, other: str, sizes: dict[str, int]) -> bool:
    if PLAIN.plain(one) or PLAIN.plain(other):
        return PLAIN.number(one.rstrip(".")) == PLAIN.number(other.rstrip("."))
    a, b = map(_letters, (one, other))
    if a == b:
        return True
    # A slip of the hand is rare. Short words and digits, as in "stage II" and "stage III", tell real levels apart.
    marks = [re.findall(r"\d+|\b\w{1,3}\b|[-+<>=]", level.lower()) for level in (one, other)]
    if 10 * min(sizes[one], sizes[other]) > max(sizes[one], sizes[other]) or marks[0] != marks[1]:
        return False
    return sorted(a) == sorted(b) or SequenceMatcher(None, a[:80], b[:80]).ratio() > 0.8


def _letters(level: str) -> str:
    """Without case, accents, spaces and the marks that join or end words."""
    bare = "".join(char for char in unicodedata.normalize("NFKD", level) if not unicodedata.combining(char))
    return re.sub(r"[\s_'’\"]|(?<=[a-z])-(?=[a-z])|[.,](?!\d)", "", bare.casefold())


def repeated_rows(table: Table, names: Sequence[str]) -> Iterator[Caution]:
    """Rows that agree in all these columns, where they vary too much for that to be chance."""
    raws = [table.columns[name].raw for name in names]
    rows, groups = np.arange(len(table)), np.zeros(len(table), np.intp)
    for raw in raws:
        codes = pd.factorize(raw[rows])[0] + 1
        groups = pd.factorize(groups * (len(rows) + 1) + codes)[0]
        shared = np.bincount(groups)[groups] > 1
        rows, groups = rows[shared], groups[shared]
        if not len(rows):
            return
    # Each distinct row counts once, lest the repeats themselves pass for chance.
    distinct = np.delete(np.arange(len(table)), rows[pd.Series(groups).duplicated().to_numpy()])
    agree = (np.square(np.bincount(pd.factorize(raw[distinct])[0] + 1) / len(distinct)).sum() for raw in raws)
    if len(distinct) > 1 and math.comb(len(distinct), 2) * math.prod(map(float, agree)) < 0.01:
        repeats = len(table) - len(distinct)
        text = f"{repeats:,} of the {len(table):,} rows repeat an earlier row in every column but the response."
        yield Caution("repeated rows", f"{text} If they were entered twice, remove them.")


def unread_sheets(table: Table, option: str) -> Iterator[Caution]:
    """A workbook's first sheet may be an old copy of the table, with all the right columns."""
    if others := table.provenance.get("other_sheets"):
        read = f"Only the sheet {table.provenance['sheet']!r} of {table.source} was read"
        yield Caution(
            "sheets", f"{read}, and not {listing([*map(repr, others)], _SHOWN)}. Name the right one with {option}."
        )


def totals_row(table: Table) -> Iterator[Caution]:
    """A last row that is labelled as a total. If its figures are the totals too, it is refused."""
    for name, cells in table.columns.items():
        label = None if cells.parsed else cells.raw[-1]
        if not isinstance(label, str) or not _WORDS_FOR_TOTAL.fullmatch(name_key(label)):
            continue
        if (cells.typed.codes == cells.typed.codes[-1]).sum() > 1:
            continue
        if any(_ends_in_summary(other.numbers) for other in table.columns.values()):
            fix = f"Remove it, or exclude it with the condition `{name}` != {label.strip()!r} under `data.where`."
            place = f"{table.source}, {table.line(-1)}"
            raise InputError.at(place, f"The row {label.strip()!r} sums up the others, and is not data.", fix)
        yield Caution("totals", f"The last row has {label.strip()!r} in {name}, and is read as data.")


def _ends_in_summary(values: NDArray[np.float64]) -> bool:
    above = values[:-1][np.isfinite(values[:-1])]
    if len(above) < 2 or above.min() == above.max() or not values[-1]:
        return False
    return bool(np.isclose(values[-1], [above.sum(), above.mean()], rtol=1e-3, atol=0).any())


def absent_texts(table: Table, expressions: Iterable[str]) -> Iterator[Caution]:
    """A misspelt level in a condition is simply never met."""
    for name, text in dict.fromkeys(pair for one in expressions for pair in _compared(parse(one, "data"))):
        levels = table.texts(name).categories.tolist()
        if text.strip() and level_key(text) not in map(level_key, levels) and not is_date(text):
            guess = did_you_mean(text, levels[:_MOST_COMPARED_LEVELS])
            said = f"A condition compares {name} with {text!r}, which it never holds."
            yield Caution("conditions", f"{said} {guess}" if guess.startswith("Did") else said)


def _compared(expression: Expression) -> Iterator[tuple[str, str]]:
    match expression:
        case Call("==" | "!=", (Column(name), str(text)) | (str(text), Column(name))):
            yield name, text
        case Call(_, arguments):
            for argument in arguments:
                yield from _compared(argument)
