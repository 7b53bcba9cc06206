"""The response's columns, typed and checked.

The frame has `y` (floats: the value after any transform, or 1 for an event; a factor for ordinal and
categorical responses) and, where the spec names them, `time`, `person_time` and `strata`.
"""

from typing import Any

import numpy as np
import pandas as pd

from pipeline.data.levels import factor, observed_levels
from pipeline.data.predictors import frame_of, require_domain
from pipeline.data.table import Table
from pipeline.errors import InputError, did_you_mean, listing
from pipeline.spec.base import level_key
from pipeline.spec.response import ResponseSpec

TRANSFORMS = {"log": np.log, "sqrt": np.sqrt}
MAX_CATEGORIES = 50


def typed_response(table: Table, spec: ResponseSpec) -> pd.DataFrame:
    for name in spec.columns:
        table.require(name, ("response", "column" if name == spec.column else _key_of(spec, name)))
    columns = {"y": _values(table, spec)}
    if spec.time:
        columns["time"] = time = table.numbers(spec.time)
        table.refuse_where(time < 0, spec.time, "is a negative time", "Correct the cell.")
    return frame_of(columns | setting_columns(table, spec), len(table))


def setting_columns(table: Table, spec: ResponseSpec) -> dict[str, Any]:
    """`person_time` and `strata`: the columns that are known before the outcome, and that prediction needs."""
    columns = {}
    if spec.person_time:
        columns["person_time"] = at_risk = table.numbers(spec.person_time)
        fix = "Correct the cell, or exclude such rows with `where`."
        table.refuse_where(at_risk <= 0, spec.person_time, "is not a positive time at risk", fix)
    if spec.strata:
        parts = [pd.Series(factor(table, name), dtype="string") for name in spec.strata]
        columns["strata"] = pd.Categorical(parts[0].str.cat(parts[1:], sep=", ") if parts[1:] else parts[0])
    return columns


def _key_of(spec: ResponseSpec, name: str) -> str:
    return "time" if name == spec.time else "person_time" if name == spec.person_time else "strata"


def _values(table: Table, spec: ResponseSpec) -> Any:
    if spec.type in ("binary", "survival"):
        return _events(table, spec)
    if spec.type in ("ordinal", "categorical"):
        if spec.type == "ordinal" and not spec.levels and not table.is_numeric(spec.column):
            found = listing(observed_levels(table.texts(spec.column)))
            raise InputError.at(("response",), f"The order of {found} is unknown.", "Add `levels`, low to high.")
        return factor(table, spec.column, spec.levels)
    values = table.numbers(spec.column)
    if spec.type == "count":
        table.refuse_where(values < 0, spec.column, "is a negative count", "Correct the cell.")
        fix = "Counts are whole numbers. For a rate, give the count and `person_time`."
        table.refuse_where(values % 1 > 0, spec.column, "is a fractional count", fix)
    require_domain(table, spec.column, values, spec.transform)
    return TRANSFORMS[spec.transform](values) if spec.transform else values


def _events(table: Table, spec: ResponseSpec) -> Any:
    if spec.censored:
        fix = "Correct the cell, or add the code to `event` or `censored`."
        status = factor(table, spec.column, (*(spec.event or ("1",)), *spec.censored), fix)
    else:
        status = factor(table, spec.column)
    levels = list(status.categories)
    keys = list(map(level_key, levels))
    events = set(map(level_key, spec.event))
    if not events:
        if not (set(keys) <= {"0", "1"} or set(keys) <= {"false", "true"}):
            cause = f"{spec.column!r} holds {listing(levels)}, and the spec does not say which is the event."
            raise InputError.at(("response", "column"), cause, "Add `event: <code>`.")
        events = {"1", "true"}
    elif not events & set(keys):
        cause = f"There are no events: {spec.column!r} never holds {listing(spec.event)}."
        raise InputError.at(("response", "event"), cause, did_you_mean(spec.event[0], levels))
    others = [level for level, key in zip(levels, keys, strict=True) if key not in events]
    if len(others) > 1 and not spec.censored:
        fix = "List them under `censored`." if spec.time else "Correct the cells, or derive a two-valued column."
        raise InputError.at(("response", "column"), f"Beside the event, {spec.column!r} holds {listing(others)}.", fix)
    return np.array([*(float(key in events) for key in keys), np.nan])[status.codes]


def require_variation(response: pd.DataFrame, spec: ResponseSpec) -> None:
    """Refuse a response, on the analysed rows, from which nothing could be estimated."""
    place, y = ("response", "column"), response["y"]
    if spec.type in ("binary", "survival") and not y.any():
        raise InputError.at(place, "There are no events in the analysed rows.", "Check `event` and `where`.")
    if spec.type != "survival" and y.nunique() < 2:
        cause = f"{spec.column!r} has only one value in the analysed rows."
        raise InputError.at(place, cause, "Check the column and `where`.")
    if empty := [level for level in spec.levels if not (y == level).any()]:
        cause = f"No analysed row has the level {listing(empty)}."
        raise InputError.at(("response", "levels"), cause, "Remove it from `levels`.")
    if spec.type == "categorical" and (levels := y.nunique()) > MAX_CATEGORIES:
        cause = f"{spec.column!r} has {levels:,} levels, and a categorical response may have {MAX_CATEGORIES}."
        raise InputError.at(place, cause, "Merge levels, or use `type: ordinal` if they have an order.")
    if spec.strata and response["strata"].is_unique:
        cause = "Each row is alone in its stratum, so no two rows can be compared."
        raise InputError.at(("response", "strata"), cause, "Stratify by a column with few values.")
    if spec.horizons:
        _require_followed(response, spec.horizons)


def _require_followed(response: pd.DataFrame, horizons: tuple[float, ...]) -> None:
    time, status = response["time"], response["y"]
    place, fix = ("response", "horizons"), "Give horizons in the unit of `time`, within follow-up."
    if max(horizons) > (last := time.max()):
        raise InputError.at(place, f"The horizon {max(horizons):g} is beyond the longest follow-up, {last:g}.", fix)
    if "strata" in response:
        ends = time.groupby(response["strata"], observed=True).max()
        if max(horizons) > ends.min():
            cause = (
                f"The horizon {max(horizons):g} is beyond follow-up in the stratum {ends.idxmin()!r}, {ends.min():g}."
            )
            raise InputError.at(place, cause, "Give an earlier horizon, or merge strata.")
    if min(horizons) < (first := time[status == 1].min()):
        cause = f"The horizon {min(horizons):g} is before the first event, at {first:g}, so every risk would be 0."
        raise InputError.at(place, cause, fix)
