"""From the resamples' traces to how often each term and model was chosen, and how far the estimates moved."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import groupby

import numpy as np
import pandas as pd

from pipeline.diagnostics.panels import bin_means
from pipeline.effects.contrasts import Effect
from pipeline.effects.rows import DesignRows
from pipeline.effects.settings import Value, typical_values
from pipeline.models.arrays import Floats
from pipeline.validation.stability import Trace, TrackedEstimates
from pipeline.validation.summary import percentile_interval, percentiles

MAX_MODELS = 10
MIN_RESAMPLES = 20
# Each tail of a 95% percentile interval then holds 5 resamples.
STEADY_RESAMPLES = 200

Intervals = dict[str, tuple[float, float]]


def inclusion(offered: Sequence[str], final: Sequence[str], traces: Sequence[Trace]) -> dict[str, float]:
    """The share of resamples that kept each term."""
    times = Counter(dict.fromkeys(offered, 0) | dict.fromkeys(final, len(traces)))
    for trace in traces:
        times.update(trace.gained)
        times.subtract(trace.lost)
    return {term: count / len(traces) for term, count in times.items()}


@dataclass(frozen=True)
class TermSet:
    terms: list[str]
    share: float


@dataclass(frozen=True)
class ModelFrequencies:
    """The sets of terms that a search reached in the resamples."""

    distinct_models: int
    same_terms: float
    """The share of resamples that reached the reported set."""
    models: list[TermSet]
    """The commonest of those that came up more than once."""


def model_frequencies(offered: Sequence[str], final: Sequence[str], traces: Sequence[Trace]) -> ModelFrequencies:
    times = Counter((trace.gained, trace.lost) for trace in traces)
    commonest = []
    for (gained, lost), count in times.most_common(MAX_MODELS):
        if count > 1:
            kept = {*final, *gained} - {*lost}
            commonest.append(TermSet([term for term in offered if term in kept], count / len(traces)))
    return ModelFrequencies(len(times), times[(), ()] / len(traces), commonest)


def _intervals(names: Sequence[str], values: Floats) -> Intervals:
    if len(values) < MIN_RESAMPLES or not names:
        return {}
    ends = zip(names, *percentile_interval(values), strict=True)
    return {name: (low, high) for name, low, high in ends if np.isfinite(low)}


def coefficient_intervals(tracked: TrackedEstimates, traces: Sequence[Trace]) -> Intervals:
    """The slopes come first, and then the intercepts."""
    intervals = _intervals(tracked.coefficients, np.array([trace.coefficients for trace in traces]))
    intercepts = set(tracked.family.ancillary_names)
    return {name: intervals[name] for name in sorted(intervals, key=intercepts.__contains__)}


def contrast_intervals(
    tracked: TrackedEstimates,
    traces: Sequence[Trace],
    effects: Mapping[str, Effect],
    typical: Mapping[str, Value],
    frame: pd.DataFrame,
) -> Intervals:
    """Percentile intervals of the final fit's contrasts, as each resample's fit and design estimate them.

    A predictor that `typical` lacks, such as a losing candidate's, is held at its typical value in `frame`.
    """
    followed = {key: effect for key, effect in effects.items() if effect.predictor in tracked.predictors}
    if not followed:
        return {}
    prefixes = [f"{effect.equation}|" if effect.equation else "" for effect in followed.values()]
    equations = np.array([tracked.family.equation_names.index(prefix) for prefix in prefixes], np.intp)
    contrasts = [effect.contrast for effect in followed.values()]
    final = tracked.part(tracked.fit.design)[0]
    names = dict.fromkeys(name for trace in traces for name in (trace.part or final).encodings)
    held = typical_values(frame, [name for name in names if name in frame and name not in typical]) | dict(typical)
    estimates = []
    for part, same_design in groupby(traces, lambda trace: trace.part):
        design, slopes = part or final, np.array([trace.slopes for trace in same_design])
        if held.keys() >= design.encodings.keys():
            differences = DesignRows(design, held).differences(contrasts)
        else:
            # A reduction that was fitted again has made a score that the final fit's contrasts do not define.
            differences = np.full((len(contrasts), len(design.columns)), np.nan)
        values = np.nan_to_num(slopes) @ differences.T
        values[np.isnan(slopes) @ (differences != 0).T] = np.nan
        estimates.append(values[:, equations, np.arange(len(contrasts))])
    return _intervals(list(followed), np.concatenate(estimates))


@dataclass(frozen=True)
class PredictionInstability:
    """For rows at evenly spaced ranks of the final fit's prediction."""

    target: str
    final: Floats
    quantiles: Floats
    """(4, rows): the 2.5th, 25th, 75th and 97.5th percentiles of the resamples' predictions."""

    def binned(self) -> "PredictionInstability":
        """With means over neighbouring rows in place of each row."""
        means = bin_means(self.final, *self.quantiles)
        return PredictionInstability(self.target, means[0], means[1:])


def prediction_instability(tracked: TrackedEstimates, traces: Sequence[Trace]) -> PredictionInstability:
    predictions = np.array([trace.predictions for trace in traces])
    quantiles = percentiles(predictions, [0.025, 0.25, 0.75, 0.975])
    return PredictionInstability(
        tracked.family.targets[tracked.target].name, tracked.expected[tracked.target, tracked.probes], quantiles
    )


def mean_absolute_differences(tracked: TrackedEstimates, traces: Sequence[Trace]) -> dict[str, float]:
    means = np.mean([trace.differences for trace in traces], axis=0)
    return {target.name: float(mean) for target, mean in zip(tracked.family.targets, means, strict=True)}
