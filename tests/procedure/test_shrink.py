import numpy as np
import pytest
import statsmodels.api as sm

from pipeline.errors import EstimationError
from tests.support import PREDICTORS, RESPONSES, model, run, simulate


def estimates(result):
    return {name: row["estimate"] for name, row in result["coefficients"].items()}


@pytest.mark.parametrize("method", ["heuristic", "bootstrap"])
@pytest.mark.parametrize("family", RESPONSES)
def test_one_factor_multiplies_every_slope(family, method):
    plain, shrunk = run(simulate(), family, models={"a": {}, "b": {"shrink": method}}).results["models"].values()
    factor = shrunk["shrink"]["factor"]
    assert factor == pytest.approx(plain["fit"]["shrinkage"], abs=1e-9 if method == "heuristic" else 0.06)
    slopes = [name for name in plain["coefficients"] if "Intercept" not in name and ">=" not in name]
    assert [estimates(shrunk)[name] for name in slopes] == pytest.approx([factor * estimates(plain)[n] for n in slopes])
    assert not any("p" in row for row in shrunk["coefficients"].values())


def test_the_intercept_is_refitted_and_an_exposure_keeps_its_slope():
    frame, predictors = simulate(), {"a": "linear", "b": {"role": "exposure"}, "c": "linear"}
    plain, shrunk = (
        run(frame, predictors=predictors, models={"a": {}, "b": {"shrink": "heuristic"}}).results["models"].values()
    )
    result = estimates(shrunk)
    assert result["b"] == pytest.approx(estimates(plain)["b"])
    assert abs(result["a"]) < abs(estimates(plain)["a"])
    offset = sum(result[name] * frame[name] for name in "abc")
    refit = sm.GLM(frame.yb, np.ones(len(frame)), sm.families.Binomial(), offset=offset).fit()
    assert result["Intercept"] == pytest.approx(refit.params.iloc[0])


def test_after_a_search_the_heuristic_counts_every_column_examined():
    select = {"select": {"method": "backward", "criterion": "bic"}}
    keys = {
        "predictors": PREDICTORS | {"s": "categorical"},
        "models": {"a": select, "b": select | {"shrink": "heuristic"}},
    }
    plain, shrunk = run(simulate(), **keys).results["models"].values()
    assert shrunk["terms"] == plain["terms"]
    assert shrunk["shrink"]["factor"] == pytest.approx(1 - 7 / plain["fit"]["lr_chi2"])


def test_a_factor_that_is_not_positive_is_refused():
    with pytest.raises(EstimationError, match="not above zero"):
        model(
            simulate(seed=2), predictors={"c": {"knots": 5}, "s": "categorical"}, models={"m": {"shrink": "heuristic"}}
        )


def test_imputation_does_not_hide_the_need_to_shrink():
    """Each completed table overfits about as much as the table before its values went missing."""
    models, factors = {"m": {"shrink": "bootstrap"}}, []
    for seed in range(3):
        full, random = simulate(150, seed), np.random.default_rng(seed)
        incomplete = full.assign(**{name: full[name].mask(random.random(150) < 0.3) for name in "abc"})
        missing = {"method": "impute", "imputations": 10}
        factors.append(
            [model(table, models=models, missing=missing)["shrink"]["factor"] for table in (full, incomplete)]
        )
    complete, imputed = np.mean(factors, axis=0)
    assert imputed == pytest.approx(complete, abs=0.08)
