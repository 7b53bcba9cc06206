"""The one Newton solver. It maximises a family's likelihood for a whole block; a single fit is a block of one.

The gradient is always exact, so a Hessian is reused for as long as the steps shrink quickly with it.
"""

from dataclasses import dataclass, fields
from enum import IntEnum

import numpy as np

from pipeline.models.arrays import Bools, Floats, Ints, members
from pipeline.models.columns import Columns
from pipeline.models.family import Family, Likelihood, Point
from pipeline.models.information import Curvature

MAX_ITERATIONS = 100
# Sizes of steps and errors are squared lengths, in standard errors.
_ERROR = 1e-16
_FLAT = 1e-9
_QUICK_SHRINKAGE = 1e-4
# Shares of a column's information, under which it counts as a combination of earlier columns.
ALIASED = 1e-11
COLLAPSED = 1e-14


class Status(IntEnum):
    RUNNING = 0
    CONVERGED = 1
    DIVERGED = 2
    """The likelihood keeps rising as a parameter goes to infinity."""
    STUCK = 3


@dataclass
class Solution:
    own: Floats
    """(B, k)"""
    slopes: Floats
    """(B, E, p)"""
    free: Bools
    """(B, P): the slopes that were estimated, being neither held nor aliased."""
    deviance: Floats
    status: Ints
    drift: Floats
    """(B, P): the last step, which in a diverging fit points along the slopes at fault."""

    @property
    def converged(self) -> Bools:
        return self.status == Status.CONVERGED


Start = tuple[Floats | None, Floats]
"""Own parameters (None for the family's guess) and slopes to start from."""


def maximise(
    family: Family, columns: Columns, counts: Floats, start: Start | None = None, free: Bools | None = None
) -> Solution:
    """Fit each member of a block. Slopes that are not `free` stay at their start; aliased ones are zero.

    `counts` is (B, n) and `free` (B, P). These, and the start, may each have one row for all members.
    """
    own, slopes = start or (None, np.zeros((1, family.equations, columns.width)))
    free = np.ones((1, slopes.shape[1] * slopes.shape[2]), bool) if free is None else free
    with np.errstate(all="ignore"):
        newton = _Newton(family, columns, counts)
        own = newton.likelihood.start() if own is None else newton.likelihood.admit(own)
        fit = newton.run(own, slopes, free, None, MAX_ITERATIONS)
        fit.own = newton.likelihood.settle(fit.own)
        return fit


def curvature_at(family: Family, columns: Columns, counts: Floats, solution: Solution) -> Curvature:
    with np.errstate(all="ignore"):
        point = family.on(counts).at(solution.own, columns.times(solution.slopes), columns)
        return Curvature((point.expected_information or point.information)(columns), solution.free, COLLAPSED)


