"""Type II tests of terms, and chunk tests of predictors."""

from dataclasses import dataclass

import numpy as np

from pipeline.design.matrix import Design
from pipeline.design.terms import contains
from pipeline.models.arrays import Bools
from pipeline.models.families.firth import Firth
from pipeline.models.information import pivots
from pipeline.models.sample import blocks
from pipeline.procedure.fits import Fit
from pipeline.procedure.inference import Inference
from pipeline.procedure.likelihood import solve
from pipeline.procedure.regression import Regression
from pipeline.procedure.sampling import Sampling, Test
from pipeline.procedure.uncertainty import submodel_sampling

_SINGULAR = 1e-11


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
    asked = hypotheses(fit.design)
    if regression.clusters is not None or len(regression.frames) > 1:
        kind, answers = "Wald", _wald(regression, fit, inference.sampling, list(asked.values()))
    else:
        kind = "F" if regression.family.estimates_dispersion else "likelihood ratio"
        kind = f"penalised {kind}" if isinstance(regression.family, Firth) else kind
        answers = _by_refitting(regression, fit, inference.sampling.df, list(asked.values()))
    tests = Tests(kind, {}, {})
    for (part, name), test in zip(asked, answers, strict=True):
        if test and part == "term":
            tests.tests[name] = test
        elif test:
            tests.chunks.setdefault(name, {})[part] = test
    return tests


def _by_refitting(regression: Regression, fit: Fit, df: float, asked: list[Hypothesis]) -> list[Test | None]:
    pairs = [mask for one in asked for mask in (one.within, one.within & ~one.tested)]
    masks, places = np.unique(np.reshape(pairs, (len(pairs), len(fit.design.columns))), axis=0, return_inverse=True)
    counts = np.ones((1, len(regression.family.outcome)))
    deviances, ranks = np.empty(len(masks)), np.empty(len(masks), int)
    for block in blocks(len(masks), max(counts.size, fit.estimated.size**2 // 8)):
        ((_, solution),) = solve(regression, counts, masks[block], (fit.own[None], fit.slopes[None]))
        deviances[block] = np.where(solution.converged, solution.deviance, np.nan)
        ranks[block] = solution.free.sum(axis=1)
    dispersion = np.maximum(fit.deviance, 1e-300) / df if np.isfinite(df) else 1
    return [
        Test.of(float((deviances[small] - deviances[big]) / dispersion), int(ranks[big] - ranks[small]), df)
        if ranks[big] > ranks[small]
        else None
        for big, small in places.reshape(-1, 2)
    ]


def _wald(regression: Regression, fit: Fit, full: Sampling, asked: list[Hypothesis]) -> list[Test | None]:
    answers = []
    samplings = {np.ones_like(fit.kept_columns).tobytes(): full}
    for one in asked:
        if (key := one.within.tobytes()) not in samplings:
            samplings[key] = submodel_sampling(regression, one.within, (fit.own[None], fit.slopes[None]))
        sampling, owned = samplings[key], len(regression.family.tracked)
        estimated = np.diag(sampling.within)[owned:] > 0
        which = owned + np.flatnonzero(regression.slope_mask(one.tested) & estimated)
        block = sampling.within[np.ix_(which, which)]
        # A sandwich from too few clusters is singular, and can test nothing.
        testable = len(which) and pivots(block[None], np.diag(block)[None], _SINGULAR).all()
        answers.append(sampling.test(which) if testable else None)
    return answers
