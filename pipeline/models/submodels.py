"""The deviances of a fit's submodels, from exact gradients and the fit's own Hessian.

The curvature at a distance d from the fit is within a factor of exp(R·d) of the fit's (`Family.curvature_rate`). So if
Newton's step on the fit's Hessian promises to lower a deviance by s, the true fall is within s·(exp(R·d) − 1) of that.
A submodel is done once this bound is negligible, which is some steps before its estimates have converged.
"""

import numpy as np

from pipeline.models.arrays import Bools, Floats
from pipeline.models.columns import Columns
from pipeline.models.convergence import largest
from pipeline.models.family import Family
from pipeline.models.information import Curvature
from pipeline.models.quasi_newton import QuasiNewton
from pipeline.models.solver import ALIASED

_DEVIANCE_ERROR = 1e-6
_MAX_STEPS = 15


class Submodels:
    """Of a fit to all rows, with (1, k) ancillary parameters and (1, E, p) slopes, of which none is aliased."""

    def __init__(self, family: Family, columns: Columns, ancillary: Floats, slopes: Floats) -> None:
        self._family, self._columns, self._ancillary, self._eta = family, columns, ancillary, columns.times(slopes)
        self._likelihood = family.on(family.outcome.all_rows_once)
        with np.errstate(all="ignore"):
            self._information = self._likelihood.at(ancillary, self._eta, columns).information(columns)

    @np.errstate(all="ignore")
    def deviances(self, ancillary: Floats, slopes: Floats, free: Bools) -> Floats:
        """(B,): with the (B, P) `free` slopes, from these starts. NaN where the fit's Hessian is too poor a guide."""
        curvature = Curvature(self._information, free, ALIASED)
        quasi_newton, step = QuasiNewton(curvature), None
        deviances, previous = np.full(len(free), np.nan), np.full(len(free), np.inf)
        ancillary_gradient, gradient = np.zeros(ancillary.shape), np.zeros(slopes.shape)
        running, value, distance = (curvature.free == free).all(axis=1), np.zeros(len(free)), np.zeros(len(free))
        for _ in range(_MAX_STEPS):
            if not running.any():
                break
            eta = self._columns.times(slopes[running])
            point = self._likelihood.at(ancillary[running], eta, self._columns)
            value[running], ancillary_gradient[running] = point.value, point.ancillary_gradient
            gradient[running] = self._columns.sums(point.residual)
            distance[running] = largest(np.subtract(eta, self._eta, out=eta)) + largest(
                ancillary[running] - self._ancillary
            )
            fall = curvature.step(ancillary_gradient, gradient.reshape(free.shape))[2]
            done = running & (fall * np.expm1(self._family.curvature_rate * distance) < _DEVIANCE_ERROR)
            deviances[done] = (-2 * value - fall)[done]
            running, previous = running & ~done & (fall < previous / 2), fall
            step = quasi_newton.step(ancillary_gradient, gradient, step).only(running)
            ancillary, slopes = ancillary + step.ancillary, slopes + step.slopes
        return deviances
