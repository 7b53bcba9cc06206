"""Proximal Newton's method on one set of columns, for a block of members that follow λ together.

The last three optima foretell the next, and a Hessian is kept for as long as steps shrink quickly with it.
"""

from collections import deque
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

# A handful is the rule, but a negative binomial's θ and slopes can take turns for long in a small table.
_MAX_ITERATIONS = 500
_HALVINGS = 25
# Shares of the violation that a step may leave before the Hessian is renewed, the first time and again.
_QUICK, _SLOW = 0.1, 0.3
# Orthonormalising by more than this leaves a Hessian too few digits to stand for a quadratic likelihood.
_MAX_STRETCH = 1e3
_WORTH_SPLITTING = 10_000
# A violation this small, beside the terms of the gradient, that a fresh Hessian cannot lower is rounding.
_ROUNDING = 1e-7
_MIN_ROW_HESSIAN = 500


@dataclass
class Position:
    """Where each member is, and its mean log-likelihood there."""

    ancillary: Floats
    theta: Floats
    value: Floats
    pull: Floats
    own_step: Floats
    """(B, k): Newton's step in the ancillary parameters alone."""
    own_violation: Floats

    def take(self, which: Ints) -> "Position":
        return Position(*(array[which] for array in vars(self).values()))

    def put(self, which: Ints, part: "Position") -> None:
        for name, array in vars(self).items():
            array[which] = getattr(part, name)


