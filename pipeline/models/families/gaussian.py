"""Least squares: minimise Σ count · (y − intercept − eta)²."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from pipeline.models.arrays import Floats, row_dot
from pipeline.models.columns import Columns
from pipeline.models.family import Family, Likelihood, Point, Target, single_intercept_point


@dataclass(frozen=True)
class _Squares(Likelihood):
    y: Floats
    counts: Floats

    def start(self) -> Floats:
        return (self.counts @ self.y / self.counts.sum(axis=1))[:, None]

    def at(self, ancillary: Floats, eta: Floats, columns: Columns) -> Point:
        error = self.y - ancillary - eta[:, 0]
        residual = self.counts * error
        return single_intercept_point(-row_dot(residual, error) / 2, residual, lambda: self.counts)


class Gaussian(Family):
    title = "least squares regression"
    estimates_dispersion = True
    quadratic = True
    curvature_rate = 0.0

    def on(self, counts: Floats) -> Likelihood:
        return _Squares(self.outcome.y, counts)

    @property
    def targets(self) -> tuple[Target, ...]:
        return (Target("mean", self.outcome.y, "real"),)

    def expected(self, baseline: Floats, eta: Floats) -> Floats:
        return self.linear_predictor(baseline, eta)

    def predict(self, baseline: Floats, eta: Floats) -> dict[str, Floats]:
        """The mean; after a transform, the back-transformed mean, which is a median."""
        mean = self.expected(baseline, eta)[:, 0]
        match self.outcome.transform:
            case "log":
                return {"predicted": np.exp(mean)}
            case "sqrt":
                return {"predicted": np.maximum(mean, 0) ** 2}
        return {"predicted": mean}

    @cached_property
    def unit(self) -> float:
        return float(self.outcome.y.var())

    def loglik(self, deviance: Floats, counts: Floats) -> Floats:
        rows = counts.sum(axis=1)
        with np.errstate(divide="ignore"):
            return -rows / 2 * (np.log(2 * np.pi * np.maximum(deviance, 0) / rows) + 1)
