"""Whether effects are the same at all times, or at all cut points of an ordinal response."""

from collections.abc import Callable
from itertools import combinations_with_replacement

import numpy as np

from pipeline.diagnostics.diagnosed_fit import LEVEL, DiagnosedFit, binned, level_line
from pipeline.diagnostics.results import Panel, PanelKind, Proportionality
from pipeline.models import special
from pipeline.models.arrays import Floats, Ints
from pipeline.models.information import masked_inverse, pivots
from pipeline.models.sampling import Test

GLOBAL = "GLOBAL"
MAX_CUTS = 5
_PERIODS = 8
_NEGLIGIBLE = 1e-9


def proportional_hazards(diagnosed: DiagnosedFit) -> Proportionality | None:
    """Grambsch and Therneau's score test of column × g(time), with g one minus the Kaplan–Meier curve."""
    if not diagnosed.varies:
        return None
    events = diagnosed.events
    g = _failed_before(diagnosed)
    g -= g.mean()
    plain, mixed, squared = (events.information(g**power) for power in range(3))
    covariance = _inverse(plain, np.diag(plain))[0]
    score = g @ events.schoenfeld - mixed @ covariance @ events.schoenfeld.sum(axis=0)
    variance = squared - mixed @ covariance @ mixed

    def test(term: str, columns: Ints) -> Test | None:
        if term not in diagnosed.products:
            return _wald(score[columns], variance[np.ix_(columns, columns)], np.diag(squared)[columns])
        # Only the product changes with time, and not its factors, so their origin matters. R's is the data's own.
        along = diagnosed.products[term]
        return _wald(score @ along, along.T @ variance @ along, np.diag(along.T @ squared @ along))

    def panel(term: str | None, weights: Floats) -> Panel:
        count = len(events.rows)
        scaled = count * events.schoenfeld @ (covariance @ weights)
        sizes, times, effect = binned(events.times, int(np.clip(count // 10, 2, _PERIODS)), scaled)
        margin = 1.96 * np.sqrt(weights @ covariance @ weights * count / sizes)
        return _effect_panel("hazards", term, times, effect, margin)

    return _by_term(diagnosed, test, panel, drawn=3)


def _failed_before(diagnosed: DiagnosedFit) -> Floats:
    """(D,): one minus the Kaplan–Meier estimate, over all strata, just before each event."""
    time = diagnosed.family.outcome.time
    assert time is not None
    times, places, deaths = np.unique(diagnosed.events.times, return_inverse=True, return_counts=True)
    at_risk = len(time) - np.searchsorted(np.sort(time), times)
    return 1 - np.append(1, np.cumprod(1 - deaths / at_risk))[places]


def proportional_odds(diagnosed: DiagnosedFit) -> Proportionality | None:
    """Brant's comparison of binary regressions at several cut points.

    Each is one Newton step from the ordinal fit, so that separation at a cut point cannot stop the test.
    """
    y, cuts = diagnosed.family.outcome.y, _cut_points(diagnosed)
    if not diagnosed.varies or len(cuts) < 2:
        return None
    matrix, width = np.column_stack([np.ones(diagnosed.rows), diagnosed.matrix]), diagnosed.matrix.shape[1]
    risks = special.expit(diagnosed.solution.ancillary[0, cuts - 1, None] + diagnosed.eta[0])

    def gram(lower: int, upper: int) -> Floats:
        return (matrix * (risks[upper] * (1 - risks[lower]))[:, None]).T @ matrix

    breads = [_inverse(ancillary, np.diag(ancillary))[0][1:] for ancillary in (gram(j, j) for j in range(len(cuts)))]
    steps = np.array(
        [bread @ (((y >= cut) - risk) @ matrix) for bread, cut, risk in zip(breads, cuts, risks, strict=True)]
    )
    covariance = np.empty((len(cuts), width, len(cuts), width))
    for lower, upper in combinations_with_replacement(range(len(cuts)), 2):
        covariance[lower, :, upper] = block = breads[lower] @ gram(lower, upper) @ breads[upper].T
        covariance[upper, :, lower] = block.T

    def test(_term: str, columns: Ints) -> Test | None:
        differences = np.diff(np.diff(covariance[:, columns][..., columns], axis=0), axis=2)
        variance = differences.reshape(-1, (len(cuts) - 1) * len(columns))
        return _wald(np.diff(steps[:, columns], axis=0).ravel(), variance, np.diag(variance))

    def panel(term: str | None, weights: Floats) -> Panel:
        centring = np.eye(len(cuts)) - 1 / len(cuts)
        margin = 1.96 * np.sqrt(np.diag(centring @ (np.tensordot(weights, covariance, (0, 1)) @ weights) @ centring))
        return _effect_panel("odds", term, cuts.astype(float), centring @ steps @ weights, margin)

    return _by_term(diagnosed, test, panel, drawn=2)


def _cut_points(diagnosed: DiagnosedFit) -> Ints:
    """The levels that begin the upper part: all but the first, or a few that split the rows evenly."""
    y, levels = diagnosed.family.outcome.y, len(diagnosed.family.outcome.levels)
    if levels <= MAX_CUTS + 1:
        return np.arange(1, levels)
    below = np.cumsum(np.bincount(y.astype(np.intp)))[:-1] / len(y)
    wanted = np.arange(1, MAX_CUTS + 1) / (MAX_CUTS + 1)
    # Where one level holds most rows, the other cut points split the rest.
    ends = [np.abs(below - share).argmin() for share in wanted]
    return 1 + np.unique(ends if len(set(ends)) > 1 else np.quantile(np.arange(levels - 1), wanted).astype(np.intp))


def _inverse(matrix: Floats, scale: Floats) -> tuple[Floats, int]:
    """Over the rows and columns that add information, and their number."""
    used = pivots(matrix[None], scale[None], _NEGLIGIBLE) > 0
    return masked_inverse(matrix[None], used)[0], int(used.sum())


def _wald(values: Floats, variance: Floats, scale: Floats) -> Test | None:
    inverse, rank = _inverse(variance, scale)
    return Test.of(float(values @ inverse @ values), rank) if rank else None


def _by_term(
    diagnosed: DiagnosedFit,
    test: Callable[[str, Ints], Test | None],
    panel: Callable[[str | None, Floats], Panel],
    drawn: int,
) -> Proportionality | None:
    """Test each term and all together, and draw the terms that fare worst."""
    everything = np.arange(diagnosed.matrix.shape[1])
    if not (overall := test(GLOBAL, everything)):
        return None
    tests = {term: found for term, columns in diagnosed.terms.items() if (found := test(term, columns))}
    worst = sorted(tests, key=lambda term: (tests[term].p, -tests[term].statistic))[:drawn]
    panels = [panel(term, _per_sd(diagnosed, diagnosed.terms[term])) for term in worst]
    return Proportionality(
        concern=overall.p < LEVEL,
        test=overall,
        panels=panels or [panel(None, _per_sd(diagnosed, everything))],
        worst=worst[0] if worst else None,
        terms=tests,
    )


def tests_by_term(check: Proportionality) -> dict[str, Test]:
    """With the test of all terms under `GLOBAL`. A predictor of that name goes in backticks, as in an expression."""
    return {f"`{term}`" if term == GLOBAL else term: test for term, test in check.terms.items()} | {GLOBAL: check.test}


def _per_sd(diagnosed: DiagnosedFit, columns: Ints) -> Floats:
    """Weights on the slopes that give the effect of one SD of a column, or of several columns' fitted sum."""
    direction = diagnosed.solution.slopes[0, 0, columns] if len(columns) > 1 else np.ones(1)
    part = diagnosed.matrix[:, columns] @ direction
    weights = np.zeros(diagnosed.matrix.shape[1])
    weights[columns] = part @ diagnosed.matrix[:, columns] / diagnosed.rows / (part.std() or 1)
    return weights


def _effect_panel(kind: PanelKind, term: str | None, x: Floats, departure: Floats, margin: Floats) -> Panel:
    return Panel(kind, np.array([x, departure]), level_line(x, 0), np.array([x, -margin, margin]), about=term)
