"""Performance metrics, as the kind of response defines them."""

import numpy as np

from pipeline.models.arrays import Floats
from pipeline.models.family import Family
from pipeline.responses import kind_of
from pipeline.responses.sums import Tallies


def metric_values(family: Family, tallies: Tallies) -> dict[str, Floats]:
    """Each metric for each member. It is NaN where it is undefined."""
    with np.errstate(divide="ignore", invalid="ignore"):
        values = kind_of(family.outcome).metrics(family, tallies)
    return values | {name: tallies[name] for name in ("slope",) if name in tallies}


def mean_of_defined(values: Floats) -> Floats:
    """The mean over members, leaving out NaN. It is NaN only where every member's value is."""
    defined = ~np.isnan(values)
    with np.errstate(invalid="ignore"):
        return np.where(defined, values, 0).sum(axis=0) / defined.sum(axis=0)


def variance_of_defined(values: Floats) -> Floats:
    return mean_of_defined((values - mean_of_defined(values)) ** 2)
