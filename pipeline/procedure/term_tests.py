"""Wald tests that steer a search by p where the likelihood ratio does not hold: under clusters or imputation."""

from dataclasses import replace

import numpy as np

from pipeline.models.arrays import Bools, Floats, Ints
from pipeline.models.families import family_of
from pipeline.models.information import pivots
from pipeline.procedure.regression import Regression
from pipeline.procedure.sampling import Sampling, Test
from pipeline.procedure.uncertainty import submodel_sampling
from pipeline.selection.criteria import log_p

_SINGULAR = 1e-11


class WaldTests:
    def __init__(self, regression: Regression, counts: Floats, alpha: float) -> None:
        self.regression, self.counts, self.alpha = regression, counts, alpha

    def __call__(self, member: int, kept: Bools, moving: Bools) -> Floats:
        """log(alpha / p) for each moving term, in the larger of the two models; NaN if it cannot be tested."""
        regression = _written_out(self.regression, self.counts[member])
        terms, owned = regression.design.column_terms, len(regression.family.tracked)

        def fitted(model: Bools) -> tuple[Sampling, Bools]:
            sampling = submodel_sampling(regression, model[terms])
            return sampling, (np.einsum("mjj->mj", sampling.covariances)[:, owned:] > 0).all(axis=0)

        current, worth = fitted(kept), np.full(len(kept), -np.inf)
        for term in np.flatnonzero(moving):
            sampling, estimated = current if kept[term] else fitted(kept | (np.arange(len(kept)) == term))
            tested = np.flatnonzero(estimated & regression.slope_mask(terms == term))
            if len(tested) and (kept[term] or estimated.sum() > current[1].sum()):
                test = wald_test(sampling, owned + tested)
                worth[term] = np.log(self.alpha) - _log_p(test) if test else np.nan
        return worth


def wald_test(sampling: Sampling, which: Ints) -> Test | None:
    """None where a sandwich from too few clusters is singular, and can test nothing."""
    block = sampling.within[np.ix_(which, which)]
    return sampling.test(which) if pivots(block[None], np.diag(block)[None], _SINGULAR).all() else None


def _log_p(test: Test) -> float:
    chi2 = test.statistic * (test.df if test.denominator_df else 1)
    return float(log_p(np.array(test.p), np.array(chi2), np.array(test.df)))


def _written_out(regression: Regression, counts: Floats) -> Regression:
    """The regression on a resample's own rows. A cluster that was drawn twice is two clusters."""
    if (counts == 1).all():
        return regression
    rows = np.repeat(np.arange(len(counts)), counts.astype(np.intp))
    clusters = regression.clusters
    if clusters is not None:
        copies = np.arange(len(rows)) - np.searchsorted(rows, rows)
        clusters = np.unique(clusters[rows] + copies * len(counts), return_inverse=True)[1]
    family = family_of(regression.family.outcome.take(rows))
    return replace(regression, family=family, frames=tuple(f.take(rows) for f in regression.frames), clusters=clusters)
