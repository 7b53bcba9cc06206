"""The covariance of a final maximum-likelihood fit."""

import numpy as np

from pipeline.models.covariance import Covariance
from pipeline.models.solver import Solution, Status, maximise
from pipeline.procedure.fits import Fit
from pipeline.procedure.regression import Regression
from pipeline.procedure.uncertainty import refitted_covariances


def covariances_of(regression: Regression, fit: Fit) -> list[Covariance]:
    """For each imputation."""
    if len(regression.frames) > 1 or not fit.kept.all():
        start = fit.start
        return refitted_covariances(regression, fit.kept_columns, start, own_penalty=True)
    basis, free = regression.full_bases[0], fit.estimated[None]
    solution = Solution(
        ancillary=fit.ancillary[None],
        slopes=basis.from_design(fit.slopes[None]),
        free=free,
        deviance=np.array([fit.deviance]),
        status=np.array([Status.CONVERGED]),
        drift=np.zeros(free.shape),
    )
    return [regression.covariance(basis, solution)]


def joint_covariances(regression: Regression, fit: Fit) -> list[Covariance]:
    """As `covariances_of`, for all the slopes that a prediction needs. Their family is the `joint` one."""
    if fit.competing is None or (competing := fit.of_competing) is None:
        return covariances_of(regression, fit)
    joint, free = regression.against(regression.family.joint), np.append(fit.kept_columns, competing.kept_columns)[None]
    counts, covariances = joint.family.outcome.all_rows_once, []
    # A start at a limit has too little information left to go on from.
    slopes = np.vstack([fit.slopes, 0 * competing.slopes]) if fit.competing.unbounded else fit.all_slopes
    for basis in regression.submodel_bases:
        start = fit.ancillary[None], basis.from_design(slopes[None])
        covariances.append(joint.covariance(basis, maximise(joint.family, basis.columns, counts, start, free)))
    return covariances
