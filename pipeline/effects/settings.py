"""The values between which effects are measured, and at which the other predictors are held."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import product
from math import prod
from typing import Any

import numpy as np
import pandas as pd

from pipeline.data.predictors import Predictors
from pipeline.design.matrix import Design, by_name

Value = float | str

# With more combinations of its modifiers' values than this, an effect is given for one modifier at a time.
MAX_COMBINATIONS = 36


@dataclass(frozen=True)
class Settings:
    typical: dict[str, Value]
    """Each predictor's median or commonest level."""
    ends: dict[str, tuple[float, float]]
    """The start and end of each numeric predictor's contrast."""
    levels: dict[str, tuple[str, ...]]
    """Each factor's levels, the reference first."""
    modifier_values: dict[str, tuple[Value, ...]]
    """The levels or quartiles of each predictor that is in an interaction."""

    def one_at_a_time(self, modifiers: Sequence[str]) -> list[dict[str, Value]]:
        """Each value of each modifier, with the other modifiers at their typical values."""
        typical = {name: self.typical[name] for name in modifiers}
        return [typical | {name: value} for name in modifiers for value in self.modifier_values[name]]

    def combinations(self, modifiers: Sequence[str]) -> list[dict[str, Value]]:
        values = [self.modifier_values[name] for name in modifiers]
        if prod(map(len, values)) > MAX_COMBINATIONS:
            return self.one_at_a_time(modifiers)
        return [dict(zip(modifiers, combination, strict=True)) for combination in product(*values)]


def settings_of(design: Design, predictors: Predictors) -> Settings:
    frame = predictors.frame
    levels = {name: encoding.levels for name, encoding in design.encodings.items() if encoding.levels}
    interacting = dict.fromkeys(name for term in design.terms if len(term) > 1 for name in term)
    return Settings(
        typical=typical_values(frame, list(design.encodings)),
        ends=_contrast_ends(predictors, [name for name in design.encodings if name not in levels]),
        levels=levels,
        modifier_values={name: levels.get(name) or _quartiles(frame[name]) for name in interacting},
    )


def typical_values(frame: pd.DataFrame, names: Sequence[str]) -> dict[str, Value]:
    """Each predictor's median or commonest level."""
    columns = by_name(frame)
    return {name: _typical(columns[name]) for name in names}


def _typical(values: Any) -> Value:
    if isinstance(values.dtype, pd.CategoricalDtype):
        return str(values.value_counts(sort=False).idxmax())
    x = np.asarray(values, float)
    return float(np.median(x[~np.isnan(x)]))


def _contrast_ends(predictors: Predictors, names: Sequence[str]) -> dict[str, tuple[float, float]]:
    """The `contrast` given, else the quartiles, else the extremes."""
    values = predictors.frame[list(names)].to_numpy(float)
    quantile = np.nanquantile if np.isnan(values).any() else np.quantile
    least, first, third, most = quantile(values, [0, 0.25, 0.75, 1], axis=0).reshape(4, len(names))
    has_quartiles = ((least < values) & (values < most)).any(axis=0) & (first < third)
    ends = np.where(has_quartiles, [first, third], [least, most]).T.tolist()
    return {name: predictors.forms[name].contrast or (low, high) for name, (low, high) in zip(names, ends, strict=True)}


def _quartiles(values: pd.Series) -> tuple[Value, ...]:
    return tuple(few_values(values, 3) or np.unique(values.quantile([0.25, 0.5, 0.75])).tolist())


def few_values(values: pd.Series, most: int) -> list[Value]:
    """The distinct values in order, or none if there are more than `most`."""
    distinct = values.dropna().unique()
    return sorted(distinct.tolist()) if len(distinct) <= most else []
