"""Derived columns, eligibility and the row flow."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from pipeline.data.evaluate import Evaluator
from pipeline.data.expressions import columns_of, parse
from pipeline.data.table import Table
from pipeline.errors import InputError, SpecPath
from pipeline.spec.base import name_key
from pipeline.spec.data import DataSpec


@dataclass(frozen=True)
class Exclusion:
    """One line of the row flow."""

    reason: str
    removed: int
    left: int


def derive(table: Table, expressions: Mapping[str, str], place: SpecPath) -> Table:
    for name, text in expressions.items():
        at = (*place, "derive", name)
        if table.has(name):
            raise InputError.at(at, f"The data already have a column {name!r}.", "Give the derived one a new name.")
        table = table.with_column(name, Evaluator(table, at).cells(parse(text, at)))
    return table


def eligible(table: Table, block: DataSpec, place: SpecPath) -> tuple[Table, list[Exclusion]]:
    flow = []
    for index, text in enumerate(block.where):
        at = (*place, "where", index)
        truth = Evaluator(table, at).condition(parse(text, at))
        unknown, table = int(np.isnan(truth).sum()), table.take(truth == 1)
        if unknown:
            flow.append(Exclusion(f"Unknown whether {text}", unknown, len(truth) - unknown))
        flow.append(Exclusion(f"Did not meet {text}", int((truth == 0).sum()), len(table)))
        if not len(table):
            raise InputError.at(at, f"No rows meet {text!r}.", "Check the condition against the data.")
    return table, flow


class Lineage:
    """Which columns each derived column is computed from, by `name_key`."""

    def __init__(self, expressions: Mapping[str, str], place: SpecPath) -> None:
        self.derived: dict[str, set[str]] = {}
        for name, text in expressions.items():
            self.derived[name_key(name)] = self.read_by(text, (*place, "derive", name))

    def read_by(self, text: str, place: SpecPath) -> set[str]:
        return self.behind(*columns_of(parse(text, place)))

    def behind(self, *names: str) -> set[str]:
        """These columns, and all that they are computed from."""
        keys = set(map(name_key, names))
        return keys.union(*(self.derived.get(key, ()) for key in keys))
