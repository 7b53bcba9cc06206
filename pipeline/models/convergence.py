"""When Newton's steps have reached a maximum, and when there is none to reach.

A step's size is its squared length in standard errors. Its distance is the largest change that it makes to any
row's linear predictor.
"""

from dataclasses import dataclass

import numpy as np

from pipeline.models.arrays import Bools, Floats
from pipeline.models.columns import Columns

SAFE = 1e-6
"""Steps under this size are in the likelihood's quadratic neighbourhood."""
_ERROR = 1e-16
_FLAT = 1e-9
# Ratios of a step's size to the one before.
_QUICK = 1e-4
_STALLED = 0.05


def largest(values: Floats) -> Floats:
    """(B,): each member's largest absolute value."""
    axes = tuple(range(1, values.ndim))
    return np.maximum(values.max(axis=axes, initial=0), -values.min(axis=axes, initial=0))


@dataclass(frozen=True)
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

    def slow(self, previous: Floats, patience: int) -> Bools:
        """Whether steps shrink too slowly to be done in `patience` more."""
        shrinkage = np.minimum(self.size / previous, 1)
        return (shrinkage > _QUICK) & (self.size * shrinkage**patience > _ERROR)

    def ends_quadratic(self, previous: Floats, deviance: Floats, rounding: Floats) -> Bools:
        """One step reaches a quadratic's maximum. More are taken only to mend its rounding, or the deviance's."""
        exact = (self.size * rounding**2 < 1e-4 * _ERROR) & (self.size < deviance / 2)
        mended = (previous > 0) & ((self.size**2 < _ERROR * previous) | (self.size > _STALLED * previous))
        return exact | mended | (self.size == 0)

    def verdict(self, previous: Floats, distance: Floats, columns: Columns, *, exact: bool) -> tuple[Bools, Bools]:
        """Who has converged, and who is running away, given the size and distance of the step before.

        `exact` says that this step came from the true Hessian, so that its error is about its own square.
        """
        shrinkage = np.where(self.size < previous, self.size / previous, 1)
        error = self.size * shrinkage * np.where(exact & (self.size < SAFE), shrinkage, 1)
        close, flat = error < _ERROR, (self.size < _FLAT) & (shrinkage > _STALLED) & (previous > 0)
        # The likelihood has stopped rising. Either the fit has stopped too, or it is running away, by about 1
        # a step. Where the response varies, no ancillary parameter can run away without a slope.
        if not (flat | (close & (distance > 0.1))).any():
            return close, flat
        movement = largest(columns.times(self.slopes))
        return (close & (movement < 1e-3)) | (flat & (movement + largest(self.ancillary) < 1e-6)), flat & (
            movement > 0.3
        )
