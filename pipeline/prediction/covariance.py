"""The covariances that a confidence band for a prediction needs. They hold nothing of the study's rows."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from pipeline.inference.covariances import covariances_of
from pipeline.models import special
from pipeline.models.arrays import Floats, Ints, row_dot
from pipeline.models.covariance import Covariance
from pipeline.models.delta import BaselineTerms, Gradient
from pipeline.models.sampling import Sampling
from pipeline.procedure.fits import Fit
from pipeline.procedure.regression import Regression


@dataclass(frozen=True)
class Block:
    """The covariances of G groups of a baseline terms. See `pipeline.models.delta`."""

    variance: Floats
    """(G, a, a)"""
    cross: Floats
    """(G, a, P): with the slopes."""

    def added_variance(self, group: Ints | int, baseline: Floats, slopes: Floats) -> Floats:
        """What (m, a) derivatives in a group's terms add to the variance from (m, P) derivatives in the slopes."""
        variance, cross = self.variance[group], self.cross[group]
        with_slopes = (cross @ slopes.T).T if cross.ndim == 2 else row_dot(cross, slopes[:, None])
        return row_dot(baseline, (variance @ baseline[..., None])[..., 0] + 2 * with_slopes)


@dataclass(frozen=True)
class PredictionCovariance:
    slopes: Floats
    """(P, P): the covariance of the slopes of the design's centred columns."""
    blocks: dict[str, Block]
    """Under the names that `Family.baseline_terms` gives."""
    multiplier: float
    """The standard errors in half of a 95% interval."""

    def eta_covariance(self, rows: Floats, equations: int) -> Floats:
        """(m, E, E): of the linear predictors of the (m, p) centred design `rows`."""
        blocks = self.slopes.reshape(equations, rows.shape[1], equations, rows.shape[1]).swapaxes(1, 2)
        return np.moveaxis(row_dot(rows @ blocks, rows), 2, 0)

    def variance(self, gradient: Gradient, rows: Floats, eta_covariance: Floats) -> Floats:
        """(m,): of a prediction on its link scale, by the delta method."""
        block, in_eta = self.blocks[gradient.block], gradient.eta
        in_slopes = (in_eta[..., None] * rows[:, None]).reshape(len(rows), in_eta.shape[1] * rows.shape[1])
        added = block.added_variance(gradient.group, gradient.baseline, in_slopes)
        if gradient.towards_next is not None:
            at_next = block.added_variance(gradient.group + 1, gradient.baseline, in_slopes)
            added += gradient.towards_next * (at_next - added)
        return np.maximum(row_dot(in_eta, row_dot(eta_covariance, in_eta[:, None])) + added, 0)


def prediction_covariance(regression: Regression, fit: Fit, sampling: Sampling) -> PredictionCovariance:
    family, covariances = regression.family, covariances_of(regression, fit)
    slopes = slice(len(family.tracked), None)
    terms = [family.baseline_terms(covariance, fit.ancillary) for covariance in covariances]
    blocks = {
        name: _pooled(covariances, [imputation[name] for imputation in terms], sampling.estimates[:, slopes])
        for name in terms[0]
    }
    # Imputation gives each combination its own degrees of freedom. A band takes the fewest of any coefficient's.
    coefficients = sampling.contrasts(np.eye(sampling.estimates.shape[1]))
    multipliers = [(row.high - row.estimate) / row.se for row in coefficients if row.fmi and row.se and row.high]
    multiplier = max(multipliers, default=float(special.stdtrit(sampling.df, 0.975)))
    return PredictionCovariance(sampling.covariance[slopes, slopes], blocks, multiplier)


def _pooled(covariances: Sequence[Covariance], terms: Sequence[BaselineTerms], slopes: Floats) -> Block:
    """Rubin's total covariance, from each of M imputations' terms and (M, P) slopes."""
    variances, crosses = zip(*map(Covariance.joint, covariances, terms), strict=True)
    values = np.stack([imputation.values for imputation in terms], axis=2)
    values -= values.mean(axis=2, keepdims=True)
    between = values * (1 + 1 / len(terms)) / max(len(terms) - 1, 1)
    return Block(
        np.mean(variances, axis=0) + between @ values.mT,
        np.mean(crosses, axis=0) + between @ (slopes - slopes.mean(axis=0)),
    )
