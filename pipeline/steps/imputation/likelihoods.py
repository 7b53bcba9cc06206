"""Models of the response, by which imputation weighs the values that a missing predictor might have.

Each is a likelihood of single rows, given what is not a slope. It need only be close to those of the study's models.
Linear predictors are (E, rows, …), and have a constant of their own.
"""

from abc import ABC, abstractmethod
from dataclasses import replace
from typing import Self

import numpy as np

from pipeline.frozen import frozen
from pipeline.models import special
from pipeline.models.arrays import Floats, Ints
from pipeline.models.outcome import Outcome
from pipeline.models.survival.risk_sets import RiskSets

_MAX_ETA = 30.0
_MAX_GRADES = 10
_EVENTS_PER_SLOPE = 10
_TINY = 1e-12


class RowLikelihood(ABC):
    @property
    def equations(self) -> int:
        return 1

    @property
    def has_random_intercept(self) -> bool:
        """Where the rows are clustered. It has one if the study's models can."""
        return self.equations == 1

    def updated(self, eta: Floats, counts: Floats, parameters: float) -> Self:
        """With its dispersion, thresholds or baseline hazard estimated at the (E, n) `eta`."""
        return self

    def beats_matching(self, counts: Floats, parameters: int) -> bool:
        """Whether it imputes even a linear predictor with less bias than a regression on the response does."""
        return False

    def with_censoring(self, counts: Floats, parameters: int) -> Self:
        """With an equation for any censoring, where enough rows are censored to fit it."""
        return self

    @abstractmethod
    def derivatives(self, eta: Floats, equation: int) -> tuple[Floats, Floats]:
        """Each row's score and information for one of the (E, n) linear predictors."""

    @abstractmethod
    def at(self, eta: Floats, rows: Ints) -> Floats:
        """(m, K): the log-likelihood of m rows, up to a constant of each, at (E, m, K) linear predictors."""


def _exp(eta: Floats) -> Floats:
    return np.exp(np.clip(eta, -_MAX_ETA, _MAX_ETA))


@frozen
class Normal(RowLikelihood):
    y: Floats
    variance: float = 1.0

    @classmethod
    def of(cls, y: Floats) -> Self:
        return cls((y - y.mean()) / (y.std() or 1))

    def updated(self, eta: Floats, counts: Floats, parameters: float) -> Self:
        return replace(self, variance=max(counts @ (self.y - eta[0]) ** 2 / (counts.sum() - parameters), 1e-8))

    def derivatives(self, eta: Floats, equation: int) -> tuple[Floats, Floats]:
        return (self.y - eta[0]) / self.variance, np.full(len(self.y), 1 / self.variance)

    def at(self, eta: Floats, rows: Ints) -> Floats:
        return (self.y[rows, None] - eta[0]) ** 2 / (-2 * self.variance)


@frozen
class Logit(RowLikelihood):
    """Of two or more unordered levels."""

    indicators: Floats
    """(E, n), of each level but the first."""

    @classmethod
    def of(cls, y: Floats) -> Self:
        levels = np.unique(y)
        return cls((y == levels[min(1, len(levels) - 1) :, None]).astype(float))

    @property
    def equations(self) -> int:
        return len(self.indicators)

    def derivatives(self, eta: Floats, equation: int) -> tuple[Floats, Floats]:
        odds = _exp(eta)
        share = odds[equation] / (1 + odds.sum(axis=0))
        return self.indicators[equation] - share, share * (1 - share)

    def at(self, eta: Floats, rows: Ints) -> Floats:
        return (self.indicators[:, rows, None] * eta).sum(axis=0) - np.log1p(_exp(eta).sum(axis=0))


@frozen
class CumulativeLogit(RowLikelihood):
    """Of ordered levels. Many are grouped into a few grades, which leaves the slopes as they are."""

    grades: Ints
    below: Floats
    """For each threshold, the share of the rows that lie below it."""
    thresholds: Floats

    @classmethod
    def of(cls, y: Floats, counts: Floats) -> Self:
        grades = np.unique(y, return_inverse=True)[1]
        if grades.max() >= _MAX_GRADES:
            shares = np.bincount(grades, counts) / counts.sum()
            grades = np.unique(((shares.cumsum() - shares / 2) * _MAX_GRADES).astype(int), return_inverse=True)[1][
                grades
            ]
        below = np.bincount(grades, counts).cumsum()[:-1] / counts.sum()
        return cls(grades, below, special.logit(below))

    def updated(self, eta: Floats, counts: Floats, parameters: float) -> Self:
        thresholds, weights = self.thresholds, counts / counts.sum()
        for _ in range(2):
            below = special.expit(thresholds[:, None] - eta[0])
            step = (self.below - below @ weights) / ((below * (1 - below)) @ weights + _TINY)
            thresholds = np.sort(thresholds + np.clip(step, -1, 1))
        return replace(self, thresholds=thresholds)

    def _bounds(self, eta: Floats, grades: Ints) -> tuple[Floats, Floats]:
        ends = np.concatenate([[-np.inf], self.thresholds, [np.inf]])
        return special.expit(ends[grades] - eta), special.expit(ends[grades + 1] - eta)

    def derivatives(self, eta: Floats, equation: int) -> tuple[Floats, Floats]:
        lower, upper = self._bounds(eta[0], self.grades)
        return lower + upper - 1, lower * (1 - lower) + upper * (1 - upper)

    def at(self, eta: Floats, rows: Ints) -> Floats:
        lower, upper = self._bounds(eta[0], self.grades[rows, None])
        return np.log(upper - lower + _TINY)


