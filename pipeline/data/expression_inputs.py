"""How a table's expressions use its columns, and whether a cell's value makes any difference to them."""

from collections import defaultdict
from collections.abc import Collection, Mapping
from contextlib import suppress
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from pipeline.data.evaluate import Evaluator
from pipeline.data.expressions import Call, Column, Expression, columns_of, parse
from pipeline.data.rows import Lineage
from pipeline.data.table import Table
from pipeline.errors import InputError, SpecPath
from pipeline.spec.base import name_key


class Expressions:
    """The conditions of `where`, and the parts of `derive` that they or the `used` columns rest on.

    Its attributes hold columns by `name_key`.
    """

    def __init__(
        self, derive: Mapping[str, str], where: Collection[str], used: Collection[str], place: SpecPath
    ) -> None:
        self.lineage = Lineage(derive, place)
        self._where = {(*place, "where", index): parse(text, place) for index, text in enumerate(where)}
        needed = self.lineage.behind(*used, *(name for test in self._where.values() for name in columns_of(test)))
        self._derive: dict[str, Expression] = {}
        for name, text in derive.items():
            with suppress(InputError):  # It is reported where it is evaluated.
                if name_key(name) in needed:
                    self._derive[name] = parse(text, place)
        self._used = [name for name in used if name_key(name) in self.lineage.derived]
        self.read: dict[str, str] = {}
        """Each column that an expression reads, as it is spelt there."""
        self.texts: dict[str, dict[str, SpecPath]] = defaultdict(dict)
        """The texts that each is compared with, and where."""
        self.numbers: dict[str, set[float]] = defaultdict(set)
        """The numbers that each is compared with."""
        self.coded: set[str] = set()
        """Those that are tested for equality or truth, or that feed one which is."""
        for at, test in self._where.items():
            self._note(test, at, is_test=True)
        for name, expression in self._derive.items():
            self._note(expression, (*place, "derive", name), is_test=False)

    def _note(self, expression: Expression, at: SpecPath, *, is_test: bool) -> None:
        if isinstance(expression, Column):
            self.read.setdefault(name_key(expression.name), expression.name)
            self.coded |= self.lineage.behind(expression.name) if is_test else set()
        if not isinstance(expression, Call):
            return
        function, arguments = expression.function, expression.arguments
        if function in ("==", "!=", "<", "<=", ">", ">="):
            for side, other in arguments, arguments[::-1]:
                match side, other:
                    case Column(name), str(text) if function in ("==", "!="):
                        self.texts[name_key(name)].setdefault(text, at)
                    case Column(name), float(number):
                        self.numbers[name_key(name)].add(number)
                    case Column(name), Call("negative", (float(number),)):
                        self.numbers[name_key(name)].add(-number)
        for index, argument in enumerate(arguments):
            tested = function in ("==", "!=", "and", "or", "not") or (function == "if_else" and (is_test or not index))
            self._note(argument, at, is_test=tested)

    def derived_from(self, name: str) -> list[str]:
        """The derived columns that rest on this one, in order."""
        key = name_key(name)
        return [derived for derived in self._derive if key != name_key(derived) and key in self.lineage.behind(derived)]

    def depend_on(self, table: Table, name: str, rows: NDArray[np.bool_], instead: str | None) -> bool:
        """Whether these rows would be chosen or derived otherwise if the column held `instead`, or were missing.

        `table` has the derived columns, and all its rows.
        """
        table = table.take(rows)
        cells = np.full(len(table), np.nan) if instead is None else pd.Categorical([instead] * len(table))
        changed = table.with_column(name, cells)
        try:
            for derived in self.derived_from(name):
                changed = changed.with_column(derived, Evaluator(changed, ()).cells(self._derive[derived]))
            return self._results(table) != self._results(changed)
        except InputError:
            return True

    def _results(self, table: Table) -> list[list[Any]]:
        for test in self._where.values():
            table = table.take(Evaluator(table, ()).condition(test) == 1)
            if not len(table):
                return []
        derived = (pd.Series(table.texts(name), dtype=object).fillna("").tolist() for name in self._used)
        return [table.lines.tolist(), *derived]
