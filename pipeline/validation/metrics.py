"""Performance metrics, from sums over rows that can be pooled across folds."""

from collections.abc import Sequence
from weakref import WeakKeyDictionary

import numpy as np

from pipeline.models.arrays import Floats, row_dot
from pipeline.models.columns import OwnColumn
from pipeline.models.families.cox import Cox
from pipeline.models.families.firth import unpenalised
from pipeline.models.family import Family
from pipeline.models.solver import maximise
from pipeline.validation.concordance import Ranking

Tallies = dict[str, Floats]
"""Sums over rows, each with a leading axis of the block's members."""

_RANKINGS: WeakKeyDictionary[Family, list[Ranking]] = WeakKeyDictionary()


def tally(family: Family, eta: Floats, expected: Floats, weightings: Sequence[Floats]) -> list[Tallies]:
    """For each (B, n) weighting of the rows."""
    outcome, size, targets = family.outcome, len(eta), family.targets
    known = np.array([np.ones(len(outcome)) if target.weights is None else target.weights for target in targets])
    squares = expected - np.array([target.observed for target in targets])
    squares *= squares
    if any(target.weights is not None for target in targets):
        squares *= known
    found: list[Tallies] = [
        {"rows": np.broadcast_to(w @ known.T, (size, len(targets))), "squares": row_dot(w[:, None], squares)}
        for w in weightings
    ]
    if family.estimates_dispersion:
        centred = outcome.y - outcome.y.mean()
        for tallies, weights in zip(found, weightings, strict=True):
            tallies["moments"] = np.broadcast_to(weights @ np.column_stack([centred, centred**2]), (size, 2))
        return found
    scores = expected if outcome.family == "multinomial" else eta if outcome.offset is None else eta + outcome.offset
    for index, ranking in enumerate(_rankings(family)):
        for tallies, counted in zip(found, ranking.count(scores[:, index], weightings), strict=True):
            for name, count in zip(("concordant", "pairs"), counted, strict=True):
                tallies[name] = tallies.get(name, 0) + count
    return found


def _rankings(family: Family) -> list[Ranking]:
    """One; or for a categorical response, one for each level against the rest."""
    if family not in _RANKINGS:
        outcome = family.outcome
        if isinstance(family, Cox):
            _RANKINGS[family] = [Ranking.of_risk_sets(family.risk_sets)]
        elif outcome.family in ("binomial", "firth", "multinomial"):
            _RANKINGS[family] = [Ranking.of_events(target.observed) for target in family.targets]
        else:
            _RANKINGS[family] = [Ranking.of_values(outcome.y)]
    return _RANKINGS[family]


def metric_values(family: Family, tallies: Tallies) -> dict[str, Floats]:
    """Each metric for each member. It is NaN where it is undefined."""
    with np.errstate(divide="ignore", invalid="ignore"):
        squares = tallies["squares"] / tallies["rows"]
        found = {"c": tallies["concordant"] / tallies["pairs"]} if "pairs" in tallies else {}
        match family.outcome.family:
            case "gaussian":
                mean, mean_of_squares = (tallies["moments"] / tallies["rows"]).T
                found |= {"r2": 1 - squares[:, 0] / (mean_of_squares - mean**2), "mse": squares[:, 0]}
            case "poisson" | "negative_binomial":
                found["mse"] = squares[:, 0]
            case "cox":
                names = (target.name.replace("risk", "brier") for target in family.targets)
                found |= dict(zip(names, squares.T, strict=True))
            case "multinomial":
                found["brier"] = squares.sum(axis=1)
            case _:
                found["brier"] = squares.mean(axis=1)
    return found | {name: tallies[name] for name in ("slope",) if name in tallies}


def calibration_intercept(family: Family, baseline: Floats, eta: Floats, weights: Floats) -> Floats:
    """(B,): what the linear predictor lacks, with its slope held at 1. Positive means predictions are too low.

    For survival it is log(observed / expected risk) at the last horizon. With several intercepts it is NaN.
    """
    if family.outcome.family == "cox":
        last = int(np.argmax(family.outcome.horizons))
        target, expected = family.targets[last], family.expected(baseline, eta)[:, last]
        known = weights * target.weights
        with np.errstate(divide="ignore", invalid="ignore"):
            ratio = known @ target.observed / known.sum(axis=1) * weights.sum(axis=1) / row_dot(weights, expected)
            return np.where(ratio > 0, np.log(ratio), np.nan)
    if (family.intercept_of >= 0).sum() > 1:
        return np.full(len(eta), np.nan)
    start, held = (baseline, np.ones((len(eta), 1, 1))), np.zeros((1, 1), bool)
    solution = maximise(unpenalised(family), OwnColumn(eta), weights, start, held)
    return np.where(solution.converged, solution.own[:, 0] - baseline[:, 0], np.nan)


def mean_of_defined(values: Floats) -> Floats:
    """The mean over members, leaving out NaN. It is NaN only where every member's value is."""
    defined = ~np.isnan(values)
    with np.errstate(invalid="ignore"):
        return np.where(defined, values, 0).sum(axis=0) / defined.sum(axis=0)
