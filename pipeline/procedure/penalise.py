"""Ridge, lasso and elastic net."""

from pipeline.errors import InputError
from pipeline.models.sample import Sample
from pipeline.procedure.fits import Estimates
from pipeline.procedure.regression import Regression
from pipeline.spec.penalty import PenaltySpec


def penalise(name: str, penalty: PenaltySpec, regression: Regression, sample: Sample) -> Estimates:
    raise InputError.at(("models", name, "penalty"), "Penalties are not available yet.", "Remove it.")
