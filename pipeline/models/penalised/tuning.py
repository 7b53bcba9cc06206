"""Cross-validated deviance along each member's grid of λ, as `cv.glmnet` defines it.

A resample needs only its choice of λ. So its folds are first fitted roughly at every few values of the grid, the
knots. Then they are fitted in each gap that could hold the choice, were each fold's deviance monotone across it.
Where folds can be fitted perfectly, the last knots cost most, and are left out once the curve is well past its least.
"""

from functools import cached_property
from itertools import product

import numpy as np

from pipeline.frozen import frozen
from pipeline.models.arrays import Bools, Floats, Ints
from pipeline.models.penalised.held_out import held_out_deviance
from pipeline.models.penalised.path import FINE, MIN_ALPHA, ROUGH, Path, PathSolver, Problem

GRID = 100
# Knots are twice as far apart in this many places at the end of the grid, where the penalty changes little.
_KNOT_SPACING, _TAIL = 6, 48
# Where paths may stop early, they first pass this many knots.
_SURE_KNOTS = 6
# A gap is crossed on a new Hessian, so its fits end as close to their optima as a whole path's do with less slack.
_GAP_SLACK = 2 * FINE


def grid(problem: Problem, largest: Floats, rows: Floats, table_rows: int) -> Floats:
    """(B, L): log-spaced, from each member's λmax down.

    λmax is in a continuous response's unit, but the λ that a ridge term needs has none. So that the unit cannot put
    that λ out of reach, the grid goes on at the same spacing until it covers the standardised response's too.
    """
    width, alpha = problem.columns.width, problem.scheme.alpha

    def spacing(rows: Floats | int) -> Floats:
        return np.where(width >= rows, 2, 4) / (GRID - 1)

    extra = round(float(np.log10(problem.family.unit) / 2 / spacing(table_rows))) if alpha < 1 else 0
    places = np.arange(min(extra, 0) if alpha < MIN_ALPHA else 0, GRID + max(extra, 0))
    return largest[:, None] * 10 ** (-spacing(rows)[:, None] * places)


@frozen
class Curve:
    """One member's mean held-out deviance. It is NaN at a λ that was skipped, or where a fold did not converge."""

    deviance: Floats
    se: Floats
    folds: int
    """Those whose training rows could be fitted."""

    @classmethod
    def of(cls, deviances: Floats, sizes: Floats) -> "Curve":
        """From each fold's (K, L) total deviance and (K,) rows."""
        mean = deviances.sum(axis=0) / sizes.sum()
        variance = sizes @ (deviances / sizes[:, None] - mean) ** 2 / sizes.sum()
        return cls(mean, np.sqrt(variance / (len(sizes) - 1)), len(sizes))

    @cached_property
    def _best(self) -> int:
        return int(np.nanargmin(self.deviance))

    def limit(self, rule: str) -> float:
        """The greatest deviance that is as good as the least, or within its standard error."""
        best = self._best
        # Fits with no nonzero slope differ only by rounding, so the first of them is chosen.
        slack = self.se[best] if rule == "cv_1se" else 1e-13 * abs(self.deviance[best])
        return float(self.deviance[best] + slack)

    def choice(self, rule: str) -> int:
        """The place in the grid of the largest λ within the `limit`."""
        return int(np.argmax(self.deviance <= self.limit(rule)))


