"""Ridge, lasso and elastic net: from a spec's penalty to estimates, with λ tuned inside each member."""

import math
from dataclasses import replace
from typing import Any

import numpy as np

from pipeline.errors import InputError
from pipeline.models.arrays import Floats, Ints
from pipeline.models.basis import Basis
from pipeline.models.columns import SharedColumns
from pipeline.models.families import family_of
from pipeline.models.folds import draw_folds
from pipeline.models.penalised.coordinates import Scheme
from pipeline.models.penalised.path import FINAL_TOLERANCE, Problem
from pipeline.models.penalised.tuning import Curve, cross_validate, grid
from pipeline.models.sample import Sample
from pipeline.models.solver import Solution
from pipeline.procedure.fits import Estimates, Failure
from pipeline.procedure.likelihood import explain
from pipeline.procedure.regression import Regression
from pipeline.spec.penalty import PenaltySpec

# The final fit comes down to its λ in steps of this ratio, or through this many where its path is drawn.
_STRIDE = 0.6
_DRAWN_STEPS = 40
_DRAWN_PATHS = 40

_NOT_TUNED = Failure(
    "tuning failed",
    "Its λ cannot be tuned: most folds leave rows on which not even the unpenalised terms can be fitted.",
    "Use more folds, give `lambda` a number, or merge rare levels of the response, exposures and confounders.",
)
_NOT_CONVERGED = Failure("non-convergence", "The penalised fit did not converge.", "Use a larger `lambda`.")


def penalise(name: str, penalty: PenaltySpec, regression: Regression, sample: Sample) -> Estimates:
    problem, copies = _stacked_problem(penalty, regression), len(regression.frames)
    if sample.is_whole:
        _require_work(("models", name, "penalty"), penalty, problem, regression)
    counts = np.tile(sample.counts, copies)
    start = problem.unpenalised(counts)
    failures = [None if fine else _explain(regression, problem, start, at) for at, fine in enumerate(start.converged)]
    walks = list(problem.walks(counts, start))
    largest = np.ones(len(sample))
    for which, walk in walks:
        # Where no penalised column varies, every λ gives the same fit.
        largest[which] = np.where(walk.largest > 0, walk.largest, 1)

    curves: dict[int, Curve | None] = {}
    strengths, traced = grid(problem, largest, sample.counts.sum(axis=1), sample.counts.shape[1]), None
    chosen = largest.copy() if isinstance(penalty.strength, str) else np.full(len(sample), penalty.strength)
    if isinstance(penalty.strength, str) and walks:
        live = np.flatnonzero(start.converged)
        folds = np.tile([_folds(penalty, regression, sample, int(member)) for member in live], copies)
        found, traced = cross_validate(problem, counts[live], folds, strengths[live], trace=sample.is_whole)
        curves = dict(zip(live.tolist(), found, strict=True))
        for member, curve in curves.items():
            if curve:
                chosen[member] = strengths[member, curve.choice(penalty.strength)]
            else:
                failures[member] = _NOT_TUNED

    ancillary, deviance = start.ancillary.copy(), start.deviance.copy()
    slopes = np.zeros((len(sample), problem.family.equations, problem.columns.width))
    drawn = sample.is_whole and not penalty.tuned
    for which, walk in walks:
        steps = _steps(largest[which], chosen[which], _DRAWN_STEPS if drawn else 1)
        path = walk.along(steps, FINAL_TOLERANCE)
        ancillary[which], slopes[which], deviance[which] = (
            path.ancillary[:, -1],
            path.slopes[:, -1],
            -2 * path.value[:, -1],
        )
        for member in which[~path.converged[:, -1]]:
            failures[member] = failures[member] or _NOT_CONVERGED
        if drawn:
            strengths, traced = steps, path.slopes[0]

    estimated = (slopes != 0).reshape(len(sample), -1)
    in_use = slopes.any(axis=1) | problem.scheme.exempt
    kept = np.logical_or.reduceat(in_use, [columns[0] for columns in regression.design.term_columns], axis=1)
    estimates = Estimates(ancillary, slopes, estimated, kept, deviance / copies, failures, maximum_likelihood=False)
    if not sample.is_whole or failures[0] or traced is None:
        return estimates
    record = _record(penalty, problem, regression, float(chosen[0]), strengths[0], curves.get(0), slopes[0])
    detail = _detail(problem, regression, strengths[0], traced, curves.get(0), slopes[0])
    return replace(estimates, record={"penalty": record}, detail={"penalty": detail})


def _stacked_problem(penalty: PenaltySpec, regression: Regression) -> Problem:
    """The imputations one under another, so that the mean log-likelihood is the mean of theirs."""
    design, family, columns = regression.design, regression.family, regression.columns[0]
    exempt = np.array([len(term) == 1 and term[0] in design.protected for term in design.terms])
    scheme = Scheme(penalty.lasso_share, design.column_terms if penalty.grouped else None, exempt[design.column_terms])
    if (copies := len(regression.frames)) > 1:
        copy, row = np.divmod(np.arange(copies * len(family.outcome)), len(family.outcome))
        outcome = family.outcome.take(row)
        if outcome.time is not None:
            # A row must not be at risk beside its own copies, nor tie with them.
            names = outcome.strata_names or ("",)
            strata = copy * len(names) + (0 if outcome.strata is None else outcome.strata)
            outcome = replace(outcome, strata=strata, strata_names=names * copies)
        family = family_of(outcome)
        columns = SharedColumns(np.hstack([each.matrix.T for each in regression.columns]).T)
    return Problem(family, columns, scheme)


