"""From a model's keys to the estimator that they ask for."""

from pipeline.models.sample import Sample
from pipeline.models.solver import Start
from pipeline.procedure.fits import Estimates
from pipeline.procedure.likelihood import maximum_likelihood
from pipeline.procedure.penalise import penalise
from pipeline.procedure.regression import Regression
from pipeline.procedure.select import select
from pipeline.procedure.shrink import shrink
from pipeline.spec.models import ModelSpec


def estimate(name: str, model: ModelSpec, regression: Regression, sample: Sample, start: Start | None) -> Estimates:
    if model.penalty and model.penalised:
        return penalise(name, model.penalty, regression, sample)

    def unshrunk(rows: Sample, near: Start | None) -> Estimates:
        if model.select:
            return select(model.select, regression, rows, ("models", name, "select"))
        return maximum_likelihood(regression, rows.counts, start=near)

    return shrink(model, unshrunk, regression, sample, start) if model.shrink else unshrunk(sample, start)
