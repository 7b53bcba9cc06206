"""The covariance of one fit's estimates: its tracked own parameters first, then its slopes."""

import numpy as np

from pipeline.models.arrays import Floats
from pipeline.models.basis import Basis
from pipeline.models.family import Family
from pipeline.models.solver import Solution, curvature_at


def residual_df(family: Family, solution: Solution) -> float:
    """Infinite unless a dispersion is estimated, which makes t and F the normal and χ²."""
    if not family.estimates_dispersion:
        return np.inf
    return float(len(family.outcome) - len(family.own_names) - solution.free.sum())


def covariance(family: Family, basis: Basis, solution: Solution) -> Floats:
    """For a fit to all rows, with the slopes those of the design's columns."""
    curvature = curvature_at(family, basis.columns, np.ones((1, len(family.outcome))), solution)
    tracked, width = family.tracked, solution.free.shape[1]
    picks = np.zeros((1, len(family.own_names), len(tracked)))
    picks[0, tracked, np.arange(len(tracked))] = 1
    to_design = np.kron(np.eye(family.equations), basis.to_design(np.eye(basis.columns.width)).T)
    loadings = np.vstack([-curvature.shares[0, tracked], to_design.reshape(width, width)])
    matrix = loadings @ curvature.inverse[0] @ loadings.T
    matrix[: len(tracked), : len(tracked)] += curvature.own.solve(picks)[0, tracked]
    if family.estimates_dispersion:
        matrix *= max(solution.deviance[0], 0) / residual_df(family, solution)
    return matrix
