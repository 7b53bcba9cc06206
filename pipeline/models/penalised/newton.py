"""Proximal Newton's method on one set of columns, for a block of members that follow λ together.

It is a predictor–corrector scheme. The predictor extrapolates the last three optima to the next λ. Each corrector
step minimises the penalty plus a quadratic model of the likelihood, then backtracks until the objective has not risen.
Progress is measured by the violation of the optimality (KKT) conditions. A Hessian is reused from step to step, and
from one λ to the next, for as long as each step cuts the violation tenfold and one step suffices for most members.
"""

from collections import deque
from dataclasses import dataclass
from typing import Self

import numpy as np

from pipeline.frozen import frozen
from pipeline.models.arrays import Bools, Floats, Ints, row_dot
from pipeline.models.columns import Columns, SharedColumns
from pipeline.models.family import Family
from pipeline.models.likelihood import Point
from pipeline.models.penalised.coordinates import Coordinates
from pipeline.models.penalised.hessians import DenseHessian, Hessian, RowHessian
from pipeline.models.penalised.penalty import Penalty
from pipeline.models.penalised.quadratic import MAX_STEPS, minimise

# A few iterations usually suffice, but a negative binomial's θ and slopes can zigzag in a small table.
_MAX_ITERATIONS = 500
_HALVINGS = 25
# The fraction of the violation that a step may leave before the Hessian is recomputed: the first time, and later.
_QUICK, _SLOW = 0.1, 0.3
# Orthonormalising by more than this leaves a Hessian too few digits to stand for a quadratic likelihood.
_MAX_STRETCH = 1e3
# Finished members are dropped from a block once they hold this many rows in all.
_WORTH_SPLITTING = 10_000
# A violation this small, beside the terms of the gradient, that a fresh Hessian cannot lower is rounding.
_ROUNDING = 1e-7
# With more columns than this, and than twice the rows, the Hessian is kept over rows instead.
_MIN_ROW_HESSIAN = 500
# With fewer rows than this for each column, the columns that could enter a lasso at once may be collinear.
_ROWS_PER_COLUMN = 4


def dense_width(rows: int) -> int:
    """The most columns for which a Hessian is kept over columns."""
    return max(2 * rows, _MIN_ROW_HESSIAN)


@frozen
class Goal:
    """One place on a block's paths."""

    strength: Floats
    """(B,): λ."""
    tolerance: Floats
    """(B,): a bound on the violation of the optimality conditions."""
    slack: float
    """The bound is raised to this share of the violation that the change of λ makes, if that is more."""
    last: bool


@dataclass
class Position:
    """Each member's parameters, with its mean log-likelihood and score there."""

    ancillary: Floats
    theta: Floats
    value: Floats
    score: Floats
    ancillary_step: Floats
    """(B, k): Newton's step in the ancillary parameters alone."""
    ancillary_violation: Floats

    def settled(self) -> "Position":
        """With the ancillary parameters' step taken."""
        value, still = self.value + self.ancillary_violation**2 / 2, np.zeros(self.ancillary.shape)
        return Position(
            self.ancillary + self.ancillary_step, self.theta, value, self.score, still, np.zeros(len(value))
        )

    def take(self, which: Ints) -> "Position":
        return Position(*(array[which] for array in vars(self).values()))

    def put(self, which: Ints, part: "Position") -> None:
        for name, array in vars(self).items():
            array[which] = getattr(part, name)


