"""The typed response to the arrays that a family works on."""

import numpy as np
import pandas as pd

from pipeline.models.outcome import Outcome
from pipeline.spec.response import ResponseSpec

_FAMILIES = {
    "continuous": "gaussian",
    "binary": "binomial",
    "ordinal": "ordinal",
    "categorical": "multinomial",
    "survival": "cox",
}


def outcome_of(response: pd.DataFrame, spec: ResponseSpec) -> Outcome:
    y, strata = response["y"], response.get("strata")
    has_levels = isinstance(y.dtype, pd.CategoricalDtype)
    return Outcome(
        family=spec.distribution if spec.type == "count" else _FAMILIES[spec.type],
        y=(y.cat.codes if has_levels else y).to_numpy(float),
        time=response["time"].to_numpy(float) if "time" in response else None,
        offset=np.log(response["person_time"].to_numpy(float)) if "person_time" in response else None,
        strata=None if strata is None else strata.cat.codes.to_numpy(np.intp),
        levels=tuple(y.cat.categories) if has_levels else (),
        strata_names=() if strata is None else tuple(strata.cat.categories),
        horizons=spec.horizons,
        ties=spec.ties,
        transform=spec.transform,
    )
