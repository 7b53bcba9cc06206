"""Each cluster's leverage, from which CR2 corrects a sandwich. A row on its own is a cluster, and CR2 is then HC2.

Leverages are those of a working model: weighted least squares on the columns and intercepts, with the family's
weights. For a generalised linear model that is the fit itself. Its Q parameters are whitened, so that their
information is the identity, and cluster g's share of it is a Q × Q matrix M. CR2's adjustment of the cluster's
residuals by (I − H)^(−1/2), where H is its block of the hat matrix, is then one of its score by (I − M)^(−1/2), so
no matrix grows with the square of the rows. See `unequal_variances` for a cluster whose rows differ in variance.
"""

from collections.abc import Iterator
from dataclasses import replace
from functools import cached_property
from itertools import product

import numpy as np

from pipeline.frozen import frozen
from pipeline.models.arrays import Bools, Floats, Ints, group_count, row_dot
from pipeline.models.cholesky import pivots
from pipeline.models.robust.unequal_variances import adjusted
from pipeline.models.scores import group_sums

_FULL_LEVERAGE = 1 - 1e-6
_ALIASED = 1e-12
# Under this leverage, unequal variances change a cluster's influence by less than about half of it.
_SLIGHT_LEVERAGE = 1e-4
# Up to this many strata have a column each. More are absorbed, by centring the columns within them.
_MAX_STRATUM_COLUMNS = 50


@frozen
class Shares:
    """The shares of the information of G clusters of about one size: each is `factors`ᵀ `factors`."""

    clusters: Ints
    """(G,)"""
    factors: Floats
    """(G, r, Q): orthogonal rows, whose squared lengths are the leverages."""
    leverages: Floats
    """(G, r)"""
    adjustment: Floats | None = None
    """(G, r, r): what takes the place of the diagonal `inflation`, where the rows' variances are unequal."""

    def inflated(self, which: Ints, loadings: Floats) -> Floats:
        """Some of the clusters' (g, r, q) loadings on their factors, after CR2's adjustment."""
        if self.adjustment is None:
            return loadings * self.inflation[which, :, None]
        return self.adjustment[which] @ loadings

    @cached_property
    def inflation(self) -> Floats:
        """(G, r): (1 − leverage)^(−1/2), or zero at a leverage of 1, where the residual is always zero."""
        return np.where(self.leverages < _FULL_LEVERAGE, (1 - np.minimum(self.leverages, _FULL_LEVERAGE)) ** -0.5, 0)


