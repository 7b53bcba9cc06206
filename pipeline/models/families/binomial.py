"""Logistic regression: P(y = 1) = expit(intercept + eta)."""

from dataclasses import dataclass

import numpy as np

from pipeline.models.arrays import Bools, Floats, row_dot
from pipeline.models.columns import Columns
from pipeline.models.family import Family, Likelihood, Point, Target, single_intercept_point


def expit(x: Floats) -> Floats:
    """1 / (1 + exp(−x)), through NumPy's vectorised exponential.

    >>> expit(np.array([-800.0, 0, 800])).tolist()
    [0.0, 0.5, 1.0]
    """
    with np.errstate(over="ignore"):
        odds_against = np.exp(-x)
    odds_against += 1
    return np.reciprocal(odds_against, out=odds_against)


@dataclass(frozen=True)
class _Bernoulli(Likelihood):
    y: Floats
    counts: Floats
    exact_hessian = True

    def start(self) -> Floats:
        return np.log(self.counts @ self.y / (self.counts @ (1 - self.y)))[:, None]

    def varies(self) -> Bools:
        return np.isfinite(self.start()[:, 0])

    def at(self, ancillary: Floats, eta: Floats, columns: Columns) -> Point:
        # In the odds against what was observed, both classes' formulas are one, and exact in the tails.
        sign = 1 - 2 * self.y
        against = eta[:, 0] + ancillary
        against *= sign
        np.exp(np.minimum(against, 700, out=against), out=against)
        total = against + 1
        against /= total
        missed = self.counts * against
        residual = missed * -sign
        return single_intercept_point(lambda: -row_dot(self.counts, np.log(total)), residual, lambda: missed / total)


class Binomial(Family):
    title = "logistic regression"
    ratio = "odds ratio"
    curvature_rate = 1.0
    remedy = "Merge sparse levels, or use Firth's correction with `penalty: {method: firth}`."

    def on(self, counts: Floats) -> Likelihood:
        return _Bernoulli(self.outcome.y, counts)

    @property
    def targets(self) -> tuple[Target, ...]:
        return (Target("risk", self.outcome.y, "probability"),)

    def expected(self, baseline: Floats, eta: Floats) -> Floats:
        return expit(self.linear_predictor(baseline, eta))
