"""Least squares: minimise Σ count · weight · (y − intercept − eta)²."""

from dataclasses import replace
from functools import cached_property, partial
from typing import Literal

import numpy as np

from pipeline.data.transforms import TRANSFORMS, back_transformed
from pipeline.frozen import frozen
from pipeline.models import special
from pipeline.models.arrays import Floats, Ints, row_dot
from pipeline.models.cholesky import masked_inverse
from pipeline.models.columns import Columns
from pipeline.models.families.glm import SingleEquation
from pipeline.models.family import Explained, Parameters, Refits, Target
from pipeline.models.likelihood import Likelihood, Point, single_intercept_point
from pipeline.models.means import Means, Quantity
from pipeline.models.prediction_formula import NewRow, PredictionFormula
from pipeline.models.risk_ratios import RiskRatioScale, of_differences
from pipeline.models.sampling import Test

# A residual variance under this share of the response's is rounding error.
_EXACT = 1e-12


@frozen
class _Squares(Likelihood):
    y: Floats
    counts: Floats

    def start(self) -> Floats:
        return (self.counts @ self.y / self.counts.sum(axis=1))[:, None]

    def at(self, ancillary: Floats, eta: Floats, columns: Columns) -> Point:
        error = self.y - ancillary - eta[:, 0]
        residual = self.counts * error
        return single_intercept_point(-row_dot(residual, error) / 2, residual, lambda: self.counts)


class Gaussian(SingleEquation):
    title = "linear regression"
    estimates_dispersion = True
    deviance_name = "Residual sum of squares"
    test_name = "F"
    discrete = False
    quadratic = True
    curvature_rate = 0.0

    @property
    def ratio(self) -> str | None:
        return TRANSFORMS[self.outcome.transform].ratio if self.outcome.transform else None

    @property
    def back_transformed(self) -> Literal["median"] | None:
        return "median" if self.outcome.transform else None

    def on(self, counts: Floats) -> Likelihood:
        return _Squares(self.outcome.y, self.outcome.weighted(counts))

    def on_own_rows(self, rows: Ints, counts: Floats) -> Likelihood:
        return _Squares(self.outcome.y[rows], counts)

    @property
    def targets(self) -> tuple[Target, ...]:
        return (Target("mean", self.outcome.y, "real"),)

    def expected(self, baseline: Floats, eta: Floats) -> Floats:
        return self.linear_predictor(baseline, eta)

    def predict(self, baseline: Floats, eta: Floats) -> dict[str, Floats]:
        """The mean; after a transform, the back-transformed mean, which is a median."""
        return {"predicted": back_transformed(self.expected(baseline, eta)[:, 0], self.outcome.transform)}

    def prediction_slope(self, predicted: Floats) -> Floats:
        transform = self.outcome.transform
        return TRANSFORMS[transform].inverse_slope(predicted) if transform else np.ones_like(predicted)

    def formula(self, row: NewRow) -> PredictionFormula:
        title = f"The predicted {self.back_transformed or 'mean'}"
        inverse = partial(back_transformed, transform=self.outcome.transform)
        return PredictionFormula.of_shift(title, inverse, row.lp[0], block="intercepts")

    def quantities(self, ancillary: Floats, eta: Floats, weights: Floats) -> dict[str, Quantity]:
        """After a transform, also the mean taken back to the data's units, which after a log is the geometric mean."""
        means, transform = Means(ancillary + eta[0], np.ones_like(eta), np.ones(1)), self.outcome.transform
        if not transform:
            return {"mean": Quantity(means, "positive" if self.outcome.y.min() >= 0 else "real")}
        mean = means.values @ weights
        value = back_transformed(mean, transform)
        slope = self.prediction_slope(value)
        linearised = Means(value + slope * (means.values - mean), slope * means.eta, slope * means.baseline)
        return {"mean": Quantity(means, "real"), "back_transformed_mean": Quantity(linearised, "positive")}

    @property
    def risk_ratio_scale(self) -> RiskRatioScale:
        return of_differences(float(np.sqrt(np.cov(self.outcome.y, aweights=self.outcome.weights))))

    @cached_property
    def unit(self) -> float:
        return float(self.outcome.y.var())

    def loglik(self, deviance: Floats, counts: Floats) -> Floats:
        rows = counts.sum(axis=1)
        # As in weighted least squares, a row's variance is σ² over its weight.
        precision = 0 if self.outcome.weights is None else counts @ np.log(self.outcome.weights)
        with np.errstate(divide="ignore"):
            return precision / 2 - rows / 2 * (np.log(2 * np.pi * np.maximum(deviance, 0) / rows) + 1)

    def residual_df(self, slopes: int) -> float:
        return float(len(self.outcome) - 1 - slopes)

    def dispersion(self, deviance: float, slopes: int) -> float:
        return max(deviance, 0) / self.residual_df(slopes)

    def deviance_test(self, fall: float, df: int, deviance: float, slopes: int) -> Test:
        return replace(super().deviance_test(fall, df, deviance, slopes), sum_of_squares=max(fall, 0.0))

    def fits_exactly(self, deviance: float) -> bool:
        return bool(deviance <= _EXACT * self.unit * len(self.outcome))

    def explained(self, deviance: float, null_deviance: float, slopes: int | None, refits: Refits) -> Explained:
        r2 = 1 - deviance / null_deviance
        if slopes is None:
            return Explained(r2)
        variance, press = self.dispersion(deviance, slopes), np.mean([self._press(*refit) for refit in refits])
        adjusted = 1 - variance * (len(self.outcome) - 1) / null_deviance
        return Explained(r2, adjusted, float(np.sqrt(variance)), float(1 - press / null_deviance))

    def _press(self, parameters: Parameters, matrix: Floats) -> float:
        """The sum of squared leave-one-out errors. It is NaN if some row has a leverage of 1."""
        self.outcome.require_unweighted("leave-one-out errors")
        centred = matrix - matrix.mean(axis=0)
        inverse = masked_inverse((centred.T @ centred)[None], np.ones((1, matrix.shape[1]), bool))[0]
        remainder = 1 - 1 / len(matrix) - row_dot(centred @ inverse, centred)
        if remainder.min() <= 1e-10:
            return np.nan
        return float(np.sum(((self.outcome.y - self.mean(parameters)) / remainder) ** 2))

    def draw(self, parameters: Parameters, random: np.random.Generator, shape: tuple[int, int]) -> Floats:
        return random.normal(self.mean(parameters), np.sqrt(self.variance(parameters)), shape)

    def variance(self, parameters: Parameters) -> Floats:
        return parameters.dispersion / self.working_weights(parameters)

    def working_weights(self, parameters: Parameters) -> Floats:
        return self.outcome.weighted(np.ones(len(self.outcome)))

    def distribution_function(self, parameters: Parameters, y: Floats) -> Floats:
        return special.ndtr((y - self.mean(parameters)) / np.sqrt(self.variance(parameters)))
