"""How well a final fit describes the rows that it was fitted to."""

import numpy as np

from pipeline.models.columns import SharedColumns
from pipeline.models.family import Family
from pipeline.models.information import masked_inverse
from pipeline.models.solver import maximise
from pipeline.procedure.fits import Fit
from pipeline.procedure.likelihood import solve
from pipeline.procedure.regression import Regression


def null_deviance(family: Family) -> float:
    rows = len(family.outcome)
    return float(maximise(family, SharedColumns(np.empty((rows, 0))), np.ones((1, rows))).deviance[0])


def goodness_of_fit(regression: Regression, fit: Fit, examined: int) -> dict[str, float]:
    """`examined` is the number of slopes that were set against the response to reach this fit."""
    family, rows = regression.family, len(regression.family.outcome)
    counts, null = np.ones((1, rows)), null_deviance(family)
    deviance, slopes = np.array([fit.deviance]), fit.estimated.sum(keepdims=True, dtype=float)
    loglik, null_loglik = family.loglik(np.array([fit.deviance, null]), counts)
    chi2 = 2 * (loglik - null_loglik)
    found = {"loglik": loglik, "lr_chi2": chi2} | family.nuisance(fit.ancillary)
    if fit.maximum_likelihood:
        found |= {by: family.criterion(by, deviance, slopes, counts)[0] for by in ("aic", "bic")}
        if examined and chi2 > 1e-8:
            found["shrinkage"] = 1 - examined / chi2
    if not family.estimates_dispersion:
        # Where no event has another row at risk beside it, there is nothing to explain.
        most = np.expm1(2 * null_loglik / rows)
        return found | {"r2": np.expm1(-chi2 / rows) / most if most < -1e-12 else np.nan}
    found["r2"] = 1 - fit.deviance / null
    if fit.maximum_likelihood:
        variance = max(fit.deviance, 0) / (rows - 1 - slopes[0])
        found |= {"adj_r2": 1 - variance * (rows - 1) / null, "sigma": np.sqrt(variance)}
        found["pred_r2"] = 1 - _press(regression, fit) / null
    return found


def _press(regression: Regression, fit: Fit) -> float:
    """The sum of squared leave-one-out errors. It is NaN if some row alone determines its own fit."""
    y, sums = regression.family.outcome.y, []
    for basis, solution in solve(regression, np.ones((1, len(y))), fit.kept_columns[None]):
        matrix = basis.columns.matrix - basis.columns.matrix.mean(axis=0)
        left = 1 - 1 / len(y) - np.vecdot(matrix @ masked_inverse((matrix.T @ matrix)[None], solution.free)[0], matrix)
        errors = y - solution.ancillary[0] - basis.columns.times(solution.slopes)[0, 0]
        sums.append(np.sum((errors / left) ** 2) if left.min() > 1e-10 else np.nan)
    return float(np.mean(sums))