class Descent:
    hessian: Hessian
    position: Position

    def __init__(self, family: Family, columns: Columns, counts: Floats, coordinates: Coordinates) -> None:
        self.family, self.columns, self.counts, self.coordinates = family, columns, counts, coordinates
        self.likelihood, self.rows = family.on(counts), counts.sum(axis=1)
        few_rows = np.count_nonzero(counts[0]) < _ROWS_PER_COLUMN * columns.width
        self.crowded = bool(few_rows and not coordinates.ridge.any())

    def start(self, ancillary: Floats, theta: Floats) -> Self:
        point = self.point(ancillary, theta)
        wide = self.columns.width > dense_width(point.residual.shape[2])
        self.hessian = (RowHessian if wide else DenseHessian).at(point, self.columns, self.coordinates, self.rows)
        self.move_to(point, ancillary, theta)
        stretch = max((np.abs(rotation).max(initial=0) for _, rotation in self.coordinates.rotations), default=1)
        self.exact = self.family.quadratic and stretch < _MAX_STRETCH
        self.optima: deque[tuple[Floats, Position]] = deque(maxlen=3)
        return self

    def move_to(self, point: Point, ancillary: Floats, theta: Floats) -> None:
        score = self.coordinates.gradient(self.columns.sums(point.residual))
        ancillary_step, ancillary_gain = np.zeros_like(ancillary), np.zeros(len(ancillary))
        if ancillary.size:
            block = point.information(SharedColumns(np.empty((point.residual.shape[2], 0)))).ancillary
            ancillary_step = block.solve(point.ancillary_gradient[..., None])[..., 0]
            ancillary_gain = np.abs(row_dot(ancillary_step, point.ancillary_gradient)) / self.rows
            score -= self.hessian.ancillary_score(point.ancillary_gradient)
        score /= self.rows[:, None]
        self.position = Position(
            ancillary, theta, point.value / self.rows, score, ancillary_step, np.sqrt(ancillary_gain)
        )

    def point(self, ancillary: Floats, theta: Floats) -> Point:
        return self.likelihood.at(ancillary, self.columns.times(self.coordinates.slopes(theta)), self.columns)

    def solve(self, goal: Goal) -> Bools:
        """Move to the optimum at each member's λ. Returns those whose optimality conditions were met.

        A quadratic likelihood is evaluated only at the last λ of a final path.
        """
        penalty, tolerance = self.coordinates.penalty.times(goal.strength), goal.tolerance
        if self.exact and not goal.last:
            self.position, done = self.propose(self.extrapolate(goal.strength, penalty), penalty, tolerance / 10)
        else:
            violation = self.violation(penalty)
            tolerance = np.maximum(tolerance, goal.slack * violation)
            proposal, _ = self.propose(self.extrapolate(goal.strength, penalty), penalty, tolerance / 10)
            done = self.iterate(penalty, proposal, tolerance, violation, _MAX_ITERATIONS)
            # One more step is nearly free, and too small to need checking against the likelihood.
            self.position, _ = self.propose(self.position, penalty, np.where(done, 0, np.inf), steps=1)
        self.optima.append((goal.strength, self.position))
        return done

    def extrapolate(self, strength: Floats, penalty: Penalty) -> Position:
        """The parabola in λ through the last three optima, but with the groups that it takes past zero at zero."""
        if len(self.optima) < 2:
            return self.position
        (oldest, first), (older, second), (last, current) = self.optima[0], self.optima[-2], self.optima[-1]
        # Without groups, the path of a quadratic's lasso is straight between its corners.
        straight = first is second or (self.exact and not (penalty.groups.any or penalty.ridge.any()))
        bend = 0 if straight else (strength - last) * (strength - older) / (last - oldest)
        weights = np.array([(strength - last + bend) / (last - older), bend / (older - oldest)])
        ahead, behind = np.where(np.isfinite(weights), weights, 0)[..., None]

        def extrapolated(first: Floats, second: Floats, third: Floats) -> Floats:
            return third + ahead * (third - second) - behind * (second - first)

        guess = extrapolated(first.theta, second.theta, current.theta)
        theta = guess * (penalty.groups.sums(guess * current.theta) > 0)
        ancillary, score = (
            extrapolated(first.ancillary, second.ancillary, current.ancillary),
            extrapolated(first.score, second.score, current.score),
        )
        if (overshoot := guess - theta).any():
            ancillary, score = ancillary + self.hessian.ancillary_fall(overshoot), score + self.hessian.times(overshoot)
        value = current.value + row_dot(theta - current.theta, current.score + score) / 2
        return Position(ancillary, theta, value, score, current.ancillary_step, current.ancillary_violation)

    def violation(self, penalty: Penalty) -> Floats:
        return (
            penalty.active_set(self.position.theta, self.position.score).violation + self.position.ancillary_violation
        )

    def iterate(
        self, penalty: Penalty, proposal: Position, tolerance: Floats, violation: Floats, iterations: int
    ) -> Bools:
        refreshed = done = np.zeros(len(violation), bool)
        for left in reversed(range(iterations)):
            point = self.line_search(penalty, proposal)
            last, violation = violation, self.violation(penalty)
            stalled = violation > last / 2
            if (rounding := (refreshed | done) & stalled & (violation > tolerance)).any():
                terms = np.abs(point.residual).sum(axis=(1, 2)) / self.rows
                rounding &= violation < _ROUNDING * np.maximum(np.sqrt(self.family.unit), terms)
            done = (violation <= tolerance) | rounding
            running = ~done & np.isfinite(violation)
            if not running.any() or not left:
                break
            due = running & (stalled | (violation > np.where(refreshed, _SLOW, _QUICK) * last))
            # Where most members miss with their first step, they would go on missing at each λ.
            due |= (
                running & (left == _MAX_ITERATIONS - 1 and len(self.optima) == 3) & (2 * running.sum() > len(running))
            )
            if due.any():
                self.refresh_hessian(np.flatnonzero(due), point)
                refreshed = refreshed | due
            proposal, _ = self.propose(self.position, penalty, np.where(running, tolerance / 10, np.inf))
            if (~running).sum() * self.counts.shape[1] > _WORTH_SPLITTING and 3 * running.sum() <= 2 * len(running):
                which = np.flatnonzero(running)
                rest = self.take(which)
                done[which] = rest.iterate(
                    penalty.take(which), proposal.take(which), tolerance[which], violation[which], left
                )
                self.hessian.put(which, rest.hessian)
                self.position.put(which, rest.position)
                break
        return done

    def propose(
        self, current: Position, penalty: Penalty, tolerance: Floats, steps: int = MAX_STEPS
    ) -> tuple[Position, Bools]:
        """The optimum of the quadratic model at this position, and the members for which that converged."""
        theta, score, converged = minimise(
            self.hessian, penalty, current.theta, current.score, tolerance, steps, gradually=self.crowded
        )
        step, proposal = theta - current.theta, current.settled()
        proposal.ancillary -= self.hessian.ancillary_fall(step)
        proposal.value += row_dot(step, current.score + score) / 2
        proposal.theta, proposal.score = theta, score
        return proposal, converged

    def line_search(self, penalty: Penalty, proposal: Position) -> Point:
        """Move to the proposal, halving the steps that raise the objective."""
        current, ancillary, theta = self.position, proposal.ancillary.copy(), proposal.theta.copy()
        floor = current.value - 1e-10 * (np.abs(current.value) + self.family.unit)
        for _ in range(_HALVINGS):
            point = self.point(ancillary, theta)
            rose = ~(point.value / self.rows - penalty.rise(current.theta, theta - current.theta) >= floor)
            rose &= np.isfinite(floor)
            if not rose.any():
                break
            ancillary = np.where(rose[:, None], (ancillary + current.ancillary) / 2, ancillary)
            theta = np.where(rose[:, None], (theta + current.theta) / 2, theta)
        else:
            ancillary, theta = (
                np.where(rose[:, None], current.ancillary, ancillary),
                np.where(rose[:, None], current.theta, theta),
            )
            point = self.point(ancillary, theta)
        self.move_to(point, ancillary, theta)
        return point

    def refresh_hessian(self, which: Ints, point: Point) -> None:
        """Compute the Hessian again for these members, or for all if they are most."""
        kind = type(self.hessian)
        if 2 * len(which) > len(self.rows):
            self.hessian = kind.at(point, self.columns, self.coordinates, self.rows)
            return
        coordinates, current = self.coordinates.take(which), self.position.take(which)
        columns = self.columns.take(which)
        eta = columns.times(coordinates.slopes(current.theta))
        point = self.family.on(self.counts[which]).at(current.ancillary, eta, columns)
        self.hessian.put(which, kind.at(point, columns, coordinates, self.rows[which]))

    def take(self, which: Ints) -> "Descent":
        part = Descent(self.family, self.columns.take(which), self.counts[which], self.coordinates.take(which))
        part.hessian, part.position = self.hessian.take(which), self.position.take(which)
        return part
