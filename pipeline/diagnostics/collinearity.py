"""Generalised variance inflation factors. They need no response."""

from typing import Literal

import numpy as np

from pipeline.design.matrix import Design
from pipeline.frozen import frozen
from pipeline.models.arrays import Bools, Floats, Ints, row_chunks, triangular_factor
from pipeline.models.normal import Z_95
from pipeline.models.scores import cluster_sums

PROBLEM, EXTREME = 0.2, 0.1
Verdict = Literal["fine", "problem", "extreme"]


@frozen
class Interval:
    estimate: float
    low: float
    high: float


@frozen
class Inflation:
    df: int
    vif: Interval
    tolerance: Interval
    """VIF^(−1/df), which compares across terms of any width."""
    verdict: Verdict
    se_inflation: float
    """VIF^(1/(2 df)): for one column, the factor by which collinearity multiplies its standard error."""

    @classmethod
    def of(cls, log_vif: float, se: float, bias: float, df: int) -> "Inflation":
        # The root of log VIF is about a correlation, and far nearer to normal than log VIF is.
        root = np.sqrt(max(log_vif, 0))
        margin = Z_95 * se / (2 * root) if root > 1e-7 else 0
        logs = np.array([root, max(np.sqrt(max(log_vif - bias, 0)) - margin, 0), root + margin]) ** 2
        tolerance, high, low = np.exp(-logs / df).tolist()
        verdict: Verdict = "extreme" if tolerance < EXTREME else "problem" if tolerance < PROBLEM else "fine"
        with np.errstate(over="ignore"):
            se_inflation = float(np.exp(logs[0] / (2 * df)))
            return cls(df, Interval(*np.exp(logs).tolist()), Interval(tolerance, low, high), verdict, se_inflation)


def variance_inflation(design: Design, matrix: Floats, used: Bools, clusters: Ints | None) -> dict[str, Inflation]:
    """For each main effect, from the correlations of the (p,) `used` columns among the main effects'."""
    main = used & np.array([len(column.parts) == 1 for column in design.columns], bool)
    terms = design.column_terms[main]
    if not len(terms):
        return {}
    centred = matrix[:, main]
    centred -= centred.mean(axis=0)
    # Working from the triangular factor, and not the correlations themselves, keeps twice the digits.
    factor = triangular_factor(centred)
    inverse = np.linalg.inv(factor)
    # For each term, the span of its columns, and of their residuals from the other terms.
    spans = {
        term: [np.linalg.qr(columns) for columns in (factor[:, terms == term], inverse[terms == term].T)]
        for term in dict.fromkeys(terms)
    }
    axes = inverse @ np.hstack([pair[side].Q for side in (0, 1) for pair in spans.values()])
    # A row moves log VIF by the difference of its leverages in the two.
    signs = np.kron([1.0, -1.0], terms == np.array([*spans])[:, None])
    influences = np.hstack([signs @ np.square(axes.T @ chunk.T) for chunk in row_chunks(centred)])
    inflation = {}
    for (term, pair), influence in zip(spans.items(), influences, strict=True):
        log_vif = sum(2 * np.log(np.abs(np.diag(triangle))).sum() for _, triangle in pair)
        se, df = float(np.linalg.norm(cluster_sums(influence[:, None], clusters))), int((terms == term).sum())
        # Unrelated columns correlate by chance, which the interval's lower end allows for.
        bias = df * (len(terms) - df) / len(matrix)
        inflation[design.term_names[term]] = Inflation.of(log_vif, se, bias, df)
    return inflation
