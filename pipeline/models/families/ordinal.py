"""Proportional odds: P(y ≥ j) = expit(αⱼ + eta), for the levels j = 1, …, k above the lowest.

With a = α_y + eta and b = α_{y+1} + eta, a row's probability is expit(a) · expit(−b) · (1 − exp(b − a)).
That keeps its digits however narrow a level is, and its last factor depends on the intercepts alone.
"""

from dataclasses import replace
from functools import cached_property

import numpy as np

from pipeline.models.arrays import Bools, Floats, Ints, along_rows, row_dot
from pipeline.models.columns import Columns, SharedColumns
from pipeline.models.delta import BaselineTerms, EstimatedFit, Gradient
from pipeline.models.families.binomial import expit
from pipeline.models.families.glm import IndependentRows
from pipeline.models.family import Parameters, Target
from pipeline.models.formula import Formula, interpolated, logistic, symbol
from pipeline.models.information import Information
from pipeline.models.interpolation import chebyshev_weights, interpolation_weights
from pipeline.models.likelihood import Likelihood, Point
from pipeline.models.means import Means, Quantity
from pipeline.models.prediction_formula import NewRow, PredictionFormula
from pipeline.models.risk_ratios import OF_COMMON_ODDS
from pipeline.models.sample import blocks
from pipeline.models.scores import RowScores
from pipeline.models.segments import Segments
from pipeline.models.tridiagonal import TridiagonalBlock

MAX_TRACKED = 300
# With more levels than this, numeric ones also have their mean predicted.
_MANY_LEVELS = 10
# Up to this many levels, every cut point is checked and every level is drawn.
_FEW_LEVELS = 4
_MEAN_GRID = 100
# Past this many rows times levels, the rows' means are interpolated between so many quantiles of the linear predictor.
_EXACT_MEANS, _MEAN_NODES = 20_000_000, 1000
_MAX_EXPONENT = 350


def _padded(values: Floats, before: float, after: float) -> Floats:
    size = len(values)
    return np.hstack([np.full((size, 1), before), values, np.full((size, 1), after)])


class CumulativeLikelihood(Likelihood):
    """A resample has an intercept for each of its levels except the lowest. The other intercepts are inactive."""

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
        return np.where(self.lowest, np.inf, along_rows(_padded(ancillary, np.inf, -np.inf), self.next[:, :-1]))

    def _by_intercept(self, as_upper: Floats, as_lower: Floats) -> Floats:
        """From (B, k + 1, …) sums by level: an intercept bounds its own level, and the one under it.

        It overwrites `as_upper`.
        """
        sums = as_upper[:, 1:]
        sums += as_lower[:, :-1] if self.complete else along_rows(as_lower, self.previous)
        return sums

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
        # The derivative of log(1 − exp(−gap)).
        gap_term = 1 / np.expm1(gap)
        gap_gradient = self.sizes * gap_term
        gradient = self._by_intercept(levels.sums(under) + gap_gradient, -levels.sums(over) - gap_gradient)

        def information(columns: Columns) -> Information:
            first, second = under / not_under, over / not_over
            weight = self._by_intercept(levels.sums(first), levels.sums(second))
            block = TridiagonalBlock(weight, (gap_gradient * (1 + gap_term))[:, 1:], self.active)
            cross = self._by_intercept(columns.segment_sums(first, levels), columns.segment_sums(second, levels))
            if not self.complete:
                cross *= self.active[..., None]
            return Information(block, cross, columns.gram(first + second))

        return Point(value, (under - over)[:, None], np.where(self.active, gradient, 0), information)


