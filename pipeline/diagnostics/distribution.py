"""Checks of the response's whole distribution against the one that the model gives it."""

from dataclasses import replace

import numpy as np

from pipeline.diagnostics.diagnosed_fit import CAUTION_LEVEL, LEVEL, DiagnosedFit
from pipeline.diagnostics.panels import Panel, binned, merged_bins
from pipeline.diagnostics.results import Overdispersion, Simulation
from pipeline.models import special
from pipeline.models.arrays import Floats, Ints
from pipeline.models.families import family_of
from pipeline.models.sampling import Test
from pipeline.records import MIN_ROWS

SIMULATIONS = 199
MAX_SIMULATED_ROWS = 5_000
# A small sample's histogram is always far from the expected one, so a large distance alone is no evidence.
SERIOUS_MISPLACED = 0.1
# Standard errors are then 10% too small.
SERIOUS_DISPERSION = 1.2
# With a dispersion parameter in the model there is no test, and the ratio alone decides.
UNTESTED_DISPERSION = 1.5
_BARS = 20


def simulated_values(diagnosed: DiagnosedFit) -> Simulation:
    responses = _observed_and_simulated(diagnosed)
    low, high = np.quantile(responses[:2], [0.002, 0.998], method="nearest")
    width = (high - low) / _BARS
    return _compare_histograms(_rounded_alike(responses, width), low, width, low + width * (np.arange(_BARS) + 0.5))


def _rounded_alike(responses: Floats, width: float) -> Floats:
    """Values recorded to about a bar's width fill the bars unevenly, so the simulated ones must be rounded too."""
    distinct = np.unique(responses[0])
    step = np.diff(distinct).min(initial=np.inf)
    if not width / 4 < step < 2 * width:
        return responses
    steps = (responses - distinct[0]) / step
    return distinct[0] + step * steps.round() if np.allclose(steps[0], steps[0].round(), atol=1e-6) else responses


def simulated_counts(diagnosed: DiagnosedFit) -> Simulation:
    responses = _observed_and_simulated(diagnosed)
    low, high = np.quantile(responses[:2], [0.002, 0.99], method="nearest")
    width = np.ceil((high - low + 1) / _BARS)
    centres = low + width * np.arange((high - low) // width + 1) + (width - 1) / 2
    zeros = responses == 0
    check = _compare_histograms(responses, low, width, centres)
    return replace(check, zeros=float(zeros[0].mean()), zeros_expected=float(zeros[1:].mean()))


def _observed_and_simulated(diagnosed: DiagnosedFit) -> Floats:
    """(1 + SIMULATIONS, n), for a random sample of the rows if they are many."""
    random = diagnosed.random("simulation")
    rows = random.choice(diagnosed.rows, min(diagnosed.rows, MAX_SIMULATED_ROWS), replace=False)
    observed = diagnosed.family.outcome.take(rows)
    simulated = family_of(observed).simulate(
        replace(diagnosed.parameters, eta=diagnosed.eta[:, rows]), random, SIMULATIONS
    )
    return np.array([outcome.y for outcome in (observed, *simulated)])


def _compare_histograms(responses: Floats, low: float, width: float, centres: Floats) -> Simulation:
    """A Monte Carlo test of the χ² distance between each histogram and the mean of all. The end bars hold the tails."""
    bars = np.clip((responses - low) // width, 0, len(centres) - 1).astype(np.intp)
    counts = np.array([np.bincount(row, minlength=len(centres)) for row in bars])
    shares = counts / responses.shape[1]
    mean, expected = shares.mean(axis=0), shares[1:].mean(axis=0)
    distances = ((shares - mean) ** 2 / np.where(mean > 0, mean, 1)).sum(axis=1)
    p, misplaced = float(np.mean(distances >= distances[0])), float(np.abs(shares[0] - expected).sum() / 2)
    return Simulation(
        concern=p < LEVEL,
        serious=p < CAUTION_LEVEL and misplaced >= SERIOUS_MISPLACED,
        panels=[_histogram_panel(centres, counts)] if responses.shape[1] >= MIN_ROWS else [],
        simulations=SIMULATIONS,
        p=p,
        misplaced=misplaced,
    )


def _histogram_panel(centres: Floats, counts: Ints) -> Panel:
    """Bars with too few observed rows are averaged with their neighbours."""
    groups = merged_bins(counts[0])
    members = groups[:, None] == np.arange(groups[-1] + 1)
    averaging = members / members.sum(axis=0)
    x, shares = centres @ averaging, counts @ averaging / counts[0].sum()
    band = np.vstack([x, np.quantile(shares[1:], [0.025, 0.975], axis=0)])
    return Panel("simulated", np.array([x, shares[0]]), np.array([x, shares[1:].mean(axis=0)]), band)


def overdispersion(diagnosed: DiagnosedFit) -> Overdispersion | None:
    """Pearson's χ² over its degrees of freedom and, where the variance is the mean, Dean and Lawless's score test."""
    if (residual_df := diagnosed.rows - 1 - diagnosed.matrix.shape[1]) < 1:
        return None
    y, mean, variance = diagnosed.y, diagnosed.means[0], diagnosed.family.variance(diagnosed.parameters)
    squares = (y - mean) ** 2
    ratio = float(np.sum(diagnosed.pearson_residuals**2) / residual_df)
    _, middle, observed, expected = binned(mean, int(np.clip(diagnosed.rows // 20, 2, 12)), squares, variance)
    test, concern = None, ratio > UNTESTED_DISPERSION
    if diagnosed.family.variance_is_mean:
        z = float(np.sum(squares - y + diagnosed.leverages * mean) / np.sqrt(2 * mean @ mean))
        test = Test(1, z, float(special.ndtr(-z)))
        concern = test.p < LEVEL
    return Overdispersion(
        concern=concern,
        serious=(test.p < CAUTION_LEVEL if test else concern) and ratio >= SERIOUS_DISPERSION,
        panels=[Panel("dispersion", np.array([middle, observed]), np.array([middle, expected]))],
        test=test,
        ratio=ratio,
    )
