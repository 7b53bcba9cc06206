"""The likelihood of a random intercept σ·u, where u is standard normal, by adaptive Gauss–Hermite quadrature.

Each cluster's nodes are centred on the mode of its u. The gradient is the posterior mean of the gradient given u, and
the information is Louis's: the posterior mean of the information given u, less the variance of that gradient.
σ is the last ancillary parameter. Its sign means nothing, so a variance of zero is an ordinary maximum.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator
from functools import cache, cached_property
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from pipeline.frozen import frozen
from pipeline.models.arrays import Bools, Floats, Ints, members
from pipeline.models.cholesky import Cholesky
from pipeline.models.columns import Columns
from pipeline.models.information import DenseBlock, Information
from pipeline.models.likelihood import Likelihood, Point
from pipeline.models.mixed.clusters import copies_of
from pipeline.models.mixed.effects import LONGEST_STEP
from pipeline.models.segments import Segments

# From each σ, the number of nodes. The larger σ, the more skewed the posterior of a cluster whose responses agree.
_NODES = {0: 25, 2.5: 75, 6: 225}
# With their nodes, this many rows stay in the processor's cache.
_PIECE_ROWS = 1500
_MAX_MODE_STEPS = 100
_LEAST_START, _ZERO = 0.1, 1e-5


class Dependence(NamedTuple):
    """Of each row on one ancillary parameter. The arrays are (K, n), for K nodes."""

    parameter: Ints | int
    score: Floats
    cross: Floats
    """Minus the derivative of `score` in the linear predictor."""
    own: Floats | None = None
    """Minus its derivative in the parameter, unless that is an intercept."""


class Terms(NamedTuple):
    """(K, n) each: the rows' log-likelihoods, with their first and minus second derivatives in the linear predictor."""

    value: Floats
    first: Floats
    weight: Floats
    dependences: tuple[Dependence, ...] = ()
    """Beside that on a single intercept, which is the first ancillary parameter."""


class Conditional(ABC):
    """One member's likelihood given the random effects, at one value of the k other ancillary parameters."""

    single_intercept = True
    unused: Bools | bool = False
    """(k,): the parameters that the member's rows say nothing about."""

    @abstractmethod
    def terms(self, rows: Ints, eta: Floats) -> Terms:
        """For these rows, with (K, n) linear predictors that lack the intercept. It may overwrite them."""

    @abstractmethod
    def constant(self) -> tuple[float, Floats, Floats]:
        """What `terms` leaves out, as no linear predictor changes it: its value, gradient and (k, k) information."""


Conditioned = Callable[[Floats], Conditional]
"""From the other ancillary parameters to one member's `Conditional`."""


@cache
def _rule(count: int) -> tuple[Floats, Floats]:
    """(K, 1) nodes, and the logs of their weights over the normal density."""
    nodes, weights = np.polynomial.hermite_e.hermegauss(count)
    return nodes[:, None], (np.log(weights / weights.sum()) + nodes**2 / 2)[:, None]


class _Piece:
    """Some clusters of one member, in order of size, with each cluster's rows together."""

    def __init__(self, rows: Ints, sizes: Ints, copies: Floats, clusters: Ints) -> None:
        self.rows, self.sizes, self.copies, self.clusters = rows, sizes, copies, clusters
        self.starts, self.modes = sizes.cumsum() - sizes, np.zeros((1, len(sizes)))
        self.segments = Segments(np.repeat(np.arange(len(sizes)), sizes), len(sizes))

    def sums(self, values: Floats) -> Floats:
        return np.add.reduceat(values, self.starts, axis=-1)

    def by_row(self, values: Floats) -> Floats:
        return np.repeat(values, self.sizes, axis=-1)

    def centre(self, conditional: Conditional, eta: Floats, sigma: float) -> Floats:
        """Move to the posterior modes, and give the SDs that the curvature there implies."""
        # A longer step in the linear predictor could overshoot for ever.
        reach = 1 / max(abs(sigma), 1e-3)
        for _ in range(_MAX_MODE_STEPS):
            terms = conditional.terms(self.rows, eta + self.by_row(sigma * self.modes))
            curvature = 1 + sigma**2 * self.sums(terms.weight)
            step = (sigma * self.sums(terms.first) - self.modes) / curvature
            self.modes = self.modes + np.nan_to_num(np.clip(step, -reach, reach))
            if not (step**2 * curvature).max() > 1e-7:
                break
        return curvature**-0.5


