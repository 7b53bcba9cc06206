"""One Cox fit, event by event: the sums behind its residuals, its test of proportionality and its hazard's errors."""

from functools import cached_property

import numpy as np

from pipeline.models.arrays import Floats
from pipeline.models.outcome import Outcome


def _running(values: Floats) -> Floats:
    """Along the first axis: the sum of all before each place, then of all."""
    return np.concatenate([np.zeros((1, *values.shape[1:])), np.cumsum(values, axis=0)])


class Events:
    """The D events in order of stratum and time. Under Efron ties, each of a tie sees less of the tied rows."""

    def __init__(self, outcome: Outcome, matrix: Floats, eta: Floats) -> None:
        assert outcome.time is not None
        self.matrix, self.died = matrix, outcome.y > 0
        self.shift = float(eta.max())
        self.risk = np.exp(eta - self.shift)
        """(n,): each row's hazard, relative to that of a linear predictor of `shift`."""
        strata = np.zeros(len(outcome), np.intp) if outcome.strata is None else outcome.strata
        self._keys = strata * len(outcome) + np.unique(outcome.time, return_inverse=True)[1]
        order = np.argsort(self._keys, kind="stable")
        self.rows = order[self.died[order]]
        """(D,): each event's row."""
        self.times, self.strata = outcome.time[self.rows], strata[self.rows]
        keys = self._keys[self.rows]
        # For each row: where the events of its stratum start, and where those at its own time start and end.
        self._first = np.searchsorted(keys, strata * len(outcome))
        self._tie_start, self._tie_end = np.searchsorted(keys, self._keys), np.searchsorted(keys, self._keys, "right")
        self._gone = (np.arange(len(keys)) - self._tie_start[self.rows]) / self._tie_sizes[self.rows]
        self._gone *= outcome.ties == "efron"

        weighted = np.column_stack([np.ones(len(outcome)), matrix]) * self.risk[:, None]
        at_risk = np.empty_like(weighted)
        for part in np.split(order, np.flatnonzero(np.diff(strata[order])) + 1):
            at_risk[part[::-1]] = np.cumsum(weighted[part[::-1]], axis=0)
        sums = at_risk[order[np.searchsorted(self._keys[order], keys)]]
        sums -= self._gone[:, None] * self._over_tie(weighted[self.rows])[self.rows]
        self.hazard = 1 / sums[:, 0]
        """(D,): the rise in the cumulative hazard at each event."""
        self.means = sums[:, 1:] * self.hazard[:, None]
        """(D, p): the columns' means over those at risk, weighted by their hazards."""

    @cached_property
    def _tie_sizes(self) -> Floats:
        return np.maximum(self._tie_end - self._tie_start, 1)

    def _over_tie(self, values: Floats) -> Floats:
        """(D, m) to (n, m): the sum over the events that a row's own event is tied with; zero if it had none."""
        totals = np.zeros((len(values) + 1, values.shape[1]))
        starts = np.unique(self._tie_start[self.rows])
        totals[starts] = np.add.reduceat(values, starts, axis=0)
        return totals[self._tie_start] * self.died[:, None]

    def expected(self, values: Floats) -> Floats:
        """(D, m) to (n, m): the sum of the values over the events, each by the chance that it was this row's."""
        rises = values * self.hazard[:, None]
        running = _running(rises)
        spared = self._over_tie(rises * self._gone[:, None])
        return (running[self._tie_end] - running[self._first] - spared) * self.risk[:, None]

    def martingale(self, values: Floats) -> Floats:
        """(D, m) to (n, m): the values at a row's own event, less what is `expected` of them."""
        return self._over_tie(values) / self._tie_sizes[:, None] - self.expected(values)

    @cached_property
    def schoenfeld(self) -> Floats:
        """(D, p)"""
        return self.matrix[self.rows] - (self._over_tie(self.means) / self._tie_sizes[:, None])[self.rows]

    @cached_property
    def scores(self) -> Floats:
        """(n, p): the score residuals."""
        return self.matrix * self.martingale(np.ones((len(self.rows), 1))) - self.martingale(self.means)

    def information(self, weights: Floats) -> Floats:
        """(p, p): the sum of the columns' covariances among those at risk, with (D,) weights."""
        exposure = self.expected(weights[:, None])
        return (self.matrix * exposure).T @ self.matrix - (self.means * weights[:, None]).T @ self.means
