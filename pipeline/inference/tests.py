"""The overall test of a model, type II tests of its terms, and chunk tests of its predictors."""

from collections.abc import Collection

import numpy as np

from pipeline.design.matrix import Design
from pipeline.design.terms import contains
from pipeline.errors import EstimationError, Place
from pipeline.frozen import frozen
from pipeline.inference.infer import Inference
from pipeline.models.arrays import Bools, Floats
from pipeline.models.sample import blocks
from pipeline.models.sampling import Sampling, Test
from pipeline.models.submodels import Submodels
from pipeline.procedure.fits import Fit
from pipeline.procedure.likelihood import solve
from pipeline.procedure.regression import Regression
from pipeline.procedure.uncertainty import pooled_sampling, refitted_covariances

_SAME_DEVIANCE = 1e-4
# With fewer, Hessians are cheap, and differ more between submodels.
_MANY_ROWS = 2_000
_ALL_SLOPES = ("model", "")


@frozen
class Hypothesis:
    """The null hypothesis that, in the model on the (p,) columns `within`, the `tested` ones have no effect."""

    within: Bools
    tested: Bools


@frozen
class Tests:
    test_kind: str
    overall_test: Test | None
    """That all slopes are zero. None without slopes, or where robust errors cannot test so many."""
    residual_sum_of_squares: float | None
    """Where the tests have sums of squares. Its degrees of freedom are their `denominator_df`."""
    tests: dict[str, Test]
    """Type II tests, by term."""
    chunks: dict[str, dict[str, Test]]
    """By predictor: the `overall` test of every column that involves it, that of its `nonlinear` ones, and
    that its effect is the same in all its `periods`."""
    untested: list[str] | None = None
    """The terms whose robust tests, or any of their chunks', the clusters or rows cannot support."""


def hypotheses(design: Design) -> dict[tuple[str, str], Hypothesis]:
    """By the kind of test, and its term or predictor."""
    by_test = {}
    for number, term in enumerate(design.terms):
        containing = np.array([contains(other, term) for other in design.terms])[design.column_terms]
        by_test["term", design.term_names[number]] = Hypothesis(~containing, design.column_terms == number)
    everything = np.ones(len(design.columns), bool)
    for name in design.encodings:
        by_test["overall", name] = Hypothesis(everything, design.involving(name))
        if (nonlinear := design.involving(name, nonlinear=True)).any():
            by_test["nonlinear", name] = Hypothesis(everything, nonlinear)
        if (later := design.involving(name) & ~design.active[0]).any():
            by_test["periods", name] = Hypothesis(everything, later)
    if everything.size:
        by_test[_ALL_SLOPES] = Hypothesis(everything, everything)
    return by_test


def run_tests(
    regression: Regression, fit: Fit, inference: Inference, place: Place, *, only: Collection[str] | None = None
) -> Tests | None:
    """None without classical errors. `place` is the model's, for an error. `only` limits the tests to some terms."""
    if inference.sampling is None:
        return None
    by_test = hypotheses(fit.design)
    if only is not None:
        by_test = {("term", name): by_test["term", name] for name in fit.design.term_names if name in only}
    kind, results = hypothesis_tests(regression, fit, inference, list(by_test.values()), place)
    named = dict(zip(by_test, results, strict=True))
    overall = named.pop(_ALL_SLOPES, None)
    estimated = fit.estimated.reshape(fit.slopes.shape).any(axis=0)
    lacking = [key[1] for key, test in named.items() if not test and (by_test[key].tested & estimated).any()]
    untested = list(dict.fromkeys(lacking)) if lacking and regression.robust else None
    residual = fit.deviance if overall and overall.sum_of_squares is not None else None
    tests = Tests(kind, overall, residual, {}, {}, untested)
    for (part, name), test in named.items():
        if test and part == "term":
            tests.tests[name] = test
        elif test:
            tests.chunks.setdefault(name, {})[part] = test
    return tests


def hypothesis_tests(
    regression: Regression, fit: Fit, inference: Inference, nulls: list[Hypothesis], place: Place
) -> tuple[str, list[Test | None]]:
    """The name of the kind of test, and each one's result. The fit must have a sampling distribution."""
    assert inference.sampling
    if regression.needs_wald_tests:
        kind, results = "Wald", _wald(regression, fit, inference.sampling, nulls)
    else:
        kind = regression.family.test_name
        results, least_deviance = _by_refitting(regression, fit, inference.sampling, nulls)
        if inference.profile and least_deviance < fit.deviance - _SAME_DEVIANCE:
            cause = (
                "Its penalised likelihood has several maxima: a submodel fits better than the estimates that were "
                "found, so their intervals and tests would be wrong."
            )
            raise EstimationError.at(place, cause, "Use fewer parameters, or `penalty: {method: ridge}`.")
    if inference.profile:
        kind = "penalised likelihood ratio"
        # A single column's test is read off the profile that gave its interval, so that the two always agree.
        for index, null in enumerate(nulls):
            if null.within.all() and null.tested.sum() == 1 and not fit.aliased.any():
                results[index] = inference.profile.test(np.append(0.0, null.tested))
    return kind, results


