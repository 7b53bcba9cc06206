"""The whole distribution that a model gives each row, and the checks that need it."""

import numpy as np

from pipeline.models import special
from pipeline.models.arrays import Floats, row_dot
from pipeline.procedure.diagnostics.subject import LEVEL, Check, Panel, Subject, binned
from pipeline.procedure.sampling import Test

SIMULATIONS = 199
MAX_SIMULATED_ROWS = 5_000
_BARS = 20
_TAIL = 1e-14
# Past this, a negative binomial cannot be told from a Poisson, and its own formulas lose their digits.
_POISSON_THETA = 1e7
_OVERDISPERSED = 1.5


def _theta(subject: Subject) -> float:
    theta = subject.family.nuisance(subject.solution.own[0]).get("theta", np.inf)
    return theta if theta < _POISSON_THETA else np.inf


def _sigma(subject: Subject) -> float:
    return float(np.sqrt(subject.solution.deviance[0] / subject.residual_df))


def leverages(subject: Subject) -> Floats:
    """The hat values of a generalised linear model."""
    weights = variances(subject)
    if subject.family.outcome.family == "negative_binomial":
        weights = subject.means[0] ** 2 / weights
    orthonormal = np.linalg.qr(np.column_stack([np.ones(subject.rows), subject.matrix]) * np.sqrt(weights)[:, None])[0]
    return row_dot(orthonormal, orthonormal)


def variances(subject: Subject) -> Floats:
    """Of each row's response, in a generalised linear model."""
    mean = subject.means[0]
    match subject.family.outcome.family:
        case "gaussian":
            return np.full(subject.rows, _sigma(subject) ** 2)
        case "binomial":
            return np.maximum(mean * (1 - mean), _TAIL)
    return np.maximum(mean + mean**2 / _theta(subject), _TAIL)


def _at_most(subject: Subject, y: Floats) -> Floats:
    """P(Y ≤ y) for an ordinal response or a count."""
    if subject.family.outcome.family == "ordinal":
        cuts = np.concatenate([[np.inf], subject.solution.own[0], [-np.inf]])
        return special.expit(-cuts[y.astype(np.intp) + 1] - subject.eta[0])
    mean, theta, count = subject.means[0], _theta(subject), np.maximum(y, 0)
    below = special.pdtr(count, mean) if np.isinf(theta) else special.betainc(theta, count + 1, theta / (theta + mean))
    return np.where(y < 0, 0, below)


def normal_residuals(subject: Subject) -> Floats:
    """Residuals that are standard normal if the model is right: standardised, or Dunn and Smyth's quantile ones."""
    y = subject.family.outcome.y
    if subject.family.estimates_dispersion:
        return subject.point.residual[0, 0] / _sigma(subject) / np.sqrt(np.maximum(1 - leverages(subject), 1e-10))
    under, up_to = _at_most(subject, y - 1), _at_most(subject, y)
    drawn = under + (up_to - under) * subject.random("quantile residuals").random(subject.rows)
    return special.ndtri(np.clip(drawn, _TAIL, 1 - _TAIL))


def against_simulated(subject: Subject) -> Check:
    """The histogram of the response, beside those of responses drawn from the model."""
    random = subject.random("simulation")
    rows = random.choice(subject.rows, min(subject.rows, MAX_SIMULATED_ROWS), replace=False)
    y, mean, shape = subject.family.outcome.y[rows], subject.means[0, rows], (SIMULATIONS, len(rows))
    drawn: Floats
    if continuous := subject.family.estimates_dispersion:
        drawn = random.normal(mean, _sigma(subject), shape)
    else:
        theta = _theta(subject)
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
    values = {"simulations": SIMULATIONS, "p": float(np.mean(distances >= distances[0]))}
    if not continuous:
        values |= {"zeros": float(np.mean(y == 0)), "zeros_expected": float(np.mean(drawn == 0))}
    panel = Panel("simulated", np.array([x, heights[0]]), np.array([x, heights[1:].mean(axis=0)]), band)
    return Check(values["p"] < LEVEL, values, [panel])


def overdispersion(subject: Subject) -> Check | None:
    """Pearson's χ² over its degrees of freedom and, for a Poisson model, Dean and Lawless's one-sided score test."""
    if subject.residual_df < 1:
        return None
    y, mean, variance = subject.family.outcome.y, subject.means[0], variances(subject)
    squares = (y - mean) ** 2
    ratio = float(np.sum(squares / variance) / subject.residual_df)
    _, middle, observed, expected = binned(mean, int(np.clip(subject.rows // 20, 2, 12)), squares, variance)
    panels = [Panel("dispersion", np.array([middle, observed]), np.array([middle, expected]))]
    if subject.family.outcome.family != "poisson":
        return Check(ratio > _OVERDISPERSED, {"ratio": ratio}, panels)
    z = float(np.sum(squares - y + leverages(subject) * mean) / np.sqrt(2 * mean @ mean))
    return Check.tested(Test(1, z, float(special.ndtr(-z))), panels, ratio=ratio)
