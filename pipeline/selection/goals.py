"""What a subset search looks for. Each goal keeps the best of the models offered to it."""

from abc import ABC, abstractmethod

import numpy as np

from pipeline.models.arrays import Bools, Floats, Ints
from pipeline.selection.criteria import Score
from pipeline.selection.submodels import Tried, Visit

# A model must be better by this share to displace one found earlier, so that rounding does not break ties.
_MARGIN = 1e-12


class Goal(ABC):
    @abstractmethod
    def offer(self, tried: Tried) -> None: ...

    @abstractmethod
    def ceiling(self, who: Ints, size: Ints, rank: Floats) -> Floats:
        """The deviance that a model of this many terms, and at least this rank, must be under to be accepted."""

    def leads(self) -> list[Bools]:
        """For a block of one: models whose neighbours are worth trying before the tree is searched."""
        return []

    def champions(self) -> list[Bools]:
        """For a block of one: models that exchanging a term for another might better."""
        return []


def _improvements(groups: Ints, values: Floats, bars: Floats) -> Ints:
    """The place of the least value in each group, where that is under the group's bar."""
    under = np.flatnonzero(values < bars[groups])
    under = under[np.argsort(values[under], kind="stable")]
    return under[np.unique(groups[under], return_index=True)[1]]


class Best(Goal):
    """Each member's model with the least criterion, plus the threshold for each term."""

    def __init__(self, score: Score, members: int, terms: int) -> None:
        self.score, self.bars = score, np.full(members, np.inf)
        # Of two models that fit alike, the little extra lets the one with fewer terms, or earlier ones, win.
        self.costs = score.threshold + 1e-10 * score.scale * np.linspace(1, 1.5, terms)
        self.found: dict[int, Visit] = {}

    def offer(self, tried: Tried) -> None:
        values = self.score.value(tried.who, tried.deviance, tried.rank)
        values += tried.kept @ self.costs
        for index in _improvements(tried.who, values, self.bars):
            self.bars[tried.who[index]] = values[index]
            self.found[int(tried.who[index])] = tried.visit(index)

    def ceiling(self, who: Ints, size: Ints, rank: Floats) -> Floats:
        return self.score.deviance_at(who, self.bars[who] - self.costs[0] * size, rank)


class BestBySize(Goal):
    """For a block of one: the least deviance with each number of terms."""

    def __init__(self, terms: int) -> None:
        self.bars = np.full(terms + 1, np.inf)
        self.found: dict[int, Visit] = {}

    def offer(self, tried: Tried) -> None:
        sizes = tried.kept.sum(axis=1)
        for index in _improvements(sizes, tried.deviance, self.bars):
            self.bars[sizes[index]] = tried.deviance[index] * (1 - _MARGIN)
            self.found[int(sizes[index])] = tried.visit(index)

    def ceiling(self, who: Ints, size: Ints, rank: Floats) -> Floats:
        return self.bars[size]

    def champions(self) -> list[Bools]:
        return [visit.kept for visit in self.found.values()]


class NearBest(Goal):
    """For a block of one: the `most` best models, of those within `window` of the best."""

    def __init__(self, score: Score, window: float, most: int) -> None:
        self.score, self.window, self.most, self.bar = score, window, most, np.inf
        self.found: list[tuple[float, Visit]] = []

    def offer(self, tried: Tried) -> None:
        values = self.score.value(tried.who, tried.deviance, tried.rank)
        if len(under := np.flatnonzero(values < self.bar)):
            offered = [
                (float(values[index]), tried.visit(index))
                for index in under[np.argsort(values[under])[: 2 * self.most]]
            ]
            distinct = {visit.kept.tobytes(): (value, visit) for value, visit in offered + self.found}
            ranked = sorted(distinct.values(), key=lambda one: one[0])[: self.most]
            self.found = [one for one in ranked if one[0] <= ranked[0][0] + self.window]
            self.bar = self.found[-1][0] if len(self.found) == self.most else ranked[0][0] + self.window

    def ceiling(self, who: Ints, size: Ints, rank: Floats) -> Floats:
        return self.score.deviance_at(who, np.array(self.bar), rank)

    def leads(self) -> list[Bools]:
        return [visit.kept for _, visit in self.found]
