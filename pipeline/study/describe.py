"""Summaries of columns, for the table of characteristics and the case mix."""

from typing import Any

import numpy as np
import pandas as pd

from pipeline.data.column import as_text

MAX_DESCRIBED = 60
MAX_LEVELS = 20
MAX_GROUPS = 5


def as_groups(values: pd.Series) -> pd.Series:
    """A number with only two values is described as the factor that it is."""
    if isinstance(values.dtype, pd.CategoricalDtype) or values.between(values.min(), values.max(), "neither").any():
        return values
    return pd.Series(as_text(values.to_numpy(float)), values.index)


def describe(values: pd.Series) -> dict[str, Any]:
    found: dict[str, Any] = {"n": int(values.count()), "missing": int(values.isna().sum())}
    if isinstance(values.dtype, pd.CategoricalDtype):
        return found | {"levels": values.value_counts(sort=False).iloc[:MAX_LEVELS].to_dict()}
    if not found["n"]:
        return found
    q1, median, q3 = np.nanquantile(values.to_numpy(float), [0.25, 0.5, 0.75])
    return found | {"median": median, "q1": q1, "q3": q3, "mean": values.mean(), "sd": values.std()}


def characteristics(predictors: pd.DataFrame, response: dict[str, pd.Series], by: pd.Series | None) -> dict[str, Any]:
    """Of all rows and, where `by` has few levels, of each level's."""
    columns = {name: as_groups(predictors[name]) for name in predictors.columns[:MAX_DESCRIBED]}

    def of(rows: Any) -> dict[str, Any]:
        return {
            "n": len(response["y"][rows]),
            "response": {name: describe(values[rows]) for name, values in response.items()},
            "predictors": {name: describe(values[rows]) for name, values in columns.items()},
        }

    found = {"overall": of(slice(None))}
    if by is not None and isinstance(by.dtype, pd.CategoricalDtype) and len(by.cat.categories) <= MAX_GROUPS:
        found["groups"] = {level: of((by == level).to_numpy()) for level in by.cat.categories}
    return found
