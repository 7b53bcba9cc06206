"""Maximum likelihood on a regression, and the error to give when it has no finite maximum."""

from collections.abc import Sequence
from dataclasses import fields, replace
from itertools import islice

import numpy as np

from pipeline.errors import listing
from pipeline.models.arrays import Bools, Floats, Ints
from pipeline.models.basis import Basis
from pipeline.models.columns import SharedColumns
from pipeline.models.families import family_of
from pipeline.models.family import Family
from pipeline.models.sample import blocks
from pipeline.models.shuffled_columns import ShuffledColumns
from pipeline.models.solver import Solution, Start, Status, maximise
from pipeline.models.stacked_columns import StackedColumns
from pipeline.procedure.fits import Estimates, Failure
from pipeline.procedure.regression import Regression

_PILOT_ROWS = 15_000
_MAX_STACKED_MEMBER, _MAX_STACKED_CELLS = 60_000, 600_000


def solve(
    regression: Regression, counts: Floats, columns: Bools | None = None, start: Start | None = None
) -> list[tuple[Basis, Solution]]:
    """A solution for each imputation, on all the design's columns or on the (B, p) `columns` given.

    The start is in the design's coordinates, and each solution in those of the basis beside it.
    """
    all_columns = columns is None or columns.all()
    free = None if columns is None or all_columns else regression.slope_mask(columns)
    bases = regression.full_bases if all_columns else regression.submodel_bases
    if start and not (columns is None or all_columns):
        start = start[0], start[1] * columns[:, None]
    is_one_fit = all(len(part) == 1 for part in (counts, free, *(start or ())) if part is not None)
    if is_one_fit and _are_worth_stacking(regression.family, bases):
        return _solve_together(regression.family, bases, counts.repeat(len(bases), axis=0), start, free)
    solved = []
    for basis in bases:
        basis_start = start
        if start:
            basis_start = (start[0], basis.from_design(start[1]))
        elif len(counts) == 1 and all_columns:
            basis_start = _pilot(regression.family, basis.columns, counts)
        solved.append((basis, maximise(regression.family, basis.columns, counts, basis_start, free)))
    return solved


def _are_worth_stacking(family: Family, bases: Sequence[Basis]) -> bool:
    """Whether there are several matrices alike, so small that the solver's calls cost more than their arithmetic."""
    is_plain = not (family.outcome.cuts or family.outcome.random)
    shapes = {basis.columns.matrix.shape for basis in bases}
    return is_plain and len(bases) > 1 and len(shapes) == 1 and 0 < bases[0].columns.matrix.size <= _MAX_STACKED_MEMBER


def _solve_together(
    family: Family, bases: Sequence[Basis], counts: Floats, start: Start | None, free: Bools | None
) -> list[tuple[Basis, Solution]]:
    """In blocks that have a member for each basis. `counts` has a row for each too."""
    solutions = []
    for block in blocks(len(bases), bases[0].columns.matrix.size, cells=_MAX_STACKED_CELLS):
        some = bases[block.start : block.stop]
        columns = StackedColumns(np.array([basis.columns.matrix.T for basis in some]).mT)
        near = start and (start[0], np.concatenate([basis.from_design(start[1]) for basis in some]))
        parts = vars(maximise(family, columns, counts[block], near, free)).values()
        solutions += [Solution(*(part[[member]] for part in parts)) for member in range(len(some))]
    return list(zip(bases, solutions, strict=True))


def solve_submodels(
    regression: Regression, counts: Floats, columns: Bools, start: Start | None = None
) -> list[tuple[Basis, Solution]]:
    """As `solve`, but a penalty that is built into the likelihood is that of each submodel's columns alone."""
    family = regression.family
    if family.unpenalised is family or columns.all():
        return solve(regression, counts, columns, start)
    size = max(len(counts), len(columns))
    counts, columns = (np.broadcast_to(part, (size, part.shape[1])) for part in (counts, columns))
    solved = []
    for basis in regression.submodel_bases:
        slopes = np.zeros((1, family.equations, columns.shape[1]))
        solution = Solution.starting(
            size, np.zeros((1, len(family.ancillary_names))), slopes, slopes.reshape(1, -1) != 0
        )
        for used in np.unique(columns, axis=0):
            which = np.flatnonzero((columns == used).all(axis=1))
            fit = maximise(family, SharedColumns(basis.columns.matrix[:, used]), counts[which])
            for field in fields(Solution):
                whole, part = getattr(solution, field.name), getattr(fit, field.name)
                if field.name in ("slopes", "free", "drift"):
                    whole.reshape(size, -1)[np.ix_(which, regression.slope_mask(used))] = part.reshape(len(which), -1)
                else:
                    whole[which] = part
        solved.append((basis, solution))
    return solved


def _pilot(family: Family, columns: SharedColumns, counts: Floats) -> Start | None:
    """For a very long table, a start from a fit to a systematic sample of its rows. It changes only the time taken."""
    step = counts.shape[1] // _PILOT_ROWS
    if (
        step < 5
        or family.outcome.cuts
        or family.outcome.random
        or 100 * (len(family.ancillary_names) + family.equations * columns.width) > _PILOT_ROWS
    ):
        return None
    rows = np.arange(0, counts.shape[1], step)
    pilot = maximise(family_of(family.outcome.take(rows)), SharedColumns(columns.matrix[rows]), counts[:, rows])
    return (pilot.ancillary, pilot.slopes) if pilot.converged.all() else None


