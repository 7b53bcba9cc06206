"""Each row's share of a fit's gradient, which sandwich errors and measures of influence are made of."""

import numpy as np

from pipeline.models.arrays import Floats, Ints
from pipeline.models.families.binomial import expit
from pipeline.models.family import Family
from pipeline.models.segments import Segments


def ancillary_scores(family: Family, ancillary: Floats, eta: Floats, residual: Floats, directions: Floats) -> Floats:
    """(n, m): each row's gradient in the (k,) ancillary parameters, along (k, m) directions.

    A parameter that is no intercept counts as known, as θ does in R's sandwich: it is orthogonal to the rest.
    """
    if family.outcome.family != "ordinal":
        return residual.T @ ((family.intercept_of == np.arange(family.equations)[:, None]) @ directions)
    level, cuts = family.outcome.y.astype(np.intp), np.concatenate([[np.inf], ancillary, [-np.inf]])
    upper, lower, directions = cuts[level], cuts[level + 1], np.pad(directions, ((1, 1), (0, 0)))
    narrowness = 1 / np.expm1(upper - lower)
    rising, falling = expit(-upper - eta[0]) + narrowness, expit(lower + eta[0]) + narrowness
    return rising[:, None] * directions[level] - falling[:, None] * directions[level + 1]


def group_sums(values: Floats, groups: Ints, count: int) -> Floats:
    """(n, m) to (count, m)."""
    return Segments(groups, count).sums(values.T).reshape(values.shape[1], count).T


def cluster_sums(scores: Floats, clusters: Ints | None) -> Floats:
    """(n, m) to (G, m), scaled by √(G / (G − 1)) so that their cross-product is the sandwich's filling."""
    if clusters is None:
        return scores
    count = int(clusters.max()) + 1
    return group_sums(scores, clusters, count) * np.sqrt(count / (count - 1))
