"""Penalised fits along a falling sequence of λ, each started from the last.

The objective is −loglik/n + λ[α Σ √df ‖a group's orthonormalised slopes‖ + (1 − α) ‖standardised slopes‖²/2].

All members are fitted as one block: with few slopes, on all columns; with many, a lasso on a working set of
columns for each member. The optimality conditions are then checked on all columns, and any violators join the set, so
the solution is exact. A ridge with more columns than rows is fitted in the span of the rows, and a least-squares lasso
of some hundreds of slopes by `homotopy`.
"""

from collections.abc import Iterable, Iterator
from dataclasses import replace
from functools import cached_property

import numpy as np

from pipeline.frozen import frozen
from pipeline.models.arrays import Bools, Floats, Ints, row_dot
from pipeline.models.basis import orthonormal
from pipeline.models.columns import SharedColumns
from pipeline.models.family import Family
from pipeline.models.penalised.coordinates import Coordinates, Scheme
from pipeline.models.penalised.folded import FoldedColumns
from pipeline.models.penalised.hessians import DenseHessian
from pipeline.models.penalised.homotopy import lasso_path
from pipeline.models.penalised.newton import Descent, Goal, dense_width
from pipeline.models.solver import Solution, maximise
from pipeline.models.stacked_columns import StackedColumns

MIN_ALPHA = 1e-3
# Bounds on the violation of the optimality conditions, per slope (of up to 100) and in the response's SD,
# or in the largest gradient if that is more. A fit that meets its bound takes one more step, for another digit.
_PATH_TOLERANCE = 1e-5
_FINAL_TOLERANCE = 1e-12
# Slacks: for a path that is reported, and for fits that only lead to others.
FINE, ROUGH = 0.05, 0.4
# Past this many slopes, or past the first number if they outnumber the rows, each member has its own working set.
_FEW, _NARROW = 60, 200
# A homotopy needs the whole Hessian, and past this many columns that costs more than working sets do.
_MAX_HOMOTOPY = 800
_HESSIAN_CELLS, _HOMOTOPY_CELLS = 500_000, 3_000_000
_BATCH_CELLS = 500_000
# A wide member may hold a few arrays as large as the matrix, and its path counts for this many rows of that.
_WIDE_CELLS, _MIN_DEPTH = 33_000_000, 200
# About as many members as one table's folds make. They stay in one batch if memory allows.
_OWN_FOLDS = 12
# Scores fall with λ, so most columns whose last score passes the next λ will not enter.
_SPARE_COLUMNS, _EXPECTED_GROWTH = 15, 0.25
# With more rows than columns, sets of over this share of the columns save less than sharing one matrix does.
_NEARLY_ALL = 0.6
_ROUNDING = 1e-13

_Optimum = tuple[Floats, Floats, Floats, Bools]
"""The fields of a `Path` at one λ."""


