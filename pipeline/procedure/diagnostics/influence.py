"""How far single rows move the fit."""

import numpy as np

from pipeline.models.arrays import Floats, row_dot
from pipeline.models.basis import Basis
from pipeline.models.covariance import Errors
from pipeline.procedure.diagnostics.distribution import leverages, variances
from pipeline.procedure.diagnostics.subject import Check, Panel, Subject, thinned

INFLUENTIAL = 0.5


def cooks_distance(subject: Subject) -> Check | None:
    """With leverage, for a generalised linear model. A row that decides its own fit has no distance."""
    if not subject.terms:
        return None
    leverage, width = leverages(subject), subject.matrix.shape[1] + 1
    pearson = (subject.family.outcome.y - subject.means[0]) ** 2 / variances(subject)
    free = leverage < 1 - 1e-8
    distance = np.where(free, pearson * leverage / width / np.where(free, 1 - leverage, 1) ** 2, 0)
    panel = Panel("leverage", thinned(leverage, distance))
    return _judged(distance, panel, int(np.sum(~free)), max_leverage=float(leverage.max()))


def one_step_distance(subject: Subject) -> Check | None:
    """Cook's distance for any likelihood: the first Newton step in the slopes when a row is left out."""
    if not subject.terms:
        return None
    errors = Errors(subject.family, Basis(subject.columns), subject.solution)
    distance = row_dot(errors.influence @ errors.curvature.profile[0], errors.influence) / subject.solution.free.sum()
    return _judged(distance, Panel("influence", thinned(np.arange(1.0, subject.rows + 1), distance)), 0)


def _judged(distance: Floats, panel: Panel, self_fitted: int, **more: float) -> Check:
    influential = int(np.sum(distance > INFLUENTIAL))
    values = {"max_cook": float(distance.max()), "row": int(distance.argmax()) + 1, "influential": influential}
    return Check(bool(influential or self_fitted), values | more | {"self_fitted": self_fitted}, [panel])
