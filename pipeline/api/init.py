"""A starting spec for a table. Each column is looked at alone, so nothing relates a predictor to the response."""

import math
import re
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import yaml

from pipeline.data.dates import is_date
from pipeline.data.identifying import numbers_the_rows
from pipeline.data.levels import factor
from pipeline.data.read import read_table
from pipeline.data.response import typed_response
from pipeline.data.suspects import WORDS_FOR_MISSING
from pipeline.data.table import Table
from pipeline.design.splines import default_knots
from pipeline.errors import InputError, listing
from pipeline.models.families import family_of
from pipeline.responses import kind_for
from pipeline.responses.guess import MAX_GRADES, MAX_LEVELS, commonest_first, guess_response, level_sizes
from pipeline.spec.base import name_key
from pipeline.spec.data import DataSpec
from pipeline.spec.response import UNDECIDED
from pipeline.spec.study import BudgetSpec

_FEWEST_IN_LEVEL = 5
_FEWEST_FOR_SPLINE = 10
_MOST_PARAMETERS = 200
_ID_NAME = re.compile(r"(.*[\W_])?(id|identifier|mrn|rownames)|(pat|patient|subject|record|row|p)[\W_]?(id|no|number)")


@dataclass
class _Guess:
    name: str
    form: Any
    note: str
    cost: int = 1
    kept: bool = True
    can_bend: bool = False


def starting_spec(data: Path, response: str, time: str | None, sheet: str | None) -> str:
    try:
        return _starting_spec(data, response, time, sheet)
    except InputError as error:
        raise error.located(lambda _: data.name) from None


