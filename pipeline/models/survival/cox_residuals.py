"""The residuals of one Cox fit, and the variance of its baseline hazard."""

from functools import cached_property, partial

import numpy as np

from pipeline.models.arrays import Floats, Ints, row_chunks
from pipeline.models.columns import SharedColumns
from pipeline.models.delta import BaselineTerms
from pipeline.models.outcome import Outcome
from pipeline.models.scores import cluster_sums, group_sums
from pipeline.models.survival.event_times import Windows
from pipeline.models.survival.partial_likelihood import HazardSums, Ties
from pipeline.models.survival.risk_sets import RiskSets

_CHUNK_CELLS = 1_000_000


class CoxResiduals:
    """Of a fit to all rows. Arrays over the D events are in order of stratum and time.

    All but the Schoenfeld residuals are multiplied by the row's case weight.
    """

    def __init__(self, outcome: Outcome, columns: SharedColumns, eta: Floats, sets: RiskSets | None = None) -> None:
        """`sets` replace the outcome's own risk sets."""
        self._outcome, self._columns, self._sets = outcome, columns, sets or outcome.risk_sets
        weights = outcome.weighted(outcome.all_rows_once)
        self._sums = HazardSums(self._sets, Ties(outcome, outcome.all_rows_once, 1), weights, eta[None])
        self.rows = self._sets.event_rows
        """(D,): each event's row."""
        self.time_index = self._sets.exit[self.rows]
        """(D,): each event's index among the times of `outcome.risk_sets`."""
        self.times = self._sets.time[self.time_index]
        self._events = weights[0] * self._sets.is_event

    @cached_property
    def expected(self) -> Floats:
        """(n,): each row's expected number of events. Its status less this is its martingale residual."""
        return self._sums.exposure(*self._sums.hazard())[0]

    @cached_property
    def _column_sums(self) -> tuple[Floats, Floats]:
        return self._sums.column_sums(self._columns)

    @cached_property
    def _moments(self) -> tuple[Floats, Floats, Floats]:
        """(G, p): the columns' mean over each risk set, that times the hazard, and the part withheld from events."""
        (at_risk,), (tied,) = self._column_sums
        hazard, withheld, plain, mixed, squared = (part.T for part in (*self._sums.hazard(), *self._sums.squares()))
        means = (at_risk * hazard - tied * withheld) / self._sums.ties.events.T
        return means, at_risk * plain - tied * mixed, at_risk * mixed - tied * squared

    @cached_property
    def schoenfeld(self) -> Floats:
        """(D, p)"""
        residuals = self._columns.matrix.T.take(self.rows, axis=1)
        residuals -= self._moments[0].T.take(self.time_index, axis=1)
        return residuals.T

    @cached_property
    def scores(self) -> Floats:
        """(n, p): the score residuals."""
        means, increments, withheld = self._moments
        scores = self._sums.exposure(increments[None].copy(), withheld[None])[0]
        # A row that leaves before any event has the index G.
        means = np.pad(means, ((0, 1), (0, 0)))
        by_row = scores, self._columns.matrix, self._events, self.expected, self._sets.exit
        for chunk, rows, events, expected, times in zip(*map(row_chunks, by_row), strict=True):
            chunk += rows * (events - expected)[:, None]
            chunk -= means[times] * events[:, None]
        return scores

    def information(self, time_function: Floats) -> Floats:
        """(p, p): the information, with each event's term times the (D,) values of a function of time."""
        by_time = np.empty(self._sets.count)
        by_time[self.time_index] = time_function
        expected = self._sums.exposure(*(part * by_time for part in self._sums.hazard()))
        at_risk, tied = (sums.copy() for sums in self._column_sums)
        return (self._columns.gram(expected) - self._sums.mean_squares(at_risk, tied, by_time))[0]

    def log_hazards(self, clusters: Ints | None) -> BaselineTerms:
        """The log cumulative hazard at each horizon, stratum by stratum. It is NaN before a stratum's first event."""
        outcome, sets, sums = self._outcome, self._sets, self._sums
        horizons, strata = np.array(outcome.horizons), len(outcome.strata_names) or 1
        log_hazards = np.append(sums.log_cumulative_hazard(), np.nan)[sets.last_by(horizons, strata)]
        # The derivative of each horizon's log cumulative hazard in each time's hazard.
        exponent = -log_hazards[sets.stratum] - (0 if sums.peaks is None else sums.peaks.T)
        derivative = np.exp(np.where(sets.time[:, None] <= horizons, exponent, -np.inf))
        plain = sums.squares()[0].T
        slopes = [group_sums(column[:, None] * self._moments[1], sets.stratum, strata) for column in derivative.T]

        def influence() -> Floats:
            changes = self._hazard_influence(derivative)
            within = [1] if outcome.strata is None else (outcome.strata[:, None] == s for s in range(strata))
            return np.hstack([cluster_sums(changes * rows, clusters) for rows in within])[..., None]

        return BaselineTerms(
            log_hazards.reshape(-1, 1),
            group_sums(derivative * (derivative * plain), sets.stratum, strata).reshape(-1, 1, 1),
            np.stack(slopes, axis=1).reshape(log_hazards.size, 1, self._columns.width),
            influence,
            self._shift(np.ones((log_hazards.size, 1))),
        )

    def log_window_hazards(self, windows: Windows, clusters: Ints | None) -> BaselineTerms:
        """The log hazard in each of a window's K periods, or 0 if it has no event. `clusters` is of whole rows."""
        sets, sums, (count, periods) = self._sets, self._sums, windows.through.shape
        lowest = 0 if sums.peaks is None else sums.peaks.min()
        unit = np.ones((sets.count, 1)) if sums.peaks is None else np.exp(lowest - sums.peaks.T)

        def within(values: Floats) -> Floats:
            return windows.sums(sets.accumulate(values[None]))[0]

        hazards = within(sums.hazard()[0].T * unit)
        inverse = 1 / np.where(hazards > 0, hazards, np.inf)

        def influence(some: Ints) -> Floats:
            time, period = np.arange(sets.count)[:, None], sets.stratum % periods
            before, through = (ends[some].T[period] for ends in (windows.before, windows.through))
            inside = (time <= through) & ((time > before) | (before == sets.count))
            inside &= np.append(sets.stratum, -1)[through] == sets.stratum[:, None]
            changes = self._hazard_influence(inside * unit * inverse[some, :, 0].T[period])
            return cluster_sums(changes.reshape(-1, periods * len(some)), clusters).reshape(-1, periods, len(some)).mT

        values = np.log(np.where(hazards > 0, hazards, 1))[..., 0] - lowest
        variance = within(sums.squares()[0].T * unit**2) * inverse**2 * np.eye(periods)
        shares, ones = within(self._moments[1] * unit) * inverse, np.ones((count, periods))
        chunks = np.array_split(np.arange(count), min(count * len(self._outcome) // _CHUNK_CELLS + 1, count))

        def piece(some: Ints) -> BaselineTerms:
            shift = self._shift(ones[some])
            return BaselineTerms(values[some], variance[some], shares[some], partial(influence, some), shift)

        return BaselineTerms(
            values,
            variance,
            shares,
            lambda: np.concatenate(list(map(influence, chunks)), axis=1),
            self._shift(ones),
            lambda: map(piece, chunks),
        )

    def log_hazard_combinations(self, weights: Floats, clusters: Ints | None) -> BaselineTerms:
        """(a, G) linear combinations of the log cumulative hazards at the event times, as one group."""
        peaks, (log_hazards,) = self._sums.peaks, self._sums.log_cumulative_hazard()
        in_cumulative = weights * np.exp(-log_hazards - (0 if peaks is None else peaks))
        (derivative,) = self._sets.accumulate(in_cumulative.T[None], peaks, backwards=True)
        return BaselineTerms(
            (weights @ log_hazards)[None],
            ((derivative.T * self._sums.squares()[0]) @ derivative)[None],
            (derivative.T @ self._moments[1])[None],
            lambda: cluster_sums(self._hazard_influence(derivative), clusters)[:, None],
            self._shift(weights.sum(axis=1)[None]),
        )

    def _shift(self, changes: Floats) -> Floats | None:
        """See `BaselineTerms.shift`. The baseline hazards of strata share no intercept."""
        return changes[..., None] if self._outcome.strata is None else None

    def _hazard_influence(self, derivative: Floats) -> Floats:
        """(n, a): how far each row moves what has these (G, a) derivatives in each time's hazard, at known slopes."""
        sums = self._sums
        plain, mixed, _ = (part.T for part in sums.squares())
        changes = -sums.exposure((derivative * plain)[None], (derivative * mixed)[None])[0]
        per_event = derivative * (sums.hazard()[0] / sums.ties.events).T
        changes[self.rows] += self._events[self.rows, None] * per_event[self.time_index]
        return changes
