"""Proximal Newton's method on one set of columns, for a block of members that follow λ together.

The quadratic left by one λ gives the first step at the next, and its Hessian is kept while steps shrink quickly.
"""

from dataclasses import dataclass
from typing import Self

import numpy as np

from pipeline.models.arrays import Bools, Floats, Ints, row_dot
from pipeline.models.columns import SharedColumns
from pipeline.models.family import Family, Point
from pipeline.models.penalised.coordinates import Coordinates
from pipeline.models.penalised.hessians import DenseHessian, Hessian, RowHessian
from pipeline.models.penalised.penalty import Penalty
from pipeline.models.penalised.quadratic import minimise

_MAX_ITERATIONS = 60
_HALVINGS = 25
_QUICK = 0.1
# A violation this small, in the response's SD, that a fresh Hessian cannot lower is rounding.
_ROUNDING = 1e-7
_MIN_ROW_HESSIAN = 500


@dataclass
class Position:
    """Where each member is, and its mean log-likelihood there."""

    own: Floats
    theta: Floats
    value: Floats
    pull: Floats
    own_step: Floats
    """(B, k): Newton's step in the own parameters alone."""
    own_violation: Floats

    def take(self, which: Ints) -> "Position":
        return Position(*(array[which] for array in vars(self).values()))

    def put(self, which: Ints | Bools, part: "Position") -> None:
        for name, array in vars(self).items():
            array[which] = getattr(part, name)


class Descent:
    hessian: Hessian
    position: Position

    def __init__(self, family: Family, columns: SharedColumns, counts: Floats, coordinates: Coordinates) -> None:
        self.family, self.columns, self.counts, self.coordinates = family, columns, counts, coordinates
        self.likelihood, self.rows = family.on(counts), counts.sum(axis=1)

    def start(self, own: Floats, theta: Floats) -> Self:
        point = self.point(own, theta)
        wide = self.columns.width > max(2 * len(self.columns.matrix), _MIN_ROW_HESSIAN)
        self.hessian = (RowHessian if wide else DenseHessian).at(point, self.columns, self.coordinates, self.rows)
        self.settle(point, own, theta)
        return self

    def settle(self, point: Point, own: Floats, theta: Floats) -> None:
        pull = self.coordinates.gradient(self.columns.sums(point.residual))
        own_step, own_gain = np.zeros_like(own), np.zeros(len(own))
        if own.size:
            block = point.information(SharedColumns(self.columns.matrix[:, :0])).own
            own_step = block.solve(point.own_gradient[..., None])[..., 0]
            own_gain = np.abs(row_dot(own_step, point.own_gradient)) / self.rows
            pull -= self.hessian.own_pull(point.own_gradient)
        pull /= self.rows[:, None]
        self.position = Position(own, theta, point.value / self.rows, pull, own_step, np.sqrt(own_gain))

    def point(self, own: Floats, theta: Floats) -> Point:
        return self.likelihood.at(own, self.columns.times(self.coordinates.slopes(theta)), self.columns)

    def solve(self, penalty: Penalty, tolerance: Floats) -> Bools:
        """Move to the optimum under this penalty. Returns the members that reached it."""
        violation = self.violation(penalty)
        if self.family.quadratic and (violation * 1e-6 < tolerance).all():
            self.position = self.propose(penalty, tolerance / 2)
            if (self.violation(penalty) <= tolerance).all():
                return np.ones(len(violation), bool)
        return self.iterate(penalty, tolerance, violation, violation <= tolerance, _MAX_ITERATIONS)

    def violation(self, penalty: Penalty) -> Floats:
        return penalty.face(self.position.theta, self.position.pull).violation + self.position.own_violation

    def iterate(self, penalty: Penalty, tolerance: Floats, violation: Floats, done: Bools, iterations: int) -> Bools:
        renewed = np.zeros(len(done), bool)
        for left in range(iterations, 0, -1):
            running = ~done & np.isfinite(violation)
            if not running.any():
                break
            if 2 * running.sum() <= len(running) and self.counts.size > 30_000:
                which = np.flatnonzero(running)
                rest = self.take(which)
                done[which] = rest.iterate(penalty.take(which), tolerance[which], violation[which], done[which], left)
                self.hessian.put(which, rest.hessian)
                self.position.put(which, rest.position)
                break
            point = self.climb(penalty, self.propose(penalty, np.maximum(tolerance / 2, 1e-2 * violation)))
            last, violation = violation, self.violation(penalty)
            shrinkage = np.clip(violation / last, 1e-2, 1)
            rounding = renewed & (shrinkage > 0.5) & (violation < _ROUNDING * np.sqrt(self.family.unit))
            done = (violation <= tolerance) | rounding | (done & (violation <= last))
            close = running & ~done & (violation * shrinkage <= tolerance)
            renewed = ~done & ~close & (shrinkage > _QUICK) & np.isfinite(violation)
            if close.any() and 2 * (~done & ~close).sum() <= len(done):
                # The last step is too small to need checking against the likelihood.
                moved = self.propose(penalty, np.where(close, tolerance / 2, np.inf))
                self.position.put(close, moved.take(np.flatnonzero(close)))
                violation = self.violation(penalty)
                done |= close & (violation <= tolerance)
            if renewed.any():
                self.renew(np.flatnonzero(renewed), point)
        return done

    def propose(self, penalty: Penalty, tolerance: Floats) -> Position:
        """The optimum as the quadratic has it."""
        here = self.position
        theta, pull = minimise(self.hessian, penalty, here.theta, here.pull, tolerance)
        step = theta - here.theta
        own = here.own + here.own_step - self.hessian.own_fall(step)
        value = here.value + (row_dot(step, here.pull + pull) + here.own_violation**2) / 2
        return Position(own, theta, value, pull, np.zeros_like(own), np.zeros_like(value))

    def climb(self, penalty: Penalty, goal: Position) -> Point:
        """Go to the goal, halving the steps that raise the objective."""
        here, own, theta = self.position, goal.own, goal.theta
        floor = here.value - 1e-10 * (np.abs(here.value) + self.family.unit)
        for _ in range(_HALVINGS):
            point = self.point(own, theta)
            rose = ~(point.value / self.rows - penalty.rise(here.theta, theta - here.theta) >= floor)
            rose &= np.isfinite(floor)
            if not rose.any():
                break
            own = np.where(rose[:, None], (own + here.own) / 2, own)
            theta = np.where(rose[:, None], (theta + here.theta) / 2, theta)
        else:
            own, theta = np.where(rose[:, None], here.own, own), np.where(rose[:, None], here.theta, theta)
            point = self.point(own, theta)
        self.settle(point, own, theta)
        return point

    def renew(self, which: Ints, point: Point) -> None:
        """Compute the Hessian again for these members, or for all if they are most."""
        kind = type(self.hessian)
        if 2 * len(which) > len(self.rows):
            self.hessian = kind.at(point, self.columns, self.coordinates, self.rows)
            return
        coordinates, here = self.coordinates.take(which), self.position.take(which)
        eta = self.columns.times(coordinates.slopes(here.theta))
        point = self.family.on(self.counts[which]).at(here.own, eta, self.columns)
        self.hessian.put(which, kind.at(point, self.columns, coordinates, self.rows[which]))

    def take(self, which: Ints) -> "Descent":
        part = Descent(self.family, self.columns, self.counts[which], self.coordinates.take(which))
        part.hessian, part.position = self.hessian.take(which), self.position.take(which)
        return part
