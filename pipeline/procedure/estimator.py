"""From a model's keys to the estimator that they ask for."""

from pipeline.errors import InputError
from pipeline.models.sample import Sample
from pipeline.models.solver import Start
from pipeline.procedure.fits import Estimates
from pipeline.procedure.likelihood import maximum_likelihood
from pipeline.procedure.penalise import penalise
from pipeline.procedure.regression import Regression
from pipeline.spec.models import ModelSpec


def estimate(name: str, model: ModelSpec, regression: Regression, sample: Sample, start: Start | None) -> Estimates:
    if model.select or model.shrink:
        raise InputError.at(("models", name), "`select` and `shrink` are not available yet.", "Remove them.")
    if model.penalty and model.penalised:
        return penalise(name, model.penalty, regression, sample)
    return maximum_likelihood(regression, sample.counts, start=start)
