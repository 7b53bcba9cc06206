from typing import get_args

import numpy as np
import pytest
import statsmodels.formula.api as smf

import pipeline
from pipeline import InputError
from pipeline.data.transforms import TRANSFORMS
from pipeline.spec.response import Transform
from tests.support import run, simulate, spec_of


@pytest.mark.parametrize("name", get_args(Transform))
def test_each_transform_has_its_inverse_and_that_its_slope(name):
    rules, x = TRANSFORMS[name], np.array([0.3, 2.0, 40.0])
    lp = rules.apply(x)
    assert rules.invert(lp) == pytest.approx(x)
    assert rules.inverse_slope(x) == pytest.approx((rules.invert(lp + 1e-6) - rules.invert(lp - 1e-6)) / 2e-6)


def test_log1p_agrees_with_statsmodels_and_predicts_in_the_datas_units():
    frame, response = simulate(), {"column": "yn", "type": "continuous", "transform": "log1p"}
    report = pipeline.run(spec_of(response, predictors={"yp": {"transform": "log1p", "contrast": [0, 3]}}), frame)
    fit, result = smf.ols("np.log1p(yn) ~ np.log1p(yp)", frame).fit(), report.results["models"]["full"]
    assert result["coefficients"]["log1p(yp)"]["estimate"] == pytest.approx(fit.params.iloc[1])
    low, high = np.expm1(fit.predict(frame[:2].assign(yp=[0, 3])))
    assert result["effect_scale"] == "ratio of (1 + median)"
    assert result["effects"]["yp"]["ratio"]["estimate"] == pytest.approx((1 + high) / (1 + low))
    predicted = report.model().predict(frame)[["predicted", "predicted_low", "predicted_high"]]
    expected = fit.get_prediction(frame).summary_frame()[["mean", "mean_ci_lower", "mean_ci_upper"]]
    assert predicted.to_numpy() == pytest.approx(np.expm1(expected.to_numpy()))


def test_log1p_refuses_minus_one():
    with pytest.raises(InputError, match="has no log1p"):
        run(simulate().eval("yp = yp - 1"), predictors={"yp": {"transform": "log1p"}})
