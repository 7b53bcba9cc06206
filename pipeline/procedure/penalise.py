"""Ridge, lasso and elastic net: from a spec's penalty to estimates, with λ tuned inside each member."""

from dataclasses import replace

import numpy as np

from pipeline.models.arrays import Floats, Ints
from pipeline.models.basis import Basis
from pipeline.models.columns import SharedColumns
from pipeline.models.folds import draw_folds
from pipeline.models.penalised.coordinates import Scheme
from pipeline.models.penalised.path import FINE, ROUGH, Problem
from pipeline.models.penalised.tuning import Curve, cross_validate, grid
from pipeline.models.sample import Sample
from pipeline.models.solver import Solution
from pipeline.procedure.fits import Estimates, Failure
from pipeline.procedure.likelihood import explain, maximum_likelihood
from pipeline.procedure.observer import UNOBSERVED, Observer, PenaltyTrace
from pipeline.procedure.regression import Regression
from pipeline.spec.penalty import PenaltySpec

# A fit reaches its λ by warm starts, in steps of this ratio, or through this many where its path is traced.
_STRIDE = 0.6
_TRACED_STEPS = 40

_NOT_TUNED = Failure(
    "tuning failed",
    "Its λ cannot be tuned: most folds leave rows on which not even the unpenalised terms can be fitted.",
    "Use more folds, give `lambda` a number, or merge rare levels of the response, exposures and confounders.",
)
_NOT_CONVERGED = Failure("non-convergence", "The penalised fit did not converge.", "Use a larger `lambda`.")


def penalise(
    penalty: PenaltySpec, regression: Regression, sample: Sample, observer: Observer = UNOBSERVED
) -> Estimates:
    problem, copies = _stacked_problem(penalty, regression), len(regression.tables)
    counts = np.tile(sample.counts, copies)
    start = problem.unpenalised(counts)
    failures = [
        None if converged else _explain(regression, problem, start, member)
        for member, converged in enumerate(start.converged)
    ]
    walks = list(problem.walks(counts, start))
    largest = np.ones(len(sample))
    for members, walk in walks:
        # Where no penalised column varies, every λ gives the same fit.
        largest[members] = np.where(walk.largest > 0, walk.largest, 1)

    curves: dict[int, Curve | None] = {}
    folds: Ints = np.empty((0, counts.shape[1]), np.intp)
    strengths, traced = grid(problem, largest, sample.counts.sum(axis=1), sample.counts.shape[1]), None
    chosen = largest.copy() if isinstance(penalty.strength, str) else np.full(len(sample), penalty.strength)
    if isinstance(penalty.strength, str) and walks:
        started = np.flatnonzero(start.converged)
        folds = np.tile([_folds(penalty, regression, sample, int(member)) for member in started], copies)
        tuned, traced = cross_validate(
            problem, counts[started], folds, strengths[started], penalty.strength, trace=observer.wants_path
        )
        curves = dict(zip(started.tolist(), tuned, strict=True))
        for member, curve in curves.items():
            if curve:
                chosen[member] = strengths[member, curve.choice(penalty.strength)]
            else:
                failures[member] = _NOT_TUNED

    ancillary, deviance = start.ancillary.copy(), start.deviance.copy()
    slopes = np.zeros((len(sample), problem.family.equations, problem.columns.width))
    traces_descent = observer.wants_path and not penalty.tuned
    for members, walk in walks:
        steps = _descent(largest[members], chosen[members], _TRACED_STEPS if traces_descent else 1)
        solver = walk
        if traced and len(sample) == 1 and (reached := traced.converged & (strengths == chosen)).any():
            solver, steps = walk.resumed(traced, members, reached.argmax(axis=1)), chosen[:, None]
        path = solver.along(steps, FINE if traces_descent else ROUGH, final=True)
        ancillary[members], slopes[members] = path.ancillary[:, -1], path.slopes[:, -1]
        deviance[members] = -2 * path.value[:, -1]
        for member in members[~path.converged[:, -1]]:
            failures[member] = failures[member] or _NOT_CONVERGED
        if traces_descent:
            strengths, traced = steps, path
    along = np.where(traced.converged[0, :, None, None], traced.slopes[0], np.nan) if traced else None
    observer.penalised(PenaltyTrace(problem, chosen, strengths, folds, curves, along, slopes))

    estimated = (slopes != 0).reshape(len(sample), -1)
    in_use = slopes.any(axis=1) | problem.scheme.exempt
    kept = np.logical_or.reduceat(in_use, [columns[0] for columns in regression.design.term_columns], axis=1)
    if penalty.refit:
        refitted = maximum_likelihood(regression, sample.counts, kept)
        either = [first or second for first, second in zip(failures, refitted.failures, strict=True)]
        return replace(refitted, failures=either)
    return Estimates(ancillary, slopes, estimated, kept, deviance / copies, failures, maximum_likelihood=False)


def _stacked_problem(penalty: PenaltySpec, regression: Regression) -> Problem:
    """The imputations one under another, so that the mean log-likelihood is the mean of theirs."""
    design, family, columns = regression.design, regression.family, regression.columns[0]
    exempt = design.protected_terms
    scheme = Scheme(penalty.lasso_share, design.column_terms if penalty.grouped else None, exempt[design.column_terms])
    if (copies := len(regression.tables)) > 1:
        family = family.stacked(copies)
        columns = SharedColumns(np.hstack([imputed.matrix.T for imputed in regression.columns]).T)
    return Problem(family, columns, scheme)


def _explain(regression: Regression, problem: Problem, start: Solution, member: int) -> Failure:
    """Why the unpenalised terms cannot be fitted, which no penalty on the others would mend."""
    shape = (1, problem.family.equations, problem.columns.width)
    drift = np.zeros(shape)
    drift[0][:, problem.scheme.exempt] = start.drift[member].reshape(shape[1], -1)
    member_start = replace(start, slopes=np.zeros(shape), drift=drift.reshape(1, -1), status=start.status[[member]])
    failure = explain(regression, Basis(regression.columns[0]), member_start, 0)
    if not drift.any():
        return failure
    return replace(failure, fix="Exposures and confounders are not penalised. Merge sparse levels, or remove the role.")


def _folds(penalty: PenaltySpec, regression: Regression, sample: Sample, member: int) -> Ints:
    """Each row's fold. Folds are assigned to distinct rows, so a row's copies stay together."""
    if regression.tuning_folds is not None:
        return regression.tuning_folds
    drawn = sample.counts[member] > 0
    clusters = None if regression.clusters is None else regression.clusters[drawn]
    folds = np.zeros(len(drawn), np.intp)
    random = sample.random("tuning", member)
    folds[drawn] = draw_folds(regression.family.outcome.y[drawn], clusters, int(penalty.folds), random)
    return folds


def _descent(largest: Floats, chosen: Floats, fewest: int) -> Floats:
    """(B, L) values of λ, from λmax down to those chosen."""
    ratio = np.maximum(largest / chosen, 1)
    count = min(max(int(np.log(ratio.max()) / -np.log(_STRIDE)) + 1, fewest), 100)
    return chosen[:, None] * ratio[:, None] ** np.linspace(1, 0, count + 1)
