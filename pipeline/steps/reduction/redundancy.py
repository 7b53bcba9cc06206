"""Redundancy analysis: remove, one at a time, the predictors that the others predict."""

from dataclasses import dataclass

import numpy as np

from pipeline.models.arrays import Floats, Ints
from pipeline.steps.reduction.inputs import Blocks, Inputs, Learnt, by_name

MAX_COLUMNS = 2_000
_SINGULAR = 1e-12
# R² values that agree to this many decimals are tied, and the earlier predictor goes.
_DECIMALS = 10


@dataclass(frozen=True)
class _Pool:
    """The predictors still in, with the inverse of their columns' correlation matrix.

    Each block is orthonormal with its linear column first, so an R² is an eigenvalue of a small matrix.
    """

    blocks: Blocks
    members: list[int]
    inverse: Floats
    """The pseudo-inverse, with zeros for the columns that are out."""
    null: Floats
    """The exact linear relations among the columns, one a column."""

    @classmethod
    def of(cls, blocks: Blocks, members: list[int]) -> "_Pool":
        at = blocks.columns_of(members)
        values, own = np.linalg.eigh(blocks.covariance[np.ix_(at, at)])
        vectors = np.zeros((len(blocks.covariance), len(at)))
        vectors[at] = own
        real = values > _SINGULAR * values[-1]
        return cls(blocks, members, vectors[:, real] / values[real] @ vectors[:, real].T, vectors[:, ~real])

    def without(self, member: int) -> "_Pool":
        rest, at = [other for other in self.members if other != member], self.blocks.spans[member]
        own = self.inverse[np.ix_(at, at)]
        # Taking a nearly exact relation out of the inverse would cancel most of its digits.
        if self.null.size or own.max() > 1e5:
            return _Pool.of(self.blocks, rest)
        inverse = self.inverse - self.inverse[:, at] @ np.linalg.solve(own, self.inverse[at])
        inverse[at], inverse[:, at] = 0, 0
        return _Pool(self.blocks, rest, inverse, self.null)

    def _predicted(self, member: int) -> Ints:
        """A number is predicted as it is, and a factor as the best combination of its levels."""
        span = self.blocks.spans[member]
        return span if self.blocks.each[member].encoding.levels else span[:1]

    def _by_shape(self, members: list[int]) -> dict[tuple[int, int], list[int]]:
        shapes: dict[tuple[int, int], list[int]] = {}
        for member in members:
            shapes.setdefault((len(self.blocks.spans[member]), len(self._predicted(member))), []).append(member)
        return shapes

    def inside(self) -> Floats:
        """Each member's R² from the other members, and 0 for the predictors that are out."""
        r2 = np.zeros(len(self.blocks.each))
        for (_, predicted), members in self._by_shape(self.members).items():
            at = np.array([self.blocks.spans[member] for member in members])
            own = self.inverse[at[:, :, None], at[:, None, :]]
            if self.null.size:
                # What an exact relation reaches of a block has no residual.
                reached, vectors = np.linalg.eigh(self.null[at] @ self.null[at].mT)
                free = vectors * (reached < _SINGULAR)[:, None, :] @ vectors.mT
                residual = np.linalg.pinv(free @ own @ free, rcond=_SINGULAR, hermitian=True)
            else:
                residual = np.linalg.inv(own)
            r2[members] = 1 - np.linalg.eigvalsh(residual[:, :predicted, :predicted])[:, 0]
        return r2.clip(0, 1)

    def outside(self, others: list[int]) -> Floats:
        """The R² of predictors that are out, from the members."""
        r2 = np.zeros(len(self.blocks.each))
        for members in self._by_shape(others).values():
            cross = self.blocks.covariance[np.array([self._predicted(member) for member in members])]
            solved = (cross.reshape(-1, len(self.inverse)) @ self.inverse).reshape(cross.shape)
            r2[members] = np.linalg.eigvalsh(solved @ cross.mT)[:, -1]
        return r2[others].clip(0, 1)


def learn(inputs: Inputs) -> Learnt:
    spec = inputs.spec
    blocks = inputs.blocks(3 if spec.knots is None else spec.knots, limit=MAX_COLUMNS).orthonormal()
    names, width = blocks.names, blocks.matrix.shape[1]
    if width - min(block.width for block in blocks.each) >= inputs.rows - 1:
        cause = f"With {width:,} columns and {inputs.rows:,} rows, the others fit any predictor exactly."
        inputs.refuse(cause, "Use `knots: 0` or fewer `columns`, or reduce by `cluster` or `pca` first.")
    removable = np.array([name not in inputs.protected for name in names])
    pool = _Pool.of(blocks, list(range(len(names))))
    r2 = from_all = pool.inside()
    removed: list[int] = []
    at_removal, from_kept = [], np.empty(0)
    while len(pool.members) > 1:
        candidates = np.where(removable, r2.round(_DECIMALS), -1)
        best = int(candidates.argmax())
        if candidates[best] < spec.r2:
            break
        pool = pool.without(best)
        still = pool.outside([*removed, best])
        if (still[:-1].round(_DECIMALS) < spec.r2).any():
            break
        removed.append(best)
        at_removal.append(r2[best])
        r2, from_kept = pool.inside(), still
    gone = [names[member] for member in removed]
    findings = {
        "threshold": spec.r2,
        "r2": by_name(names, from_all),
        "r2_at_removal": by_name(gone, np.array(at_removal)),
        "r2_from_kept": by_name(gone, from_kept),
    }
    return Learnt(gone, (), findings)
