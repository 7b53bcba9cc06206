"""Work an expression out on a table.

Numbers and truths are floats: NaN is missing, and infinity marks an undefined result such as log(0),
which is an error once a row that holds it is used.
"""

import operator
from collections.abc import Callable
from functools import reduce
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from pipeline.data.column import as_text
from pipeline.data.expressions import Call, Column, Expression, columns_of
from pipeline.data.table import Table
from pipeline.errors import InputError, Place
from pipeline.spec.base import level_key

Floats = NDArray[np.float64]

_NUMERIC: dict[str, Callable[..., Any]] = {
    "+": np.add, "-": np.subtract, "*": np.multiply, "/": np.divide, "//": np.floor_divide, "%": np.mod,
    "**": np.power, "negative": np.negative, "positive": np.positive,
    "==": operator.eq, "!=": operator.ne, "<": operator.lt, "<=": operator.le, ">": operator.gt, ">=": operator.ge,
    "log": np.log, "log2": np.log2, "log10": np.log10, "exp": np.exp, "sqrt": np.sqrt, "abs": np.abs,
    "floor": np.floor, "ceil": np.ceil,
    "min": lambda *values: reduce(np.minimum, values), "max": lambda *values: reduce(np.maximum, values),
}  # fmt: skip


class Evaluator:
    def __init__(self, table: Table, place: Place) -> None:
        self.table, self.place = table, place

    def cells(self, expression: Expression) -> Any:
        """A derived column: text if the expression gives text, else numbers."""
        self._require_columns(expression)
        return self._text(expression) if self._is_text(expression) else self._number(expression)

    def condition(self, expression: Expression) -> Floats:
        """1 where the expression holds, 0 where it does not, NaN where it is unknown."""
        self._require_columns(expression)
        truth = self._truth(expression)
        if np.isinf(truth).any():
            line = self.table.lines[np.isinf(truth).argmax()]
            cause = f"The condition is undefined on line {line} of {self.table.source}."
            raise InputError.at(self.place, cause, "Exclude such rows with an earlier condition.")
        return truth

    def _require_columns(self, expression: Expression) -> None:
        for name in columns_of(expression):
            self.table.require(name, self.place)

    def _is_text(self, expression: Expression) -> bool:
        match expression:
            case Column(name):
                return not self.table.is_numeric(name)
            case Call("if_else", (_, *branches)):
                return any(map(self._is_text, branches)) and not any(map(self._is_number, branches))
        return isinstance(expression, str)

    def _is_number(self, expression: Expression) -> bool:
        """Whether it can only be a number, so that text beside it is a mistake in the data."""
        if isinstance(expression, Call):
            return not self._is_text(expression)
        return isinstance(expression, float)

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
                return np.asarray(pd.isna(self.cells(operand)), float)
            case Call("if_else", (test, yes, no)):
                truth = self._truth(test)
                return np.select([truth == 1, truth == 0], [self._number(yes), self._number(no)], truth)
            case Call("not", (operand,)):
                return _apply(lambda truth: 1 - truth, [self._truth(operand)])
            case Call("and" | "or" as joint, operands):
                # One operand can settle the answer whatever the others are: `is_missing(x) or x > 0`.
                truths, settling = (
                    np.array([self._truth(operand) for operand in operands]),
                    float(joint == "or"),
                )
                return np.where((truths == settling).any(0), settling, truths.max(0))
            case Call("==" | "!=" as test, (left, right)) if self._compares_text(left, right):
                return _apply(_NUMERIC[test], _level_codes(self._text(left), self._text(right)))
        return _apply(_NUMERIC[expression.function], [self._number(operand) for operand in expression.arguments])

    def _compares_text(self, *sides: Expression) -> bool:
        return not any(map(self._is_number, sides)) and any(map(self._is_text, sides))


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
