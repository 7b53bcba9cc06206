"""Pivots and inverses of a block of symmetric matrices, in which some columns may be combinations of earlier ones."""

from contextlib import suppress

import numpy as np

from pipeline.models.arrays import Bools, Floats

# In a block with fewer rows than this, LAPACK's general inverse is quicker than a loop over the triangle's rows.
_WORTH_SUBSTITUTING = 250


class Cholesky:
    """Of (B, P, P) matrices, without the columns whose (B, P) `scale` is not positive or that keep too little of it."""

    def __init__(self, matrices: Floats, scale: Floats, tolerance: float) -> None:
        self._scaled, self._factors = _unit_scaled(matrices, scale)
        self._lower = _lower_triangle(self._scaled, tolerance)
        self.pivots: Floats = diagonals(self._lower) ** 2 * (scale > 0)
        """(B, P): the share of its scale that each column keeps after earlier ones, or 0 if under the tolerance."""

    def inverse(self) -> Floats:
        """(B, P, P): of the rows and columns that have a pivot, with zeros elsewhere."""
        roots = diagonals(self._lower)
        if roots.size < _WORTH_SUBSTITUTING and roots.all():
            return np.linalg.inv(self._scaled) * self._factors
        inverse = _by_substitution(self._lower)
        inverse *= self._factors
        return inverse


def diagonals(matrices: Floats) -> Floats:
    return matrices.diagonal(0, 1, 2)


def pivots(matrices: Floats, scale: Floats, tolerance: float) -> Floats:
    return Cholesky(matrices, scale, tolerance).pivots


def masked_inverse(matrices: Floats, used: Bools) -> Floats:
    """The inverse of each matrix's `used` rows and columns, with zeros elsewhere."""
    scaled, factors = _unit_scaled(matrices, np.where(used, diagonals(matrices), 0))
    return np.linalg.inv(scaled) * factors


def positive_inverse(matrices: Floats) -> Floats:
    """Of matrices that are positive definite, or fail to be only by rounding."""
    if matrices.shape[0] * matrices.shape[1] >= _WORTH_SUBSTITUTING:
        with suppress(np.linalg.LinAlgError):
            return _by_substitution(np.linalg.cholesky(matrices))
    return np.linalg.inv(matrices)


def _by_substitution(lower: Floats) -> Floats:
    """The inverse of `lower @ lower.mT`, with zeros where its diagonal has one."""
    roots = diagonals(lower)
    reciprocals = np.divide(1, roots, out=np.zeros(roots.shape), where=roots != 0)
    multipliers, triangle = lower * -reciprocals[..., None], np.zeros(lower.shape)
    np.einsum("bjj->bj", triangle)[:] = reciprocals
    for j in range(1, roots.shape[1]):
        np.matmul(multipliers[:, j, None, :j], triangle[:, :j, :j], out=triangle[:, j, None, :j])
    return triangle.mT @ triangle


def _unit_scaled(matrices: Floats, scale: Floats) -> tuple[Floats, Floats]:
    """The matrices over their scale, with the identity's row and column where that is not positive."""
    used = scale > 0
    factors = np.where(used, np.where(used, scale, 1) ** -0.5, 0)
    factors = factors[:, :, None] * factors[:, None]
    if used.all():
        return matrices * factors, factors
    scaled = np.where(factors > 0, matrices * factors, 0)
    np.einsum("bjj->bj", scaled)[:] += ~used
    return scaled, factors


def _lower_triangle(scaled: Floats, tolerance: float) -> Floats:
    """The Cholesky factor, with zeros in each row and column whose pivot is not above the tolerance."""
    with suppress(np.linalg.LinAlgError):
        lower = np.linalg.cholesky(scaled)
        if (diagonals(lower) ** 2 > tolerance).all():
            return lower
    # LAPACK cannot skip a column, so a block with an aliased one is eliminated here.
    lower = np.zeros_like(scaled)
    for j in range(scaled.shape[1]):
        rest = scaled[:, j:, j] - (lower[:, j:, :j] @ lower[:, j, :j, None])[..., 0]
        usable = rest[:, :1] > tolerance
        lower[:, j:, j] = np.where(usable, rest / np.sqrt(np.where(usable, rest[:, :1], 1)), 0)
    return np.where(diagonals(lower)[..., None] > 0, lower, 0)
