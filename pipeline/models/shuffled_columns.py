"""A design matrix whose rows are in another order for each member, so that a block of shuffles shares one response."""

import numpy as np

from pipeline.models.arrays import Floats, Ints
from pipeline.models.columns import Columns, SharedColumns
from pipeline.models.segments import Segments


class ShuffledColumns(Columns):
    """Member b sets row `orders[b, i]` of the matrix against row i of the response."""

    def __init__(self, columns: SharedColumns, orders: Ints) -> None:
        self.columns, self.orders, self.width = columns, orders, columns.width
        self._places = orders + np.arange(len(orders))[:, None] * orders.shape[1]
        inverse = np.empty(orders.size, np.intp)
        inverse[self._places.ravel()] = np.arange(orders.size)
        self._inverse = inverse.reshape(orders.shape)

    def _reordered(self, values: Floats, places: Ints) -> Floats:
        """(1 or B, E, n) values, by (B, n) places in a flattened block."""
        if len(values) == 1:
            return values[0].take(places % places.shape[1], axis=1).swapaxes(0, 1)
        if values.shape[1] == 1:
            return values.take(places)[:, None]
        return np.stack([equation.take(places) for equation in values.swapaxes(0, 1)], axis=1)

    def times(self, slopes: Floats) -> Floats:
        if not slopes.any():
            return np.zeros((len(self.orders), slopes.shape[1], self.orders.shape[1]))
        return self._reordered(self.columns.times(slopes), self._places)

    def sums(self, weights: Floats) -> Floats:
        return self.columns.sums(self._reordered(weights, self._inverse))

    def gram(self, weights: Floats) -> Floats:
        if (weights == weights[:, :1]).all():
            # So it is at the null fit of most families, and then no order changes the cross-products.
            return np.broadcast_to(weights[:, 0], len(self.orders))[:, None, None] * self.columns.cross_products
        return self.columns.gram(self._reordered(weights[:, None], self._inverse)[:, 0])

    def segment_sums(self, weights: Floats, segments: Segments) -> Floats:
        from scipy.sparse import csc_array

        # A sparse matrix with a row for each member and group, and a column for each row of the design.
        size, rows = self.orders.shape
        groups = segments.labels + segments.count * np.arange(size)[:, None]
        by_row = self._inverse.T.ravel()
        cells = np.broadcast_to(weights, groups.shape).take(by_row), groups.take(by_row), np.arange(rows + 1) * size
        sums = csc_array(cells, shape=(size * segments.count, rows)) @ self.columns.row_major
        return sums.reshape(size, segments.count, self.width)

    def take(self, which: Ints) -> "ShuffledColumns":
        return ShuffledColumns(self.columns, self.orders[which])
