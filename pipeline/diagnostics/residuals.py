"""Checks of the residuals: their trend, their spread and their shape."""

import numpy as np

from pipeline.diagnostics.diagnosed_fit import LEVEL, DiagnosedFit, binned, level_line, thinned
from pipeline.diagnostics.distribution import normal_residuals
from pipeline.diagnostics.results import ConstantVariance, Curvature, Normality, Panel, PanelKind
from pipeline.models import special
from pipeline.models.arrays import Floats
from pipeline.models.sampling import Test

_TREND_GROUPS = 10
_MAX_BINS = 30
_MAX_LEVELS = 3
_RANKS = 150


def _trend(x: Floats, y: Floats) -> Floats:
    return binned(x, int(np.clip(len(x) // 15, 2, _TREND_GROUPS)), y)[1:]


def _bend(diagnosed: DiagnosedFit) -> Test | None:
    """Tukey's and Pregibon's test: the square of the linear predictor should add nothing."""
    return diagnosed.score_test(diagnosed.eta.T**2 / diagnosed.family.unit)


def _judged(test: Test | None, panels: list[Panel], bins: int | None = None, outside: int | None = None) -> Curvature:
    return Curvature(concern=bool(test and test.p < LEVEL), panels=panels, test=test, bins=bins, outside=outside)


def against_fitted(diagnosed: DiagnosedFit) -> Curvature | None:
    if not diagnosed.varies:
        return None
    continuous = diagnosed.family.estimates_dispersion
    kind: PanelKind
    kind, fitted = ("residuals", diagnosed.means[0]) if continuous else ("quantile_residuals", diagnosed.eta[0])
    residuals = normal_residuals(diagnosed)
    panel = Panel(kind, thinned(fitted, residuals), level_line(fitted, 0), trend=_trend(fitted, residuals))
    return _judged(_bend(diagnosed), [panel])


def binned_residuals(diagnosed: DiagnosedFit) -> Curvature | None:
    """Observed less expected, averaged over groups of rows with like predictions."""
    if not diagnosed.varies:
        return None
    outcome = diagnosed.family.outcome
    if outcome.time is not None:
        expected = diagnosed.events.expected(np.ones((len(diagnosed.events.rows), 1)))[:, 0]
        panels = [_bins("martingale", diagnosed.eta[0], outcome.y - expected, expected)]
    elif diagnosed.family.equations == 1 and not outcome.levels:
        risk = diagnosed.means[0]
        panels = [_bins("binned", risk, outcome.y - risk, risk * (1 - risk))]
    else:
        risks = special.softmax(
            np.vstack([np.zeros(diagnosed.rows), diagnosed.solution.ancillary.T + diagnosed.eta]), axis=0
        )
        commonest = np.argsort(-np.bincount(outcome.y.astype(np.intp)), kind="stable")[:_MAX_LEVELS]
        panels = [
            _bins("binned", risks[j], (outcome.y == j) - risks[j], risks[j] * (1 - risks[j]), outcome.levels[j])
            for j in sorted(commonest)
        ]
    outside = sum(int((np.abs(one.points[1]) > one.band[2]).sum()) for one in panels if one.band is not None)
    return _judged(_bend(diagnosed), panels, bins=sum(one.points.shape[1] for one in panels), outside=outside)


def _bins(kind: PanelKind, x: Floats, residuals: Floats, variances: Floats, about: str | None = None) -> Panel:
    sizes, middle, mean, variance = binned(x, min(int(np.sqrt(len(x))), _MAX_BINS), residuals, variances)
    margin = 1.96 * np.sqrt(variance / sizes)
    return Panel(
        kind, np.array([middle, mean]), level_line(middle, 0), np.array([middle, -margin, margin]), about=about
    )


def scale_location(diagnosed: DiagnosedFit) -> ConstantVariance | None:
    """With Koenker's form of the Breusch–Pagan test, on the fitted values."""
    fitted, residuals = diagnosed.means[0], normal_residuals(diagnosed)
    squares, roots = diagnosed.point.residual[0, 0] ** 2, np.sqrt(np.abs(residuals))
    if not diagnosed.varies or not squares.std() > 1e-10 * squares.mean():
        return None
    correlation = float(np.corrcoef(diagnosed.eta[0], squares)[0, 1])
    panel = Panel(
        "scale_location", thinned(fitted, roots), level_line(fitted, roots.mean()), trend=_trend(fitted, roots)
    )
    test = Test.of(diagnosed.rows * correlation**2, 1)
    return ConstantVariance(concern=test.p < LEVEL, panels=[panel], test=test, rising=correlation > 0)


def normality(diagnosed: DiagnosedFit) -> Normality:
    """A Q-Q plot, with Jarque and Bera's test of skewness and kurtosis."""
    rows, residuals = diagnosed.rows, np.sort(normal_residuals(diagnosed))
    standard = (residuals - residuals.mean()) / residuals.std()
    skewness, kurtosis = float(np.mean(standard**3)), float(np.mean(standard**4)) - 3
    # Ranks evenly spaced on the normal scale keep every point in the tails.
    reach = special.ndtri(1 - 0.5 / rows)
    spaced = np.rint(special.ndtr(np.linspace(-reach, reach, _RANKS)) * rows - 0.5).astype(np.intp)
    ranks = np.arange(rows) if rows <= _RANKS else np.unique(spaced)
    normal = special.ndtri((ranks + 0.5) / rows)
    low, high = special.ndtri(special.betaincinv(ranks + 1, rows - ranks, [[0.025], [0.975]]))
    line = np.array([[-reach, reach]] * 2)
    panel = Panel("qq", np.array([normal, residuals[ranks]]), line, np.array([normal, low, high]))
    test = Test.of(rows * (skewness**2 / 6 + kurtosis**2 / 24), 2)
    return Normality(concern=test.p < LEVEL, panels=[panel], test=test, skewness=skewness, excess_kurtosis=kurtosis)
