"""The models' validation on external tables."""

from collections.abc import Mapping
from typing import Any

import pandas as pd

from pipeline.engine.dag import successes
from pipeline.engine.serialise import plain
from pipeline.errors import Caution
from pipeline.models.families import family_of
from pipeline.prediction.model_file import SavedModel
from pipeline.prediction.predict import new_rows, typed_inputs
from pipeline.procedure.fits import Fits
from pipeline.responses import kind_for
from pipeline.spec.response import ResponseSpec
from pipeline.study.describe import characteristics
from pipeline.study.external_rows import ExternalRows, coded_response, eligible_rows, external_rows
from pipeline.study.nodes.fitting import FitSteps
from pipeline.study.nodes.model_files import ModelFileSteps
from pipeline.study.nodes.plan import PlanSteps
from pipeline.validation.external import validate_externally


class ExternalSteps:
    """Of one external table."""

    def __init__(
        self, plan: PlanSteps, name: str, fits: Mapping[str, FitSteps], files: Mapping[str, ModelFileSteps]
    ) -> None:
        graph, spec, table = plan.graph, plan.spec, plan.data.tables.external[name]
        block, place = spec.validation.external[name], ("validation", "external", name)
        models = successes({model: steps.model for model, steps in files.items()})
        checked = graph.add(f"check:external:{name}", eligible_rows, check=True)(
            table.output,
            plan.data.predictors.output,
            block=block,
            place=place,
            response=spec.response,
            study_derive=spec.data.derive,
        )
        rows = graph.add(f"external_rows:{name}", external_rows)(
            checked.output, models, response=spec.response, may_drop=spec.missing is not None, cluster=block.cluster
        ).output
        self.result = graph.add(f"case_mix:{name}", case_mix, store=True)(rows, models, response=spec.response)
        self.performance = {
            model: graph.add(f"external:{name}:{model}", performance, store=True)(
                rows,
                steps.model.output,
                fits[model].final.output,
                column=spec.response.column,
                thresholds=spec.validation.thresholds,
                seed=spec.seed,
            )
            for model, steps in files.items()
        }
        """By model."""
        self.cautions = [graph.add(f"cautions:external:{name}", cautions)(checked.output)]


def cautions(rows: ExternalRows) -> tuple[Caution, ...]:
    return rows.cautions


def case_mix(rows: ExternalRows, models: Mapping[str, SavedModel], *, response: ResponseSpec) -> dict[str, Any]:
    columns: dict[str, pd.Series] = {}
    for model in models.values():
        inputs = typed_inputs(rows.table, model)
        columns |= {column: inputs[column] for column, known in model.inputs.items() if known.required}
    described = characteristics(pd.DataFrame(columns), kind_for(response).described(rows.response, response), None)
    found = {
        "rows_read": rows.rows_read,
        "rows_used": len(rows.table),
        "flow": rows.flow,
        "case_mix": described["overall"],
    }
    return plain(found)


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
