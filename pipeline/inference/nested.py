"""Tests of one prespecified model against another that contains it."""

import numpy as np

from pipeline.design.periods import recut
from pipeline.frozen import frozen
from pipeline.models.arrays import Floats
from pipeline.models.cholesky import masked_inverse
from pipeline.models.sampling import Sampling, Test
from pipeline.procedure.fits import Fit
from pipeline.procedure.regression import Regression
from pipeline.spec.response_types import MIXED

# A column lies in a model's span once that leaves less than this share of its norm.
_SPANNED = 1e-6
_NO_GAIN = 1e-7


@frozen
class Candidate:
    regression: Regression
    fit: Fit
    sampling: Sampling


def nested_test(small: Candidate, large: Candidate) -> tuple[str, Test] | None:
    """The kind of test, and the test. None unless the larger model's columns span the smaller's, and more,
    and the two are of one family.

    It is the span that counts, so a line is nested in a spline, and a spline is not in one with other knots.
    """
    if len({each.regression.family.outcome.family.removeprefix(MIXED) for each in (small, large)}) > 1:
        return None
    df = int(large.fit.estimated.sum() - small.fit.estimated.sum())
    inner, outer = (each.regression.family.outcome.random for each in (small, large))
    if df < 0 or outer[: len(inner)] != inner or len(outer) > len(inner) + 1 or (not df and inner == outer):
        return None
    if (embedding := _embedding(small, large)) is None:
        return None
    if outer and len(small.regression.frames) == len(large.regression.frames) == 1:
        return _mixed(small, large, df)
    if inner != outer:
        return None
    if large.regression.needs_wald_tests:
        test = _wald(large, embedding)
        return ("Wald", test) if test else None
    family, fall = large.regression.family, small.fit.deviance - large.fit.deviance
    return family.test_name, family.deviance_test(fall, df, large.fit.deviance, int(large.fit.estimated.sum()))


def _mixed(small: Candidate, large: Candidate, df: int) -> tuple[str, Test] | None:
    """By maximum likelihood. The larger model has `df` more slopes, and may have one more random effect."""
    families, counts = (
        [each.regression.family for each in (small, large)],
        large.regression.family.outcome.all_rows_once,
    )
    inner, outer = (family.outcome for family in families)
    same_slope = len(inner.random) < 2 or np.allclose(inner.random_slope, outer.random_slope)  # type: ignore[arg-type]
    if not same_slope:
        return None
    low, high = (f.loglik(np.array([e.fit.deviance]), counts)[0] for f, e in zip(families, (small, large), strict=True))
    if inner.random == outer.random:
        return "likelihood ratio", Test.of(float(2 * (high - low)), df)
    return "likelihood ratio (mixture of χ²)", variance_test(float(2 * (high - low)), df + len(outer.random))


def variance_test(chi2: float, df: int) -> Test:
    """Of `df` parameters, of which one is a variance that cannot be negative: a mixture of two χ² (Stram and Lee)."""
    test = Test.of(chi2, df)
    if test.statistic < _NO_GAIN:
        return Test(df, 0.0, 1.0)
    return Test(df, test.statistic, (test.p + (Test.of(chi2, df - 1).p if df > 1 else 0)) / 2)


def _embedding(small: Candidate, large: Candidate) -> Floats | None:
    """(p, q): the smaller model's q columns as combinations of the larger's."""
    basis, inner = large.regression.full_bases[0], small.regression.columns[0].matrix[:, ~small.fit.aliased]
    cuts = sorted({*small.fit.design.cuts, *large.fit.design.cuts})
    inner, outer = recut(inner, small.fit.design.cuts, cuts), recut(basis.columns.matrix, large.fit.design.cuts, cuts)
    weights = masked_inverse((outer.T @ outer)[None], ~large.fit.aliased[None])[0] @ (outer.T @ inner)
    if (np.linalg.norm(inner - outer @ weights, axis=0) > _SPANNED * np.linalg.norm(inner, axis=0)).any():
        return None
    return basis.to_design(weights.T).T


def _wald(large: Candidate, embedding: Floats) -> Test | None:
    """That the larger model's slopes are some that the smaller could give."""
    from scipy.linalg import null_space

    family, sampling, used = large.regression.family, large.sampling, ~large.fit.aliased
    beyond = np.eye(len(used))[:, used] @ (null_space(embedding[used].T) if embedding.size else np.eye(used.sum()))
    slopes = np.kron(np.eye(family.equations), beyond)
    return sampling.test_of(np.pad(slopes.T, ((0, 0), (len(family.tracked), 0))))
