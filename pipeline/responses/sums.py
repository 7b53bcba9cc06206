"""Sums over rows, and over pairs of rows, from which the kinds compute their metrics. Folds can pool them."""

from collections.abc import Sequence
from functools import cached_property
from typing import NamedTuple

import numpy as np

from pipeline.models.arrays import Bools, Floats, Ints, row_dot
from pipeline.models.columns import MemberColumn
from pipeline.models.concordance import Ranking
from pipeline.models.family import Family, Target
from pipeline.models.solver import maximise

Tallies = dict[str, Floats]
"""Sums over rows, each with a leading axis of the block's members."""

_CONCORDANT, _PAIRS = "concordant ", "pairs "


class Comparison(NamedTuple):
    """Pairs of rows that predictions should put in order. Those of one metric are pooled."""

    metrics: tuple[str, ...]
    """One for each of the ranking's ways to weight the pairs."""
    ranking: Ranking
    target: int | None = None
    """The one whose prediction orders the rows; None if the linear predictor does."""


class Sums:
    """Of any predictions for the rows of a family's outcome: (B, E, n) `eta`, and (B, T, n) `expected`.

    A row whose prediction of a target is NaN is left out of the sums that need it.
    """

    def __init__(self, family: Family, comparisons: Sequence[Comparison]) -> None:
        self.family, self.comparisons = family, comparisons

    def within(self, groups: Ints) -> "Sums":
        """With only the pairs whose rows are in the same one of the (n,) groups."""
        return Sums(self.family, [pairs._replace(ranking=pairs.ranking.within(groups)) for pairs in self.comparisons])

    def tally(self, eta: Floats, expected: Floats, weightings: Sequence[Floats]) -> list[Tallies]:
        """For each (B, n) weighting of the rows, which any case weights multiply."""
        weightings = list(map(self.family.outcome.weighted, weightings))
        terms, shape = self._terms(expected), expected.shape[:2]
        sums = [
            {key: np.broadcast_to(_weighted_sum(weights, values), shape) for key, values in terms.items()}
            for weights in weightings
        ]
        for comparison in self.comparisons:
            scores, known = self._scores(comparison, eta, expected)
            scored = weightings if known is None else [weights * known for weights in weightings]
            for tallies, counts in zip(sums, comparison.ranking.count(scores, scored), strict=True):
                _add_pairs(tallies, comparison, *counts)
        return sums

    def by_row(self, eta: Floats, expected: Floats, weights: Floats) -> Tallies:
        """For a block of one: the derivative of each sum in each row's weight, with the rows on the leading axis."""
        weighted = self.family.outcome.weighted
        sums = {key: weighted(values[0]).T for key, values in self._terms(expected).items()}
        for comparison in self.comparisons:
            scores, known = self._scores(comparison, eta, expected)
            counted = weighted(np.ones(weights.shape) if known is None else known.astype(float))
            counts = comparison.ranking.by_row(scores[0], (weights * counted)[0])
            _add_pairs(sums, comparison, *(count * counted.T for count in counts))
        return sums

    def _terms(self, expected: Floats) -> Tallies:
        """(B or 1, T, n): each row's part in each sum."""
        expected, known = predictable(expected)
        squares = expected - self._observed
        squares *= squares
        if any(target.weights is not None for target in self.family.targets):
            squares *= self._fixed_terms["rows"]
        terms = self._fixed_terms | {"squares": squares, "expected": expected}
        return terms if known is None else {key: values * known for key, values in terms.items()}

    @cached_property
    def _observed(self) -> Floats:
        return np.reshape([target.observed for target in self.family.targets], (1, -1, len(self.family.outcome)))

    @cached_property
    def _fixed_terms(self) -> Tallies:
        """Those that no prediction changes. `rows` has the censoring weights, and `predicted` counts every row."""
        targets, every = self.family.targets, np.ones(self._observed.shape)
        rows, observed = every.copy(), self._observed.copy()
        for index, target in enumerate(targets):
            rows[0, index] = 1 if target.weights is None else target.weights
            # Centring a measurement keeps the digits of its variance.
            observed[0, index] -= target.observed.mean() if target.scale == "real" else 0
        return {"rows": rows, "predicted": every, "observed": rows * observed, "observed squares": rows * observed**2}

    def _scores(self, comparison: Comparison, eta: Floats, expected: Floats) -> tuple[Floats, Bools | None]:
        if comparison.target is None:
            return self.family.risk_order(eta), None
        return predictable(expected[:, comparison.target])


