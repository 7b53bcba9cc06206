"""Each predictor's fitted curve, on the response's own scale."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np
import pandas as pd

from pipeline.models.arrays import Floats
from pipeline.models.family import Family
from pipeline.procedure.effects import Value, design_rows
from pipeline.procedure.fits import Fit
from pipeline.procedure.inference import Inference

POINTS = 50
MAX_CURVES = 24
MAX_CONDITIONS = 6


@dataclass(frozen=True)
class Line:
    """One prediction along the grid. It is NaN where the data cannot estimate it."""

    estimate: Floats
    low: Floats | None = None
    high: Floats | None = None


@dataclass(frozen=True)
class Curve:
    predictor: str
    grid: list[Value]
    lines: dict[str, Line]
    """By the name of what is predicted, as in `Family.predict`."""
    given: tuple[str, Value] | None = None
    """For an interaction: the other predictor, and the value that it is held at."""


def curves(
    family: Family, fit: Fit, inference: Inference, frame: pd.DataFrame, typical: Mapping[str, Value]
) -> list[Curve]:
    """One for each predictor, then one for each value of the other predictor in each two-way interaction."""
    asked: list[tuple[str, tuple[str, Value] | None]] = [(name, None) for name in fit.predictors[:MAX_CURVES]]
    for term, kept in zip(fit.design.terms, fit.kept, strict=True):
        if kept and len(term) == 2 and len(asked) < 3 * MAX_CURVES:
            along, other = sorted(term, key=lambda name: bool(fit.design.encodings[name].levels))
            asked += [(along, (other, value)) for value in conditions(fit, frame, other)]
    found = []
    for name, given in asked:
        grid = _grid(fit, frame, name)
        rows = design_rows(fit, {**typical, **dict([given] if given else [])}, [{name: value} for value in grid])
        found.append(Curve(name, grid, _lines(family, fit, inference, rows), given))
    return found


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


def _lines(family: Family, fit: Fit, inference: Inference, rows: Floats) -> dict[str, Line]:
    found = inference.contrasts(family, fit, rows, np.ones((len(rows), 1)))
    ends = ("estimate", "low", "high") if inference.sampling else ("estimate",)
    eta = np.array([[getattr(one, end) for one in found] for end in ends]) - fit.own[0]
    eta[:, ~inference.aliasing.estimable(rows)] = np.nan
    return {name: Line(*values) for name, values in family.predict(fit.baseline[None], eta[:, None]).items()}
