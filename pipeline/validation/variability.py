"""From the resamples' traces to how often each term and model was chosen, and how far the estimates moved."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import groupby
from typing import Any

import numpy as np
import pandas as pd

from pipeline.design.matrix import Design
from pipeline.effects.contrasts import Effect, Value, typical_values
from pipeline.models.arrays import Floats
from pipeline.validation.stability import Trace, TrackedEstimates
from pipeline.validation.summary import percentile_interval

MAX_MODELS = 10
MIN_RESAMPLES = 20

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
    return _intervals(tracked.coefficients, np.array([trace.coefficients for trace in traces]))


def effect_intervals(
    tracked: TrackedEstimates,
    traces: Sequence[Trace],
    effects: Mapping[str, tuple[Effect, Mapping[str, Value]]],
    frame: pd.DataFrame,
) -> Intervals:
    """Each resample's own fit, with its own knots, gives the same contrasts as the final fit did.

    Beside each effect are the values at which it holds other predictors. The rest are at their typical values.
    """
    followed = {
        key: (effect, held) for key, (effect, held) in effects.items() if effect.predictor in tracked.predictors
    }
    prefixes = [f"{effect.equation}|" if effect.equation else "" for effect, _ in followed.values()]
    equations = np.array([tracked.family.equation_names.index(prefix) for prefix in prefixes], np.intp)
    usual = tracked.part(tracked.fit.design)[0]
    names = dict.fromkeys(name for trace in traces for name in (trace.part or usual).encodings)
    typical = typical_values(frame, [name for name in names if name in frame])
    settings = [
        {**held, effect.predictor: end} for effect, held in followed.values() for end in (effect.start, effect.end)
    ]
    rows = {name: [setting.get(name, value) for setting in settings] for name, value in typical.items()}
    values = []
    for part, alike in groupby(traces, lambda trace: trace.part):
        slopes = np.array([trace.slopes for trace in alike])
        differences = _differences(part or usual, rows, len(followed))
        found = np.nan_to_num(slopes) @ differences.T
        found[np.isnan(slopes) @ (differences != 0).T] = np.nan
        values.append(found[:, equations, np.arange(len(followed))])
    return _intervals(list(followed), np.concatenate(values))


def _differences(part: Design, rows: Mapping[str, list[Any]], count: int) -> Floats:
    if not (part.terms and count):
        return np.zeros((count, len(part.columns)))
    if not rows.keys() >= part.encodings.keys():
        # A reduction that was learnt again has made a score that the final fit's contrasts do not define.
        return np.full((count, len(part.columns)), np.nan)
    matrix = part.matrix(rows)
    return matrix[1::2] - matrix[::2]


@dataclass(frozen=True)
class PredictionSpread:
    """For rows at evenly spaced ranks of the final fit's prediction."""

    target: str
    final: Floats
    quantiles: Floats
    """(4, rows): the 2.5th, 25th, 75th and 97.5th percentiles of the resamples' predictions."""


def prediction_spread(tracked: TrackedEstimates, traces: Sequence[Trace]) -> PredictionSpread:
    quantiles = np.quantile([trace.predictions for trace in traces], [0.025, 0.25, 0.75, 0.975], axis=0)
    return PredictionSpread(
        tracked.family.targets[tracked.target].name, tracked.expected[tracked.target, tracked.probes], quantiles
    )


def mean_absolute_differences(tracked: TrackedEstimates, traces: Sequence[Trace]) -> dict[str, float]:
    means = np.mean([trace.differences for trace in traces], axis=0)
    return {target.name: float(mean) for target, mean in zip(tracked.family.targets, means, strict=True)}
