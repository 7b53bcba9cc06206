"""The linear mixed model: y = Xβ + Z·b + e, where a cluster's b has covariance σ²ΛΛᵀ and e has variance σ².

θ is the lower triangle of Λ. It has no bounds, so a variance of zero is an ordinary minimum of the deviance. Given θ,
β and σ have closed forms in each cluster's cross-products, so the search for θ never returns to the rows.
"""

from functools import cached_property

import numpy as np

from pipeline.frozen import frozen
from pipeline.models.arrays import Bools, Floats
from pipeline.models.cholesky import pivots
from pipeline.models.columns import Columns
from pipeline.models.information import DiagonalBlock, Information
from pipeline.models.likelihood import Likelihood, Maximum, Point
from pipeline.models.mixed.clusters import copies_of
from pipeline.models.mixed.effects import LONGEST_STEP
from pipeline.models.segments import Segments
from pipeline.models.solver import ALIASED

_MAX_ITERATIONS = 200
_MAX_BACKTRACKS = 40
# Of the squared Newton decrement, in deviance.
_CONVERGED = 1e-13
_QUADRATIC = 1e-6
_SADDLE = 1e-2
# An entry of Λ under the first is zero. Over the second, the residual variance is lost in rounding.
ZERO, _HUGE = 1e-5, 1e6


def factor_of(theta: Floats) -> Floats:
    """Λ"""
    return np.array([theta]) if len(theta) == 1 else np.array([[theta[0], 0], [theta[1], theta[2]]])


def _inverses(matrices: Floats) -> tuple[Floats, Floats]:
    """The inverses and log determinants of symmetric matrices of one or two rows."""
    if matrices.shape[1] == 1:
        return 1 / matrices, np.log(matrices[:, 0, 0])
    determinants = matrices[:, 0, 0] * matrices[:, 1, 1] - matrices[:, 0, 1] ** 2
    return matrices[:, ::-1, ::-1] * [[1, -1], [-1, 1]] / determinants[:, None, None], np.log(determinants)


@frozen
class CrossProducts:
    """Of W = [1, X, y], which has P + 1 columns."""

    copies: Floats
    """(G,): how many times each cluster is held."""
    zz: Floats
    """(G, q, q)"""
    zw: Floats
    """(G, q, P + 1)"""
    ww: Floats
    """(P + 1, P + 1), over all copies."""

    @classmethod
    def of(cls, columns: Columns, y: Floats, z: Floats, clusters: Segments, counts: Floats) -> "CrossProducts":
        """For one member's (n,) counts. `z` is (q, n), and its first row is all ones."""
        copies, within = copies_of(counts, clusters)
        weighted, outer = z * within, np.array([counts, counts * y])
        zz = clusters.sums((weighted[:, None] * z).reshape(-1, len(y))).T.reshape(-1, len(z), len(z))
        zx = columns.segment_sums(weighted, clusters).swapaxes(0, 1)
        zw = np.concatenate([zz[..., :1], zx, clusters.sums(weighted * y).T[..., None]], axis=2)
        ww = np.empty((zw.shape[2], zw.shape[2]))
        ww[1:-1, 1:-1] = columns.gram(counts[None])[0]
        ww[[0, -1]] = np.column_stack([outer.sum(axis=1), columns.sums(outer[:, None])[:, 0], outer @ y])
        ww[:, [0, -1]] = ww[[0, -1]].T
        return cls(copies, zz, zw, ww)

    def only(self, free: Bools) -> "CrossProducts":
        """With these of the slopes, and the clusters that are held."""
        kept, held = np.r_[True, free, True], self.copies > 0
        return CrossProducts(self.copies[held], self.zz[held], self.zw[held][..., kept], self.ww[np.ix_(kept, kept)])

    def summed(self, left: Floats, right: Floats) -> Floats:
        """Σ leftᵀ·right over the copies of the clusters."""
        rows = left.shape[0] * left.shape[1]
        return (left * self.copies[:, None, None]).reshape(rows, -1).T @ right.reshape(rows, -1)


