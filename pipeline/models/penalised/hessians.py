"""The information about the coordinates, with ancillary parameters profiled out, and Newton's equations in it.

The gradient is always exact, so that what is here may be out of date: it decides only how fast a fit converges.
"""

from dataclasses import dataclass, fields
from typing import Protocol, Self

import numpy as np

from pipeline.models.arrays import Bools, Floats, Ints, row_dot
from pipeline.models.columns import SharedColumns
from pipeline.models.family import Point
from pipeline.models.penalised.coordinates import Coordinates
from pipeline.models.penalised.penalty import Face, Penalty

# Gives duplicated columns, or more of them than rows, a finite step. It does not move the optimum.
_DAMPING = 1e-9
# An inverse is amended when a few columns come or go, if it is this wide and not close to singular.
_AMEND_FROM = 32
_AMEND_BELOW = 1e5


class Hessian(Protocol):
    @classmethod
    def at(cls, point: Point, columns: SharedColumns, coordinates: Coordinates, rows: Floats) -> Self: ...

    def times(self, step: Floats) -> Floats: ...

    def own_fall(self, step: Floats) -> Floats:
        """(B, k): how far the ancillary parameters fall with a step."""

    def own_pull(self, ancillary_gradient: Floats) -> Floats:
        """(B, Q): the part of a gradient that goes once the ancillary parameters have taken their step."""

    def solve(self, penalty: Penalty, face: Face, slow: Bools) -> Floats:
        """Newton's step on a face. `slow` marks the members for which the last step did too little."""

    def take(self, which: Ints) -> Self: ...

    def put(self, which: Ints, part: Self) -> None: ...


def apply(matrices: Floats, vectors: Floats) -> Floats:
    return (matrices @ vectors[..., None])[..., 0]


def profiled(point: Point, columns: SharedColumns, rows: Floats) -> tuple[Floats, Floats]:
    """The mean information about these columns' slopes, (B, P, P), and the ancillary parameters' (B, k, P) shares."""
    information = point.information(columns)
    shares = information.ancillary.solve(information.cross)
    return (information.slopes - information.cross.mT @ shares) / rows[:, None, None], shares


@dataclass
class DenseHessian:
    matrix: Floats
    """(B, Q, Q)"""
    shares: Floats
    """(B, k, Q)"""
    inverse: Floats
    """(B, Q, Q): of `matrix` and the penalty's curvature on the `inverted` coordinates, and zero elsewhere."""
    inverted: Bools
    amendable: Bools
    """(B,)"""
    stiffness: Floats
    """(B, 1): the size of the diagonal, if that is over 1 as it is with large counts."""

    @classmethod
    def at(cls, point: Point, columns: SharedColumns, coordinates: Coordinates, rows: Floats) -> Self:
        matrix, shares = profiled(point, columns, rows)
        matrix = np.ascontiguousarray(coordinates.derivatives(coordinates.derivatives(matrix).mT).mT)
        inverted, amendable = np.zeros(matrix.shape[:2], bool), np.zeros(len(matrix), bool)
        stiffness = np.einsum("bjj->bj", matrix).max(axis=1, keepdims=True, initial=1)
        return cls(matrix, coordinates.derivatives(shares), np.zeros(matrix.shape), inverted, amendable, stiffness)

    def times(self, step: Floats) -> Floats:
        return apply(self.matrix, step)

    def own_fall(self, step: Floats) -> Floats:
        return apply(self.shares, step)

    def own_pull(self, ancillary_gradient: Floats) -> Floats:
        return apply(self.shares.mT, ancillary_gradient)

    def solve(self, penalty: Penalty, face: Face, slow: Bools) -> Floats:
        changed = (face.active != self.inverted).any(axis=1)
        afresh = slow | (changed & ~self.amendable)
        if (amended := changed & ~afresh).any():
            diagonal = penalty.ridge + _DAMPING * self.stiffness
            for member in np.flatnonzero(amended).tolist():
                self._amend(member, face.active[member], diagonal[member])
            variances = np.einsum("bjj->bj", self.inverse) * self.stiffness
            afresh |= amended & ~((variances >= 0) & (variances < _AMEND_BELOW)).all(axis=1)
        if afresh.any():
            self._invert(np.flatnonzero(afresh), penalty, face)
        self.inverted = face.active.copy()
        return apply(self.inverse, face.imbalance) * face.active

    def _invert(self, which: Ints, penalty: Penalty, face: Face) -> None:
        groups, active = penalty.groups, face.active[which]
        system, diagonal = self.matrix[which], penalty.ridge[which] + _DAMPING * self.stiffness[which]
        if groups.any:
            bend, heading = penalty.bend(face, self.stiffness)[which], face.heading[which]
            system -= (bend * heading)[:, :, None] * heading[:, None] * groups.together
            # Along a heading the two bends cancel, and what rounding leaves of them must not undo the damping.
            diagonal += bend * (1 + 1e-13)
        used = active[:, :, None] & active[:, None]
        system *= used
        np.einsum("bjj->bj", system)[:] += np.where(active, diagonal, 1)
        somewhere = np.flatnonzero(active.any(axis=0))
        if len(somewhere) < 0.8 * active.shape[1]:
            corner = (slice(None), somewhere[:, None], somewhere)
            system[corner] = np.linalg.inv(system[corner])
        else:
            system = np.linalg.inv(system)
        system *= used
        self.inverse[which] = system
        if active.shape[1] >= _AMEND_FROM and not groups.any:
            self.amendable[which] = (np.einsum("bjj->bj", system) < _AMEND_BELOW / self.stiffness[which]).all(axis=1)

    def _amend(self, member: int, active: Bools, diagonal: Floats) -> None:
        """Change one inverse by a matrix of low rank."""
        inverse, inverted = self.inverse[member], self.inverted[member]
        (leaving,), (entering,) = (inverted > active).nonzero(), (inverted < active).nonzero()
        if len(leaving):
            rows = inverse[leaving]
            inverse -= rows.T.dot(_solve(rows[:, leaving], rows))
            inverse[leaving] = inverse[:, leaving] = 0
        if len(entering):
            border = self.matrix[member].take(entering, axis=0)
            rows = border.dot(inverse)
            for row, place in enumerate(entering.tolist()):
                border[row, place] += diagonal[place]
                rows[row, place] = -1
            inverse -= rows.T.dot(_solve(rows.dot(border.T), rows))

    def take(self, which: Ints) -> Self:
        return type(self)(*(getattr(self, field.name)[which] for field in fields(self)))

    def put(self, which: Ints, part: Self) -> None:
        for field in fields(self):
            getattr(self, field.name)[which] = getattr(part, field.name)


