"""Predictive mean matching: each recipient's donor is one of the few whose predictions are nearest its own."""

import numpy as np

from pipeline.models.arrays import Floats, Ints

DONORS = 5
_TIED = 1e-11


def match(donors: Floats, fitted: Floats, drawn: Floats, counts: Floats, random: np.random.Generator) -> Ints:
    """Each recipient's place among the donors.

    `donors` (donors, d) and `fitted` (recipients, d) are predictions from the estimated coefficients, `drawn` are
    the recipients' from a posterior draw, and `counts` say how many rows each donor stands for.
    """
    pool = min(DONORS, len(donors))
    order = np.argsort(donors[:, 0])
    line, pick = donors[order, 0], random.integers(pool, size=len(drawn))
    if donors.shape[1] == 1:
        # The nearest few are a window on the sorted line, which moves on at the midpoints of its ends.
        chosen = order[np.searchsorted(line[:-pool] + line[pool:], 2 * drawn[:, 0]) + pick]
    else:
        chosen = _nearest(donors, drawn, pool)[np.arange(len(drawn)), pick]
    if not (np.diff(line) < _TIED).any():
        return chosen

    # Tied donors share their turns. The weights are a Bayesian bootstrap, as no coefficient can tell them apart.
    runs = np.empty(len(line), np.intp)
    runs[order] = np.cumsum(np.diff(line, prepend=line[0]) >= _TIED)
    order = np.argsort(runs, kind="stable")
    edges = np.append(0, np.cumsum(np.bincount(runs)))
    first, last = np.searchsorted(line, [fitted[:, 0] - _TIED, fitted[:, 0] + _TIED])
    # A recipient with enough exact matches needs no model to find its like.
    run = runs[np.where(last - first >= pool, order[np.minimum(first, len(line) - 1)], chosen)]
    start, stop = edges[run], edges[run + 1]
    totals = np.append(0, np.cumsum(random.standard_gamma(counts[order])))
    places = np.searchsorted(totals, random.uniform(totals[start], totals[stop]), side="right") - 1
    return order[np.clip(places, start, stop - 1)]


def _nearest(donors: Floats, recipients: Floats, count: int) -> Ints:
    from scipy.spatial import KDTree

    tree = KDTree(donors, leafsize=16, compact_nodes=False, balanced_tree=False)
    return np.reshape(tree.query(recipients, count)[1], (len(recipients), count))