def cross_validate(
    problem: Problem, counts: Floats, folds: Ints, strengths: Floats, rule: str, *, trace: bool
) -> tuple[list[Curve | None], Path | None]:
    """A curve for each member with (B, n) `folds`, or None if most of its folds could not be fitted.

    With `trace`, curves cover the whole grid, and the path of the first member itself is also given,
    which costs little beside its folds'. Without, they cover enough of it to choose by the `rule`.
    """
    held_out = [
        (member, fold) for member in range(len(counts)) for fold in np.unique(folds[member, counts[member] > 0])
    ]
    member_of, number = np.array(held_out + [(0, -1)] * trace).T
    training = counts[member_of] * (folds[member_of] != number[:, None])
    sizes, length = counts.sum(axis=1)[member_of] - training.sum(axis=1), strengths.shape[1]
    deviances, traced = np.full((len(member_of), length), np.nan), None

    def follow(solver: PathSolver, tasks: Ints, places: Ints, slack: Floats | float) -> Path:
        path = solver.along(strengths[member_of[tasks, None], places], slack)
        deviances[tasks[:, None], places] = held_out_deviance(problem, path, counts[member_of[tasks]], solver.counts)
        return path

    def resume(tasks: Ints, solver: PathSolver, path: Path, members: Ints, gaps: Ints) -> PathSolver:
        return solver.resumed(path, members, gaps, strengths[member_of[tasks[members]], knots[gaps]])

    def curves_so_far() -> list[Curve | None]:
        return [Curve.of(deviances[own], sizes[own]) if ok else None for own, ok in zip(fitted, enough, strict=True)]

    whole, scanned = trace or problem.has_corners, []
    knots = np.arange(length) if whole else _knots(length)
    sure = knots[:_SURE_KNOTS] if problem.can_saturate and not whole else knots
    for tasks, solver in problem.walks(training, problem.unpenalised(training)):
        # No gap ends at the first knot, so it is not fitted again.
        path = follow(solver, tasks, sure, FINE if whole else ROUGH * (sure > 0))
        if not whole:
            scanned.append((tasks, solver, path.padded(len(knots))))
        elif not sizes[tasks[-1]]:
            traced = Path(*(array[-1:] for array in vars(path).values()))
    tried = (member_of == np.arange(len(counts))[:, None]) & (sizes > 0)
    scored, spans = np.isfinite(deviances[:, 0]), np.diff(knots)
    fitted = tried & scored
    enough = fitted.sum(axis=1) > np.maximum(tried.sum(axis=1) / 2, 1)
    unvisited = np.outer(enough, np.full(len(spans), not whole))
    for gap in range(len(sure) - 1, len(spans)):
        unexplained = np.zeros(len(member_of))
        for tasks, solver, path in scanned:
            unexplained[tasks] = 2 * (problem.family.saturated(solver.counts) - path.value[:, gap]) / solver.rows
        for gaps, curve, own in zip(unvisited, curves_so_far(), fitted, strict=True):
            if curve and curve.deviance[knots[gap]] - unexplained[own].max() > curve.limit("cv_1se"):
                gaps[gap:] = False
        for tasks, solver, path in scanned:
            if len(members := np.flatnonzero(unvisited[member_of[tasks], gap] & scored[tasks])):
                resumed = resume(tasks, solver, path, members, np.full(len(members), gap))
                path.put(members, gap + 1, follow(resumed, tasks[members], knots[[gap + 1]], ROUGH))
    while True:
        curves, due = curves_so_far(), unvisited.copy()
        for gaps, curve, own in zip(due, curves, fitted, strict=True):
            if curve and gaps.any():
                gaps &= _could_hold_choice(curve, rule, knots, deviances[own] / sizes[own].sum())
        if not due.any():
            return curves, traced
        unvisited &= ~due
        for (tasks, solver, path), span in product(scanned, np.unique(spans)):
            members, gaps = np.nonzero((due & (spans == span))[member_of[tasks]] & scored[tasks, None])
            for some in problem.batches(np.arange(len(gaps))):
                places = knots[gaps[some], None] + np.arange(span) + 1
                follow(resume(tasks, solver, path, members[some], gaps[some]), tasks[members[some]], places, _GAP_SLACK)


def _knots(length: int) -> Ints:
    tail = length - 1 - _TAIL
    return np.union1d([0, *range(tail, 0, -_KNOT_SPACING)], range(tail, length, 2 * _KNOT_SPACING))


def _could_hold_choice(curve: Curve, rule: str, knots: Ints, parts: Floats) -> Bools:
    """For each gap between knots, from each fold's (K, L) part of the curve. A gap with an unknown end could."""
    floors = np.minimum(parts[:, knots[:-1]], parts[:, knots[1:]]).sum(axis=0)
    return ~(floors > np.where(knots[:-1] < curve.choice(rule), curve.limit(rule), curve.limit("cv_min")))
