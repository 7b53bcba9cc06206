"""Firth's logistic regression: maximise loglik + ½ log det(information), which is finite under separation.

The determinant is that of all the columns, held ones included, so fits with slopes held lie on the full
model's profile. It is divided by that of the columns' unweighted cross-products, so that no basis changes it.
"""

from dataclasses import replace
from functools import cached_property
from weakref import WeakKeyDictionary

import numpy as np

from pipeline.models.arrays import Bools, Floats, Ints, members, row_dot
from pipeline.models.cholesky import Cholesky, diagonals, pivots
from pipeline.models.columns import Columns, SharedColumns
from pipeline.models.families.binomial import Binomial, error_risks
from pipeline.models.family import Family
from pipeline.models.information import DenseBlock, Information
from pipeline.models.likelihood import Likelihood, Point
from pipeline.models.solver import ALIASED
from pipeline.models.stacked_columns import StackedColumns

# The penalty's exact Hessian needs all n² entries of the hat matrix. These constants choose what stands for them, which
# affects Newton's steps but not the gradient or estimates. See `_Risks.information`.
_LOW_SHARE = 0.15
_HAT_MATTERS = 0.12
_HAT_ROWS_PER_COLUMN = 6
_MAX_HAT_ROWS = 400
_LEAST_CURVATURE = 0.01
# Every block of resamples has the same columns, and so can share the products that they cache.
_WITH_CONSTANT: WeakKeyDictionary[Columns, Columns] = WeakKeyDictionary()


def _log_determinant(gram: Floats, factor: Cholesky, used: Bools) -> Floats:
    return np.log(np.where(used, factor.pivots * diagonals(gram), 1)).sum(axis=1)


def _positive_difference(bound: Floats, excess: Floats, used: Bools) -> Floats:
    """bound − excess, with its eigenvalues made positive: the penalised likelihood is not concave everywhere."""
    used = pivots(bound, np.where(used, diagonals(bound), 0), ALIASED) > 0
    both = used[:, None] & used[..., None]
    lower = np.linalg.cholesky(np.where(both, bound, np.eye(bound.shape[1])))
    whitener = np.linalg.inv(lower) * both
    eigenvalues, axes = np.linalg.eigh(np.nan_to_num(whitener @ excess @ whitener.mT))
    axes = bound @ whitener.mT @ axes
    return bound - (axes * (1 - np.maximum(np.abs(1 - eigenvalues), _LEAST_CURVATURE))[:, None]) @ axes.mT


def _with_constant(columns: Columns) -> Columns:
    if columns not in _WITH_CONSTANT:
        transposed = columns.times(np.eye(columns.width)[None])
        matrices = np.concatenate([np.ones((len(transposed), 1, transposed.shape[2])), transposed], axis=1).mT
        _WITH_CONSTANT[columns] = SharedColumns(matrices[0]) if len(matrices) == 1 else StackedColumns(matrices)
    return _WITH_CONSTANT[columns]


class _Jeffreys(Likelihood):
    cheap_gradient = False

    def __init__(self, y: Floats, counts: Floats, intercepts: int) -> None:
        self.y, self.counts, self.intercepts, self.sign = y, counts, intercepts, 1 - 2 * y
        self._spans: dict[Columns, tuple[Columns, Bools, Floats]] = {}

    def start(self) -> Floats:
        return np.log((self.counts @ self.y + 0.5) / (self.counts @ (1 - self.y) + 0.5))[:, None][:, : self.intercepts]

    def span(self, columns: Columns) -> tuple[Columns, Bools, Floats]:
        """The columns with any constant first, those of them that are not aliased, and their log volume."""
        if columns not in self._spans:
            spanned = _with_constant(columns) if self.intercepts else columns
            gram = spanned.gram(self.counts)
            factor = Cholesky(gram, diagonals(gram), ALIASED)
            used = factor.pivots > 0
            self._spans[columns] = spanned, used, _log_determinant(gram, factor, used)
        return self._spans[columns]

    def at(self, ancillary: Floats, eta: Floats, columns: Columns) -> Point:
        risks = _Risks(self, eta[:, 0] + ancillary.sum(axis=1, keepdims=True), columns)
        residual = risks.pull - self.counts * risks.error
        residual *= self.sign
        gradient = residual.sum(axis=1, keepdims=True)[:, : self.intercepts]
        return Point(risks.value, residual[:, None], gradient, risks.information)