class Descent:
    hessian: Hessian
    position: Position

    def __init__(self, family: Family, columns: SharedColumns, counts: Floats, coordinates: Coordinates) -> None:
        self.family, self.columns, self.counts, self.coordinates = family, columns, counts, coordinates
        self.likelihood, self.rows = family.on(counts), counts.sum(axis=1)

    def start(self, ancillary: Floats, theta: Floats) -> Self:
        point = self.point(ancillary, theta)
        wide = self.columns.width > max(2 * len(self.columns.matrix), _MIN_ROW_HESSIAN)
        self.hessian = (RowHessian if wide else DenseHessian).at(point, self.columns, self.coordinates, self.rows)
        self.settle(point, ancillary, theta)
        stretch = max((np.abs(rotation).max(initial=0) for _, rotation in self.coordinates.rotations), default=1)
        self.exact = self.family.quadratic and stretch < _MAX_STRETCH
        self.optima: deque[tuple[Floats, Position]] = deque(maxlen=3)
        return self

    def settle(self, point: Point, ancillary: Floats, theta: Floats) -> None:
        pull = self.coordinates.gradient(self.columns.sums(point.residual))
        own_step, own_gain = np.zeros_like(ancillary), np.zeros(len(ancillary))
        if ancillary.size:
            block = point.information(SharedColumns(self.columns.matrix[:, :0])).ancillary
            own_step = block.solve(point.ancillary_gradient[..., None])[..., 0]
            own_gain = np.abs(row_dot(own_step, point.ancillary_gradient)) / self.rows
            pull -= self.hessian.own_pull(point.ancillary_gradient)
        pull /= self.rows[:, None]
        self.position = Position(ancillary, theta, point.value / self.rows, pull, own_step, np.sqrt(own_gain))

    def point(self, ancillary: Floats, theta: Floats) -> Point:
        return self.likelihood.at(ancillary, self.columns.times(self.coordinates.slopes(theta)), self.columns)

    def solve(self, strength: Floats, tolerance: Floats, *, last: bool) -> Bools:
        """Move to the optimum at each member's λ. Returns those whose optimality conditions were met.

        Successive values of λ are expected to keep one ratio. A quadratic likelihood is evaluated only at the `last`.
        """
        penalty = self.coordinates.penalty.times(strength)
        goal, done = self.propose(self.foresee(strength, penalty), penalty, tolerance / 10)
        if self.exact and not last:
            self.position = goal
        else:
            done = self.iterate(penalty, goal, tolerance, self.violation(penalty), _MAX_ITERATIONS)
            # One more step is nearly free, and too small to need checking against the likelihood.
            self.position, _ = self.propose(self.position, penalty, np.where(done, tolerance / 30, np.inf))
        self.optima.append((strength, self.position))
        return done

    def foresee(self, strength: Floats, penalty: Penalty) -> Position:
        """The parabola in λ through the last three optima, but with the groups that it takes past zero at zero."""
        if len(self.optima) < 3:
            return self.position
        (_, first), (_, second), (last, here) = self.optima
        ratio = (strength / last)[:, None]
        # Without groups, the path of a quadratic's lasso is straight between its corners.
        straight = self.exact and not (penalty.groups.any or penalty.ridge.any())
        ahead = ratio if straight else ratio + ratio**2

        def onward(first: Floats, second: Floats, third: Floats) -> Floats:
            line = third + ahead * (third - second)
            return line if straight else line - ratio**3 * (second - first)

        guess = onward(first.theta, second.theta, here.theta)
        theta = guess * (penalty.groups.sums(guess * here.theta) > 0)
        ancillary, pull = (
            onward(first.ancillary, second.ancillary, here.ancillary),
            onward(first.pull, second.pull, here.pull),
        )
        if (overshoot := guess - theta).any():
            ancillary, pull = ancillary + self.hessian.own_fall(overshoot), pull + self.hessian.times(overshoot)
        value = here.value + row_dot(theta - here.theta, here.pull + pull) / 2
        return Position(ancillary, theta, value, pull, here.own_step, here.own_violation)

    def violation(self, penalty: Penalty) -> Floats:
        return penalty.face(self.position.theta, self.position.pull).violation + self.position.own_violation

    def iterate(self, penalty: Penalty, goal: Position, tolerance: Floats, violation: Floats, iterations: int) -> Bools:
        renewed = done = np.zeros(len(violation), bool)
        for left in reversed(range(iterations)):
            point = self.climb(penalty, goal)
            last, violation = violation, self.violation(penalty)
            stalled = violation > last / 2
            if (rounding := (renewed | done) & stalled & (violation > tolerance)).any():
                terms = np.abs(point.residual).sum(axis=(1, 2)) / self.rows
                rounding &= violation < _ROUNDING * np.maximum(np.sqrt(self.family.unit), terms)
            done = (violation <= tolerance) | rounding
            running = ~done & np.isfinite(violation)
            if not running.any() or not left:
                break
            due = running & (stalled | (violation > np.where(renewed, _SLOW, _QUICK) * last))
            if due.any():
                self.renew(np.flatnonzero(due), point)
                renewed = renewed | due
            goal, _ = self.propose(self.position, penalty, np.where(running, tolerance / 10, np.inf))
            if (~running).sum() * self.counts.shape[1] > _WORTH_SPLITTING and 3 * running.sum() <= 2 * len(running):
                which = np.flatnonzero(running)
                rest = self.take(which)
                done[which] = rest.iterate(
                    penalty.take(which), goal.take(which), tolerance[which], violation[which], left
                )
                self.hessian.put(which, rest.hessian)
                self.position.put(which, rest.position)
                break
        return done

    def propose(self, here: Position, penalty: Penalty, tolerance: Floats) -> tuple[Position, Bools]:
        """The optimum as the quadratic about this position has it, and the members for which it was found."""
        theta, pull, found = minimise(self.hessian, penalty, here.theta, here.pull, tolerance)
        step = theta - here.theta
        ancillary = here.ancillary + here.own_step - self.hessian.own_fall(step)
        value = here.value + (row_dot(step, here.pull + pull) + here.own_violation**2) / 2
        return Position(ancillary, theta, value, pull, np.zeros(ancillary.shape), np.zeros(len(value))), found

    def climb(self, penalty: Penalty, goal: Position) -> Point:
        """Go to the goal, halving the steps that raise the objective."""
        here, ancillary, theta = self.position, goal.ancillary.copy(), goal.theta.copy()
        floor = here.value - 1e-10 * (np.abs(here.value) + self.family.unit)
        for _ in range(_HALVINGS):
            point = self.point(ancillary, theta)
            rose = ~(point.value / self.rows - penalty.rise(here.theta, theta - here.theta) >= floor)
            rose &= np.isfinite(floor)
            if not rose.any():
                break
            ancillary = np.where(rose[:, None], (ancillary + here.ancillary) / 2, ancillary)
            theta = np.where(rose[:, None], (theta + here.theta) / 2, theta)
        else:
            ancillary, theta = (
                np.where(rose[:, None], here.ancillary, ancillary),
                np.where(rose[:, None], here.theta, theta),
            )
            point = self.point(ancillary, theta)
        self.settle(point, ancillary, theta)
        return point

    def renew(self, which: Ints, point: Point) -> None:
        """Compute the Hessian again for these members, or for all if they are most."""
        kind = type(self.hessian)
        if 2 * len(which) > len(self.rows):
            self.hessian = kind.at(point, self.columns, self.coordinates, self.rows)
            return
        coordinates, here = self.coordinates.take(which), self.position.take(which)
        eta = self.columns.times(coordinates.slopes(here.theta))
        point = self.family.on(self.counts[which]).at(here.ancillary, eta, self.columns)
        self.hessian.put(which, kind.at(point, self.columns, coordinates, self.rows[which]))

    def take(self, which: Ints) -> "Descent":
        part = Descent(self.family, self.columns, self.counts[which], self.coordinates.take(which))
        part.hessian, part.position = self.hessian.take(which), self.position.take(which)
        return part