class _Newton:
    def __init__(self, family: Family, columns: Columns, counts: Floats) -> None:
        self.family, self.columns, self.counts = family, columns, counts
        self.likelihood: Likelihood = family.on(counts)

    def at(self, own: Floats, slopes: Floats) -> Point:
        return self.likelihood.at(own, self.columns.times(slopes), self.columns)

    def step(self, curvature: Curvature, point: Point) -> tuple[Floats, Floats, Floats]:
        gradient = self.columns.sums(point.residual)
        own, slopes, size = curvature.step(point.own_gradient, gradient.reshape(len(gradient), -1))
        return own, slopes.reshape(len(slopes), *gradient.shape[1:]), size / self.family.unit

    def run(self, own: Floats, slopes: Floats, free: Bools, previous: Floats | None, iterations: int) -> Solution:
        point = self.at(own, slopes)
        curvature = Curvature(point.information(self.columns), free, ALIASED if previous is None else COLLAPSED)
        size = max(len(curvature.free), len(point.value))

        def each(part: Floats) -> Floats:
            return np.repeat(part, size // len(part), axis=0)

        status, drift = np.full(size, Status.RUNNING), np.zeros((size, free.shape[1]))
        fit = Solution(each(own), each(slopes), each(curvature.free), each(-2 * point.value), status, drift)
        if previous is None:
            fit.status[each(~self.likelihood.varies())] = Status.DIVERGED
            aliased = (free & ~fit.free).reshape(fit.slopes.shape)
            if fit.slopes[aliased].any():
                # A level that this resample lacks must not keep the slope that other rows gave it.
                return self.run(own, np.where(aliased, 0, fit.slopes), fit.free, None, iterations)
        else:
            fit.free = free
        self.iterate(fit, point, curvature, np.zeros(size) if previous is None else previous, iterations)
        return fit

    def iterate(self, fit: Solution, point: Point, curvature: Curvature, previous: Floats, left: int) -> None:
        for iteration in range(left):
            running = fit.status == Status.RUNNING
            own_step, step, size = self.step(curvature, point)
            if iteration and (running & (size > _QUICK_SHRINKAGE * previous) & (size > _ERROR)).any():
                curvature = Curvature(point.information(self.columns), fit.free, COLLAPSED)
                own_step, step, size = self.step(curvature, point)
            status = self.judge(own_step, step, size, previous)
            collapsed = fit.free & ~curvature.free
            status[collapsed.any(axis=1)] = Status.DIVERGED
            fit.status[running] = status[running]
            stepping = running & np.isfinite(size) & ~collapsed.any(axis=1)
            fit.drift[stepping] = np.broadcast_to(step, fit.slopes.shape).reshape(fit.drift.shape)[stepping]
            # The last step is too small to need checking, and the quadratic gives its gain.
            deviance = -2 * point.value - size * self.family.unit
            fit.deviance[running] = np.broadcast_to(deviance, len(status))[running]
            own_step, step = (
                np.where(stepping[:, None], own_step, 0),
                np.where(stepping[:, None, None], step, 0),
            )
            fit.own += own_step
            fit.slopes += step
            previous, running = np.broadcast_to(size, len(status)), fit.status == Status.RUNNING
            if not running.any():
                return
            point = self.climb(fit, point, own_step, step)
            if 4 * running.sum() <= len(running) and (fit.status == Status.RUNNING).any():
                self.hand_over(fit, previous, left - iteration - 1)
                return
        fit.status[fit.status == Status.RUNNING] = Status.STUCK

    def judge(self, own_step: Floats, step: Floats, size: Floats, previous: Floats) -> Ints:
        shrinkage = np.where(size < previous, size / previous, 1)
        status = np.where(size * shrinkage < _ERROR, Status.CONVERGED, Status.RUNNING)
        flat = (size < _FLAT) & (shrinkage > 0.05) & (previous > 0)
        if flat.any():
            # The likelihood has stopped rising. Either rounding is all that is left, or the fit is running away.
            movement = np.maximum(
                np.abs(self.columns.times(step)).max(axis=(1, 2)), np.abs(own_step).max(axis=1, initial=0)
            ) / np.sqrt(self.family.unit)
            status[flat & (movement < 1e-6)] = Status.CONVERGED
            status[flat & (movement > 0.3)] = Status.DIVERGED
        return np.where(np.isfinite(size), status, Status.DIVERGED)

    def climb(self, fit: Solution, last: Point, own_step: Floats, step: Floats) -> Point:
        """Evaluate the steps just taken, halving those that lowered the likelihood."""
        floor = last.value - 1e-11 * (np.abs(last.value) + self.family.unit)
        for _ in range(40):
            point = self.at(fit.own, fit.slopes)
            fell = (fit.status == Status.RUNNING) & ~(point.value >= floor)
            if not fell.any():
                return point
            own_step, step = own_step * fell[:, None] / 2, step * fell[:, None, None] / 2
            fit.own -= own_step
            fit.slopes -= step
        fit.status[fell] = Status.STUCK
        return point

    def hand_over(self, fit: Solution, previous: Floats, left: int) -> None:
        """Go on with a smaller block of the members that are still running."""
        which = np.flatnonzero(fit.status == Status.RUNNING)
        rest = _Newton(self.family, self.columns.take(which), members(self.counts, which))
        done = rest.run(fit.own[which], fit.slopes[which], fit.free[which], previous[which], left)
        for field in fields(Solution):
            getattr(fit, field.name)[which] = getattr(done, field.name)
