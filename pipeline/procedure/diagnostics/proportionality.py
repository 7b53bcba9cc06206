"""Whether effects are the same at all times, or at all cut points of an ordinal response."""

from collections.abc import Callable
from itertools import combinations_with_replacement

import numpy as np

from pipeline.models import special
from pipeline.models.arrays import Floats, Ints
from pipeline.models.information import masked_inverse, pivots
from pipeline.procedure.diagnostics.subject import Check, Panel, Subject, binned, level_line
from pipeline.procedure.sampling import Test

GLOBAL = "GLOBAL"
MAX_CUTS = 5
_PERIODS = 8
_NEGLIGIBLE = 1e-9


def proportional_hazards(subject: Subject) -> Check | None:
    """Grambsch and Therneau's score test of column × g(time), with g one minus the Kaplan–Meier curve."""
    if not subject.varies:
        return None
    events = subject.events
    g = _failed_before(subject)
    g -= g.mean()
    plain, mixed, squared = (events.information(g**power) for power in range(3))
    covariance = _inverse(plain, np.diag(plain))[0]
    score = g @ events.schoenfeld - mixed @ covariance @ events.schoenfeld.sum(axis=0)
    variance = squared - mixed @ covariance @ mixed

    def test(term: str, columns: Ints) -> Test | None:
        if term not in subject.products:
            return _wald(score[columns], variance[np.ix_(columns, columns)], np.diag(squared)[columns])
        # Only the product changes with time, and not its factors, so their origin matters. R's is the data's own.
        along = subject.products[term]
        return _wald(score @ along, along.T @ variance @ along, np.diag(along.T @ squared @ along))

    def panel(term: str | None, weights: Floats) -> Panel:
        count = len(events.rows)
        scaled = count * events.schoenfeld @ (covariance @ weights)
        sizes, times, effect = binned(events.times, int(np.clip(count // 10, 2, _PERIODS)), scaled)
        margin = 1.96 * np.sqrt(weights @ covariance @ weights * count / sizes)
        return _effect_panel("hazards", term, times, effect, margin)

    return _by_term(subject, test, panel, drawn=3)


def _failed_before(subject: Subject) -> Floats:
    """(D,): one minus the Kaplan–Meier estimate, over all strata, just before each event."""
    time = subject.family.outcome.time
    assert time is not None
    times, places, deaths = np.unique(subject.events.times, return_inverse=True, return_counts=True)
    at_risk = len(time) - np.searchsorted(np.sort(time), times)
    return 1 - np.append(1, np.cumprod(1 - deaths / at_risk))[places]


def proportional_odds(subject: Subject) -> Check | None:
    """Brant's comparison of binary regressions at several cut points.

    Each is one Newton step from the ordinal fit, so that separation at a cut point cannot stop the test.
    """
    y, cuts = subject.family.outcome.y, _cut_points(subject)
    if not subject.varies or len(cuts) < 2:
        return None
    matrix, width = np.column_stack([np.ones(subject.rows), subject.matrix]), subject.matrix.shape[1]
    risks = special.expit(subject.solution.own[0, cuts - 1, None] + subject.eta[0])

    def gram(lower: int, upper: int) -> Floats:
        return (matrix * (risks[upper] * (1 - risks[lower]))[:, None]).T @ matrix

    breads = [_inverse(own, np.diag(own))[0][1:] for own in (gram(j, j) for j in range(len(cuts)))]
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

    return _by_term(subject, test, panel, drawn=2)


def _cut_points(subject: Subject) -> Ints:
    """The levels that begin the upper part: all but the first, or a few that split the rows evenly."""
    y, levels = subject.family.outcome.y, len(subject.family.outcome.levels)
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
    subject: Subject, test: Callable[[str, Ints], Test | None], panel: Callable[[str | None, Floats], Panel], drawn: int
) -> Check | None:
    """Test each term and all together, and draw the terms that fare worst."""
    everything = np.arange(subject.matrix.shape[1])
    if not (overall := test(GLOBAL, everything)):
        return None
    tests = {term: found for term, columns in subject.terms.items() if (found := test(term, columns))}
    worst = sorted(tests, key=lambda term: (tests[term].p, -tests[term].statistic))[:drawn]
    panels = [panel(term, _per_sd(subject, subject.terms[term])) for term in worst]
    return Check.tested(
        overall,
        panels or [panel(None, _per_sd(subject, everything))],
        worst=worst[0] if worst else None,
        terms=tests | {GLOBAL: overall},
    )


def _per_sd(subject: Subject, columns: Ints) -> Floats:
    """Weights on the slopes that give the effect of one SD of a column, or of several columns' fitted sum."""
    direction = subject.solution.slopes[0, 0, columns] if len(columns) > 1 else np.ones(1)
    part = subject.matrix[:, columns] @ direction
    weights = np.zeros(subject.matrix.shape[1])
    weights[columns] = part @ subject.matrix[:, columns] / subject.rows / (part.std() or 1)
    return weights


def _effect_panel(kind: str, term: str | None, x: Floats, departure: Floats, margin: Floats) -> Panel:
    return Panel(kind, np.array([x, departure]), level_line(x, 0), np.array([x, -margin, margin]), about=term)
