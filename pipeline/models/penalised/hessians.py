"""The information about the coordinates, with ancillary parameters profiled out, and Newton's equations in it.

The gradient is always exact, so that what is current may be out of date: it decides only how fast a fit converges.
"""

from dataclasses import dataclass, fields
from typing import Protocol, Self

import numpy as np

from pipeline.models.arrays import Bools, Floats, Ints, row_dot
from pipeline.models.cholesky import positive_inverse
from pipeline.models.columns import Columns, SharedColumns
from pipeline.models.likelihood import Point
from pipeline.models.penalised.coordinates import Coordinates
from pipeline.models.penalised.penalty import ActiveSet, Penalty

# Levenberg damping, which makes the step finite where columns are collinear. It does not move the optimum.
_DAMPING = 1e-9
# An inverse gets a low-rank update when a few columns enter or leave, unless it is this close to singular.
_UPDATE_BELOW = 1e5


class Hessian(Protocol):
    @classmethod
    def at(cls, point: Point, columns: Columns, coordinates: Coordinates, rows: Floats) -> Self: ...

    def times(self, step: Floats) -> Floats: ...

    def ancillary_fall(self, step: Floats) -> Floats:
        """(B, k): how far the ancillary parameters fall with a step."""

    def ancillary_score(self, ancillary_gradient: Floats) -> Floats:
        """(B, Q): the part of a gradient that goes once the ancillary parameters have taken their step."""

    def solve(self, penalty: Penalty, active_set: ActiveSet, slow: Bools) -> Floats:
        """Newton's step on the active set. `slow` marks members whose last step did too little, for a new inverse."""

    def take(self, which: Ints) -> Self: ...

    def put(self, which: Ints, part: Self) -> None: ...


def apply(matrices: Floats, vectors: Floats) -> Floats:
    return (matrices @ vectors[..., None])[..., 0]


