"""The sums over risk sets from which Cox's likelihood, baseline hazard and residuals are all computed.

With d events at one time, Efron's partial likelihood divides by S − (l/d)·T for l = 0, …, d − 1, where S and T
sum weight·exp(eta) over the risk set and over those events. Breslow's divides by S each time. Each of the d terms
has the events' mean weight.
"""

from functools import cached_property

import numpy as np

from pipeline.models.arrays import Floats, row_dot
from pipeline.models.columns import Columns
from pipeline.models.outcome import Outcome
from pipeline.models.survival.risk_sets import RiskSets

MAX_ETA = 300
"""Within this, the square of exp(eta) neither overflows nor underflows."""
# A risk set is a difference where rows enter late. Under this share of what was subtracted, it is mostly rounding.
_CANCELLED = 1e-10
_LEAST_TOTAL = 1e-280


class Ties:
    """The terms of a block's partial likelihoods in one flat list: member by member, time by time."""

    def __init__(self, outcome: Outcome, counts: Floats, size: int) -> None:
        """`counts` has a row for each of the `size` members, or one for all."""
        sets = outcome.risk_sets
        self.shape = size, sets.count
        events = np.broadcast_to(sets.events(counts), self.shape)
        self.events = events
        """(B, G): the events' total weight."""
        if outcome.weights is not None:
            self.events = np.broadcast_to(sets.events(outcome.weighted(counts)), self.shape)
        terms = (np.ceil(events - 1e-9) if outcome.ties == "efron" else events > 0).astype(np.intp).ravel()
        ends = np.append(0, terms.cumsum())
        self.index = np.repeat(np.arange(len(terms)), terms)
        """Each term's member and time, as a flat index."""
        self.fraction = (np.arange(len(self.index)) - ends.take(self.index)) / terms.take(self.index)
        """Efron's l/d."""
        self._member_starts = ends[np.arange(size + 1) * sets.count]
        self._weight = self.events / np.maximum(terms, 1).reshape(self.shape)

    def denominators(self, at_risk: Floats, tied: Floats) -> Floats:
        """For each term, from the (B, G) sums S and T."""
        withheld, denominators = tied.take(self.index), at_risk.take(self.index)
        withheld *= self.fraction
        denominators -= withheld
        return denominators

    def by_time(self, values: Floats) -> Floats:
        """(B, G): the weighted sum of a value for each term."""
        sums = np.zeros(self._weight.size)
        np.add.at(sums, self.index, values)
        return sums.reshape(self.shape) * self._weight

    def by_member(self, values: Floats) -> Floats:
        """(B,): the same over all times."""
        sums, held = np.zeros(self.shape[0]), np.diff(self._member_starts) > 0
        sums[held] = np.add.reduceat(values * self._term_weights, self._member_starts[:-1][held])
        return sums

    @cached_property
    def _term_weights(self) -> Floats:
        return self._weight.take(self.index)


