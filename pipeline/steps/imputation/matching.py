"""Predictive mean matching: each recipient's donor is one of the few whose predictions are nearest its own.

The donors on offer are a bootstrap sample of the observed rows.
"""

import numpy as np

from pipeline.models.arrays import Floats, Ints

DONORS = 3
_EXACT_MATCHES = 5
_TIED = 1e-11


def match(
    donors: Floats, fitted: Floats, drawn: Floats, counts: Floats, random: np.random.Generator, *, resample: bool = True
) -> Ints:
    """Each recipient's place among the donors.

    `donors` (donors, d) and `fitted` (recipients, d) are predictions from the estimated coefficients, `drawn` are
    the recipients' from a posterior draw, and `counts` say how many rows each donor stands for.
    """
    offered = order = donors[:, 0].argsort()
    on_offer = donors.take(order, 0)
    sorted_means = on_offer[:, 0]
    if resample:
        # Where donors are sparse, the same few would serve in every imputation, and the errors would be too small.
        ranks = random.integers(len(order), size=len(order)).astype(np.int32)
        ranks.sort()
        offered, on_offer = order.take(ranks), on_offer.take(ranks, 0)
    chosen = offered.take(_among_nearest(on_offer, drawn, random))
    if not np.count_nonzero(sorted_means[1:] - sorted_means[:-1] < _TIED):
        return chosen

    # Tied donors are drawn at random. The weights are a Bayesian bootstrap, as no coefficient can tell them apart.
    runs = np.empty(len(sorted_means), np.intp)
    runs[order] = np.cumsum(np.diff(sorted_means, prepend=sorted_means[0]) >= _TIED)
    order = np.argsort(runs, kind="stable")
    edges = np.append(0, np.cumsum(np.bincount(runs)))
    first, last = np.searchsorted(sorted_means, [fitted[:, 0] - _TIED, fitted[:, 0] + _TIED])
    # A recipient with enough exact matches needs no regression to find a donor.
    run = runs[np.where(last - first >= _EXACT_MATCHES, order[np.minimum(first, len(sorted_means) - 1)], chosen)]
    start, stop = edges[run], edges[run + 1]
    totals = np.append(0, np.cumsum(random.standard_gamma(counts[order])))
    places = np.searchsorted(totals, random.uniform(totals[start], totals[stop]), side="right") - 1
    return order[np.clip(places, start, stop - 1)]


def _among_nearest(donors: Floats, recipients: Floats, random: np.random.Generator) -> Ints:
    """One of each recipient's nearest donors, which come sorted by their first coordinate."""
    pool = min(DONORS, len(donors))
    pick = random.integers(pool, size=len(recipients))
    if donors.shape[1] == 1:
        # The nearest few are a window of the sorted donors, which moves on at the midpoints of its ends.
        return (donors[:-pool, 0] + donors[pool:, 0]).searchsorted(2 * recipients[:, 0]) + pick
    from scipy.spatial import KDTree

    tree = KDTree(donors, leafsize=16, compact_nodes=False, balanced_tree=False)
    return np.reshape(tree.query(recipients, pool)[1], (-1, pool))[np.arange(len(recipients)), pick]
