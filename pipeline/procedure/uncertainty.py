"""From a maximum-likelihood fit to its sampling distribution."""

import numpy as np

from pipeline.models.arrays import Bools
from pipeline.models.covariance import covariance, residual_df
from pipeline.models.solver import Solution
from pipeline.procedure.fits import Fit
from pipeline.procedure.likelihood import solve
from pipeline.procedure.regression import Regression
from pipeline.procedure.sampling import Sampling


def sampling_of(regression: Regression, fit: Fit, columns: Bools | None = None) -> Sampling:
    """Of the fit itself, or of its submodel on the (p,) `columns`."""
    family = regression.family
    if columns is None and len(regression.frames) == 1 and fit.kept.all():
        basis = regression.full_bases[0]
        slopes, free, deviance = (
            basis.from_design(fit.slopes[None]),
            fit.estimated[None],
            np.array([fit.deviance]),
        )
        solved = [(basis, Solution(fit.own[None], slopes, free, deviance, np.ones(1, np.intp), 0.0 * free))]
    else:
        columns = fit.kept_columns if columns is None else columns
        solved = solve(regression, np.ones((1, len(family.outcome))), columns[None], (fit.own[None], fit.slopes[None]))
    return Sampling(
        np.array([np.append(s.own[0, family.tracked], basis.to_design(s.slopes)) for basis, s in solved]),
        np.array([covariance(family, basis, solution) for basis, solution in solved]),
        residual_df(family, solved[0][1]),
    )
