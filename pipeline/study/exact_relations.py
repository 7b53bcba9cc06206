"""Refuse to impute predictors that determine each other, such as a total and its parts, for one model.

On complete data one of their columns would be aliased and dropped. Unless `derive` states the relation, imputed values
do not keep it, so the model would estimate that column, and distort the others, from the imputations' noise alone.
"""

from collections.abc import Collection, Mapping

import numpy as np
import pandas as pd

from pipeline.data.derived import Derivation
from pipeline.data.predictors import Predictors
from pipeline.design.matrix import Design
from pipeline.errors import InputError, listing
from pipeline.models.arrays import Ints
from pipeline.models.cholesky import pivots
from pipeline.steps.reduction import Reduction

_EXACT = 1e-10
_MAX_PRUNED = 20


def refuse_exact_relations(
    predictors: Predictors,
    reduction: Reduction,
    completed: Predictors,
    derivation: Derivation | None,
    designs: Mapping[str, Design],
) -> None:
    """`predictors` are after the reduction, and `completed` is an imputation of them before it."""
    incomplete = set(predictors.frame.columns[predictors.frame.isna().any()])
    for model, design in designs.items():
        if incomplete.isdisjoint(design.encodings):
            continue
        related = related_predictors(predictors.frame, design)
        # A relation that `derive` states survives imputation.
        stated = derivation and any(derived.name in related for derived in derivation.predictors)
        kept = _exactly_related(reduction.apply(completed.frame), design, related) if stated else []
        if imputed := next((name for name in related if name in incomplete and name not in kept), None):
            related = _one_relation(predictors.frame, design, related, imputed)
            raise InputError.at(
                ("predictors", imputed),
                f"Wherever they are all observed, {listing(related)} are exactly related: one follows from the rest. "
                f"Imputed values of {imputed} would break that relation, so the model {model!r} would "
                "tell their effects apart by noise alone.",
                "Leave one of them out of the model, or use `missing: complete_case`.",
            )


def related_predictors(frame: pd.DataFrame, design: Design) -> list[str]:
    """Those of a design that determine each other wherever they are observed."""
    related = _exactly_related(frame, design, design.encodings)
    # Rare values can coincide by chance in the rows that are complete in every predictor.
    return _exactly_related(frame, design, related) if related else []


def _one_relation(frame: pd.DataFrame, design: Design, related: list[str], target: str) -> list[str]:
    """Without the predictors that are only in other relations than the target's, unless they are too many to try."""
    for other in related if len(related) <= _MAX_PRUNED else ():
        rest = [name for name in related if name != other]
        if target in _exactly_related(frame, design, rest):
            related = rest
    return related


def _exactly_related(frame: pd.DataFrame, design: Design, names: Collection[str]) -> list[str]:
    """Those of the predictors that are in an exact linear relation, in the rows that have them all."""
    main_effects, complete = design.with_terms((name,) for name in names).without_periods(), frame[list(names)].dropna()
    if len(complete) <= 2 * len(main_effects.columns):
        return []
    matrix = main_effects.matrix(complete)
    # Subtracting a row first leaves a constant column exactly zero.
    matrix = matrix - matrix[0]
    matrix -= matrix.mean(axis=0)
    gram = matrix.T @ matrix

    def rank(columns: Ints) -> int:
        block = gram[np.ix_(columns, columns)]
        return int(np.count_nonzero(pivots(block[None], np.diag(block)[None], _EXACT)))

    every = np.arange(len(gram))
    if (total := rank(every)) == len(gram):
        return []
    ranks = list(map(rank, main_effects.term_columns))
    if sum(ranks) == total:
        return []
    # A predictor is in a relation if it adds less than its own rank to the others'.
    return [
        name
        for name, columns, term_rank in zip(names, main_effects.term_columns, ranks, strict=True)
        if term_rank and len(columns) < len(gram) and total - rank(np.delete(every, columns)) < term_rank
    ]