class Profile:
    """The deviance at one θ, with β and σ at their best. σ²V is the covariance of y."""

    def __init__(self, products: CrossProducts, theta: Floats, *, restricted: bool) -> None:
        self.products, self.theta, self.restricted = products, theta, restricted
        self.factor = factor = factor_of(theta)
        inverses, logs = _inverses(np.eye(len(factor)) + factor.T @ products.zz @ factor)
        self.conditional = factor @ inverses @ factor.T
        """(G, q, q): the covariance of a cluster's effects given its rows, over σ²."""
        self.fitted = self.conditional @ products.zw
        self.whitened = products.ww - products.summed(products.zw, self.fitted)
        """WᵀV⁻¹W"""
        self.log_determinant = float(products.copies @ logs)
        self.df = products.ww[0, 0] - restricted * (len(products.ww) - 1)

    @cached_property
    def inverse(self) -> Floats:
        """(P, P): the covariance of β, over σ²."""
        return np.linalg.inv(self.whitened[:-1, :-1])

    @cached_property
    def residual(self) -> Floats:
        """(P + 1,): the combination of W's columns that is y − Xβ."""
        return np.append(-self.inverse @ self.whitened[:-1, -1], 1)

    @cached_property
    def squares(self) -> float:
        return float(self.residual @ self.whitened @ self.residual)

    @cached_property
    def deviance(self) -> float:
        """−2 log-likelihood, or the REML criterion."""
        fixed = np.linalg.slogdet(self.whitened[:-1, :-1])[1] if self.restricted else 0
        return float(self.log_determinant + fixed + self.df * (1 + np.log(2 * np.pi * self.squares / self.df)))

    @cached_property
    def _directions(self) -> tuple[Floats, Floats]:
        """The (r, q, q) derivatives of Λ in θ, and those of ΛΛᵀ."""
        units = np.array([factor_of(unit) for unit in np.eye(len(self.theta))])
        return units, units @ self.factor.T + self.factor @ units.mT

    @cached_property
    def _projected(self) -> tuple[Floats, Floats]:
        """ZᵀV⁻¹Z and ZᵀV⁻¹W, by cluster."""
        zz = self.products.zz
        return zz - zz @ self.conditional @ zz, self.products.zw - zz @ self.fitted

    @cached_property
    def _moments(self) -> Floats:
        """(q, P + 1, q, P + 1): the summed products of the entries of ZᵀV⁻¹W."""
        zw = self._projected[1]
        flat = zw.reshape(len(zw), 1, -1)
        return self.products.summed(flat, flat).reshape(zw.shape[1:] * 2)

    @cached_property
    def changes(self) -> Floats:
        """(r, P + 1, P + 1): the derivatives of `whitened` in θ."""
        return -np.einsum("jab,apbs->jps", self._directions[1], self._moments)

    @cached_property
    def squares_gradient(self) -> Floats:
        """(r,): of log `squares`."""
        return self.changes @ self.residual @ self.residual / self.squares

    @cached_property
    def _weights(self) -> Floats:
        """(P + 1, P + 1): the derivative of the deviance in `whitened`."""
        weights = np.outer(self.residual, self.residual) * self.df / self.squares
        weights[:-1, :-1] += self.restricted * self.inverse
        return weights

    @cached_property
    def _in_covariance(self) -> Floats:
        """(q, q): the derivative of the deviance in ΛΛᵀ."""
        traces = np.tensordot(self.products.copies, self._projected[0], 1)
        return traces - np.einsum("apbs,ps->ab", self._moments, self._weights)

    @property
    def gradient(self) -> Floats:
        return np.tensordot(self._directions[1], self._in_covariance, 2)

    @cached_property
    def hessian(self) -> Floats:
        (units, directions), (zz, zw) = self._directions, self._projected
        other = 2 * (zw.reshape(-1, zw.shape[2]) @ self._weights).reshape(zw.shape) @ zw.mT - zz
        pairs = self.products.summed(*(part.reshape(len(zz), 1, -1) for part in (zz, other))).reshape(zz.shape[1:] * 2)
        hessian = np.einsum("jab,kcd,bcda->jk", directions, directions, pairs)
        hessian += 2 * np.einsum("jab,kcb,ac->jk", units, units, self._in_covariance)
        moves = (self.changes @ self.residual)[:, :-1]
        hessian -= 2 * self.df / self.squares * moves @ self.inverse @ moves.T
        hessian -= self.df * np.outer(self.squares_gradient, self.squares_gradient)
        shares = self.inverse @ self.changes[:, :-1, :-1]
        return (hessian + hessian.T) / 2 - self.restricted * np.einsum("jab,kba->jk", shares, shares)


def minimise(products: CrossProducts, theta: Floats, *, restricted: bool) -> Profile | None:
    """By Newton's method, with the curvatures made positive. None if the deviance has no finite minimum."""
    profile = Profile(products, theta, restricted=restricted)
    for _ in range(_MAX_ITERATIONS):
        if not np.isfinite(profile.deviance) or np.abs(profile.theta).max() > _HUGE:
            return None
        curvatures, axes = np.linalg.eigh(profile.hessian)
        slopes, reach = profile.gradient @ axes, max(float(np.abs(profile.theta).max()), 0.5)
        along = slopes / np.maximum(np.abs(curvatures), np.abs(slopes) / (LONGEST_STEP * reach) + 1e-9 / reach**2)
        size, step = along @ slopes, axes @ along
        if size < _QUADRATIC and curvatures[0] < -_SADDLE:
            # Zero is a stationary point whatever the data. Where it is no minimum, leave it.
            size, step = np.inf, axes[:, 0] * LONGEST_STEP * reach
        for _ in range(_MAX_BACKTRACKS):
            trial = Profile(products, profile.theta - step, restricted=restricted)
            if trial.deviance <= profile.deviance + 1e-12 * abs(profile.deviance):
                break
            step /= 2
        if size < _CONVERGED or (size < _QUADRATIC and trial.deviance >= profile.deviance):
            return Profile(products, np.where(np.abs(trial.theta) < ZERO, 0, trial.theta), restricted=restricted)
        profile = trial
    return None


