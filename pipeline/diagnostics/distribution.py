"""The whole distribution that a model gives each row, and the checks that need it."""

import numpy as np

from pipeline.diagnostics.diagnosed_fit import LEVEL, DiagnosedFit, binned
from pipeline.diagnostics.results import Overdispersion, Panel, Simulation
from pipeline.models import special
from pipeline.models.arrays import Floats, row_dot
from pipeline.models.sampling import Test

SIMULATIONS = 199
MAX_SIMULATED_ROWS = 5_000
_BARS = 20
_TAIL = 1e-14
# Past this, a negative binomial cannot be told from a Poisson, and its own formulas lose their digits.
_POISSON_THETA = 1e7
_OVERDISPERSED = 1.5


def _theta(diagnosed: DiagnosedFit) -> float:
    theta = diagnosed.family.nuisance(diagnosed.solution.ancillary[0]).get("theta", np.inf)
    return theta if theta < _POISSON_THETA else np.inf


def _sigma(diagnosed: DiagnosedFit) -> float:
    return float(np.sqrt(diagnosed.solution.deviance[0] / diagnosed.residual_df))


def leverages(diagnosed: DiagnosedFit) -> Floats:
    """The hat values of a generalised linear model."""
    weights = variances(diagnosed)
    if diagnosed.family.outcome.family == "negative_binomial":
        weights = diagnosed.means[0] ** 2 / weights
    orthonormal = np.linalg.qr(
        np.column_stack([np.ones(diagnosed.rows), diagnosed.matrix]) * np.sqrt(weights)[:, None]
    )[0]
    return row_dot(orthonormal, orthonormal)


def variances(diagnosed: DiagnosedFit) -> Floats:
    """Of each row's response, in a generalised linear model."""
    mean = diagnosed.means[0]
    match diagnosed.family.outcome.family:
        case "gaussian":
            return np.full(diagnosed.rows, _sigma(diagnosed) ** 2)
        case "binomial":
            return np.maximum(mean * (1 - mean), _TAIL)
    return np.maximum(mean + mean**2 / _theta(diagnosed), _TAIL)


def _at_most(diagnosed: DiagnosedFit, y: Floats) -> Floats:
    """P(Y ≤ y) for an ordinal response or a count."""
    if diagnosed.family.outcome.family == "ordinal":
        cuts = np.concatenate([[np.inf], diagnosed.solution.ancillary[0], [-np.inf]])
        return special.expit(-cuts[y.astype(np.intp) + 1] - diagnosed.eta[0])
    mean, theta, count = diagnosed.means[0], _theta(diagnosed), np.maximum(y, 0)
    below = special.pdtr(count, mean) if np.isinf(theta) else special.betainc(theta, count + 1, theta / (theta + mean))
    return np.where(y < 0, 0, below)


def normal_residuals(diagnosed: DiagnosedFit) -> Floats:
    """Residuals that are standard normal if the model is right: standardised, or Dunn and Smyth's quantile ones."""
    y = diagnosed.family.outcome.y
    if diagnosed.family.estimates_dispersion:
        return diagnosed.point.residual[0, 0] / _sigma(diagnosed) / np.sqrt(np.maximum(1 - leverages(diagnosed), 1e-10))
    under, up_to = _at_most(diagnosed, y - 1), _at_most(diagnosed, y)
    drawn = under + (up_to - under) * diagnosed.random("quantile residuals").random(diagnosed.rows)
    return special.ndtri(np.clip(drawn, _TAIL, 1 - _TAIL))


def against_simulated(diagnosed: DiagnosedFit) -> Simulation:
    """The histogram of the response, beside those of responses drawn from the model."""
    random = diagnosed.random("simulation")
    rows = random.choice(diagnosed.rows, min(diagnosed.rows, MAX_SIMULATED_ROWS), replace=False)
    y, mean, shape = diagnosed.family.outcome.y[rows], diagnosed.means[0, rows], (SIMULATIONS, len(rows))
    drawn: Floats
    if continuous := diagnosed.family.estimates_dispersion:
        drawn = random.normal(mean, _sigma(diagnosed), shape)
    else:
        theta = _theta(diagnosed)
        drawn = random.poisson(mean if np.isinf(theta) else random.gamma(theta, mean / theta, shape), shape)
    low, high = np.quantile(np.append(y, drawn[0]), [0.002, 0.99 + 0.008 * continuous], method="nearest")
    width = (high - low) / _BARS if continuous else np.ceil((high - low + 1) / _BARS)
    bars = _BARS if continuous else int((high - low) // width) + 1
    places = np.clip((np.vstack([y, drawn]) - low) // width, 0, bars - 1).astype(np.intp)
    heights = np.array([np.bincount(one, minlength=bars) for one in places]) / len(rows)
    usual = heights.mean(axis=0)
    distances = ((heights - usual) ** 2 / np.maximum(usual, _TAIL)).sum(axis=1)
    x = low + width * np.arange(bars) + (width if continuous else width - 1) / 2
    band = np.vstack([x, np.quantile(heights[1:], [0.025, 0.975], axis=0)])
    p = float(np.mean(distances >= distances[0]))
    zeros = (None, None) if continuous else (float(np.mean(y == 0)), float(np.mean(drawn == 0)))
    panel = Panel("simulated", np.array([x, heights[0]]), np.array([x, heights[1:].mean(axis=0)]), band)
    return Simulation(
        concern=p < LEVEL, panels=[panel], simulations=SIMULATIONS, p=p, zeros=zeros[0], zeros_expected=zeros[1]
    )


def overdispersion(diagnosed: DiagnosedFit) -> Overdispersion | None:
    """Pearson's χ² over its degrees of freedom and, for a Poisson model, Dean and Lawless's one-sided score test."""
    if diagnosed.residual_df < 1:
        return None
    y, mean, variance = diagnosed.family.outcome.y, diagnosed.means[0], variances(diagnosed)
    squares = (y - mean) ** 2
    ratio = float(np.sum(squares / variance) / diagnosed.residual_df)
    _, middle, observed, expected = binned(mean, int(np.clip(diagnosed.rows // 20, 2, 12)), squares, variance)
    panels = [Panel("dispersion", np.array([middle, observed]), np.array([middle, expected]))]
    if diagnosed.family.outcome.family != "poisson":
        return Overdispersion(concern=ratio > _OVERDISPERSED, panels=panels, test=None, ratio=ratio)
    z = float(np.sum(squares - y + leverages(diagnosed) * mean) / np.sqrt(2 * mean @ mean))
    test = Test(1, z, float(special.ndtr(-z)))
    return Overdispersion(concern=test.p < LEVEL, panels=panels, test=test, ratio=ratio)
