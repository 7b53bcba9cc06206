"""Every search against one that fits every model, one at a time."""

from functools import cache
from itertools import combinations
from types import SimpleNamespace

import numpy as np
import pytest
from scipy import stats

from pipeline.engine.serialise import plain
from pipeline.models.sample import Sample
from pipeline.procedure.likelihood import maximum_likelihood
from pipeline.procedure.select import select
from pipeline.selection.bounds import least_rise
from pipeline.selection.fitters import fitter_for
from pipeline.selection.submodels import Submodels
from pipeline.selection.terms import Terms
from pipeline.spec.models import ModelSpec
from pipeline.spec.select import SelectSpec
from pipeline.study.recorder import Recorder
from tests.support import PREDICTORS, RESPONSES, run, simulate

TERMS = ["a", "b*g", "c", "s"]


@cache
def regression_for(family, seed=0, terms=tuple(TERMS)):
    frame = simulate(160, seed).assign(twin=lambda d: 2 * d.b, sum=lambda d: d.b + d.c)
    predictors = PREDICTORS | {"s": "categorical", "twin": "linear", "sum": "linear"}
    values = run(frame, family, predictors=predictors, models={"m": {"terms": list(terms)}}).values
    return values["procedure:m"].regression_of(values["fit:m"].only)


def search_record(spec, regression):
    table = Sample.whole(160)
    recorder = Recorder(ModelSpec(select=spec), regression.family, table.counts)
    select(spec, regression, table, recorder)
    return recorder.estimation(SimpleNamespace(design=regression.design)).search


def resamples(count, rows=160):
    counts = np.random.default_rng(1).multinomial(rows, np.full(rows, 1 / rows), count)
    return Sample(counts.astype(float), step="bootstrap", numbers=tuple(range(count)))


class Exhaustive:
    def __init__(self, regression, counts, spec):
        self.family, self.counts, self.spec = regression.family, counts[None], spec
        self.terms = regression.design.term_names
        subsets = (frozenset(some) for size in range(len(self.terms) + 1) for some in combinations(self.terms, size))
        sets = [
            subset for subset in subsets if {*spec.force, *(part for t in subset for part in t.split(":"))} <= subset
        ]
        fits = maximum_likelihood(
            regression, self.counts, np.array([[t in subset for t in self.terms] for subset in sets])
        )
        self.fits = dict(zip(sets, zip(fits.deviance, fits.estimated.sum(axis=1), strict=True), strict=True))

    def score(self, terms, by=None):
        (deviance, rank), rows, by = self.fits[terms], self.counts.sum(), by or self.spec.criterion
        if by == "cp":
            full, full_rank = self.fits[frozenset(self.terms)]
            return deviance / (full / (rows - full_rank - 1)) + 2 * rank
        if by == "adj_r2":
            return deviance / (rows - rank - 1) / (self.fits[frozenset()][0] / (rows - 1))
        return self.family.criterion(by, np.array([deviance]), np.array([rank]), self.counts)[0]

    def merit(self, small, big):
        (without, rank), (having, more) = self.fits[small], self.fits[big]
        if self.spec.criterion != "p":
            return self.score(small) - self.score(big) - self.spec.threshold
        df, left = more - rank, self.counts.sum() - more - 1
        if self.family.estimates_dispersion:
            return np.log(self.spec.alpha) - stats.f.logsf((without - having) / df / (having / left), df, left)
        return np.log(self.spec.alpha) - stats.chi2.logsf(without - having, df)

    def chosen(self):
        method = self.spec.method
        if method == "subsets":
            return min(
                self.fits,
                key=lambda subset: round(self.score(subset), 8) + self.spec.threshold * len(subset),
            )
        now = max(self.fits, key=len) if method == "backward" else min(self.fits, key=len)
        while True:
            moves = [other for other in self.fits if len(other ^ now) == 1]
            gains = {m: -self.merit(m, now) for m in moves if m < now and method != "forward"}
            gains |= {m: self.merit(now, m) for m in moves if m > now and method != "backward"}
            if max(gains.values(), default=0) <= 0:
                return now
            now = max(gains, key=gains.get)


