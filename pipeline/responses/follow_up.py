"""How far a study's follow-up goes, and so which horizons it can serve. A horizon counts from a row's entry."""

from collections.abc import Iterator

import numpy as np
import pandas as pd

from pipeline.data.people import NOT_ONE_PERSON
from pipeline.data.rounding import tied_times
from pipeline.data.table import Table
from pipeline.errors import Caution, InputError
from pipeline.models.arrays import Floats
from pipeline.models.outcome import SAME_TIME, Outcome
from pipeline.phrases import ROWS, n_rows
from pipeline.records import MIN_ROWS
from pipeline.responses.parts import time_label
from pipeline.spec.response import ResponseSpec

_HORIZONS = ("response", "horizons")
_HORIZONS_FIX = "Give horizons in the unit of `time`, within follow-up."


def read_entry(table: Table, name: str) -> Floats:
    entry = table.numbers(name)
    table.refuse_where(entry < 0, name, "is a negative time", "Correct the cell, or count time from an earlier origin.")
    return entry


def read_times(table: Table, spec: ResponseSpec) -> dict[str, Floats]:
    """`time` and, where the spec names it, `entry`."""
    assert spec.time
    time = table.numbers(spec.time)
    times = (
        tied_times(np.append(time, read_entry(table, spec.entry))) if spec.entry else tied_times(time, spec.horizons)
    )
    time, entry = times[: len(table)], times[len(table) :]
    table.refuse_where(time < 0, spec.time, "is a negative time", "Correct the cell.")
    if not spec.entry:
        return {"time": time}
    fix = "Correct the cell. `time` is when follow-up ends, on the scale of `entry`, and not how long it lasts."
    table.refuse_where(time < entry, spec.time, f"comes before the row's entry in {spec.entry!r}", fix)
    fix = "Exclude such rows with `where`, or derive a time that is slightly later."
    table.refuse_where(
        time == entry, spec.time, f"equals the entry in {spec.entry!r}, so the row is never at risk", fix
    )
    return {"time": time, "entry": entry}


def follow_up(response: pd.DataFrame) -> pd.Series:
    return response["time"] - response["entry"] if "entry" in response else response["time"]


def horizons_of(response: pd.DataFrame, spec: ResponseSpec) -> tuple[float, ...]:
    """The spec's, or else the median follow-up, or the events' median time if that is later.

    That default lies within every stratum's follow-up. A person with several rows has no one risk, so there is none.
    """
    time = follow_up(response)
    events = time[response["y"] == 1]
    if "person" in response or spec.horizons or events.empty:
        return () if "person" in response else spec.horizons
    middle = float(f"{max(time.median(), events.median()):.3g}")
    followed = time.groupby(response["strata"], observed=True).max().min() if "strata" in response else time.max()
    return (float(max(min(middle, followed), events.min())),)


def spans_of(response: pd.DataFrame, horizons: tuple[float, ...]) -> tuple[tuple[float, float], ...]:
    """See `Outcome.spans`."""
    if not horizons or not {"strata", "entry"} & set(response):
        return ()
    strata = response.groupby(response.get("strata", np.zeros(len(response))), observed=False)
    ends = strata["time"].max()
    if "entry" in response:
        return tuple(zip(strata["entry"].min().tolist(), ends.tolist(), strict=True))
    return tuple((0.0, end) for end in ends.tolist()) if max(horizons) > ends.min() else ()


def require_within_follow_up(response: pd.DataFrame, horizons: tuple[float, ...]) -> None:
    if horizons and "person" in response:
        cause = "Some people have several rows, so a model gives no absolute risk: that would need their later rows."
        raise InputError.at(_HORIZONS, cause, f"Remove `horizons`, or keep one row a person. {NOT_ONE_PERSON}.")
    if horizons and max(horizons) > (last := follow_up(response).max()) + SAME_TIME * response["time"].max():
        since = " from entry" if "entry" in response else ""
        cause = f"The horizon {max(horizons):g} is beyond the longest follow-up{since}, {last:g}."
        raise InputError.at(_HORIZONS, cause, _HORIZONS_FIX)


def require_followed(response: pd.DataFrame, horizons: tuple[float, ...]) -> None:
    require_within_follow_up(response, horizons)
    if horizons and min(horizons) < (first := follow_up(response)[response["y"] == 1].min()):
        cause = f"The horizon {min(horizons):g} is before the first event, at {first:g}, so every risk would be 0."
        raise InputError.at(_HORIZONS, cause, _HORIZONS_FIX)


def status_and_hazard(outcome: Outcome, counts: Floats) -> list[Floats]:
    """What stands for the response in imputation: each row's event and Nelson–Aalen hazard, in each period."""
    episodes = outcome.episodes
    hazard = episodes.risk_sets.nelson_aalen(outcome.by_episode(outcome.weighted(counts)))
    return [*episodes.y.reshape(-1, outcome.periods).T, *hazard.reshape(-1, outcome.periods).T]


def late_horizon_cautions(outcome: Outcome, spec: ResponseSpec) -> Iterator[Caution]:
    late = [horizon for horizon in outcome.horizons if (outcome.since_entry.exit >= horizon).sum() < MIN_ROWS]
    if late:
        yield Caution(
            "follow-up",
            f"Fewer than {n_rows(MIN_ROWS)} are still at risk at {time_label(f'{min(late):.15g}', spec)}, so risks and "
            "measures of performance from then on are unreliable. Consider an earlier horizon.",
        )


def unfollowed_cautions(outcome: Outcome, spec: ResponseSpec) -> Iterator[Caution]:
    """The strata are not named, since one may hold a single row."""
    counts = [
        f"{rows:,} at {time_label(f'{horizon:.15g}', spec)}"
        for horizon, rows in zip(outcome.horizons, (~outcome.followed).sum(axis=1), strict=True)
        if rows
    ]
    if not counts:
        return
    if outcome.entry is None and outcome.strata is not None:
        short = len(np.unique(outcome.strata[~outcome.followed.all(axis=0)]))
        fact = f"Follow-up ends before a horizon in {short:,} of the {len(outcome.strata_names):,} strata"
    else:
        fact = (
            f"Some {ROWS} enter too late for {'their stratum' if spec.strata else 'the study'} to reach their horizon"
        )
    yield Caution(
        "follow-up",
        f"{fact}. A Cox model gives no predicted risk for those {ROWS}, and the measures at that horizon exclude them "
        f"({', '.join(counts)}, of {n_rows(len(outcome))}). They still contribute to the fit.",
    )
