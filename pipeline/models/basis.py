"""A well-conditioned basis for a design's columns, so that their cross-products lose no precision."""

from collections.abc import Sequence

import numpy as np

from pipeline.frozen import frozen
from pipeline.models.arrays import Floats, Ints
from pipeline.models.cholesky import pivots
from pipeline.models.columns import SharedColumns

# A column is an exact combination of earlier ones once they leave less than this share of its norm.
ALIASED = 1e-7
_WELL_CONDITIONED = 1e-6


@frozen
class Basis:
    """design = columns @ factor, and columns = design @ inverse. Both are None if the two are the same."""

    columns: SharedColumns
    factor: Floats | None = None
    inverse: Floats | None = None

    def to_design(self, slopes: Floats) -> Floats:
        return slopes if self.inverse is None else slopes @ self.inverse.T

    def from_design(self, slopes: Floats) -> Floats:
        return slopes if self.factor is None else slopes @ self.factor.T


def well_conditioned(columns: SharedColumns) -> bool:
    gram = columns.cross_products
    return bool((pivots(gram[None], np.diag(gram)[None], _WELL_CONDITIONED) > 0).all())


def orthonormal(matrix: Floats, groups: Sequence[Ints]) -> Basis:
    """Gram–Schmidt within each group of columns, in order. An aliased column becomes zero.

    A submodel keeps or drops whole groups, so it spans the same space in either basis.
    """
    rows, width = matrix.shape
    columns, factor, inverse = np.zeros((width, rows)), np.zeros((width, width)), np.zeros((width, width))
    for group in groups:
        basis = np.zeros((len(group), rows))
        for done, j in enumerate(group):
            remainder = matrix[:, j]
            # The second pass removes what rounding left of the first.
            for _ in range(2):
                projections = basis[:done] @ remainder / rows
                remainder = remainder - projections @ basis[:done]
                factor[group[:done], j] += projections
            if np.linalg.norm(remainder) > ALIASED * np.linalg.norm(matrix[:, j]):
                size = np.linalg.norm(remainder) / np.sqrt(rows)
                inverse[:, j] = -inverse @ factor[:, j] / size
                basis[done], factor[j, j], inverse[j, j] = remainder / size, size, 1 / size
        columns[group] = basis
    return Basis(SharedColumns(columns.T), factor, inverse)
