"""Sums within groups of rows, such as the rows at one level of the response or at one event time."""

from functools import cached_property

import numpy as np

from pipeline.models.arrays import Floats, Ints

# Up to this many groups, a product with their indicators is quicker than adding row by row.
FEW = 8


class Segments:
    def __init__(self, labels: Ints, count: int) -> None:
        self.labels, self.count = labels, count

    @cached_property
    def indicators(self) -> Floats:
        """(count, n)"""
        return (self.labels == np.arange(self.count)[:, None]).astype(float)

    def sums(self, values: Floats) -> Floats:
        """(B, n) to (B, count)."""
        if self.count <= FEW:
            return values @ self.indicators.T
        return np.array([np.bincount(self.labels, row, self.count) for row in values])
