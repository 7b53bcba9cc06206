"""A final model's performance on other people."""

from dataclasses import dataclass

import numpy as np

from pipeline.models.arrays import Floats, Ints
from pipeline.models.family import Family
from pipeline.models.sample import blocks
from pipeline.models.slope import calibration_slope
from pipeline.parallel.workers import parallel_map
from pipeline.responses import kind_of
from pipeline.responses.sums import Tallies
from pipeline.validation import decision
from pipeline.validation.draws import Resamples
from pipeline.validation.metrics import metric_values
from pipeline.validation.scoring import Scoring, stacked
from pipeline.validation.summary import percentile_interval

RESAMPLES = 500


@dataclass(frozen=True)
class Measured:
    estimate: Floats
    low: Floats
    high: Floats


@dataclass(frozen=True)
class ExternalPerformance:
    metrics: dict[str, Measured]
    calibration: dict[str, dict[str, Floats]]
    decision: dict[str, dict[str, Floats]]


@dataclass(frozen=True)
class _Job:
    scoring: Scoring
    baseline: Floats
    eta: Floats
    resamples: Resamples

    def tally(self, counts: Floats) -> Tallies:
        baseline, eta = (np.repeat(part, len(counts), axis=0) for part in (self.baseline, self.eta))
        (tallies,) = self.scoring.tally(baseline, eta, [counts])
        tallies["slope"] = calibration_slope(self.scoring.family, None, eta, counts)
        kind = kind_of(self.scoring.family.outcome)
        tallies["intercept"] = kind.calibration_in_the_large(self.scoring.family, baseline, eta, counts)
        return tallies


def _run_block(job: _Job, numbers: range) -> Tallies:
    return job.tally(job.resamples.sample(numbers).counts)


def validate_externally(
    family: Family, baseline: Floats, eta: Floats, clusters: Ints | None, thresholds: tuple[float, ...], seed: int
) -> ExternalPerformance:
    """`family` holds the external rows. The model stays fixed, and intervals come from resampling those rows."""
    rows = len(family.outcome)
    scoring = Scoring.around(family, baseline, eta, thresholds)
    job = _Job(scoring, baseline, eta, Resamples(RESAMPLES, rows, seed, clusters, step="external"))
    seen, resampled = job.tally(np.ones((1, rows))), stacked(parallel_map(_run_block, job, blocks(RESAMPLES, rows)))
    values, again = (metric_values(family, one) | {"intercept": one["intercept"]} for one in (seen, resampled))
    found = ExternalPerformance(
        {name: Measured(v[0], *percentile_interval(again[name])) for name, v in values.items() if np.isfinite(v[0])},
        {},
        {},
    )
    for name, smoother in scoring.smoothers.items():
        key = f"calibration:{name}"
        curves = smoother.curves(seen[key])[0], *percentile_interval(smoother.curves(resampled[key]))
        bounded = dict(zip(("observed", "low", "high"), map(smoother.bounded, curves), strict=True))
        found.calibration[name] = {"predicted": smoother.predicted, **bounded}
        if (key := f"decision:{name}") in seen:
            low, high = percentile_interval(decision.net_benefit(resampled[key], scoring.thresholds))
            found.decision[name] = {
                "thresholds": scoring.thresholds,
                "treat_all": decision.treat_all(seen[key], scoring.thresholds),
                "observed": decision.net_benefit(seen[key], scoring.thresholds)[0],
                "low": low,
                "high": high,
            }
    return found
