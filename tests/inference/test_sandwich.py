"""Errors for clustered rows."""

import numpy as np
import pytest
import statsmodels.formula.api as smf

from tests.support import RESPONSES, model, simulate

FRAME = simulate().assign(id=np.random.default_rng(1).integers(50, size=300))
CLUSTERED = {
    "data": {"path": "table.csv", "cluster": "id"},
    "predictors": {"a": "linear", "b": "linear", "g": "categorical"},
}
SURVIVAL = RESPONSES["survival"]
# The errors of the last four coefficients from R's sandwich::vcovCL(type = "HC0").
FROM_R = [
    ("continuous", [0.006484959903, 0.05653289442, 0.1140360366, 0.1287607352]),
    ("binary", [0.01069068476, 0.1227937256, 0.3099529375, 0.3578283763]),
    ("ordinal", [0.01013692246, 0.1162308965, 0.2539861552, 0.2526614316]),
    ("poisson", [0.004127987318, 0.04635065781, 0.07488564193, 0.1330219061]),
    ("negative_binomial", [0.00541262455, 0.05655597026, 0.1428666326, 0.1636302853]),
    ("survival", [0.008816432185, 0.0886837372, 0.1485182553, 0.1916251585]),
    (SURVIVAL | {"strata": "s"}, [0.008656334854, 0.08453126472, 0.154831339, 0.1956325779]),
    (SURVIVAL | {"ties": "breslow"}, [0.008673573769, 0.08745932816, 0.145165425, 0.1892780214]),
]


def errors(result):
    return [row["se"] for row in result["coefficients"].values()]


@pytest.mark.parametrize(("response", "expected"), FROM_R)
def test_errors_agree_with_r(response, expected):
    result = model(FRAME, response, **CLUSTERED)
    assert errors(result)[-4:] == pytest.approx(expected, rel=1e-7)
    assert (result["errors"], result["test_kind"]) == ("sandwich", "Wald")


def test_a_categorical_response_agrees_with_statsmodels():
    frame = FRAME.assign(code=FRAME["yc"].astype("category").cat.codes)
    fit = smf.mnlogit("code ~ a + b + g", frame).fit(disp=0)
    sums = np.array([fit.model.score_obs(fit.params.to_numpy().ravel("F"))[frame["id"] == k].sum(0) for k in range(50)])
    influence = sums @ fit.cov_params().to_numpy()
    expected = np.sqrt((influence**2).sum(axis=0) * 50 / 49)
    assert sorted(errors(model(FRAME, "categorical", **CLUSTERED))) == pytest.approx(sorted(expected), rel=1e-6)


def test_type_two_wald_tests_leave_out_the_terms_above():
    result = model(FRAME, "binary", **CLUSTERED, models={"m": {"terms": ["a", "b*g"]}})["tests"]
    robust = {"cov_type": "cluster", "cov_kwds": {"groups": FRAME["id"], "use_correction": False}, "disp": 0}
    for term, formula in (("g", "yb ~ a + b + g"), ("b:g", "yb ~ a + b * g")):
        table = smf.logit(formula, FRAME).fit(**robust).wald_test_terms(scalar=True).table
        assert result[term]["statistic"] == pytest.approx(table.loc[term, "statistic"] * 49 / 50, rel=1e-6)


@pytest.mark.parametrize("response", ["ordinal", "categorical", SURVIVAL | {"ties": "breslow"}])
def test_copying_rows_within_their_clusters_adds_no_precision(response):
    doubled = FRAME.loc[FRAME.index.repeat(2)].reset_index(drop=True)
    assert errors(model(doubled, response, **CLUSTERED)) == pytest.approx(errors(model(FRAME, response, **CLUSTERED)))


def test_too_few_clusters_give_no_test():
    result = model(FRAME.assign(id=FRAME["id"] % 2), "continuous", **CLUSTERED)
    assert list(result["tests"]) == ["a", "b"]
