"""Fit many submodels of one matrix at once, and describe the likelihood around each fit."""

from abc import ABC, abstractmethod
from dataclasses import fields, replace
from functools import cached_property

import numpy as np

from pipeline.frozen import frozen
from pipeline.models.arrays import Bools, Floats, Ints, members, row_dot
from pipeline.models.cholesky import masked_inverse, pivots
from pipeline.models.columns import SharedColumns
from pipeline.models.family import Family
from pipeline.models.information import Curvature
from pipeline.models.solver import ALIASED, COLLAPSED, Solution, Status, curvature_at, maximise

_CHUNK_CELLS = 100_000
# Residual sums of squares under this share of the response's are rounding, and count as equal.
_PERFECT = 1e-20

Guess = tuple[Floats, Floats]
"""(N, k) ancillary parameters and (N, P) slopes."""


@frozen
class Solved:
    """N submodels."""

    ancillary: Floats
    slopes: Floats
    """(N, P)"""
    free: Bools
    deviance: Floats
    """The least that can be approached, even under separation. NaN if the solver could not find it."""
    converged: Bools

    def take(self, which: Ints) -> "Solved":
        return Solved(*(getattr(self, field.name)[which] for field in fields(self)))

    @classmethod
    def joined(cls, parts: list["Solved"]) -> "Solved":
        return cls(*(np.concatenate([getattr(part, field.name) for part in parts]) for field in fields(cls)))


@frozen
class LocalQuadratic:
    """The likelihood around N fits, over all P slopes. See `Curvature`."""

    profile: Floats
    inverse: Floats
    shares: Floats
    gradient: Floats
    ancillary_variance: Floats
    """(N, k): of the ancillary parameters if the slopes were known. Only `self_concordance` needs it."""


