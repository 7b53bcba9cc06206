"""What a subset search looks for. Each goal keeps the best of the models offered to it."""

from abc import ABC, abstractmethod
from operator import itemgetter

import numpy as np

from pipeline.models.arrays import Bools, Floats, Ints
from pipeline.selection.criteria import Score
from pipeline.selection.submodels import Tried, Visit

# A model must be better by this share to displace an earlier one, so that rounding does not break ties.
_MARGIN = 1e-12


class Goal(ABC):
    @abstractmethod
    def offer(self, tried: Tried) -> None: ...

    @abstractmethod
    def ceiling(self, member: Ints, size: Ints, rank: Floats) -> Floats:
        """The deviance that a model of this many terms, and at least this rank, must be under to be accepted."""

    def promising_models(self) -> list[Bools]:
        """For a block of one: models whose neighbours are worth trying before the tree is searched."""
        return []

    def best_models(self) -> list[Bools]:
        """For a block of one: models that exchanging a term for another might improve."""
        return []


def _improvements(groups: Ints, values: Floats, incumbents: Floats) -> Ints:
    """The index of the minimum in each group, where that is under the group's incumbent."""
    under = np.flatnonzero(values < incumbents[groups])
    under = under[np.argsort(values[under], kind="stable")]
    return under[np.unique(groups[under], return_index=True)[1]]


class Best(Goal):
    """Each member's model with the least criterion, plus the threshold for each term."""

    def __init__(self, score: Score, members: int, terms: int) -> None:
        self.score, self.incumbents = score, np.full(members, np.inf)
        # A tiny extra cost for each term breaks ties toward fewer terms, and then earlier ones.
        self.costs = score.threshold + 1e-10 * score.scale * np.linspace(1, 1.5, terms)
        self.models: dict[int, Visit] = {}

    def offer(self, tried: Tried) -> None:
        values = self.score.value(tried.member, tried.deviance, tried.rank)
        values += tried.kept @ self.costs
        for index in _improvements(tried.member, values, self.incumbents):
            self.incumbents[tried.member[index]] = values[index]
            self.models[int(tried.member[index])] = tried.visit(index)

    def ceiling(self, member: Ints, size: Ints, rank: Floats) -> Floats:
        return self.score.deviance_at(member, self.incumbents[member] - self.costs[0] * size, rank)


class BestBySize(Goal):
    """For a block of one: the least deviance with each number of terms."""

    def __init__(self, terms: int) -> None:
        self.incumbents = np.full(terms + 1, np.inf)
        self.models: dict[int, Visit] = {}

    def offer(self, tried: Tried) -> None:
        sizes = tried.kept.sum(axis=1)
        for index in _improvements(sizes, tried.deviance, self.incumbents):
            self.incumbents[sizes[index]] = tried.deviance[index] * (1 - _MARGIN)
            self.models[int(sizes[index])] = tried.visit(index)

    def ceiling(self, member: Ints, size: Ints, rank: Floats) -> Floats:
        return self.incumbents[size]

    def best_models(self) -> list[Bools]:
        return [visit.kept for visit in self.models.values()]


class NearBest(Goal):
    """For a block of one: the `most` best models, of those within `window` of the best, with the score's
    threshold charged for each term."""

    def __init__(self, score: Score, window: float, most: int) -> None:
        self.score, self.window, self.most, self.cutoff = score, window, most, np.inf
        self.models: list[tuple[float, Visit]] = []

    def offer(self, tried: Tried) -> None:
        values = self.score.value(tried.member, tried.deviance, tried.rank)
        values += self.score.threshold * tried.kept.sum(axis=1)
        if len(under := np.flatnonzero(values < self.cutoff)):
            offered = [
                (float(values[index]), tried.visit(index))
                for index in under[np.argsort(values[under])[: 2 * self.most]]
            ]
            distinct = {visit.kept.tobytes(): (value, visit) for value, visit in offered + self.models}
            ranked = sorted(distinct.values(), key=itemgetter(0))[: self.most]
            self.models = [(value, visit) for value, visit in ranked if value <= ranked[0][0] + self.window]
            self.cutoff = self.models[-1][0] if len(self.models) == self.most else ranked[0][0] + self.window

    def ceiling(self, member: Ints, size: Ints, rank: Floats) -> Floats:
        return self.score.deviance_at(member, self.cutoff - self.score.threshold * size, rank)

    def promising_models(self) -> list[Bools]:
        return [visit.kept for _, visit in self.models]
