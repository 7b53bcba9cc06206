"""A sensitivity variant's rows: whether they were eligible, their sampling units, and which predictors they fix."""

from collections.abc import Iterable, Sequence

import numpy as np
import pandas as pd

from pipeline.data.evaluate import Evaluator
from pipeline.data.expressions import parse
from pipeline.data.levels import identifiers
from pipeline.data.predictors import Predictors
from pipeline.data.rows import derive, derive_all, eligible
from pipeline.data.table import Table
from pipeline.design.matrix import Design
from pipeline.effects.settings import Value, few_values
from pipeline.errors import InputError, Mistakes
from pipeline.spec.data import DataSpec
from pipeline.spec.levels import in_order, level_labels
from pipeline.spec.predictors import Form
from pipeline.spec.sensitivity import revised
from pipeline.study.budget import column_identity

_KEEP_OR_WIDEN = (
    "To narrow the study, move the variant's conditions from `data.where` to `subset`. "
    "To admit rows that the study excludes, add `widen: true`."
)


def require_eligible(table: Table, study: DataSpec, variant: DataSpec) -> None:
    """Refuse a variant whose own conditions let in rows that one of the study's keeps out."""
    if not (omitted := [condition for condition in study.where if condition not in variant.where]):
        return
    place = ("data", "where")
    rows, _ = eligible(derive(table, variant.derive, ("data",)), variant, ("data",))
    for condition in omitted:
        try:
            outside = int((Evaluator(rows, place).condition(parse(condition, place)) != 1).sum())
        except InputError:
            cause = f"It drops the study's condition {condition}, which cannot be checked in its table."
            raise InputError.at(place, cause, _KEEP_OR_WIDEN) from None
        if outside:
            cause = f"It drops the study's condition {condition}, which {outside:,} of its rows do not meet."
            raise InputError.at(place, cause, _KEEP_OR_WIDEN)


def with_sampling_units(table: Table, *, study: DataSpec, derive: dict[str, str], name: str) -> Table:
    """With a column that tells the study's units apart without its strata. Another file need not have those."""
    # The variant's check reports any mistake in `derive`.
    derived = derive_all(table, derive, ("data",), Mistakes())
    assert study.cluster
    assert study.sampling_strata
    derived.require(study.cluster, ("data", "cluster"))
    units = identifiers(derived, study.cluster)
    strata = identifiers(derived, study.sampling_strata) if derived.has(study.sampling_strata) else 0 * units
    return table.with_column(name, np.where((units < 0) | (strata < 0), np.nan, strata * len(table) + units))


def either(first: Sequence[str], second: Sequence[str]) -> tuple[str, ...]:
    """The `where` that admits the rows of both."""
    if not (first and second):
        return ()
    return (" or ".join(" and ".join(f"({condition})" for condition in where) for where in (first, second)),)


def constant_predictors(predictors: Predictors) -> dict[str, Value]:
    """Those that take one value in these rows, with that value."""
    return {name: values[0] for name in predictors.forms if (values := few_values(predictors.frame[name], 1))}


def columns_of_absent_levels(designs: Iterable[Design], frame: pd.DataFrame) -> set[str]:
    """As the budget knows them: the indicator of each level that these rows lack, and its products."""
    columns = set()
    for design in designs:
        absent = {
            (name, index)
            for name, encoding in design.encodings.items()
            for index, level in enumerate(encoding.levels[1:])
            if not np.any(frame[name] == level)
        }
        columns |= {column_identity(design, column) for column in design.columns if absent.intersection(column.parts)}
    return columns


def with_present_references(predictors: Predictors) -> dict[str, Form]:
    """The forms of the factors whose declared reference these rows lack, with the first level that they have first."""
    forms = {}
    for name, form in predictors.forms.items():
        labels = level_labels(form.levels)
        present = [level for level in labels if np.any(predictors.frame[name] == level)]
        if present and present[0] != labels[0]:
            forms[name] = revised(form, levels=in_order(form.levels, [*dict.fromkeys([present[0], *labels])]))
    return forms
