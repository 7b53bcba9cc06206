"""A model without interactions as points to add up."""

from collections.abc import Mapping
from dataclasses import dataclass, replace

import numpy as np

from pipeline.effects.curves import Curve
from pipeline.effects.rows import design_rows
from pipeline.effects.settings import Value
from pipeline.models.arrays import Floats
from pipeline.models.families import family_of
from pipeline.models.family import Family
from pipeline.procedure.fits import Fit

MAX_PREDICTORS = 12
MAX_PREDICTIONS = 4


@dataclass(frozen=True)
class Nomogram:
    grids: dict[str, list[Value]]
    points: dict[str, Floats]
    """For each value in each predictor's grid. The widest predictor spans 0 to 100."""
    totals: Floats
    predictions: dict[str, Floats]
    """For each total."""


def nomogram(
    family: Family, fit: Fit, curves: list[Curve], typical: Mapping[str, Value], fitted_eta: Floats
) -> Nomogram | None:
    additive = len(fit.terms) == len(fit.predictors) and family.equations == 1 and family.outcome.strata is None
    if not (additive and fit.slopes.any() and len(fit.predictors) <= MAX_PREDICTORS) or fit.aliased.any():
        return None
    at_typical = (design_rows(fit, typical, [{}]) @ fit.slopes[0])[0]
    grids = {curve.predictor: curve.grid for curve in curves}
    shifts = {
        name: design_rows(fit, typical, [{name: value} for value in grid]) @ fit.slopes[0] - at_typical
        for name, grid in grids.items()
    }
    per_point = max(np.ptp(shift) for shift in shifts.values()) / 100
    least = at_typical + sum(shift.min() for shift in shifts.values())
    low, high = np.quantile(fitted_eta, [0.002, 0.998])
    eta = np.linspace(max(low, least), high, 200)
    new_rows = family_of(replace(family.outcome, y=np.full(len(eta), np.nan), time=None, offset=None))
    predictions = new_rows.predict(fit.baseline[None], eta[None, None])
    monotone = {
        name: values[0]
        for name, values in predictions.items()
        if (np.diff(values[0]) > 0).any() != (np.diff(values[0]) < 0).any()
    }
    if not monotone:
        return None
    points = {name: (shift - shift.min()) / per_point for name, shift in shifts.items()}
    return Nomogram(grids, points, (eta - least) / per_point, dict(list(monotone.items())[:MAX_PREDICTIONS]))
