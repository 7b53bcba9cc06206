"""The concordance index's counts, for a block of predictions, in O(n log n). Tied predictions count half."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from pipeline.models.arrays import Floats, Ints, row_dot
from pipeline.models.risk_sets import RiskSets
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
    leads: Ints | None = None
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
    def of_risk_sets(cls, sets: RiskSets) -> "Ranking":
        """An earlier event should have a higher prediction. A row censored at an event's time outlived it."""
        if sets.entries is not None:
            raise NotImplementedError("Entry times are not supported in the concordance index.")
        times = np.arange(sets.count)
        # Rank 0 is for the rows that leave before any event. Then each time has its events, and its censored.
        ranks = np.concatenate([2 * times + 2, [0], 2 * times + 1])[sets.cells.labels]
        strata = np.append(0, np.repeat(sets.stratum, 2)) if len(np.unique(sets.stratum)) > 1 else None
        return cls(Segments(ranks, sets.cells.count), np.arange(sets.cells.count) % 2, strata)

    def count(self, scores: Floats, weightings: Sequence[Floats]) -> list[tuple[Floats, Floats]]:
        """For each (B, n) weighting of the rows: the concordant pairs, and all comparable pairs."""
        defined = np.isfinite(scores.sum(axis=1))
        order, runs = self._sort(scores if defined.all() else np.where(defined[:, None], scores, 0))
        labels, shift = self._by_rank[1].take(order), _row_starts(order)
        order = self._by_rank[0].take(order)
        weights = [w.take(order if len(w) == 1 else order + shift) for w in map(_whole, weightings)]
        totals = [self.ranks.sums(w) for w in weightings]
        counts = []
        for ordered, total, weight in zip(self._out_of_order(labels, weights), totals, weights, strict=True):
            # Rows in order of rank have no concordant pair, so what is counted there is the excess.
            (excess,) = self._out_of_order(np.tile(self._labels, (len(total), 1)), [total])
            tied = 0 if runs is None else _tied(weight, labels, runs)
            concordant = np.where(defined, ordered - excess + tied / 2, np.nan)
            counts.append((concordant, np.broadcast_to(self._pairs(total), len(order))))
        return counts

    @cached_property
    def _labels(self) -> Ints:
        """(K,): twice each rank, plus 1 if it can lead, in as few bytes as hold them."""
        labels = 2 * np.arange(self.ranks.count) + (1 if self.leads is None else self.leads)
        return labels.astype(np.min_scalar_type(2 * self.ranks.count))

    @cached_property
    def _by_rank(self) -> tuple[Ints, Ints]:
        """The rows in order of rank, and their labels."""
        labels = self._labels[self.ranks.labels]
        rows = np.argsort(labels, kind="stable")
        return rows, labels[rows]

    def _sort(self, scores: Floats) -> tuple[Ints, Ints | None]:
        """Places in `_by_rank`, by stratum, score and rank; and if any scores tie, each one's run of ties.

        Integers that hold a score in their high bits and its place in the low sort twice as fast as an argsort.
        """
        rows, labels = self._by_rank
        bits, places = len(rows).bit_length(), (1 << len(rows).bit_length()) - 1
        reach = np.maximum(scores.max(axis=1), -scores.min(axis=1))[:, None]
        keys = (scores.take(rows, axis=1) * (1 / np.maximum(TIE, reach / 2.0 ** (61 - bits)))).astype(np.int64)
        keys <<= bits
        keys |= np.arange(len(rows))
        keys.sort(axis=1)
        rises = np.zeros(len(rows) - 1, bool)
        if self.strata is not None:
            strata = self.strata.astype(np.min_scalar_type(self.strata[-1]))[labels >> 1]
            keys = keys.take(np.argsort(strata.take(keys & places), axis=1, kind="stable") + _row_starts(keys))
            rises = np.diff(strata) > 0
        order = keys & places
        keys >>= bits
        rises = rises | (keys[:, 1:] - keys[:, :-1] > 1)
        if rises.all():
            return order, None
        runs = np.pad(rises, ((0, 0), (1, 0))).cumsum(axis=1)
        return np.sort(runs << bits | order, axis=1) & places, runs

    def _out_of_order(self, labels: Ints, weights: list[Floats]) -> list[Floats]:
        """For each (B, n) weighting: the pairs in which a later rank comes before a leading row, and an excess.

        A pair is counted at the highest bit in which its ranks differ. The rows are by then grouped by the bits
        above, each group in its first order. Pairs across groups make the excess, which no order changes.
        """
        size, counts = len(labels), [np.zeros(len(labels)) for _ in weights]
        for bit in range((self.ranks.count - 1).bit_length(), 0, -1):
            is_late = labels & (1 << bit) != 0
            early, late = (np.flatnonzero(part).reshape(size, -1) for part in (~is_late, is_late))
            # Where each early row's count of the late rows before it is, among their running sums.
            before = early - np.arange(early.size).reshape(size, -1) + np.arange(size)[:, None]
            first = labels.take(early)
            running = np.zeros((size, late.shape[1] + 1), np.result_type(*weights))
            halves = [(weight.take(early), weight.take(late)) for weight in weights]
            for total, (leading, passed) in zip(counts, halves, strict=True):
                passed.cumsum(axis=1, out=running[:, 1:])
                total += row_dot(leading if self.leads is None else leading * (first & 1), running.take(before))
            if bit > 1:
                labels, weights = np.hstack([first, labels.take(late)]), list(map(np.hstack, halves))
        return counts

    def _pairs(self, totals: Floats) -> Floats:
        through = totals.cumsum(axis=1)
        last = [-1] if self.strata is None else np.searchsorted(self.strata, self.strata, side="right") - 1
        return row_dot(totals * (self._labels & 1), through[:, last] - through)


def _row_starts(block: Ints) -> Ints:
    return np.arange(len(block))[:, None] * block.shape[1]


def _whole(weights: Floats) -> Floats:
    """As integers if they are, since those add up several times faster."""
    whole = weights.astype(np.int64)
    return whole if (whole == weights).all() else weights


def _tied(weights: Floats, labels: Ints, runs: Ints) -> Floats:
    """(B,): the comparable pairs within runs of tied scores, each of which is in order of rank."""
    run_ends = np.diff(runs, axis=1, append=-1) != 0
    ends = np.flatnonzero(run_ends | (labels != np.roll(labels, -1, axis=1)))
    through, closes = weights.cumsum()[ends], run_ends.ravel()[ends]
    later = through[closes][closes.cumsum() - closes] - through
    leading = np.diff(through, prepend=0) * (labels.ravel()[ends] & 1)
    return np.bincount(ends // weights.shape[1], leading * later, len(weights))
