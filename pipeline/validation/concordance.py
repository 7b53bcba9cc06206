"""The concordance index's counts, for a block of predictions, in O(n log n). Tied predictions count half."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from pipeline.models.arrays import Floats, Ints, row_dot
from pipeline.models.segments import Segments

# Predictions this close differ only by rounding.
TIE = 1e-11


@dataclass(frozen=True)
class Ranking:
    """Which pairs of rows can be compared: a leading row, and any of a later rank in its stratum.

    A pair is concordant if the leading row has the higher prediction.
    """

    ranks: Segments
    """They run on from one stratum to the next."""
    leads: Floats | None = None
    """(K,): 1 for the ranks whose rows can lead; None if all can."""
    strata: Ints | None = None
    """(K,): each rank's stratum."""

    @classmethod
    def of_values(cls, y: Floats) -> "Ranking":
        """A higher value should have a higher prediction."""
        values, ranks = np.unique(-y, return_inverse=True)
        return cls(Segments(ranks, len(values)))

    @classmethod
    def of_events(cls, y: Floats) -> "Ranking":
        return cls(Segments((y == 0).astype(np.intp), 2))

    @classmethod
    def of_times(cls, time: Floats, status: Floats, strata: Ints | None) -> "Ranking":
        """An earlier event should have a higher prediction. A row censored at an event's time outlived it."""
        times, when = np.unique(time, return_inverse=True)
        keys = 2 * (when if strata is None else strata * len(times) + when) + (status == 0)
        keys, places = np.unique(keys, return_inverse=True)
        stratum, events = keys // (2 * len(times)), keys % 2 == 0
        # Censored rows with no event between them can share a rank.
        fresh = np.append(True, events[1:] | events[:-1] | (np.diff(stratum) > 0))
        ranks = Segments((fresh.cumsum() - 1)[places], int(fresh.sum()))
        return cls(ranks, events[fresh].astype(float), None if strata is None else stratum[fresh])

    @cached_property
    def _labels(self) -> Ints:
        """The ranks in as few bytes as hold them, which NumPy sorts by radix."""
        return self.ranks.labels.astype(np.min_scalar_type(self.ranks.count))

    def count(self, scores: Floats, weightings: Sequence[Floats]) -> list[tuple[Floats, Floats]]:
        """For each (B, n) weighting of the rows: the concordant pairs, and all comparable pairs."""
        order, runs = self._sort(scores)
        labels, shift = self._labels.take(order), np.arange(len(order))[:, None] * order.shape[1]
        weights = [w.take(order if len(w) == 1 else order + shift) for w in weightings]
        totals = [self.ranks.sums(w) for w in weightings]
        leads = None if self.leads is None else self.leads.astype(bool).take(labels)
        found = [np.zeros(len(order)) if runs is None else _tied(w, leads, labels, runs) / 2 for w in weights]
        # A pair is counted at the highest bit in which its ranks differ. By then the rows are grouped by
        # the bits above, and each group is still in order of prediction.
        for bit in reversed(range((self.ranks.count - 1).bit_length())):
            late = (labels & (1 << bit)).astype(bool)
            early = ~late if leads is None else leads & ~late
            for concordant, weight, total in zip(found, weights, totals, strict=True):
                passed = weight * late
                concordant += row_dot(weight * early, passed.cumsum(axis=1, out=passed))
                concordant -= self._across_groups(total, bit)
            if bit:
                moved = np.argsort(labels >> bit, axis=1, kind="stable") + shift
                labels, weights = labels.take(moved), [weight.take(moved) for weight in weights]
                leads = None if leads is None else leads.take(moved)
        pairs = (np.broadcast_to(self._pairs(total), len(order)) for total in totals)
        return list(zip(found, pairs, strict=True))

    def _sort(self, scores: Floats) -> tuple[Ints, Ints | None]:
        """The rows by stratum, score and rank; and if any scores tie, each place's run of tied scores."""
        order = np.argsort(scores, axis=1)
        shift = np.arange(len(order))[:, None] * order.shape[1]
        if self.strata is not None:
            strata = self.strata.astype(np.min_scalar_type(self.strata[-1]))[self.ranks.labels]
            order = order.take(np.argsort(strata.take(order), axis=1, kind="stable") + shift)
        ordered = scores.take(order + shift)
        rises = ordered[:, 1:] - ordered[:, :-1] > TIE
        if self.strata is not None:
            rises |= np.diff(np.sort(strata)) > 0
        if rises.all():
            return order, None
        runs = np.pad(rises, ((0, 0), (1, 0))).cumsum(axis=1)
        keys = runs * self.ranks.count + self.ranks.labels.take(order)
        keys = keys.astype(np.min_scalar_type(keys.max()))
        return order.take(np.argsort(keys, axis=1, kind="stable") + shift), runs

    def _leading(self, totals: Floats) -> Floats:
        return totals if self.leads is None else totals * self.leads

    def _across_groups(self, totals: Floats, bit: int) -> Floats:
        """What a running sum over all rows counts of pairs that are in different groups."""
        halves = np.arange(0, self.ranks.count, 1 << bit)
        early = np.add.reduceat(self._leading(totals), halves, axis=1)[:, 2::2]
        late = np.add.reduceat(totals, halves, axis=1)[:, 1::2].cumsum(axis=1)
        return row_dot(early, late[:, : early.shape[1]])

    def _pairs(self, totals: Floats) -> Floats:
        through = totals.cumsum(axis=1)
        last = [-1] if self.strata is None else np.searchsorted(self.strata, self.strata, side="right") - 1
        return row_dot(self._leading(totals), through[:, last] - through)


def _tied(weights: Floats, leads: Floats | None, labels: Ints, runs: Ints) -> Floats:
    """(B,): the comparable pairs within runs of tied scores, each of which is in order of rank."""
    run_ends = np.diff(runs, axis=1, append=-1) != 0
    ends = np.flatnonzero(run_ends | (labels != np.roll(labels, -1, axis=1)))
    sums = np.add.reduceat(weights.ravel(), np.append(0, ends[:-1] + 1))
    through, closes = sums.cumsum(), run_ends.ravel()[ends]
    later = through[closes][closes.cumsum() - closes] - through
    leading = sums if leads is None else sums * leads.ravel()[ends]
    return np.bincount(ends // weights.shape[1], leading * later, len(weights))