class _Integral:
    """Over the random effects of one piece."""

    def __init__(self, piece: _Piece, conditional: Conditional, eta: Floats, ancillary: Floats, count: int) -> None:
        (nodes, log_weights), sigma, eta = _rule(count), float(ancillary[-1]), eta[piece.rows]
        self.piece, scales = piece, piece.centre(conditional, eta, sigma)
        self.u = u = piece.modes + scales * nodes
        linear = piece.by_row(sigma * u)
        linear += eta
        terms = conditional.terms(piece.rows, linear)
        logs = piece.sums(terms.value) + log_weights - u**2 / 2
        highest = logs.max(axis=0)
        self.posterior = np.exp(logs - highest)
        total = self.posterior.sum(axis=0)
        self.posterior /= total
        self.value = float(piece.copies @ (highest + np.log(total * scales[0])))
        self._differentiate(terms, len(ancillary), single_intercept=conditional.single_intercept)

    def _differentiate(self, terms: Terms, size: int, *, single_intercept: bool) -> None:
        piece, u = self.piece, self.u
        shares, rows = self.posterior * piece.copies, np.arange(len(piece.rows))
        by_row, u_by_row = piece.by_row(shares), piece.by_row(shares * u)

        def mean(values: Floats, weights: Floats = by_row) -> Floats:
            return np.einsum("kn,kn->n", weights, values)

        self.first, self.residual, self.weight = terms.first, mean(terms.first), mean(terms.weight)
        scores, self.cross, block = np.zeros((*u.shape, size)), np.zeros((len(rows), size)), np.zeros((size, size))
        totals, self.cross[:, -1] = piece.sums(terms.first), mean(terms.weight, u_by_row)
        scores[..., -1], block[-1, -1] = u * totals, np.sum(shares * u**2 * piece.sums(terms.weight))
        if single_intercept:
            scores[..., 0], self.cross[:, 0] = totals, self.weight
            block[0, 0], block[-1, 0] = self.weight.sum(), self.cross[:, -1].sum()
        for parameter, score, cross, own in terms.dependences:
            which, in_eta = np.broadcast_to(parameter, len(rows)), mean(cross)
            cells = Segments(piece.segments.labels * size + which, len(piece.sizes) * size)
            scores += cells.sums(score).reshape(scores.shape)
            self.cross[rows, which] += in_eta
            block += np.diag(np.bincount(which, in_eta if own is None else mean(own), size))
            block[-1] += np.bincount(which, mean(cross, u_by_row), size)
            if own is not None:
                block[:, 0] += np.bincount(which, in_eta, size)
        means = np.einsum("kg,kgj->gj", self.posterior, scores)
        self.roots, self.gradient = np.sqrt(shares)[..., None], piece.copies @ means
        self.deviations = ((scores - means) * self.roots).reshape(-1, size)
        self.block = block + np.tril(block, -1).T - self.deviations.T @ self.deviations

    def information(self, matrix: Floats) -> Floats:
        """Of the ancillary parameters, and the slopes of the (n, p) matrix."""
        own = matrix[self.piece.rows]
        scores = self.piece.segments.column_sums(self.first, own)
        deviations = (scores - np.einsum("kg,kgp->gp", self.posterior, scores)) * self.roots
        deviations = deviations.reshape(len(self.deviations), own.shape[1])
        cross = self.cross.T @ own - self.deviations.T @ deviations
        return np.block([[self.block, cross], [cross.T, (own.T * self.weight) @ own - deviations.T @ deviations]])