def _weighted_sum(weights: Floats, values: Floats) -> Floats:
    return weights @ values[0].T if len(values) == 1 else row_dot(weights[:, None], values)


def _add_pairs(tallies: Tallies, comparison: Comparison, concordant: Floats, pairs: Floats) -> None:
    for prefix, counts in (_CONCORDANT, concordant), (_PAIRS, pairs):
        for metric, count in zip(comparison.metrics, counts.T, strict=True):
            tallies[prefix + metric] = tallies.get(prefix + metric, 0) + count


def predictable(expected: Floats) -> tuple[Floats, Bools | None]:
    """Zero in place of each prediction that a fit cannot make, and which it can; None if it can make them all."""
    if not np.isnan(expected.sum()):
        return expected, None
    known = ~np.isnan(expected)
    return np.where(known, expected, 0.0), known


def needs_predictions(key: str) -> bool:
    """Whether a sum is one of a target's predictions, and not of the order of the rows within their strata."""
    return key in ("squares", "expected") or key.startswith(f"{_CONCORDANT}auc_")


def by_value(family: Family) -> list[Comparison]:
    return [Comparison(("c",), Ranking.of_values(family.outcome.y))]


def concordances(tallies: Tallies) -> dict[str, Floats]:
    metrics = (key.removeprefix(_PAIRS) for key in tallies if key.startswith(_PAIRS))
    return {metric: tallies[_CONCORDANT + metric] / tallies[_PAIRS + metric] for metric in metrics}


def mean_squares(tallies: Tallies) -> Floats:
    """(B, T), as are the next two."""
    return tallies["squares"] / tallies["rows"]


def null_mean_squares(tallies: Tallies) -> Floats:
    """Of a model that predicts the observed mean for every row."""
    return tallies["observed squares"] / tallies["rows"] - (tallies["observed"] / tallies["rows"]) ** 2


def observed_over_expected(tallies: Tallies) -> Floats:
    """For risks and counts."""
    return tallies["observed"] / tallies["rows"] / (tallies["expected"] / tallies["predicted"])


def log_observed_over_expected(family: Family, eta: Floats, expected: Floats, weights: Floats) -> Floats:
    """(B,): at the last horizon."""
    (tallies,) = Sums(family, []).tally(eta, expected, [weights])
    with np.errstate(divide="ignore", invalid="ignore"):
        ratio = observed_over_expected(tallies)[:, np.argmax(family.outcome.horizons)]
        return np.where(ratio > 0, np.log(ratio), np.nan)


def explained_share(errors: Floats, null_errors: Floats) -> Floats:
    """R², or the scaled Brier score. It is NaN where the response does not vary."""
    share = 1 - errors / np.where(null_errors > 0, null_errors, np.nan)
    # A model with no terms explains exactly nothing, whatever rounding left.
    return np.where(np.abs(share) < 1e-12, 0.0, share)


def risk_metrics(targets: Sequence[Target], tallies: Tallies) -> dict[str, Floats]:
    """The Brier score, its scaled form and O/E, for the risk of one event, at each horizon if there are any."""
    brier = mean_squares(tallies)
    by_name = {
        "brier": brier,
        "scaled_brier": explained_share(brier, null_mean_squares(tallies)),
        "oe": observed_over_expected(tallies),
    }
    return {
        target.metric_name(name): values[:, index]
        for index, target in enumerate(targets)
        for name, values in by_name.items()
    }


def intercept_shift(family: Family, baseline: Floats, eta: Floats, weights: Floats) -> Floats:
    """Calibration-in-the-large: the change in the intercept when it is refitted with the slope fixed at 1."""
    if (family.intercept_of >= 0).sum() > 1:
        return np.full(len(eta), np.nan)
    start, fixed = (baseline, np.ones((len(eta), 1, 1))), np.zeros((1, 1), bool)
    solution = maximise(family.independent, MemberColumn(eta), weights, start, fixed)
    return np.where(solution.converged, solution.ancillary[:, 0] - baseline[:, 0], np.nan)
