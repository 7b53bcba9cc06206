"""The information about a chain of parameters, each coupled only to its neighbours, solved in O(k)."""

import numpy as np

from pipeline.models.arrays import Bools, Floats, along_rows


class TridiagonalBlock:
    """The matrix of Σ weightⱼ·xⱼ² + Σ couplingⱼ·(xⱼ − xⱼ₊₁)², over each member's `active` parameters.

    The others have no information, and stay put. Every second parameter is eliminated, again and again
    (cyclic reduction), which is a few array operations a round and never subtracts.
    """

    def __init__(self, weight: Floats, coupling: Floats, active: Bools) -> None:
        """All are (B, k). `coupling` is to the next active parameter, and zero for the last."""
        coupling, self.order = np.broadcast_to(coupling, weight.shape), None
        if not active.all():
            # Active parameters come first, and the first of the others then stands for them all.
            counts = active.sum(axis=1, keepdims=True)
            self.order = np.argsort(~active, axis=1, kind="stable")[:, : counts.max() + 1]
            self.spare = np.arange(self.order.shape[1]) >= counts
            self.places = np.where(active, active.cumsum(axis=1) - 1, counts)
            weight = np.where(self.spare, 1, along_rows(weight, self.order))
            coupling = np.where(self.spare, 0, along_rows(coupling, self.order))
        self.rounds: list[tuple[Floats, Floats, Floats]] = []
        while weight.shape[1] > 1:
            gone, kept = weight[:, 1::2], weight[:, ::2].copy()
            count, joined = gone.shape[1], coupling[:, ::2].copy()
            inverse = 1 / (gone + joined[:, :count] + coupling[:, 1::2])
            before, after = joined[:, :count] * inverse, coupling[:, 1::2] * inverse
            kept[:, :count] += before * gone
            kept[:, 1:] += (after * gone)[:, : kept.shape[1] - 1]
            joined[:, :count] *= after
            self.rounds.append((inverse[..., None], before[..., None], after[:, : kept.shape[1] - 1, None]))
            weight, coupling = kept, joined
        self.last = weight[..., None]

    def solve(self, right: Floats) -> Floats:
        right = np.broadcast_to(right, (max(len(right), len(self.last)), *right.shape[1:]))
        if self.order is None:
            return self._solve_chain(right)
        packed = along_rows(right, self.order)
        packed[np.broadcast_to(self.spare, packed.shape[:2])] = 0
        return along_rows(self._solve_chain(packed), self.places)

    def _solve_chain(self, values: Floats) -> Floats:
        """Each round works on copies, since arithmetic on every second row is much slower."""
        eliminated = []
        for _, before, after in self.rounds:
            values, gone = values[:, ::2].copy(), values[:, 1::2].copy()
            values[:, : gone.shape[1]] += before * gone
            values[:, 1:] += after * gone[:, : after.shape[1]]
            eliminated.append(gone)
        values = values / self.last
        for inverse, before, after in reversed(self.rounds):
            kept, gone = values, eliminated.pop()
            gone *= inverse
            gone += before * kept[:, : gone.shape[1]]
            gone[:, : after.shape[1]] += after * kept[:, 1:]
            values = np.empty((len(kept), kept.shape[1] + gone.shape[1], kept.shape[2]))
            values[:, ::2], values[:, 1::2] = kept, gone
        return values
