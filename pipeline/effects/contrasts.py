"""The effect of moving one predictor, with the others held at typical values."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import compress
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from pipeline.data.predictors import Predictors
from pipeline.design.matrix import Design, by_name
from pipeline.inference.infer import Inference
from pipeline.models.arrays import Floats, Ints
from pipeline.models.family import Family
from pipeline.models.sampling import Estimate
from pipeline.procedure.fits import Fit

Value = float | str

_MOVES_AT_ONCE = 32


class _Move(NamedTuple):
    key: str
    predictor: str
    start: Value
    end: Value


@dataclass(frozen=True, kw_only=True)
class Effect(Estimate):
    """On the linear predictor's scale."""

    predictor: str
    start: Value
    end: Value
    equation: str | None = None
    """For a categorical response, the level that is set against the reference."""
    ratio: Estimate | None = None
    """The exponential, where readers use that."""

    def within(self, low: float, high: float) -> "Effect":
        """With this interval, on both scales."""
        bounded = replace(self, low=low, high=high)
        return replace(bounded, ratio=self.ratio and exponential(bounded))


def ratio_name(family: Family) -> str | None:
    return "ratio of medians" if family.outcome.transform == "log" else family.ratio


def typical_values(frame: pd.DataFrame, names: Sequence[str]) -> dict[str, Value]:
    """Each predictor's median or commonest level."""
    columns = by_name(frame)
    return {name: _typical(columns[name]) for name in names}


def _typical(values: Any) -> Value:
    if isinstance(values.dtype, pd.CategoricalDtype):
        return str(values.value_counts(sort=False).idxmax())
    x = np.asarray(values, float)
    return float(np.median(x[~np.isnan(x)]))


def contrast_ends(predictors: Predictors, names: Sequence[str]) -> dict[str, tuple[float, float]]:
    """Of numeric predictors: the `contrast` given, else the quartiles, else the extremes."""
    values = predictors.frame[list(names)].to_numpy(float)
    quantile = np.nanquantile if np.isnan(values).any() else np.quantile
    least, first, third, most = quantile(values, [0, 0.25, 0.75, 1], axis=0).reshape(4, len(names))
    spread = ((least < values) & (values < most)).any(axis=0) & (first < third)
    ends = np.where(spread, [first, third], [least, most]).T.tolist()
    return {name: predictors.forms[name].contrast or (low, high) for name, (low, high) in zip(names, ends, strict=True)}


def design_rows(fit: Fit, typical: Mapping[str, Value], changes: Sequence[Mapping[str, Value]]) -> Floats:
    """(m, p): the centred design at the typical values, with each set of changes made."""
    rows = np.repeat(fit.rows({name: [value] for name, value in typical.items()}), len(changes), axis=0)
    columns, values = _Changes(fit.design, typical).columns(changes)
    rows[:, columns] = values - fit.centre[columns]
    return rows


class _Changes:
    """Computes only the terms that a change reaches, which in a wide model are few."""

    def __init__(self, design: Design, typical: Mapping[str, Value]) -> None:
        self.design, self.typical = design, typical
        self.terms_of = defaultdict(list)
        for number, term in enumerate(design.terms):
            for name in term:
                self.terms_of[name].append(number)

    def columns(self, changes: Sequence[Mapping[str, Value]]) -> tuple[Ints, Floats]:
        """The q columns that the changes reach, and their (m, q) values."""
        design, changed = self.design, {name for change in changes for name in change}
        if not (numbers := sorted({number for name in changed for number in self.terms_of[name]})):
            return np.zeros(0, np.intp), np.zeros((len(changes), 0))
        terms = tuple(design.terms[number] for number in numbers)
        part = Design(encodings={name: design.encodings[name] for term in terms for name in term}, terms=terms)
        values = {name: [change.get(name, self.typical[name]) for change in changes] for name in part.encodings}
        return np.concatenate([design.term_columns[number] for number in numbers]), part.matrix(values)


def effects(
    family: Family,
    fit: Fit,
    inference: Inference,
    predictors: Predictors,
    typical: Mapping[str, Value],
    names: Sequence[str],
) -> dict[str, Effect]:
    """Of the named predictors. A contrast that the data cannot estimate is left out."""
    encodings = fit.design.encodings
    numeric = contrast_ends(predictors, [name for name in names if not encodings[name].levels])
    moves: list[_Move] = []
    for name in names:
        if levels := encodings[name].levels:
            moves += [_Move(f"{name}={level}", name, levels[0], level) for level in levels[1:]]
        else:
            moves.append(_Move(name, name, *numeric[name]))
    found: dict[str, dict[str, Effect]] = {prefix: {} for prefix in family.equation_names}
    for some, differences in _differences(fit.design, typical, moves):
        estimable = inference.aliasing.estimable(differences)
        for prefix, equation in zip(family.equation_names, np.eye(family.equations), strict=True):
            slopes = differences if family.equations == 1 else np.kron(equation, differences)
            for move, estimate in compress(zip(some, inference.contrasts(family, fit, slopes), strict=True), estimable):
                found[prefix][prefix + move.key] = Effect(
                    **vars(estimate),
                    predictor=move.predictor,
                    start=move.start,
                    end=move.end,
                    equation=prefix[:-1] or None,
                    ratio=exponential(estimate) if ratio_name(family) else None,
                )
    return {key: effect for equation in found.values() for key, effect in equation.items()}


def _differences(
    design: Design, typical: Mapping[str, Value], moves: Sequence[_Move]
) -> Iterator[tuple[Sequence[_Move], Floats]]:
    """A few moves at a time, with the (m, p) changes that they make."""
    changes = _Changes(design, typical)
    for start in range(0, len(moves), _MOVES_AT_ONCE):
        some = moves[start : start + _MOVES_AT_ONCE]
        columns, ends = changes.columns([{move.predictor: end} for move in some for end in (move.start, move.end)])
        differences = np.zeros((len(some), len(design.columns)))
        differences[:, columns] = ends[1::2] - ends[::2]
        yield some, differences


def exponential(estimate: Estimate) -> Estimate:
    with np.errstate(over="ignore"):
        low, high = (None if end is None else float(np.exp(end)) for end in (estimate.low, estimate.high))
        return Estimate(float(np.exp(estimate.estimate)), low=low, high=high)