@frozen
class Problem:
    family: Family
    columns: SharedColumns
    scheme: Scheme

    def __post_init__(self) -> None:
        self.family.outcome.require_unweighted("penalised regression")

    @cached_property
    def within_periods(self) -> Floats:
        """The columns less their mean in each period. The baseline hazard absorbs that, so it is no part of an SD."""
        matrix, outcome = self.columns.matrix, self.family.outcome
        if not outcome.cuts:
            return matrix
        return matrix - np.tile(matrix.reshape(len(outcome), outcome.periods, -1).mean(axis=0), (len(outcome), 1))

    @cached_property
    def folded_columns(self) -> FoldedColumns:
        return FoldedColumns(self.columns.matrix)

    @property
    def narrow(self) -> bool:
        return self.family.equations * self.columns.width <= _NARROW

    @property
    def screened(self) -> bool:
        """Whether members are fitted on working sets of columns."""
        slopes = self.family.equations * self.columns.width
        return self.scheme.alpha > 0 and (not self.narrow or slopes > max(len(self.columns.matrix), _FEW))

    @property
    def can_saturate(self) -> bool:
        """Whether there are columns enough for a fold's deviance to fall to about zero."""
        return self.family.bounded and 2 * self.columns.width > len(self.family.outcome)

    @property
    def has_corners(self) -> bool:
        """Whether paths are followed from corner to corner, which costs the same for any number of values of λ."""
        dense = self.columns.width <= min(dense_width(len(self.columns.matrix)), _MAX_HOMOTOPY)
        return dense and self.family.quadratic and self.scheme.alpha == 1 and not self.scheme.blocks

    def batches(self, members: Ints) -> list[Ints]:
        """The members, in batches that are small enough to be fitted together."""
        slopes, rows = self.family.equations * self.columns.width, len(self.columns.matrix)
        if self.narrow:
            most = min(_BATCH_CELLS // rows, _HESSIAN_CELLS // slopes**2)
        elif self.has_corners:
            most = min(_BATCH_CELLS // rows, _HOMOTOPY_CELLS // slopes**2)
        else:
            most = _WIDE_CELLS // (slopes * max(self.family.equations * rows, _MIN_DEPTH)) if self.scheme.alpha else 1
            most = min(most, max(_HESSIAN_CELLS // min(slopes, rows) ** 2, _OWN_FOLDS))
        return np.array_split(members, -(-len(members) // max(most, 1))) if len(members) else []

    def walks(self, counts: Floats, start: Solution) -> Iterator[tuple[Ints, "PathSolver"]]:
        """The members whose `unpenalised` fit exists, in batches."""
        for which in self.batches(np.flatnonzero(start.converged)):
            slopes = np.zeros((len(which), self.family.equations, self.columns.width))
            slopes[:, :, self.scheme.exempt] = start.slopes[which]
            yield which, PathSolver(self, counts[which], start.ancillary[which], slopes)

    def unpenalised(self, counts: Floats) -> Solution:
        """The fit of the exempt columns alone, which is where every path starts. Its slopes are for those columns."""
        matrix = self.columns.matrix[:, self.scheme.exempt]
        if not matrix.size:
            return maximise(self.family, SharedColumns(matrix), counts)
        basis = orthonormal(matrix, [np.arange(matrix.shape[1])])
        solution = maximise(self.family, basis.columns, counts)
        with np.errstate(invalid="ignore"):
            solution.slopes = basis.to_design(solution.slopes)
            solution.drift = basis.to_design(solution.drift.reshape(solution.slopes.shape)).reshape(
                solution.drift.shape
            )
        return solution


@frozen
class Path:
    ancillary: Floats
    """(B, L, k)"""
    slopes: Floats
    """(B, L, E, p)"""
    value: Floats
    """(B, L): the likelihood's value."""
    converged: Bools
    """(B, L)"""

    def padded(self, length: int) -> "Path":
        """With its last fits repeated, as room for later ones."""
        places = np.arange(length).clip(max=self.value.shape[1] - 1)
        return Path(*(array[:, places] for array in vars(self).values()))

    def put(self, members: Ints, place: int, part: "Path") -> None:
        for name, array in vars(self).items():
            array[members, place] = getattr(part, name)[:, -1]


class PathSolver:
    """A batch of members, and the fits from which their paths start."""

    def __init__(
        self,
        problem: Problem,
        counts: Floats,
        ancillary: Floats,
        slopes: Floats,
        coordinates: Coordinates | None = None,
        strength: Floats | None = None,
    ) -> None:
        """`strength` is the (B,) λ of those fits, if they lie on the paths."""
        self.strength = strength
        self.problem, self.counts, self.rows = problem, counts, counts.sum(axis=1)
        self.ancillary, self.slopes, family = ancillary, slopes, problem.family
        with np.errstate(all="ignore"):
            self.coordinates = coordinates or Coordinates.of(
                problem.scheme, problem.within_periods, family.outcome.by_episode(counts), family.equations
            )

    def resumed(self, path: Path, members: Ints, places: Ints, strength: Floats | None = None) -> "PathSolver":
        """Some of the members, each at a place on the path that it has followed. `strength` is the λ there."""
        start = path.ancillary[members, places], path.slopes[members, places]
        solver = PathSolver(self.problem, self.counts[members], *start, self.coordinates.take(members), strength)
        solver.unit = self.unit[members]
        return solver

    @cached_property
    def unit(self) -> Floats:
        """(B, 1): that of the tolerances."""
        return np.maximum(np.sqrt(self.problem.family.unit), self._first_scores.max(axis=1, keepdims=True))

    @cached_property
    def _first_scores(self) -> Floats:
        columns = self.problem.columns
        point = self.problem.family.on(self.counts).at(self.ancillary, columns.times(self.slopes), columns)
        return self._group_scores(point.residual)

    def _group_scores(self, residual: Floats) -> Floats:
        """(B, p): the norm of each column's group's score, scaled as the αλ under which the group would leave zero."""
        penalty, alpha = self.coordinates.penalty, self.problem.scheme.alpha
        sums = self.problem.columns.sums(residual) / self.rows[:, None, None]
        norms = penalty.groups.norms(self.coordinates.gradient(sums))
        if alpha > 0:
            norms *= alpha / penalty.lasso
        return np.where(self.problem.scheme.exempt, 0, norms.reshape(len(norms), -1, sums.shape[2]).max(axis=1))

    @property
    def largest(self) -> Floats:
        """(B,): λmax, from which on the lasso keeps nothing."""
        with np.errstate(all="ignore"):
            return self._first_scores.max(axis=1, initial=0) / max(self.problem.scheme.alpha, MIN_ALPHA)

    def along(self, strengths: Floats, slack: Floats | float = FINE, *, final: bool = False) -> Path:
        """Fit at each of the (B, L) values of λ. See `Goal` for the (L,) `slack`. A `final` path's last fit is kept."""
        problem, scheme, length = self.problem, self.problem.scheme, strengths.shape[1]
        if not (scheme.alpha or problem.narrow) and (~scheme.exempt).sum() > np.count_nonzero(self.counts):
            return self._in_row_space(strengths, slack, final)
        with np.errstate(all="ignore"):
            kept = (np.arange(length) == length - 1) & final
            tolerances = np.clip(~kept * strengths / 300, _FINAL_TOLERANCE * self.unit, _PATH_TOLERANCE * self.unit)
            tolerances *= np.sqrt(min(self.slopes[0].size, 100))
            if problem.has_corners and not final and (path := self._by_corners(strengths, tolerances / 10)):
                return path
            follow = self._screened_optima if problem.screened else self._optima
            optima = list(follow(map(Goal, strengths.T, tolerances.T, slack * ~kept, kept)))
        return Path(*(np.stack(part, axis=1) for part in zip(*optima, strict=True)))

    def _block(self, ancillary: Floats, theta: Floats) -> Descent:
        """The members with all columns in play."""
        columns = self.problem.columns
        if len(theta) > 1 and (self.problem.family.quadratic or len(theta) <= _OWN_FOLDS):
            columns = self.problem.folded_columns
        return Descent(self.problem.family, columns, self.counts, self.coordinates).start(ancillary, theta)

    def _by_corners(self, strengths: Floats, tolerances: Floats) -> Path | None:
        block = self._block(self.ancillary, self.coordinates.coordinates_of(self.slopes))
        start, hessian = block.position, block.hessian
        if not (block.exact and isinstance(hessian, DenseHessian)):
            return None
        at_zero, penalised = start.score + hessian.times(start.theta), self.coordinates.lasso > 0
        if not (optima := lasso_path(hessian.matrix, at_zero, penalised, strengths, tolerances)):
            return None
        steps = optima[0] - start.theta[:, None]
        ancillary = (start.ancillary + start.ancillary_step)[:, None] - steps @ hessian.shares.mT
        value = start.value[:, None] + row_dot(steps, optima[1] + start.score[:, None]) / 2
        slopes = np.stack([self.coordinates.slopes(theta) for theta in optima[0].swapaxes(0, 1)], axis=1)
        return Path(ancillary, slopes, value * self.rows[:, None], np.ones(value.shape, bool))

    def _in_row_space(self, strengths: Floats, slack: Floats | float, final: bool) -> Path:
        """One member's ridge path. Its slopes are combinations of its standardised rows, so few axes hold them."""
        exempt, matrix, held = (
            self.problem.scheme.exempt,
            self.problem.columns.matrix,
            self.problem.family.outcome.by_episode(self.counts[0]) > 0,
        )
        scale = self.coordinates.scale[0] * ~exempt
        standard = matrix[held] * scale
        squares, axes = np.linalg.eigh(standard @ standard.T)
        squares = np.maximum(squares, 1e-300)
        spanned = squares > _ROUNDING * squares[-1]
        axes, lengths = axes[:, spanned], np.sqrt(squares[spanned])
        scores = np.zeros((len(matrix), len(lengths)))
        scores[held] = axes * lengths
        few = np.column_stack([matrix[:, exempt], scores])
        first = np.arange(few.shape[1]) < exempt.sum()
        problem = Problem(self.problem.family, SharedColumns(few), Scheme(0, None, first, standardise=False))
        on_axes = (self.slopes * ~exempt) @ matrix[held].T @ axes / lengths
        start = np.concatenate([self.slopes[:, :, exempt], on_axes], axis=2)
        path = PathSolver(problem, self.counts, self.ancillary, start).along(strengths, slack, final=final)
        weights = (path.slopes[..., ~first] / lengths) @ axes.T
        slopes = np.tensordot(weights, standard, 1) * scale
        slopes[..., exempt] = path.slopes[..., first]
        return replace(path, slopes=slopes)

    def _optima(self, goals: Iterable[Goal]) -> Iterator[_Optimum]:
        descent = self._block(self.ancillary, self.coordinates.coordinates_of(self.slopes))
        if self.strength is not None:
            descent.optima.append((self.strength, descent.position.settled()))
        for goal in goals:
            converged = descent.solve(goal)
            yield self._optimum(descent, descent.position.theta, converged)

    def _optimum(self, descent: Descent, theta: Floats, converged: Bools) -> _Optimum:
        ancillary = descent.likelihood.settle(descent.position.ancillary.copy())
        return ancillary, self.coordinates.slopes(theta), descent.position.value * self.rows, converged

    def _screened_optima(self, goals: Iterable[Goal]) -> Iterator[_Optimum]:
        """Each member is fitted on its own working set, and one pass over the matrix checks the rest for them all."""
        size, _, width = self.slopes.shape
        ancillary, scores, descent = self.ancillary, self._first_scores, None
        theta = self.coordinates.coordinates_of(self.slopes).reshape(size, -1, width)
        working = np.zeros((size, width), bool)
        for goal in goals:
            limit = self.problem.scheme.alpha * goal.strength[:, None]
            if descent is None or ((scores > limit) & ~working).any():
                moving = np.asarray(theta.any(axis=1))
                working, descent = self._working_sets(moving, scores, limit, _EXPECTED_GROWTH), None
            while True:
                if descent is None:
                    places, descent = self._on_working_sets(working, ancillary, theta)
                converged, current = descent.solve(goal), descent.position
                ancillary = current.ancillary
                np.put_along_axis(theta, places, current.theta.reshape(size, theta.shape[1], -1), axis=2)
                if not working.all():
                    scores = self._group_scores(descent.point(ancillary, current.theta).residual)
                if not ((scores > limit) & ~working)[converged].any():
                    break
                # At one λ the sets only grow, so that tied columns cannot take turns for ever.
                working, descent = self._working_sets(working, scores, limit, 1), None
            yield self._optimum(descent, theta.reshape(size, -1), converged)

    def _working_sets(self, kept: Bools, scores: Floats, limit: Floats, growth: float) -> Bools:
        """(B, p): the groups `kept`, up to `growth` times as many whose scores pass the limit, and some spares.

        Every member gets as many groups of each size, so that all can be fitted as one block.
        """
        scheme = self.problem.scheme
        working, members = np.tile(scheme.exempt, (len(scores), 1)), np.arange(len(scores))[:, None, None]
        for block in scheme.by_size:
            held, priority = kept[:, block].any(axis=2), scores[:, block[:, 0]]
            count, due = held.sum(axis=1), ((priority > limit) & ~held).sum(axis=1)
            spare = max(-(-_SPARE_COLUMNS // block.shape[1]), int(_EXPECTED_GROWTH * count.max()))
            room = min(int((count + np.minimum(due, growth * count)).max()) + spare, len(block))
            first = np.argpartition(np.where(held, -np.inf, -priority), room - 1, axis=1)[:, :room]
            working[members, block[first]] = True
        return working | (working.mean() > _NEARLY_ALL and working.shape[1] < len(self.problem.columns.matrix))

    def _on_working_sets(self, working: Bools, ancillary: Floats, theta: Floats) -> tuple[Ints, Descent]:
        """The (B, 1, w) places of each member's columns, and the block on those, at (B, F, p) coordinates."""
        if working.all():
            return np.arange(working.shape[1])[None, None], self._block(ancillary, theta.reshape(len(theta), -1).copy())
        places, coordinates = self.coordinates.restricted(working)
        columns = StackedColumns(self.problem.columns.matrix.T[places].mT)
        start = np.take_along_axis(theta, places[:, None], axis=2).reshape(len(theta), -1)
        return places[:, None], Descent(self.problem.family, columns, self.counts, coordinates).start(ancillary, start)