def _starting_spec(data: Path, column: str, time: str | None, sheet: str | None) -> str:
    block = DataSpec(path=data.as_posix(), sheet=(sheet or "").strip() or None)
    table = read_table(block, Path())
    if not len(table):
        raise InputError.at(table.source, "The table has no rows of data.", "Check that this is the right file.")
    if na := _missing_words(table):
        table = read_table(block.model_copy(update={"na": na}), Path())
    guess = guess_response(table, column, time)
    response = guess.provisional
    kind = kind_for(response)
    values = typed_response(table, response, kind)
    observed = values.notna().all(axis=1).to_numpy()
    kind.require_estimable(values[observed], response)
    outcome = kind.outcome(values[observed], response)
    m, m_is = kind.limiting_size(outcome)
    allowed = math.floor(m / BudgetSpec().rule)
    equations = family_of(outcome).equations

    table = table.take(observed)
    taken = set(map(name_key, response.columns))
    guesses = [_predictor(table, name) for name in table.names if name_key(name) not in taken]
    spent = equations * _fit_to_budget(guesses, min(allowed // equations, _MOST_PARAMETERS), table.source)

    lines = [
        "# A starting point: check each guess, then run `prespec check` on this file.",
        "# No guess looked at how a predictor relates to the response. Choose yours the same way.",
        _line("title", f"A model for {response.column}", "guess"),
        "data:",
        _line("  path", block.path, "relative to this file"),
        *_sheet_lines(table, block),
        *([_line("  na", list(na), "guess: these stand among numbers, and mean missing")] if na else []),
        "response:",
        *(_line(f"  {key}", value, guess.notes.get(key, "")) for key, value in guess.keys.items()),
        f"# {m:,.0f} {m_is} allow {allowed:,} parameters, and the predictors below spend {spent:,}.",
        *(
            ["# That supposes any code but the commonest to be the event."]
            if time and UNDECIDED in guess.keys.values()
            else []
        ),
        "# They were taken in the table's order. Remove any that is not known before the response is.",
        "predictors:",
        *(_line(f"  {'' if g.kept else '# '}{_yaml(g.name)}", g.form, g.note) for g in guesses),
    ]
    if any(table.missing(g.name).any() for g in guesses if g.kept):
        lines.append(_line("missing", "impute", "guess: or complete_case, which drops incomplete rows"))
    elif not observed.all():
        lines.append(_line("missing", "complete_case", "guess: drops the rows that have no response"))
    if penalty := guess.penalty(m):
        lines += ["models:", _line("  full", {"penalty": penalty[0]}, f"guess: {penalty[1]}")]
    if spent > allowed:
        reason = "The data are too few for even one predictor, so this is only a trial."
        lines += ["budget:", _line("  justification", reason, "guess: the report prints this")]
    return "\n".join([*lines, ""])


def _yaml(value: Any) -> str:
    return yaml.safe_dump([value], default_flow_style=True, allow_unicode=True, width=math.inf).strip()[1:-1]


def _line(key: str, value: Any, note: str = "") -> str:
    line = f"{key}: {_yaml(value)}"
    return f"{line:44}  # {note}" if note else line


def _sheet_lines(table: Table, block: DataSpec) -> list[str]:
    if others := table.provenance.get("other_sheets"):
        return [_line("  sheet", table.provenance["sheet"], f"guess: the others are {listing([*map(repr, others)])}")]
    return [_line("  sheet", block.sheet)] if block.sheet else []


def _missing_words(table: Table) -> tuple[str, ...]:
    """Such as `n/a` or `.`, where they are all that keeps a column from being numbers."""
    found: set[str] = set()
    for cells in table.columns.values():
        if not cells.numeric:
            words = {text.lower() for text in cells.typed.categories if not cells.notation.plain(text)}
            if words <= WORDS_FOR_MISSING and not np.isnan(cells.numbers).all():
                found |= words
    return tuple(sorted(found))


def _predictor(table: Table, name: str) -> _Guess:
    def left_out(form: Any, reason: str) -> _Guess:
        return _Guess(name, form, f"left out: {reason}", kept=False)

    numeric = table.columns[name].mostly_numeric
    plain = "linear" if numeric else "categorical"
    try:
        values = table.numbers(name) if numeric else factor(table, name).codes
    except InputError as error:
        return left_out(plain, error.problems[0].cause)
    values = values[~table.missing(name)]
    distinct = len(np.unique(values))
    if distinct < 2:
        return left_out(plain, "it is constant or empty")
    if 2 * len(values) < len(table):
        return left_out(plain, f"{1 - len(values) / len(table):.0%} of it is missing")
    if not numeric and is_date(table.texts(name).categories[0]):
        return left_out("linear", "dates. Derive a number from them with days_between")
    named_as_id = distinct > MAX_LEVELS and _ID_NAME.fullmatch(name_key(name))
    if named_as_id or (numbers_the_rows(values) if numeric else 2 * distinct > len(values)):
        return left_out(plain, "it looks like an identifier")
    if name == "Intercept" or len(name) > 200:
        return left_out(plain, "rename it, to use it")
    if numeric:
        if 2 < distinct <= MAX_GRADES and not (values % 1).any():
            return _Guess(name, "linear", f"guess: make it categorical if its {distinct} values are codes")
        can_bend = distinct >= _FEWEST_FOR_SPLINE and len(default_knots(values, 3)) == 3
        return _Guess(name, "linear", "guess", can_bend=can_bend)
    if distinct > MAX_LEVELS:
        return left_out(plain, f"its {distinct:,} levels are too many. Merge some")
    sizes = level_sizes(table, name)
    form = {"levels": commonest_first(sizes)}
    if min(sizes.values()) < _FEWEST_IN_LEVEL:
        return left_out(form, f"a level has under {_FEWEST_IN_LEVEL} rows. Merge it with another")
    return _Guess(name, form, "guess: the commonest level is the reference", distinct - 1)


def _fit_to_budget(guesses: list[_Guess], allowed: int, source: str) -> int:
    """Keep predictors in order while they fit, spend what is left on splines, and return the cost."""
    usable = [guess for guess in guesses if guess.kept]
    if not usable:
        reasons = "; ".join(f"{guess.name} ({guess.note})" for guess in guesses[:5]) or "there is no other column"
        raise InputError.at(source, f"No column can be a predictor as it is: {reasons}.", "Write the spec by hand.")
    allowed, spent = max(allowed, min(guess.cost for guess in usable)), 0
    for guess in usable:
        if spent + guess.cost > allowed:
            guess.kept, guess.note = False, "left out: it does not fit the budget"
        else:
            spent += guess.cost
    for guess in usable:
        if guess.kept and guess.can_bend and spent < allowed:
            guess.form, guess.note, spent = {"knots": 3}, "guess: a curve, since the budget allows one", spent + 1
    return spent