def _require_work(place: tuple[str, ...], penalty: PenaltySpec, problem: Problem, regression: Regression) -> None:
    if problem.scheme.exempt.all():
        cause = "Every term is an exposure or a confounder, and those are never penalised."
        raise InputError.at(place, cause, "Remove the penalty, or add terms for it to act on.")
    clusters, given = regression.clusters, regression.tuning_folds
    if not penalty.tuned:
        return
    if given is None:
        units, noun = (len(regression.family.outcome), "rows") if clusters is None else (len(set(clusters)), "clusters")
        if int(penalty.folds) > units:
            cause = f"{penalty.folds} folds cannot be made of {units} {noun}."
            raise InputError.at((*place, "folds"), cause, "Use fewer folds, or give `lambda` a number.")
    elif len(set(given)) < 3:
        raise InputError.at((*place, "folds"), "Tuning needs 3 folds or more.", "Use a column with more values.")
    elif clusters is not None and len(set(zip(clusters, given, strict=True))) > len(set(clusters)):
        cause = f"The folds in {penalty.folds!r} split a cluster, so held-out rows would not be new."
        raise InputError.at((*place, "folds"), cause, "Give each cluster one fold, or give a number of folds.")


def _explain(regression: Regression, problem: Problem, start: Solution, member: int) -> Failure:
    """Why the unpenalised terms cannot be fitted, which no penalty on the others would mend."""
    shape = (1, problem.family.equations, problem.columns.width)
    drift = np.zeros(shape)
    drift[0][:, problem.scheme.exempt] = start.drift[member].reshape(shape[1], -1)
    alone = replace(start, slopes=np.zeros(shape), drift=drift.reshape(1, -1), status=start.status[[member]])
    failure = explain(regression, Basis(regression.columns[0]), alone, 0)
    if not drift.any():
        return failure
    return replace(failure, fix="Exposures and confounders are not penalised. Merge sparse levels, or remove the role.")


def _folds(penalty: PenaltySpec, regression: Regression, sample: Sample, member: int) -> Ints:
    """Each row's fold. Folds are dealt to distinct rows, so a row's copies stay together."""
    if regression.tuning_folds is not None:
        return regression.tuning_folds
    held = sample.counts[member] > 0
    clusters = None if regression.clusters is None else regression.clusters[held]
    folds = np.zeros(len(held), np.intp)
    random = sample.random("tuning", member)
    folds[held] = draw_folds(regression.family.outcome.y[held], clusters, int(penalty.folds), random)
    return folds


def _steps(largest: Floats, chosen: Floats, fewest: int) -> Floats:
    """(B, L) values of λ that end at those chosen."""
    ratio = np.maximum(largest / chosen, 1)
    count = min(max(int(np.log(ratio.max()) / -np.log(_STRIDE)) + 1, fewest), 100)
    return chosen[:, None] * ratio[:, None] ** np.linspace(1, 0, count + 1)


def _record(
    penalty: PenaltySpec,
    problem: Problem,
    regression: Regression,
    chosen: float,
    strengths: Floats,
    curve: Curve | None,
    slopes: Floats,
) -> dict[str, Any]:
    design, scheme = regression.design, problem.scheme
    record = {
        "method": penalty.method,
        "lambda": chosen,
        "alpha": scheme.alpha,
        "grouped": scheme.grouped and bool(scheme.blocks or problem.family.equations > 1),
        "unpenalised": [design.term_names[term] for term in np.unique(design.column_terms[scheme.exempt])],
        "columns": int((~scheme.exempt).sum()),
        "nonzero": int((slopes.any(axis=0) & ~scheme.exempt).sum()),
    }
    if curve is None:
        return record
    places = {rule: curve.choice(rule) for rule in ("cv_min", "cv_1se")}
    rules = {
        rule: {"lambda": float(strengths[at]), "deviance": float(curve.deviance[at]), "se": float(curve.se[at])}
        for rule, at in places.items()
    }
    at_end = bool(np.isnan(curve.deviance[places["cv_min"] + 1 :]).all())
    return record | {"rule": penalty.strength, "folds": curve.folds, **rules, "best_at_smallest": at_end}


def _detail(
    problem: Problem, regression: Regression, strengths: Floats, path: Floats, curve: Curve | None, final: Floats
) -> dict[str, Any]:
    """The paths of the largest slopes, per SD of their columns, and the cross-validation curve."""
    sd = problem.columns.matrix.std(axis=0)
    standard = (path * sd).reshape(len(path), -1)
    reach = np.nan_to_num(np.abs(standard))
    order = np.lexsort((-reach.sum(axis=0), -np.abs(final * sd).ravel()))
    shown = order[reach.any(axis=0)[order]]
    equation, column = np.divmod(shown[:_DRAWN_PATHS], len(sd))
    names = regression.family.equation_names

    def listed(values: Floats) -> list[float | None]:
        return [None if math.isnan(value) else value for value in values.tolist()]

    detail = {
        "lambda": strengths.tolist(),
        "nonzero": (path.any(axis=1) & ~problem.scheme.exempt).sum(axis=1).tolist(),
        "paths": [
            {"equation": names[e], "column": int(j), "slopes": listed(standard[:, slope])}
            for e, j, slope in zip(equation, column, shown, strict=False)
        ],
        "hidden": max(len(shown) - _DRAWN_PATHS, 0),
    }
    return detail | ({"deviance": listed(curve.deviance), "se": listed(curve.se)} if curve else {})
