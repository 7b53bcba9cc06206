"""Each member's standardised and orthonormalised columns, held as a map on slopes so that one matrix serves all."""

from functools import cached_property
from typing import Self

import numpy as np

from pipeline.frozen import frozen
from pipeline.models.arrays import Bools, Floats, Ints
from pipeline.models.cholesky import pivots
from pipeline.models.penalised.penalty import Groups, Penalty
from pipeline.models.solver import ALIASED

# Shares of a mean square under which what is left is rounding.
_CONSTANT = 1e-12
_RANK = 1e-14


@frozen
class Scheme:
    """What is penalised, and how."""

    alpha: float
    terms: Ints | None
    """(p,): each column's term, or None if the lasso takes columns one at a time."""
    exempt: Bools
    """(p,): the unpenalised columns."""
    standardise: bool = True

    @property
    def grouped(self) -> bool:
        return self.terms is not None and self.alpha > 0

    @cached_property
    def groups(self) -> Ints:
        return self.terms if self.terms is not None and self.grouped else np.arange(len(self.exempt))

    @cached_property
    def by_size(self) -> list[Ints]:
        """The columns of the penalised groups: a (G, size) array for each size."""
        sizes = np.bincount(self.groups)[self.groups] * ~self.exempt
        return [np.flatnonzero(sizes == size).reshape(-1, size) for size in np.unique(sizes[sizes > 0])]

    @property
    def blocks(self) -> list[Ints]:
        """Those of the groups of several columns."""
        return [block for block in self.by_size if block.shape[1] > 1]

    def mixing(self, equations: int) -> Floats:
        """(E, F): from penalised coefficients to slopes. No level of a categorical response is favoured.

        Each level has a coefficient, and a slope is its difference from the reference's. A sum of squares is least
        when those add to zero, so that E orthonormal contrasts can stand for them.
        """
        if equations == 1:
            return np.ones((1, 1))
        differences = np.column_stack([-np.ones(equations), np.eye(equations)])
        return differences if self.alpha > 0 and not self.grouped else np.linalg.cholesky(differences @ differences.T)


