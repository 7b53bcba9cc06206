"""The response in the form in which it tells of a predictor."""

import numpy as np

from pipeline.models.arrays import Floats, Ints
from pipeline.models.outcome import Outcome

_MAX_ORDINAL_INDICATORS = 7
_MAX_STRATUM_INDICATORS = 30


def response_columns(outcome: Outcome, counts: Floats) -> Floats:
    """(n, r), standardised. Each row of the outcome stands for `counts` rows."""
    columns = np.column_stack(_forms(outcome, counts))
    columns = columns[:, np.ptp(columns, axis=0) > 0]
    columns = columns - counts @ columns / counts.sum()
    return columns / np.sqrt(counts @ columns**2 / counts.sum())


def _forms(outcome: Outcome, counts: Floats) -> list[Floats]:
    y = outcome.y
    if outcome.time is not None:
        strata = np.zeros(len(y), np.intp) if outcome.strata is None else outcome.strata
        hazard = np.empty(len(y))
        for rows in np.split(np.argsort(strata, kind="stable"), np.cumsum(np.bincount(strata))[:-1]):
            hazard[rows] = nelson_aalen(outcome.time[rows], y[rows], counts[rows])
        return [y, hazard, *(_indicators(strata) if len(np.unique(strata)) <= _MAX_STRATUM_INDICATORS else [])]
    if outcome.family in ("poisson", "negative_binomial"):
        # The Poisson likelihood is linear in the count and the time at risk; the logarithms serve overdispersion.
        exposure = [] if outcome.offset is None else [outcome.offset, np.exp(outcome.offset)]
        return [y, np.log1p(y), *exposure]
    if outcome.family == "ordinal" and len(np.unique(y)) > _MAX_ORDINAL_INDICATORS:
        level = y.astype(np.intp)
        shares = np.bincount(level, counts) / counts.sum()
        rank = (np.cumsum(shares) - shares / 2)[level]
        return [rank, np.log(rank), np.log1p(-rank)]
    return (_indicators(y) or [y]) if outcome.family in ("ordinal", "multinomial") else [y]


def _indicators(values: Floats | Ints) -> list[Floats]:
    return [(values == value).astype(float) for value in np.unique(values)[1:]]


def nelson_aalen(time: Floats, status: Floats, counts: Floats) -> Floats:
    """The cumulative hazard at each row's own time."""
    _, place = np.unique(time, return_inverse=True)
    at_risk = np.cumsum(np.bincount(place, counts)[::-1])[::-1]
    return np.cumsum(np.bincount(place, counts * status) / at_risk)[place]
