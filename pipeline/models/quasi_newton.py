"""Steps for a block of fits on one shared Hessian, which each member corrects from its own gradients (BFGS)."""

import numpy as np

from pipeline.models.arrays import Bools, Floats, row_dot
from pipeline.models.cholesky import pivots
from pipeline.models.columns import SharedColumns
from pipeline.models.convergence import Step
from pipeline.models.family import Family
from pipeline.models.information import Curvature

# The least share of the shared information that a member must be shown to have, in every direction.
_LEAST_INFORMATION = 1e-5


class QuasiNewton:
    """Vectors here hold the k ancillary parameters, and then the P slopes."""

    def __init__(self, shared: Curvature) -> None:
        _, self._ancillary, slopes = shared.shares.shape
        along_slopes = np.vstack([-shared.shares[0], np.eye(slopes)])
        self._inverse = along_slopes @ shared.inverse @ along_slopes.T
        self._inverse[:, : self._ancillary, : self._ancillary] += shared.ancillary.solve(np.eye(self._ancillary)[None])
        self._gradient: Floats | None = None

    def step(self, ancillary_gradient: Floats, slopes_gradient: Floats, last: Step | None) -> Step:
        """From the (B, k) and (B, E, p) gradients at the end of the `last` step, as it was taken."""
        gradient = np.hstack([ancillary_gradient, slopes_gradient.reshape(len(slopes_gradient), -1)])
        if last and self._gradient is not None:
            self._update(np.hstack([last.ancillary, last.slopes.reshape(len(gradient), -1)]), self._gradient - gradient)
        self._gradient, step = gradient, np.vecdot(self._inverse, gradient[:, None])
        slopes = step[:, self._ancillary :].reshape(slopes_gradient.shape)
        return Step(step[:, : self._ancillary], slopes, row_dot(step, gradient))

    def _update(self, step: Floats, fall: Floats) -> None:
        """So that the inverse takes this fall in the gradient to the step that caused it."""
        curvature, implied = row_dot(step, fall)[:, None], np.vecdot(self._inverse, fall[:, None])
        half = ((1 + row_dot(implied, fall)[:, None] / curvature) / 2 * step - implied) / curvature
        pair = np.stack([np.where(curvature > 0, half, 0), step], axis=1)
        self._inverse = self._inverse + pair.mT @ pair[:, ::-1].copy()


def identified(
    family: Family, columns: SharedColumns, counts: Floats, ancillary: Floats, slopes: Floats, shared: Curvature
) -> Bools:
    """(B,): the members whose rows are shown to inform on every slope that the shared Hessian does.

    Gradients cannot show this: that of an aliased slope is zero. The information in a few rows can, and costs little.
    """
    outcome = family.outcome
    chosen = np.zeros(len(outcome), bool)
    chosen[columns.spanning_rows // outcome.periods] = True
    few = SharedColumns(columns.matrix[outcome.by_episode(chosen)])
    likelihood = family.take(np.flatnonzero(chosen)).on(counts[:, chosen])
    information = likelihood.at(ancillary, few.times(slopes), few).information(few)
    excess = information.profiled()[1] - _LEAST_INFORMATION * shared.profile
    return np.asarray(((pivots(excess, shared.scale * shared.free, 1e-13) > 0) == shared.free).all(axis=1))
