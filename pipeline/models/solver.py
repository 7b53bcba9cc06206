"""The one Newton solver. It maximises a family's likelihood for a whole block; a single fit is a block of one.

The gradient is always exact, so a Hessian is reused for as long as the steps shrink quickly with it.
"""

from dataclasses import dataclass, fields
from enum import IntEnum

import numpy as np

from pipeline.models.arrays import Bools, Floats, Ints, members
from pipeline.models.columns import Columns
from pipeline.models.convergence import SAFE, Step, largest
from pipeline.models.family import Family, Likelihood, Point
from pipeline.models.information import Curvature

MAX_ITERATIONS = 100
# The size of step at which a member needs a Hessian of its own.
_APPROACHED = 1e-3
# Distances: within which a Hessian may be reused, of a step on a shared one, of any step, and of no sane fit.
_NEAR = 0.5
_STRIDE = 3
_LEAP = 10
_RUNAWAY = 100
# With this few slopes, a Hessian costs less than the further steps that an old one needs.
_CHEAP_HESSIAN = 2
# With this many, it costs several times as much as a step.
_COSTLY_HESSIAN = 15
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
    ancillary: Floats
    """(B, k)"""
    slopes: Floats
    """(B, E, p)"""
    free: Bools
    """(B, P): the slopes that were estimated, being neither held nor aliased."""
    deviance: Floats
    status: Ints
    drift: Floats
    """(B, P): the last step, which in a diverging fit points along the slopes at fault."""

    @classmethod
    def starting(cls, size: int, ancillary: Floats, slopes: Floats, free: Bools) -> "Solution":
        ancillary, slopes, free = (np.repeat(part, size // len(part), axis=0) for part in (ancillary, slopes, free))
        return cls(ancillary, slopes, free, np.full(size, np.nan), np.full(size, Status.RUNNING), np.zeros(free.shape))

    def advance(self, step: Step) -> Step:
        self.ancillary += step.ancillary
        self.slopes += step.slopes
        return step

    def shorten(self, step: Step, share: Floats) -> Step:
        """Take back all but a (B,) share of the step just taken."""
        self.advance(step.part(share - 1))
        return step.part(share)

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
    ancillary, slopes = start or (None, np.zeros((1, family.equations, columns.width)))
    free = np.ones((1, slopes.shape[1] * slopes.shape[2]), bool) if free is None else free
    with np.errstate(all="ignore"):
        newton = _Newton(family, columns, counts)
        ancillary = newton.likelihood.start() if ancillary is None else newton.likelihood.admit(ancillary)
        shared = start is not None and len(ancillary) == len(slopes) == len(free) == 1
        if shared and len(counts) > 1 and free.sum() > max(_COSTLY_HESSIAN, ancillary.size) and not family.quadratic:
            fit = newton.run(*newton.approach(ancillary, slopes, free), free, None, MAX_ITERATIONS)
        else:
            fit = newton.run(ancillary, slopes, None, free, None, MAX_ITERATIONS)
        if (stuck := fit.status == Status.STUCK).any():
            fit.status[stuck & (largest(columns.times(fit.slopes)) > _RUNAWAY)] = Status.DIVERGED
        fit.ancillary = newton.likelihood.settle(fit.ancillary)
        return fit


def curvature_at(family: Family, columns: Columns, counts: Floats, solution: Solution) -> Curvature:
    with np.errstate(all="ignore"):
        point = family.on(counts).at(solution.ancillary, columns.times(solution.slopes), columns)
        return Curvature((point.expected_information or point.information)(columns), solution.free, COLLAPSED)


class _Newton:
    def __init__(self, family: Family, columns: Columns, counts: Floats) -> None:
        self.family, self.columns, self.counts = family, columns, counts
        self.likelihood: Likelihood = family.on(counts)

    def step(self, curvature: Curvature, point: Point, gradient: Floats) -> Step:
        ancillary, slopes, size = curvature.step(point.ancillary_gradient, gradient.reshape(len(gradient), -1))
        return Step(ancillary, slopes.reshape(len(slopes), *gradient.shape[1:]), size / self.family.unit)

    def at(self, ancillary: Floats, slopes: Floats) -> Point:
        self.eta = self.columns.times(slopes)
        return self.likelihood.at(ancillary, self.eta, self.columns)

    def approach(self, ancillary: Floats, slopes: Floats, free: Bools) -> tuple[Floats, Floats, Point]:
        """A start for each member, from cheap steps on the Hessian of the block's average counts."""
        average = _Newton(self.family, self.columns, self.counts.mean(axis=0, keepdims=True)).at(ancillary, slopes)
        curvature, point = Curvature(average.information(self.columns), free, ALIASED), self.at(ancillary, slopes)
        fit = Solution.starting(len(self.counts), ancillary, slopes, free)
        limit = np.full(len(self.counts), 10.0 * free.sum())
        # A start need not be an ascent, but where a likelihood has edges it must stay within them.
        trusted = np.inf if np.isfinite(self.family.curvature_rate) else 0
        while True:
            step = self.step(curvature, point, self.columns.sums(point.residual))
            step = step.only(step.size < limit)
            if np.median(step.size) < _APPROACHED:
                return fit.ancillary, fit.slopes, point
            limit = step.size / 5
            fit.status[:] = np.where(step.size > 0, Status.RUNNING, Status.STUCK)
            point, _ = self.climb(fit, point, fit.advance(step), stride=_STRIDE, trusted=trusted)

    def run(
        self,
        ancillary: Floats,
        slopes: Floats,
        point: Point | None,
        free: Bools,
        previous: Floats | None,
        iterations: int,
    ) -> Solution:
        point = point or self.at(ancillary, slopes)
        curvature = Curvature(point.information(self.columns), free, ALIASED if previous is None else COLLAPSED)
        size = max(len(curvature.free), len(point.residual))
        fit = Solution.starting(size, ancillary, slopes, curvature.free)
        if previous is None:
            fit.status[np.broadcast_to(~self.likelihood.varies(), size)] = Status.DIVERGED
            if (free & ~fit.free).any() and slopes.any() and self.set_aside_aliased(fit, free):
                return self.run(fit.ancillary, fit.slopes, None, fit.free, None, iterations)
        else:
            fit.free = free
        self.iterate(fit, point, curvature, np.zeros(size) if previous is None else previous, iterations)
        return fit

    def set_aside_aliased(self, fit: Solution, free: Bools) -> bool:
        """Mend a start at which some free slopes have no information, and say whether that changed it."""
        # Extreme predictions can hide a column's information, so only slopes of zero tell what is aliased.
        ancillary, zero = self.likelihood.start(), np.zeros((1, *fit.slopes.shape[1:]))
        point = self.likelihood.at(ancillary, self.columns.times(zero), self.columns)
        estimable = np.broadcast_to(Curvature(point.information(self.columns), free, ALIASED).free, fit.free.shape)
        misled = (estimable != fit.free).any(axis=1, keepdims=True)
        # A level that this resample lacks must not keep the slope that other rows gave it.
        cleared = (free & (misled | ~estimable)).reshape(fit.slopes.shape)
        if not fit.slopes[cleared].any():
            return False
        fit.ancillary, fit.slopes[cleared], fit.free = np.where(misled, ancillary, fit.ancillary), 0, estimable.copy()
        return True

    def iterate(self, fit: Solution, point: Point, curvature: Curvature, previous: Floats, left: int) -> None:
        quadratic, width = self.family.quadratic, fit.free.shape[1]
        patience = 3 if width > _COSTLY_HESSIAN else 2
        # How far each member has come since its Hessian was computed, and in its last step.
        moved, distance = np.zeros(len(previous)), np.full(len(previous), np.inf)
        for iteration in range(left):
            running, gradient = fit.status == Status.RUNNING, self.columns.sums(point.residual)
            step = None
            if not iteration or (moved[running].max(initial=0) < _NEAR and width > _CHEAP_HESSIAN):
                step = self.step(curvature, point, gradient)
            if step is None or (iteration and not quadratic and step.slow(previous, patience)[running].any()):
                curvature, moved[:] = Curvature(point.information(self.columns), fit.free, COLLAPSED), 0
                step = self.step(curvature, point, gradient)
            broken = (fit.free & ~curvature.free).any(axis=1) | ~np.isfinite(step.size)
            step = fit.advance(step.only(running & ~broken))
            if quadratic:
                converged = step.ends_quadratic(previous, -2 * point.value / self.family.unit, curvature.rounding)
            else:
                exact = self.likelihood.exact_hessian and not moved.any()
                converged, runaway = step.verdict(previous, np.where(running, distance, 0), self.columns, exact=exact)
                fit.status[running & runaway] = Status.DIVERGED
            fit.status[running & converged] = Status.CONVERGED
            fit.status[running & broken] = Status.DIVERGED
            fit.drift[running & ~broken] = step.slopes.reshape(fit.drift.shape)[running & ~broken]
            if (done := running & (fit.status != Status.RUNNING)).any():
                # The last step is too small to need checking, and the quadratic gives its gain.
                fit.deviance[done] = (-2 * point.value - step.size * self.family.unit)[done]
            previous, running = step.size, fit.status == Status.RUNNING
            few = 5 * running.sum() <= len(running)
            if running.any() and quadratic:
                point = self.at(fit.ancillary, fit.slopes)
            elif running.any() and not (few and step.size.max() < SAFE):
                # Until the curvature can have doubled, Newton's step is certain to go uphill.
                trusted = self.likelihood.exact_hessian * np.log(2) / self.family.curvature_rate - moved
                point, distance = self.climb(fit, point, step, trusted=trusted)
                moved += distance
            if few or not (fit.status == Status.RUNNING).any():
                self.hand_over(fit, previous, left - iteration - 1)
                return
        fit.status[fit.status == Status.RUNNING] = Status.STUCK

    def climb(
        self, fit: Solution, last: Point, step: Step, *, trusted: Floats | float, stride: float | None = None
    ) -> tuple[Point, Floats]:
        """Evaluate the steps just taken, and give the distance that each went.

        A step is cut to the `stride`, and halved while it is longer than `trusted` and lowers the likelihood.
        """
        running, before = fit.status == Status.RUNNING, self.eta
        for _ in range(60):
            self.eta = self.columns.times(fit.slopes)
            distance = largest(self.eta - before) + largest(step.ancillary)
            # One leap could land where the likelihood is flat to within rounding, and pass for a maximum.
            reach = stride or _LEAP + (largest(before) if distance.max() > _LEAP else 0)
            if (running & (distance > 1.001 * reach)).any():
                step = fit.shorten(step, np.where(running, np.minimum(reach / distance, 1), 1))
                continue
            point = self.likelihood.at(fit.ancillary, self.eta, self.columns)
            # What a very short step gains can be less than the value's rounding.
            fell = running & ~(distance < trusted) & ~((step.size < 1e-3) & (distance < 1e-2))
            if fell.any():
                fell &= ~(point.value >= last.value - 1e-11 * (np.abs(last.value) + 1))
            if not fell.any():
                return point, distance
            step = fit.shorten(step, np.where(fell, 0.5, 1))
        fit.status[fell] = Status.STUCK
        return point, distance

    def hand_over(self, fit: Solution, previous: Floats, left: int) -> None:
        """Go on with a smaller block of the members that are still running."""
        which = np.flatnonzero(fit.status == Status.RUNNING)
        if not len(which):
            return
        rest = _Newton(self.family, self.columns.take(which), members(self.counts, which))
        done = rest.run(fit.ancillary[which], fit.slopes[which], None, fit.free[which], previous[which], left)
        for field in fields(Solution):
            getattr(fit, field.name)[which] = getattr(done, field.name)