class _Risks:
    """A block's (B, n) fitted risks, and the leverages that follow from them. It overwrites `logit`."""

    def __init__(self, likelihood: _Jeffreys, logit: Floats, columns: Columns) -> None:
        self.likelihood = likelihood
        self.columns, used, volume = likelihood.span(columns)
        self.error, self.total = error_risks(logit, likelihood.sign)
        self.weight = likelihood.counts * self.error
        self.weight /= self.total
        gram = self.columns.gram(self.weight)
        factor = Cholesky(gram, np.where(used, diagonals(gram), 0), 1e-15)
        self.penalty = (_log_determinant(gram, factor, used) - volume) / 2
        self.inverse = factor.inverse()
        self.inverse[~np.isfinite(self.penalty)] = 0
        self.logit_variance = self.columns.quadratic_forms(self.inverse)
        """Times a row's weight, it is its leverage."""
        self.pull = self.weight * self.logit_variance
        """The penalty's derivative in the log odds against the observed class."""
        self.pull *= 0.5 - self.error

    def value(self) -> Floats:
        return self.penalty - row_dot(self.likelihood.counts, np.log(self.total))

    def information(self, of: Columns) -> Information:
        """That of the rows and of pseudo-observations, less ½ Σ hᵢⱼ² dᵢ(dᵢ − dⱼ)ᵀ, where d = (1 − 2·risk)·x.

        Each row's part of that sum is at most a `share` of its weight. Where the share is low, the row's neighbours dⱼ
        are taken to be the mean of all rows. Where the mean share is high, rows of high leverage are summed exactly.
        """
        likelihood, k, size = self.likelihood, self.likelihood.intercepts, self.inverse.shape[1]
        of, distinct, _ = likelihood.span(of)
        skew = 0.5 - self.error
        share = 2 * self.logit_variance * skew * skew
        exact = 2 * row_dot(self.pull, skew * self.logit_variance) > _HAT_MATTERS * size
        low = share < np.where(exact, 0, _LOW_SHARE)[:, None]
        weights = self.logit_variance * self.error / self.total - share * low + 1
        mean = of.sums((self.pull * low * likelihood.sign)[:, None])
        total = of.gram(self.weight * weights) + 2 / size * mean * mean.mT
        if len(which := np.flatnonzero(exact)):
            total[which] = _positive_difference(total[which], self._excess(of, which), members(distinct, which))
        return Information(DenseBlock(total[:, :k, :k]), total[:, :k, k:], total[:, k:, k:])

    def _excess(self, of: Columns, which: Ints) -> Floats:
        weight, inverse = self.weight[which], self.inverse[which]
        count = min(_HAT_ROWS_PER_COLUMN * inverse.shape[1], _MAX_HAT_ROWS)
        top = np.argsort(-weight * self.logit_variance[which], axis=1)[:, None, :count]

        def top_rows(columns: Columns, factors: Floats) -> Floats:
            rows = np.take_along_axis(columns.take(which).times(np.eye(columns.width)[None]), top, axis=2)
            return rows * np.take_along_axis(factors[:, None], top, axis=2)

        rows = top_rows(self.columns, np.sqrt(weight))
        skewed = top_rows(of, self.likelihood.sign * (1 - 2 * members(self.error, which)))
        hat_squares = np.square((inverse @ rows).mT @ rows)
        return (skewed * hat_squares.sum(axis=1, keepdims=True) - skewed @ hat_squares) @ skewed.mT / 2


class Firth(Binomial):
    title = "Firth's logistic regression"
    remedy = "Merge sparse levels, or use fewer parameters."
    curvature_rate = np.inf
    additive = False

    def on(self, counts: Floats) -> Likelihood:
        return _Jeffreys(self.outcome.y, self.outcome.weighted(counts), len(self.ancillary_names))

    @cached_property
    def unpenalised(self) -> Family:
        return Binomial(replace(self.outcome, family="binomial"))

    @property
    def profiled(self) -> Family:
        return FirthOnConstant(self.outcome)


class FirthOnConstant(Firth):
    """For columns that span the constant themselves, so that the intercept can be held like any slope."""

    @property
    def ancillary_names(self) -> tuple[str, ...]:
        return ()
