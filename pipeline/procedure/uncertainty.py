"""From a maximum-likelihood fit to its sampling distribution."""

from collections.abc import Sequence

import numpy as np

from pipeline.models.arrays import Bools
from pipeline.models.covariance import Covariance
from pipeline.models.sampling import Sampling
from pipeline.models.solver import Solution, Start
from pipeline.procedure.fits import Fit
from pipeline.procedure.likelihood import solve
from pipeline.procedure.regression import Regression


def covariances_of(regression: Regression, fit: Fit) -> list[Covariance]:
    """For each imputation."""
    if len(regression.frames) > 1 or not fit.kept.all():
        return refitted_covariances(regression, fit.kept_columns, (fit.ancillary[None], fit.slopes[None]))
    basis, free = regression.full_bases[0], fit.estimated[None]
    slopes = basis.from_design(fit.slopes[None])
    solution = Solution(fit.ancillary[None], slopes, free, np.array([fit.deviance]), np.ones(1, np.intp), 0.0 * free)
    return [Covariance(regression.family, basis, solution, regression.clusters)]


def sampling_of(regression: Regression, fit: Fit) -> Sampling:
    return pooled_sampling(covariances_of(regression, fit))


def submodel_sampling(regression: Regression, columns: Bools, start: Start | None = None) -> Sampling:
    """Of the fit to all rows on the (p,) `columns`. The other slopes are zero, and have no variance."""
    return pooled_sampling(refitted_covariances(regression, columns, start))


def refitted_covariances(regression: Regression, columns: Bools, start: Start | None) -> list[Covariance]:
    solved = solve(regression, np.ones((1, len(regression.family.outcome))), columns[None], start)
    return [Covariance(regression.family, basis, solution, regression.clusters) for basis, solution in solved]


def pooled_sampling(fits: Sequence[Covariance]) -> Sampling:
    estimates = [
        np.append(fit.solution.ancillary[0, fit.family.tracked], fit.basis.to_design(fit.solution.slopes))
        for fit in fits
    ]
    return Sampling(np.array(estimates), np.array([fit.covariance for fit in fits]), fits[0].df)
