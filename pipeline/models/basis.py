"""Columns that span the same space as a design's, and that cross-products do not rob of digits."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from pipeline.models.arrays import Floats, Ints
from pipeline.models.columns import SharedColumns
from pipeline.models.information import pivots

# A column is an exact combination of earlier ones once they leave less than this share of its norm.
ALIASED = 1e-7
_WELL_CONDITIONED = 1e-6


@dataclass(frozen=True)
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
    """Orthonormalise within each group of columns, in order. An aliased column becomes zero.

    A submodel keeps or drops whole groups, so it spans the same space in either basis.
    """
    rows, width = matrix.shape
    columns, factor, inverse = np.zeros((width, rows)), np.zeros((width, width)), np.zeros((width, width))
    for group in groups:
        unit = np.zeros((len(group), rows))
        for done, j in enumerate(group):
            rest = matrix[:, j]
            # The second pass removes what rounding left of the first.
            for _ in range(2):
                shares = unit[:done] @ rest / rows
                rest = rest - shares @ unit[:done]
                factor[group[:done], j] += shares
            if np.linalg.norm(rest) > ALIASED * np.linalg.norm(matrix[:, j]):
                size = np.linalg.norm(rest) / np.sqrt(rows)
                inverse[:, j] = -inverse @ factor[:, j] / size
                unit[done], factor[j, j], inverse[j, j] = rest / size, size, 1 / size
        columns[group] = unit
    return Basis(SharedColumns(columns.T), factor, inverse)
