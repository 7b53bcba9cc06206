"""The values between which effects are measured, and at which the other predictors are held."""

from collections.abc import Sequence
from dataclasses import field, replace
from itertools import product
from math import prod
from typing import Any

import numpy as np
import pandas as pd

from pipeline.data.predictors import Predictors
from pipeline.design.matrix import Design, by_name
from pipeline.design.periods import Period, periods_of
from pipeline.frozen import frozen
from pipeline.spec.levels import level_labels
from pipeline.spec.predictors import Ends

Value = float | str

# With more combinations of its modifiers' values than this, an effect is given for one modifier at a time.
_FIRST_ROWS = 1_000
MAX_COMBINATIONS = 36


@frozen
class Settings:
    typical: dict[str, Value]
    """Each predictor's median or commonest level."""
    ends: dict[str, tuple[Ends, ...]]
    """The start and end of each numeric predictor's contrasts."""
    levels: dict[str, tuple[str, ...]]
    """Each factor's levels, the reference first."""
    modifier_values: dict[str, tuple[Value, ...]]
    """The levels or quartiles of each predictor that is in an interaction."""
    per: dict[str, float]
    """The step of each predictor whose effect is given per so many units."""
    periods: dict[str, list[Period]] = field(default_factory=dict)
    """Of each predictor whose effect may change with time."""

    def one_at_a_time(self, modifiers: Sequence[str]) -> list[dict[str, Value]]:
        """Each value of each modifier, with the other modifiers at their typical values."""
        typical = {name: self.typical[name] for name in modifiers}
        return [typical | {name: value} for name in modifiers for value in self.modifier_values[name]]

    def too_many_combinations(self, modifiers: Sequence[str]) -> bool:
        return len(modifiers) > 1 and prod(len(self.modifier_values[name]) for name in modifiers) > MAX_COMBINATIONS

    def combinations(self, modifiers: Sequence[str]) -> list[dict[str, Value]]:
        values = [self.modifier_values[name] for name in modifiers]
        if self.too_many_combinations(modifiers):
            return self.one_at_a_time(modifiers)
        return [dict(zip(modifiers, combination, strict=True)) for combination in product(*values)]


def settings_of(design: Design, predictors: Predictors) -> Settings:
    frame = predictors.by_person
    levels = {name: encoding.levels for name, encoding in design.encodings.items() if encoding.levels}
    interacting = dict.fromkeys(name for term in design.terms if len(term) > 1 for name in term)
    return Settings(
        typical=typical_values(frame, list(design.encodings)),
        ends=_contrast_ends(predictors, [name for name in design.encodings if name not in levels]),
        levels=levels,
        modifier_values={name: levels.get(name) or quartiles(frame[name]) for name in interacting},
        per={name: per for name in design.encodings if (per := predictors.forms[name].per)},
        periods={name: periods_of(encoding.cuts) for name, encoding in design.encodings.items() if encoding.cuts},
    )


def variant_settings(design: Design, variant: Predictors, main: Predictors) -> Settings:
    """The main analysis's values wherever the variant can use them, so that both estimate the same contrast."""
    settings = settings_of(design, variant)
    shared = [name for name in design.encodings if name in main.forms]
    numbers = [name for name in shared if not (main.forms[name].categorical or name in settings.levels)]
    factors = [name for name in shared if main.forms[name].categorical and name in settings.levels]
    typical, ends = typical_values(main.by_person, shared), _contrast_ends(replace(main, forms=variant.forms), numbers)
    adopted = Settings({}, {}, {}, {}, {})
    for name in numbers:
        values = quartiles(main.by_person[name]) if name in settings.modifier_values else ()
        # A transform that the variant adds may have no value at the main analysis's quartiles.
        with np.errstate(all="ignore"):
            defined = np.isfinite(design.encodings[name].columns([typical[name], *np.ravel(ends[name]), *values])).all()
        if defined:
            adopted.typical[name], adopted.ends[name] = typical[name], ends[name]
            adopted.modifier_values[name] = values
    for name in factors:
        present = set(variant.frame[name].dropna().unique())
        if typical[name] in present:
            adopted.typical[name] = typical[name]
        order = level_labels(variant.forms[name].levels) or (*main.frame[name].cat.categories, *settings.levels[name])
        adopted.levels[name] = tuple(level for level in dict.fromkeys(order) if level in present)
        adopted.modifier_values[name] = adopted.levels[name]
    return Settings(
        settings.typical | adopted.typical,
        settings.ends | adopted.ends,
        settings.levels | adopted.levels,
        {name: adopted.modifier_values.get(name, values) for name, values in settings.modifier_values.items()},
        settings.per,
        settings.periods,
    )


def typical_values(frame: pd.DataFrame, names: Sequence[str]) -> dict[str, Value]:
    """Each predictor's median or commonest level."""
    columns = by_name(frame)
    return {name: _typical(columns[name]) for name in names}


def _typical(values: Any) -> Value:
    if isinstance(values.dtype, pd.CategoricalDtype):
        codes = values.array.codes
        return str(values.dtype.categories[np.bincount(codes[codes >= 0], minlength=1).argmax()])
    x = np.asarray(values, float)
    return float(np.median(np.sort(x[~np.isnan(x)]), overwrite_input=True))


def _contrast_ends(predictors: Predictors, names: Sequence[str]) -> dict[str, tuple[Ends, ...]]:
    """The `contrast`s given, or a step of `per` from the median; else the quartiles, else the extremes."""
    values = predictors.by_person[list(names)].to_numpy(float, copy=True)
    values.sort(axis=0)
    quantile = np.nanquantile if np.isnan(values).any() else np.quantile
    least, first, third, most = quantile(values, [0, 0.25, 0.75, 1], axis=0, overwrite_input=True).reshape(
        4, len(names)
    )
    has_quartiles = ((least < values) & (values < most)).any(axis=0) & (first < third)
    ends = np.where(has_quartiles, [first, third], [least, most]).T.tolist()
    contrasts = {}
    for index, name in enumerate(names):
        form, (start, end) = predictors.forms[name], ends[index]
        if form.per:
            start = float(np.nanmedian(values[:, index]))
            end = start + form.per
        contrasts[name] = form.contrasts or ((start, end),)
    return contrasts


def quartiles(values: pd.Series) -> tuple[Value, ...]:
    return tuple(few_values(values, 3) or np.unique(values.quantile([0.25, 0.5, 0.75])).tolist())


def few_values(values: pd.Series, most: int) -> list[Value]:
    """The distinct values in order, or none if there are more than `most`."""
    if values.iloc[:_FIRST_ROWS].nunique() > most:
        return []
    distinct = values.dropna().unique()
    return sorted(distinct.tolist()) if len(distinct) <= most else []
