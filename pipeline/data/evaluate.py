"""Work an expression out on a table.

Numbers and truths are floats: NaN is missing, and infinity marks an undefined result such as log(0),
which is an error once a row that holds it is used.
"""

import math
import operator
from collections.abc import Callable
from functools import partial, reduce
from typing import Any, Literal

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from pipeline.data.column import as_text
from pipeline.data.dates import column_days, days, is_date
from pipeline.data.expressions import Call, Column, Expression, columns_of
from pipeline.data.table import Table
from pipeline.errors import InputError, Mistakes, Place
from pipeline.spec.base import level_key

Floats = NDArray[np.float64]

_NUMERIC: dict[str, Callable[..., Any]] = {
    "+": np.add, "-": np.subtract, "*": np.multiply, "/": np.divide, "//": np.floor_divide, "%": np.mod,
    "**": np.power, "negative": np.negative, "positive": np.positive,
    "==": operator.eq, "!=": operator.ne, "<": operator.lt, "<=": operator.le, ">": operator.gt, ">=": operator.ge,
    "log": np.log, "log2": np.log2, "log10": np.log10, "exp": np.exp, "sqrt": np.sqrt, "abs": np.abs,
    "floor": np.floor, "round": np.round, "ceil": np.ceil,
    "min": lambda *values: reduce(np.minimum, values), "max": lambda *values: reduce(np.maximum, values),
}  # fmt: skip


class Evaluator:
    def __init__(self, table: Table, place: Place) -> None:
        self.table, self.place = table, place

    def cells(self, expression: Expression) -> Any:
        """A derived column: text if the expression gives text, else numbers."""
        self._require_columns(expression)
        if isinstance(expression, Column):
            return self.table.cells(expression.name)
        return self._value(expression)

    def _value(self, expression: Expression) -> Any:
        return self._text(expression) if self._kind(expression) == "text" else self._number(expression)

    def condition(self, expression: Expression) -> Floats:
        """1 where the expression holds, 0 where it does not, NaN where it is unknown."""
        self._require_columns(expression)
        truth = self._truth(expression)
        if np.isinf(truth).any():
            cause = f"The condition is undefined on {self.table.line(np.isinf(truth).argmax())} of {self.table.source}."
            raise InputError.at(self.place, cause, "Exclude such rows with an earlier condition.")
        return truth

    def _require_columns(self, expression: Expression) -> None:
        mistakes = Mistakes()
        for name in dict.fromkeys(columns_of(expression)):
            with mistakes.gathering():
                self.table.require(name, self.place)
        mistakes.raise_any()

    def _kind(self, *expressions: Expression) -> Literal["number", "text", "either"]:
        """What they can all be read as. Beside what can only be a number, text is a mistake in the data."""
        kinds = set(map(self._kind_of, expressions))
        return "number" if "number" in kinds else "text" if "text" in kinds else "either"

    def _kind_of(self, expression: Expression) -> str:
        match expression:
            case Column(name):
                return "either" if self.table.is_numeric(name) else "text"
            case Call("if_else", (_, *branches)):
                return self._kind(*branches)
            case float() if math.isnan(expression):
                return "either"
        return "text" if isinstance(expression, str) else "number"

    def _days(self, expression: Expression) -> Floats:
        match expression:
            case Column(name):
                return column_days(self.table, name)
            case str() if not math.isnan(day := days(expression.strip(), self.table.date_order)):
                return np.full(len(self.table), day)
            case float() if math.isnan(expression):
                return self._number(expression)
            case Call("if_else", (test, yes, no)):
                return self._choose(test, self._days(yes), self._days(no))
            case Call("min" | "max" as extreme, operands):
                return _apply(_NUMERIC[extreme], [*map(self._days, operands)])
        raise InputError.at(self.place, "A date is needed here.", "Give a column of dates, or one like '2024-01-31'.")

    def _is_date(self, expression: Expression) -> bool:
        if isinstance(expression, Column):
            cells = self.table.cells(expression.name)
            return bool(cells.missing.all()) if cells.numeric else is_date(cells.typed.categories[0])
        return isinstance(expression, str) and is_date(expression)

    def _choose(self, test: Expression, yes: Floats, no: Floats) -> Floats:
        truth = self._truth(test)
        return np.select([truth == 1, truth == 0], [yes, no], truth)

    def _text(self, expression: Expression) -> pd.Categorical:
        match expression:
            case str():
                return pd.Categorical.from_codes(np.zeros(len(self.table), int), [expression.strip()])
            case Column(name):
                return self.table.texts(name)
            case Call("if_else", (test, yes, no)):
                truth = self.condition(test)
                picked = np.where(truth == 1, self._text(yes).astype(object), self._text(no).astype(object))
                return pd.Categorical(np.where(np.isnan(truth), None, picked))
        return as_text(self._number(expression))

    def _truth(self, expression: Expression) -> Floats:
        truth = self._number(expression)
        if not np.isin(truth[np.isfinite(truth)], (0, 1)).all():
            raise InputError.at(self.place, "A number stands where a condition is needed.", "Compare it: x > 0.")
        return truth

    def _number(self, expression: Expression) -> Floats:
        match expression:
            case float():
                return np.full(len(self.table), expression)
            case str():
                cause = f"The text {expression!r} stands where a number is needed."
                raise InputError.at(self.place, cause, "Compare text with ==, != or in; leave numbers unquoted.")
            case Column(name):
                return self.table.numbers(name, finite=False)
            case Call("is_missing", (Column(name),)):
                return self.table.missing(name).astype(float)
            case Call("is_missing", (operand,)):
                return np.asarray(pd.isna(self._value(operand)), float)
            case Call("if_else", (test, yes, no)):
                return self._choose(test, self._number(yes), self._number(no))
            case Call("days_between", (start, end)):
                return self._days(end) - self._days(start)
            case Call("not", (operand,)):
                return _apply(lambda truth: 1 - truth, [self._truth(operand)])
            case Call("and" | "or" as joint, operands):
                return reduce(partial(_join, float(joint == "or")), map(self._truth, operands))
            case Call("==" | "!=" | "<" | "<=" | ">" | ">=" as test, sides) if all(map(self._is_date, sides)):
                return _apply(_NUMERIC[test], [*map(self._days, sides)])
            case Call("==" | "!=" as test, sides) if self._kind(*sides) == "text":
                return _apply(_NUMERIC[test], _level_codes(*map(self._text, sides)))
        return _apply(_NUMERIC[expression.function], [self._number(operand) for operand in expression.arguments])


def _join(settling: float, one: Floats, other: Floats) -> Floats:
    """One operand can settle the answer whatever the other is: `is_missing(x) or x > 0`."""
    return np.where((one == settling) | (other == settling), settling, np.maximum(one, other))


def _apply(function: Callable[..., Any], operands: list[Floats]) -> Floats:
    with np.errstate(all="ignore"):
        result = np.array(function(*operands), float)
    result[~np.isfinite(result) | np.isinf(operands).any(0)] = np.inf
    result[np.isnan(operands).any(0)] = np.nan
    return result


def _level_codes(*sides: pd.Categorical) -> list[Floats]:
    """Numbers that are equal where the texts are the same level."""
    codes: dict[str, int] = {}
    return [
        np.array([*(codes.setdefault(level_key(text), len(codes)) for text in side.categories), np.nan])[side.codes]
        for side in sides
    ]
