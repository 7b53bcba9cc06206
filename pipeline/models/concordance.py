"""The concordance index's counts, for a block of predictions, in O(n log n). Tied predictions count half."""

from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property

import numpy as np

from pipeline.frozen import frozen
from pipeline.models.arrays import Floats, Ints, row_dot
from pipeline.models.segments import Segments
from pipeline.models.survival.risk_sets import RiskSets

# Predictions this close differ only by rounding.
TIE = 1e-11
# Groups of rows with the same outcomes have the same prediction, but the solver can leave them 1e-8 apart. So among
# predictions that have ties, the tolerance is this over the number of distinct ones: no run of ties can be longer.
_SOLVER_TIE = 1e-6


@frozen
class Ranking:
    """Which pairs of items can be compared: a leading item, and any of a later rank in its stratum.

    A pair is concordant if the leading item has the higher prediction. The m items are the rows, unless `places`
    says otherwise. Counts are given for each of L ways to weight the pairs.
    """

    ranks: Segments
    """They run on from one stratum to the next."""
    leads: Floats | None = None
    """(K, L): the weight of a pair that an item of each rank leads, which is 0 if it cannot. None if all weigh 1."""
    strata: Ints | None = None
    """(K,): each rank's stratum."""
    places: Ints | None = None
    """(m,): each item's place among the predictions."""
    factors: Floats | None = None
    """(m,): each item's weight, as a multiple of its row's."""
    predictions_per_row: int = 1

    @classmethod
    def of_values(cls, y: Floats) -> "Ranking":
        """A higher value should have a higher prediction."""
        values, ranks = np.unique(-y, return_inverse=True)
        return cls(Segments(ranks, len(values)))

    @classmethod
    def of_events(cls, y: Floats, weights: Floats | None = None) -> "Ranking":
        """With `weights`, a pair weighs the product of its rows'."""
        if weights is None:
            return cls(Segments((y == 0).astype(np.intp), 2))
        rows = np.flatnonzero(weights)
        return replace(cls.of_events(y[rows]), places=rows, factors=weights[rows])

    @classmethod
    def of_risk_sets(cls, sets: RiskSets, time_weights: Floats | None = None) -> "Ranking":
        """An event should have a higher prediction than the others at risk. A row censored at its time outlived it.

        `time_weights` are (G, L): the weights of the pairs at each event time.
        """
        times = np.arange(sets.count)
        # Rank 0 is for the rows that leave before any event. Then each time has its events, and its censored.
        rank_of_cell = np.concatenate([2 * times + 2, [0], 2 * times + 1])
        ranks, places, factors = rank_of_cell[sets.cells.labels], None, None
        if sets.entries is not None:
            # A copy of weight −1, censored at a row's entry, takes the row out of the risk sets until then.
            late = np.flatnonzero(sets.entries.labels < sets.count)
            places = np.append(np.arange(len(ranks)), late)
            factors = np.repeat([1, -1], [len(ranks), len(late)])
            ranks = np.append(ranks, rank_of_cell[sets.entries.labels[late]])
        strata = np.append(0, np.repeat(sets.stratum, 2)) if len(np.unique(sets.stratum)) > 1 else None
        leads = np.zeros((sets.cells.count, 1 if time_weights is None else time_weights.shape[1]))
        leads[1::2] = 1 if time_weights is None else time_weights
        return cls(Segments(ranks, sets.cells.count), leads, strata, places, factors)

    def within(self, groups: Ints) -> "Ranking":
        """Only the pairs whose rows are in the same one of the (n,) groups."""
        places = np.arange(len(self.ranks.labels)) if self.places is None else self.places
        cells = groups[places // self.predictions_per_row].astype(np.int64) * self.ranks.count + self.ranks.labels
        cells, labels = np.unique(cells, return_inverse=True)
        group, rank = np.divmod(cells, self.ranks.count)
        strata = group if self.strata is None else group * (self.strata[-1] + 1) + self.strata[rank]
        leads = None if self.leads is None else self.leads[rank]
        return replace(self, ranks=Segments(labels, len(cells)), leads=leads, strata=strata)

    def count(self, scores: Floats, weightings: Sequence[Floats]) -> list[tuple[Floats, Floats]]:
        """For each (B, n) weighting of the rows: the concordant pairs, and all comparable pairs, as (B, L)."""
        defined = np.isfinite(scores.sum(axis=1, keepdims=True))
        order, runs = self._sort(scores if defined.all() else np.where(defined, scores, 0))
        labels, shifted, counts = self._labels.take(order), order + _row_starts(order), []
        by_rank = [self._item_weights(_whole(weights)) for weights in weightings]
        weights = [w.take(order if len(w) == 1 else shifted) for w in by_rank]
        for ordered, weight, unsorted in zip(self._out_of_order(labels, weights), weights, by_rank, strict=True):
            total = self._rank_totals(unsorted)
            tied = 0 if runs is None else self._tied(weight, labels, runs)
            concordant = np.where(defined, ordered - self._excess(total) + tied / 2, np.nan)
            pairs = total * self._later(total) @ self._lead_weights
            counts.append((concordant, np.broadcast_to(pairs, concordant.shape)))
        return counts

    def by_row(self, scores: Floats, weights: Floats) -> tuple[Floats, Floats]:
        """For one member: the (n, L) derivatives of `count`'s two counts in each row's weight."""
        (order,), runs = self._sort(scores[None])
        (weight,), labels = self._item_weights(weights[None]), self._labels.astype(np.intp)
        leads, orders = self._lead_weights[labels].T, [order]
        if runs is not None:
            # Tied pairs are all discordant in the first order, and all concordant in the second.
            orders.append(order[np.lexsort((-labels[order], runs[0]))])
        concordant = np.zeros(leads.shape)
        for forwards in orders:
            backwards = forwards[::-1]
            concordant[:, forwards] += leads[:, forwards] * _greater_before(labels[forwards], weight[None, forwards])
            concordant[:, backwards] += _greater_before(
                self.ranks.count - 1 - labels[backwards], (leads * weight)[:, backwards]
            )
        totals = self._rank_totals(weight[None])
        led = totals * self._lead_weights.T
        earlier = self._later(led)[:, self._first_of_stratum] + led[:, self._first_of_stratum] - self._later(led) - led
        pairs = leads * self._later(totals)[:, labels] + earlier[:, labels]

        def by_row(values: Floats) -> Floats:
            values = values if self.factors is None else values * self.factors[self._by_rank]
            return Segments(self._places // self.predictions_per_row, len(weights)).sums(values).T

        return by_row(concordant / len(orders)), by_row(pairs)

    # From here on, the items are in order of rank.

    @cached_property
    def _by_rank(self) -> Ints:
        return np.argsort(self.ranks.labels.astype(np.min_scalar_type(self.ranks.count)), kind="stable")

    @cached_property
    def _labels(self) -> Ints:
        """(m,): each item's rank, in as few bytes as hold it."""
        return self.ranks.labels[self._by_rank].astype(np.min_scalar_type(self.ranks.count))

    @cached_property
    def _places(self) -> Ints:
        return self._by_rank if self.places is None else self.places[self._by_rank]

    @cached_property
    def _lead_weights(self) -> Floats:
        return np.ones((self.ranks.count, 1)) if self.leads is None else self.leads

    @cached_property
    def _first_of_stratum(self) -> Ints:
        return np.zeros(1, np.intp) if self.strata is None else np.searchsorted(self.strata, self.strata)

    @cached_property
    def _rank_starts(self) -> tuple[Ints, Ints]:
        """The ranks that have items, and where each begins."""
        return np.unique(self._labels, return_index=True)

    def _item_weights(self, weights: Floats) -> Floats:
        items = weights.take(self._places // self.predictions_per_row, axis=1)
        return items if self.factors is None else items * self.factors[self._by_rank]

    def _rank_totals(self, weights: Floats) -> Floats:
        totals, (ranks, starts) = np.zeros((len(weights), self.ranks.count), weights.dtype), self._rank_starts
        totals[:, ranks] = np.add.reduceat(weights, starts, axis=1)
        return totals

    def _later(self, totals: Floats) -> Floats:
        """(B, K): the total of the later ranks in each rank's stratum."""
        through = totals.cumsum(axis=1)
        last = [-1] if self.strata is None else np.searchsorted(self.strata, self.strata, side="right") - 1
        return through[:, last] - through

    def _sort(self, scores: Floats) -> tuple[Ints, Ints | None]:
        """The items by stratum, score and rank; and if any scores tie, each one's run of ties.

        Integers that hold a score in their high bits and its place in the low sort twice as fast as an argsort.
        """
        size = len(self._places)
        bits, places = size.bit_length(), (1 << size.bit_length()) - 1
        reach = np.maximum(scores.max(axis=1), -scores.min(axis=1))[:, None]
        unit = np.maximum(TIE, reach / 2.0 ** (61 - bits))
        keys = (scores.take(self._places, axis=1) * (1 / unit)).astype(np.int64)
        keys <<= bits
        keys |= np.arange(size)
        keys.sort(axis=1)
        new_stratum = np.zeros(max(size - 1, 0), bool)
        if self.strata is not None:
            strata = self.strata.astype(np.min_scalar_type(self.strata[-1]))[self._labels]
            keys = keys.take(np.argsort(strata.take(keys & places), axis=1, kind="stable") + _row_starts(keys))
            new_stratum = np.diff(strata) > 0
        order = keys & places
        keys >>= bits
        gaps = keys[:, 1:] - keys[:, :-1]
        rises = new_stratum | (gaps > 1)
        if rises.all():
            return order, None
        distinct = np.count_nonzero(rises, axis=1, keepdims=True) + 1
        rises &= new_stratum | (gaps > np.where(distinct < size, _SOLVER_TIE / distinct / unit, 0).astype(np.int64))
        runs = np.pad(rises, ((0, 0), (1, 0))).cumsum(axis=1)
        return np.sort(runs << bits | order, axis=1) & places, runs

    def _out_of_order(self, labels: Ints, weights: list[Floats]) -> list[Floats]:
        """For each (B, m) weighting: the pairs in which a later rank comes before a leading item, and an excess.

        A pair is counted at the highest bit in which its ranks differ. The items are by then grouped by the bits
        above, each group in its first order. Pairs across groups make the excess, which no order changes.
        """
        size, items = labels.shape
        counts = [np.zeros((size, self._lead_weights.shape[1])) for _ in weights]
        # Where every item weighs 1, its place is enough to count those before it.
        moving = {index: weight for index, weight in enumerate(weights) if (weight != 1).any()}
        for bit in reversed(range((self.ranks.count - 1).bit_length())):
            is_late = labels & (1 << bit) != 0
            early, late = (np.flatnonzero(part).reshape(size, -1) for part in (~is_late, is_late))
            order, half = np.hstack([early, late]), early.shape[1]
            labels, moving = labels.take(order), {index: weight.take(order) for index, weight in moving.items()}
            leads = None if self.leads is None else self.leads.take(labels[:, :half], axis=0)
            late_before = early - np.arange(half)
            late_before -= np.arange(size)[:, None] * items
            for index, total in enumerate(counts):
                pairs = late_before
                if (weight := moving.get(index)) is not None:
                    running = np.zeros((size, items - half + 1), weight.dtype)
                    weight[:, half:].cumsum(axis=1, out=running[:, 1:])
                    pairs = running.take(late_before + _row_starts(running))
                    pairs *= weight[:, :half]
                total += pairs.sum(axis=1)[:, None] if leads is None else (pairs.astype(float)[:, None] @ leads)[:, 0]
        return counts

    def _excess(self, totals: Floats) -> Floats:
        """(B, L): the pairs across groups that `_out_of_order` counts, from each rank's (B, K) total weight."""
        # With their bits reversed, the groups' early halves all come first, and in the order that it gives them.
        bits, excess = (self.ranks.count - 1).bit_length(), np.zeros((len(totals), self._lead_weights.shape[1]))
        order = np.arange(2**bits).reshape([2] * bits).T.ravel()
        passed, led = np.zeros((len(totals), 2**bits), totals.dtype), np.zeros((*excess.shape, 2**bits))
        passed[:, order[: self.ranks.count]] = totals
        led[..., order[: self.ranks.count]] = totals[:, None] * self._lead_weights.T
        for bit in reversed(range(bits)):
            half = 2**bit
            excess += row_dot(led[..., 1:half], passed[:, None, half:-1].cumsum(axis=2))
            passed, led = passed[:, :half] + passed[:, half:], led[..., :half] + led[..., half:]
        return excess

    def _tied(self, weights: Floats, labels: Ints, runs: Ints) -> Floats:
        """(B, L): the comparable pairs within runs of tied scores, each of which is in order of rank."""
        run_ends = np.diff(runs, axis=1, append=-1) != 0
        ends = np.flatnonzero(run_ends | (labels != np.roll(labels, -1, axis=1)))
        # Each member's sums start afresh, so that no member's rounding reaches another.
        through, closes = weights.cumsum(axis=1).ravel()[ends], run_ends.ravel()[ends]
        members = ends // weights.shape[1]
        later = through[closes][closes.cumsum() - closes] - through
        leading = np.where(np.diff(members, prepend=-1) > 0, through, np.diff(through, prepend=0))
        pairs = leading * later * self._lead_weights[labels.ravel()[ends]].T
        return np.column_stack([np.bincount(members, weighted, len(weights)) for weighted in pairs])


def _row_starts(block: Ints) -> Ints:
    return np.arange(len(block))[:, None] * block.shape[1]


def _whole(weights: Floats) -> Floats:
    """As integers if they are, since those add up several times faster."""
    whole = weights.astype(np.int64)
    return whole if (whole == weights).all() else weights


def _greater_before(ranks: Ints, weights: Floats) -> Floats:
    """(L, m): for each item, the (L, m) weights of the items before it that have a greater rank."""
    totals: Floats = np.zeros(weights.shape)
    items: Ints = np.arange(len(ranks))
    for bit in reversed(range(int(ranks.max(initial=0)).bit_length())):
        # As in `Ranking._out_of_order`, the items are grouped by the bits above this one.
        greater, starts = ranks & (1 << bit) != 0, np.flatnonzero(np.diff(ranks >> (bit + 1), prepend=-1))
        passed = np.pad((weights * greater).cumsum(axis=1), ((0, 0), (1, 0)))
        totals += (passed[:, :-1] - passed[:, starts].repeat(np.diff(starts, append=len(ranks)), axis=1)) * ~greater
        order = np.argsort(greater, kind="stable")
        ranks, items, weights, totals = ranks[order], items[order], weights.take(order, 1), totals.take(order, 1)
    unsorted = np.empty_like(totals)
    unsorted[:, items] = totals
    return unsorted
