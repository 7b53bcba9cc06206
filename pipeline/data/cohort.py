"""The analysed rows, which every model shares, and the account of how they were reached."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from pipeline.data.cautions import (
    absent_texts,
    column_cautions,
    repeated_rows,
    require_shared_levels,
    totals_row,
    unread_sheets,
)
from pipeline.data.levels import factor
from pipeline.data.predictors import Predictors, expand_globs, frame_of, is_glob, matching, typed_predictor
from pipeline.data.response import ResponseReader, typed_response
from pipeline.data.rows import Exclusion, Lineage, derive_all, eligible, missing_value_exclusions
from pipeline.data.table import Table
from pipeline.errors import Caution, InputError, Mistakes, SpecPath, listing
from pipeline.spec.base import name_key
from pipeline.spec.predictors import Form
from pipeline.spec.study import StudySpec


@dataclass(frozen=True)
class Cohort:
    predictors: Predictors
    response: pd.DataFrame
    """See `pipeline.data.response`."""
    auxiliary: pd.DataFrame
    clusters: NDArray[np.intp] | None
    """Each row's cluster, numbered from 0."""
    folds: dict[str, NDArray[np.intp]]
    """For each column of folds, each row's fold, numbered from 0."""
    incomplete: pd.DataFrame
    """The predictors of the rows that complete-case analysis dropped."""
    incomplete_response: pd.DataFrame
    rows_read: int
    flow: tuple[Exclusion, ...]
    cautions: tuple[Caution, ...]


def assemble(table: Table, spec: StudySpec, kind: ResponseReader) -> Cohort:
    rows_read = len(table)
    if not rows_read:
        raise InputError.at(table.source, "The table has no rows of data.", "Check that this is the right file.")
    mistakes, lineage = Mistakes(), Lineage(spec.data.derive, ("data",))
    table = whole = derive_all(table, spec.data.derive, ("data",), mistakes)
    if not mistakes.found:
        with mistakes.gathering():
            table, flow = eligible(table, spec.data, ("data",))
    rows_known = not mistakes.found
    forms = _forms(table, spec, lineage, mistakes)
    if not rows_known:
        # A bad cell may be in a row that would have been excluded.
        mistakes.raise_any()

    with mistakes.gathering():
        totals = list(totals_row(table))
    columns, auxiliary = {}, {}
    for name, form in forms.items():
        with mistakes.gathering():
            columns[name] = typed_predictor(table, name, form)
            require_shared_levels(name, form, columns[name])
    for name in filter(table.has, spec.missing.auxiliary if spec.missing else ()):
        with mistakes.gathering():
            auxiliary[name] = table.numbers(name) if table.cells(name).mostly_numeric else factor(table, name)
    with mistakes.gathering():
        response = typed_response(table, spec.response, kind)
    if spec.missing is None:
        with mistakes.gathering():
            _require_complete(table, [*filter(table.has, spec.response.columns), *columns])
    mistakes.raise_any()

    predictors = frame_of(columns, len(table))
    observed, used = _usable_rows(spec, predictors, response, flow)
    if not used.all():
        table = table.take(used)
    analysed = _rows(response, used, keep_levels=["y"] if spec.response.levels else [])
    kind.require_estimable(analysed, spec.response)
    analysed_predictors = Predictors(_rows(predictors, used, [n for n, form in forms.items() if form.levels]), forms)
    outcome = lineage.outcome_keys(spec.response.outcome_columns)
    cautions = [
        *unread_sheets(table, "`data.sheet`"),
        *(
            Caution("eligibility", f"The condition {text} reads the response, so the rows were chosen by it.")
            for index, text in enumerate(spec.data.where)
            if lineage.read_by(text, ("data", "where", index)) & outcome
        ),
        *absent_texts(whole, [*spec.data.derive.values(), *spec.data.where]),
        *totals,
        *column_cautions(table, analysed_predictors, kind.measured_columns(spec.response)),
        *repeated_rows(table, [name for name in table.names if not lineage.behind(name) & outcome]),
    ]
    return Cohort(
        analysed_predictors,
        analysed,
        _rows(frame_of(auxiliary, len(used)), used, keep_levels=[]),
        _groups(table, spec.data.cluster) if spec.data.cluster else None,
        {name: _groups(table, name) for name in spec.fold_columns},
        predictors[observed & ~used],
        response[observed & ~used],
        rows_read,
        tuple(flow),
        tuple(cautions),
    )


