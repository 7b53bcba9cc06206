"""Type II tests of terms, and chunk tests of predictors."""

from dataclasses import dataclass

import numpy as np

from pipeline.design.matrix import Design
from pipeline.design.terms import contains
from pipeline.inference.infer import Inference
from pipeline.models.arrays import Bools, Floats
from pipeline.models.sample import blocks
from pipeline.models.sampling import Sampling, Test
from pipeline.procedure.fits import Fit
from pipeline.procedure.likelihood import solve
from pipeline.procedure.regression import Regression
from pipeline.procedure.term_tests import wald_test
from pipeline.procedure.uncertainty import submodel_sampling


@dataclass(frozen=True)
class Hypothesis:
    """That, in the model on the (p,) columns `within`, the `tested` ones add nothing."""

    within: Bools
    tested: Bools


@dataclass(frozen=True)
class Tests:
    test_kind: str
    tests: dict[str, Test]
    chunks: dict[str, dict[str, Test]]
    several_maxima: bool | None = None
    """True if the refits show that Firth's penalised likelihood has a higher maximum than the one found."""


def hypotheses(design: Design) -> dict[tuple[str, str], Hypothesis]:
    found = {}
    for number, term in enumerate(design.terms):
        above = np.array([contains(other, term) for other in design.terms])[design.column_terms]
        found["term", design.term_names[number]] = Hypothesis(~above, design.column_terms == number)
    everything = np.ones(len(design.columns), bool)
    for name in design.encodings:
        found["overall", name] = Hypothesis(everything, design.involving(name))
        if (curved := design.involving(name, nonlinear=True)).any():
            found["nonlinear", name] = Hypothesis(everything, curved)
    return found


def run_tests(regression: Regression, fit: Fit, inference: Inference) -> Tests | None:
    if inference.sampling is None:
        return None
    asked, better = hypotheses(fit.design), False
    if regression.needs_wald_tests:
        kind, answers = "Wald", _wald(regression, fit, inference.sampling, list(asked.values()))
    else:
        kind = regression.family.test_name
        answers, better = _by_refitting(regression, fit, inference.sampling, list(asked.values()))
    if inference.profile:
        kind = "penalised likelihood ratio"
        # A single column's test is read off the profile that gave its interval, so that the two always agree.
        for index, one in enumerate(asked.values()):
            if one.within.all() and one.tested.sum() == 1 and not fit.aliased.any():
                answers[index] = inference.profile.test(np.append(0.0, one.tested))
    tests = Tests(kind, {}, {}, True if better and inference.profile else None)
    for (part, name), test in zip(asked, answers, strict=True):
        if test and part == "term":
            tests.tests[name] = test
        elif test:
            tests.chunks.setdefault(name, {})[part] = test
    return tests


def _by_refitting(
    regression: Regression, fit: Fit, sampling: Sampling, asked: list[Hypothesis]
) -> tuple[list[Test | None], bool]:
    """The tests, and whether some submodel beat the model, which shows that its maximum is only a local one."""
    everything = np.ones(len(fit.design.columns), bool)
    pairs = [everything, *(mask for one in asked for mask in (one.within, one.within & ~one.tested))]
    masks, places = np.unique(pairs, axis=0, return_inverse=True)
    family, counts = regression.family, regression.family.outcome.all_rows_once
    # The masks are sorted, so the last is the model itself.
    deviances, ranks = np.full(len(masks), fit.deviance), np.full(len(masks), fit.estimated.sum())
    ancillary, slopes, distances = _projected(regression, fit, sampling, masks[:-1])
    # Submodels that lie as far from the model take as many steps, so they go together, in small blocks.
    order = np.argsort(distances, kind="stable")
    for part in blocks(len(order), max(6 * counts.size, fit.estimated.size**2 // 8)):
        block = order[part]
        ((_, solution),) = solve(regression, counts, masks[block], (ancillary[block], slopes[block]))
        deviances[block] = np.where(solution.converged, solution.deviance, np.nan)
        ranks[block] = solution.free.sum(axis=1)
    answers = [
        family.deviance_test(
            float(deviances[small] - deviances[big]), int(ranks[big] - ranks[small]), fit.deviance, ranks[-1]
        )
        if ranks[big] > ranks[small]
        else None
        for big, small in places.ravel()[1:].reshape(-1, 2)
    ]
    return answers, bool((deviances < fit.deviance - 1e-4).any())


def _projected(regression: Regression, fit: Fit, sampling: Sampling, masks: Bools) -> tuple[Floats, Floats, Floats]:
    """Each submodel's ancillary parameters, slopes and rise in deviance, if the likelihood were quadratic."""
    ancillary_count, covariance = len(regression.family.tracked), sampling.covariances[0]
    estimates, distances = np.repeat(sampling.estimates, len(masks), axis=0), np.zeros(len(masks))
    for index, (row, mask) in enumerate(zip(estimates, masks, strict=True)):
        dropped = ancillary_count + np.flatnonzero(regression.slope_mask(~mask))
        pull = np.linalg.lstsq(covariance[np.ix_(dropped, dropped)], row[dropped])[0]
        distances[index] = pull @ row[dropped]
        row -= covariance[:, dropped] @ pull
    # Moving an ordinal model's intercepts could put them out of order.
    ancillary = (
        estimates[:, :ancillary_count]
        if len(fit.ancillary) == regression.family.equations
        else np.tile(fit.ancillary, (len(masks), 1))
    )
    return ancillary, estimates[:, ancillary_count:].reshape(len(masks), *fit.slopes.shape), distances


def _wald(regression: Regression, fit: Fit, full: Sampling, asked: list[Hypothesis]) -> list[Test | None]:
    answers = []
    samplings = {np.ones_like(fit.kept_columns).tobytes(): full}
    for one in asked:
        if (key := one.within.tobytes()) not in samplings:
            samplings[key] = submodel_sampling(regression, one.within, (fit.ancillary[None], fit.slopes[None]))
        sampling, ancillary_count = samplings[key], len(regression.family.tracked)
        estimated = np.diag(sampling.within)[ancillary_count:] > 0
        which = ancillary_count + np.flatnonzero(regression.slope_mask(one.tested) & estimated)
        answers.append(wald_test(sampling, which) if len(which) else None)
    return answers
