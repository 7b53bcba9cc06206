"""Cox regression: the hazard is a stratum's own baseline times exp(eta).

With d events at one time, Efron's partial likelihood divides by S − (l/d)·D for l = 0, …, d − 1, where S and D
sum exp(eta) over the risk set and over those events. Breslow's divides by S each time.
"""

from functools import cached_property, partial
from itertools import pairwise

import numpy as np

from pipeline.models.arrays import Bools, Floats, row_dot
from pipeline.models.columns import Columns
from pipeline.models.family import Family, Likelihood, Point, Target
from pipeline.models.information import DiagonalBlock, Information
from pipeline.models.risk_sets import RiskSets, censoring_weights

# Within this, the square of a hazard ratio is still a number.
_MAX_ETA = 300


class _Divisors:
    """The partial likelihood's divisors for a block, in one flat list: member by member, time by time."""

    def __init__(self, events: Floats, *, efron: bool) -> None:
        self.shape, deaths = events.shape, events.ravel()
        repeats = np.ceil(deaths - 1e-9).astype(np.intp) if efron else (deaths > 0).astype(np.intp)
        ends = np.append(0, repeats.cumsum())
        self.place = np.repeat(np.arange(len(deaths)), repeats)
        self.share = (np.arange(len(self.place)) - ends[self.place]) / repeats[self.place]
        self.weight = (deaths / np.maximum(repeats, 1))[self.place]
        self.members = [slice(*pair) for pair in pairwise(ends[np.arange(len(events) + 1) * events.shape[1]])]

    def of(self, at_risk: Floats, dying: Floats) -> Floats:
        return at_risk.take(self.place) - self.share * dying.take(self.place)

    def sums(self, weighted: Floats) -> Floats:
        """(B, G): the sum at each time of a value for each divisor, already times its `weight`."""
        return np.bincount(self.place, weighted, self.shape[0] * self.shape[1]).reshape(self.shape)

    def totals(self, values: Floats) -> Floats:
        """(B,): each member's weighted sum."""
        return np.array([self.weight[member] @ values[member] for member in self.members])


class _Partial(Likelihood):
    exact_hessian = True

    def __init__(self, family: "Cox", counts: Floats) -> None:
        self.sets, self.counts, self.efron = family.risk_sets, counts, family.outcome.ties == "efron"
        self.deaths = counts * family.outcome.y
        self.events = self.sets.cells.sums(counts)[:, self.sets.count + 1 :]
        self._divisors: dict[int, _Divisors] = {}

    def start(self) -> Floats:
        return np.zeros((len(self.counts), 0))

    def varies(self) -> Bools:
        return self.events.sum(axis=1) > 0

    def _divide(self, eta: Floats) -> tuple[Floats, _Divisors, Floats]:
        """Each row's counted hazard ratio, the list of divisors, and their values."""
        ratios = self.counts * np.exp(eta)
        if (size := len(ratios)) not in self._divisors:
            self._divisors[size] = _Divisors(np.broadcast_to(self.events, (size, self.sets.count)), efron=self.efron)
        divisors = self._divisors[size]
        return ratios, divisors, divisors.of(*self.sets.split(self.sets.cells.sums(ratios)))

    def cumulative_hazard(self, eta: Floats) -> Floats:
        """(B, G): at each event time, for a row whose eta is zero."""
        _, divisors, values = self._divide(_bounded(eta))
        return self.sets.accumulate(divisors.sums(divisors.weight / values))

    def _value(self, eta: Floats, divisors: _Divisors, values: Floats) -> Floats:
        return row_dot(self.deaths, eta) - divisors.totals(np.log(values))

    def value(self, ancillary: Floats, eta: Floats, columns: Columns) -> Floats:
        eta = _bounded(eta)
        return self._value(eta, *self._divide(eta)[1:])

    def at(self, ancillary: Floats, eta: Floats, columns: Columns) -> Point:
        sets, eta = self.sets, _bounded(eta)
        ratios, divisors, values = self._divide(eta)
        size, inverse = len(ratios), divisors.weight / values
        spared = inverse * divisors.share
        hazard = sets.accumulate(divisors.sums(inverse))
        # Under Efron's rule a row that dies meets only part of its last time's hazard.
        by_cell = np.hstack([hazard, np.zeros((size, 1)), hazard - divisors.sums(spared)])
        expected = by_cell.take(sets.cells.labels, axis=1)
        expected *= ratios

        def information(columns: Columns) -> Information:
            at_risk, dying = sets.split(columns.segment_sums(ratios, sets.cells))
            squared = spared / values
            whole, mixed, part = map(divisors.sums, (inverse / values, squared, squared * divisors.share))
            # Completing the square makes the sum of the risk sets' squared means two symmetric products.
            lean = mixed / np.where(whole > 0, whole, 1)
            means = np.subtract(at_risk, lean[..., None] * dying, out=at_risk)
            means *= np.sqrt(whole)[..., None]
            gram = columns.gram(expected)
            slopes = gram - means.mT @ means
            if mixed.any():
                dying *= np.sqrt(np.maximum(part - lean * mixed, 0))[..., None]
                slopes -= dying.mT @ dying
            cross = np.zeros((len(slopes), 0, columns.width))
            return Information(DiagonalBlock(np.ones((1, 0))), cross, slopes, np.einsum("bjj->bj", gram))

        value = partial(self._value, eta, divisors, values)
        return Point(value, (self.deaths - expected)[:, None], np.zeros((size, 0)), information)