@frozen
class Counts(RowLikelihood):
    """Negative binomial, with a variance of μ + dispersion × μ²."""

    y: Floats
    expected: Floats
    """Each row's mean where the linear predictor is zero."""
    dispersion: float = 1.0

    @classmethod
    def of(cls, y: Floats, offset: Floats | None) -> Self:
        at_risk = np.ones(len(y)) if offset is None else np.exp(offset)
        return cls(y, at_risk * (y.sum() or 1) / at_risk.sum())

    def updated(self, eta: Floats, counts: Floats, parameters: float) -> Self:
        mean = self.expected * _exp(eta[0])
        weights = counts / (1 + self.dispersion * mean) ** 2
        excess = (self.y - mean) ** 2 * counts.sum() / (counts.sum() - parameters) - mean
        return replace(self, dispersion=max(weights @ excess / (weights @ mean**2), 1e-6))

    def beats_matching(self, counts: Floats, parameters: int) -> bool:
        """Matching on the count shrinks a slope at any sample size, most of all where the times at risk differ."""
        return bool(counts @ self.y >= _EVENTS_PER_SLOPE * parameters)

    def derivatives(self, eta: Floats, equation: int) -> tuple[Floats, Floats]:
        mean = self.expected * _exp(eta[0])
        inflation = 1 + self.dispersion * mean
        return (self.y - mean) / inflation, mean / inflation

    def at(self, eta: Floats, rows: Ints) -> Floats:
        y, mean = self.y[rows, None], self.expected[rows, None] * _exp(eta[0])
        return y * eta[0] - (y + 1 / self.dispersion) * np.log1p(self.dispersion * mean)


@frozen
class Hazards(RowLikelihood):
    """Proportional hazards of one cause or several, each with Breslow's baseline. Each period counts as a cause."""

    causes: tuple[RiskSets, ...]
    baseline: Floats
    """(E, n): each row's cumulative hazard where the linear predictor is zero."""
    censoring: RiskSets

    @classmethod
    def of(cls, outcome: Outcome) -> Self:
        episodes = np.arange(len(outcome.episodes)).reshape(-1, outcome.periods)
        first, *others = periods = [outcome.episodes.take(rows) for rows in episodes.T]
        others += [replace(each, y=each.competing, competing=None) for each in periods if each.competing is not None]
        causes = [each.risk_sets for each in (first, *others) if each.y.any()] or [first.risk_sets]
        censoring = RiskSets(outcome.exit, 1 - outcome.any_event, outcome.strata, outcome.entry)
        return cls(tuple(causes), np.zeros((len(causes), len(outcome))), censoring)

    @property
    def equations(self) -> int:
        return len(self.causes)

    @property
    def has_random_intercept(self) -> bool:
        return False

    def updated(self, eta: Floats, counts: Floats, parameters: float) -> Self:
        hazards = [_breslow(sets, counts, ratios) for sets, ratios in zip(self.causes, _exp(eta), strict=True)]
        return replace(self, baseline=np.array(hazards))

    def beats_matching(self, counts: Floats, parameters: int) -> bool:
        """Matching on the status and hazard shrinks a slope at any sample size. With few events, this inflates it."""
        events = sum(counts @ sets.is_event for sets in self.causes)
        return bool(events >= _EVENTS_PER_SLOPE * parameters * self.equations)

    def with_censoring(self, counts: Floats, parameters: int) -> Self:
        """As a further cause. If a predictor affects censoring, follow-up is evidence of its missing values."""
        if counts @ self.censoring.is_event < _EVENTS_PER_SLOPE * parameters:
            return self
        baseline = np.zeros((self.equations + 1, len(counts)))
        return replace(self, causes=(*self.causes, self.censoring), baseline=baseline)

    def derivatives(self, eta: Floats, equation: int) -> tuple[Floats, Floats]:
        expected = self.baseline[equation] * _exp(eta[equation])
        return self.causes[equation].is_event - expected, expected

    def at(self, eta: Floats, rows: Ints) -> Floats:
        events = np.array([sets.is_event[rows] for sets in self.causes])
        return (events[..., None] * eta - self.baseline[:, rows, None] * _exp(eta)).sum(axis=0)


def _breslow(sets: RiskSets, counts: Floats, ratios: Floats) -> Floats:
    at_risk, _ = sets.totals(lambda groups: groups.sums((counts * ratios)[None]))
    return sets.while_at_risk(sets.events(counts[None]) / np.maximum(at_risk, _TINY))[0]
