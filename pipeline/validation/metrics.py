"""Performance metrics, as the kind of response defines them, and each row's influence on them."""

from weakref import WeakKeyDictionary

import numpy as np

from pipeline.models.arrays import Floats, Ints
from pipeline.models.family import Family
from pipeline.responses import kind_of
from pipeline.responses.sums import Comparison, Sums, Tallies

# As a share of all the weight. It is far above rounding error, and far below the metrics' curvature.
_STEP = 1e-7
_COMPARISONS: WeakKeyDictionary[Family, list[Comparison]] = WeakKeyDictionary()


def sums_of(family: Family, only: str | None = None) -> Sums:
    """With `only`, the pairs of rows that just other metrics need are not counted."""
    if family not in _COMPARISONS:
        _COMPARISONS[family] = kind_of(family.outcome).comparisons(family)
    return Sums(family, [pairs for pairs in _COMPARISONS[family] if only is None or only in pairs.metrics])


def metric_values(family: Family, tallies: Tallies) -> dict[str, Floats]:
    """Each metric for each member. It is NaN where it is undefined."""
    with np.errstate(divide="ignore", invalid="ignore"):
        values = kind_of(family.outcome).metrics(family, tallies)
    defined = {name: np.where(np.isinf(value), np.nan, value) for name, value in values.items()}
    return defined | {name: tallies[name] for name in ("slope",) if name in tallies}


def sums_by_set(family: Family, sets: int, folds: Ints | None) -> list[Sums]:
    """With (R, n) `folds`, each set of predictions compares only rows that one fit predicted."""
    sums = sums_of(family)
    return [sums] * sets if folds is None else list(map(sums.within, folds))


def influences(
    family: Family, eta: Floats, expected: Floats, weights: Floats | None = None, folds: Ints | None = None
) -> dict[str, Floats]:
    """By metric, (B, n): its derivative in each row's weight, times that weight. The predictions stay fixed.

    The sum of their squares, or of the squares of their sums within clusters, estimates the metric's variance.
    """
    by_set, members = sums_by_set(family, len(eta), folds), []
    weights = np.broadcast_to(1.0 if weights is None else weights, (len(eta), len(family.outcome)))
    for sums, own_eta, own_expected, weight in zip(
        by_set, eta[:, None], expected[:, None], weights[:, None], strict=True
    ):
        (totals,), step = sums.tally(own_eta, own_expected, [weight]), _STEP * max(weight.sum(), 1)
        by_row, values = sums.by_row(own_eta, own_expected, weight), metric_values(family, totals)
        moved = metric_values(family, {key: totals[key] + step * by_row[key] for key in totals})
        members.append({name: (moved[name] - value) * (weight[0] / step) for name, value in values.items()})
    by_metric = {name: np.array([member[name] for member in members]) for name in members[0]}
    if folds is not None:
        # Which rows share a fold is chance, which averages out over the sets.
        for name in {name for pairs in by_set[0].comparisons for name in pairs.metrics} & by_metric.keys():
            by_metric[name][:] = mean_of_defined(by_metric[name])
    return by_metric


def mean_of_defined(values: Floats) -> Floats:
    """The mean over members, leaving out NaN. It is NaN only where every member's value is."""
    defined = ~np.isnan(values)
    with np.errstate(invalid="ignore"):
        return np.where(defined, values, 0).sum(axis=0) / defined.sum(axis=0)


def variance_of_defined(values: Floats) -> Floats:
    return mean_of_defined((values - mean_of_defined(values)) ** 2)
