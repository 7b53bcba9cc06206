"""The rows of an external table on which the models are validated."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np
import pandas as pd

from pipeline.data.cautions import unread_sheets
from pipeline.data.levels import factor
from pipeline.data.predictors import Predictors
from pipeline.data.response import typed_response
from pipeline.data.rows import Exclusion, Lineage, derive, eligible, missing_value_exclusions
from pipeline.data.table import Table
from pipeline.errors import Caution, InputError, SpecPath
from pipeline.models.arrays import Floats, Ints
from pipeline.prediction.model_file import SavedModel
from pipeline.prediction.predict import supply, supply_inputs, typed_inputs
from pipeline.responses import kind_for
from pipeline.spec.base import name_key
from pipeline.spec.data import DataSpec
from pipeline.spec.response import ResponseSpec

# With more numeric levels than this, an ordinal response is a measurement, and new rows may hold other values.
_MEASURED_LEVELS = 10


@dataclass(frozen=True)
class ExternalRows:
    table: Table
    flow: tuple[Exclusion, ...]
    rows_read: int
    response: pd.DataFrame
    cautions: tuple[Caution, ...]
    clusters: Ints | None = None


def eligible_rows(
    table: Table,
    predictors: Predictors,
    *,
    block: DataSpec,
    place: SpecPath,
    response: ResponseSpec,
    study_derive: dict[str, str],
) -> ExternalRows:
    """The rows that meet the block's own `where`. The study's does not apply."""
    rows_read, own = len(table), set(map(name_key, block.derive))
    inherited = {name: text for name, text in study_derive.items() if name_key(name) not in own and not table.has(name)}
    lineage = Lineage(block.derive | inherited, place)
    outcome = lineage.outcome_keys(response.outcome_columns)
    for name in predictors.forms:
        if lineage.behind(name) & outcome:
            cause = f"In this table the predictor {name!r} is derived from the response, or the response from it alone."
            raise InputError.at((*place, "derive"), cause, "Derive it from what was known before the response.")
    table = supply(derive(table, block.derive, place), study_derive, response.columns, study_derive)
    if block.cluster:
        table.require(block.cluster, (*place, "cluster"))
    table, flow = eligible(table, block, place)
    cautions = tuple(
        Caution("eligibility", f"In {place[-1]}, the condition {text} reads the response, so rows were chosen by it.")
        for text in block.where
        if lineage.read_by(text, place) & outcome
    )
    cautions += tuple(unread_sheets(table, f"`sheet` under {place[-1]}"))
    return ExternalRows(table, tuple(flow), rows_read, typed_response(table, response, kind_for(response)), cautions)


def external_rows(
    rows: ExternalRows, models: Mapping[str, SavedModel], *, response: ResponseSpec, may_drop: bool, cluster: str | None
) -> ExternalRows:
    """The rows that every model can predict and that have a response."""
    table, flow = rows.table, list(rows.flow)
    used = rows.response.notna().all(axis=1).to_numpy()
    for model in models.values():
        table = supply_inputs(table, model)
        if not model.imputer:
            used = used & typed_inputs(table, model).notna().all(axis=1).to_numpy()
    if not (may_drop or used.all()):
        raise InputError.at(
            f"{table.source}, line {table.lines[used.argmin()]}",
            f"Cells are missing on {(~used).sum():,} of its rows, and the spec does not say what to do.",
            "Add `missing: impute`, or `missing: complete_case` to drop those rows.",
        )
    flow += missing_value_exclusions(rows.response, used)
    table, kept = table.take(used), rows.response[used].reset_index(drop=True)
    try:
        kind_for(response).require_estimable(
            kept, response.model_copy(update={"levels": (), "horizons": model.response.horizons})
        )
    except InputError as error:
        raise InputError.at(
            table.source, f"In this external table: {error.problems[0].cause}", error.problems[0].fix
        ) from None
    if cluster:
        table.refuse_where(table.missing(cluster), cluster, "is missing", "Every row needs its cluster.")
    clusters = factor(table, cluster).codes.astype(np.intp) if cluster else None
    return ExternalRows(table, tuple(flow), rows.rows_read, kept, rows.cautions, clusters)


def coded_response(rows: ExternalRows, model: SavedModel, column: str) -> Floats:
    """The response, with any levels numbered as in the study."""
    levels = model.response.levels
    if not levels:
        return rows.response["y"].to_numpy(float)
    if model.response.family == "ordinal" and len(levels) > _MEASURED_LEVELS:
        study = pd.to_numeric(pd.Series(levels), errors="coerce")
        if study.is_monotonic_increasing:
            # A value between two of the study's levels has reached the lower, and not the higher.
            return np.maximum(study.searchsorted(rows.table.numbers(column), side="right") - 1, 0).astype(float)
    fix = "The study's response has no such level. Recode it with `derive`, or exclude the row with `where`."
    return factor(rows.table, column, levels, fix).codes.astype(float)
