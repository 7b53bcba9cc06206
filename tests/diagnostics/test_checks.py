"""Each check agrees with a reference, finds the fault that it is for, and passes a sound model."""

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
import statsmodels.formula.api as smf
from scipy import stats
from statsmodels.stats.diagnostic import het_breuschpagan, linear_reset

from pipeline.errors import InputError
from tests.support import RESPONSES, model, run, simulate

FRAME = simulate()
LINEAR = {"a": "linear", "b": "linear", "g": "categorical"}
SURVIVAL = RESPONSES["survival"]


def checks(frame, response, predictors=LINEAR, **keys):
    return model(frame, response, predictors=predictors, **keys)["diagnostics"]["checks"]


@pytest.mark.parametrize(
    ("response", "expected"),
    [
        (SURVIVAL, [0.09322405851, 0.03697103298, 0.6936020593, 0.7750053515]),
        (SURVIVAL | {"strata": "s"}, [0.1190165145, 0.0001367534935, 0.764438041, 0.8828164857]),
        (SURVIVAL | {"ties": "breslow"}, [0.07113069994, 0.03958167731, 0.6615794421, 0.7294396994]),
    ],
)
def test_proportional_hazards_agree_with_rs_cox_zph(response, expected):
    result = model(FRAME, response, predictors=LINEAR)["proportional_hazards"]
    assert {term: test["df"] for term, test in result.items()} == {"a": 1, "b": 1, "g": 2, "GLOBAL": 4}
    assert [test["statistic"] for test in result.values()] == pytest.approx(expected, rel=1e-6)


def test_proportional_hazards_of_an_interaction_agree_with_rs_cox_zph():
    result = model(FRAME, "survival", predictors=LINEAR, models={"m": {"terms": ["a*g"]}})["proportional_hazards"]
    expected = [0.2824604026, 1.098549886, 0.6398516897, 6.061636877]
    assert [test["statistic"] for test in result.values()] == pytest.approx(expected, rel=1e-6)


def test_least_squares_checks_agree_with_statsmodels():
    result, fit = checks(FRAME, "continuous"), smf.ols("y ~ a + b + g", FRAME).fit()
    influence = fit.get_influence()
    assert result["residuals"]["p"] == pytest.approx(linear_reset(fit, power=2, use_f=True).pvalue)
    assert result["scale_location"]["p"] == pytest.approx(
        het_breuschpagan(fit.resid, sm.add_constant(fit.predict()))[1]
    )
    assert result["normality"]["p"] == pytest.approx(stats.jarque_bera(influence.resid_studentized_internal).pvalue)
    assert result["influence"]["max_cook"] == pytest.approx(influence.cooks_distance[0].max())
    assert result["influence"]["row"] == influence.cooks_distance[0].argmax() + 1


@pytest.mark.parametrize(
    ("response", "family"), [("binary", sm.families.Binomial()), ("poisson", sm.families.Poisson())]
)
def test_generalised_linear_checks_agree_with_statsmodels(response, family):
    exposure = FRAME["at_risk"] if response == "poisson" else None
    fit = smf.glm(f"{RESPONSES[response]['column']} ~ a + b + g", FRAME, family=family, exposure=exposure).fit(
        tol=1e-12
    )
    result, influence = checks(FRAME, response), fit.get_influence()
    assert result["influence"]["max_cook"] == pytest.approx(influence.cooks_distance[0].max())
    assert result["influence"]["max_leverage"] == pytest.approx(influence.hat_matrix_diag.max())
    if response == "poisson":
        assert result["overdispersion"]["ratio"] == pytest.approx(fit.pearson_chi2 / fit.df_resid)


@pytest.mark.parametrize("response", RESPONSES)
def test_a_sound_model_raises_no_strong_alarm(response):
    result = checks(simulate(2000), response)
    assert min(check.get("p", 1) for check in result.values()) > 0.005
    assert not result["influence"]["concern"]


def faulty():
    frame, random = simulate(600), np.random.default_rng(5)
    b, noise, outlier = frame["b"], random.normal(size=600), frame.index == 7
    latent = b + random.logistic(size=600) * np.exp(0.6 * b)
    return [
        ("residuals", "continuous", frame.assign(y=b + b**2 + noise)),
        ("scale_location", "continuous", frame.assign(y=b + np.exp(b / 2) * noise)),
        ("normality", "continuous", frame.assign(y=b + np.exp(noise))),
        ("simulated", "continuous", frame.assign(y=b / 4 + np.sign(noise))),
        ("influence", "continuous", frame.assign(b=b.mask(outlier, 15))),
        ("influence", "survival", frame.assign(b=b.mask(outlier, 40), status=1, time=frame["time"].mask(outlier, 1))),
        ("binned_residuals", "binary", frame.assign(yb=(b + b**2 + noise > 1).astype(int))),
        ("binned_residuals", "survival", frame.assign(time=60 * np.exp(b - b**2 + noise))),
        ("binned_residuals", "categorical", frame.assign(yc=np.digitize(b + b**2 + noise, [0, 2]))),
        ("overdispersion", "poisson", frame.assign(yp=frame["yn"])),
        ("simulated", "poisson", frame.assign(yp=random.poisson(6, 600) * (noise > -0.5))),
        ("residuals", "negative_binomial", frame.assign(yn=random.poisson(np.exp(2 + b - b**2 / 2)))),
        ("proportional_odds", "ordinal", frame.assign(yo=np.digitize(latent, [-1, 0, 1]))),
        ("proportional_odds", {"column": "y", "type": "ordinal"}, frame.assign(y=latent)),
        ("proportional_hazards", "survival", frame.assign(time=60 * np.exp(noise * np.exp(b / 2)))),
    ]


