"""Divisive clustering on oblique components: split a cluster by its two rotated components, then reassign."""

from functools import cache

import numpy as np

from pipeline.models.arrays import Floats, Ints
from pipeline.steps.reduction.cluster import in_order, require_members, scored
from pipeline.steps.reduction.inputs import Blocks, Inputs, Learnt

MAX_COLUMNS = 1_000
_GAIN = 1e-9

Group = frozenset[int]


class Splitter:
    """Raises the variance that the clusters' first components hold, which is the sum of their first eigenvalues."""

    def __init__(self, blocks: Blocks) -> None:
        self.blocks, self.correlation = blocks, blocks.covariance
        self.firsts = [span[0] for span in blocks.spans]
        self.orthonormal_cross = blocks.orthonormal().matrix.T @ blocks.matrix / (len(blocks.matrix) - 1)
        self.eigenvalues = cache(self._eigenvalues)

    def _within(self, group: Group) -> tuple[Ints, Floats]:
        at = self.blocks.columns_of(sorted(group))
        return at, self.correlation[at[:, None], at]

    def _eigenvalues(self, group: Group) -> tuple[float, float]:
        """The first and the second."""
        values = np.linalg.eigvalsh(self._within(group)[1])
        return float(values[-1]), float(values[-2]) if len(values) > 1 else 0.0

    def _r2(self, at: Ints, weights: Floats) -> Floats:
        """(p,): each predictor's R² with a combination of the columns `at`."""
        variance = weights @ self.correlation[at[:, None], at] @ weights
        return np.add.reduceat((self.orthonormal_cross[:, at] @ weights) ** 2, self.firsts) / max(variance, _GAIN)

    def r2(self, groups: list[Group]) -> Floats:
        """(groups, p): each predictor's R² with each group's first component."""
        return np.array([self._r2(at, np.linalg.eigh(own)[1][:, -1]) for at, own in map(self._within, groups)])

    def held(self, groups: list[Group]) -> float:
        return sum(self.eigenvalues(group)[0] for group in groups)

    def halves(self, group: Group) -> list[Group]:
        at, own = self._within(group)
        vectors = np.linalg.eigh(own)[1]
        # In two dimensions the quartimax rotation has a closed form.
        plane = vectors[:, -1] + 1j * vectors[:, -2]
        rotated = plane * np.exp(-1j * np.angle((plane**4).sum()) / 4)
        lean = (self._r2(at, rotated.real) - self._r2(at, rotated.imag)).round(12)
        members = sorted(group, key=lambda member: (lean[member], member))
        size = min(max(sum(lean[member] < 0 for member in members), 1), len(members) - 1)
        return sorted([frozenset(members[:size]), frozenset(members[size:])], key=min)

    def nearest_components(self, groups: list[Group]) -> list[Group]:
        """Move all predictors to the components that they are closest to, for as long as that helps."""
        while True:
            nearest = self.r2(groups).argmax(axis=0)
            moved = [frozenset(np.flatnonzero(nearest == number).tolist()) for number in range(len(groups))]
            if not all(moved) or self.held(moved) <= self.held(groups) + _GAIN:
                return groups
            groups = moved

    def searched(self, groups: list[Group]) -> list[Group]:
        """Move one predictor at a time, until no move helps."""
        groups, settled = list(groups), False
        while not settled:
            settled = True
            for member in range(len(self.firsts)):
                home = next(number for number, group in enumerate(groups) if member in group)
                if (target := self._better_home(groups, home, member)) is not None:
                    groups[home], groups[target] = groups[home] - {member}, groups[target] | {member}
                    settled = False
        return groups

    def _better_home(self, groups: list[Group], home: int, member: int) -> int | None:
        if len(groups[home]) == 1:
            return None
        needed = self.held([groups[home]]) - self.held([groups[home] - {member}]) + _GAIN
        own = self.held([frozenset([member])])
        links = np.add.reduceat((self.correlation[self.blocks.spans[member]] ** 2).sum(axis=0), self.firsts).tolist()
        best = None
        for number, group in enumerate(groups):
            first = self.eigenvalues(group)[0]
            # A matrix's norm is at most that of the matrix of its blocks' norms, which rules out most moves.
            most = (own - first) / 2 + ((own - first) ** 2 / 4 + sum(links[other] for other in group)) ** 0.5
            if number != home and most > needed and (gain := self.held([group | {member}]) - first) > needed:
                best, needed = number, gain + _GAIN
        return best


def learn(inputs: Inputs) -> Learnt:
    spec = inputs.spec
    require_members(inputs)
    blocks = inputs.blocks(limit=MAX_COLUMNS)
    splitter = Splitter(blocks)
    groups = [frozenset(range(len(blocks.names)))]
    while len(groups) < (spec.clusters or len(blocks.names)):
        widest = max((group for group in groups if len(group) > 1), key=lambda group: splitter.eigenvalues(group)[1])
        if not spec.clusters and splitter.eigenvalues(widest)[1] <= spec.max_eigenvalue + _GAIN:
            break
        groups = [*(group for group in groups if group != widest), *splitter.halves(widest)]
        groups = splitter.searched(splitter.nearest_components(groups))
    groups = list(map(frozenset, in_order(groups)))
    r2 = splitter.r2(groups).clip(0, 1)
    own, nearest, ratio = {}, {}, {}
    for number, group in enumerate(groups):
        for member in sorted(group):
            name = blocks.names[member]
            own[name], nearest[name] = float(r2[number, member]), float(np.delete(r2[:, member], number).max(initial=0))
            ratio[name] = (1 - own[name]) / (1 - nearest[name]) if nearest[name] < 1 - _GAIN else None
    findings = {
        "r2_own": own,
        "r2_next": nearest,
        "ratio": ratio,
        "second_eigenvalues": [splitter.eigenvalues(group)[1] for group in groups],
        "total_explained": splitter.held(groups) / len(blocks.covariance),
    }
    return scored(inputs, blocks, groups, findings)
