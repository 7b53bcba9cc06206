"""Carry a saved model to new rows. A row's prediction depends on no other row."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from pipeline.data.expressions import columns_of, parse
from pipeline.data.levels import factor
from pipeline.data.predictors import frame_of, require_domain, typed_predictor
from pipeline.data.response import setting_columns
from pipeline.data.rows import derive
from pipeline.data.table import Table
from pipeline.errors import Mistakes, SpecPath, did_you_mean, listing
from pipeline.models.arrays import Bools, Floats, Ints
from pipeline.models.families import family_of
from pipeline.prediction.bands import predictions
from pipeline.prediction.model_file import SavedModel, SavedResponse
from pipeline.spec.base import level_key, name_key
from pipeline.spec.predictors import Form
from pipeline.spec.response import ResponseSpec

_BLOCK = 1536
"""Rows: a multiple of every width of tile that BLAS works in."""


def supply(
    table: Table, expressions: Mapping[str, str], required: Iterable[str], optional: Iterable[str] = ()
) -> Table:
    """Derive, as the study did, whichever of these columns the table lacks."""
    by_key = {name_key(name): (name, text) for name, text in expressions.items()}
    place: SpecPath = ("data",)
    mistakes = Mistakes()

    def lacking(name: str) -> list[str]:
        """Add the column if it can be had; else give the columns for want of which it cannot."""
        nonlocal table
        if table.has(name) or name_key(name) not in by_key:
            return [] if table.has(name) else [name]
        spelt, text = by_key.pop(name_key(name))
        absent = [one for source in columns_of(parse(text, place)) for one in lacking(source)]
        if absent:
            by_key[name_key(name)] = spelt, text
        else:
            table = derive(table, {spelt: text}, place)
        return absent

    for name in required:
        if absent := dict.fromkeys(lacking(name)):
            sources = "" if name in absent else f", nor {listing(absent)} to derive it from"
            mistakes.add(table.source, f"The table has no column {name!r}{sources}.", did_you_mean(name, table.names))
    mistakes.raise_any()
    for name in optional:
        lacking(name)
    return table


def supply_inputs(table: Table, model: SavedModel) -> Table:
    required = [name for name, one in model.inputs.items() if one.required]
    return supply(table, model.derive, [*required, *model.response.columns], model.inputs)


def typed_inputs(table: Table, model: SavedModel) -> pd.DataFrame:
    """The model's inputs, with their holes. One that only helps to impute is all holes if the table lacks it."""
    columns: dict[str, Any] = {}
    mistakes = Mistakes()
    for name, known in model.inputs.items():
        with mistakes.gathering():
            if not table.has(name):
                empty = pd.Categorical.from_codes(np.full(len(table), -1), known.levels)
                columns[name] = empty if known.levels else np.full(len(table), np.nan)
            elif known.levels:
                fix = "The study had no such level, so the model cannot predict for it. Correct or remove the row."
                columns[name] = factor(table, name, known.levels, fix)
            else:
                columns[name] = typed_predictor(table, name, Form(range=known.range))
                if encoding := model.design.encodings.get(name):
                    require_domain(table, name, columns[name], encoding.transform)
    mistakes.raise_any()
    return frame_of(columns, len(table))


def setting_of(table: Table, response: SavedResponse) -> tuple[dict[str, Any], Bools]:
    """Each row's offset and stratum, as `Outcome` takes them, and whether the row has them."""
    spec = ResponseSpec.model_construct(
        column="", type="count", person_time=response.person_time, strata=response.strata
    )
    columns, known = setting_columns(table, spec), np.ones(len(table), bool)
    found: dict[str, Any] = {}
    if "person_time" in columns:
        known &= ~np.isnan(columns["person_time"])
        found["offset"] = np.log(columns["person_time"])
    if "strata" in columns:
        places = {level_key(name): place for place, name in enumerate(response.strata_names)}
        cells = columns["strata"]
        found["strata"] = np.array([*(places.get(level_key(name), -2) for name in cells.categories), -1])[cells.codes]
        fault = f"is not in one of the study's strata ({'; '.join(response.strata_names[:12])})"
        table.refuse_where(found["strata"] == -2, response.strata[0], fault, "Correct or remove the row.")
        known &= found["strata"] >= 0
    return found, known


