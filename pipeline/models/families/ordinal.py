"""Proportional odds: P(y ≥ j) = expit(αⱼ + eta), for the levels j = 1, …, k above the lowest.

With a = α_y + eta and b = α_{y+1} + eta, a row's probability is expit(a) · expit(−b) · (1 − exp(b − a)).
That keeps its digits however narrow a level is, and its last factor depends on the intercepts alone.
"""

from functools import cached_property

import numpy as np

from pipeline.models.arrays import Bools, Floats, Ints, row_dot
from pipeline.models.columns import Columns
from pipeline.models.families.binomial import expit
from pipeline.models.family import Family, Likelihood, Point, Target
from pipeline.models.information import Information
from pipeline.models.segments import Segments
from pipeline.models.tridiagonal import TridiagonalBlock

MAX_TRACKED = 300
# With more levels than this, numeric ones also have their mean predicted.
_MANY_LEVELS = 10
_MAX_EXPONENT = 350


def _along(values: Floats, places: Ints) -> Floats:
    return np.take_along_axis(values, places.reshape(*places.shape, *[1] * (values.ndim - 2)), axis=1)


def _padded(values: Floats, before: float, after: float) -> Floats:
    size = len(values)
    return np.hstack([np.full((size, 1), before), values, np.full((size, 1), after)])


class _Cumulative(Likelihood):
    """A member has an intercept for each level that it holds, but its lowest. The others take no part."""

    exact_hessian = True

    def __init__(self, levels: Segments, counts: Floats) -> None:
        self.levels, self.counts = levels, counts
        self.sizes = levels.sums(counts)
        numbers, self.held = np.arange(levels.count), self.sizes > 0
        self.complete = self.held.all()
        below = np.maximum.accumulate(np.where(self.held, numbers, -1), axis=1)[:, :-1]
        self.active = self.held[:, 1:] & (below >= 0)
        self.previous = np.maximum(below, 0)
        """(B, k): the nearest level that the member holds under each intercept's."""
        reached = np.minimum.accumulate(np.where(self.held, numbers, levels.count)[:, ::-1], axis=1)[:, ::-1]
        self.next = np.hstack([reached[:, 1:], np.full((len(counts), 1), levels.count)])
        """(B, k + 1): the nearest level that the member holds over each level, or k + 1."""
        self.lowest = below < 0

    def start(self) -> Floats:
        under = self.sizes.cumsum(axis=1)
        return np.where(self.active, np.log((under[:, -1:] - under[:, :-1]) / under[:, :-1]), 0)

    def varies(self) -> Bools:
        return self.held.sum(axis=1) > 1

    def settle(self, ancillary: Floats) -> Floats:
        """Absent levels get intercepts between their neighbours', so that the fit can start a fit to other rows."""
        if self.complete:
            return ancillary
        ancillary, numbers = ancillary.copy(), np.arange(1, self.levels.count)
        even = np.log(numbers / numbers[::-1])
        for row, active in zip(ancillary, np.broadcast_to(self.active, ancillary.shape), strict=True):
            if active.any():
                row[:] = np.interp(even, even[active], (row + even)[active]) - even
        return ancillary

    def exact(self, ancillary: Floats) -> Floats:
        """The intercepts that give absent levels no probability, which is their maximum likelihood."""
        return np.where(self.lowest, np.inf, _along(_padded(ancillary, np.inf, -np.inf), self.next[:, :-1]))

    def _by_intercept(self, as_upper: Floats, as_lower: Floats) -> Floats:
        """From (B, k + 1, …) sums by level: an intercept bounds its own level, and the one under it."""
        return as_upper[:, 1:] + (as_lower[:, :-1] if self.complete else _along(as_lower, self.previous))

    def at(self, ancillary: Floats, eta: Floats, columns: Columns) -> Point:
        levels, counts = self.levels, self.counts
        cuts = _padded(ancillary if self.complete else self.exact(ancillary), np.inf, -np.inf)
        upper, lower = cuts[:, :-1], cuts[:, 1:]
        gap = np.where(self.held, upper - lower, np.inf)
        # The odds of falling under, and over, the level that was observed.
        under, over = (-upper).take(levels.labels, axis=1) - eta[:, 0], lower.take(levels.labels, axis=1) + eta[:, 0]
        for odds in (under, over):
            np.exp(np.clip(odds, -2 * _MAX_EXPONENT, _MAX_EXPONENT, out=odds), out=odds)
        not_under, not_over = under + 1, over + 1
        value = row_dot(self.sizes, np.log(-np.expm1(-gap))) - row_dot(counts, np.log(not_under * not_over))
        under, over = counts * (under / not_under), counts * (over / not_over)
        narrowness = 1 / np.expm1(gap)
        push = self.sizes * narrowness
        gradient = self._by_intercept(levels.sums(under) + push, -levels.sums(over) - push)

        def information(columns: Columns) -> Information:
            first, second = under / not_under, over / not_over
            weight = self._by_intercept(levels.sums(first), levels.sums(second))
            block = TridiagonalBlock(weight, (push * (1 + narrowness))[:, 1:], self.active)
            cross = self._by_intercept(columns.segment_sums(first, levels), columns.segment_sums(second, levels))
            if not self.complete:
                cross *= self.active[..., None]
            return Information(block, cross, columns.gram(first + second))

        return Point(value, (under - over)[:, None], np.where(self.active, gradient, 0), information)


