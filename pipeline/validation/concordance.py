"""The concordance index's counts, for a block of predictions. Tied predictions count half."""

from collections.abc import Sequence

import numpy as np

from pipeline.models.arrays import Floats, row_dot
from pipeline.models.outcome import Outcome

# Predictions this close differ only by rounding.
TIE = 1e-11


def binary_concordance(outcome: Outcome, eta: Floats, weightings: Sequence[Floats]) -> list[tuple[Floats, Floats]]:
    """For each (B, n) weighting of the rows: the concordant pairs, and all pairs that differ in the response."""
    order = np.argsort(eta, axis=1)
    events = outcome.y[order]
    order += np.arange(len(eta))[:, None] * eta.shape[1]
    rises = np.diff(eta.ravel()[order], axis=1, prepend=-np.inf) > TIE
    starts = None if rises.all() else np.flatnonzero(rises)
    found = []
    for weights in weightings:
        ordered = np.broadcast_to(weights, eta.shape).ravel()[order]
        cases = ordered * events
        controls = ordered - cases
        up_to = controls.cumsum(axis=1)
        below = up_to if starts is None else _midway(up_to, controls, starts)
        found.append((row_dot(cases, below), cases.sum(axis=1) * up_to[:, -1]))
    return found


def _midway(up_to: Floats, weights: Floats, starts: np.typing.NDArray[np.intp]) -> Floats:
    """For each row, the weight below its run of tied predictions plus half of the run's own."""
    lengths = np.diff(starts, append=up_to.size)
    before, through = (up_to - weights).ravel()[starts], up_to.ravel()[starts + lengths - 1]
    return np.repeat((before + through) / 2, lengths).reshape(up_to.shape)