class Ordinal(IndependentRows):
    title = "proportional odds regression"
    ratio = "odds ratio"
    has_intercept = False
    risk_ratio_scale = OF_COMMON_ODDS
    # The intercepts of a level that some rows lack depend on the other rows.
    additive = False

    @cached_property
    def _levels(self) -> Segments:
        return Segments(self.outcome.y.astype(np.intp), len(self.outcome.levels))

    def on(self, counts: Floats) -> CumulativeLikelihood:
        return CumulativeLikelihood(self._levels, self.outcome.weighted(counts))

    @cached_property
    def ancillary_names(self) -> tuple[str, ...]:
        return tuple(f">={level}" for level in self.outcome.levels[1:])

    @property
    def intercept_of(self) -> Ints:
        return np.zeros(len(self.ancillary_names), np.intp)

    @cached_property
    def cuts(self) -> Ints:
        """The intercepts at which predictions are checked: all of up to three, or those nearest the quartiles."""
        count, known = len(self.outcome.levels), self.outcome.y[self.outcome.y >= 0].astype(np.intp)
        if count <= _FEW_LEVELS:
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

    def row_scores(self, parameters: Parameters, columns: SharedColumns) -> RowScores:
        level, cuts = self._levels.labels, _padded(parameters.ancillary[None], np.inf, -np.inf)[0]
        upper, lower, weights = cuts[level], cuts[level + 1], self.outcome.weighted(np.ones(len(level)))
        under, over = weights * expit(-upper - parameters.eta[0]), weights * expit(lower + parameters.eta[0])
        gap_term = weights / np.expm1(upper - lower)

        def ancillary(directions: Floats) -> Floats:
            padded = np.pad(directions, ((1, 1), (0, 0)))
            return (under + gap_term)[:, None] * padded[level] - (over + gap_term)[:, None] * padded[level + 1]

        return RowScores((under - over)[:, None] * columns.matrix, ancillary)

    def expected(self, baseline: Floats, eta: Floats) -> Floats:
        return expit(baseline[:, self.cuts, None] + eta)

    @cached_property
    def _values(self) -> Floats | None:
        """The levels as numbers, if they are numeric and so many that their mean is predicted."""
        return _as_numbers(self.outcome.levels) if len(self.outcome.levels) > _MANY_LEVELS else None

    @property
    def _predicts_levels(self) -> bool:
        """Hundreds of numeric levels have only their mean predicted."""
        return self._values is None or len(self.ancillary_names) <= MAX_TRACKED

    def predict(self, baseline: Floats, eta: Floats) -> dict[str, Floats]:
        """The mean of many numeric levels, and each level's probability."""
        predictions = {} if self._values is None else {"predicted": _mean(self._values, baseline, eta[:, 0])}
        if self._predicts_levels:
            reached = expit(_padded(baseline, np.inf, -np.inf)[..., None] + eta)
            predictions |= {
                f"p_{name}": reached[:, j] - reached[:, j + 1] for j, name in enumerate(self.outcome.levels)
            }
        return predictions

    def gradients(self, baseline: Floats, eta: Floats) -> dict[str, Gradient]:
        gradients = {} if self._values is None else {"predicted": _mean_gradient(self._values, baseline, eta[0])}
        if self._predicts_levels:
            cuts = _padded(baseline[None], np.inf, -np.inf)[0]
            for level, name in enumerate(self.outcome.levels):
                logits = cuts[level : level + 2] + eta.T
                reached = expit(logits)
                derivative = reached * expit(-logits) * [1, -1]
                gradients[f"p_{name}"] = Gradient.of_probability(
                    reached[:, 0] - reached[:, 1], derivative.sum(axis=1, keepdims=True), derivative, "levels", level
                )
        return gradients

    def formulas(self, baseline: Floats, row: NewRow) -> dict[str, PredictionFormula]:
        """Of many numeric levels only the mean, since they may be the study's own responses."""
        (lp,), centre = row.lp, row.centres.item()
        if self._values is not None:
            return {"predicted": _mean_formula(self._values, baseline, lp, centre)}
        cuts, formulas = _padded(baseline[None] - centre, np.inf, -np.inf)[0], {}
        for level, name in enumerate(self.outcome.levels):
            own, above = bounding_intercepts(cuts[level], cuts[level + 1])
            estimate = logistic(lp + own) - logistic(lp + above)
            formulas[f"p_{name}"] = PredictionFormula.of_probability(
                "The probability of a category", estimate, terms=(own, above), block="levels", group=level
            )
        return formulas

    def curve_gradients(self, baseline: Floats, eta: Floats, stratum: int | None) -> dict[str, Gradient]:
        """Each of a few levels' probabilities; else the mean; else the probabilities of reaching the `cuts`."""
        if len(self.outcome.levels) <= _FEW_LEVELS:
            return self.gradients(baseline, eta)
        if self._values is not None:
            return {"predicted": _mean_gradient(self._values, baseline, eta[0])}
        return {self.ancillary_names[cut]: _exceedance_gradient(baseline[cut] + eta[0], cut) for cut in self.cuts}

    def baseline_terms(self, fit: EstimatedFit, pooled: Floats) -> dict[str, BaselineTerms]:
        """`levels` has the two intercepts that bound each level. `mean` has a group for each point of `_mean_grid`."""
        blocks, count = {}, len(pooled)
        if self._values is not None:
            # Near a linear predictor, the mean moves as if all intercepts had moved by this weighted average.
            logits = pooled + _mean_grid(pooled)[:, None]
            weights = np.diff(self._values) * expit(logits) * expit(-logits)
            blocks["mean"] = fit.combinations((weights / weights.sum(axis=1, keepdims=True))[:, None])
        if self._predicts_levels:
            blocks["levels"] = fit.combinations(np.stack([np.eye(count + 1, count, -1), np.eye(count + 1, count)], 1))
        return blocks

    def quantities(self, ancillary: Floats, eta: Floats, weights: Floats) -> dict[str, Quantity]:
        """Each level's probability; of many levels, the mean or else the probabilities of reaching the `cuts`."""

        def means(scores: Floats) -> Means:
            return _mean_score(scores.astype(float), ancillary, eta[0], weights)

        if self._values is not None:
            return {"mean": Quantity(means(self._values), "positive" if self._values.min() >= 0 else "real")}
        numbers = np.arange(len(self.outcome.levels))
        indicators = {self.ancillary_names[cut]: numbers > cut for cut in self.cuts}
        if len(numbers) <= _MANY_LEVELS:
            indicators = {f"p_{name}": numbers == level for level, name in enumerate(self.outcome.levels)}
        return {name: Quantity(means(indicator), "probability") for name, indicator in indicators.items()}

    def draw(self, parameters: Parameters, random: np.random.Generator, shape: tuple[int, int]) -> Floats:
        return np.searchsorted(-parameters.ancillary, parameters.eta[0] + random.logistic(size=shape))

    def distribution_function(self, parameters: Parameters, y: Floats) -> Floats:
        cuts = _padded(parameters.ancillary[None], np.inf, -np.inf)[0]
        return expit(-cuts[y.astype(np.intp) + 1] - parameters.eta[0])

    def parameters(self, slopes: Floats, counts: Floats) -> Floats:
        return slopes + (self._levels.sums(counts) > 0).sum(axis=1) - 1


