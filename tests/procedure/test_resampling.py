"""Bootstrap counts against resamples that are written out row by row."""

import numpy as np
import pytest

from pipeline.procedure.resampling import bootstrap_counts

CLUSTERS = np.array([2, 0, 0, 1, 3, 3, 3, 1])


@pytest.mark.parametrize("clusters", [None, CLUSTERS])
@pytest.mark.parametrize("nested", [False, True])
def test_counts_are_those_of_the_units_drawn(clusters, nested):
    unit_of = np.arange(8) if clusters is None else clusters
    copies = np.array([2, 0, 1, 1, 0, 3, 1, 0])[: unit_of.max() + 1] if nested else np.ones(unit_of.max() + 1, int)
    population = [unit for unit, times in enumerate(copies) for _ in range(times)]

    def draw(units):
        assert units == len(population)
        return np.random.default_rng(0).integers(units, size=(20, units))

    counts = bootstrap_counts(draw, 8, clusters, copies[unit_of].astype(float) if nested else None)
    drawn = [[population[place] for place in places] for places in draw(len(population))]
    assert counts.tolist() == [[units.count(unit) for unit in unit_of] for units in drawn]
