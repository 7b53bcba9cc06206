"""The products of a design matrix that a block of fits needs, each as one matrix multiplication."""

from abc import ABC, abstractmethod
from functools import cached_property

import numpy as np

from pipeline.models.arrays import Floats, Ints, members, row_dot

_MAX_PAIR_CELLS = 30_000_000
_CHUNK_CELLS = 60_000


class Columns(ABC):
    width: int

    @abstractmethod
    def times(self, slopes: Floats) -> Floats:
        """(B, E, p) slopes to (B, E, n) linear predictors."""

    @abstractmethod
    def sums(self, weights: Floats) -> Floats:
        """(B, E, n) weights to (B, E, p) weighted column sums."""

    @abstractmethod
    def gram(self, weights: Floats) -> Floats:
        """(B, n) weights to (B, p, p) weighted cross-products."""

    def take(self, which: Ints) -> "Columns":
        """The columns of some members of the block."""
        return self


class SharedColumns(Columns):
    """One (n, p) matrix for every member of a block."""

    def __init__(self, matrix: Floats) -> None:
        self.matrix, self.width = matrix, matrix.shape[1]

    def times(self, slopes: Floats) -> Floats:
        size, equations, _ = slopes.shape
        return (slopes.reshape(size * equations, self.width) @ self.matrix.T).reshape(size, equations, len(self.matrix))

    def sums(self, weights: Floats) -> Floats:
        size, equations, rows = weights.shape
        return (weights.reshape(size * equations, rows) @ self.matrix).reshape(size, equations, self.width)

    def gram(self, weights: Floats) -> Floats:
        if len(weights) < 6 or not 0 < self.matrix.size * self.width < 2 * _MAX_PAIR_CELLS:
            return np.stack([self._one_gram(row) for row in weights])
        products, places = self._pairs
        return (weights @ products.T)[:, places]

    @cached_property
    def _pairs(self) -> tuple[Floats, Ints]:
        """The product of each pair of columns, and where each cell of a Gram matrix is among them."""
        by_column = np.ascontiguousarray(self.matrix.T)
        first, second = np.tril_indices(self.width)
        products = np.empty((len(first), len(self.matrix)))
        for j in range(self.width):
            start = j * (j + 1) // 2
            np.multiply(by_column[: j + 1], by_column[j], out=products[start : start + j + 1])
        places = np.empty((self.width, self.width), np.intp)
        places[first, second] = places[second, first] = np.arange(len(first))
        return products, places

    def _one_gram(self, weights: Floats) -> Floats:
        total, step = np.zeros((self.width, self.width)), max(_CHUNK_CELLS // max(self.width, 1), 256)
        # With a square root on each side, BLAS sees a symmetric product and does half the work.
        roots = np.sqrt(weights) if (weights >= 0).all() else None
        for start in range(0, len(weights), step):
            rows = slice(start, start + step)
            chunk = self.matrix[rows].T
            scaled = chunk * (weights if roots is None else roots)[rows]
            total += scaled @ (chunk if roots is None else scaled).T
        return total


class OwnColumn(Columns):
    """A single column that differs between members, such as each one's linear predictor."""

    width = 1

    def __init__(self, values: Floats) -> None:
        self.values = values

    def times(self, slopes: Floats) -> Floats:
        return slopes * self.values[:, None]

    def sums(self, weights: Floats) -> Floats:
        return row_dot(weights, self.values[:, None])[..., None]

    def gram(self, weights: Floats) -> Floats:
        return row_dot(weights * self.values, self.values)[:, None, None]

    def take(self, which: Ints) -> "OwnColumn":
        return OwnColumn(members(self.values, which))
