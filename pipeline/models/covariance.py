"""The covariance of one fit's estimates: from the information or, for clustered rows, by the sandwich."""

from functools import cached_property

import numpy as np

from pipeline.models.arrays import Floats, Ints
from pipeline.models.basis import Basis
from pipeline.models.delta import BaselineTerms
from pipeline.models.family import Family, Parameters
from pipeline.models.scores import RowScores, cluster_sums
from pipeline.models.solver import Solution, curvature_at


class Covariance:
    """Of a fit to all rows."""

    def __init__(self, family: Family, basis: Basis, solution: Solution, clusters: Ints | None = None) -> None:
        self.family, self.basis, self.solution, self.clusters = family, basis, solution, clusters
        self.columns, estimated = basis.columns, int(solution.free.sum())
        self.curvature = curvature_at(family.unpenalised, self.columns, family.outcome.all_rows_once, solution)
        self.df = family.residual_df(estimated)
        self._dispersion = family.dispersion(solution.deviance[0], estimated)
        self._to_design = np.kron(np.eye(family.equations), basis.to_design(np.eye(self.columns.width)))

    @cached_property
    def eta(self) -> Floats:
        """(E, n)"""
        return self.columns.times(self.solution.slopes)[0]

    @cached_property
    def _scores(self) -> RowScores:
        return self.family.row_scores(Parameters(self.solution.ancillary[0], self.eta), self.columns)

    @cached_property
    def influence(self) -> Floats:
        """(n or clusters, P): how far each row, or each cluster, moves the basis's slopes."""
        efficient = self._scores.slopes - self._scores.ancillary(self.curvature.shares[0])
        return cluster_sums(efficient, self.clusters) @ self.curvature.inverse[0]

    @cached_property
    def _slopes(self) -> Floats:
        if self.clusters is None:
            # A prediction's variance can be a small difference of large terms, which any asymmetry would swamp.
            inverse = self.curvature.inverse[0]
            return self._dispersion * (inverse + inverse.T) / 2
        return self.influence.T @ self.influence

    @property
    def slopes(self) -> Floats:
        """(P, P): the covariance of the design's slopes."""
        return self._to_design.T @ self._slopes @ self._to_design

    def combinations(self, weights: Floats) -> BaselineTerms:
        """(G, a, k) linear combinations of the family's ancillary parameters."""
        groups, size, ancillary_count = weights.shape
        solved = self.curvature.ancillary.solve(weights.reshape(groups * size, ancillary_count).T[None])[0]

        def influence() -> Floats:
            changes = cluster_sums(self._scores.ancillary(solved), self.clusters)
            return changes.reshape(len(changes), groups, size)

        variance = self._dispersion * weights @ solved.T.reshape(weights.shape).mT
        return BaselineTerms(
            weights @ self.solution.ancillary[0], variance, weights @ self.curvature.shares[0], influence
        )

    def joint(self, terms: BaselineTerms) -> tuple[Floats, Floats]:
        """The terms' (G, a, a) covariances, and their (G, a, P) covariances with the design's slopes."""
        if self.clusters is None:
            cross = -terms.shares @ self._slopes
            return terms.variance - cross @ terms.shares.mT, cross @ self._to_design
        changes = np.moveaxis(terms.influence(), 0, 2) - terms.shares @ self.influence.T
        return changes @ changes.mT, changes @ self.influence @ self._to_design

    @property
    def covariance(self) -> Floats:
        """Of the family's tracked ancillary parameters, then the design's slopes."""
        selector = self.family.tracked[:, None] == np.arange(len(self.family.ancillary_names))
        (ancillary,), (cross,) = self.joint(self.combinations(selector[None].astype(float)))
        return np.block([[ancillary, cross], [cross.T, self.slopes]])
