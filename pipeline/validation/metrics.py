"""Performance metrics, from sums over rows that can be pooled across folds."""

from collections.abc import Sequence

import numpy as np

from pipeline.models.arrays import Floats, row_dot
from pipeline.models.columns import OwnColumn
from pipeline.models.family import Family
from pipeline.models.solver import maximise
from pipeline.validation.concordance import binary_concordance

Tallies = dict[str, Floats]
"""Sums over rows, each with a leading axis of the block's members."""

_CONCORDANCE = {"binomial": binary_concordance, "firth": binary_concordance}


def tally(family: Family, eta: Floats, expected: Floats, weightings: Sequence[Floats]) -> list[Tallies]:
    """For each (B, n) weighting of the rows."""
    outcome, size = family.outcome, len(eta)
    squares = np.square(expected[:, 0] - outcome.y)
    found: list[Tallies] = [
        {"rows": np.broadcast_to(weights.sum(axis=1), size), "squares": row_dot(weights, squares)}
        for weights in weightings
    ]
    if family.estimates_dispersion:
        centred = outcome.y - outcome.y.mean()
        for tallies, weights in zip(found, weightings, strict=True):
            tallies["moments"] = np.broadcast_to(weights @ np.column_stack([centred, centred**2]), (size, 2))
    if concordance := _CONCORDANCE.get(outcome.family):
        for tallies, (concordant, pairs) in zip(found, concordance(outcome, eta[:, 0], weightings), strict=True):
            tallies |= {"concordant": concordant, "pairs": pairs}
    return found


def metric_values(family: Family, tallies: Tallies) -> dict[str, Floats]:
    """Each metric for each member. It is NaN where it is undefined."""
    with np.errstate(divide="ignore", invalid="ignore"):
        mean_square = tallies["squares"] / tallies["rows"]
        if family.estimates_dispersion:
            mean, mean_of_squares = (tallies["moments"] / tallies["rows"][:, None]).T
            found = {"r2": 1 - mean_square / (mean_of_squares - mean**2), "mse": mean_square}
        else:
            found = {"c": tallies["concordant"] / tallies["pairs"], "brier": mean_square}
    return found | {name: tallies[name] for name in ("slope",) if name in tallies}


def calibration_slope(family: Family, own: Floats | None, eta: Floats, weights: Floats) -> Floats:
    """(B,): the slope of the response on each member's linear predictor. It is NaN if that is constant."""
    solution = maximise(family, OwnColumn(eta[:, 0]), weights, (own, np.ones((len(eta), 1, 1))))
    return np.where(solution.converged & solution.free[:, 0], solution.slopes[:, 0, 0], np.nan)


def mean_of_defined(values: Floats) -> Floats:
    """The mean over members, leaving out NaN. It is NaN only where every member's value is."""
    defined = ~np.isnan(values)
    with np.errstate(invalid="ignore"):
        return np.where(defined, values, 0).sum(axis=0) / defined.sum(axis=0)