@frozen
class Coordinates:
    scale: Floats
    """(B, p): one over each column's population SD, or 0 if it is constant."""
    rotations: list[tuple[Ints, Floats]]
    """(G, size) columns, and the (B, G, size, size) matrices that orthonormalise them once they are standardised."""
    mixing: Floats
    lasso: Floats
    """(B, p)"""
    ridge: Floats
    groups: Ints
    """(p,)"""
    across: bool
    """Whether a group spans the equations."""

    @classmethod
    def of(cls, scheme: Scheme, matrix: Floats, counts: Floats, equations: int) -> Self:
        shares = counts / counts.sum(axis=1, keepdims=True)
        mean, square = shares @ matrix, shares @ np.square(matrix)
        variance = square - mean**2
        scale = np.where(variance > _CONSTANT * square, variance**-0.5, 0)
        if not scheme.standardise:
            scale[:, ~scheme.exempt] = 1

        def triangle(block: Ints) -> Floats:
            standard = (matrix.T[block] - mean[:, block, None]) * scale[:, block, None]
            return np.asarray(np.linalg.qr((standard * np.sqrt(shares)[:, None, None]).mT, mode="r"))

        lasso, ridge = np.ones_like(scale), np.ones_like(scale)
        blocks = list(scheme.blocks)
        if scheme.exempt.sum() > 1:
            exempt = np.flatnonzero(scheme.exempt)
            root = triangle(exempt[None])[:, 0]
            # Nothing else would settle the slope of an unpenalised column that repeats earlier ones.
            scale[:, exempt] *= pivots(root.mT @ root, np.sign(scale[:, exempt]), ALIASED) > 0
            blocks.append(exempt[None])
        rotations = []
        for block in blocks:
            _, lengths, axes = np.linalg.svd(triangle(block))
            lengths = np.pad(lengths, [(0, 0), (0, 0), (0, block.shape[1] - lengths.shape[-1])])
            spanned = lengths**2 > _RANK
            stretch = np.where(spanned, 1 / lengths, 0)
            rotations.append((block, axes.mT * stretch[:, :, None]))
            lasso[:, block] = np.sqrt(np.maximum(spanned.sum(axis=-1, keepdims=True), 1))
            ridge[:, block] = stretch**2
        lasso *= ~scheme.exempt * np.sqrt(equations if scheme.grouped else 1)
        ridge *= ~scheme.exempt * (1 - scheme.alpha)
        mixing = scheme.mixing(equations)
        return cls(scale, rotations, mixing, scheme.alpha * lasso, ridge, scheme.groups, scheme.grouped)

    @cached_property
    def penalty(self) -> Penalty:
        """At λ = 1."""
        layers = self.mixing.shape[1]
        numbers = np.tile(self.groups, layers) if self.across else np.arange(layers * len(self.groups))
        return Penalty(np.tile(self.lasso, layers), np.tile(self.ridge, layers), Groups(numbers))

    def slopes(self, theta: Floats) -> Floats:
        """(B, Q) coordinates to (B, E, p) slopes."""
        layers = theta.reshape(len(theta), self.mixing.shape[1], len(self.groups))
        slopes = layers.copy() if self.mixing.size == 1 else self.mixing @ layers
        for block, rotation in self.rotations:
            slopes[:, :, block] = np.einsum("bgij,begj->begi", rotation, slopes[:, :, block])
        slopes *= self.scale[:, None]
        return slopes

    def derivatives(self, in_slopes: Floats) -> Floats:
        """(B, m, P) derivatives in the slopes to (B, m, Q) in the coordinates."""
        (size, rows, _), (equations, layers), width = in_slopes.shape, self.mixing.shape, len(self.groups)
        scaled = in_slopes.reshape(size, rows * equations, width) * self.scale[:, None]
        for block, rotation in self.rotations:
            scaled[:, :, block] = (scaled[:, :, block].swapaxes(1, 2) @ rotation).swapaxes(1, 2)
        if self.mixing.size > 1:
            scaled = self.mixing.T @ scaled.reshape(size, rows, equations, width)
        return scaled.reshape(size, rows, layers * width)

    def gradient(self, sums: Floats) -> Floats:
        """(B, E, p) to (B, Q)."""
        return self.derivatives(sums.reshape(len(sums), 1, -1))[:, 0]

    def take(self, which: Ints | slice) -> "Coordinates":
        rotations = [(block, rotation[which]) for block, rotation in self.rotations]
        lasso, ridge = self.lasso[which], self.ridge[which]
        return Coordinates(self.scale[which], rotations, self.mixing, lasso, ridge, self.groups, self.across)

    def restricted(self, kept: Bools) -> tuple[Ints, "Coordinates"]:
        """Each member's (B, p) `kept` columns as (B, w) places, and their coordinates.

        They must be whole groups, and as many of each size in every member.
        """
        size, single, rotations = len(kept), kept.copy(), []
        parts: list[Ints] = []
        for block, rotation in self.rotations:
            members, groups = np.nonzero(kept[:, block[:, 0]])
            single[:, block] = False
            if len(groups):
                places = sum(part.shape[1] for part in parts) + np.arange(block[groups].size // size)
                own = rotation[members, groups].reshape(size, -1, *rotation.shape[2:])
                rotations.append((places.reshape(-1, block.shape[1]), own))
                parts.append(block[groups].reshape(size, -1))
        columns = np.hstack([*parts, np.nonzero(single)[1].reshape(size, -1)])
        scale, lasso, ridge = (np.take_along_axis(part, columns, 1) for part in (self.scale, self.lasso, self.ridge))
        return columns, Coordinates(scale, rotations, self.mixing, lasso, ridge, self.groups[columns[0]], self.across)

    def coordinates_of(self, slopes: Floats) -> Floats:
        """The inverse of `slopes`."""
        standard = np.where(self.scale[:, None] > 0, slopes / self.scale[:, None], 0)
        for block, rotation in self.rotations:
            # A rotation's columns are orthogonal, or zero.
            squares = np.maximum(np.square(rotation).sum(axis=2), 1e-300)[:, None]
            standard[:, :, block] = np.einsum("bgij,begi->begj", rotation, standard[:, :, block]) / squares
        return (np.linalg.pinv(self.mixing) @ standard).reshape(len(slopes), -1)
