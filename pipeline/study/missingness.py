"""What is reported of missing values: where they are, what was imputed, and which rows were lost."""

from collections.abc import Collection, Iterable
from dataclasses import dataclass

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
from pipeline.study.summaries import (
    MIN_ROWS,
    ColumnSummary,
    FactorSummary,
    NumberSummary,
    WithheldSummary,
    summarise,
)

MAX_PATTERNS = 12
_MOSTLY_MISSING = 0.5
_EXACT = 1e-10


@dataclass(frozen=True)
class MissingCount:
    missing: int
    share: float


@dataclass(frozen=True)
class Pattern:
    missing: tuple[str, ...]
    """The predictors that these rows lack."""
    rows: int


@dataclass(frozen=True)
class MissingPatterns:
    """Of the rows that have a response, before any is dropped."""

    method: str
    rows: int
    incomplete_rows: int
    predictors: dict[str, MissingCount]
    """The incomplete predictors, from the one with most missing values."""
    pattern_count: int
    patterns: tuple[Pattern, ...]
    """The commonest `MAX_PATTERNS`."""


@dataclass(frozen=True)
class ObservedAndImputed:
    observed: ColumnSummary
    imputed: ColumnSummary
    """Over all imputations, so its counts are of imputed values, not of rows."""


@dataclass(frozen=True)
class ImputedValues:
    imputations: int
    """0 where no value was missing."""
    per_resample: int
    auxiliary: tuple[str, ...]
    values: dict[str, ObservedAndImputed]


@dataclass(frozen=True)
class KeptAndLost:
    kept: NumberSummary | FactorSummary
    lost: NumberSummary | FactorSummary
    lost_observed: int
    difference: float
    """Lost minus kept, in pooled standard deviations."""
    level: str | None
    """For a factor, the level that differs most, which `difference` is of."""


@dataclass(frozen=True)
class LostRows:
    """The rows that complete-case analysis dropped, beside those that it kept."""

    rows: int
    share: float
    events: int | None
    """None if the response has no events, or the rows are under `MIN_ROWS`."""
    response: dict[str, KeptAndLost]
    predictors: dict[str, KeptAndLost]
    withheld: tuple[str, ...]
    """The predictors with under `MIN_ROWS` values among the kept or the lost rows."""


def patterns(cohort: Cohort, *, method: str) -> MissingPatterns:
    names = cohort.predictors.frame.columns
    is_missing = np.vstack([cohort.predictors.frame.isna(), cohort.incomplete[names].isna()])
    rows, counts = len(is_missing), is_missing.sum(axis=0).tolist()
    order = [column for column in np.argsort(np.negative(counts), kind="stable") if counts[column]]
    incomplete = is_missing[is_missing.any(axis=1)][:, order]
    _, first_rows, sizes = np.unique(np.packbits(incomplete, axis=1), axis=0, return_index=True, return_counts=True)
    commonest = np.argsort(-sizes, kind="stable")[:MAX_PATTERNS]
    return MissingPatterns(
        method,
        rows,
        len(incomplete),
        {names[column]: MissingCount(counts[column], counts[column] / rows) for column in order},
        len(sizes),
        tuple(Pattern(tuple(names[order][incomplete[first_rows[i]]]), int(sizes[i])) for i in commonest),
    )


def mostly_missing(patterns: MissingPatterns) -> list[Caution]:
    sparse = [name for name, column in patterns.predictors.items() if column.share > _MOSTLY_MISSING]
    text = f"Over half of {listing(sparse)} is missing, so what is said of it rests mostly on the imputation model."
    return [Caution("missing", text)] if sparse and patterns.method == "impute" else []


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


def imputed_values(imputing: Imputing) -> ImputedValues:
    frame, values = imputing.scheme.table.frame, {}
    for name in imputing.scheme.incomplete:
        observed = summarise(frame[name], tails=True)
        imputed = frame[name].take(np.concatenate([donors[name] for donors in imputing.whole.donors]))
        # However many the imputations, they describe only the incomplete rows, and repeat only the observed values.
        if min(observed.n, observed.missing) < MIN_ROWS:
            withheld = WithheldSummary(n=len(imputed), missing=0, withheld="too_few_rows")
            values[name] = ObservedAndImputed(observed, withheld)
        else:
            values[name] = ObservedAndImputed(observed, summarise(imputed, tails=True))
    imputations = len(imputing.whole.donors) if imputing.scheme.incomplete else 0
    return ImputedValues(imputations, imputing.per_resample, tuple(imputing.scheme.auxiliary), values)


def lost_rows(cohort: Cohort, *, response: ResponseSpec) -> LostRows | None:
    kind, lost, kept = kind_for(response), cohort.incomplete_response, cohort.response
    if not len(lost):
        return None
    names = cohort.predictors.frame.columns
    predictors = _comparisons(names, cohort.predictors.frame, cohort.incomplete)
    return LostRows(
        rows=len(lost),
        share=len(lost) / (len(lost) + len(kept)),
        events=kind.events(lost) if len(lost) >= MIN_ROWS else None,
        response=_comparisons(kind.described(kept, response), kept, lost),
        predictors=predictors,
        withheld=tuple(name for name in names if name not in predictors),
    )


def _comparisons(names: Iterable[str], kept: pd.DataFrame, lost: pd.DataFrame) -> dict[str, KeptAndLost]:
    comparisons = {}
    for name in names:
        match summarise(kept[name], tails=True), summarise(lost[name], tails=True):
            case NumberSummary() as in_kept, NumberSummary() as in_lost:
                shift = lost[name].mean() - kept[name].mean()
                difference = _standardised(shift, kept[name].var(), lost[name].var())
                comparisons[name] = KeptAndLost(in_kept, in_lost, in_lost.n, difference, None)
            case FactorSummary() as in_kept, FactorSummary() as in_lost:
                comparisons[name] = KeptAndLost(in_kept, in_lost, in_lost.n, *_largest_difference(in_kept, in_lost))
    return comparisons


def _largest_difference(kept: FactorSummary, lost: FactorSummary) -> tuple[float, str]:
    """The standardised difference of the level that differs most, and that level. The later wins a tie."""
    differences = {}
    for level in reversed(kept.shares | lost.shares):
        p_kept, p_lost = kept.shares.get(level, 0.0), lost.shares.get(level, 0.0)
        differences[level] = _standardised(p_lost - p_kept, p_kept * (1 - p_kept), p_lost * (1 - p_lost))
    level = max(differences, key=lambda level: round(abs(differences[level]), 9))
    return differences[level], level


def _standardised(difference: float, *variances: float) -> float:
    with np.errstate(divide="ignore"):
        return float(difference / np.sqrt(np.mean(variances))) if difference else 0.0
