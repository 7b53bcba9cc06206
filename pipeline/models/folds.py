"""Stratified folds."""

import numpy as np

from pipeline.models.arrays import Floats, Ints


def draw_folds(y: Floats, clusters: Ints | None, folds: int, random: np.random.Generator) -> Ints:
    """Each row's fold. The response is spread evenly over the folds, and a cluster stays whole."""
    if clusters is not None:
        _, unit = np.unique(clusters, return_inverse=True)
        return draw_folds(np.bincount(unit, y) / np.bincount(unit), None, folds, random)[unit]
    shuffled = random.permutation(len(y))
    order = shuffled[np.argsort(y[shuffled], kind="stable")]
    # In order of the response, each run of k rows gives one row to each of the k folds.
    runs = random.permuted(np.tile(np.arange(folds), (-(-len(y) // folds), 1)), axis=1)
    assigned = np.empty(len(y), np.intp)
    assigned[order] = runs.ravel()[: len(y)]
    return assigned
