"""Net benefit: true positives minus false positives weighted by the threshold's odds, per row."""

from collections.abc import Sequence

import numpy as np

from pipeline.models.arrays import Floats
from pipeline.models.family import Target


def tally(target: Target, predicted: Floats, thresholds: Floats, weightings: Sequence[Floats]) -> list[Floats]:
    """For each weighting, (B, 2, K + 1): the events and non-events whose risk reaches exactly j thresholds."""
    cells = len(thresholds) + 1
    bins = np.searchsorted(thresholds, predicted, side="right") + cells * np.arange(len(predicted))[:, None]
    tallies = []
    for weights in weightings:
        weights = np.broadcast_to(weights if target.weights is None else weights * target.weights, bins.shape)
        sums = [
            np.bincount(bins.ravel(), (weights * part).ravel(), cells * len(bins)).reshape(-1, cells)
            for part in (target.observed, 1 - target.observed)
        ]
        tallies.append(np.stack(sums, axis=1))
    return tallies


def net_benefit(tallies: Floats, thresholds: Floats) -> Floats:
    """(B, K): of treating the rows whose predicted risk is at or above each threshold."""
    treated = tallies[..., :0:-1].cumsum(axis=-1)[..., ::-1] / tallies.sum(axis=(1, 2), keepdims=True)
    return treated[:, 0] - treated[:, 1] * thresholds / (1 - thresholds)


def treat_all(tallies: Floats, thresholds: Floats) -> Floats:
    risk = tallies[0, 0].sum() / tallies[0].sum()
    return risk - (1 - risk) * thresholds / (1 - thresholds)
