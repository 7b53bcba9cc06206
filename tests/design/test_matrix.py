import numpy as np
import pandas as pd
import pytest
import statsmodels.formula.api as smf
from sklearn.linear_model import LinearRegression, LogisticRegression

from pipeline import EstimationError, InputError
from pipeline.design.splines import nonlinear_columns
from pipeline.design.terms import expand_terms
from tests.support import model, run, simulate


def estimates(result):
    return {name: row["estimate"] for name, row in result["coefficients"].items()}


def test_the_spline_basis_is_the_truncated_power_basis():
    x, knots = np.linspace(-5, 20, 101), np.array([0.0, 2, 3, 7, 10])
    cubes = np.maximum(x[:, None] - knots, 0) ** 3
    for j, column in enumerate(nonlinear_columns(x, knots)):
        classical = cubes[:, j] - (cubes[:, 3] * (10 - knots[j]) - cubes[:, 4] * (7 - knots[j])) / 3
        assert column == pytest.approx(classical / 100, abs=1e-12)


def test_a_spline_spans_the_natural_cubic_splines():
    frame = simulate()
    ours = model(frame, "continuous", predictors={"a": {"knots": [35, 45, 55, 65]}})
    theirs = smf.ols("y ~ 0 + cr(a, knots=[45, 55], lower_bound=35, upper_bound=65)", frame).fit()
    assert ours["fit"]["loglik"] == pytest.approx(theirs.llf)


@pytest.mark.parametrize(("response", "fitter", "column"), [("continuous", smf.ols, "y"), ("binary", smf.logit, "yb")])
def test_coefficients_are_in_the_datas_units(response, fitter, column):
    frame = simulate()
    forms = {"a": {"transform": "log"}, "b": {"degree": 2}, "g": {"levels": ["top", "low", "mid"]}}
    ours = model(frame, response, predictors=forms, models={"m": {"terms": ["a*b", "a*g"]}})
    columns = frame.assign(la=np.log(frame.a), b2=frame.b**2, low=frame.g.eq("low") * 1, mid=frame.g.eq("mid") * 1)
    theirs = fitter(f"{column} ~ la * (b + b2 + low + mid)", columns).fit(disp=0)
    spelt = {"la": "log(a)", "b2": "b^2", "low": "g=low", "mid": "g=mid"}
    assert len(ours["coefficients"]) == len(theirs.params)
    for name, (low, high) in theirs.conf_int().iterrows():
        row = ours["coefficients"][":".join(spelt.get(part, part) for part in name.split(":"))]
        wanted = [theirs.params[name], theirs.bse[name], theirs.pvalues[name], low, high]
        assert [row[key] for key in ("estimate", "se", "p", "low", "high")] == pytest.approx(wanted, rel=1e-6)


@pytest.mark.parametrize(
    ("response", "fitter", "column"),
    [
        ("continuous", LinearRegression(), "y"),
        ("binary", LogisticRegression(C=np.inf, solver="newton-cholesky", tol=1e-12), "yb"),
    ],
)
def test_fits_agree_with_scikit_learn(response, fitter, column):
    frame = simulate(seed=3)
    fitter.fit(frame[["a", "b", "c"]], frame[column])
    ours = estimates(model(frame, response, predictors=dict.fromkeys("abc", "linear")))
    assert list(ours.values()) == pytest.approx(np.append(fitter.intercept_, fitter.coef_), rel=1e-7)


def test_a_high_polynomial_keeps_its_digits():
    x = np.arange(21.0)
    # A sixth difference is orthogonal to every quintic, so the exact coefficients are all 1.
    noise = np.resize([1, -6, 15, -20, 15, -6, 1], 21) * 100
    frame = pd.DataFrame({"x": x, "y": sum(x**power for power in range(6)) + noise})
    result = estimates(model(frame, "continuous", predictors={"x": {"degree": 5}}))
    assert list(result.values()) == pytest.approx(np.ones(6), rel=1e-7)


def test_an_aliased_column_is_dropped_and_named():
    frame = simulate().eval("total = 2 * a - b + 7")
    with_it = model(frame, predictors=dict.fromkeys(["a", "b", "total", "c"], "linear"))
    assert with_it["duplicates"] == {"total": ["a", "b"]}
    assert estimates(with_it) == pytest.approx(estimates(model(frame, predictors=dict.fromkeys("abc", "linear"))))
    assert set(with_it["effects"]) == {"c"}


def test_an_aliased_main_effect_leaves_no_trace_in_the_equation():
    frame = simulate().eval("twice = 2 * a + 1")
    forms = {"a": "linear", "twice": "linear", "b": "linear"}
    result = model(frame, "continuous", predictors=forms, models={"m": {"terms": ["a", "twice*b"]}})
    theirs = smf.ols("y ~ a + b + twice:b", frame).fit()
    assert estimates(result) == pytest.approx(theirs.params.to_dict())


def test_separation_names_its_term():
    frame = simulate()
    frame.loc[frame.g == "top", "yb"] = 0
    with pytest.raises(EstimationError, match=r"(?s)separation in g:.*firth"):
        run(frame)


def test_terms_expand_in_the_order_written():
    assert expand_terms(["B*a", "*", "a:b"], ["a", "b", "c"], ()) == (("b",), ("a",), ("b", "a"), ("c",))


@pytest.mark.parametrize(
    ("keys", "says"),
    [
        ({"models": {"m": {"terms": ["a", "a:g"]}}}, "needs g"),
        ({"models": {"m": {"terms": ["a*a"]}}}, "twice"),
        ({"models": {"m": {"terms": ["aa"]}}}, "Did you mean 'a'"),
        ({"models": {"m": {"terms": ["a"], "override": {"b": {"knots": 3}}}}}, "not among this model's terms"),
        ({"models": {"m": {"override": {"b": "categorical"}}}}, "factor in one model"),
        ({"models": {"m": {"override": {"b": {"transform": "log"}}}}}, "has no log"),
        ({"predictors": {"a": {"knots": [1, 2, 3]}}}, "outside its values"),
        ({"predictors": {"status": {"knots": 3}}}, "too few distinct values"),
        ({"predictors": {"status": "linear"}, "data": {"path": "t", "where": "status == 1"}}, "constant"),
    ],
)
def test_a_design_that_cannot_be_built_is_refused(keys, says):
    with pytest.raises(InputError, match=says):
        run(simulate(), **keys)
