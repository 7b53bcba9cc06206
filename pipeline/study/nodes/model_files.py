"""Each model as a file."""

from typing import Any

from pipeline.data.codebook import Codebook
from pipeline.data.meanings import meanings_of
from pipeline.inference.infer import Inference
from pipeline.prediction.covariance import PredictionCovariance
from pipeline.prediction.model_file import SavedModel, save
from pipeline.procedure.fits import Fits
from pipeline.procedure.procedure import Procedure
from pipeline.spec.response import ResponseSpec
from pipeline.study.nodes.inference import InferenceSteps


class ModelFileSteps:
    def __init__(self, inference: InferenceSteps) -> None:
        plan, name = inference.fit.plan, inference.fit.name
        data = plan.spec.data
        self.model = plan.graph.add(f"model:{name}", saved_model, store=True)(
            *inference.inferred,
            inference.covariance.output,
            plan.data.codebook.output,
            name=name,
            response=plan.spec.response,
            reading=meanings_of(data),
        )
        self.content = plan.graph.add(f"file:{name}", SavedModel.json_bytes, timed_as=self.model.name, store=True)(
            self.model.output
        )


def saved_model(
    procedure: Procedure,
    final: Fits,
    inference: Inference,
    covariance: PredictionCovariance | None,
    codebook: Codebook,
    *,
    name: str,
    response: ResponseSpec,
    reading: dict[str, Any],
) -> SavedModel:
    return save(
        procedure.family,
        final.only,
        inference,
        covariance,
        codebook,
        name=name,
        response=response,
        reading=reading,
    )
