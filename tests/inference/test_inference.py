"""Tests, effects and collinearity, against statsmodels."""

import numpy as np
import pandas as pd
import pytest
import statsmodels.formula.api as smf
from statsmodels.stats.anova import anova_lm
from statsmodels.stats.outliers_influence import variance_inflation_factor

from tests.support import model, run, simulate

FRAME = simulate()
QUADRATIC = {"a": {"degree": 2}, "b": "linear", "g": "categorical"}
INTERACTING = {"predictors": QUADRATIC, "models": {"m": {"terms": ["a", "b*g"]}}}


def test_type_two_f_tests_agree_with_statsmodels():
    result = model(FRAME, "continuous", **INTERACTING)
    table = anova_lm(smf.ols("y ~ np.column_stack([a, a**2]) + b * g", FRAME).fit(), typ=2)
    for term, name in {"a": "np.column_stack([a, a ** 2])", "b": "b", "g": "g", "b:g": "b:g"}.items():
        test = result["tests"][term]
        assert [test["df"], test["statistic"], test["p"]] == pytest.approx(list(table.loc[name, ["df", "F", "PR(>F)"]]))


def test_chunks_drop_every_column_of_a_predictor_or_its_nonlinear_part():
    result = model(FRAME, "binary", **INTERACTING)["chunks"]
    full = smf.logit("yb ~ a + I(a**2) + b * g", FRAME).fit(disp=0)
    for test, rest in ((result["b"]["overall"], "a + I(a**2) + g"), (result["a"]["nonlinear"], "a + b * g")):
        small = smf.logit(f"yb ~ {rest}", FRAME).fit(disp=0)
        assert test["df"] == full.df_model - small.df_model
        assert test["statistic"] == pytest.approx(2 * (full.llf - small.llf), rel=1e-6)


def test_effects_go_between_quartiles_with_the_others_at_typical_values():
    result = model(FRAME, "continuous", **INTERACTING)["effects"]
    fit = smf.ols("y ~ a + I(a**2) + b * g", FRAME).fit()
    first, third = FRAME["a"].quantile([0.25, 0.75])
    contrasts = {
        "a": {"a": third - first, "I(a ** 2)": third**2 - first**2},
        "g=top": {"g[T.top]": 1, "b:g[T.top]": FRAME["b"].median()},
    }
    for key, weights in contrasts.items():
        test = fit.t_test([weights.get(name, 0) for name in fit.params.index])
        got = [result[key][part] for part in ("estimate", "se", "low", "high")]
        assert got == pytest.approx([test.effect.item(), test.sd.item(), *test.conf_int()[0]])


def test_press_and_vif_agree_with_statsmodels():
    result = model(FRAME, "continuous", predictors=dict.fromkeys("abc", "linear"))
    fit = smf.ols("y ~ a + b + c", FRAME).fit()
    assert result["fit"]["pred_r2"] == pytest.approx(1 - fit.get_influence().ess_press / fit.centered_tss)
    assert list(result["vif"].values()) == pytest.approx(
        [variance_inflation_factor(fit.model.exog, j) for j in (1, 2, 3)]
    )


def test_a_factors_vif_is_the_ratio_of_determinants():
    frame = FRAME.assign(b=FRAME["b"] + 5 * (FRAME["g"] == "top"))
    result = model(frame, "binary", predictors={"a": "linear", "b": "linear", "g": "categorical"})["collinearity"]
    r = pd.get_dummies(frame[["a", "b", "g"]], drop_first=True).corr().to_numpy()
    vif = np.linalg.det(r[:2, :2]) * np.linalg.det(r[2:, 2:]) / np.linalg.det(r)
    assert result["g"]["vif"]["estimate"] == pytest.approx(vif)
    assert result["g"]["tolerance"]["estimate"] == pytest.approx(vif**-0.5)
    assert [term["verdict"] for term in result.values()] == ["fine", "problem", "fine"]


def test_a_back_transformed_curve_is_a_median():
    response = {"column": "y", "type": "continuous", "transform": "log"}
    done = run(FRAME, response, predictors={"b": "linear"}, report={})
    (curve,) = done.values["curves:full"]
    expected = smf.ols("np.log(y) ~ b", FRAME).fit().get_prediction(pd.DataFrame({"b": curve.grid}))
    line, result = curve.lines["predicted"], done.results["models"]["full"]
    assert np.log([line.estimate, line.low, line.high]) == pytest.approx(
        np.vstack([expected.predicted_mean, expected.conf_int().T])
    )
    assert (result["back_transformed"], result["effect_scale"]) == ("median", "ratio of medians")


def test_a_lasso_lists_its_zeros_and_aliases_nothing():
    result = model(FRAME, "binary", models={"m": {"penalty": {"method": "lasso", "lambda": 0.08}}})
    assert list(result["coefficients"]) == ["Intercept", "a", "a'", "b", "c", "g=mid", "g=top"]
    assert result["coefficients"]["c"] == {"estimate": 0}
    assert result["aliased"] == []


def test_a_wide_ridge_has_every_effect():
    random = np.random.default_rng(0)
    frame = pd.DataFrame(random.normal(size=(40, 100))).add_prefix("x").assign(y=random.normal(size=40))
    ridge = {"m": {"penalty": {"method": "ridge", "lambda": 1}}}
    result = model(frame, "continuous", predictors={"x*": "linear"}, models=ridge)
    spans = frame.quantile([0.25, 0.75]).diff().iloc[1].drop("y")
    expected = {name: result["coefficients"][name]["estimate"] * span for name, span in spans.items()}
    assert {name: effect["estimate"] for name, effect in result["effects"].items()} == pytest.approx(expected)
