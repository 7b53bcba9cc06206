"""Table 1 as a DataFrame."""

from collections.abc import Iterator
from typing import Any

import pandas as pd

from pipeline.engine.serialise import plain
from pipeline.study.describe import Characteristics
from pipeline.study.summaries import FactorSummary

_COLUMNS = ["characteristic", "level", "group", "n", "missing", "count", "share", "mean", "sd", "median", "q1", "q3"]
_OPTIONAL = ["pooled_mean", "pooled_sd", "withheld"]


def characteristics_frame(described: Characteristics) -> pd.DataFrame:
    rows = list(_rows(described))
    columns = [*_COLUMNS, *(key for key in _OPTIONAL if any(key in row for row in rows))]
    columns += ["standardised_difference"] if described.standardised_differences else []
    return pd.DataFrame(rows, columns=columns).set_index("characteristic")


def _rows(described: Characteristics) -> Iterator[dict[str, Any]]:
    ranges, differences = described.ranges or {}, described.standardised_differences
    groups = [(ranges.get(level, level), group) for level, group in (described.groups or {}).items()]
    for variable in described.layout.variables:
        for heading, group in [("All", described.overall), *groups]:
            summary = group.of(variable)
            row = plain(summary) | {"characteristic": variable.name, "group": heading}
            row["standardised_difference"] = plain(differences.of(variable)) if differences else None
            if isinstance(summary, FactorSummary):
                for level, count in summary.levels.items():
                    yield row | {"level": level, "count": count, "share": row["shares"][level]}
            else:
                yield row
