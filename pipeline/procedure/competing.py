"""The model of the competing events, which is fitted beside the event's and on the terms that it kept."""

from dataclasses import replace
from itertools import compress

import numpy as np

from pipeline.models.arrays import Bools, Floats
from pipeline.models.sample import Sample
from pipeline.models.solver import Status
from pipeline.procedure.fits import Estimates, Fit
from pipeline.procedure.likelihood import averaged, drift_by_term, solve
from pipeline.procedure.penalise import penalise
from pipeline.procedure.regression import Regression
from pipeline.procedure.shrink import shrink
from pipeline.spec.models import ModelSpec
from pipeline.spec.penalty import PenaltySpec

# Shares of the largest term's last step: under which a term has converged, and over which it is blamed for a failure.
_STILL = 1e-3
_AT_FAULT = 0.3


def with_competing(
    estimates: Estimates, regression: Regression, sample: Sample, model: ModelSpec, near: Fit | None = None
) -> Estimates:
    """The event's `estimates`, with those of the competing events if the family models them.

    That model never fails, since a few competing events must not stop a study of the event. It loses only what
    they cannot estimate.
    """
    if (other := regression.competing) is None:
        return estimates
    kept = estimates.kept & estimates.succeeded[:, None]
    if model.penalty and model.penalised:
        return replace(estimates, competing=_penalised(model.penalty, other, sample, kept))
    # A start at a limit has too little information left to go on from.
    start = near.of_competing if near and near.competing and not near.competing.unbounded else None
    competing = _fitted(other, sample.counts, kept, start)
    if model.shrink:
        heuristic = model.model_copy(update={"shrink": "heuristic", "select": None})
        competing = shrink(heuristic, competing, lambda *_: competing, other, sample, allows_zero=True)
    return replace(estimates, competing=competing)


def _fitted(regression: Regression, counts: Floats, kept: Bools, near: Fit | None) -> Estimates:
    """By maximum likelihood.

    The hazard of a level without an event tends to zero, and the other slopes to a limit. The solver stops where the
    likelihood has reached that limit, so its last slopes serve. An infinite slope of a number has no such use, since
    it makes the hazard a step at an extreme value, and so that term is dropped.
    """
    design, start = regression.design, near.start if near else None
    solved = solve(regression, counts, kept[:, design.column_terms], start)
    at_limit, at_fault = np.zeros_like(kept), np.zeros_like(kept)
    for basis, solution in solved:
        for member in np.flatnonzero(~solution.converged).tolist():
            sizes = drift_by_term(regression, basis, solution, member)
            moving = sizes > _STILL * sizes.max(initial=0)
            numbers = moving & ~_has_only_levels(regression)
            if solution.status[member] == Status.DIVERGED and moving.any() and not numbers.any():
                solution.status[member] = Status.CONVERGED
                at_limit[member] |= moving
            else:
                sizes = sizes * numbers if numbers.any() else sizes
                at_fault[member] |= sizes > _AT_FAULT * sizes.max(initial=0)
    estimates = averaged(regression, solved, kept)
    limited = np.flatnonzero(at_limit.any(axis=1) & estimates.succeeded).tolist()
    unbounded = {member: tuple(compress(design.term_names, at_limit[member])) for member in limited}
    failed = np.flatnonzero(~estimates.succeeded)
    estimates.slopes[failed], estimates.estimated[failed] = 0, False
    if len(failed := failed[kept[failed].any(axis=1)]):
        fewer = kept[failed] & ~at_fault[failed]
        fewer &= (fewer != kept[failed]).any(axis=1, keepdims=True)
        refitted, kept = _fitted(regression, counts[failed], fewer, None), kept.copy()
        estimates.slopes[failed], estimates.estimated[failed] = refitted.slopes, refitted.estimated
        estimates.deviance[failed], kept[failed] = refitted.deviance, refitted.kept
        unbounded |= {int(failed[member]): terms for member, terms in refitted.unbounded.items()}
    return replace(estimates, kept=kept, failures=[None] * len(kept), unbounded=unbounded)


def _has_only_levels(regression: Regression) -> Bools:
    """(T,): the terms made of factors, and of numbers with two values."""
    design, frame = regression.design, regression.frames[0]
    factors = {name for name, coding in design.encodings.items() if coding.levels or frame[name].nunique() <= 2}
    return np.array([factors.issuperset(term) for term in design.terms], bool)


def _penalised(penalty: PenaltySpec, regression: Regression, sample: Sample, kept: Bools) -> Estimates:
    """With a λ of its own, if that is tuned. A member that cannot be fitted has no terms."""
    design, size = regression.design, len(sample)
    slopes, used = np.zeros((size, 1, len(design.columns))), np.zeros_like(kept)
    for terms in filter(np.any, np.unique(kept, axis=0)):
        members = np.flatnonzero((kept == terms).all(axis=1))
        smaller = design.with_terms(term for term, keep in zip(design.terms, terms, strict=True) if keep)
        part = replace(sample, counts=sample.counts[members], numbers=tuple(sample.numbers[each] for each in members))
        estimates = penalise(penalty, regression if terms.all() else replace(regression, design=smaller), part)
        fitted = members[estimates.succeeded]
        slopes[:, 0][np.ix_(fitted, terms[design.column_terms])] = estimates.slopes[estimates.succeeded, 0]
        used[fitted] = terms
    unknown = np.full(size, np.nan)
    return Estimates(np.empty((size, 0)), slopes, slopes[:, 0] != 0, used, unknown, [None] * size, False)
