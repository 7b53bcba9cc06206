"""Model files, and their validation on external tables."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from pipeline.data.levels import factor
from pipeline.data.predictors import Predictors
from pipeline.data.read import read_table
from pipeline.data.response import require_variation, typed_response
from pipeline.data.rows import Exclusion, derive, eligible
from pipeline.data.table import Table
from pipeline.errors import InputError, SpecPath
from pipeline.models.arrays import Floats, Ints
from pipeline.models.families import family_of
from pipeline.procedure.fits import Fits
from pipeline.procedure.inference import Inference
from pipeline.procedure.predict import new_rows, supply, supply_inputs, typed_inputs
from pipeline.procedure.procedure import Procedure
from pipeline.procedure.saved import SavedModel, save
from pipeline.procedure.spread import Spread
from pipeline.spec.data import DataSpec
from pipeline.spec.load import Source
from pipeline.spec.response import ResponseSpec
from pipeline.study.dag import Node
from pipeline.study.describe import characteristics, response_columns
from pipeline.study.results import plain
from pipeline.validation.external import validate_externally


def nodes(source: Source) -> Iterator[Node]:
    spec = source.spec
    # What the study says its cells mean holds for other tables too, unless they say otherwise.
    meanings = {"na": spec.data.na, "dates": spec.data.dates}
    models = {name: f"model:{name}" for name in spec.models}
    for name, step in models.items():
        inputs = (f"procedure:{name}", f"fit:{name}", f"inference:{name}", f"spread:{name}", "predictors")
        options = {"name": name, "response": spec.response, "derive": spec.data.derive, **meanings}
        yield Node(step, saved_model, inputs, options, store=True)
        yield Node(f"file:models/{name}.json", model_file, (step,), timed_as=step, store=True)
    for name, given in spec.validation.external.items():
        place, table, rows = ("validation", "external", name), f"table:{name}", f"external_rows:{name}"
        block = given.model_copy(update={key: meanings[key] for key in meanings if key not in given.model_fields_set})
        yield Node(table, read_table, options={"block": block, "home": source.home, "place": place})
        options = {"block": block, "place": place, "response": spec.response, "study_derive": spec.data.derive}
        yield Node(f"check:external:{name}", eligible_rows, (table,), options)
        options = {"response": spec.response, "may_drop": spec.missing is not None, "cluster": block.cluster}
        yield Node(rows, external_rows, (f"check:external:{name}", models), options)
        yield Node(
            f"case_mix:{name}", case_mix, (rows, models), {"response": spec.response}, ("external", name), store=True
        )
        for model, step in models.items():
            options = {"thresholds": spec.validation.thresholds, "seed": spec.seed}
            at = ("models", model, "external", name)
            yield Node(f"external:{name}:{model}", performance, (rows, step, f"fit:{model}"), options, at, store=True)


def saved_model(
    procedure: Procedure, final: Fits, inference: Inference, spread: Spread | None, predictors: Predictors, **spec: Any
) -> SavedModel:
    return save(procedure.family, final.only, inference, spread, predictors, **spec)


def model_file(model: SavedModel) -> bytes:
    return model.json_bytes()


@dataclass(frozen=True)
class ExternalRows:
    table: Table
    flow: tuple[Exclusion, ...]
    rows_read: int
    response: pd.DataFrame
    clusters: Ints | None = None


def eligible_rows(
    table: Table, *, block: DataSpec, place: SpecPath, response: ResponseSpec, study_derive: dict[str, str]
) -> ExternalRows:
    """The rows that meet the block's own `where`. The study's does not apply."""
    rows_read = len(table)
    table = supply(derive(table, block.derive, place), study_derive, response.columns, study_derive)
    if block.cluster:
        table.require(block.cluster, (*place, "cluster"))
    table, flow = eligible(table, block, place)
    return ExternalRows(table, tuple(flow), rows_read, typed_response(table, response))


def external_rows(
    rows: ExternalRows, models: Mapping[str, SavedModel], *, response: ResponseSpec, may_drop: bool, cluster: str | None
) -> ExternalRows:
    """The rows that every model can predict and that have a response."""
    table, flow = rows.table, list(rows.flow)
    used = observed = rows.response.notna().all(axis=1).to_numpy()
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
    for reason, before, after in (
        ("Missing response", len(table), observed.sum()),
        ("Missing a predictor", observed.sum(), used.sum()),
    ):
        if after < before:
            flow.append(Exclusion(reason, int(before - after), int(after)))
    table, kept = table.take(used), rows.response[used].reset_index(drop=True)
    try:
        require_variation(kept, response.model_copy(update={"levels": ()}))
    except InputError as error:
        raise InputError.at(
            table.source, f"In this external table: {error.problems[0].cause}", error.problems[0].fix
        ) from None
    if cluster:
        table.refuse_where(table.missing(cluster), cluster, "is missing", "Every row needs its cluster.")
    clusters = factor(table, cluster).codes.astype(np.intp) if cluster else None
    return ExternalRows(table, tuple(flow), rows.rows_read, kept, clusters)


def case_mix(rows: ExternalRows, models: Mapping[str, SavedModel], *, response: ResponseSpec) -> dict[str, Any]:
    columns: dict[str, pd.Series] = {}
    for model in models.values():
        inputs = typed_inputs(rows.table, model)
        columns |= {name: inputs[name] for name, known in model.inputs.items() if known.required}
    described = characteristics(pd.DataFrame(columns), response_columns(rows.response, response), None)
    return plain(
        {"rows_read": rows.rows_read, "rows_used": len(rows.table), "flow": rows.flow, "case_mix": described["overall"]}
    )


def _coded(rows: ExternalRows, model: SavedModel) -> Floats:
    """The response, with any levels numbered as in the study."""
    y, levels = rows.response["y"], model.response.levels
    if not levels:
        return y.to_numpy(float)
    table = rows.table.with_column("response", y.array)
    if model.response.family == "ordinal" and table.is_numeric("response"):
        study = pd.to_numeric(pd.Series(levels), errors="coerce")
        if study.is_monotonic_increasing:
            # A value between two of the study's levels has reached the lower, and not the higher.
            return np.maximum(study.searchsorted(table.numbers("response"), side="right") - 1, 0).astype(float)
    return factor(
        table, "response", levels, "The study's response has no such level. Correct or exclude the row."
    ).codes.astype(float)


def performance(
    rows: ExternalRows, model: SavedModel, final: Fits, *, thresholds: tuple[float, ...], seed: int
) -> dict[str, Any]:
    # The predictions are made before the response is joined to the rows, so imputation cannot see it.
    new = new_rows(rows.table, model)
    eta = (model.slopes @ new.design.T)[None]
    time = {"time": rows.response["time"].to_numpy(float)} if "time" in rows.response else {}
    family = family_of(model.response.outcome(len(rows.table), y=_coded(rows, model), **time, **new.setting))
    found = validate_externally(family, model.baseline[None], eta, rows.clusters, thresholds, seed)
    study = final.fitted_eta[0, 0]
    moments = {"shift": eta[0, 0].mean() - study.mean(), "sd": eta[0, 0].std(), "study_sd": study.std()}
    return plain(found) | plain({"linear_predictor": moments})
