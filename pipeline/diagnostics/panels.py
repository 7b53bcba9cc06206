"""The points that a diagnostic plot draws. Their number does not grow with the rows."""

from typing import Literal

import numpy as np

from pipeline.frozen import frozen
from pipeline.models.arrays import Floats, Ints
from pipeline.records import MIN_ROWS

MAX_POINTS = 300
_EXTREMES = 10
MAX_BINS = 30

PanelKind = Literal[
    "residuals", "quantile_residuals", "binned", "martingale", "scale_location", "qq", "simulated", "dispersion",
    "leverage", "influence", "ranked_influence", "hazards", "odds", "survival",
]  # fmt: skip
SCATTERS: tuple[PanelKind, ...] = (
    "residuals", "quantile_residuals", "scale_location", "qq", "leverage", "influence", "ranked_influence",
)  # fmt: skip
"""The kinds in which a point is one row, unless rows may not be shown."""


@frozen
class MarkedRow:
    row: int
    """Among the analysed rows, from 1."""
    x: float
    y: float


@frozen
class Panel:
    kind: PanelKind
    points: Floats
    """(2, m): x and y."""
    reference: Floats | None = None
    """(2, m): the line that the model expects."""
    band: Floats | None = None
    """(3, m): x, low and high."""
    trend: Floats | None = None
    """(2, m): means over groups of rows."""
    term: str | None = None
    part: str | None = None
    """The part of the term, or the level of the response, that it shows."""
    ticks: tuple[str, ...] = ()
    """Where x is a cut point, the level of the response that starts at each."""
    marked: tuple[MarkedRow, ...] = ()
    """The points to label with their place in the file."""


def _sort_key(values: Floats) -> Floats:
    """Values that differ only by a processor's rounding are tied."""
    return np.round((values - values.min()) / (np.ptp(values) or 1), 9)


def _least(key: Floats, count: int) -> Ints:
    """The first rows of a stable sort, without sorting the rest."""
    last = min(count, len(key)) - 1
    rows = np.flatnonzero(~(key > np.partition(key, last)[last]))
    return rows[np.argsort(key[rows], kind="stable")[:count]]


def thinned(x: Floats, y: Floats) -> Floats:
    """(2, m): all points if they are few; else the most extreme, and others evenly spaced in the order of x."""
    order = np.argsort(_sort_key(x), kind="stable")
    if len(x) > MAX_POINTS:
        key = _sort_key(y)
        lowest, greatest = _least(key, _EXTREMES), len(y) - 1 - _least(-key[::-1], _EXTREMES)
        even = order[np.linspace(0, len(x) - 1, MAX_POINTS - 2 * _EXTREMES).astype(np.intp)]
        order = np.unique(np.concatenate([even, lowest, greatest]))
    return np.array([x[order], y[order]])


def highest(x: Floats, y: Floats, count: int) -> tuple[MarkedRow, ...]:
    """The rows with the largest y, the largest first."""
    rows = _least(-_sort_key(y), count)
    return tuple(MarkedRow(int(row) + 1, float(x[row]), float(y[row])) for row in rows)


def bin_means(x: Floats, *values: Floats) -> Floats:
    """(1 + len(values), m): what stands in for a scatter plot's points where rows may not be shown."""
    return binned(x, int(np.clip(len(x) // MIN_ROWS, 1, MAX_BINS)), *values)[1:]


def binned(x: Floats, count: int, *values: Floats) -> Floats:
    """(2 + len(values), m): the size, and the means of x and of each value, in about `count` equal bins along x.

    Ties stay together. No bin has under `MIN_ROWS` rows, so with fewer rows than that there is none.
    """
    key = _sort_key(x)
    bins = np.searchsorted(np.quantile(key, np.arange(1, count) / count, method="lower"), key)
    return means_by_bin(bins, x, *values)


def means_by_bin(bins: Ints, *values: Floats) -> Floats:
    """(1 + len(values), m): each bin's size and means, once the small bins have joined their neighbours."""
    bins = merged_bins(np.bincount(bins))[bins]
    sizes = np.bincount(bins)
    shown = sizes >= MIN_ROWS
    return np.array([sizes[shown], *(np.bincount(bins, column)[shown] / sizes[shown] for column in values)])


def merged_bins(sizes: Ints) -> Ints:
    """A new number for each bin. A small bin joins the next, or the one before if it is the last."""
    numbers, current, rows = np.empty(len(sizes), np.intp), 0, 0
    for index, size in enumerate(sizes):
        numbers[index], rows = current, rows + size
        if rows >= MIN_ROWS:
            current, rows = current + 1, 0
    return np.minimum(numbers, max(current - 1, 0))


def averaged_bars(counts: Ints) -> Floats:
    """A histogram in which a bar of too few rows is averaged with its neighbours."""
    groups = merged_bins(counts)
    totals = np.bincount(groups, counts)
    return (np.where(totals >= MIN_ROWS, totals, 0) / np.bincount(groups))[groups]


def horizontal_line(x: Floats, height: float) -> Floats | None:
    return np.array([[x.min(), x.max()], [height, height]]) if len(x) else None


def departure_panel(kind: PanelKind, x: Floats, departure: Floats, margin: Floats, part: str | None = None) -> Panel:
    """Of points that the model expects to be zero, with their 95% band."""
    band = np.array([x, -margin, margin])
    return Panel(kind, np.array([x, departure]), horizontal_line(x, 0), band, part=part)
