"""Each row's term of a fit's gradient, from which sandwich errors and measures of influence are made."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from pipeline.models.arrays import Floats, Ints, group_count
from pipeline.models.segments import Segments


@dataclass(frozen=True)
class RowScores:
    """The derivatives of each row's weighted log-likelihood. Over the rows they add up to the gradient."""

    slopes: Floats
    """(n, P)"""
    ancillary: Callable[[Floats], Floats]
    """From (k, m) directions in the ancillary parameters to (n, m) derivatives along them. k can be as large as n."""


def group_sums(values: Floats, groups: Ints, count: int) -> Floats:
    """(n, m) to (count, m)."""
    return Segments(groups, count).sums(values.T).reshape(values.shape[1], count).T


def cluster_sums(scores: Floats, clusters: Ints | None) -> Floats:
    """(n, m) to (G, m), scaled by √(G / (G − 1)) so that their cross-product is the meat of the sandwich."""
    if clusters is None:
        return scores
    count = group_count(clusters)
    return group_sums(scores, clusters, count) * np.sqrt(count / (count - 1))
