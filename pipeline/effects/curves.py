"""Each predictor's fitted curve, on the response's own scale."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from itertools import accumulate, pairwise

import numpy as np
import pandas as pd

from pipeline.effects.rows import design_rows
from pipeline.effects.settings import Value
from pipeline.inference.aliasing import Aliasing
from pipeline.models.arrays import Floats
from pipeline.models.families import family_of
from pipeline.models.families.ordinal import Ordinal
from pipeline.models.family import Family
from pipeline.models.outcome import Outcome
from pipeline.prediction.bands import Line, exceedance, predictions
from pipeline.prediction.covariance import PredictionCovariance
from pipeline.procedure.fits import Fit

POINTS = 50
MAX_CURVES = 24
MAX_CONDITIONS = 6
# The most levels of an ordinal response that each get a line.
MAX_LEVELS = 4


@dataclass(frozen=True)
class Curve:
    predictor: str
    grid: list[Value]
    lines: dict[str, Line]
    """By the name of what is predicted, as in `Family.predict`; or `rate` or `>=level`."""
    given: tuple[str, Value] | None = None
    """For an interaction: the other predictor, and the value that it is held at."""


def curves(
    family: Family,
    fit: Fit,
    aliasing: Aliasing,
    spread: PredictionCovariance | None,
    frame: pd.DataFrame,
    typical: Mapping[str, Value],
) -> list[Curve]:
    """One for each predictor, then one for each value of the other predictor in each two-way interaction."""
    asked: list[tuple[str, tuple[str, Value] | None]] = [(name, None) for name in _drawn(fit)]
    for term, kept in zip(fit.design.terms, fit.kept, strict=True):
        if kept and len(term) == 2 and len(asked) < 3 * MAX_CURVES:
            along, other = sorted(term, key=lambda name: bool(fit.design.encodings[name].levels))
            asked += [(along, (other, value)) for value in conditions(fit, frame, other)]
    grids = [_grid(fit, frame, name) for name, _ in asked]
    changes = [
        {name: value} | dict([given] if given else [])
        for (name, given), grid in zip(asked, grids, strict=True)
        for value in grid
    ]
    if not changes:
        return []
    lines = _lines(family, fit, aliasing, spread, design_rows(fit, typical, changes))
    ends = pairwise(accumulate(map(len, grids), initial=0))
    return [
        Curve(name, grid, {key: Line(*values[:, start:end]) for key, values in lines.items()}, given)
        for (name, given), grid, (start, end) in zip(asked, grids, ends, strict=True)
    ]


def usual_stratum(outcome: Outcome) -> int | None:
    """The largest stratum, which survival curves are drawn for."""
    return None if outcome.strata is None else int(np.bincount(outcome.strata).argmax())


def _drawn(fit: Fit) -> list[str]:
    """The predictors, exposures and confounders first if there is no room for all."""
    names = fit.predictors
    if len(names) > MAX_CURVES:
        names = tuple(sorted(names, key=lambda name: name not in fit.design.protected))
    return list(names[:MAX_CURVES])


def conditions(fit: Fit, frame: pd.DataFrame, name: str) -> list[Value]:
    """The values at which a modifier is held: its levels, or its quartiles."""
    if levels := fit.design.encodings[name].levels:
        return list(levels[:MAX_CONDITIONS])
    return _few_values(frame[name], 3) or np.unique(frame[name].quantile([0.25, 0.5, 0.75])).tolist()


def _few_values(values: pd.Series, most: int) -> list[Value]:
    distinct = values.dropna().unique()
    return sorted(distinct.tolist()) if len(distinct) <= most else []


def _grid(fit: Fit, frame: pd.DataFrame, name: str) -> list[Value]:
    if levels := fit.design.encodings[name].levels:
        return list(levels)
    low, high = frame[name].quantile([0.01, 0.99])
    if low == high:
        low, high = frame[name].min(), frame[name].max()
    return _few_values(frame[name], 2) or np.linspace(low, high, POINTS).tolist()


def _lines(
    family: Family, fit: Fit, aliasing: Aliasing, spread: PredictionCovariance | None, rows: Floats
) -> dict[str, Floats]:
    """For each prediction, its (m,) estimates and any low and high ends."""
    outcome, stratum = family.outcome, usual_stratum(family.outcome)
    strata = None if stratum is None else np.full(len(rows), stratum)
    lines = predictions(family_of(replace(outcome, offset=None, strata=strata)), fit, spread, rows)
    if outcome.offset is not None:
        lines = {"rate": lines["predicted"]}
    elif isinstance(family, Ordinal) and len(lines) > MAX_LEVELS:
        lines = {"predicted": lines["predicted"]} if "predicted" in lines else exceedance(family, fit, spread, rows)
    known = aliasing.estimable(rows)
    return {
        name: np.where(known, [part for part in vars(line).values() if part is not None], np.nan)
        for name, line in lines.items()
    }
