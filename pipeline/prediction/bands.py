"""Predictions on the response's own scale, with 95% bands by the delta method on a scale that keeps them in range."""

from dataclasses import dataclass
from typing import Protocol

import numpy as np

from pipeline.models import special
from pipeline.models.arrays import Floats
from pipeline.models.families.ordinal import Ordinal
from pipeline.models.family import Family
from pipeline.prediction.covariance import PredictionCovariance, mean_grid

_TINY = 1e-15


@dataclass(frozen=True)
class Line:
    """One prediction for each of some rows. It is NaN where the data cannot estimate it."""

    estimate: Floats
    low: Floats | None = None
    high: Floats | None = None


class Estimated(Protocol):
    """The parts of a fit that a prediction needs."""

    @property
    def slopes(self) -> Floats: ...

    @property
    def baseline(self) -> Floats: ...


def predictions(family: Family, fit: Estimated, spread: PredictionCovariance | None, rows: Floats) -> dict[str, Line]:
    """What `family.predict` gives for the (m, p) centred design `rows`. Offsets and strata are the family's own."""
    eta = fit.slopes @ rows.T
    found = {name: values[0] for name, values in family.predict(fit.baseline[None], eta[None]).items()}
    if spread is None:
        return {name: Line(values) for name, values in found.items()}
    if isinstance(family, Ordinal):
        return _ordinal(family, fit, spread, rows, found)
    if family.outcome.family == "multinomial":
        return _categorical(spread, rows, found)
    variance, one = spread.slope_variance(rows), np.ones((1, 1))
    strata = 0 if family.outcome.strata is None else family.outcome.strata
    block = "log_hazards" if family.outcome.horizons else "intercepts"
    lines = {}
    for index, name in enumerate(found):
        margin = spread.margin(variance + spread.baseline_variance(block, strata * len(found) + index, one, rows))
        lines[name] = _shifted(family, fit, eta, margin, name, found[name])
    return lines


def exceedance(family: Ordinal, fit: Estimated, spread: PredictionCovariance | None, rows: Floats) -> dict[str, Line]:
    """The probability of reaching each of the levels at which an ordinal model's predictions are checked."""
    lines = {}
    for cut in family.cuts:
        logits = [fit.baseline[cut] + rows @ fit.slopes[0]]
        if spread:
            variance = spread.slope_variance(rows) + spread.baseline_variance("levels", cut, np.array([[0, 1]]), rows)
            logits += [logits[0] + side * spread.margin(variance) for side in (-1, 1)]
        lines[family.ancillary_names[cut]] = Line(*special.expit(logits))
    return lines


def _shifted(family: Family, fit: Estimated, eta: Floats, margin: Floats, name: str, estimate: Floats) -> Line:
    """The band of a prediction that rises with the linear predictor."""
    low, high = (family.predict(fit.baseline[None], (eta + side * margin)[None])[name][0] for side in (-1, 1))
    return Line(estimate, low, high)


def _probability(estimate: Floats, margin: Floats) -> Line:
    """From the margin of the probability itself."""
    risk = np.clip(estimate, _TINY, 1 - _TINY)
    logit, margin = special.logit(risk), margin / (risk * (1 - risk))
    low, high = special.expit(logit - margin), special.expit(logit + margin)
    return Line(estimate, np.minimum(low, estimate), np.maximum(high, estimate))


def _categorical(spread: PredictionCovariance, rows: Floats, found: dict[str, Floats]) -> dict[str, Line]:
    risks, lines = np.column_stack(list(found.values())), {}
    for level, (name, risk) in enumerate(found.items()):
        gradient = (risk[:, None] * (np.eye(len(found))[level] - risks))[:, 1:]
        weights = (gradient[..., None] * rows[:, None]).reshape(len(rows), gradient.shape[1] * rows.shape[1])
        variance = spread.slope_variance(weights) + spread.baseline_variance("intercepts", 0, gradient, weights)
        lines[name] = _probability(risk, spread.margin(variance))
    return lines


def _ordinal(
    family: Ordinal, fit: Estimated, spread: PredictionCovariance, rows: Floats, found: dict[str, Floats]
) -> dict[str, Line]:
    eta, variance, lines = rows @ fit.slopes[0], spread.slope_variance(rows), {}
    if "mean" in spread.blocks:
        grid = mean_grid(fit.baseline)
        place = np.interp(np.nan_to_num(eta), grid, np.arange(len(grid)))
        left = np.minimum(place.astype(np.intp), len(grid) - 2)
        under, over = (spread.baseline_variance("mean", group, np.ones((1, 1)), rows) for group in (left, left + 1))
        margin = spread.margin(variance + under + (place - left) * (over - under))
        lines["predicted"] = _shifted(family, fit, eta[None], margin, "predicted", found["predicted"])
    cuts = np.concatenate([[np.inf], fit.baseline, [-np.inf]])
    for level, name in enumerate(name for name in found if name != "predicted"):
        logits = cuts[level : level + 2] + eta[:, None]
        gradient = special.expit(logits) * special.expit(-logits) * [1, -1]
        along = gradient.sum(axis=1)
        anchored = spread.baseline_variance("levels", level, gradient, along[:, None] * rows)
        lines[name] = _probability(found[name], spread.margin(along**2 * variance + anchored))
    return lines
