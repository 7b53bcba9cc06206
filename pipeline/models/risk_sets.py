"""Who is at risk at each event time, and the weights that make up for censoring."""

from collections.abc import Iterator
from itertools import pairwise

import numpy as np

from pipeline.models.arrays import Floats, Ints
from pipeline.models.segments import Segments


class RiskSets:
    """The G distinct event times, stratum by stratum and in order within each.

    A row's slot is the last of its stratum's times at which it is at risk, or G if there is none.
    """

    def __init__(self, time: Floats, status: Floats, strata: Ints | None) -> None:
        times, rank = np.unique(time, return_inverse=True)
        strata = np.zeros(len(time), np.intp) if strata is None else strata
        events = status == 1
        keys = strata * len(times) + rank
        found = np.unique(keys[events])
        self.count = len(found)
        self.stratum, self.time = found // len(times), times[found % len(times)]
        slot = np.searchsorted(found, keys, side="right") - 1
        self.slot = np.where(np.append(self.stratum, -1)[slot] == strata, slot, self.count)
        self.cells = Segments(np.where(events, self.slot + self.count + 1, self.slot), 2 * self.count + 1)
        """The censored rows of each slot, the rows without a slot, then the events of each slot."""
        _, starts, lengths = np.unique(self.stratum, return_index=True, return_counts=True)
        self._runs = [starts[lengths == length, None] + np.arange(length) for length in np.unique(lengths)]

    def split(self, sums: Floats) -> tuple[Floats, Floats]:
        """From (B, 2G + 1, …) sums over `cells`: those over each time's risk set, and over its events."""
        events = sums[:, self.count + 1 :]
        return self.accumulate(sums[:, : self.count] + events, backwards=True), events

    def accumulate(self, values: Floats, *, backwards: bool = False) -> Floats:
        """Running sums of (B, G, …) within each stratum, perhaps in place. No stratum's rounding reaches another's."""
        step = -1 if backwards else 1
        if len(self._runs) == 1 and len(self._runs[0]) == 1:
            return _running(values[:, ::step])[:, ::step]
        totals = np.empty_like(values)
        for strata in self._runs:
            totals[:, strata[:, ::step]] = values[:, strata[:, ::step]].cumsum(axis=2)
        return totals

    def last_by(self, horizons: Floats, strata: int) -> Ints:
        """(strata, H): the last event time up to each horizon, or G if there is none."""
        first = np.searchsorted(self.stratum, np.arange(strata))[:, None]
        passed = np.column_stack([np.bincount(self.stratum[self.time <= h], minlength=strata) for h in horizons])
        return np.where(passed > 0, first + passed - 1, self.count)


def _running(values: Floats) -> Floats:
    """The cumulative sum along the second axis, perhaps in place. NumPy's own is slow on many sums at once."""
    if values.ndim < 3 or values[:, :1].size < 300:
        return values.cumsum(axis=1)
    for before, after in pairwise(values.swapaxes(0, 1)):
        after += before
    return values


def censoring_weights(time: Floats, status: Floats, horizons: Floats) -> Iterator[Floats]:
    """For each horizon: 0 for a row censored before it, and for any other 1 / P(not yet censored).

    Censoring follows the events at a tied time, so the weighted share of events is the Kaplan–Meier risk.
    The weights are NaN for a horizon that censoring lets no row reach.
    """
    times, rank = np.unique(time, return_inverse=True)
    leaving, censored = np.bincount(rank), np.bincount(rank, 1 - status)
    later = len(time) - leaving.cumsum()
    followed = np.append(1, np.cumprod(1 - censored / np.maximum(later + censored, 1)))
    for horizon in horizons:
        reach = np.searchsorted(times, horizon)
        if followed[reach] > 0:
            yield ((status == 1) | (time >= horizon)) / followed[np.minimum(rank, reach)]
        else:
            yield np.full(len(time), np.nan)