class _Member:
    def __init__(self, conditioned: Conditioned, clusters: Segments, counts: Floats) -> None:
        self.conditioned, self.nodes = conditioned, _NODES[0]
        copies, within = copies_of(counts, clusters)
        within = within.astype(np.intp)
        sizes = np.bincount(clusters.labels, within, clusters.count).astype(np.intp)
        rows = np.repeat(clusters.order, within[clusters.order])
        labels = clusters.labels[rows]
        if (within[rows] != 1).any() or (np.diff(sizes[labels]) < 0).any():
            rows = rows[np.lexsort((labels, sizes[labels]))]
        starts = np.flatnonzero(np.diff(clusters.labels[rows], prepend=-1))
        held = clusters.labels[rows[starts]]
        bounds, starts = np.unique(starts // _PIECE_ROWS, return_index=True)[1], np.append(starts, len(rows))
        self.pieces = [
            _Piece(rows[starts[a] : starts[b]], sizes[held[a:b]], copies[held[a:b]], held[a:b])
            for a, b in pairwise([*bounds, len(held)])
        ]

    def integrals(self, conditional: Conditional, ancillary: Floats, eta: Floats) -> list[_Integral]:
        # The rule never changes back, so that a fit cannot cycle between two.
        self.nodes = max([self.nodes, *(count for sigma, count in _NODES.items() if abs(ancillary[-1]) > sigma)])
        return [_Integral(piece, conditional, eta, ancillary, self.nodes) for piece in self.pieces]


@frozen
class Marginal(Likelihood):
    independent: Likelihood
    """That of the same counts without random effects."""
    conditioned: list[Conditioned]
    clusters: Segments
    counts: Floats
    variances: int
    """How many of the ancillary parameters, at their end, are no intercepts."""
    held: bool = False
    """Whether σ stays where it starts."""

    @cached_property
    def _members(self) -> list[_Member]:
        return [_Member(own, self.clusters, row) for own, row in zip(self.conditioned, self.counts, strict=True)]

    def start(self) -> Floats:
        return np.pad(self.independent.start(), ((0, 0), (0, 1)), constant_values=1.0)

    def varies(self) -> Bools:
        return self.independent.varies()

    def admit(self, ancillary: Floats) -> Floats:
        sigma = ancillary[:, -1] if self.held else np.maximum(np.abs(ancillary[:, -1]), _LEAST_START)
        return np.column_stack([self.independent.admit(ancillary[:, :-1]), sigma])

    def settle(self, ancillary: Floats) -> Floats:
        sigma = np.abs(ancillary[:, -1])
        return np.column_stack([self.independent.settle(ancillary[:, :-1]), np.where(sigma < _ZERO, 0, sigma)])

    def posterior(self, ancillary: Floats, eta: Floats) -> tuple[Floats, Floats]:
        """(G,) each: the mean and SD of the first member's random intercepts."""
        member, moments = self._members[0], np.zeros((2, self.clusters.count))
        for each in member.integrals(member.conditioned(ancillary[:-1]), ancillary, eta):
            mean = np.vecdot(each.posterior.T, each.u.T)
            moments[:, each.piece.clusters] = mean, np.sqrt(np.vecdot(each.posterior.T, (each.u - mean).T ** 2))
        return moments[0] * ancillary[-1], moments[1] * ancillary[-1]

    def at(self, ancillary: Floats, eta: Floats, columns: Columns) -> Point:
        size, count = max(len(ancillary), len(eta), len(self.counts)), ancillary.shape[1]
        value, residual, gradient = np.zeros(size), np.zeros((size, *eta.shape[1:])), np.zeros((size, count))
        ancillary, fixed, parts = np.broadcast_to(ancillary, (size, count)), np.zeros((size, count), bool), []
        for b in range(size):
            member = self._members[min(b, len(self.counts) - 1)]
            conditional = member.conditioned(ancillary[b, :-1])
            value[b], gradient[b, :-1], block = conditional.constant()
            integrals = member.integrals(conditional, ancillary[b], members(eta, np.array([b]))[0, 0])
            for each in integrals:
                value[b] += each.value
                gradient[b] += each.gradient
                np.add.at(residual[b, 0], each.piece.rows, each.residual)
            fixed[b, :-1], fixed[b, -1] = conditional.unused, self.held
            parts.append((integrals, block))
        gradient[fixed] = 0

        def matrices(columns: Columns) -> Iterator[Floats]:
            for b, (integrals, block) in enumerate(parts):
                matrix = columns.take(np.array([b])).rows
                total = np.sum([each.information(matrix) for each in integrals], axis=0)
                total[: count - 1, : count - 1] += block
                which = np.flatnonzero(fixed[b])
                total[which], total[:, which] = 0, 0
                total[which, which] = 1
                yield _uphill(total, slice(count - self.variances, count), ancillary[b], gradient[b])

        def information(columns: Columns) -> Information:
            total = np.array(list(matrices(columns)))
            return Information(DenseBlock(total[:, :count, :count]), total[:, :count, count:], total[:, count:, count:])

        return Point(value, residual, gradient, information)


def _uphill(information: Floats, variances: slice, ancillary: Floats, gradient: Floats) -> Floats:
    """Positive definite, and unchanged at a maximum. Given the variances, the log-likelihood is concave already."""
    if not np.isfinite(information).all():
        return information
    scale = np.diag(information).copy()
    scale[variances] = 0
    inverse = Cholesky(information[None], scale[None], 1e-12).inverse()[0]
    profiled = information[variances, variances] - information[variances] @ inverse @ information[:, variances]
    curvatures, axes = np.linalg.eigh(profiled)
    least = np.abs(gradient[variances] @ axes) / (LONGEST_STEP * max(np.abs(ancillary[variances]).max(), 0.5)) + 1e-8
    information[variances, variances] += (axes * (np.maximum(np.abs(curvatures), least) - curvatures)) @ axes.T
    return information
