"""Stopping rules for Newton's method: convergence to a maximum, and divergence where there is none.

A step's size is the squared Newton decrement gᵀH⁻¹g, its squared length in standard errors. Its distance is the
largest change that it makes to any row's linear predictor.

With r the ratio of a step's size to the last one's, the squared error that remains after it is about size·r on a
reused Hessian (linear convergence), and size·r² on a fresh one (quadratic). A fit has converged once that is under
`_SQUARED_ERROR`. Under separation the sizes also go to zero, but only by a constant ratio of about 1/e, while each
step's distance stays near 1. So the distance is what tells a maximum from an asymptote.
"""

import numpy as np

from pipeline.frozen import frozen
from pipeline.models.arrays import Bools, Floats
from pipeline.models.columns import Columns

QUADRATIC_SIZE = 1e-6
"""Steps under this size are in the likelihood's quadratic neighbourhood."""
_SQUARED_ERROR = 1e-16
# A step under this size no longer raises the likelihood measurably.
_FLAT = 1e-9
# Ratios of a step's size to the one before: under which a Hessian is always kept, and over which progress has stalled.
_QUICK = 1e-4
_STALLED = 0.05
_WORTH_NOT_COPYING = 100_000


def largest(values: Floats) -> Floats:
    """(B,): each member's largest absolute value."""
    axes = tuple(range(1, values.ndim))
    if values.size < _WORTH_NOT_COPYING:
        return np.abs(values).max(axis=axes, initial=0)
    return np.maximum(values.max(axis=axes), -values.min(axis=axes))


@frozen
class Step:
    ancillary: Floats
    slopes: Floats
    size: Floats

    def only(self, taken: Bools) -> "Step":
        """A step for every member, which is zero unless it is `taken`."""
        ancillary, slopes = np.where(taken[:, None], self.ancillary, 0), np.where(taken[:, None, None], self.slopes, 0)
        return Step(ancillary, slopes, np.where(taken, self.size, 0))

    def part(self, share: Floats) -> "Step":
        """A (B,) share of the step, which keeps the whole one's size."""
        return Step(self.ancillary * share[:, None], self.slopes * share[:, None, None], self.size)

    def slow(self, previous: Floats, steps_allowed: int) -> Bools:
        """Whether steps shrink too slowly to be done in `steps_allowed` more."""
        ratio = np.minimum(self.size / previous, 1)
        return (ratio > _QUICK) & (self.size * ratio**steps_allowed > _SQUARED_ERROR)

    def ends_quadratic(self, previous: Floats, deviance: Floats, rounding: Floats) -> Bools:
        """One step reaches a quadratic's maximum. Any more are iterative refinement, of it or of the deviance."""
        exact = (self.size * rounding**2 < 1e-4 * _SQUARED_ERROR) & (self.size < deviance / 2)
        refined = (previous > 0) & ((self.size**2 < _SQUARED_ERROR * previous) | (self.size > _STALLED * previous))
        return exact | refined | (self.size == 0)

    def verdict(
        self, previous: Floats, distance: Floats, columns: Columns, pace: Floats, *, exact: bool
    ) -> tuple[Bools, Bools]:
        """Masks of the converged and the diverging fits, given the size and distance of the step before.

        `exact` says that this step came from the true Hessian, so that its error is about its square.
        `pace` is the likelihood's `diverging_step`.
        """
        ratio = np.where(self.size < previous, self.size / previous, 1)
        error = self.size * ratio * np.where(exact & (self.size < QUADRATIC_SIZE), ratio, 1)
        close, flat = error < _SQUARED_ERROR, (self.size < _FLAT) & (ratio > _STALLED) & (previous > 0)
        # The likelihood has stopped rising. Either the fit has stopped too, or it diverges by about 1 a step.
        # Where the response varies, no ancillary parameter can diverge unless a slope does.
        if not (flat | (close & (distance > 0.1 * pace))).any():
            return close, flat
        movement = largest(columns.times(self.slopes))
        stationary = movement + largest(self.ancillary) < 1e-6
        return (close & (movement < 1e-3 * pace)) | (flat & stationary), flat & (movement > 0.3 * pace)
