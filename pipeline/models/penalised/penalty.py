"""The penalty, in coordinates where it is Σ lasso · ‖a group's θ‖ + Σ ridge · θ² / 2.

In this package `pull` is the gradient of the mean log-likelihood in θ, and Q the number of coordinates.
"""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np

from pipeline.models.arrays import Bools, Floats, Ints, row_dot

_DENSE_GROUPS = 100
# A group that is at zero can only leave it along its pull, and this stands for its infinite curvature across that.
_ENTERING = 1e6


class Groups:
    """Which coordinates share a norm."""

    def __init__(self, numbers: Ints) -> None:
        _, self.numbers, sizes = np.unique(numbers, return_inverse=True, return_counts=True)
        self.shared: Bools = sizes[self.numbers] > 1
        self.any = bool(self.shared.any())

    @cached_property
    def together(self) -> Floats:
        """(Q, Q): 1 where two coordinates are in one group."""
        return (self.numbers[:, None] == self.numbers).astype(float)

    def sums(self, values: Floats) -> Floats:
        """(B, Q): the sum over each coordinate's group."""
        if not self.any:
            return values
        if len(self.numbers) <= _DENSE_GROUPS:
            return values @ self.together
        places = self.numbers + len(self.numbers) * np.arange(len(values))[:, None]
        return np.bincount(places.ravel(), values.ravel())[places]

    def norms(self, values: Floats) -> Floats:
        return np.sqrt(self.sums(values * values)) if self.any else np.abs(values)


@dataclass(frozen=True)
class Face:
    """The groups that may move from a point, and the objective's derivatives along them, where it is smooth."""

    active: Bools
    size: Floats
    """(B, Q): the norm of each coordinate's group."""
    heading: Floats
    """(B, Q): each active group's unit vector; that of its pull if it is at zero."""
    imbalance: Floats
    """(B, Q): what the penalty leaves of the pull. The optimality conditions are that this is zero."""

    @property
    def violation(self) -> Floats:
        return np.sqrt(row_dot(self.imbalance, self.imbalance))

    def within(self, allowed: Bools) -> Self:
        return replace(self, active=self.active & allowed, imbalance=self.imbalance * allowed)


@dataclass(frozen=True)
class Penalty:
    lasso: Floats
    """(B, Q): the weight of each coordinate's group."""
    ridge: Floats
    """(B, Q)"""
    groups: Groups

    def times(self, strength: Floats) -> "Penalty":
        """The penalty at each member's (B,) λ."""
        return Penalty(self.lasso * strength[:, None], self.ridge * strength[:, None], self.groups)

    def take(self, which: Ints) -> "Penalty":
        return Penalty(self.lasso[which], self.ridge[which], self.groups)

    def face(self, theta: Floats, pull: Floats) -> Face:
        size, force = self.groups.norms(theta), pull - self.ridge * theta
        resting = size == 0
        leading = theta + force * resting
        length = self.groups.norms(leading)
        # The margin keeps out a group that is on the brink but for rounding, as the first is at the largest λ.
        active = ~resting | (length >= self.lasso * (1 + 1e-9))
        heading = leading / np.maximum(length, 1e-300)
        return Face(active, size, heading, (force - self.lasso * heading) * active)

    def bend(self, face: Face, stiffness: Floats) -> Floats:
        """(B, Q): the curvature of each group's norm across its heading. `stiffness` sizes the likelihood's."""
        entering = _ENTERING * (stiffness + self.ridge)
        bend = np.where(face.size > 0, np.minimum(self.lasso / face.size, _ENTERING * entering), entering)
        return bend * (self.groups.shared & (self.lasso > 0))

    def rise(self, theta: Floats, step: Floats) -> Floats:
        """(B,): what a step adds to the penalty, without the cancellation that would hide a small one."""
        moved = theta + step
        sizes = np.maximum(self.groups.norms(theta) + self.groups.norms(moved), 1e-300)
        squares = step * (theta + moved)
        return row_dot(squares / sizes, self.lasso) + row_dot(squares, self.ridge) / 2