def _bounded(eta: Floats) -> Floats:
    return np.clip(eta[:, 0], -_MAX_ETA, _MAX_ETA)


class Cox(Family):
    title = "Cox regression"
    ratio = "hazard ratio"
    additive = False
    curvature_rate = 2.0
    divergence = "a monotone likelihood"
    remedy = "Merge levels that have no events, use fewer parameters, or add `penalty: {method: ridge}`."

    @cached_property
    def risk_sets(self) -> RiskSets:
        assert self.outcome.time is not None
        return RiskSets(self.outcome.time, self.outcome.y, self.outcome.strata)

    def on(self, counts: Floats) -> _Partial:
        return _Partial(self, counts)

    @property
    def ancillary_names(self) -> tuple[str, ...]:
        return ()

    @property
    def _risk_names(self) -> list[str]:
        return [f"risk_{horizon + 0.0:.15g}" for horizon in self.outcome.horizons]

    @cached_property
    def targets(self) -> tuple[Target, ...]:
        time, status, horizons = self.outcome.time, self.outcome.y, np.array(self.outcome.horizons)
        if time is None:
            return tuple(Target(name, status, "probability") for name in self._risk_names)
        parts = zip(self._risk_names, horizons, censoring_weights(time, status, horizons), strict=True)
        return tuple(Target(name, status * (time <= end), "probability", weights) for name, end, weights in parts)

    def baseline(self, ancillary: Floats, eta: Floats, counts: Floats) -> Floats:
        """The cumulative hazard at each horizon, stratum by stratum, for a row whose eta is zero."""
        if not self.outcome.horizons:
            return np.zeros((len(eta), 0))
        places = self.risk_sets.last_by(np.array(self.outcome.horizons), len(self.outcome.strata_names) or 1)
        return np.pad(self.on(counts).cumulative_hazard(eta), ((0, 0), (0, 1)))[:, places.ravel()]

    def linear_predictor(self, baseline: Floats, eta: Floats) -> Floats:
        return eta

    def expected(self, baseline: Floats, eta: Floats) -> Floats:
        """A row of no known stratum has no risk. If the rows have no strata at all, they are in the first."""
        strata = self.outcome.strata
        hazard = baseline.reshape(len(baseline), len(self.outcome.strata_names) or 1, -1).mT
        hazard = hazard[..., :1] if strata is None else np.where(strata < 0, np.nan, hazard[..., strata])
        return -np.expm1(-hazard * np.exp(_bounded(eta))[:, None])

    def predict(self, baseline: Floats, eta: Floats) -> dict[str, Floats]:
        return dict(zip(self._risk_names, self.expected(baseline, eta).swapaxes(0, 1), strict=True))

    def saturated(self, counts: Floats) -> Floats:
        events = self.on(counts).events
        divisors = _Divisors(events, efron=self.outcome.ties == "efron")
        return -divisors.totals(np.log(divisors.of(events, events)))

    def size(self, counts: Floats) -> Floats:
        return counts @ self.outcome.y
