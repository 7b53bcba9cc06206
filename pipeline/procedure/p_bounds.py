"""Bounds on the p-values of HC2 tests in many submodels at once, which spare a search most of the exact tests.

The statistic is exact. What pairs of rows add to the degrees of freedom is costly, and is only bounded, by leverage.
"""

from contextlib import suppress

import numpy as np

from pipeline.models import special
from pipeline.models.arrays import Bools, Floats, Ints, row_dot
from pipeline.models.cholesky import masked_inverse, pivots
from pipeline.models.family import Parameters
from pipeline.models.sample import BLOCK_CELLS
from pipeline.models.solver import maximise
from pipeline.procedure.regression import Regression
from pipeline.selection.criteria import log_p

# Past these, a model or a test is close to having no answer, and is left to the exact test.
_MOST_LEVERAGE, _SINGULAR, _LEAST_DF = 0.99, 1e-6, 2
_MEMBERS_CELLS = 4 * BLOCK_CELLS


def has_bounds(regression: Regression) -> bool:
    """For independent, complete rows, in a generalised linear model whose only ancillary parameter is its intercept."""
    family = regression.family
    plain = regression.clusters is None and len(regression.tables) == 1 and family.outcome.weights is None
    if plain and regression.robust_errors and len(family.ancillary_names) == 1:
        with suppress(NotImplementedError):
            family.working_weights(Parameters(np.zeros(1), np.zeros((1, len(family.outcome)))))
            return True
    return False


def log_p_bounds(regression: Regression, counts: Floats, members: Ints, kept: Bools, tested: Bools) -> Floats:
    """(2, N, T): for the `tested` of N models' `kept` terms, each on its member's counts. NaN if unknown."""
    size = max(_MEMBERS_CELLS // (counts.shape[1] * (kept[:, regression.design.column_terms].sum(axis=1).max() + 1)), 1)
    parts = (slice(start, start + size) for start in range(0, len(kept), size))
    with np.errstate(all="ignore"):
        return np.hstack([_bounds(regression, counts[members[part]], kept[part], tested[part]) for part in parts])


def _bounds(regression: Regression, counts: Floats, kept: Bools, tested: Bools) -> Floats:
    family, columns, terms = regression.family, regression.submodel_bases[0].columns, regression.design.column_terms
    fits = maximise(family, columns, counts, None, kept[:, terms])
    bounds = np.full((2, *kept.shape), np.nan)
    if not len(regular := np.flatnonzero(fits.converged & (fits.free == kept[:, terms]).all(axis=1))):
        return bounds
    counts, free, ancillary = counts[regular], fits.free[regular], fits.ancillary[regular]
    eta = columns.times(fits.slopes[regular])
    weights = np.array([family.working_weights(Parameters(*fit)) for fit in zip(ancillary, eta, strict=True)])
    residuals = family.on(counts).at(ancillary, eta, columns).residual[:, 0]

    # Each model's own columns come first. Centring them takes the intercept out.
    order = np.argsort(~free, axis=1, kind="stable")[:, : free.sum(axis=1).max()]
    rows, shares = columns.matrix.T[order], weights / row_dot(weights, counts)[:, None]
    rows -= rows @ (shares * counts)[..., None]
    rows *= np.sqrt(weights)[:, None]
    loadings = masked_inverse((rows * counts[:, None]) @ rows.mT, np.take_along_axis(free, order, axis=1)) @ rows
    leverages = np.where(counts > 0, shares + np.einsum("bjn,bjn->bn", loadings, rows), 0)
    squares = np.where(counts > 0, residuals**2 / (counts * weights * (1 - leverages)), 0)

    wanted = tested[regular] & (leverages.max(axis=1, keepdims=True) < _MOST_LEVERAGE)
    widths, places, slopes = np.bincount(terms), free.cumsum(axis=1) - 1, fits.slopes[regular, 0]
    for width in np.unique(widths[wanted.any(axis=0)]):
        model, term = np.nonzero(wanted & (widths == width))
        own = np.nonzero(terms == term[:, None])[1].reshape(-1, width)
        bounds[:, regular[model], term] = _test_bounds(
            slopes[model[:, None], own],
            loadings[model[:, None], places[model[:, None], own]],
            *(each[model] for each in (counts, squares, leverages)),
        )
    return bounds


def _test_bounds(estimates: Floats, loadings: Floats, counts: Floats, squares: Floats, leverages: Floats) -> Floats:
    """(2, m), for m tests of q estimates that have (m, q, n) loadings on the rows' Pearson residuals."""
    tested = estimates.shape[1]
    robust, classical = ((loadings * each[:, None]) @ loadings.mT for each in (squares, counts))
    usable = pivots(robust, np.einsum("mqq->mq", robust), _SINGULAR) > 0
    chi2 = row_dot(estimates, row_dot(masked_inverse(robust, usable), estimates[:, None]))
    lengths = np.einsum("mqn,mqn->mn", masked_inverse(classical, usable) @ loadings, loadings) ** 2 * counts
    wishart = tested * (tested + 1) / 2 / np.array([lengths.sum(axis=1), (lengths / (1 - leverages)).sum(axis=1)])
    df = wishart - tested + 1
    chi2 = chi2 * df / wishart
    bounds = np.sort(log_p(special.fdtrc(tested, df, chi2 / tested), chi2, np.array(tested)), axis=0)
    return np.where(usable.all(axis=1) & (df[1] > _LEAST_DF), bounds, np.nan)
