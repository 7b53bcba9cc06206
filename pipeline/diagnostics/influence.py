"""How far single rows move the fit."""

import numpy as np

from pipeline.diagnostics.diagnosed_fit import DiagnosedFit, thinned
from pipeline.diagnostics.distribution import leverages, variances
from pipeline.diagnostics.results import Influence, Panel
from pipeline.models.arrays import Floats, row_dot
from pipeline.models.basis import Basis
from pipeline.models.covariance import Covariance

INFLUENTIAL = 0.5


def cooks_distance(diagnosed: DiagnosedFit) -> Influence | None:
    """With leverage, for a generalised linear model. A row that decides its own fit has no distance."""
    if not diagnosed.terms:
        return None
    leverage, width = leverages(diagnosed), diagnosed.matrix.shape[1] + 1
    pearson = (diagnosed.family.outcome.y - diagnosed.means[0]) ** 2 / variances(diagnosed)
    free = leverage < 1 - 1e-8
    distance = np.where(free, pearson * leverage / width / np.where(free, 1 - leverage, 1) ** 2, 0)
    panel = Panel("leverage", thinned(leverage, distance))
    return _judged(distance, panel, int(np.sum(~free)), max_leverage=float(leverage.max()))


def one_step_distance(diagnosed: DiagnosedFit) -> Influence | None:
    """Cook's distance for any likelihood: the first Newton step in the slopes when a row is left out."""
    if not diagnosed.terms:
        return None
    errors = Covariance(diagnosed.family, Basis(diagnosed.columns), diagnosed.solution)
    distance = row_dot(errors.influence @ errors.curvature.profile[0], errors.influence) / diagnosed.solution.free.sum()
    return _judged(distance, Panel("influence", thinned(np.arange(1.0, diagnosed.rows + 1), distance)), 0)


def _judged(distance: Floats, panel: Panel, self_fitted: int, max_leverage: float | None = None) -> Influence:
    influential = int(np.sum(distance > INFLUENTIAL))
    return Influence(
        concern=bool(influential or self_fitted),
        panels=[panel],
        max_cook=float(distance.max()),
        row=int(distance.argmax()) + 1,
        influential=influential,
        max_leverage=max_leverage,
        self_fitted=self_fitted,
    )
