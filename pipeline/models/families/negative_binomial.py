"""Negative binomial regression: Poisson's mean μ, with variance μ + αμ², where α = 1/θ.

A row's log-likelihood is Σ_{j<y} log(1 + αj) + y·log μ − (y + 1/α)·log(1 + αμ) − log y!.
The second own parameter is √α. Counts that vary no more than Poisson's then have an ordinary maximum at 0,
where the model is Poisson's, instead of one at θ = ∞.
"""

from functools import cached_property

import numpy as np
from numpy.polynomial.polynomial import polyval

from pipeline.models.arrays import Floats, Ints, row_dot
from pipeline.models.columns import Columns
from pipeline.models.families.poisson import Poisson, PoissonLikelihood
from pipeline.models.family import Likelihood, Point
from pipeline.models.information import DiagonalBlock, Information
from pipeline.models.segments import Segments

# Past this many terms, the Euler–Maclaurin formula gives Σ log(1 + αj) to within rounding.
_SUMMED = 1024
_SERIES = (-1.0) ** np.arange(1, 7) * np.arange(1, 7) / np.arange(2, 8)


def _spread_term(alpha: Floats, y: Floats, mean: Floats) -> tuple[Floats, Floats, Floats]:
    """(y + 1/α)·log(1 + α·mean) and its first two derivatives in α, all exact as α goes to 0."""
    u = np.maximum(alpha * mean, 1e-300)
    log, damping = np.log1p(u), 1 / (1 + u)
    ratio = log / u
    first = (damping - ratio) / u
    second = -(damping * damping + 2 * first) / u
    if (small := u < 1e-3).any():
        first[small], second[small] = polyval(u[small], _SERIES), polyval(u[small], _SERIES[1:] * np.arange(1, 6))
    damped, square = mean * damping, mean * mean
    return y * log + mean * ratio, y * damped + square * first, square * mean * second - y * damped * damped


class _NegativeBinomial(PoissonLikelihood):
    exact_hessian = False

    def __init__(self, family: "NegativeBinomial", counts: Floats) -> None:
        super().__init__(family, counts)
        self.exceeding = family.capped.sums(counts)[:, :0:-1].cumsum(axis=1)[:, ::-1]
        """(B, J): the rows whose count is over each j."""
        self.large = np.flatnonzero(self.y > _SUMMED)
        log_y, saturated = family.perfect
        self.constant = counts @ (saturated + self.y - self.y * log_y)
        self.least = 0.3 / np.sqrt(1 + self.y.mean())

    def start(self) -> Floats:
        intercept = super().start()
        mean = np.exp(intercept + self.family.offset)
        excess = row_dot(self.counts, (self.y - mean) ** 2 - mean) / (self.counts * mean**2).sum(axis=1)
        return self.admit(np.column_stack([intercept, np.sqrt(np.clip(excess, 0, 4))]))

    def admit(self, own: Floats) -> Floats:
        # The gradient in √α vanishes at 0 whatever the data, so a fit that started there would stay.
        return np.column_stack([own[:, 0], np.maximum(np.abs(own[:, 1]), self.least)])

    def settle(self, own: Floats) -> Floats:
        root = np.abs(own[:, 1])
        return np.column_stack([own[:, 0], np.where(root < 1e-5 * self.least, 0, root)])

    def _rising(self, alpha: Floats) -> list[Floats]:
        """Σ log(1 + αj) over all rows and j < y, and its first two derivatives in α."""
        j = np.arange(self.exceeding.shape[1])
        slope = j / (1 + alpha * j)
        found = [row_dot(self.exceeding, part) for part in (np.log1p(alpha * j), slope, -slope * slope)]
        if len(self.large):
            ends = np.append(_SUMMED, self.y[self.large]) - 0.5
            area, first, second = _spread_term(alpha, ends, ends)
            damping = 1 / (1 + alpha * ends)
            parts = (area - ends - alpha * damping / 24, first - damping**2 / 24, second + ends * damping**3 / 12)
            held = self.counts[:, self.large]
            found = [total + row_dot(held, p[:, 1:] - p[:, :1]) for total, p in zip(found, parts, strict=True)]
        return found

    def at(self, own: Floats, eta: Floats, columns: Columns) -> Point:
        y, counts, root = self.y, self.counts, own[:, 1]
        alpha, log_mean = root[:, None] ** 2, self.family.log_mean(own, eta)[:, 0]
        mean = np.exp(log_mean)
        pairs = zip(self._rising(alpha), _spread_term(alpha, y, mean), strict=True)
        value, first, second = (rising - row_dot(counts, spread) for rising, spread in pairs)
        damping = 1 / (1 + alpha * mean)
        residual = counts * (y - mean) * damping
        # The sizes equal the true curvature at a maximum, and keep the step uphill elsewhere.
        curvature = 4 * root**2 * np.abs(second) + 2 * np.abs(first)

        def information(weight: Floats, columns: Columns) -> Information:
            # The mean and α are orthogonal, so no term joins them.
            cross = np.pad(columns.sums(weight[:, None]), ((0, 0), (0, 1), (0, 0)))
            block = DiagonalBlock(np.column_stack([weight.sum(axis=1), curvature]))
            return Information(block, cross, columns.gram(weight))

        return Point(
            value + row_dot(counts * y, log_mean) + self.constant,
            residual[:, None],
            np.column_stack([residual.sum(axis=1), 2 * root * first]),
            lambda columns: information(counts * mean * (1 + alpha * y) * damping * damping, columns),
            lambda columns: information(counts * mean * damping, columns),
        )


class NegativeBinomial(Poisson):
    title = "negative binomial regression"
    curvature_rate = np.inf

    def on(self, counts: Floats) -> Likelihood:
        return _NegativeBinomial(self, counts)

    @cached_property
    def capped(self) -> Segments:
        capped = np.minimum(self.outcome.y, _SUMMED).astype(np.intp)
        return Segments(capped, int(capped.max()) + 1)

    @property
    def own_names(self) -> tuple[str, ...]:
        return ("Intercept", "1/√θ")

    @property
    def intercept_of(self) -> Ints:
        return np.array([0, -1])

    def nuisance(self, own: Floats) -> dict[str, float]:
        return {"theta": float(own[1]) ** -2 if own[1] ** 2 > 1e-100 else np.inf}