def _other_uses(table: Table, spec: StudySpec) -> dict[str, SpecPath]:
    ignored = [name for key in spec.data.ignore for name in (is_glob(key, table) and matching(key, table)) or [key]]
    uses: dict[str, SpecPath] = dict.fromkeys(ignored, ("data", "ignore"))
    uses |= dict.fromkeys(spec.missing.auxiliary if spec.missing else (), ("missing", "auxiliary"))
    uses |= {
        name: ("validation", "folds") if name == spec.validation.folds else ("models",) for name in spec.fold_columns
    }
    return uses | dict.fromkeys(filter(None, [spec.data.cluster]), ("data", "cluster"))


def _forms(table: Table, spec: StudySpec, lineage: Lineage, mistakes: Mistakes) -> dict[str, Form]:
    uses = _other_uses(table, spec)
    for name, place in uses.items():
        with mistakes.gathering():
            table.require(name, place)
    skipped = set(map(name_key, uses)) | lineage.behind(*spec.response.columns)
    forms = expand_globs(spec.predictors, table, skipped, mistakes)
    if not forms and not mistakes.found:
        mistakes.add(("predictors",), "No column is left to be a predictor.", "Check the globs and `data.ignore`.")
    outcome = lineage.outcome_keys(spec.response.outcome_columns)
    inputs: dict[str, SpecPath] = {name: ("predictors", name) for name in forms}
    for name, place in (inputs | {n: at for n, at in uses.items() if at[0] == "missing"}).items():
        if lineage.behind(name) & outcome:
            cause = f"{name!r} is the response, or is derived from it, so it cannot help to predict it."
            mistakes.add(place, cause, "Remove it, or list it under `data.ignore` if a glob took it.")
    for name in spec.response.strata or filter(None, [spec.response.person_time]):
        if lineage.behind(name) & outcome:
            cause = f"{name!r} is derived from the response, so it cannot help to predict it."
            key = "strata" if spec.response.strata else "person_time"
            mistakes.add(("response", key), cause, "Use a column that is known before the response is.")
    return forms


def _require_complete(table: Table, names: list[str]) -> None:
    holes = {name: table.missing(name) for name in names}
    if found := [f"{n} ({h.sum():,}, first on {table.line(h.argmax())})" for n, h in holes.items() if h.any()]:
        raise InputError.at(
            table.source,
            f"Cells are missing in {listing(found)}, and the spec does not say what to do.",
            "Add `missing: impute`, or `missing: complete_case` to drop those rows.",
        )


def _usable_rows(
    spec: StudySpec, predictors: pd.DataFrame, response: pd.DataFrame, flow: list[Exclusion]
) -> tuple[NDArray[np.bool_], NDArray[np.bool_]]:
    """The rows that have a response, and those of them that are analysed. Adds the losses to `flow`."""
    observed, complete = response.notna().all(axis=1).to_numpy(), predictors.notna().all(axis=1).to_numpy()
    used = observed if spec.imputes else observed & complete
    flow += missing_value_exclusions(response, used)
    if not observed.any():
        raise InputError.at(("response", "column"), "The response is missing in every row.", "Check the column.")
    if not used.any():
        raise InputError.at(("missing",), "No rows are complete.", "Remove the emptiest predictors, or impute.")
    return observed, used


def _rows(frame: pd.DataFrame, used: NDArray[np.bool_], keep_levels: list[str]) -> pd.DataFrame:
    """The used rows. A level that only dropped rows had is no level, unless the spec declares it."""
    if used.all():
        return frame
    frame = frame[used].reset_index(drop=True)
    for name in frame.select_dtypes("category").columns.difference(keep_levels):
        frame[name] = frame[name].cat.remove_unused_categories()
    return frame


def _groups(table: Table, name: str) -> NDArray[np.intp]:
    table.refuse_where(table.missing(name), name, "is missing", "Every row needs its cluster or fold.")
    groups = factor(table, name)
    if len(groups.categories) < 2:
        raise InputError.at(table.source, f"{name!r} puts every row in one group.", "Use a column with several.")
    return groups.codes.astype(np.intp)