def assert_exact(regression, sample, **keys):
    spec = SelectSpec(**keys)
    result = select(spec, regression, sample)
    for kept, counts in zip(result.kept, sample.counts, strict=True):
        assert set(np.array(regression.design.term_names)[kept]) == Exhaustive(regression, counts, spec).chosen()


@pytest.mark.parametrize("method", ["forward", "backward", "stepwise", "subsets"])
@pytest.mark.parametrize("family", RESPONSES)
def test_each_resample_gets_the_model_that_fitting_every_move_gives(family, method):
    assert_exact(regression_for(family), resamples(5), method=method)


@pytest.mark.parametrize(
    ("family", "keys"),
    [
        ("continuous", {"method": "stepwise", "criterion": "p", "alpha": 0.2}),
        ("continuous", {"method": "backward", "criterion": "p"}),
        ("continuous", {"method": "forward", "criterion": "adj_r2"}),
        ("continuous", {"method": "subsets", "criterion": "adj_r2"}),
        ("continuous", {"method": "backward", "criterion": "cp"}),
        ("continuous", {"method": "subsets", "criterion": "cp", "force": ["s"]}),
        ("continuous", {"method": "subsets", "criterion": "bic", "force": ["b:g"]}),
        ("binary", {"method": "forward", "criterion": "p", "alpha": 0.3}),
        ("binary", {"method": "subsets", "threshold": 2}),
        ("survival", {"method": "stepwise", "criterion": "bic", "force": ["c"]}),
        ("categorical", {"method": "backward", "threshold": 3}),
    ],
)
def test_criteria_thresholds_and_forced_terms(family, keys):
    assert_exact(regression_for(family), resamples(8), **keys)


@pytest.mark.parametrize("terms", [TERMS, ["a", "b", "twin", "c", "sum", "g"], ["a*b", "b*g", "c*s", "c*g"]])
@pytest.mark.parametrize("family", ["continuous", "binary", "ordinal", "categorical"])
def test_best_by_size_and_the_near_best_are_those_of_every_subset(family, terms):
    regression, spec = regression_for(family, 3, tuple(terms)), SelectSpec(method="subsets", criterion="bic")
    result = plain(search_record(spec, regression))
    every = Exhaustive(regression, np.ones(160), spec)
    for size in range(len(every.terms) + 1):
        best = result["best_by_size"][str(size)]
        least = min(deviance for subset, (deviance, _) in every.fits.items() if len(subset) == size)
        assert best["deviance"] == pytest.approx(least, rel=1e-9)
        assert every.fits[frozenset(best["terms"])][0] == pytest.approx(least, rel=1e-9)
    aics = np.sort([every.score(subset, "aic") for subset in every.fits])
    assert [subset["aic"] for subset in result["near_best"]] == pytest.approx(aics[aics < aics[0] + 4][:15])


@pytest.mark.parametrize("method", ["forward", "backward", "stepwise", "subsets"])
@pytest.mark.parametrize("family", ["continuous", "binary"])
def test_of_two_copies_of_a_column_the_earlier_is_kept(family, method):
    regression = regression_for(family, 3, ("a", "b", "twin", "g"))
    kept = select(SelectSpec(method=method), regression, resamples(10)).kept
    assert kept[:, 1].any()
    assert not kept[:, 2].any()


@pytest.mark.parametrize("family", ["continuous", "binary", "poisson", "survival", "categorical"])
def test_the_bounds_hold_and_are_worth_having(family):
    regression, sample = regression_for(family, 3, ("a", "b", "c", "g", "s")), resamples(30)
    terms = Terms.of(regression.design, (), regression.family.equations)
    submodels = Submodels(terms, [fitter_for(regression.family, regression.submodel_bases[0].columns, sample.counts)])
    with np.errstate(all="ignore"):
        batch = submodels.fit(np.arange(30), np.random.default_rng(0).random((30, 5)) < 0.6)
        (around,) = submodels.around(batch)
        which, term = np.nonzero(np.ones((30, 5)))
        change = submodels.moved(batch, [around], which, term).deviance.reshape(30, 5) - batch.deviance[:, None]
        bound = np.where(batch.kept, least_rise(around.wald, around.self_concordance), -around.entering()[1])
    assert (change >= bound - 1e-9).all()
    assert np.median((bound / change)[batch.kept]) > 0.15