def _by_refitting(
    regression: Regression, fit: Fit, sampling: Sampling, nulls: list[Hypothesis]
) -> tuple[list[Test | None], float]:
    """The tests, and the least deviance of the model and its submodels."""
    family, counts = regression.family, regression.family.outcome.all_rows_once
    everything, estimated = np.ones(len(fit.design.columns), bool), int(fit.estimated.sum())
    pairs = [everything, *(mask for null in nulls for mask in (null.within, null.within & ~null.tested))]
    masks, indices = np.unique(pairs, axis=0, return_inverse=True)
    # The masks are sorted, so the last is the model itself.
    deviances, ranks = np.full(len(masks), fit.deviance), np.full(len(masks), estimated)
    ancillary, slopes, distances = _projected(regression, fit, sampling, masks[:-1])
    # Submodels equally far from the model need about as many iterations, so they share a block.
    order = np.argsort(distances, kind="stable")
    deviances[order] = _on_full_hessian(regression, fit, masks[order], ancillary[order], slopes[order])
    ranks[order] = family.equations * masks[order].sum(axis=1)
    order = order[np.isnan(deviances[order])]
    for part in blocks(len(order), max(6 * counts.size, fit.estimated.size**2 // 8)):
        block = order[part]
        ((_, solution),) = solve(regression, counts, masks[block], (ancillary[block], slopes[block]))
        deviances[block] = np.where(solution.converged, solution.deviance, np.nan)
        ranks[block] = solution.free.sum(axis=1)
        # Beside an extreme value the projected start can be far out. A submodel of a finite fit has a maximum too.
        if len(failed := block[~solution.converged]):
            ((_, solution),) = solve(regression, counts, masks[failed], (None, np.zeros_like(slopes[failed])))
            deviances[failed] = np.where(solution.converged, solution.deviance, np.nan)
            ranks[failed] = solution.free.sum(axis=1)
    larger, smaller = indices.ravel()[1:].reshape(-1, 2).T
    changes = zip(
        (deviances[smaller] - deviances[larger]).tolist(), (ranks[larger] - ranks[smaller]).tolist(), strict=True
    )
    results = [family.deviance_test(fall, df, fit.deviance, estimated) if df > 0 else None for fall, df in changes]
    return results, float(np.nanmin(deviances))


def _on_full_hessian(regression: Regression, fit: Fit, masks: Bools, ancillary: Floats, slopes: Floats) -> Floats:
    """The deviances of the submodels that need no Hessian of their own, and NaN for the rest."""
    family, deviances = regression.family, np.full(len(masks), np.nan)
    rows = len(family.outcome) * family.outcome.periods * family.equations
    is_bounded = 0 < family.curvature_rate < np.inf and fit.estimated.all()
    if not is_bounded or rows < _MANY_ROWS or fit.estimated.size <= len(fit.ancillary):
        return deviances
    (basis,) = regression.submodel_bases
    submodels = Submodels(family, basis.columns, fit.ancillary[None], basis.from_design(fit.slopes[None]))
    slopes, free = basis.from_design(slopes * masks[:, None]), regression.slope_mask(masks)
    # Reading the matrix takes longer than multiplying it, so these blocks are larger than the processor's cache.
    for block in blocks(len(masks), max(rows // 10, fit.estimated.size**2 // 8)):
        deviances[block] = submodels.deviances(ancillary[block], slopes[block], free[block])
    return deviances


def _projected(regression: Regression, fit: Fit, sampling: Sampling, masks: Bools) -> tuple[Floats, Floats, Floats]:
    """Each submodel's ancillary parameters, slopes and rise in deviance, if the likelihood were quadratic."""
    ancillary_count, covariance = len(regression.family.tracked), sampling.covariances[0]
    estimates, distances = np.repeat(sampling.estimates, len(masks), axis=0), np.zeros(len(masks))
    for index, (row, mask) in enumerate(zip(estimates, masks, strict=True)):
        dropped = ancillary_count + np.flatnonzero(regression.slope_mask(~mask))
        multipliers = np.linalg.lstsq(covariance[np.ix_(dropped, dropped)], row[dropped])[0]
        distances[index] = multipliers @ row[dropped]
        row -= covariance[:, dropped] @ multipliers
    # Moving an ordinal model's intercepts could put them out of order.
    ancillary = (
        estimates[:, :ancillary_count]
        if len(fit.ancillary) == regression.family.equations
        else np.tile(fit.ancillary, (len(masks), 1))
    )
    return ancillary, estimates[:, ancillary_count:].reshape(len(masks), *fit.slopes.shape), distances


def _wald(regression: Regression, fit: Fit, full: Sampling, nulls: list[Hypothesis]) -> list[Test | None]:
    results = []
    samplings = {np.ones_like(fit.kept_columns).tobytes(): full}
    for null in nulls:
        if (key := null.within.tobytes()) not in samplings:
            samplings[key] = _submodel_sampling(regression, fit, null.within)
        sampling, ancillary_count = samplings[key], len(regression.family.tracked)
        estimated = np.diag(sampling.within)[ancillary_count:] > 0
        which = ancillary_count + np.flatnonzero(regression.slope_mask(null.tested) & estimated)
        results.append(sampling.test(which) if len(which) else None)
    return results


def _submodel_sampling(regression: Regression, fit: Fit, columns: Bools) -> Sampling:
    covariances = refitted_covariances(regression, columns, fit.start)
    if not all(covariance.solution.converged[0] for covariance in covariances):
        covariances = refitted_covariances(regression, columns, None)
    return pooled_sampling(covariances)
