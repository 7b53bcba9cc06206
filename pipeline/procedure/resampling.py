"""Bootstrap resamples of rows or of whole clusters, as counts of each row."""

from collections.abc import Callable, Sequence

import numpy as np

from pipeline.models.arrays import Floats, Ints, group_count

Draw = Callable[[int], Ints]
"""From a number of units u to (B, u) integers, each uniform on 0 to u − 1."""


def bootstrap_counts(draw: Draw, rows: int, clusters: Ints | None, within: Floats | None = None) -> Floats:
    """(B, n): how often each resample holds each row. It draws whole clusters, if there are any.

    `within` is the (n,) counts of a resample or fold that is itself being resampled.
    """
    units = rows if clusters is None else group_count(clusters)
    if within is None:
        drawn = draw(units)
    else:
        copies = within if clusters is None else np.bincount(clusters, within) / np.bincount(clusters)
        population = np.repeat(np.arange(units), copies.astype(np.intp))
        drawn = population[draw(len(population))]
    counts = times_drawn(drawn, units)
    return counts if clusters is None else counts.take(clusters, axis=1)


def times_drawn(resamples: Ints | Sequence[Ints], units: int) -> Floats:
    """(B, units): how often each list of units holds each one."""
    counts = np.empty((len(resamples), units))
    for row, drawn in zip(counts, resamples, strict=True):
        row[:] = np.bincount(drawn, minlength=units)
    return counts
