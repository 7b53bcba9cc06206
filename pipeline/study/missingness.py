"""What is reported of missing cells. It is all summaries, none of which describes a single row."""

from collections.abc import Collection
from typing import Any

import numpy as np
import pandas as pd

from pipeline.data.cohort import Cohort
from pipeline.errors import Caution, listing
from pipeline.models.arrays import Ints
from pipeline.models.information import pivots
from pipeline.procedure.imputations import Imputing
from pipeline.responses import kind_for
from pipeline.spec.response import ResponseSpec
from pipeline.steps.imputation.scheme import Scheme

MAX_PATTERNS = 12
FEWEST_TO_DESCRIBE = 5
_MOSTLY_MISSING = 0.5
_EXACT = 1e-10
_QUANTILES = {"p05": 0.05, "q1": 0.25, "median": 0.5, "q3": 0.75, "p95": 0.95}


def patterns(cohort: Cohort, *, method: str) -> dict[str, Any]:
    """Of the rows that have a response, before any is dropped."""
    names = cohort.predictors.frame.columns
    holes = np.vstack([cohort.predictors.frame.isna(), cohort.incomplete[names].isna()])
    rows, counts = len(holes), holes.sum(axis=0)
    order = [j for j in np.argsort(-counts, kind="stable") if counts[j]]
    incomplete = holes[holes.any(axis=1)][:, order]
    _, first, sizes = np.unique(np.packbits(incomplete, axis=1), axis=0, return_index=True, return_counts=True)
    commonest = np.argsort(-sizes, kind="stable")[:MAX_PATTERNS]
    return {
        "method": method,
        "rows": rows,
        "incomplete_rows": len(incomplete),
        "predictors": {names[j]: {"missing": counts[j], "share": counts[j] / rows} for j in order},
        "pattern_count": len(sizes),
        "patterns": [{"missing": list(names[order][incomplete[first[i]]]), "rows": sizes[i]} for i in commonest],
    }


def mostly_missing(patterns: dict[str, Any]) -> list[Caution]:
    sparse = [name for name, column in patterns["predictors"].items() if column["share"] > _MOSTLY_MISSING]
    text = f"Over half of {listing(sparse)} is missing, so what is said of it rests mostly on the imputation model."
    return [Caution("missing", text)] if sparse and patterns["method"] == "impute" else []


def broken_identities(scheme: Scheme) -> list[Caution]:
    """Matching does not keep an exact relation, so a model would tell its columns apart by imputation's noise."""
    table, count = scheme.table, len(scheme.predictors)
    matrix = table.matrix[~table.holes[:count].any(axis=0), : table.spans[count - 1].stop]
    if len(matrix) <= 2 * matrix.shape[1]:
        return []
    matrix = matrix - matrix.mean(axis=0)
    gram = matrix.T @ matrix

    def repeated(names: Collection[str]) -> int:
        """How many of these predictors' columns follow from other predictors among them."""
        blocks = [np.r_[span] for name, span in zip(scheme.predictors, table.spans, strict=False) if name in names]
        return sum(map(rank, blocks)) - rank(np.concatenate(blocks)) if blocks else 0

    def rank(columns: Ints) -> int:
        block = gram[np.ix_(columns, columns)]
        return int(np.count_nonzero(pivots(block[None], np.diag(block)[None], _EXACT)))

    total = repeated(scheme.predictors)
    tied = [name for name in scheme.incomplete if total and repeated(set(scheme.predictors) - {name}) < total]
    text = (
        f"In the complete rows, {listing(tied)} can be computed exactly from other predictors. Imputed values do not "
        "keep that relation, so a model with all of them tells them apart by noise alone. Remove one of them."
    )
    return [Caution("missing", text)] if tied else []


def imputed_values(imputing: Imputing) -> dict[str, Any]:
    frame, values = imputing.scheme.table.frame, {}
    for name in imputing.scheme.incomplete:
        observed = frame[name].dropna()
        imputed = frame[name].take(np.concatenate([donors[name] for donors in imputing.whole.donors]))
        if len(observed) >= FEWEST_TO_DESCRIBE:
            values[name] = {"observed": describe(observed), "imputed": describe(imputed)}
    return {
        "imputations": len(imputing.whole.donors) if imputing.scheme.incomplete else 0,
        "per_resample": imputing.per_resample,
        "auxiliary": imputing.scheme.auxiliary,
        "values": values,
    }


def loss(cohort: Cohort, *, response: ResponseSpec) -> dict[str, Any] | None:
    """The rows that complete-case analysis dropped, beside those that it kept."""
    lost, kept = cohort.incomplete_response, cohort.response
    if not len(lost):
        return None
    found: dict[str, Any] = {"rows": len(lost), "share": len(lost) / (len(lost) + len(kept))}
    found["events"] = kind_for(response).events(lost)
    return found | {
        "response": _comparisons(kept.filter(["y", "time"]), lost),
        "predictors": _comparisons(cohort.predictors.frame, cohort.incomplete),
    }


def describe(values: pd.Series) -> dict[str, Any]:
    if isinstance(values.dtype, pd.CategoricalDtype):
        return {"shares": values.value_counts(normalize=True, sort=False).to_dict()}
    x = values.to_numpy(float)
    quantiles = dict(zip(_QUANTILES, np.quantile(x, list(_QUANTILES.values())), strict=True))
    return {"mean": x.mean(), "sd": x.std(ddof=1), **quantiles}


def _comparisons(kept: pd.DataFrame, lost: pd.DataFrame) -> dict[str, Any]:
    found = {}
    for name in kept.columns:
        first, second = kept[name].dropna(), lost[name].dropna()
        if min(len(first), len(second)) >= FEWEST_TO_DESCRIBE:
            a, b = describe(first), describe(second)
            found[name] = {"kept": a, "lost": b, "lost_observed": len(second)} | _difference(a, b)
    return found


def _difference(kept: dict[str, Any], lost: dict[str, Any]) -> dict[str, Any]:
    """Lost minus kept, in pooled standard deviations. For a factor, it is of the level that differs most."""
    if "shares" not in kept:
        return {"difference": _standardised(lost["mean"] - kept["mean"], kept["sd"] ** 2, lost["sd"] ** 2)}
    by_level = {}
    for level in reversed(kept["shares"] | lost["shares"]):
        a, b = kept["shares"].get(level, 0.0), lost["shares"].get(level, 0.0)
        by_level[level] = _standardised(b - a, a * (1 - a), b * (1 - b))
    level = max(by_level, key=lambda level: round(abs(by_level[level]), 9))
    return {"difference": by_level[level], "level": level}


def _standardised(difference: float, *variances: float) -> float:
    with np.errstate(divide="ignore"):
        return float(difference / np.sqrt(np.mean(variances))) if difference else 0.0