@dataclass(frozen=True)
class NewRows:
    """New rows, as far as a model can take them."""

    inputs: pd.DataFrame
    usable: Bools
    """The rows that have all that the model needs, or can be given it by imputation."""
    setting: dict[str, Any]
    design: Floats
    """The centred design of the usable rows."""


def _blocks(rows: int) -> Ints:
    """Row numbers in blocks of one size, the last filled up with repeats. There is a block even for no rows.

    BLAS rounds the last rows of a product, and all of a small one, in another way. In these blocks a row gets the
    same last digit wherever it stands.
    """
    return np.resize(np.arange(rows), (max(-(-rows // _BLOCK), 1), _BLOCK if rows else 0))


def new_rows(table: Table, model: SavedModel) -> NewRows:
    """From a table that has been through `supply_inputs`."""
    inputs = typed_inputs(table, model)
    setting, usable = setting_of(table, model.response)
    if not model.imputer:
        usable &= inputs.notna().all(axis=1).to_numpy()
    frame = inputs if usable.all() else inputs[usable].reset_index(drop=True)
    if model.imputer and len(frame):
        filled_up = frame.take(_blocks(len(frame)).ravel()).reset_index(drop=True)
        frame = model.imputer.complete(filled_up)[: len(frame)]
    design = model.fit.rows(model.reduction.apply(frame))
    return NewRows(inputs, usable, {key: values[usable] for key, values in setting.items()}, design)


def predict(table: Table, model: SavedModel) -> pd.DataFrame:
    """One row for each of the table's. A row that cannot be predicted is blank, and `flags` says why."""
    table = supply_inputs(table, model)
    rows = new_rows(table, model)
    count = len(rows.design)
    parts = [
        _predict_block(model, rows.design.take(block, 0), {key: one[block] for key, one in rows.setting.items()})
        for block in _blocks(count)
    ]
    columns = {name: np.full(len(table), np.nan) for name in parts[0][0]}
    for name, values in columns.items():
        values[rows.usable] = np.concatenate([found[name] for found, _ in parts])[:count]
    undetermined = np.zeros(len(table), bool)
    undetermined[rows.usable] = ~np.concatenate([estimable for _, estimable in parts])[:count]
    return pd.DataFrame(columns).assign(flags=_flags(table, model, rows, undetermined))


def _predict_block(model: SavedModel, design: Floats, setting: Mapping[str, Any]) -> tuple[dict[str, Floats], Bools]:
    """The columns of predictions, and whether the study's data determine each row's."""
    family = family_of(model.response.outcome(len(design), **setting))
    linear = family.linear_predictor(model.baseline[None], (model.slopes @ design.T)[None])[0]
    if model.response.family in ("cox", "ordinal"):
        # With no intercept to absorb it, the centring is undone.
        linear = linear + (model.slopes @ model.centre - model.design.to_raw(model.slopes)[0])[:, None]
    columns = {
        "linear_predictor" + (f"_{prefix[:-1]}" if prefix else ""): values
        for prefix, values in zip(family.equation_names, linear, strict=True)
    }
    estimable = model.aliasing.estimable(design)
    for name, line in predictions(family, model.fit, model.spread, design).items():
        columns[name] = line.estimate
        for end, values in ("low", line.low), ("high", line.high):
            if values is not None:
                columns[f"{name}_{end}"] = np.where(estimable, values, np.nan)
    return columns, estimable


def _flags(table: Table, model: SavedModel, rows: NewRows, undetermined: Bools) -> Any:
    raised = {"the study had no such combination of values": undetermined}
    for name in model.response.columns:
        raised[f"{name} is missing"] = table.missing(name)
    for name, known in model.inputs.items():
        if known.required:
            values = rows.inputs[name]
            raised[f"{name} was imputed" if model.imputer else f"{name} is missing"] = values.isna().to_numpy()
            if known.observed:
                outside = (values < known.observed[0]) | (values > known.observed[1])
                raised[f"{name} is outside the study's range"] = outside.to_numpy()
    flags = np.full(len(table), "", object)
    for text, which in raised.items():
        flags[which] = [f"{earlier}; {text}" if earlier else text for earlier in flags[which]]
    return flags
