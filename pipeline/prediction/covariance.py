"""All that a confidence band for a prediction needs. It holds nothing of the study's rows."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from pipeline.models import special
from pipeline.models.arrays import Floats, Ints, row_dot
from pipeline.models.covariance import BaselineTerms, Covariance
from pipeline.models.families.ordinal import Ordinal
from pipeline.models.family import Family
from pipeline.models.sampling import Sampling
from pipeline.procedure.fits import Fit
from pipeline.procedure.regression import Regression
from pipeline.procedure.uncertainty import covariances_of

_GRID = 100


@dataclass(frozen=True)
class Block:
    """The covariances of G groups of a anchors."""

    variance: Floats
    """(G, a, a)"""
    cross: Floats
    """(G, a, P): with the slopes."""


@dataclass(frozen=True)
class PredictionCovariance:
    slopes: Floats
    """(P, P): the covariance of the slopes of the design's centred columns."""
    blocks: dict[str, Block]
    """`intercepts`; or Cox's `log_hazards`; or an ordinal model's `levels` (each one's two intercepts) and `mean`."""
    multiplier: float
    """The standard errors in half of a 95% interval."""

    def slope_variance(self, weights: Floats) -> Floats:
        """Of (m, P) combinations of the slopes."""
        return row_dot(weights @ self.slopes.reshape(weights.shape[1], weights.shape[1]), weights)

    def baseline_variance(self, block: str, group: Ints | int, ancillary: Floats, weights: Floats) -> Floats:
        """What (m, a) weights on a group of anchors add to `slope_variance`. Each row may have its own group."""
        variance, cross = self.blocks[block].variance[group], self.blocks[block].cross[group]
        pulled = (cross @ weights.T).T if cross.ndim == 2 else row_dot(cross, weights[:, None])
        return row_dot(ancillary, (variance @ ancillary[..., None])[..., 0] + 2 * pulled)

    def margin(self, variance: Floats) -> Floats:
        return self.multiplier * np.sqrt(np.maximum(variance, 0))


def mean_grid(intercepts: Floats) -> Floats:
    """The linear predictors at which the error of an ordinal model's mean is kept."""
    return np.linspace(-intercepts[0] - 2, -intercepts[-1] + 2, _GRID)


def prediction_covariance(regression: Regression, fit: Fit, sampling: Sampling) -> PredictionCovariance:
    fits, ancillary_count = covariances_of(regression, fit), len(regression.family.tracked)
    slopes = sampling.estimates[:, ancillary_count:]
    blocks = {name: _pooled(fits, anchor, slopes) for name, anchor in _baseline_terms(regression.family, fit).items()}
    # Imputation gives each combination its own degrees of freedom. A band takes the fewest of any coefficient's.
    coefficients = sampling.contrasts(np.eye(sampling.estimates.shape[1]))
    halves = [(one.high - one.estimate) / one.se for one in coefficients if one.fmi and one.se and one.high]
    multiplier = max(halves, default=float(special.stdtrit(sampling.df, 0.975)))
    return PredictionCovariance(sampling.covariance[ancillary_count:, ancillary_count:], blocks, multiplier)


def _baseline_terms(family: Family, fit: Fit) -> dict[str, Callable[[Covariance], BaselineTerms]]:
    ancillary_count = len(fit.ancillary)
    if not ancillary_count:
        return {"log_hazards": Covariance.log_hazards}
    if not isinstance(family, Ordinal):
        return {"intercepts": lambda errors: errors.ancillary(np.eye(family.equations, ancillary_count)[None])}
    found: dict[str, Callable[[Covariance], BaselineTerms]] = {}
    predicted = family.predict(fit.baseline[None], np.zeros((1, 1, 1)))
    if "predicted" in predicted:
        # Near a linear predictor, the mean moves as if all intercepts had moved by this weighted average.
        reached = fit.ancillary + mean_grid(fit.ancillary)[:, None]
        weights = np.diff(np.array(family.outcome.levels, float)) * special.expit(reached) * special.expit(-reached)
        found["mean"] = lambda errors: errors.ancillary((weights / weights.sum(axis=1, keepdims=True))[:, None])
    if len(predicted) > 1:
        bounds = np.stack(
            [np.eye(ancillary_count + 1, ancillary_count, -1), np.eye(ancillary_count + 1, ancillary_count)], axis=1
        )
        found["levels"] = lambda errors: errors.ancillary(bounds)
    return found


def _pooled(fits: Sequence[Covariance], anchor: Callable[[Covariance], BaselineTerms], slopes: Floats) -> Block:
    """Rubin's total covariance, given each imputation's (M, P) slopes."""
    anchors = list(map(anchor, fits))
    variances, crosses = zip(*(one.joint(found) for one, found in zip(fits, anchors, strict=True)), strict=True)
    values = np.stack([found.values for found in anchors], axis=2)
    values -= values.mean(axis=2, keepdims=True)
    between = values * (1 + 1 / len(fits)) / max(len(fits) - 1, 1)
    return Block(
        np.mean(variances, axis=0) + between @ values.mT,
        np.mean(crosses, axis=0) + between @ (slopes - slopes.mean(axis=0)),
    )
