"""The predictors on their own: distributions, correlations and collinearity. Nothing here grows with the rows."""

from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from pipeline.data.predictors import Predictors
from pipeline.design.encoding import fit_encoding
from pipeline.design.matrix import Design
from pipeline.diagnostics.collinearity import variance_inflation
from pipeline.errors import InputError
from pipeline.models.arrays import Floats
from pipeline.models.basis import orthonormal
from pipeline.steps.reduction.chain import is_constant
from pipeline.steps.reduction.cluster import leaf_order, tree
from pipeline.steps.reduction.inputs import Blocks, by_name, standardised
from pipeline.steps.reduction.similarity import correlations

MAX_CORRELATED = 500
MAX_VIF_COLUMNS = 1_000
MAX_LEVELS = 100
_BINS = 20
_STRONGEST = 15
_PAIRED = 7


def distributions(predictors: Predictors, missing: Mapping[str, int]) -> dict[str, dict[str, Any]]:
    """Of the observed values in the analysed rows."""
    return {name: {"missing": missing[name]} | _distribution(x.dropna()) for name, x in predictors.frame.items()}


def _distribution(values: pd.Series) -> dict[str, Any]:
    found: dict[str, Any] = {"observed": len(values), "distinct": values.nunique()}
    if values.dtype == "category":
        counts = values.value_counts(sort=False)
        return found | {"levels": counts[counts.rank(method="first", ascending=False) <= MAX_LEVELS].to_dict()}
    if not len(values):
        return found
    quantiles = by_name(("min", "q1", "median", "q3", "max"), np.quantile(values, [0, 0.25, 0.5, 0.75, 1]))
    cells, edges = _binned(values)
    histogram = {"low": edges[0], "high": edges[-1], "counts": np.bincount(cells, minlength=len(edges) - 1)}
    return found | {"mean": values.mean(), "sd": values.std(), **quantiles, "histogram": histogram}


def _binned(values: pd.Series) -> tuple[Any, Floats]:
    """Each row's bin, and the bins' edges. Whole numbers share out evenly, or the bars would look like a comb."""
    if values.dtype == "category":
        return values.cat.codes.to_numpy(np.intp), np.arange(len(values.cat.categories) + 1.0)
    x = values.to_numpy(float)
    low, spread = x.min(), np.ptp(x)
    if (x == x.round()).all() or not spread:
        low, width = low - 0.5, np.ceil((spread + 1) / _BINS)
        count = int(spread // width) + 1
    else:
        width, count = spread / _BINS, _BINS
    return np.minimum((x - low) // width, count - 1).astype(np.intp), low + width * np.arange(count + 1)


def _varying(predictors: Predictors) -> list[str]:
    frame = predictors.frame
    return [
        name
        for name, values in frame.items()
        if not is_constant(values) and (values.dtype != "category" or len(values.cat.categories) <= MAX_LEVELS)
    ]


def associations(completed: Predictors) -> dict[str, Any] | None:
    """Spearman's correlations, in an order that puts like predictors together."""
    names = _varying(completed)[:MAX_CORRELATED]
    if len(names) < 2:
        return None
    matrix = correlations(Blocks([standardised(name, completed.frame[name]) for name in names]), ranks=True)
    first, second = np.triu_indices(len(names), 1)
    strongest = np.argsort(-np.abs(matrix[first, second]).round(12), kind="stable")[:_STRONGEST]
    return {
        "spearman": {name: by_name(names, row) for name, row in zip(names, matrix, strict=True)},
        "order": [names[leaf] for leaf in leaf_order(tree(matrix**2, "average")[:, :2].astype(int).tolist())],
        "strongest": [
            {"a": names[a], "b": names[b], "spearman": matrix[a, b]}
            for a, b in zip(first[strongest], second[strongest], strict=True)
        ],
    }


@dataclass(frozen=True)
class Pairs:
    names: list[str]
    counts: dict[tuple[int, int], Floats]
    """For two places in `names`, the later first, the rows in each cell of a grid over the two predictors."""


def pairs(predictors: Predictors, found: Mapping[str, Any] | None) -> Pairs | None:
    """Of the predictors in the strongest pairs, on the rows where both were observed."""
    if found is None:
        return None
    chosen = list(dict.fromkeys(pair[side] for pair in found["strongest"] for side in "ab"))[:_PAIRED]
    names = [name for name in found["order"] if name in chosen]
    cells, sizes = np.full((len(names), len(predictors.frame)), -1), []
    for own, name in zip(cells, names, strict=True):
        observed = predictors.frame[name].notna().to_numpy()
        own[observed], edges = _binned(predictors.frame[name][observed])
        sizes.append(len(edges) - 1)
    counts = {}
    for row, column in zip(*np.tril_indices(len(names), -1), strict=True):
        both = cells[[row, column]][:, (cells[[row, column]] >= 0).all(axis=0)]
        grid = np.bincount(both[0] * sizes[column] + both[1], minlength=sizes[row] * sizes[column])
        counts[int(row), int(column)] = grid.reshape(sizes[row], sizes[column])
    return Pairs(names, counts)


def collinearity(predictors: Predictors, completed: Predictors) -> dict[str, Any] | None:
    """Each predictor's VIF among all of them, in their prespecified forms. None if the columns are too many."""
    encodings = {}
    for name, form in predictors.forms.items():
        # A predictor that reduction uses up need not bear its form. Those that are left have been checked.
        with suppress(InputError):
            encodings[name] = fit_encoding(name, form, predictors.frame[name], ())
    width = sum(encoding.df for encoding in encodings.values())
    if not 0 < width <= min(MAX_VIF_COLUMNS, len(completed.frame) - 1):
        return None
    design = Design(encodings=encodings, terms=tuple((name,) for name in encodings))
    matrix = design.matrix(completed.frame)
    used = np.asarray(orthonormal(matrix - matrix.mean(axis=0), [np.arange(width)]).columns.matrix.any(axis=0))
    inflation = variance_inflation(design, matrix, used, None)
    return {
        "terms": {
            name: {"df": one.df, "vif": one.vif.estimate, "tolerance": one.tolerance.estimate, "verdict": one.verdict}
            for name, one in inflation.items()
        },
        "aliased": [name for name, kept in zip(design.column_names, used, strict=True) if not kept],
    }
