"""Sums over rows from which the kinds compute their metrics. They can be pooled across folds."""

from collections.abc import Callable, Sequence
from weakref import WeakKeyDictionary

import numpy as np

from pipeline.models.arrays import Floats, row_dot
from pipeline.models.columns import MemberColumn
from pipeline.models.concordance import Ranking
from pipeline.models.family import Family
from pipeline.models.solver import maximise

Tallies = dict[str, Floats]
"""Sums over rows, each with a leading axis of the block's members."""

_RANKINGS: WeakKeyDictionary[Family, list[Ranking]] = WeakKeyDictionary()


def predictable(expected: Floats, weightings: Sequence[Floats]) -> tuple[Floats, Sequence[Floats]]:
    """Takes the weight off each row that a fit cannot predict, as in a stratum that its training rows lack."""
    unknown = np.asarray(np.isnan(expected[:, :1]).any(axis=1))
    if not unknown.any():
        return expected, weightings
    return np.where(unknown[:, None], 0.0, expected), [weights * ~unknown for weights in weightings]


def squared_errors(family: Family, expected: Floats, weightings: Sequence[Floats]) -> list[Tallies]:
    """Of each of the family's targets."""
    rows, targets = len(family.outcome), family.targets
    family.outcome.require_unweighted("performance metrics")
    expected, weightings = predictable(expected, weightings)
    known = np.array([np.ones(rows) if target.weights is None else target.weights for target in targets])
    squares = expected - np.array([target.observed for target in targets])
    squares *= squares
    if any(target.weights is not None for target in targets):
        squares *= known
    shape = len(expected), len(targets)
    return [{"rows": np.broadcast_to(w @ known.T, shape), "squares": row_dot(w[:, None], squares)} for w in weightings]


def errors_and_concordance(
    family: Family,
    expected: Floats,
    weightings: Sequence[Floats],
    scores: Floats,
    rank: Callable[[Family], list[Ranking]],
) -> list[Tallies]:
    """`rank` gives a ranking of the rows for each of the (B, K, n) `scores`. Their pairs are pooled."""
    if family not in _RANKINGS:
        _RANKINGS[family] = rank(family)
    sums = squared_errors(family, expected, weightings)
    for index, ranking in enumerate(_RANKINGS[family]):
        for tallies, counted in zip(sums, ranking.count(scores[:, index], weightings), strict=True):
            for name, count in zip(("concordant", "pairs"), counted, strict=True):
                tallies[name] = tallies.get(name, 0) + count
    return sums


def by_value(family: Family) -> list[Ranking]:
    return [Ranking.of_values(family.outcome.y)]


def by_target(family: Family) -> list[Ranking]:
    """Each target's events against the other rows."""
    return [Ranking.of_events(target.observed) for target in family.targets]


def mean_squares(tallies: Tallies) -> Floats:
    """(B, T)"""
    return tallies["squares"] / tallies["rows"]


def concordance(tallies: Tallies) -> Floats:
    return tallies["concordant"] / tallies["pairs"]


def intercept_shift(family: Family, baseline: Floats, eta: Floats, weights: Floats) -> Floats:
    """Calibration-in-the-large: the change in the intercept when it is refitted with the slope fixed at 1."""
    if (family.intercept_of >= 0).sum() > 1:
        return np.full(len(eta), np.nan)
    start, fixed = (baseline, np.ones((len(eta), 1, 1))), np.zeros((1, 1), bool)
    solution = maximise(family.unpenalised, MemberColumn(eta), weights, start, fixed)
    return np.where(solution.converged, solution.ancillary[:, 0] - baseline[:, 0], np.nan)