@pytest.mark.parametrize(("check", "response", "frame"), faulty())
def test_a_fault_is_found(check, response, frame):
    result = checks(frame, response, {"b": "linear", "c": "linear"})[check]
    assert result["concern"]
    assert result.get("p", 0) < 0.01
    assert (result.get("worst", "b"), result.get("row", 8)) == ("b", 8)


def test_an_exact_fit_is_a_caution_and_has_no_checks():
    results = run(FRAME.assign(y=2 * FRAME["a"] - FRAME["b"]), "continuous").results
    assert "exact fit" in [caution["topic"] for caution in results["cautions"]]
    assert results["models"]["full"]["diagnostics"] == {"of": "exact fit", "checks": {}}


def test_a_negative_binomials_influence_agrees_with_statsmodels():
    result = model(FRAME, "negative_binomial", predictors=LINEAR)
    family = sm.families.NegativeBinomial(alpha=1 / result["fit"]["theta"])
    reference = smf.glm("yn ~ a + b + g", FRAME, family=family).fit(tol=1e-12).get_influence(observed=False)
    influence = result["diagnostics"]["checks"]["influence"]
    assert influence["max_cook"] == pytest.approx(reference.cooks_distance[0].max())
    assert influence["max_leverage"] == pytest.approx(reference.hat_matrix_diag.max())


def test_cooks_distance_is_the_change_in_the_fit_without_the_row():
    frame = FRAME.head(40)
    fit = smf.ols("y ~ a + b + g", frame).fit()
    changes = [smf.ols("y ~ a + b + g", frame.drop(row)).fit().predict(frame) - fit.predict() for row in frame.index]
    distances = np.sum(np.square(changes), axis=1) / (5 * fit.scale)
    influence = checks(frame, "continuous")["influence"]
    assert (influence["max_cook"], influence["row"]) == (pytest.approx(distances.max()), distances.argmax() + 1)


@pytest.mark.parametrize(("response", "key"), [("survival", "proportional_hazards"), ("ordinal", "proportional_odds")])
def test_a_predictor_named_global_keeps_its_test(response, key):
    usual = model(FRAME, response, predictors={"a": "linear", "b": "linear"})[key]
    renamed = model(FRAME.rename(columns={"b": "GLOBAL"}), response, predictors={"a": "linear", "GLOBAL": "linear"})
    assert renamed[key] == {"a": usual["a"], "`GLOBAL`": usual["b"], "GLOBAL": usual["GLOBAL"]}


def test_a_predictor_cannot_share_its_name_with_an_interaction():
    predictors = {"a": "linear", "b": "linear", "a:b": "categorical"}
    with pytest.raises(InputError, match="Two terms would both be named 'a:b'"):
        run(FRAME.assign(**{"a:b": FRAME["g"]}), predictors=predictors, models={"m": {"terms": ["a*b", "a:b"]}})


def test_an_extreme_value_leaves_a_cox_models_checks_whole():
    """The first to die is certain to, whatever the slope, so the fit and its tests are those of the other rows."""
    frame = FRAME.assign(b=-FRAME["b"])
    extreme = pd.concat([frame.head(1).assign(b=3000.0, time=0.5, status=1), frame], ignore_index=True)
    predictors = {"b": {"range": [-10, 5000]}}
    usual, checked = (checks(rows, "survival", predictors) for rows in (frame, extreme))
    assert checked.keys() == usual.keys()
    assert checked["proportional_hazards"]["statistic"] == pytest.approx(
        usual["proportional_hazards"]["statistic"], 1e-3
    )
    assert checked["influence"]["max_cook"] == pytest.approx(usual["influence"]["max_cook"], 1e-3)
    assert checked["binned_residuals"]["p"] == pytest.approx(usual["binned_residuals"]["p"], 1e-3)


@pytest.mark.parametrize("response", RESPONSES)
def test_every_kind_of_model_is_checked(response):
    models = {
        "empty": {"terms": []},
        "selected": {"select": {"method": "backward"}},
        "lasso": {"penalty": {"method": "lasso", "lambda": 0.01}},
    }
    frame = FRAME.assign(b=FRAME["b"].where(FRAME.index % 9 > 0))
    result = run(frame, response, models=models, missing={"method": "impute", "imputations": 2}).results["models"]
    empty, selected, lasso = (result[name]["diagnostics"] for name in models)
    assert (selected["of"], lasso["of"]) == ("model", "linear predictor")
    assert set(empty["checks"]) < set(lasso["checks"]) == set(selected["checks"]) - {"influence"}