class WorkingModel:
    def __init__(
        self,
        matrix: Floats,
        weights: Floats,
        free: Bools,
        clusters: Ints | None,
        strata: Ints | None = None,
        variances: Floats | None = None,
    ) -> None:
        """For (n, p) columns, each row's (n, E, E) information in its linear predictors, and the (E, p) free slopes.

        `variances` are those of the rows' responses, in a generalised linear model.
        """
        self._clusters, equations, used = clusters, len(free), free.any(axis=0)
        self._baselines, matrix = np.ones((len(matrix), 1)), matrix if used.all() else matrix[:, used]
        self._scale, self.absorbed_share = np.ones(1), 0.0
        """The share of the information in absorbed strata that each lie within one cluster."""
        if strata is not None:
            strata = np.unique(strata, return_inverse=True)[1]
            if (count := group_count(strata)) <= _MAX_STRATUM_COLUMNS:
                indicators = strata[:, None] == np.arange(1, count)
                self._baselines = np.hstack([self._baselines, indicators - indicators.mean(axis=0)])
            else:
                matrix = self._absorb(matrix, np.einsum("nee->n", weights), strata)
        columns, baselines = np.hstack([self._baselines, matrix]), self._baselines.shape[1]
        places = np.arange(equations * columns.shape[1]).reshape(equations, -1)
        # The intercepts come first, and the slopes last.
        order = np.append(places[:, :baselines].T, places[:, baselines:][free[:, used]])
        information = _information(columns[None], weights[None])[0][np.ix_(order, order)]
        kept = pivots(information[None], np.diag(information)[None], _ALIASED)[0] > 0
        self._kept_baselines, kept_slopes = np.split(kept, [equations * baselines])
        self._slopes = np.flatnonzero(free)[kept_slopes]
        self._root = np.linalg.cholesky(information[np.ix_(kept, kept)])
        self._inverse_root = np.linalg.inv(self._root)
        whitener = np.zeros((places.size, len(self._root)))
        whitener[order[kept]] = self._inverse_root.T
        self.whitener = np.zeros((equations + free.size, len(self._root)))
        """(E + P, Q): whitens a contrast's weights on the intercepts, then the slopes."""
        self.whitener[:equations] = whitener[places[:, 0]]
        self.whitener[equations + self._slopes] = whitener[order[kept][self._kept_baselines.sum() :]]
        self.shares = tuple(_shares(columns, weights, whitener, clusters))
        self._for_variances: Floats | None = None
        """(n, Q): what unequal variances add to its cluster's whitened score, for each unit of a row's residual."""
        if clusters is not None and variances is not None and np.ptp(variances) > 0:
            self._allow_for(variances, columns @ whitener, np.sqrt(weights[:, 0]), clusters)

    def _allow_for(self, variances: Floats, whitened: Floats, root_weights: Floats, clusters: Ints) -> None:
        """A cluster with a leverage of 1 keeps the symmetric adjustment, since the other would then be biased."""
        self._for_variances, allowed = np.zeros_like(whitened), []
        for shares in self.shares:
            largest = shares.leverages.max(axis=1)
            places = np.flatnonzero((largest > _SLIGHT_LEVERAGE) & (largest < _FULL_LEVERAGE))
            adjustment = shares.inflation[..., None] * np.eye(shares.leverages.shape[1])
            for which, rows, real in _stacks(clusters, shares.clusters[places]):
                own, roots = places[which], root_weights[rows] * real[..., None]
                factors, leverages = shares.factors[own], shares.leverages[own]
                directions = (whitened[rows] * roots) @ factors.mT
                directions /= np.where(leverages > _ALIASED, leverages, np.inf)[:, None]
                moved = adjusted(directions, leverages, variances[rows])
                added = (moved - directions @ adjustment[own]) / np.where(roots > 0, roots, np.inf)
                self._for_variances[rows[real]] = (added @ factors)[real]
                adjustment[own] = directions.mT @ moved
            allowed.append(replace(shares, adjustment=adjustment))
        self.shares = tuple(allowed)

    def _absorb(self, matrix: Floats, weights: Floats, strata: Ints) -> Floats:
        """The columns centred within strata. A cluster's leverage on their baselines becomes one factor."""
        clusters, count = np.arange(len(strata)) if self._clusters is None else self._clusters, group_count(strata)
        totals = np.maximum(np.bincount(strata, weights), 1e-300)
        cells, cell = np.unique(clusters * count + strata, return_inverse=True)
        in_cell = np.bincount(cell, weights)
        shares = in_cell / totals[cells % count]
        alone = shares >= _FULL_LEVERAGE
        self.absorbed_share = float(in_cell[alone].sum() / in_cell.sum())
        leverages = np.bincount(cells // count, in_cell * shares * ~alone)
        self._scale = (1 - leverages / np.maximum(np.bincount(clusters, weights), 1e-300)) ** -0.5
        return matrix - (group_sums(matrix * weights[:, None], strata, count) / totals[:, None])[strata]

    def corrections(self, residuals: Floats, influence: Floats, *, floored: bool = False) -> tuple[Floats, Floats]:
        """What CR2 adds to each cluster's influence on the intercepts if the slopes were known, and on the slopes.

        `residuals` are the (E, n) derivatives in the linear predictors, and `influence` is (G, P). If `floored`, no
        contrast is left with less variance than the working model gives it.
        """
        scores = (self._baselines[:, :, None] * residuals.T[:, None]).reshape(len(self._baselines), -1)
        if self._clusters is not None:
            scores = group_sums(scores, self._clusters, len(influence))
        equations, split = len(residuals), self._kept_baselines.sum()
        whitened = np.hstack(
            [
                scores[:, self._kept_baselines] @ self._inverse_root[:split, :split].T,
                influence[:, self._slopes] @ self._root[split:, split:],
            ]
        )
        added = np.zeros_like(whitened)
        for shares in self.shares:
            gain = (shares.inflation - 1) / np.maximum(shares.leverages, 1e-100)
            along = gain * row_dot(shares.factors, whitened[shares.clusters, None])
            added[shares.clusters] = np.einsum("gr,grq->gq", along, shares.factors)
        if self._clusters is not None and self._for_variances is not None:
            added += group_sums(self._for_variances * residuals.T, self._clusters, len(added))
        added += (self._scale[:, None] - 1) * (whitened + added)
        if floored:
            left, sds, right = np.linalg.svd(whitened + added, full_matrices=False)
            added += left * np.maximum(1 - sds, 0) @ right
        slopes = np.zeros_like(influence)
        slopes[:, self._slopes] = added[:, split:] @ self._inverse_root[split:, split:]
        return added[:, :equations] @ self._inverse_root[:equations, :equations], slopes


def _information(columns: Floats, weights: Floats) -> Floats:
    """(G, E·p, E·p), of G groups of rows with (G, m, p) columns and (G, m, E, E) weights."""
    (groups, _, width), equations = columns.shape, weights.shape[-1]
    information = np.empty((groups, equations, width, equations, width))
    for e, f in product(range(equations), repeat=2):
        information[:, e, :, f] = columns.mT @ (columns * weights[..., e, f, None])
    return information.reshape(groups, equations * width, -1)


def _whitened_rows(columns: Floats, weights: Floats, whitener: Floats) -> Floats:
    """(G, m·E, Q): rows whose cross-product is each group's share of the information."""
    (groups, size, width), equations = columns.shape, weights.shape[-1]
    rows = (columns.reshape(-1, width) @ np.hstack(np.split(whitener, equations))).reshape(groups, size, equations, -1)
    if equations == 1:
        return rows[:, :, 0] * np.sqrt(weights[..., 0])
    values, vectors = np.linalg.eigh(weights)
    return (np.sqrt(np.maximum(values, 0))[..., None] * (vectors.mT @ rows)).reshape(groups, size * equations, -1)


def _shares(columns: Floats, weights: Floats, whitener: Floats, clusters: Ints | None) -> Iterator[Shares]:
    large: list[tuple[Ints, Floats]] = []
    for which, own_columns, own_weights in _by_size(columns, weights, clusters):
        if own_columns.shape[1] * weights.shape[-1] >= whitener.shape[1]:
            large.append((which, _information(own_columns, own_weights)))
            continue
        rows = _whitened_rows(own_columns, own_weights, whitener)
        if rows.shape[1] > 1:
            rows = np.linalg.eigh(rows @ rows.mT)[1].mT @ rows
        yield Shares(which, rows, row_dot(rows, rows))
    if large:
        which, information = map(np.concatenate, zip(*large, strict=True))
        leverages, vectors = np.linalg.eigh(whitener.T @ information @ whitener)
        leverages = np.maximum(leverages, 0)
        yield Shares(which, np.sqrt(leverages)[..., None] * vectors.mT, leverages)


def _by_size(columns: Floats, weights: Floats, clusters: Ints | None) -> Iterator[tuple[Ints, Floats, Floats]]:
    """Stacks of clusters, with their columns and weights. Padding has no weight."""
    if clusters is None:
        yield np.arange(len(columns)), columns[:, None], weights[:, None]
        return
    for which, rows, real in _stacks(clusters, np.arange(group_count(clusters))):
        yield which, columns[rows], weights[rows] * real[..., None, None]


def _stacks(clusters: Ints, wanted: Ints) -> Iterator[tuple[Ints, Ints, Bools]]:
    """Places among the `wanted` clusters, for those within a factor of two in size; their (G, m) rows; and a mask.

    The mask is false where a cluster is padded with its first row.
    """
    sizes, order = np.bincount(clusters), np.argsort(clusters, kind="stable")
    starts, sizes = (sizes.cumsum() - sizes)[wanted], sizes[wanted]
    padded = np.ceil(np.log2(np.maximum(sizes, 1)))
    for power in np.unique(padded):
        which = np.flatnonzero(padded == power)
        places = np.arange(sizes[which].max())
        real = places < sizes[which, None]
        yield which, order[starts[which, None] + places * real], real
