"""The products of a design matrix that a block of fits needs, each as one matrix multiplication."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from functools import cached_property

import numpy as np

from pipeline.models.arrays import Floats, Ints, members, row_dot
from pipeline.models.cholesky import Cholesky, diagonals
from pipeline.models.segments import Segments

_MAX_PAIR_CELLS = 30_000_000
_MAX_COPIED_CELLS = 4_000_000
_CHUNK_CELLS = 60_000
_SPANNING_ROWS = 3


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

    @property
    def rows(self) -> Floats:
        """(n, p): the matrix, for a block of one."""
        return self.times(np.eye(self.width)[None])[0].T

    def quadratic_forms(self, matrices: Floats) -> Floats:
        """(B, p, p) symmetric matrices A to (B, n) values of xᵀAx, one for each row x."""
        transposed = self.times(np.eye(self.width)[None])
        return np.asarray(np.einsum("bjn,bjn->bn", matrices @ transposed, transposed))

    def segment_sums(self, weights: Floats, segments: Segments) -> Floats:
        """(B, n) weights to (B, G, p) weighted column sums within each of G groups of rows."""
        products = self.times(np.eye(self.width)[None]) * weights[:, None]
        sums = segments.sums(products.reshape(-1, weights.shape[1]))
        return sums.reshape(len(products), self.width, segments.count).mT

    def across_equations(self, weights: Callable[[int, int], Floats], equations: int) -> tuple[Floats, Floats]:
        """The (B, E, P) sums and (B, P, P) cross-products, from the (B, n) weights of each pair of equations."""
        sums, grams = {}, {}
        for e in range(equations):
            for f in range(e + 1):
                weight = weights(e, f)
                sums[e, f] = sums[f, e] = self.sums(weight[:, None])
                grams[e, f] = grams[f, e] = self.gram(weight)
        each = range(equations)
        cross, slopes = (np.block([[blocks[e, f] for f in each] for e in each]) for blocks in (sums, grams))
        return cross, slopes

    def take(self, which: Ints) -> "Columns":
        """The columns of some members of the block."""
        return self


class SharedColumns(Columns):
    """One (n, p) matrix for every member of a block."""

    def __init__(self, matrix: Floats) -> None:
        self.matrix, self.width = matrix, matrix.shape[1]
        self._ordered: tuple[Segments, Floats] | None = None

    @property
    def rows(self) -> Floats:
        return self.row_major

    def times(self, slopes: Floats) -> Floats:
        size, equations, _ = slopes.shape
        return (slopes.reshape(size * equations, self.width) @ self.matrix.T).reshape(size, equations, len(self.matrix))

    def sums(self, weights: Floats) -> Floats:
        size, equations, rows = weights.shape
        return (weights.reshape(size * equations, rows) @ self.matrix).reshape(size, equations, self.width)

    def gram(self, weights: Floats) -> Floats:
        if not self.width:
            return np.zeros((len(weights), 0, 0))
        if not self._worth_pairing(len(weights)):
            return np.stack([self._one_gram(row) for row in weights])
        products, places = self._pairs
        return (weights @ products.T).take(places, axis=1)

    def quadratic_forms(self, matrices: Floats) -> Floats:
        if self._worth_pairing(len(matrices)):
            first, second = np.tril_indices(self.width)
            return (matrices[:, first, second] * (2 - (first == second))) @ self._pairs[0]
        forms = np.empty((len(matrices), len(self.matrix)))
        for rows in self._chunks:
            chunk = self.matrix[rows].T
            for form, matrix in zip(forms, matrices, strict=True):
                np.einsum("jn,jn->n", matrix @ chunk, chunk, out=form[rows])
        return forms

    def segment_sums(self, weights: Floats, segments: Segments) -> Floats:
        if not self.width:
            return np.zeros((len(weights), segments.count, 0))
        if self.matrix.size > _MAX_COPIED_CELLS:
            return np.stack([segments.sums(weights * column) for column in self.matrix.T], axis=-1)
        if self._ordered is None or self._ordered[0] is not segments:
            self._ordered = segments, self.matrix.T.take(segments.order, axis=1).T
        return segments.column_sums(weights, self._ordered[1])

    @cached_property
    def cross_products(self) -> Floats:
        """(p, p), unweighted."""
        return self.matrix.T @ self.matrix

    @cached_property
    def row_major(self) -> Floats:
        """The matrix with each row contiguous, as a sparse product needs."""
        return np.ascontiguousarray(self.matrix)

    @cached_property
    def spanning_rows(self) -> Ints:
        """A few times p rows: evenly spaced ones, and those of greatest leverage, which hold any rare levels."""
        count, rows = _SPANNING_ROWS * self.width, len(self.matrix)
        gram = self.cross_products[None]
        leverages = self.quadratic_forms(Cholesky(gram, diagonals(gram), 1e-11).inverse())[0]
        return np.union1d(np.arange(0, rows, max(rows // count, 1)), np.argsort(-leverages)[:count])

    def _worth_pairing(self, size: int) -> bool:
        cells = self.matrix.size * self.width // 2
        return size >= (2 if cells < _CHUNK_CELLS else max(6, self.width // 2)) and cells < _MAX_PAIR_CELLS

    @property
    def _chunks(self) -> list[slice]:
        """Runs of rows that fit in the processor's cache."""
        step = max(_CHUNK_CELLS // max(self.width, 1), 256)
        return [slice(start, start + step) for start in range(0, len(self.matrix), step)]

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
        if len(weights) and (weights == weights[0]).all():
            return weights[0] * self.cross_products
        total = np.zeros((self.width, self.width))
        # With a square root on each side, BLAS sees a symmetric product and does half the work.
        roots = np.sqrt(weights) if (weights >= 0).all() else None
        for rows in self._chunks:
            chunk = self.matrix[rows].T
            scaled = chunk * (weights if roots is None else roots)[rows]
            total += scaled @ (chunk if roots is None else scaled).T
        return total


class MemberColumn(Columns):
    """A single column that differs between members and equations, such as each member's linear predictors.

    It has one slope, (B, 1, 1), which all equations share.
    """

    width = 1

    def __init__(self, values: Floats) -> None:
        """`values` is (B, E, n), or (B, n) for one equation."""
        self.values = values if values.ndim == 3 else values[:, None]

    def times(self, slopes: Floats) -> Floats:
        return slopes * self.values

    def sums(self, weights: Floats) -> Floats:
        return row_dot(weights, self.values).sum(axis=1)[:, None, None]

    def gram(self, weights: Floats) -> Floats:
        return self.sums(weights[:, None] * self.values)

    def across_equations(self, weights: Callable[[int, int], Floats], equations: int) -> tuple[Floats, Floats]:
        each = range(equations)
        weighted = np.stack([sum(weights(e, f) * self.values[:, f] for f in each) for e in each], axis=1)
        return weighted.sum(axis=2, keepdims=True), self.sums(weighted)

    def take(self, which: Ints) -> "MemberColumn":
        return MemberColumn(members(self.values, which))
