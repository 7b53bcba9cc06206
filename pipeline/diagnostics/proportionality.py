"""Whether effects are the same at all times, or at all cut points of an ordinal response."""

from collections.abc import Callable
from dataclasses import replace
from itertools import combinations_with_replacement

import numpy as np

from pipeline.diagnostics.diagnosed_fit import CAUTION_LEVEL, LEVEL, DiagnosedFit, Term
from pipeline.diagnostics.panels import Panel, binned, departure_panel
from pipeline.diagnostics.results import Proportionality
from pipeline.models import special
from pipeline.models.arrays import Floats, Ints
from pipeline.models.cholesky import Cholesky
from pipeline.models.normal import Z_95
from pipeline.models.sampling import Test

GLOBAL = "GLOBAL"
MAX_CUTS = 5
# At this size the hazard ratio between two equal groups changes by about 40% over follow-up.
SERIOUS_FOR_HAZARDS = 0.05
SERIOUS_FOR_ODDS = 0.1
_PERIODS = 8
_NEGLIGIBLE = 1e-9


def proportional_hazards(diagnosed: DiagnosedFit) -> Proportionality | None:
    """Grambsch and Therneau's score test of column × g(time), with g one minus the Kaplan–Meier curve."""
    if not diagnosed.varies:
        return None
    residuals = diagnosed.cox_residuals
    g = _failed_before(diagnosed)
    g -= g.mean()
    plain, mixed, squared = (residuals.information(g**power) for power in range(3))
    covariance = _inverse(plain, np.diag(plain))[0]
    score = g @ residuals.schoenfeld - mixed @ covariance @ residuals.schoenfeld.sum(axis=0)
    variance = squared - mixed @ covariance @ mixed

    def test(term: Term) -> Test | None:
        if (products := term.products) is None:
            columns = term.columns
            return _wald(score[columns], variance[np.ix_(columns, columns)], np.diag(squared)[columns])
        # Only the product changes with time, and not its factors, so their origin matters. R keeps the data's.
        return _wald(score @ products, products.T @ variance @ products, np.diag(products.T @ squared @ products))

    events = len(residuals.rows)
    means = binned(residuals.times, int(np.clip(events // 10, 2, _PERIODS)), *residuals.schoenfeld.T)
    sizes, times, scaled = means[0], means[1], events * means[2:].T @ covariance

    def panel(weights: Floats) -> Panel:
        margin = Z_95 * np.sqrt(weights @ covariance @ weights * events / sizes)
        return departure_panel("hazards", times, scaled @ weights, margin)

    return _by_term(diagnosed, test, panel, covariance, SERIOUS_FOR_HAZARDS, drawn=3)


def _failed_before(diagnosed: DiagnosedFit) -> Floats:
    """(D,): one minus the Kaplan–Meier estimate, over all strata, just before each event."""
    outcome = diagnosed.family.outcome
    pooled = (outcome if outcome.strata is None else replace(outcome, strata=None)).risk_sets
    return (
        1
        - pooled.kaplan_meier(outcome.weighted(outcome.all_rows_once)[0])[
            pooled.exit[diagnosed.cox_residuals.rows // outcome.periods]
        ]
    )


def proportional_odds(diagnosed: DiagnosedFit) -> Proportionality | None:
    """Brant's comparison of binary regressions at several cut points.

    Each is one Newton step from the ordinal fit, so that separation at a cut point cannot stop the test.
    """
    y, levels, cuts = diagnosed.y, diagnosed.family.outcome.levels, _cut_points(diagnosed)
    if not diagnosed.varies or len(cuts) < 2:
        return None
    matrix, width = np.column_stack([np.ones(diagnosed.rows), diagnosed.matrix]), diagnosed.matrix.shape[1]
    risks = special.expit(diagnosed.solution.ancillary[0, cuts - 1, None] + diagnosed.eta[0])

    def gram(lower: int, upper: int) -> Floats:
        return (matrix * (risks[upper] * (1 - risks[lower]))[:, None]).T @ matrix

    breads = [_inverse(block, np.diag(block))[0][1:] for block in (gram(j, j) for j in range(len(cuts)))]
    steps = np.array(
        [bread @ (((y >= cut) - risk) @ matrix) for bread, cut, risk in zip(breads, cuts, risks, strict=True)]
    )
    covariance = np.empty((len(cuts), width, len(cuts), width))
    for lower, upper in combinations_with_replacement(range(len(cuts)), 2):
        covariance[lower, :, upper] = block = breads[lower] @ gram(lower, upper) @ breads[upper].T
        covariance[upper, :, lower] = block.T

    def test(term: Term) -> Test | None:
        columns = term.columns
        differences = np.diff(np.diff(covariance[:, columns][..., columns], axis=0), axis=2)
        variance = differences.reshape(-1, (len(cuts) - 1) * len(columns))
        return _wald(np.diff(steps[:, columns], axis=0).ravel(), variance, np.diag(variance))

    def panel(weights: Floats) -> Panel:
        centring = np.eye(len(cuts)) - 1 / len(cuts)
        margin = Z_95 * np.sqrt(np.diag(centring @ (np.tensordot(weights, covariance, (0, 1)) @ weights) @ centring))
        drawn = departure_panel("odds", cuts.astype(float), centring @ steps @ weights, margin)
        return replace(drawn, ticks=tuple(levels[cut] for cut in cuts))

    check = _by_term(diagnosed, test, panel, covariance.mean(axis=(0, 2)), SERIOUS_FOR_ODDS, drawn=2)
    return check and replace(check, untested_cuts=len(levels) - 1 - len(cuts))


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
    factor = Cholesky(matrix[None], scale[None], _NEGLIGIBLE)
    return factor.inverse()[0], int(np.count_nonzero(factor.pivots))


def _wald(values: Floats, variance: Floats, scale: Floats) -> Test | None:
    inverse, rank = _inverse(variance, scale)
    return Test.of(float(values @ inverse @ values), rank) if rank else None


def _by_term(
    diagnosed: DiagnosedFit,
    test: Callable[[Term], Test | None],
    panel: Callable[[Floats], Panel],
    covariance: Floats,
    serious_size: float,
    drawn: int,
) -> Proportionality | None:
    """Test each term and all together, and draw the terms with the smallest p.

    `panel` takes weights on the slopes, and `covariance` is the slopes'.
    """
    everything = Term(np.arange(diagnosed.matrix.shape[1]), {None: diagnosed.solution.slopes[0, 0]}, None, False)
    if not (overall := test(everything)):
        return None
    tests = {name: result for name, term in diagnosed.terms.items() if (result := test(term))}
    ranked = sorted(tests, key=lambda name: (tests[name].p, -tests[name].statistic))

    def varies_seriously(name: str) -> bool:
        # Bonferroni's correction, except for an exposure, whose effect is the study's question.
        term = diagnosed.terms[name]
        if tests[name].p * (1 if term.is_exposure else len(tests)) >= CAUTION_LEVEL:
            return False
        return diagnosed.effect_size(tests[name]) * _imbalance(diagnosed.matrix[:, term.columns]) >= serious_size

    varying, size = list(filter(varies_seriously, ranked)), diagnosed.effect_size(overall)
    panels = [
        replace(_clearest_part(diagnosed, diagnosed.terms[name], panel, covariance), term=name)
        for name in ranked[:drawn]
    ]
    return Proportionality(
        concern=overall.p < LEVEL,
        serious=bool(varying) or (overall.p < CAUTION_LEVEL and size >= serious_size),
        panels=panels or [panel(_contrast(diagnosed, everything, everything.parts[None], covariance))],
        test=overall,
        size=size,
        worst=ranked[0] if ranked else None,
        varying=varying,
        terms=tests,
    )


def tests_by_term(check: Proportionality) -> dict[str, Test]:
    """With the test of all terms under `GLOBAL`. A predictor of that name goes in backticks, as in an expression."""
    return {f"`{term}`" if term == GLOBAL else term: test for term, test in check.terms.items()} | {GLOBAL: check.test}


def _is_indicator(values: Floats) -> bool:
    from_an_end = np.minimum(values - values.min(), values.max() - values)
    return bool((from_an_end <= _NEGLIGIBLE * np.ptp(values)).all())


def _imbalance(columns: Floats) -> float:
    """For two groups, 1 / √(4p(1 − p)), so that a rare group's effect counts as if the groups were equal. Else 1."""
    values = columns[:, 0]
    return float(np.ptp(values) / (2 * values.std())) if columns.shape[1] == 1 and _is_indicator(values) else 1.0


def _clearest_part(diagnosed: DiagnosedFit, term: Term, panel: Callable[[Floats], Panel], covariance: Floats) -> Panel:
    """Of the term's levels, or of a number's linear trend and curvature, that which departs furthest from its band.

    Each has a direction that does not depend on the fit, so a spline's plot has the sign that a linear term's would.
    """
    parts = dict(term.parts)
    if term.curves:
        # The second column is convex in the first, and what is left of it is high at both ends.
        linear, curved = diagnosed.matrix[:, term.columns[:2]].T
        parts["curvature"] = np.pad([-(linear @ curved) / (linear @ linear), 1], (0, len(term.columns) - 2))

    def departure(candidate: Panel) -> float:
        assert candidate.band is not None
        return float(np.sum((candidate.points[1] / np.maximum(candidate.band[2], 1e-150)) ** 2))

    candidates = (
        replace(panel(_contrast(diagnosed, term, along, covariance)), part=part) for part, along in parts.items()
    )
    return max(candidates, key=departure)


def _contrast(diagnosed: DiagnosedFit, term: Term, along: Floats, covariance: Floats) -> Floats:
    """(p,) weights on the slopes that give the effect of a combination of a term's columns, as if it had no other.

    The effect is per SD or, for an indicator, against the other rows.
    """
    values = diagnosed.matrix[:, term.columns] @ along
    step = np.ptp(values) if _is_indicator(values) else values.std()
    block = covariance[np.ix_(term.columns, term.columns)]
    information = _inverse(block, np.diag(block))[0] @ along
    weights = np.zeros(diagnosed.matrix.shape[1])
    weights[term.columns] = step * information / (along @ information or np.inf)
    return weights