def profiled(point: Point, columns: Columns, rows: Floats) -> tuple[Floats, Floats]:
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
    updatable: Bools
    """(B,)"""
    diagonal_scale: Floats
    """(B, 1): the size of the diagonal, if that is over 1 as it is with large counts."""

    @classmethod
    def at(cls, point: Point, columns: Columns, coordinates: Coordinates, rows: Floats) -> Self:
        matrix, shares = profiled(point, columns, rows)
        matrix = np.ascontiguousarray(coordinates.derivatives(coordinates.derivatives(matrix).mT).mT)
        inverted, updatable = np.zeros(matrix.shape[:2], bool), np.zeros(len(matrix), bool)
        diagonal_scale = np.einsum("bjj->bj", matrix).max(axis=1, keepdims=True, initial=1)
        return cls(matrix, coordinates.derivatives(shares), np.zeros(matrix.shape), inverted, updatable, diagonal_scale)

    def times(self, step: Floats) -> Floats:
        return apply(self.matrix, step)

    def ancillary_fall(self, step: Floats) -> Floats:
        return apply(self.shares, step)

    def ancillary_score(self, ancillary_gradient: Floats) -> Floats:
        return apply(self.shares.mT, ancillary_gradient)

    def solve(self, penalty: Penalty, active_set: ActiveSet, slow: Bools) -> Floats:
        changes = (active_set.active != self.inverted).sum(axis=1)
        # Past a few changes, inverting afresh is cheaper than updating.
        recompute = slow | (changes > self.updatable * max(4, self.inverted.shape[1] // 5))
        if (updated := (changes > 0) & ~recompute).any():
            self._update(updated, penalty, active_set.active)
            variances = np.einsum("bjj->bj", self.inverse) * self.diagonal_scale
            recompute |= updated & ~((variances >= 0) & (variances < _UPDATE_BELOW)).all(axis=1)
        if recompute.any():
            self._invert(np.flatnonzero(recompute), penalty, active_set)
        self.inverted = active_set.active.copy()
        return apply(self.inverse, active_set.kkt_residual) * active_set.active

    def _invert(self, which: Ints, penalty: Penalty, active_set: ActiveSet) -> None:
        groups, active = penalty.groups, active_set.active[which]
        system, diagonal = self.matrix[which], penalty.ridge[which] + _DAMPING * self.diagonal_scale[which]
        if groups.any:
            norm_curvature, direction = (
                penalty.norm_curvature(active_set, self.diagonal_scale)[which],
                active_set.direction[which],
            )
            system -= (norm_curvature * direction)[:, :, None] * direction[:, None] * groups.together
            # Along a group's direction these two terms cancel, and their rounding must not undo the damping.
            diagonal += norm_curvature * (1 + 1e-13)
        used = active[:, :, None] & active[:, None]
        system *= used
        np.einsum("bjj->bj", system)[:] += np.where(active, diagonal, 1)
        somewhere = np.flatnonzero(active.any(axis=0))
        if len(somewhere) < 0.8 * active.shape[1]:
            corner = (slice(None), somewhere[:, None], somewhere)
            system[corner] = positive_inverse(system[corner])
        else:
            system = positive_inverse(system)
        system *= used
        self.inverse[which] = system
        if not groups.any:
            self.updatable[which] = (np.einsum("bjj->bj", system) < _UPDATE_BELOW / self.diagonal_scale[which]).all(
                axis=1
            )

    def _update(self, updated: Bools, penalty: Penalty, active: Bools) -> None:
        """Update these members' inverses by the block-inverse formula, for the columns that enter or leave."""
        # Copying most members out and back costs more than adding zeros to the rest.
        which = slice(None) if 3 * updated.sum() > 2 * len(updated) else np.flatnonzero(updated)
        changed = ((active != self.inverted) & updated[:, None])[which]
        member, column = np.nonzero(changed)
        place, owner = np.arange(len(member)) - np.searchsorted(member, member), np.arange(len(active))[which][member]
        # NumPy multiplies a column by a row without BLAS, so there are at least two rows.
        entering, size = active[owner, column], max(place.max() + 1, 2)
        # A row for each change, padded with zeros: the Hessian's if the column enters, or else the identity's.
        border = np.zeros((len(changed), size, active.shape[1]))
        border[member, place] = self.matrix[owner, column] * entering[:, None]
        diagonal = penalty.ridge[owner, column] + _DAMPING * self.diagonal_scale[owner, 0]
        border[member, place, column] += np.where(entering, diagonal, 1)
        inverse = self.inverse[which]
        rows = border @ inverse
        rows[member, place, column] -= entering
        core = rows @ border.mT
        np.einsum("bjj->bj", core)[:] += np.arange(size) >= changed.sum(axis=1, keepdims=True)
        inverse -= rows.mT @ (np.linalg.inv(core) @ rows)
        member, column = member[~entering], column[~entering]
        inverse[member, column] = inverse[member, :, column] = 0
        self.inverse[which] = inverse

    def take(self, which: Ints) -> Self:
        return type(self)(*(getattr(self, field.name)[which] for field in fields(self)))

    def put(self, which: Ints, part: Self) -> None:
        for field in fields(self):
            getattr(self, field.name)[which] = getattr(part, field.name)


@dataclass
class RowHessian:
    """For far more columns than rows: it holds the information about the linear predictor, and solves by iteration."""

    matrix: Floats
    """(B, E·n, E·n)"""
    shares: Floats
    columns: Columns
    coordinates: Coordinates

    @classmethod
    def at(cls, point: Point, columns: Columns, coordinates: Coordinates, rows: Floats) -> Self:
        return cls(*profiled(point, SharedColumns(np.eye(point.residual.shape[2])), rows), columns, coordinates)

    def _eta(self, step: Floats) -> Floats:
        return self.columns.times(self.coordinates.slopes(step)).reshape(len(step), -1)

    def _gradient(self, in_eta: Floats) -> Floats:
        by_equation = in_eta.reshape(len(in_eta), len(self.coordinates.mixing), -1)
        return self.coordinates.gradient(self.columns.sums(by_equation))

    def times(self, step: Floats) -> Floats:
        return self._gradient(apply(self.matrix, self._eta(step)))

    def ancillary_score(self, ancillary_gradient: Floats) -> Floats:
        return self._gradient(apply(self.shares.mT, ancillary_gradient))

    def ancillary_fall(self, step: Floats) -> Floats:
        return apply(self.shares, self._eta(step))

    def solve(self, penalty: Penalty, active_set: ActiveSet, slow: Bools) -> Floats:
        """Inexact Newton: preconditioned conjugate gradients, until the residual has fallen a thousandfold."""
        diagonal_scale = np.maximum(np.einsum("bjj->b", self.matrix), 1)[:, None]
        norm_curvature, diagonal = (
            penalty.norm_curvature(active_set, diagonal_scale),
            penalty.ridge + _DAMPING * diagonal_scale,
        )

        def across(vector: Floats) -> Floats:
            return vector - active_set.direction * penalty.groups.sums(active_set.direction * vector)

        step, left = np.zeros_like(active_set.kkt_residual), active_set.kkt_residual
        search, last = np.zeros_like(step), np.ones(len(step))
        for _ in range(4 * self.matrix.shape[1]):
            running = row_dot(left, left) > (1e-3 * active_set.violation) ** 2
            if not running.any():
                break
            preconditioned = left - across(left) * norm_curvature / (1 + norm_curvature)
            size = row_dot(left, preconditioned)
            search, last = preconditioned + np.where(running, size / last, 0)[:, None] * search, size
            image = self.times(search) + diagonal * search + norm_curvature * across(search)
            length = np.where(running, size / row_dot(search, image), 0)[:, None]
            step, left = step + length * search, left - length * image * active_set.active
        return step

    def take(self, which: Ints) -> Self:
        return type(self)(
            self.matrix[which], self.shares[which], self.columns.take(which), self.coordinates.take(which)
        )

    def put(self, which: Ints, part: Self) -> None:
        self.matrix[which], self.shares[which] = part.matrix, part.shares
