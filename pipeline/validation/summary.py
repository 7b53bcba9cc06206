"""From the tallies of resamples and folds to the figures that are reported."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

import numpy as np

from pipeline.models import special
from pipeline.models.arrays import Floats
from pipeline.responses.sums import Tallies
from pipeline.validation import decision
from pipeline.validation.bootstrap import Replicates
from pipeline.validation.cross_validation import HeldOut
from pipeline.validation.metrics import mean_of_defined, metric_values
from pipeline.validation.scoring import Scoring, pooled

# With fewer resamples than this, their spread says too little.
MIN_FOR_INTERVAL = 40
_CEILINGS = {"c": 1.0, "r2": 1.0}


@dataclass(frozen=True)
class Corrected:
    """A number or a curve. Only `apparent` is given if too many resamples failed."""

    apparent: Floats
    optimism: Floats | None = None
    corrected: Floats | None = None
    low: Floats | None = None
    high: Floats | None = None


def percentile_interval(values: Floats) -> tuple[Floats, Floats]:
    """The 2.5th and 97.5th percentiles over members. They are NaN where under half of the values are defined."""
    enough = np.isnan(values).mean(axis=0) < 0.5
    low, high = np.where(enough, np.nanquantile(np.where(enough, values, 0), [0.025, 0.975], axis=0), np.nan)
    return low, high


def correct(
    measure: Callable[[Tallies], Floats], apparent: Tallies, replicates: Replicates | None, ceiling: float = np.inf
) -> Corrected:
    """The interval is for the fit's true performance. It allows for the luck of the rows and of the fit."""
    seen = measure(apparent)[0]
    if replicates is None or not replicates.attempts.trusted:
        return Corrected(seen)
    train, test = measure(replicates.train), measure(replicates.test)
    optimism = mean_of_defined(train - test)
    corrected = seen - optimism
    if len(train) < MIN_FOR_INTERVAL:
        return Corrected(seen, optimism, corrected)
    # In simulations this covers more often than the percentiles or the spread of the optimism itself.
    margin = 1.96 * np.sqrt(sum(mean_of_defined((one - mean_of_defined(one)) ** 2) for one in (train, test)))
    return Corrected(seen, optimism, corrected, corrected - margin, np.minimum(corrected + margin, ceiling))


@dataclass(frozen=True)
class BootstrapSummary:
    resamples: int
    failed: int
    failures: dict[str, int]
    metrics: dict[str, Corrected]
    inclusion: dict[str, float] | None = None
    """After a search, the share of resamples that kept each term."""


def summarise_bootstrap(scoring: Scoring, apparent: Tallies, replicates: Replicates) -> BootstrapSummary:
    def corrected(name: str) -> Corrected:
        return correct(
            lambda tallies: metric_values(scoring.family, tallies)[name],
            apparent,
            replicates,
            _CEILINGS.get(name, np.inf),
        )

    attempts = replicates.attempts
    metrics = {name: corrected(name) for name in metric_values(scoring.family, apparent)}
    return BootstrapSummary(attempts.total, attempts.failed, attempts.failures, metrics)


@dataclass(frozen=True)
class CrossValidationSummary:
    folds: int
    repeats: int
    failed: int
    failures: dict[str, int]
    metrics: dict[str, dict[str, float]]


def fold_margins(measure: Callable[[Tallies], dict[str, Floats]], held_out: HeldOut) -> dict[str, float]:
    """Half of each pooled metric's 95% interval, from leaving out one fold at a time within each repeat."""
    repeat = held_out.attempts.numbers // held_out.folds
    same = (np.unique(repeat)[:, None] == repeat).astype(float)
    sums = {key: values for key, values in held_out.tallies.items() if ":" not in key}
    without = {key: np.tensordot(same.T, np.tensordot(same, values, 1), 1) - values for key, values in sums.items()}
    folds, found = same.sum(axis=1), {}
    for name, values in measure(without).items():
        deviations = values - (same @ values / folds) @ same
        variance = np.mean(same @ deviations**2 * (folds - 1) / folds)
        found[name] = float(special.stdtrit(held_out.folds - 1, 0.975) * np.sqrt(variance))
    return found


def summarise_folds(scoring: Scoring, held_out: HeldOut) -> CrossValidationSummary:
    attempts, metrics = held_out.attempts, {}
    if attempts.trusted:
        values = metric_values(scoring.family, pooled(held_out.tallies)) | {"slope": held_out.slopes}
        metrics = {name: {"estimate": float(mean_of_defined(value))} for name, value in values.items()}
        for name, margin in fold_margins(partial(metric_values, scoring.family), held_out).items():
            estimate = metrics[name]["estimate"]
            metrics[name] |= {"low": estimate - margin, "high": min(estimate + margin, _CEILINGS.get(name, np.inf))}
    return CrossValidationSummary(held_out.folds, len(held_out.slopes), attempts.failed, attempts.failures, metrics)


@dataclass(frozen=True)
class CalibrationCurve:
    predicted: Floats
    apparent: Floats
    corrected: Floats | None
    low: Floats | None
    high: Floats | None
    cross_validated: Floats | None


@dataclass(frozen=True)
class DecisionCurve:
    thresholds: Floats
    treat_all: Floats
    apparent: Floats
    corrected: Floats | None
    low: Floats | None
    high: Floats | None
    cross_validated: Floats | None


def _curves(
    measure: Callable[[Floats], Floats],
    key: str,
    apparent: Tallies,
    replicates: Replicates | None,
    held_out: HeldOut | None,
) -> list[Floats | None]:
    """Corrected, low, high and cross-validated."""
    found = correct(lambda tallies: measure(tallies[key]), apparent, replicates)
    crossed = measure(pooled(held_out.tallies)[key])[0] if held_out and held_out.attempts.trusted else None
    return [found.corrected, found.low, found.high, crossed]


def calibration_curves(
    scoring: Scoring, apparent: Tallies, replicates: Replicates | None, held_out: HeldOut | None
) -> dict[str, CalibrationCurve]:
    found = {}
    for name, smoother in scoring.smoothers.items():
        key = f"calibration:{name}"
        curves = _curves(smoother.curves, key, apparent, replicates, held_out)
        seen = smoother.bounded(smoother.curves(apparent[key])[0])
        bounded = (None if curve is None else smoother.bounded(curve) for curve in curves)
        found[name] = CalibrationCurve(smoother.predicted, seen, *bounded)
    return found


def decision_curves(
    scoring: Scoring, apparent: Tallies, replicates: Replicates | None, held_out: HeldOut | None
) -> dict[str, DecisionCurve]:
    def benefit(tallies: Floats) -> Floats:
        return decision.net_benefit(tallies, scoring.thresholds)

    return {
        name: DecisionCurve(
            scoring.thresholds,
            decision.treat_all(apparent[key], scoring.thresholds),
            benefit(apparent[key])[0],
            *_curves(benefit, key, apparent, replicates, held_out),
        )
        for name in scoring.smoothers
        if (key := f"decision:{name}") in apparent
    }
