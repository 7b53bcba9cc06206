"""Intervals and p-values from the profile of Firth's penalised likelihood."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from scipy import special

from pipeline.models.arrays import Bools, Floats
from pipeline.models.columns import SharedColumns
from pipeline.models.families.firth import FirthOnConstant
from pipeline.models.outcome import Outcome
from pipeline.models.solver import Solution, maximise
from pipeline.procedure.sampling import Estimate, Sampling

_ROOT = float(special.ndtri(0.975))
_TOLERANCE = 1e-6
_MAX_STEPS = 40


@dataclass(frozen=True)
class Profile:
    """Over the same Q parameters as `wald`, of which the `used` ones were estimated."""

    wald: Sampling
    used: Bools
    matrix: Floats
    """(n, Q): the constant, then the design's centred columns."""
    y: Floats

    @cached_property
    def _factors(self) -> tuple[Floats, Floats]:
        orthonormal, triangle = np.linalg.qr(self.matrix[:, self.used])
        return orthonormal, triangle

    def contrasts(self, weights: Floats) -> list[Estimate]:
        """Estimates of the (m, Q) linear combinations. An interval leaves out zero just when p is under 0.05."""
        return [
            self._profiled(row[self.used], wald) if wald.se else wald
            for row, wald in zip(weights, self.wald.contrasts(weights), strict=True)
        ]

    def _profiled(self, weights: Floats, wald: Estimate) -> Estimate:
        # The columns are rotated so that the first slope is the combination, which the solver can then hold.
        orthonormal, triangle = self._factors
        rotation, size = np.linalg.qr(np.linalg.solve(triangle.T, weights)[:, None], mode="complete")
        forward = size[0, 0] * rotation.T @ triangle
        covariance = forward @ self.wald.covariances[0][np.ix_(self.used, self.used)] @ forward.T
        path = _Path(
            FirthOnConstant(Outcome("firth", self.y)),
            SharedColumns(orthonormal @ rotation / size[0, 0]),
            forward @ self.wald.estimates[0, self.used],
            covariance[0] / covariance[0, 0],
        )
        at_best, at_zero = path.held_at(np.array([wald.estimate, 0]), path.best[None])[1]
        low, high = path.ends(at_best, float(np.sqrt(covariance[0, 0])))
        return replace(wald, p=float(special.chdtrc(1, np.maximum(at_zero - at_best, 0))), low=low, high=high)


@dataclass(frozen=True)
class _Path:
    """The best fits as the first slope moves."""

    family: FirthOnConstant
    columns: SharedColumns
    best: Floats
    tangent: Floats

    @cached_property
    def _counts(self) -> Floats:
        return np.ones((1, len(self.family.outcome)))

    def held_at(self, values: Floats, near: Floats) -> tuple[Solution, Floats]:
        """The fits with the first slope at these values, and their deviances: NaN if they did not converge."""
        start = near + (values - near[:, 0])[:, None] * self.tangent
        free = np.arange(len(self.best))[None] > 0
        fits = maximise(self.family, self.columns, self._counts, (None, start[:, None]), free)
        return fits, np.where(fits.converged, fits.deviance, np.nan)

    def ends(self, least: float, se: float) -> list[float]:
        """Where the deviance has risen by χ²'s 95% point. Newton's method on its root, within a bracket."""
        sides, near = np.array([-1.0, 1.0]), self.best[None]
        distance, inside, outside = np.full(2, _ROOT * se), np.zeros(2), np.full(2, np.inf)
        for _ in range(_MAX_STEPS):
            fits, deviance = self.held_at(self.best[0] + sides * distance, near)
            near = np.where(fits.converged[:, None], fits.slopes[:, 0], self.best)
            with np.errstate(all="ignore"):
                point = self.family.on(self._counts).at(fits.own, self.columns.times(fits.slopes), self.columns)
                root = np.sqrt(np.maximum(deviance - least, 0))
                proposed = distance + (_ROOT - root) * root / (-sides * self.columns.sums(point.residual)[:, 0, 0])
            done = np.abs(root - _ROOT) < _TOLERANCE
            if done.all():
                break
            inside, outside = np.where(root < _ROOT, distance, inside), np.where(root < _ROOT, outside, distance)
            limit = np.minimum(outside, 3 * distance)
            bracketed = np.where((inside < proposed) & (proposed < limit), proposed, (inside + limit) / 2)
            distance = np.where(done, distance, bracketed)
        return np.where(done, self.best[0] + sides * proposed, np.nan).tolist()