class Ordinal(Family):
    title = "proportional odds regression"
    ratio = "odds ratio"
    additive = False

    @cached_property
    def _levels(self) -> Segments:
        return Segments(self.outcome.y.astype(np.intp), len(self.outcome.levels))

    def on(self, counts: Floats) -> _Cumulative:
        return _Cumulative(self._levels, counts)

    @cached_property
    def ancillary_names(self) -> tuple[str, ...]:
        return tuple(f">={level}" for level in self.outcome.levels[1:])

    @cached_property
    def cuts(self) -> Ints:
        """The intercepts at which predictions are checked: all of up to three, or those nearest the quartiles."""
        count, known = len(self.outcome.levels), self.outcome.y[self.outcome.y >= 0].astype(np.intp)
        if count <= 4:
            return np.arange(count - 1)
        sizes = np.bincount(known, minlength=count) if len(known) else np.ones(count)
        under = sizes.cumsum()[:-1] / sizes.sum()
        return np.unique([np.abs(under - share).argmin() for share in (0.25, 0.5, 0.75)])

    @property
    def tracked(self) -> Ints:
        return self.cuts if len(self.ancillary_names) > MAX_TRACKED else np.arange(len(self.ancillary_names))

    @cached_property
    def targets(self) -> tuple[Target, ...]:
        y = self.outcome.y
        return tuple(Target(self.ancillary_names[cut], (y > cut).astype(float), "probability") for cut in self.cuts)

    def baseline(self, ancillary: Floats, eta: Floats, counts: Floats) -> Floats:
        return self.on(counts).exact(ancillary)

    def linear_predictor(self, baseline: Floats, eta: Floats) -> Floats:
        return eta

    def expected(self, baseline: Floats, eta: Floats) -> Floats:
        return expit(baseline[:, self.cuts, None] + eta)

    def predict(self, baseline: Floats, eta: Floats) -> dict[str, Floats]:
        """Each level's probability, and the mean of many numeric levels. Hundreds of them have only the mean."""
        levels, found = self.outcome.levels, {}
        if len(levels) > _MANY_LEVELS and (values := _as_numbers(levels)) is not None:
            steps = (rise * expit(baseline[:, cut, None] + eta[:, 0]) for cut, rise in enumerate(np.diff(values)))
            found["predicted"] = sum(steps, values[0])
        if not found or len(self.ancillary_names) <= MAX_TRACKED:
            reached = expit(_padded(baseline, np.inf, -np.inf)[..., None] + eta)
            found |= {f"p_{level}": reached[:, j] - reached[:, j + 1] for j, level in enumerate(levels)}
        return found

    def parameters(self, slopes: Floats, counts: Floats) -> Floats:
        return slopes + (self._levels.sums(counts) > 0).sum(axis=1) - 1


def _as_numbers(levels: tuple[str, ...]) -> Floats | None:
    try:
        return np.array(levels, float)
    except ValueError:
        return None
