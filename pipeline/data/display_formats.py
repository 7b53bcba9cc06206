"""Stata, SPSS and SAS store dates and durations as numbers, and only a column's display format says which they are.

pyreadstat converts a few of the formats, leaves the rest as numbers, and wraps durations at 24 hours.
"""

import datetime
import re
from collections.abc import Callable
from functools import partial

from pipeline.data.durations import SECONDS_IN_DAY

Converter = Callable[[float], datetime.datetime | datetime.timedelta]

_STATA_AND_SAS_EPOCH = datetime.datetime(1960, 1, 1)
_SPSS_EPOCH = datetime.datetime(1582, 10, 14)
# The first moments after each leap second, which Stata's %tC counts.
_AFTER_LEAP_SECONDS = sorted(
    [datetime.datetime(year, 1, 1) for year in (*range(1973, 1981), 1988, 1990, 1991, 1996, 1999, 2006, 2009, 2017)]
    + [datetime.datetime(year, 7, 1) for year in (1972, 1981, 1982, 1983, 1985, 1992, 1993, 1994, 1997, 2012, 2015)]
)


def _duration(seconds: float) -> datetime.timedelta:
    return datetime.timedelta(seconds=seconds)


def _since(epoch: datetime.datetime, unit_seconds: float, count: float) -> datetime.datetime:
    return epoch + datetime.timedelta(milliseconds=round(count * unit_seconds * 1000))


def _with_leap_seconds(milliseconds: float) -> datetime.datetime:
    moment = _since(_STATA_AND_SAS_EPOCH, 0.001, milliseconds)
    for after_leap in _AFTER_LEAP_SECONDS:
        if moment >= after_leap:
            moment -= datetime.timedelta(seconds=1)
    return moment


_WIDTH = r"\d*\.?\d*"
_CONVERTERS: dict[str, dict[str, Converter]] = {
    "stata": {
        r"%-?t?d.*": partial(_since, _STATA_AND_SAS_EPOCH, SECONDS_IN_DAY),
        r"%-?tc.*": partial(_since, _STATA_AND_SAS_EPOCH, 0.001),
        r"%-?tC.*": _with_leap_seconds,
    },
    "spss": {
        rf"([AEJS]?DATE|DATETIME|YMDHMS|QYR|MOYR|WKYR){_WIDTH}": partial(_since, _SPSS_EPOCH, 1),
        rf"[DM]?TIME{_WIDTH}": _duration,
    },
    "sas": {
        rf"(DATETIME|DATEAMPM|MDYAMPM|DT(DATE|MONYY|WKDATX)|NLDATM|(E|B|IS)8601D[TNZX]){_WIDTH}": partial(
            _since, _STATA_AND_SAS_EPOCH, 1
        ),
        rf"(DATE|(DDMMYY|MMDDYY|YYMMDD|YYMM|MMYY)[BCDNPS]?|(WEEK|WORD)DAT[EX]|MONYY|YYMON|JULIAN|NLDATE|EURDFD[DE]"
        rf"|(E|B|IS)8601DA){_WIDTH}": partial(_since, _STATA_AND_SAS_EPOCH, SECONDS_IN_DAY),
        rf"(TIME|HHMM|MMSS|TOD|TIMEAMPM|(E|B|IS)8601TM){_WIDTH}": _duration,
    },
}


def converter(package: str, display_format: str | None) -> Converter | None:
    """None for the format of a plain number."""
    formats = _CONVERTERS[package].items()
    return next((convert for pattern, convert in formats if re.fullmatch(pattern, display_format or "")), None)
