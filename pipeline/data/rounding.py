"""When two numbers differ only by floating-point rounding error, as 51.3 − 46.3 and 5 do.

Levels, comparisons, whole numbers, tied times and horizons all ask here.
"""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float64]

# Subtraction keeps its operands' absolute error, so a result can be off by far more than its own last bit.
_TOLERANCE = 1e-9
_LAST_BITS = 4 * np.finfo(float).eps
_TYPED_DIGITS = 13
"""Rounding error fills all 15 to 17 digits of a number. One with no more than these is taken as it is written."""
_TIED_TIMES = np.sqrt(np.finfo(float).eps)
"""As a share of the mean time. R's survival package ties times that are this close."""
_SHORTEST_RUN = 5
"""This many 0s or 9s after a short decimal seldom come by chance."""
_MAX_SINGLE_ERROR = 3e-4
"""That of a difference of numbers in the low thousands, such as years."""
_MAX_EXACT_POWER = 22
"""10 to a higher power has no exact float."""


def nearly_equal(first: Floats | float, second: Floats | float) -> NDArray[np.bool_]:
    """Whether the numbers are equal but for rounding error. Whole numbers and short decimals never merge."""
    a, b = np.broadcast_arrays(np.atleast_1d(first), np.atleast_1d(second))
    with np.errstate(invalid="ignore", over="ignore"):
        gap = np.abs(a - b)
    equal, size = a == b, np.maximum(np.abs(a), np.abs(b))
    near = (gap <= np.maximum(_TOLERANCE, _LAST_BITS * size)) & np.isfinite(gap) & ~equal
    if near.any():
        a, b, gap, size = a[near], b[near], gap[near], size[near]
        computed = ~(_is_short(a) & _is_short(b)) & (gap <= _TOLERANCE * size)
        equal[near] = computed | (_is_zero(a) & _is_zero(b))
    return equal


def snapped(values: Floats, targets: Floats | float) -> Floats:
    """Each value, or its target where only rounding error parts them."""
    return np.where(nearly_equal(values, targets), targets, values)


def snapped_to_whole(values: Floats) -> Floats:
    return snapped(values, np.round(values) + 0.0)


def is_whole(values: Floats) -> NDArray[np.bool_]:
    """False for a missing value."""
    return nearly_equal(values, np.round(values))


def outside(values: Floats, low: float, high: float) -> NDArray[np.bool_]:
    """Whether each value is beyond the limits by more than rounding error. A missing value is not."""
    return (snapped(values, low) < low) | (snapped(values, high) > high)


def decimal_sum(first: Floats, second: Floats) -> Floats:
    """The sum as decimal arithmetic gives it, where the floats' sum is within the operands' last bits of that."""
    total, size = first + second, np.maximum(np.abs(first), np.abs(second))
    places = _TYPED_DIGITS - _exponent(size)
    decimal = _rounded(total, places)
    return np.where((places > 0) & (np.abs(total - decimal) <= 2 * np.spacing(size)), decimal, total)


def from_single_precision(values: NDArray[np.floating]) -> Floats:
    """The decimals that were meant: 39.1, not 39.099998.

    Stata also stores what it computes in single precision, where 84.1 − 83.9 is 0.199997. Such a difference is a
    multiple of its operands' last bit. If that bit explains every value's distance from a short decimal, the decimals
    are taken.
    """
    decimals = values.astype(str).astype(float)
    stored = values[np.isfinite(values) & (values != 0)].astype(float)
    if values.itemsize != 4 or not len(stored) or np.abs(stored).max() > 1e5:
        return decimals
    mantissa, exponent = np.frexp(stored)
    bits = (mantissa * 2**24).astype(np.int64)
    lowest_bit = np.ldexp(bits & -bits, exponent - 24)
    for places in range(4):
        short = stored.round(places)
        if (
            short.any()
            and (np.abs(stored - short) <= np.minimum(2 * lowest_bit, min(_MAX_SINGLE_ERROR, 5e-3 / 10**places))).all()
        ):
            return values.astype(float).round(places) + 0.0
    return decimals


def tidied(values: Floats) -> Floats:
    """4.999999999999993 as 5: each value as the short decimal from which only a long run of 0s or 9s parts it."""
    tidy = values.copy()
    small = np.flatnonzero(np.abs(values) <= _TOLERANCE)
    tidy[small[_is_zero(values[small])]] = 0
    exponent = _exponent(tidy)
    with np.errstate(all="ignore"):
        mantissa = tidy / 10.0**exponent
        for digits in (10, 7, 4):
            scaled = mantissa * 10.0 ** (digits - 1)
            rows = np.flatnonzero(np.abs(scaled - np.round(scaled)) <= 10.0**-_SHORTEST_RUN)
            tidy[rows] = snapped(tidy[rows], _rounded(values[rows], digits - 1 - exponent[rows]) * (tidy[rows] != 0))
    return tidy


def merged(values: Floats) -> Floats:
    """The values tidied, with one value for each group that differs only by rounding error."""
    distinct, positions = np.unique(values, return_inverse=True)
    distinct = tidied(distinct)
    return distinct[_group_starts(nearly_equal(distinct[:-1], distinct[1:]))][positions]


def tied_times(time: Floats, horizons: Sequence[float] = ()) -> Floats:
    """Times that differ only by rounding error as one time, which is the horizon if they are at one."""
    distinct, positions = np.unique(np.append(time, horizons), return_inverse=True)
    if np.isnan(distinct).all():
        return time
    tolerance, distinct = _TIED_TIMES * np.nanmean(distinct), tidied(distinct)
    gaps, fractional = np.diff(distinct), distinct != np.round(distinct)
    groups = _group_starts((gaps <= 0) | ((gaps <= tolerance) & (fractional[:-1] | fractional[1:])))[positions]
    distinct[groups[len(time) :]] = horizons
    return distinct[groups[: len(time)]]


def _group_starts(joins: NDArray[np.bool_]) -> NDArray[np.intp]:
    """For each sorted value, the index of its group's first. `joins` says whether each is grouped with the next."""
    return np.maximum.accumulate(np.arange(len(joins) + 1) * np.append(True, ~joins))


def _exponent(values: Floats) -> Floats:
    return np.floor(np.log10(np.abs(values), out=np.zeros(values.shape), where=np.isfinite(values) & (values != 0)))


def _rounded(values: Floats, places: Floats) -> Floats:
    """To this many decimal places. Whole numbers' digits are all kept, and so are those of a minute number."""
    scale = 10.0 ** np.clip(places, 0, _MAX_EXACT_POWER)
    return np.where(places > _MAX_EXACT_POWER, values, np.round(values * scale) / scale + 0.0)


def _is_short(values: Floats) -> NDArray[np.bool_]:
    return values == _rounded(values, _TYPED_DIGITS - 1 - _exponent(values))


def _is_zero(values: Floats) -> NDArray[np.bool_]:
    """Zero, or what is left of it when a sum cancels: a few last bits of the operands, as in 0.1 + 0.2 − 0.3.

    That is a small multiple of a power of two, which a true small number such as 1e-12 is not.
    """
    small = (np.abs(values) <= _TOLERANCE) & ((np.abs(values) > 1e-22) | (values == 0))
    bits = np.frexp(np.where(small, values, 0))[0] * 2**8
    return small & (np.abs(bits - np.round(bits)) < 1e-11)
