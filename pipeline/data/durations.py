"""Durations, as pandas, Python, R, spreadsheets and ISO 8601 write them."""

import math
import re

from pipeline.data.notation import half_width

SECONDS_IN_DAY = 86_400

_SECONDS_IN = {"weeks": 7 * SECONDS_IN_DAY, "days": SECONDS_IN_DAY, "hours": 3_600, "minutes": 60, "seconds": 1}
_NUMBER = r"\d+(?:\.\d+)?"
# Minutes and seconds are both required, since 7:30 may be hours or minutes.
_CLOCK = r"(?P<hours>\d+):(?P<minutes>[0-5]\d):(?P<seconds>[0-5]\d(?:\.\d+)?)"
_LAYOUTS = [
    re.compile(layout, re.ASCII)
    for layout in (
        rf"(?P<sign>-)?{_CLOCK}",
        # Here the sign belongs to the days alone: -1 days +23:00:00 is an hour before.
        rf"(?P<days>-?\d+) days?,? \+?{_CLOCK}",
        rf"(?P<sign>-)?(?:(?P<weeks>{_NUMBER}) ?weeks? ?)?(?:(?P<days>{_NUMBER}) ?days? ?)?"
        rf"(?:(?P<hours>{_NUMBER}) ?hours? ?)?(?:(?P<minutes>{_NUMBER}) ?min(?:ute)?s? ?)?"
        rf"(?:(?P<seconds>{_NUMBER}) ?sec(?:ond)?s?)?",
        rf"(?P<sign>-)?p(?:(?P<weeks>{_NUMBER})w)?(?:(?P<days>{_NUMBER})d)?"
        rf"(?:t(?:(?P<hours>{_NUMBER})h)?(?:(?P<minutes>{_NUMBER})m)?(?:(?P<seconds>{_NUMBER})s)?)?",
    )
]


def duration_seconds(text: str) -> float:
    """NaN if the text is not a duration. A bare number is not, and nor are months or years, whose length varies."""
    text = half_width(text.strip().lower())
    match = next(filter(None, (layout.fullmatch(text) for layout in _LAYOUTS)), None)
    parts = match.groupdict() if match else {}
    seconds = [float(parts[unit]) * length for unit, length in _SECONDS_IN.items() if parts.get(unit)]
    return (-1 if parts.get("sign") else 1) * sum(seconds) if seconds else math.nan


def is_duration(text: str) -> bool:
    return not math.isnan(duration_seconds(text))
