"""Partial residuals: a fitted curve's value at each row's predictor, plus that row's residual."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

import numpy as np
import pandas as pd

from pipeline.data.transforms import back_transformed, transformed
from pipeline.diagnostics.panels import thinned
from pipeline.diagnostics.scatter import Scatter, group_means, known_rows, levels_of, positions
from pipeline.effects.curves import Curve, Panel, largest_stratum
from pipeline.effects.rows import design_rows
from pipeline.effects.settings import Settings
from pipeline.models.arrays import Bools, Floats
from pipeline.models.family import Family
from pipeline.prediction.bands import curve_predictions
from pipeline.procedure.fits import Fits
from pipeline.records import MIN_ROWS
from pipeline.responses.axes import Observed, ResponseAxis


def partial_residuals(
    family: Family,
    final: Fits,
    frame: pd.DataFrame,
    settings: Settings,
    curves: Sequence[Curve],
    observed: Mapping[str, Observed],
    *,
    points: bool,
) -> list[dict[str, Scatter]]:
    """By curve and line. Those of a discrete response say little singly, and are binned."""
    fit, stratum = final.only, largest_stratum(family.outcome)
    residuals = {
        name: replace(each.axis, values=each.axis.values - each.fitted(final.baseline, final.fitted_eta))
        for name, each in observed.items()
    }

    def around(curve: Curve, name: str, axis: ResponseAxis) -> Scatter:
        panel, column = curve.panel, frame[curve.panel.predictor]
        if levels_of(column):
            column = column.cat.set_categories(curve.grid)
        levels, singly = levels_of(column), points and not axis.discrete
        x, y, weights = known_rows(column, axis, _rows_of(panel, frame, settings))
        if len(x) < MIN_ROWS:
            return Scatter(len(x))
        at, residual = thinned(x, y) if singly else group_means(x, y, weights, is_factor=bool(levels))
        if not len(at):
            return Scatter(len(x))
        changes = [panel.given | {panel.predictor: levels[int(each)] if levels else each} for each in at.tolist()]
        line = curve_predictions(family, fit, None, design_rows(fit, settings.typical, changes), stratum)[name]
        drawn: Floats = np.array(
            [at, back_transformed(transformed(line.estimate, axis.transform) + residual, axis.transform)]
        )
        # Where the data cannot estimate the curve, its height is arbitrary.
        grid = np.arange(len(levels)) if levels else np.array(curve.grid)
        drawn = drawn[:, np.interp(at, grid, np.isnan(curve.lines[name].estimate)) == 0]
        return Scatter(len(x), points=drawn) if singly else Scatter(len(x), means=drawn)

    return [{name: around(curve, name, axis) for name, axis in residuals.items()} for curve in curves]


def _rows_of(panel: Panel, frame: pd.DataFrame, settings: Settings) -> Bools | None:
    """In the figure of interactions, the rows at the panel's level, or nearer its value than any other panel's."""
    if (other := panel.conditioned_on) is None:
        return None
    if isinstance(at := panel.given[other], str):
        return (frame[other] == at).to_numpy()
    x, values = positions(frame[other]), np.array(settings.modifier_values[other], float)
    return ~np.isnan(x) & (values[np.abs(x[:, None] - values).argmin(axis=1)] == at)