def _mean(values: Floats, intercepts: Floats, eta: Floats) -> Floats:
    """(B, n), for levels with these numeric values."""
    rises, eta = np.diff(values), eta[..., None, :]
    steps = (rises[cuts] @ expit(intercepts[:, cuts, None] + eta) for cuts in blocks(len(rises), max(eta.size, 1)))
    return sum(steps, values[0])


def _mean_score(scores: Floats, intercepts: Floats, eta: Floats, weights: Floats) -> Means:
    """Each row's expected score, where each level has one."""
    rises = np.diff(scores)
    if len(eta) > _MEAN_NODES and len(eta) * np.count_nonzero(rises) > _EXACT_MEANS:
        nodes = np.unique(np.quantile(eta, (1 - np.cos(np.linspace(0, np.pi, _MEAN_NODES))) / 2))
        at = _mean_score(scores, intercepts, nodes, interpolation_weights(eta, nodes, weights))
        return Means(np.interp(eta, nodes, at.values), np.interp(eta, nodes, at.eta[0])[None], at.baseline)
    means = Means(np.full(len(eta), scores[0]), np.zeros((1, len(eta))), np.zeros(len(intercepts)))
    for cut in np.flatnonzero(rises):
        reached = expit(intercepts[cut] + eta)
        slope = rises[cut] * reached * (1 - reached)
        means.values[:] += rises[cut] * reached
        means.eta[0] += slope
        means.baseline[cut] = slope @ weights
    return means


def _mean_grid(intercepts: Floats) -> Floats:
    """The linear predictors at which the variance of the mean is stored, to be interpolated between."""
    return np.linspace(-intercepts[0] - 2, -intercepts[-1] + 2, _MEAN_GRID)


def _mean_gradient(values: Floats, intercepts: Floats, eta: Floats) -> Gradient:
    def slope() -> Floats:
        steps = zip(np.diff(values), intercepts, strict=True)
        return sum((rise * expit(cut + eta) * expit(-cut - eta) for rise, cut in steps), np.zeros(len(eta)))

    position = np.interp(np.nan_to_num(eta), _mean_grid(intercepts), np.arange(_MEAN_GRID))
    group = np.minimum(position.astype(np.intp), _MEAN_GRID - 2)
    gradient = Gradient.of_shift(lambda shift: _mean(values, intercepts[None], eta + shift)[0], slope, "mean", group)
    return replace(gradient, towards_next=position - group)


def bounding_intercepts(own: Formula | float, above: Formula | float) -> tuple[Formula, Formula]:
    return (
        symbol("a", own, "that category's intercept (∞ for the lowest)"),
        symbol("a′", above, "the next category's (−∞ above the highest)"),
    )


def mean_of_levels(lowest: float, rises: Floats, reached: Formula) -> Formula:
    """From the probabilities of reaching each level above the lowest."""
    steps = symbol("d", rises, "each category's rise in value from the one below")
    return symbol("y₀", lowest, "the lowest value") + (steps * reached).sum()


def _mean_formula(values: Floats, intercepts: Floats, lp: Formula, centre: float) -> PredictionFormula:
    # The rises are moved to a grid of intercepts, which gives the same mean to about 8 digits and lists no response.
    grid, rises = chebyshev_weights(intercepts - centre, np.diff(values), 20 + 4 * int(np.ptp(intercepts)))
    cuts = symbol("a", grid, "its intercept")
    position = interpolated(lp - centre, _mean_grid(intercepts), np.arange(_MEAN_GRID, dtype=float))
    group = np.minimum(np.floor(position), _MEAN_GRID - 2)
    return PredictionFormula.of_shift(
        "The predicted mean",
        lambda x: mean_of_levels(values[0], rises, logistic(x + cuts)),
        lp,
        block="mean",
        group=group,
        towards_next=position - group,
    )


def _exceedance_gradient(logit: Floats, cut: int) -> Gradient:
    """Of the probability of exceeding the level `cut`, which depends on the second of that level's intercepts."""
    gradient = Gradient.of_shift(
        lambda shift: expit(logit + shift), lambda: expit(logit) * expit(-logit), "levels", cut
    )
    return replace(gradient, baseline=np.array([[0.0, 1.0]]))


def _as_numbers(levels: tuple[str, ...]) -> Floats | None:
    try:
        return np.array(levels, float)
    except ValueError:
        return None