def _solve(matrix: Floats, right: Floats) -> Floats:
    return right / matrix if len(matrix) == 1 else np.linalg.inv(matrix).dot(right)


@dataclass
class RowHessian:
    """For far more columns than rows: it holds the information about the linear predictor, and solves by iteration."""

    matrix: Floats
    """(B, E·n, E·n)"""
    shares: Floats
    columns: SharedColumns
    coordinates: Coordinates

    @classmethod
    def at(cls, point: Point, columns: SharedColumns, coordinates: Coordinates, rows: Floats) -> Self:
        return cls(*profiled(point, SharedColumns(np.eye(len(columns.matrix))), rows), columns, coordinates)

    def _eta(self, step: Floats) -> Floats:
        return self.columns.times(self.coordinates.slopes(step)).reshape(len(step), -1)

    def _gradient(self, in_eta: Floats) -> Floats:
        return self.coordinates.gradient(self.columns.sums(in_eta.reshape(len(in_eta), -1, len(self.columns.matrix))))

    def times(self, step: Floats) -> Floats:
        return self._gradient(apply(self.matrix, self._eta(step)))

    def own_pull(self, ancillary_gradient: Floats) -> Floats:
        return self._gradient(apply(self.shares.mT, ancillary_gradient))

    def own_fall(self, step: Floats) -> Floats:
        return apply(self.shares, self._eta(step))

    def solve(self, penalty: Penalty, face: Face, slow: Bools) -> Floats:
        """Conjugate gradients, far enough for the next step to have a thousandth as much left to do."""
        stiffness = np.maximum(np.einsum("bjj->b", self.matrix), 1)[:, None]
        bend, diagonal = penalty.bend(face, stiffness), penalty.ridge + _DAMPING * stiffness

        def across(vector: Floats) -> Floats:
            return vector - face.heading * penalty.groups.sums(face.heading * vector)

        step, left = np.zeros_like(face.imbalance), face.imbalance
        direction, last = np.zeros_like(step), np.ones(len(step))
        for _ in range(4 * self.matrix.shape[1]):
            running = row_dot(left, left) > (1e-3 * face.violation) ** 2
            if not running.any():
                break
            eased = left - across(left) * bend / (1 + bend)
            size = row_dot(left, eased)
            direction, last = eased + np.where(running, size / last, 0)[:, None] * direction, size
            image = self.times(direction) + diagonal * direction + bend * across(direction)
            length = np.where(running, size / row_dot(direction, image), 0)[:, None]
            step, left = step + length * direction, left - length * image * face.active
        return step

    def take(self, which: Ints) -> Self:
        return type(self)(self.matrix[which], self.shares[which], self.columns, self.coordinates.take(which))

    def put(self, which: Ints, part: Self) -> None:
        self.matrix[which], self.shares[which] = part.matrix, part.shares