class LinearLikelihood(Likelihood):
    """The ancillary parameters are the intercept, σ and θ."""

    def __init__(self, y: Floats, z: Floats, clusters: Segments, counts: Floats) -> None:
        self.y, self.z, self.clusters, self.counts = y, z, clusters, counts
        self.identity = np.eye(len(z))[np.tril_indices(len(z))]

    def start(self) -> Floats:
        means = self.counts @ self.y / self.counts.sum(axis=1)
        return np.array([[mean, self.y.std(), *self.identity] for mean in means])

    def maxima(self, columns: Columns, slopes: Floats, free: Bools) -> list[Maximum]:
        """The estimates are REML's. The deviance is that of maximum likelihood, since only that compares models."""
        size = max(len(self.counts), len(slopes), len(free))
        counts, starts, free = (np.broadcast_to(a, (size, a.shape[-1])) for a in (self.counts, slopes[:, 0], free))
        return [self._maximum(columns.take(np.array([b])), counts[b], starts[b], free[b]) for b in range(size)]

    def _maximum(self, columns: Columns, counts: Floats, slopes: Floats, asked: Bools) -> Maximum:
        remainder = self.y - columns.times(slopes[None, None])[0, 0]
        centre = remainder.mean()
        products = CrossProducts.of(columns, remainder - centre, self.z, self.clusters, counts)
        gram = products.ww[None, :-1, :-1]
        free = pivots(gram, np.diag(gram[0])[None] * np.r_[True, asked], ALIASED)[0, 1:] > 0
        if slopes[asked & ~free].any():
            return self._maximum(columns, counts, np.where(asked & ~free, 0, slopes), free)
        products = products.only(free)
        try:
            fit = minimise(products, self.identity, restricted=True)
            # Zero is a stationary point whatever the data, so no search may start there.
            full = fit and minimise(products, np.where(fit.theta == 0, 0.1, fit.theta), restricted=False)
        except np.linalg.LinAlgError:
            fit = full = None
        if not (fit and full):
            return Maximum(self.start()[0], slopes, free, np.nan)
        slopes = slopes.copy()
        slopes[free] -= fit.residual[1:-1]
        return Maximum(
            np.r_[centre - fit.residual[0], np.sqrt(fit.squares / fit.df), fit.theta], slopes, free, full.deviance
        )

    def at(self, ancillary: Floats, eta: Floats, columns: Columns) -> Point:
        """σ and θ count as known, since they are orthogonal to the coefficients."""
        size = max(len(ancillary), len(eta), len(self.counts))
        counts, ancillary = (np.broadcast_to(part, (size, part.shape[1])) for part in (self.counts, ancillary))
        errors, variances = self.y - ancillary[:, :1] - eta[:, 0], ancillary[:, 1] ** 2

        def profiles(columns: Columns) -> list[Profile]:
            products = (
                CrossProducts.of(columns.take(np.array([b])), errors[b], self.z, self.clusters, counts[b])
                for b in range(size)
            )
            return [Profile(each, own[2:], restricted=False) for each, own in zip(products, ancillary, strict=True)]

        own = profiles(columns)
        effects = np.array([np.vecdot(each.fitted[self.clusters.labels, :, -1], self.z.T) for each in own])
        residual = counts * (errors - effects) / variances[:, None]
        spread = counts.sum(axis=1) * np.log(2 * np.pi * variances) + [each.log_determinant for each in own]
        known = ((0, 0), (0, ancillary.shape[1] - 1))

        def information(other: Columns) -> Information:
            whitened = np.array([each.whitened for each in (own if other is columns else profiles(other))])
            whitened = whitened[:, :-1, :-1] / variances[:, None, None]
            block = DiagonalBlock(np.pad(whitened[:, 0, :1], known, constant_values=np.inf))
            return Information(block, np.pad(whitened[:, :1, 1:], (*known, (0, 0))), whitened[:, 1:, 1:])

        value = -(spread + np.vecdot(residual, errors)) / 2
        return Point(value, residual[:, None], np.pad(residual.sum(axis=1, keepdims=True), known), information)