class Fitter(ABC):
    """`member` says which resample of the block each submodel is fitted to."""

    def __init__(self, family: Family, columns: SharedColumns, counts: Floats) -> None:
        self.family, self.columns, self.counts = family, columns, counts

    @property
    @abstractmethod
    def cells(self) -> int:
        """The size of the largest array that one submodel needs."""

    @abstractmethod
    def solve(self, member: Ints, free: Bools, guess: Guess | None) -> Solved: ...

    @abstractmethod
    def shape(self, member: Ints, solved: Solved) -> LocalQuadratic: ...

    def self_concordance(
        self, member: Ints, shape: LocalQuadratic, directions: Floats | None = None
    ) -> tuple[Floats, Floats]:
        """The squared self-concordance constant, which bounds how fast the curvature can change.

        It is the family's rate squared, times the largest variance of a row's linear predictor: (N,) for the fitted
        slopes, and (N, P) for each of the (N, P, P) further `directions`.
        """
        size, total = shape.gradient.shape
        rate, width = self.family.curvature_rate, self.columns.width
        if not 0 < rate < np.inf:
            return np.full(size, rate), np.full((size, total), rate)
        fitted, further, step = np.zeros(size), np.zeros((size, total)), max(_CHUNK_CELLS // (size * total), 64)
        counts = self.family.outcome.by_episode(self.counts)
        for equation in range(self.family.equations):
            block = slice(equation * width, (equation + 1) * width)
            has_intercept = shape.shares.shape[1] > 0
            centre = shape.shares[:, equation] if has_intercept else np.zeros((size, total))
            pull = (shape.inverse @ centre[..., None])[..., 0]
            base = row_dot(pull, centre) + (shape.ancillary_variance[:, equation] if has_intercept else 0)
            inverse = shape.inverse[:, block, block].reshape(-1, width)
            for start in range(0, len(self.columns.matrix), step):
                rows = self.columns.matrix[start : start + step].T
                drawn = members(counts[:, start : start + step], member) > 0
                variance = np.einsum("bjn,jn->bn", (inverse @ rows).reshape(size, width, -1), rows)
                variance += base[:, None] - 2 * pull[:, block] @ rows
                fitted = np.maximum(fitted, (variance * drawn).max(axis=1))
                if directions is not None:
                    moves = (directions[..., block].reshape(-1, width) @ rows).reshape(size, total, -1)
                    moves -= directions @ centre[..., None]
                    further = np.maximum(further, np.square(moves, out=moves).max(axis=2))
        return rate**2 * fitted, rate**2 * further


class Iterated(Fitter):
    """Any family, through the solver."""

    @property
    def cells(self) -> int:
        return max(self.counts.shape[1] * self.family.equations, (self.family.equations * self.columns.width) ** 2 // 2)

    def solve(self, member: Ints, free: Bools, guess: Guess | None) -> Solved:
        used = self._by_equation(free).any(axis=(0, 1))
        # Submodels are comparable under a penalty like Firth's only if it is that of the same columns.
        if 2 * used.sum() >= self.columns.width or self.family.unpenalised is not self.family:
            return self._solve(self.columns, member, free, guess)
        # Early in a forward search, most columns are in no model.
        slopes, places = np.zeros(free.shape), np.tile(used, self.family.equations)
        narrow = guess and (guess[0], guess[1][:, places])
        solution = self._solve(SharedColumns(self.columns.matrix[:, used]), member, free[:, places], narrow)
        free = free.copy()
        slopes[:, places], free[:, places] = solution.slopes, solution.free
        return replace(solution, slopes=slopes, free=free)

    def _solve(self, columns: SharedColumns, member: Ints, free: Bools, guess: Guess | None) -> Solved:
        counts = members(self.counts, member)
        start = guess and (guess[0], self._by_equation(np.where(free, guess[1], 0)))
        solution = maximise(self.family, columns, counts, start, free)
        failed = np.flatnonzero(~solution.converged)
        if guess and len(failed):
            # A poor start must not decide the result.
            restarted = maximise(self.family, columns, members(counts, failed), None, free[failed])
            for field in fields(Solution):
                getattr(solution, field.name)[failed] = getattr(restarted, field.name)
            failed = np.flatnonzero(~solution.converged)
        if len(failed):
            with np.errstate(all="ignore"):
                solution.ancillary[failed], solution.slopes[failed] = self.family.on(members(counts, failed)).start(), 0
        deviance = np.where(
            (solution.status == Status.STUCK) | ~np.isfinite(solution.deviance), np.nan, solution.deviance
        )
        return Solved(
            solution.ancillary, solution.slopes.reshape(free.shape), solution.free, deviance, solution.converged
        )

    def shape(self, member: Ints, solved: Solved) -> LocalQuadratic:
        eta = self.columns.times(self._by_equation(solved.slopes))
        point = self.family.on(members(self.counts, member)).at(solved.ancillary, eta, self.columns)
        curvature = Curvature(point.information(self.columns), solved.free, COLLAPSED)
        intercepts = solved.ancillary.shape[1] if np.isfinite(self.family.curvature_rate) else 0
        variance = np.zeros((len(member), 0))
        if intercepts:
            variance = np.einsum("bjj->bj", curvature.ancillary.solve(np.tile(np.eye(intercepts), (len(member), 1, 1))))
        gradient = self.columns.sums(point.residual).reshape(solved.slopes.shape)
        return LocalQuadratic(curvature.profile, curvature.inverse, curvature.shares, gradient, variance)

    def _by_equation(self, slopes: Floats) -> Floats:
        return slopes.reshape(len(slopes), self.family.equations, slopes.shape[1] // self.family.equations)


class Quadratic(Fitter):
    """Least squares, whose deviance is exactly quadratic about the full fit, so that no submodel reads the rows."""

    @property
    def cells(self) -> int:
        return self.columns.width**2 // 2

    @cached_property
    def _full(self) -> tuple[Solution, Floats]:
        full = maximise(self.family, self.columns, self.counts)
        profile = curvature_at(self.family, self.columns, self.counts, full).profile
        return full, np.broadcast_to(profile, (len(self.counts), *profile.shape[1:]))

    def solve(self, member: Ints, free: Bools, guess: Guess | None) -> Solved:
        full, profiles = self._full
        profile, best, used = members(profiles, member), full.slopes[member, 0], np.flatnonzero(free.any(axis=0))
        system, free = np.repeat(profile[:, used[:, None], used], len(member) // len(profile), axis=0), free.copy()
        if not full.free[member].all():
            free[:, used] = pivots(system, (members(self._scale, member) * free)[:, used], ALIASED) > 0
        system *= free[:, used, None] & free[:, None, used]
        np.einsum("bjj->bj", system)[:] += ~free[:, used]
        slopes = np.zeros(free.shape)
        slopes[:, used] = np.linalg.solve(system, ((profile @ best[..., None]) * free[..., None])[:, used])[..., 0]
        error = best - slopes
        deviance = full.deviance[member] + row_dot(error, (profile @ error[..., None])[..., 0])
        deviance = np.maximum(deviance, _PERFECT * self.family.unit * self.counts.shape[1])
        return Solved(np.zeros((len(member), 0)), slopes, free, deviance, np.ones(len(member), bool))

    @cached_property
    def _scale(self) -> Floats:
        return self.counts @ self.columns.matrix**2

    def shape(self, member: Ints, solved: Solved) -> LocalQuadratic:
        full, profiles = self._full
        profile = np.broadcast_to(members(profiles, member), (len(member), *profiles.shape[1:]))
        gradient = (profile @ (full.slopes[member, 0] - solved.slopes)[..., None])[..., 0]
        no_shares = np.zeros((len(member), 0, self.columns.width))
        used, inverse = np.flatnonzero(solved.free.any(axis=0)), np.zeros(profile.shape)
        inverse[:, used[:, None], used] = masked_inverse(profile[:, used[:, None], used], solved.free[:, used])
        return LocalQuadratic(profile, inverse, no_shares, gradient, solved.ancillary)


def fitter_for(family: Family, columns: SharedColumns, counts: Floats) -> Fitter:
    family.outcome.require_unweighted("a search")
    return (Quadratic if family.quadratic else Iterated)(family, columns, counts)
