"""A predictor's values, printed as precisely as it was measured."""

import numpy as np

from pipeline.models.arrays import Floats
from pipeline.report.numbers import value

# SAS's shortest numbers keep 13 bits, so that 0.9 comes back as 0.8999023.
_STORAGE_ERROR = 2.0**-12
_SHARE_ON_GRID = 0.95
_MAX_DECIMALS = 12
_SAMPLE = 2000
_MAX_SHIFT = 0.02
"""How far rounding may move an end, as a share of the distance between the ends."""


def data_decimals(values: Floats) -> int | None:
    """The fewest decimals that hold nearly all the values, but for the error of storing them."""
    values = values[np.isfinite(values) & (values != 0)]
    values = values[:: max(len(values) // _SAMPLE, 1)]
    for decimals in range(_MAX_DECIMALS + 1):
        on_grid = abs(values.round(decimals) - values) <= _STORAGE_ERROR * abs(values)
        if on_grid.sum() >= _SHARE_ON_GRID * len(values):
            return decimals
    return None


def exact(number: float) -> str:
    """A number that the spec states."""
    return value(number, 12)


def measured(number: float, decimals: int | None) -> str:
    """Without the error of its storage. A number between two of the data's values, as a median may be, stays there."""
    rounded = number if decimals is None else round(number, decimals)
    return value(rounded if abs(rounded - number) <= _STORAGE_ERROR * abs(number) else number)


def contrast_ends(start: float, end: float, decimals: int | None) -> tuple[str, str]:
    """To the data's decimals and four figures, or to more where fewer would misstate the distance between them.

    >>> contrast_ends(0.8999023, 1.8999023, 1), contrast_ends(1.25, 3.0, 0), contrast_ends(1000.21, 1000.43, 2)
    (('0.9', '1.9'), ('1.25', '3'), ('1000.21', '1000.43'))
    """

    def printed(number: float) -> str:
        for more in range(_MAX_DECIMALS):
            rounded = number if decimals is None else round(number, decimals + more)
            text = value(rounded, 4 + more)
            if abs(float(text.replace(",", "").replace("−", "-")) - number) <= _MAX_SHIFT * abs(end - start):
                break
        return text.replace(",", "") if abs(number) < 10_000 else text

    return printed(start), printed(end)