class HazardSums:
    """A block's risk sets at (B, n) linear predictors.

    Where exp(eta) could overflow, each time's sums are taken relative to the largest eta at risk, its peak.
    Ratios such as the means and the expected events do not depend on that unit.
    """

    def __init__(self, sets: RiskSets, ties: Ties, weights: Floats, eta: Floats) -> None:
        """`weights` are the (B, n) counts times the case weights."""
        self.sets, self.ties, self.peaks = sets, ties, None
        self.reference = np.zeros((max(len(eta), len(weights)), 1))
        """A linear predictor at which hazards do not overflow: zero, unless an extreme value has moved the centre."""
        if np.fmax.reduce(eta, None, initial=0) > MAX_ETA or np.fmin.reduce(eta, None, initial=0) < -MAX_ETA:
            median = np.median(eta, axis=1, keepdims=True)
            self.reference += median - np.clip(median, -MAX_ETA / 3, MAX_ETA / 3)
            self.peaks = self.sets.peaks(eta, weights)
            eta = np.minimum(eta - sets.row_peaks(self.peaks), 0)
        self._eta, self.ratios = eta, weights * np.exp(eta)
        self._totals = self.sets.totals(lambda rows: rows.sums(self.ratios), self.peaks)
        self._denominators = ties.denominators(*self._totals)
        if self.sets.entries is not None:
            waiting = self.sets.accumulate(self.sets.entries.sums(self.ratios)[:, :-1], backwards=True)
            self._denominators[self._denominators <= _CANCELLED * waiting.take(ties.index)] = np.nan

    def loglik(self, events: Floats) -> Floats:
        """(B,), given each row's (B, n) weighted events."""
        return row_dot(events, self._eta) - self.ties.by_member(np.log(self._denominators))

    @cached_property
    def _increments(self) -> Floats:
        return 1 / self._denominators

    @cached_property
    def _withheld(self) -> Floats:
        return self._increments * self.ties.fraction

    def hazard(self) -> tuple[Floats, Floats]:
        """(B, G): the baseline hazard at each time, and the part of it that the tied events are not exposed to."""
        return self.ties.by_time(self._increments), self.ties.by_time(self._withheld)

    def expected_events(self) -> Floats:
        """(B, n): `exposure` to the `hazard`, in one pass over the terms."""
        (at_risk, tied), hazard = self._totals, self.ties.by_time(self._increments)
        # S·hazard − T·withheld is the events' weight. A small T does no harm, as only its own rows meet the quotient.
        return self.exposure(hazard, (at_risk * hazard - self.ties.events) / np.maximum(tied, _LEAST_TOTAL))

    def hazard_at(self, reference: Floats) -> Floats:
        """(B, G): the hazard at each time, for a (B, 1) linear predictor."""
        exponent = reference if self.peaks is None else np.minimum(reference - self.peaks, MAX_ETA)
        return self.ties.by_time(self._increments) * np.exp(exponent)

    def squares(self) -> tuple[Floats, Floats, Floats]:
        """(B, G): Σ weight·(l/d)ʲ / denominator², for j = 0, 1 and 2."""
        first = self._withheld / self._denominators
        by_time = self.ties.by_time
        return by_time(self._increments / self._denominators), by_time(first), by_time(first * self.ties.fraction)

    def column_sums(self, columns: Columns) -> tuple[Floats, Floats]:
        """(B, G, p): S and T with each row's term times its columns."""
        return self.sets.totals(lambda rows: columns.segment_sums(self.ratios, rows), self.peaks)

    def exposure(self, increments: Floats, withheld: Floats) -> Floats:
        """(B, G, …) to (B, n, …): each row's weighted hazard ratio times the increments while it is at risk."""
        sums = self.sets.while_at_risk(increments, withheld, self.peaks)
        sums *= self.ratios.reshape(*self.ratios.shape, *[1] * (sums.ndim - 2))
        return sums

    def mean_squares(self, at_risk: Floats, tied: Floats, time_weights: Floats | None = None) -> Floats:
        """(B, p, p): Σ weight·m·mᵀ over the terms, where m is the columns' mean over a term's risk set.

        It takes the `column_sums`, and overwrites them.
        """
        plain, mixed, squared = self.squares()
        # Completing the square turns the three cross-products into two symmetric ones, which cost half as much.
        ratio = mixed / np.where(plain > 0, plain, 1)
        means = np.subtract(at_risk, ratio[..., None] * tied, out=at_risk)
        means *= np.sqrt(plain)[..., None]

        def cross_product(part: Floats) -> Floats:
            return part.mT @ (part if time_weights is None else part * time_weights[:, None])

        total = cross_product(means)
        if mixed.any():
            tied *= np.sqrt(np.maximum(squared - ratio * mixed, 0))[..., None]
            total += cross_product(tied)
        return total

    def log_cumulative_hazard(self) -> Floats:
        """(B, G): at each time, for a linear predictor of zero. It is −∞ before a member's first event."""
        hazard = self.ties.by_time(self._increments)
        with np.errstate(divide="ignore"):
            if self.peaks is None:
                return np.log(self.sets.accumulate(hazard))
            return self.sets.scan(np.logaddexp, np.log(hazard) - self.peaks)

    def cumulative_hazard(self, reference: Floats) -> Floats:
        """(B, G): at each time, for a (B, 1) linear predictor."""
        if self.peaks is None:
            return self.sets.accumulate(self.ties.by_time(self._increments)) * np.exp(reference)
        return np.exp(np.minimum(self.log_cumulative_hazard() + reference, 2 * MAX_ETA))
