"""Dates as people write them, to days since 1970."""

import datetime
import re

import numpy as np
from numpy.typing import NDArray

from pipeline.data.table import Table

_ORDERS = ("day_first", "month_first")
_EPOCH = datetime.datetime(1970, 1, 1, tzinfo=datetime.UTC)
_MONTH_NAMES = "january february march april may june july august september october november december"
_MONTHS = {
    spelling: number for number, name in enumerate(_MONTH_NAMES.split(), 1) for spelling in (name, name[:3], name[:4])
}
_CLOCK = r"(?:[t ,:]+(?P<clock>\d\d?:\d\d(?::\d\d(?:\.\d+)?)?) ?(?P<half>[ap]m)? ?(?P<zone>z|utc|[-+]\d\d:?\d\d)?)?"
_LAYOUTS = [
    re.compile(layout + _CLOCK, re.ASCII)
    for layout in (
        r"(?P<year>\d{4})[-/.](?P<month>\d\d?|[a-z]+)[-/.](?P<day>\d\d?)",
        r"(?P<day>\d\d?)[-/. ]*(?P<month>[a-z]+)[-/., ]*(?P<year>\d{4})",
        r"(?P<month>[a-z]+)\.? (?P<day>\d\d?),? (?P<year>\d{4})",
        r"(?P<first>\d\d?)[-/.](?P<second>\d\d?)[-/.](?P<year>\d{4})",
    )
]


def days(text: str, order: str | None = None) -> float:
    """NaN if the text is not a date. A day and a month that are both numbers, before the year, need `order`."""
    found = next(filter(None, (layout.fullmatch(text.lower()) for layout in _LAYOUTS)), None)
    if found is None:
        return np.nan
    parts = found.groupdict()
    if "first" in parts:
        if order is None:
            return np.nan
        parts["day"], parts["month"] = found.group("first", "second")[:: 1 if order == "day_first" else -1]
    try:
        date = datetime.date(int(parts["year"]), _MONTHS.get(parts["month"]) or int(parts["month"]), int(parts["day"]))
        hour, _, rest = (parts["clock"] or "0:00").partition(":")
        hour = int(hour) % 12 + 12 * (parts["half"] == "pm") if parts["half"] else int(hour)
        zone = "Z" if parts["zone"] in (None, "z", "utc") else parts["zone"]
        moment = datetime.datetime.combine(date, datetime.time.fromisoformat(f"{hour:02}:{rest}{zone}"))
    except ValueError:
        return np.nan
    return (moment - _EPOCH) / datetime.timedelta(days=1)


def is_date(text: str) -> bool:
    return any(not np.isnan(days(text.strip(), order)) for order in _ORDERS)


def column_days(table: Table, name: str) -> NDArray[np.float64]:
    """A column of dates. Day or month comes first as the spec says, or as the only order that fits every cell."""
    cells = table.texts(name)
    orders = (table.date_order,) if table.date_order else _ORDERS
    readings = [
        np.array([*(days(text, order) for text in cells.categories.tolist()), np.nan])[cells.codes] for order in orders
    ]
    readings.sort(key=lambda reading: np.isnan(reading).sum())
    fix = "Write it as 2024-01-31, with four digits for the year, or list it under `data.na` if it means missing."
    if table.is_numeric(name):
        fix = "If the column counts days, as a spreadsheet's serial numbers do, subtract in place of `days_between`."
    fault = f"is not a date{' with `dates: ' + table.date_order + '`' if table.date_order else ''}"
    table.refuse_where(np.isnan(readings[0]) & ~table.missing(name), name, fault, fix)
    if np.isnan(readings[0]).sum() == np.isnan(readings[-1]).sum():
        fix = "Add `dates: day_first` or `dates: month_first` under `data`."
        table.refuse_where(abs(readings[0] - readings[-1]) > 0, name, "is ambiguous: day or month may come first", fix)
    return readings[0]
