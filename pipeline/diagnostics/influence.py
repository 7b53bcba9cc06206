"""How far single rows move the fit."""

import numpy as np

from pipeline.diagnostics.diagnosed_fit import DiagnosedFit
from pipeline.diagnostics.panels import Panel, thinned
from pipeline.diagnostics.results import Influence
from pipeline.models.arrays import Floats, row_dot
from pipeline.models.basis import Basis
from pipeline.models.covariance import Covariance

INFLUENTIAL = 0.5


def cooks_distance(diagnosed: DiagnosedFit) -> Influence | None:
    """With leverage, for a generalised linear model. A row with a leverage of 1 has no distance."""
    if not diagnosed.terms:
        return None
    leverage, influence = diagnosed.leverages, diagnosed.influence
    self_fitted = leverage >= 1 - 1e-8
    with np.errstate(divide="ignore", invalid="ignore"):
        # Pearson residuals have the model's variance already, so statsmodels' own estimate of a scale is undone.
        distance = np.where(self_fitted, 0, influence.cooks_distance[0] * influence.results.mse_resid)
    panel = Panel("leverage", thinned(leverage, distance))
    return _judged(distance, panel, int(self_fitted.sum()), float(leverage.max()))


def one_step_distance(diagnosed: DiagnosedFit) -> Influence | None:
    """Cook's distance for any likelihood: the first Newton step in the slopes when a row is left out."""
    if not diagnosed.terms:
        return None
    covariance = Covariance(diagnosed.family, Basis(diagnosed.columns), diagnosed.solution)
    steps = covariance.influence
    distance = row_dot(steps @ covariance.curvature.profile[0], steps) / diagnosed.solution.free.sum()
    return _judged(distance, Panel("influence", thinned(np.arange(1.0, diagnosed.rows + 1), distance)))


def _judged(distance: Floats, panel: Panel, self_fitted: int = 0, max_leverage: float | None = None) -> Influence:
    influential = int(np.sum(distance > INFLUENTIAL))
    return Influence(
        concern=bool(influential or self_fitted),
        serious=bool(influential or self_fitted),
        panels=[panel],
        max_cook=float(distance.max()),
        row=int(distance.argmax()) + 1,
        influential=influential,
        max_leverage=max_leverage,
        self_fitted=self_fitted,
    )
