"""The variances of metrics and of their differences, from each row's influence on them."""

from collections.abc import Mapping
from dataclasses import replace
from typing import NamedTuple, Self

import numpy as np

from pipeline.frozen import frozen
from pipeline.models.arrays import Floats
from pipeline.models.family import Family
from pipeline.models.slope import calibration_slope, slope_influence
from pipeline.validation.intervals import Variance
from pipeline.validation.metrics import influences, mean_of_defined, metric_values, sums_by_set, variance_of_defined
from pipeline.validation.predictions import Predictions, enough_sets
from pipeline.validation.scoring import pooled, stacked
from pipeline.validation.units import Units

# The slope's variance takes a fit for each set of predictions, and hardly differs between them.
_SLOPE_SETS = 2


@frozen
class Influence:
    """How far each unit moves each metric, in R sets of predictions that are taken as fixed."""

    by_metric: Mapping[str, Floats]
    """(R, G). It is zero for a unit that has no row in a set."""
    units: int
    """How many have a row in some set."""
    strata: int = 1
    """How many of a survey's strata hold those units."""

    @classmethod
    def of(cls, family: Family, predictions: Predictions, *, slope: bool = False, within_folds: bool = False) -> Self:
        predictions = predictions.first(enough_sets(len(family.outcome)))
        eta, weights, units = predictions.eta, predictions.weights, predictions.units
        by_row = influences(family, eta, predictions.expected, weights, predictions.folds if within_folds else None)
        if slope:
            sets = zip(eta[:_SLOPE_SETS], weights[:_SLOPE_SETS] > 0, strict=True)
            by_row["slope"] = np.array([slope_influence(family, *arguments) for arguments in sets])
        return cls.of_rows(by_row, weights, units)

    @classmethod
    def of_rows(cls, by_row: Mapping[str, Floats], weights: Floats, units: Units) -> Self:
        """From each row's (R, n) influence."""
        by_metric = {name: units.influences(values, weights) for name, values in by_row.items()}
        counted = weights.sum(axis=0, keepdims=True)
        return cls(by_metric, int(np.count_nonzero(units.sums(counted))), units.strata(counted[0] > 0))

    @classmethod
    def on_difference(cls, first: tuple[Family, Predictions], second: tuple[Family, Predictions]) -> Self:
        """Of the first model's metrics less the second's, on the rows that both predicted."""
        both = first[1].weights * second[1].weights > 0
        ours, theirs = (cls.of(family, predictions.among(both)) for family, predictions in (first, second))
        return ours.less(theirs)

    def less(self, other: "Influence") -> Self:
        shared = (name for name in self.by_metric if name in other.by_metric)
        return replace(self, by_metric={name: self.by_metric[name] - other.by_metric[name] for name in shared})

    def variance(self, metric: str) -> Variance | None:
        """The mean over the sets, with Satterthwaite's degrees of freedom: they are few if a few units dominate."""
        values = self._defined(metric)
        if not values.size or self.units <= self.strata:
            return None
        squares = (values**2).mean(axis=0)
        total, units = float(squares.sum()), self.units
        spread = (float(squares @ squares) - total**2 / units) * units / (units - 1)
        return Variance(total, min(2 * total**2 / spread if spread > 0 else np.inf, units - self.strata))

    def cross_validated_variance(self, metric: str, final: "Influence | None", folds: int) -> Variance | None:
        """Folds share their training rows, so their errors are correlated, which `variance` leaves out.

        What it lacks is the variance that sampling the fit adds to the units' influence. A fold's fit differs from
        the `final` one by 1 / (folds − 1) of the fit's variance, and the repeats show the effect of that.
        """
        variance, values = self.variance(metric), self._defined(metric)
        if not (variance and variance.value):
            return variance
        # A unit has no influence in a repeat that could not predict it.
        counted, values = (values != 0).sum(axis=0), np.where(values != 0, values, np.nan)
        between_repeats = (folds - 1) * np.nansum(variance_of_defined(values) * counted / np.maximum(counted - 1, 1))
        if final is None:
            # A learner's fit to its own rows shows nothing, and its randomness inflates the variance between repeats.
            # The covariance is at most about the variance itself, which it reaches where predictions are pure noise.
            return variance.plus(float(min(between_repeats, variance.value)) if len(values) > 1 else variance.value)
        # Repeats may be few or alike. If the missing share of the variance is x, then in least squares a unit's own
        # pull on the final fit makes the squared distance from it x² + x / (folds − 1), in the same units.
        distance = np.nansum(mean_of_defined((values - final.by_metric[metric]) ** 2)) / variance.value
        half = 0.5 / (folds - 1)
        return variance.plus(float(max(between_repeats, variance.value * (np.sqrt(half**2 + distance) - half))))

    def _defined(self, metric: str) -> Floats:
        """The sets in which the metric has a value."""
        values = self.by_metric.get(metric, np.empty((0, 0)))
        return values[np.isfinite(values).all(axis=1)]


class Assessed(NamedTuple):
    estimate: float
    variance: Variance | None


def assess(family: Family, predictions: Predictions) -> dict[str, Assessed]:
    """The metrics that are defined, with the variance that sampling the rows gives them. The sets are pooled.

    For a subgroup, pass `predictions.among(rows)`. Only rows of one fold are ranked against each other: a fit moves
    against the rows that it left out, so predictions that should tie would be in the wrong order between folds.
    """
    eta, weights = predictions.eta, predictions.weights
    by_set = sums_by_set(family, len(eta), predictions.folds)
    sets = zip(by_set, eta[:, None], predictions.expected[:, None], weights[:, None], strict=True)
    tallies = stacked([sums.tally(own_eta, expected, [counts])[0] for sums, own_eta, expected, counts in sets])
    totals = pooled(tallies)
    if not predictions.differ_only_between_folds:
        totals["slope"] = np.atleast_1d(mean_of_defined(calibration_slope(family, None, eta, weights)))
    values = metric_values(family, totals)
    influence = Influence.of(family, predictions, slope=True, within_folds=True)
    return {
        name: Assessed(float(value), influence.variance(name))
        for name, (value,) in values.items()
        if np.isfinite(value)
    }
