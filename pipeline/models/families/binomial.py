"""Logistic regression: P(y = 1) = expit(intercept + eta)."""

from functools import cached_property

import numpy as np

from pipeline.frozen import frozen
from pipeline.models.arrays import Bools, Floats, Ints, row_dot
from pipeline.models.columns import Columns
from pipeline.models.families.glm import LEAST_VARIANCE, SingleEquation
from pipeline.models.family import Parameters, Target
from pipeline.models.formula import logistic
from pipeline.models.likelihood import Likelihood, Point, single_intercept_point
from pipeline.models.prediction_formula import NewRow, PredictionFormula
from pipeline.models.risk_ratios import RiskRatioScale, of_odds

# As in glmnet, held-out risks are kept within 1e-5 of 0 and 1.
_MAX_HELD_OUT_LOGIT = np.log(1e5 - 1)
_MAX_EXPONENT = 700


def expit(x: Floats) -> Floats:
    """1 / (1 + exp(−x)), through NumPy's vectorised exponential.

    >>> expit(np.array([-800.0, 0, 800])).tolist()
    [0.0, 0.5, 1.0]
    """
    with np.errstate(over="ignore"):
        odds_against = np.exp(-x)
    odds_against += 1
    return np.reciprocal(odds_against, out=odds_against)


def _odds_against(logit: Floats, sign: Floats) -> Floats:
    """The odds against the observed class, in place of `logit`. In their terms, formulas are exact in both tails."""
    logit *= sign
    if not logit.max(initial=0) < _MAX_EXPONENT:
        logit.clip(-np.inf, _MAX_EXPONENT, out=logit)
    return np.exp(logit, out=logit)


def error_risks(logit: Floats, sign: Floats) -> tuple[Floats, Floats]:
    """The risk of the class that was not observed, in place of `logit`, and one over that of the class that was.

    `sign` is 1 − 2y.
    """
    odds = _odds_against(logit, sign)
    total = odds + 1
    odds /= total
    return odds, total


@frozen
class _Bernoulli(Likelihood):
    y: Floats
    counts: Floats
    exact_hessian = True

    def start(self) -> Floats:
        return np.log(self.counts @ self.y / (self.counts @ (1 - self.y)))[:, None]

    def varies(self) -> Bools:
        return np.isfinite(self.start()[:, 0])

    def at(self, ancillary: Floats, eta: Floats, columns: Columns) -> Point:
        against, total = error_risks(eta[:, 0] + ancillary, self._sign)
        residual = np.multiply(against, self._signed_counts, out=against if len(against) >= len(self.counts) else None)

        def weights() -> Floats:
            signed = residual / total
            return np.abs(signed, out=signed)

        return single_intercept_point(lambda: -row_dot(self.counts, np.log(total)), residual, weights)

    def value(self, ancillary: Floats, eta: Floats, columns: Columns) -> Floats:
        odds = _odds_against(eta[:, 0] + ancillary, self._sign)
        odds += 1
        return -row_dot(self.counts, np.log(odds, out=odds))

    @cached_property
    def _sign(self) -> Floats:
        return 1 - 2 * self.y

    @cached_property
    def _signed_counts(self) -> Floats:
        return self.counts * -self._sign


class Binomial(SingleEquation):
    title = "logistic regression"
    ratio = "odds ratio"
    curvature_rate = 1.0
    remedy = "Merge sparse levels, or use Firth's correction with `penalty: {method: firth}`."

    def on(self, counts: Floats) -> Likelihood:
        return _Bernoulli(self.outcome.y, self.outcome.weighted(counts))

    def on_own_rows(self, rows: Ints, counts: Floats) -> Likelihood:
        return _Bernoulli(self.outcome.y[rows], counts)

    def bounded_for_tuning(self, ancillary: Floats, eta: Floats) -> Floats:
        return np.clip(eta, -_MAX_HELD_OUT_LOGIT - ancillary[:, None], _MAX_HELD_OUT_LOGIT - ancillary[:, None])

    @property
    def targets(self) -> tuple[Target, ...]:
        return (Target("risk", self.outcome.y, "probability"),)

    def expected(self, baseline: Floats, eta: Floats) -> Floats:
        return expit(self.linear_predictor(baseline, eta))

    def prediction_slope(self, predicted: Floats) -> Floats:
        return predicted * (1 - predicted)

    def formula(self, row: NewRow) -> PredictionFormula:
        title = "The probability of the event"
        return PredictionFormula.of_shift(title, logistic, row.lp[0], block="intercepts", is_probability=True)

    @property
    def risk_ratio_scale(self) -> RiskRatioScale:
        return of_odds(float(np.average(self.outcome.y, weights=self.outcome.weights)))

    def draw(self, parameters: Parameters, random: np.random.Generator, shape: tuple[int, int]) -> Floats:
        return random.random(shape) < self.mean(parameters)

    def variance(self, parameters: Parameters) -> Floats:
        return np.maximum(self.prediction_slope(self.mean(parameters)), LEAST_VARIANCE)

    def working_weights(self, parameters: Parameters) -> Floats:
        return self.outcome.weighted(self.variance(parameters))

    def distribution_function(self, parameters: Parameters, y: Floats) -> Floats:
        return np.where(y < 1, (y >= 0) * (1 - self.mean(parameters)), 1)
