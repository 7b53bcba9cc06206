"""The negative Hessian of a log-likelihood, and the linear systems in it.

Every family's has the same arrow shape, [[ancillary, cross], [crossᵀ, slopes]]. The ancillary parameters are
eliminated first, by the Schur complement, so that the rest of the solver sees only the slopes.
"""

from typing import Protocol

import numpy as np

from pipeline.frozen import frozen
from pipeline.models.arrays import Bools, Floats, row_dot
from pipeline.models.cholesky import Cholesky, diagonals


class AncillaryBlock(Protocol):
    def solve(self, right: Floats) -> Floats:
        """Solve for (B, k, m) right-hand sides."""


@frozen
class DenseBlock:
    matrix: Floats
    """(B, k, k)"""

    def solve(self, right: Floats) -> Floats:
        if self.matrix.shape[1] == 1:
            return right / self.matrix
        factor = Cholesky(self.matrix, diagonals(self.matrix), 1e-15)
        return np.where(factor.pivots[..., None] > 0, factor.inverse() @ right, np.nan)


@frozen
class DiagonalBlock:
    diagonal: Floats
    """(B, k)"""

    def solve(self, right: Floats) -> Floats:
        return right / self.diagonal[..., None]


@frozen
class Information:
    ancillary: AncillaryBlock
    cross: Floats
    """(B, k, P)"""
    slopes: Floats
    """(B, P, P)"""
    scale: Floats | None = None
    """(B, P): the size of the sums that made the diagonal of `slopes`, if those are differences."""

    def profiled(self) -> tuple[Floats, Floats]:
        """`Curvature.shares` and `Curvature.profile`."""
        shares = self.ancillary.solve(self.cross)
        return shares, self.slopes - self.cross.mT @ shares


class Curvature:
    """An information matrix, factored for the `free` slopes. The others are held where they are."""

    def __init__(self, information: Information, free: Bools, tolerance: float) -> None:
        self.ancillary = information.ancillary
        shares, profile = information.profiled()
        self.shares = shares
        """(B, k, P): ancillary⁻¹ · cross, which is how far the ancillary parameters fall when a slope rises by one."""
        self.profile = profile
        """(B, P, P): the information about the slopes once the ancillary parameters are estimated."""
        self.scale = diagonals(information.slopes) if information.scale is None else information.scale
        factor = Cholesky(profile, np.where(free, self.scale, 0), tolerance)
        self.free = factor.pivots > 0
        """(B, P): the free slopes that are not combinations of earlier ones."""
        self.inverse = factor.inverse()
        """(B, P, P): the slopes' covariance, but for a dispersion; zero for those that are held."""

    @property
    def rounding(self) -> Floats:
        """(B,): the relative rounding error of a step or a variance: epsilon times the variance inflation factors."""
        return 1e-15 * (1 + row_dot(diagonals(self.inverse), self.scale))

    def step(self, ancillary_gradient: Floats, gradient: Floats) -> tuple[Floats, Floats, Floats]:
        """Newton's step in the ancillary parameters and the slopes, and its squared length in standard errors."""
        profiled = gradient - (ancillary_gradient[:, None] @ self.shares)[:, 0]
        slopes = (self.inverse @ profiled[..., None])[..., 0]
        conditional = self.ancillary.solve(ancillary_gradient[..., None])[..., 0]
        ancillary = conditional - (self.shares @ slopes[..., None])[..., 0]
        return ancillary, slopes, row_dot(profiled, slopes) + row_dot(ancillary_gradient, conditional)
