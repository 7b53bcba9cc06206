"""Model files, and their validation on external tables."""

from collections.abc import Iterator, Mapping
from typing import Any

import pandas as pd

from pipeline.data.meanings import inheriting, meanings_of
from pipeline.data.predictors import Predictors
from pipeline.data.read import read_table
from pipeline.models.families import family_of
from pipeline.procedure.fits import Fits
from pipeline.procedure.inference import Inference
from pipeline.procedure.predict import new_rows, typed_inputs
from pipeline.procedure.procedure import Procedure
from pipeline.procedure.saved import SavedModel, save
from pipeline.procedure.spread import Spread
from pipeline.spec.load import Source
from pipeline.spec.response import ResponseSpec
from pipeline.study.dag import Node
from pipeline.study.describe import characteristics, response_columns
from pipeline.study.external_rows import ExternalRows, coded_response, eligible_rows, external_rows
from pipeline.study.results import plain
from pipeline.validation.external import validate_externally


def nodes(source: Source) -> Iterator[Node]:
    spec = source.spec
    meanings = meanings_of(spec.data)
    models = {name: f"model:{name}" for name in spec.models}
    for name, step in models.items():
        inputs = (f"procedure:{name}", f"fit:{name}", f"inference:{name}", f"spread:{name}", "predictors")
        options = {"name": name, "response": spec.response, "derive": spec.data.derive, "reading": meanings}
        yield Node(step, saved_model, inputs, options, store=True)
        yield Node(f"file:models/{name}.json", model_file, (step,), timed_as=step, store=True)
    for name, given in spec.validation.external.items():
        place, table, rows = ("validation", "external", name), f"table:{name}", f"external_rows:{name}"
        block = inheriting(given, meanings)
        yield Node(table, read_table, options={"block": block, "home": source.home, "place": place})
        options = {"block": block, "place": place, "response": spec.response, "study_derive": spec.data.derive}
        yield Node(f"check:external:{name}", eligible_rows, (table, "predictors"), options)
        options = {"response": spec.response, "may_drop": spec.missing is not None, "cluster": block.cluster}
        yield Node(rows, external_rows, (f"check:external:{name}", models), options)
        yield Node(
            f"case_mix:{name}", case_mix, (rows, models), {"name": name, "response": spec.response}, (), store=True
        )
        for model, step in models.items():
            options = {"column": spec.response.column, "thresholds": spec.validation.thresholds, "seed": spec.seed}
            at = ("models", model, "external", name)
            yield Node(f"external:{name}:{model}", performance, (rows, step, f"fit:{model}"), options, at, store=True)


def saved_model(
    procedure: Procedure, final: Fits, inference: Inference, spread: Spread | None, predictors: Predictors, **spec: Any
) -> SavedModel:
    return save(procedure.family, final.only, inference, spread, predictors, **spec)


def model_file(model: SavedModel) -> bytes:
    return model.json_bytes()


def case_mix(
    rows: ExternalRows, models: Mapping[str, SavedModel], *, name: str, response: ResponseSpec
) -> dict[str, Any]:
    columns: dict[str, pd.Series] = {}
    for model in models.values():
        inputs = typed_inputs(rows.table, model)
        columns |= {column: inputs[column] for column, known in model.inputs.items() if known.required}
    described = characteristics(pd.DataFrame(columns), response_columns(rows.response, response), None)
    found = {
        "rows_read": rows.rows_read,
        "rows_used": len(rows.table),
        "flow": rows.flow,
        "case_mix": described["overall"],
    }
    return plain({"external": {name: found}, "cautions": rows.cautions})


def performance(
    rows: ExternalRows, model: SavedModel, final: Fits, *, column: str, thresholds: tuple[float, ...], seed: int
) -> dict[str, Any]:
    # The predictions are made before the response is joined to the rows, so imputation cannot see it.
    new = new_rows(rows.table, model)
    eta = (model.slopes @ new.design.T)[None]
    time = {"time": rows.response["time"].to_numpy(float)} if "time" in rows.response else {}
    family = family_of(
        model.response.outcome(len(rows.table), y=coded_response(rows, model, column), **time, **new.setting)
    )
    found = validate_externally(family, model.baseline[None], eta, rows.clusters, thresholds, seed)
    study = final.fitted_eta[0, 0]
    moments = {"shift": eta[0, 0].mean() - study.mean(), "sd": eta[0, 0].std(), "study_sd": study.std()}
    return plain(found) | plain({"linear_predictor": moments})
