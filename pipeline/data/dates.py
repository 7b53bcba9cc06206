"""Dates as people write them, with their time zones."""

import datetime
import re
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from pipeline.data.notation import half_width
from pipeline.data.table import Table

Floats = NDArray[np.float64]

_ORDERS = ("day_first", "month_first")
_EPOCH = datetime.datetime(1970, 1, 1)
_MONTH_NAMES = "january february march april may june july august september october november december"
_MONTHS = {
    spelling: number for number, name in enumerate(_MONTH_NAMES.split(), 1) for spelling in (name, name[:3], name[:4])
}
_ZONE = r"(?P<zone>z|utc|[-+]\d\d(?::?\d\d)?)"
_CLOCK = rf"(?:[t ,:]+(?P<clock>\d\d?:\d\d(?::\d\d(?:\.\d+)?)?) ?(?P<half>[ap]m)? ?{_ZONE}?)?"
_LAYOUTS = [
    re.compile(layout + _CLOCK, re.ASCII)
    for layout in (
        r"(?P<year>\d{4})[-/.](?P<month>\d\d?|[a-z]+)[-/.](?P<day>\d\d?)",
        r"(?P<day>\d\d?)[-/. ]*(?P<month>[a-z]+)[-/., ]*(?P<year>\d{4})",
        r"(?P<month>[a-z]+)\.? (?P<day>\d\d?),? (?P<year>\d{4})",
        r"(?P<first>\d\d?)[-/.](?P<second>\d\d?)[-/.](?P<year>\d{4})",
    )
]


class Moments(NamedTuple):
    """Dates and times, in seconds. A missing one has a `clock` of NaN."""

    clock: Floats
    """Since 1970, by the local clock."""
    offset: Floats
    """How far that clock is ahead of UTC; NaN where no time zone is given."""

    def seconds_after(self, other: "Moments") -> Floats:
        """A moment without a time zone is taken to be in the other's."""
        with np.errstate(invalid="ignore"):
            return self.clock - other.clock - np.nan_to_num(self.offset - other.offset)

    def earlier(self, other: "Moments") -> "Moments":
        return self._unless(self.seconds_after(other) > 0, other)

    def later(self, other: "Moments") -> "Moments":
        return self._unless(self.seconds_after(other) < 0, other)

    def _unless(self, replaced: NDArray[np.bool_], other: "Moments") -> "Moments":
        replaced = replaced | ~np.isfinite(other.clock)
        return Moments(np.where(replaced, other.clock, self.clock), np.where(replaced, other.offset, self.offset))


def moment(text: str, order: str | None = None) -> tuple[float, float]:
    """A `clock` and an `offset`; NaN if the text is not a date. A date such as 01/02/2024 needs `order`."""
    text = half_width(text.strip().lower())
    match = next(filter(None, (layout.fullmatch(text) for layout in _LAYOUTS)), None)
    if match is None:
        return np.nan, np.nan
    parts = match.groupdict()
    if "first" in parts:
        if order is None:
            return np.nan, np.nan
        parts["day"], parts["month"] = match.group("first", "second")[:: 1 if order == "day_first" else -1]
    try:
        date = datetime.date(int(parts["year"]), _MONTHS.get(parts["month"]) or int(parts["month"]), int(parts["day"]))
        hour, _, rest = (parts["clock"] or "0:00").partition(":")
        hour = int(hour) % 12 + 12 * (parts["half"] == "pm") if parts["half"] else int(hour)
        zone = "Z" if parts["zone"] in ("z", "utc") else parts["zone"] or ""
        time = datetime.time.fromisoformat(f"{hour:02}:{rest}{zone}")
    except ValueError:
        return np.nan, np.nan
    clock, offset = datetime.datetime.combine(date, time, None) - _EPOCH, time.utcoffset()
    return clock.total_seconds(), np.nan if offset is None else offset.total_seconds()


def is_date(text: str) -> bool:
    return any(not np.isnan(moment(text, order)[0]) for order in _ORDERS)


def column_moments(table: Table, name: str) -> Moments:
    """A column of dates. Day or month comes first as the spec says, or as the only order that fits every cell."""
    table.refuse_error_cells(name)
    cells = table.texts(name)

    def reading(order: str) -> Moments:
        distinct = np.array([*(moment(text, order) for text in cells.categories.tolist()), (np.nan, np.nan)])
        return Moments(*distinct[cells.codes].T)

    readings = [*map(reading, (table.date_order,) if table.date_order else _ORDERS)]
    readings.sort(key=lambda moments: np.isnan(moments.clock).sum())
    best, other = readings[0].clock, readings[-1].clock
    fix = "Write it as 2024-01-31, with four digits for the year, or list it under `data.na` if it means missing."
    if table.is_numeric(name):
        fix = "If the column counts days, as a spreadsheet's serial numbers do, subtract in place of `days_between`."
    fault = f"is not a date{' with `dates: ' + table.date_order + '`' if table.date_order else ''}"
    table.refuse_where(np.isnan(best) & ~table.missing(name), name, fault, fix)
    if np.isnan(best).sum() == np.isnan(other).sum():
        fix = "Add `dates: day_first` or `dates: month_first` under `data`."
        table.refuse_where(abs(best - other) > 0, name, "is ambiguous: day or month may come first", fix)
    return readings[0]
