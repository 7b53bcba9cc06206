"""The covariance of one fit's estimates: from the information or, for clustered rows, by the sandwich."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from pipeline.models.arrays import Floats, Ints
from pipeline.models.basis import Basis
from pipeline.models.events import Events
from pipeline.models.families.firth import unpenalised
from pipeline.models.family import Family
from pipeline.models.scores import ancillary_scores, cluster_sums, group_sums
from pipeline.models.solver import Solution, curvature_at


def residual_df(family: Family, solution: Solution) -> float:
    """Infinite unless a dispersion is estimated, which makes t and F the normal and χ²."""
    if not family.estimates_dispersion:
        return np.inf
    return float(len(family.outcome) - len(family.ancillary_names) - solution.free.sum())


@dataclass(frozen=True)
class BaselineTerms:
    """G groups of a quantities that are estimated beside the slopes, such as intercepts or baseline hazards."""

    values: Floats
    """(G, a)"""
    variance: Floats
    """(G, a, a), if the slopes were known."""
    shares: Floats
    """(G, a, P): how far they fall when a slope rises by one."""
    influence: Callable[[], Floats]
    """(clusters, G, a): how far each cluster moves them, if the slopes were known."""


class Covariance:
    """Of a fit to all rows."""

    def __init__(self, family: Family, basis: Basis, solution: Solution, clusters: Ints | None = None) -> None:
        self.family, self.basis, self.solution, self.clusters = family, basis, solution, clusters
        self._counts = np.ones((1, len(family.outcome)))
        self.curvature = curvature_at(unpenalised(family), basis.columns, self._counts, solution)
        self.df = residual_df(family, solution)
        self._dispersion = max(solution.deviance[0], 0) / self.df if family.estimates_dispersion else 1
        self._to_design = np.kron(np.eye(family.equations), basis.to_design(np.eye(basis.columns.width)))

    @cached_property
    def _eta(self) -> Floats:
        return self.basis.columns.times(self.solution.slopes)

    @cached_property
    def _residual(self) -> Floats:
        return self.family.on(self._counts).at(self.solution.ancillary, self._eta, self.basis.columns).residual[0]

    @cached_property
    def _events(self) -> Events:
        return Events(self.family.outcome, self.basis.columns.matrix, self._eta[0, 0])

    def _ancillary_scores(self, directions: Floats) -> Floats:
        return ancillary_scores(self.family, self.solution.ancillary[0], self._eta[0], self._residual, directions)

    @cached_property
    def influence(self) -> Floats:
        """(n or clusters, P): how far each row, or each cluster, moves the basis's slopes."""
        if self.family.outcome.time is None:
            scores = np.hstack([residual[:, None] * self.basis.columns.matrix for residual in self._residual])
            scores -= self._ancillary_scores(self.curvature.shares[0])
        else:
            scores = self._events.scores
        return cluster_sums(scores, self.clusters) @ self.curvature.inverse[0]

    @cached_property
    def _slopes(self) -> Floats:
        if self.clusters is None:
            return self._dispersion * self.curvature.inverse[0]
        return self.influence.T @ self.influence

    @property
    def slopes(self) -> Floats:
        """(P, P): the covariance of the design's slopes."""
        return self._to_design.T @ self._slopes @ self._to_design

    def ancillary(self, weights: Floats) -> BaselineTerms:
        """(G, a, k) combinations of the family's ancillary parameters."""
        groups, size, ancillary_count = weights.shape
        flat = weights.reshape(groups * size, ancillary_count)
        solved = self.curvature.ancillary.solve(flat.T[None])[0]

        def influence() -> Floats:
            moves = cluster_sums(self._ancillary_scores(solved), self.clusters)
            return moves.reshape(len(moves), groups, size)

        variance = self._dispersion * weights @ solved.T.reshape(weights.shape).mT
        return BaselineTerms(
            weights @ self.solution.ancillary[0], variance, weights @ self.curvature.shares[0], influence
        )

    def log_hazards(self) -> BaselineTerms:
        """A Cox model's cumulative hazard at each horizon, stratum by stratum. NaN where it has had no event."""
        events, outcome = self._events, self.family.outcome
        strata = len(outcome.strata_names) or 1
        rises = events.hazard[:, None] * (events.times[:, None] <= np.array(outcome.horizons))
        hazard = group_sums(rises, events.strata, strata)
        hazard[hazard == 0] = np.nan
        parts = np.nan_to_num(rises / hazard[events.strata])
        shares = np.stack([group_sums(part[:, None] * events.means, events.strata, strata) for part in parts.T], axis=1)

        def influence() -> Floats:
            moves = events.martingale(parts)
            within = [1] if outcome.strata is None else (outcome.strata[:, None] == s for s in range(strata))
            return np.hstack([cluster_sums(moves * rows, self.clusters) for rows in within])[..., None]

        return BaselineTerms(
            np.log(hazard).reshape(-1, 1) - events.shift,
            group_sums(parts**2, events.strata, strata).reshape(-1, 1, 1),
            shares.reshape(hazard.size, 1, events.means.shape[1]),
            influence,
        )

    def joint(self, anchors: BaselineTerms) -> tuple[Floats, Floats]:
        """The anchors' (G, a, a) covariances, and their (G, a, P) covariances with the design's slopes."""
        if self.clusters is None:
            cross = -anchors.shares @ self._slopes
            return anchors.variance - cross @ anchors.shares.mT, cross @ self._to_design
        moves = np.moveaxis(anchors.influence(), 0, 2) - anchors.shares @ self.influence.T
        return moves @ moves.mT, moves @ self.influence @ self._to_design

    @property
    def covariance(self) -> Floats:
        """Of the family's tracked ancillary parameters, then the design's slopes."""
        tracked = self.family.tracked
        picks = tracked[:, None] == np.arange(len(self.family.ancillary_names))
        (ancillary,), (cross,) = self.joint(self.ancillary(picks[None].astype(float)))
        return np.block([[ancillary, cross], [cross.T, self.slopes]])