def maximum_likelihood(
    regression: Regression, counts: Floats, kept: Bools | None = None, start: Start | None = None
) -> Estimates:
    """Fit all terms, or the (B, T) `kept` ones. Estimates are averaged over imputations."""
    design = regression.design
    kept = np.ones((len(counts), len(design.terms)), bool) if kept is None else kept
    return averaged(regression, solve_submodels(regression, counts, kept[:, design.column_terms], start), kept)


def maximum_likelihood_of_each(
    regressions: Sequence[Regression], counts: Floats, start: Start | None
) -> list[Estimates] | None:
    """Fit all terms to (B, n) resamples that each have their own regression, or give None if that saves no time."""
    bases = [basis for regression in regressions for basis in regression.full_bases]
    if len(regressions) < 2 or not _are_worth_stacking(family := regressions[0].family, bases):
        return None
    imputations = [len(regression.tables) for regression in regressions]
    solved = iter(_solve_together(family, bases, counts.repeat(imputations, axis=0), start, None))
    return [
        averaged(regression, list(islice(solved, count)), np.ones((1, len(regression.design.terms)), bool))
        for regression, count in zip(regressions, imputations, strict=True)
    ]


def with_offset(regression: Regression, counts: Floats) -> Estimates:
    """Fit only the ancillary parameters, with the slope of the design's one column held at 1."""
    (basis,), held = regression.full_bases, np.zeros((1, 1), bool)
    solution = maximise(regression.family, basis.columns, counts, (None, basis.from_design(np.ones((1, 1, 1)))), held)
    estimates = averaged(regression, [(basis, solution)], np.ones((len(counts), 1), bool))
    return replace(estimates, maximum_likelihood=False)


def shuffled_maximum_likelihood(regression: Regression, orders: Ints) -> tuple[Estimates, Floats]:
    """Fit all terms to complete predictors in each of (B, n) orders. Also gives the successes' linear predictors."""
    (basis,), family = regression.full_bases, regression.family
    columns = ShuffledColumns(basis.columns, orders)
    start, typical = regression.null_fit
    solution = maximise(family, columns, family.outcome.all_rows_once, start, typical=typical)
    estimates = averaged(regression, [(basis, solution)], np.ones((len(orders), len(regression.design.terms)), bool))
    with np.errstate(all="ignore"):
        return estimates, columns.times(solution.slopes)[solution.converged]


def averaged(regression: Regression, solved: list[tuple[Basis, Solution]], kept: Bools) -> Estimates:
    failures: list[Failure | None] = [None] * len(solved[0][1].status)
    for basis, solution in solved:
        for member in np.flatnonzero(~solution.converged):
            failures[member] = explain(regression, basis, solution, int(member))
    with np.errstate(invalid="ignore"):
        return Estimates(
            ancillary=np.mean([solution.ancillary for _, solution in solved], axis=0),
            slopes=np.mean([basis.to_design(solution.slopes) for basis, solution in solved], axis=0),
            estimated=np.logical_or.reduce([solution.free for _, solution in solved]),
            kept=kept,
            deviance=np.mean([solution.deviance for _, solution in solved], axis=0),
            failures=failures,
        )


def drift_by_term(regression: Regression, basis: Basis, solution: Solution, member: int) -> Floats:
    """(T,): how far each term moved the linear predictor in the last step."""
    drift = basis.to_design(solution.drift[member].reshape(solution.slopes.shape[1:]))
    matrix = regression.columns[0].matrix
    return np.array([np.linalg.norm(matrix[:, term] @ drift[:, term].T) for term in regression.design.term_columns])


def explain(regression: Regression, basis: Basis, solution: Solution, member: int) -> Failure:
    """Name the terms along which a fit that did not converge was moving."""
    family, design = regression.family, regression.design
    sizes = drift_by_term(regression, basis, solution, member)
    if obstacle := family.obstacle() if family.outcome.random else None:
        return Failure("random effects not estimable", *obstacle)
    if family.outcome.random and not sizes.max(initial=0) > 0:
        cause = "Beyond what the predictors explain, the response varies too little within clusters."
        return Failure("no variation", cause, "Check whether it was computed from them.")
    if not sizes.max(initial=0) > 0:
        return Failure("no variation", "The response does not vary enough to fit.", "Check the response.")
    moving = tuple(design.term_names[t] for t in np.argsort(-sizes) if sizes[t] > 0.3 * sizes.max())
    terms = listing(moving)
    # A family's own remedies include a penalty, which a survey refuses.
    remedy = "Merge sparse levels, or use fewer parameters." if family.outcome.survey else family.remedy
    if solution.status[member] == Status.DIVERGED:
        cause = f"There is {family.divergence} in {terms}: the best-fitting coefficient is infinite."
        return Failure(family.divergence.removeprefix("a "), cause, remedy, moving)
    return Failure("non-convergence", f"The fit did not converge, and was still moving in {terms}.", remedy, moving)
