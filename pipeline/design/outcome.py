"""The typed response to the arrays that a family works on."""

import numpy as np
import pandas as pd

from pipeline.models.arrays import Floats
from pipeline.models.outcome import Outcome
from pipeline.spec.response import ResponseSpec

_FAMILIES = {
    "continuous": "gaussian",
    "binary": "binomial",
    "ordinal": "ordinal",
    "categorical": "multinomial",
    "survival": "cox",
}
# Times closer than this share of a typical time differ only by rounding, as in R's survival package.
_SAME_TIME = np.sqrt(np.finfo(float).eps)


def outcome_of(response: pd.DataFrame, spec: ResponseSpec) -> Outcome:
    y, strata = response["y"], response.get("strata")
    has_levels = isinstance(y.dtype, pd.CategoricalDtype)
    time = _merge_near_ties(response["time"].to_numpy(float)) if "time" in response else None
    return Outcome(
        family=spec.distribution if spec.type == "count" else _FAMILIES[spec.type],
        y=(y.cat.codes if has_levels else y).to_numpy(float),
        time=time,
        offset=np.log(response["person_time"].to_numpy(float)) if "person_time" in response else None,
        strata=None if strata is None else strata.cat.codes.to_numpy(np.intp),
        levels=tuple(y.cat.categories) if has_levels else (),
        strata_names=() if strata is None else tuple(strata.cat.categories),
        horizons=spec.horizons or (() if time is None else _default_horizon(response)),
        ties=spec.ties,
        transform=spec.transform,
    )


def _merge_near_ties(time: Floats) -> Floats:
    """So that 0.3 − 0.1 ties with 0.2."""
    distinct = np.sort(pd.unique(time[~np.isnan(time)]))
    if not len(distinct):
        return time
    kept = distinct[np.diff(distinct, prepend=-np.inf) > _SAME_TIME * distinct.mean()]
    if len(kept) == len(distinct):
        return time
    return np.where(np.isnan(time), time, kept[np.searchsorted(kept, time, side="right") - 1])


def _default_horizon(response: pd.DataFrame) -> tuple[float, ...]:
    """The median follow-up, or the events' median time if that is later, but within every stratum's follow-up."""
    time = response["time"]
    events = time[response["y"] == 1]
    if events.empty:
        return ()
    middle = float(f"{max(time.median(), events.median()):.3g}")
    followed = time.groupby(response["strata"], observed=True).max().min() if "strata" in response else time.max()
    return (float(max(min(middle, followed), events.min())),)
