"""The page as someone meets it: typing, mistakes, odd labels, and what it may not hold."""

import json
import re

import numpy as np
import pandas as pd
import pytest
from scipy import special

from pipeline.api.export import export_run
from pipeline.report.calculator import calculator_page
from tests.support import RESPONSES, run, simulate

TABLE = simulate(150)
ROW = {"a": 50, "b": 1.5, "c": 0, "g": "mid"}
LINEAR = {"a": {"range": [0, 2000], "transform": "log", "label": "Age", "unit": "years"}, "b": "linear"}
HOSTILE = ["</script><script>alert(1)</script>", '"{name}" & \'<!--', "年齢 גיל"]


def field(page, column):
    return page.locator(f'[data-column="{column}"]')


def test_it_works_by_keyboard_and_keeps_no_result_beside_a_bad_value(calculator):
    opened = calculator(TABLE, predictors=LINEAR | {"g": "categorical"})
    page, status = opened.page, opened.page.get_by_role("status")
    assert page.locator("data").count() == 0
    page.get_by_label("Age (years)").focus()
    for keys in "61", "1,5", "m":
        page.keyboard.type(keys)
        page.keyboard.press("Tab")
    (risk,) = opened.model.predict(pd.DataFrame({"a": [61], "b": [1.5], "g": ["mid"]}))["predicted"]
    assert f"{risk:.1%} (95% CI" in status.text_content()
    assert "Read as 1.5" in page.inner_text("form")

    field(page, "b").press("End")
    page.keyboard.type("00")
    assert "could mean 1500 or 1.5" in status.text_content()
    assert page.locator("data").count() == 0 and field(page, "b").get_attribute("aria-invalid") == "true"
    page.keyboard.type("0")
    page.keyboard.press("Enter")
    assert f"{risk:.1%}" in status.text_content() and field(page, "b").get_attribute("aria-invalid") == "false"

    page.get_by_role("button", name="Clear").press("Enter")
    assert page.locator("data").count() == 0 and not opened.errors


def test_a_number_is_read_as_meant_or_refused(calculator):
    opened = calculator(TABLE, predictors=LINEAR)

    def shown(a, b):
        return opened.enter({"a": a, "b": b})

    for text, value in {"−0,250": -0.25, " +.5 ": 0.5, "１．５": 1.5, "1.500": 1.5, "15e-1": 1.5, "١٫٥": 1.5}.items():
        assert shown(50, text)[0] == shown(50, value)[0] != {}
    for text in "1,500", "-12,345", "1,500.5", "1.500,5", "1 500", "1.2.3", "2²", "0x10", "1e999", "5 kg", "-", "NaN":
        numbers, words = shown(50, text)
        assert not numbers and "No prediction." in words, text
    for a, message in (2001, "must be from 0 to 2000"), (0, "Age is 0 years, which has no logarithm"):
        numbers, words = shown(a, 1)
        assert not numbers and message in words


def test_a_contribution_is_the_change_from_a_typical_value(calculator):
    opened = calculator(TABLE, models={"full": {"terms": ["a*g", "b"]}})
    opened.enter(ROW | {"a": 70})
    rows = opened.page.locator("#contributions tr").all()
    typical = {row.inner_text().split()[0]: re.search(r" vs (\S+)", row.inner_text())[1] for row in rows}
    assert typical["g"] == "low" and float(typical["a"]) == pytest.approx(TABLE.a.median(), abs=0.6)
    typical |= {name: float(typical[name].replace("−", "-")) for name in "ab"}
    own, *others = opened.model.predict(
        pd.DataFrame([ROW | {"a": 70} | dict([each]) for each in [("a", 70), *typical.items()]])
    )["predicted"]
    changes = [float(row.locator("data").get_attribute("value")) for row in rows]
    assert changes == pytest.approx(own - np.array(others))


def test_labels_stay_text_and_the_page_stands_alone(calculator, page):
    requests = []
    page.on("request", lambda request: requests.append(request.url))
    table = TABLE.replace({"g": dict(zip(["low", "mid", "top"], HOSTILE, strict=True))})
    predictors = {"a": {"label": HOSTILE[0] * 3, "unit": HOSTILE[1]}, "g": {"type": "categorical", "label": HOSTILE[2]}}
    opened = calculator(
        table, {"column": "g", "type": "categorical"}, predictors={"a": predictors["a"]}, title=HOSTILE[0]
    )
    _, words = opened.enter({"a": 500})
    assert all(f"Probability of {level}" in words for level in HOSTILE)
    assert f"{HOSTILE[0]} is 500 {HOSTILE[1]}, outside" in words
    opened = calculator(table, predictors=predictors, title=HOSTILE[0], authors=HOSTILE)
    opened.require_as_predict(pd.DataFrame({"a": 50, "g": HOSTILE}))
    assert page.inner_text("h1") == HOSTILE[0] and page.locator("script").count() == 2
    assert {url for url in requests if not url.startswith("data:")} == {opened.path.as_uri()}
    for width in 320, 1280:
        page.set_viewport_size({"width": width, "height": 700})
        assert page.evaluate("document.documentElement.scrollWidth") <= width
    page.evaluate("document.head.append(Object.assign(document.createElement('script'), {text: 'window.ran = true'}))")
    assert page.evaluate("window.ran") is None


def numbers_in(study):
    data = re.search(r'id="model">(.*?)</script>', calculator_page(study).decode(), re.S)[1]
    return np.array(re.findall(r"-?\d+\.\d+(?:e-?\d+)?", json.dumps(json.loads(data), ensure_ascii=False)), float)


@pytest.mark.parametrize(
    ("response", "model"),
    [
        ({"column": "y", "type": "ordinal"}, {}),
        (RESPONSES["survival"] | {"entry": "entry"}, {}),
        (RESPONSES["survival"] | {"entry": "entry", "column": "yo", "event": 1, "competing": [2, 3]}, {}),
        (RESPONSES["survival"] | {"entry": "entry"}, {"family": "weibull"}),
    ],
)
def test_it_holds_no_value_of_the_data(response, model):
    entry = np.random.default_rng(0).uniform(1, 30, len(TABLE))
    table = TABLE.assign(entry=entry, time=entry + TABLE.time + TABLE.at_risk, b=TABLE.b.mask(TABLE.c > 1))
    keys = {"missing": {"method": "impute", "imputations": 2}, "report": {"formats": [], "points": False}}
    held = numbers_in(run(table, response, predictors=LINEAR, purpose="prediction", models={"full": model}, **keys))
    # The lowest response is where any formula for the mean ends up.
    values = np.append(table[["a", "b", "entry", "time"]], np.sort(table.y)[1:])
    assert len(held) > 50 and not np.isclose(held[:, None], values, rtol=1e-10, atol=0).any()


def test_without_the_extremes_a_blank_is_imputed_as_in_predict_or_not_at_all(calculator):
    table = TABLE.assign(b=(TABLE.a / 10 + TABLE.c / 10).mask(TABLE.c > 1))
    opened = calculator(table, predictors=LINEAR, missing="impute", report={"formats": [], "points": False})
    opened.require_as_predict(pd.DataFrame({"a": [40, 60], "b": np.nan}))
    numbers, words = opened.enter({"a": 500})
    assert not numbers and "cannot be imputed" in words
    assert "at the edge of the range" in opened.enter({"a": table.a.max() + 1e-6, "b": 5})[1]


def test_the_distributions_agree_with_scipy(calculator):
    page = calculator(TABLE, predictors=LINEAR).page
    df, x = [0.3, 1, 2.5, 11, 300, 9999, 10001, 1e9], [-200, -20, -3.01, -2.99, 0, 1.3, 3.01, 8]
    assert page.evaluate("all => all.map(df => tQuantile(df, 0.975))", df) == pytest.approx(
        special.stdtrit(df, 0.975), rel=1e-8
    )
    assert page.evaluate("all => all.map(logNormalCdf)", x) == pytest.approx(special.log_ndtr(x), rel=1e-9, abs=0)
    assert page.evaluate("all => all.map(normalQuantileOfLog)", special.log_ndtr(x).tolist()) == pytest.approx(
        x, abs=1e-9
    )


def test_it_gives_the_validated_performance_and_the_cautions(calculator):
    opened = calculator(TABLE.head(60), validation={"bootstrap": 20, "folds": 0})
    study = run(TABLE.head(60), purpose="prediction", validation={"bootstrap": 20, "folds": 0})
    text = opened.page.inner_text("main")
    assert f"{study.results['models']['full']['bootstrap']['metrics']['c']['corrected']:.3f}" in text
    assert "60 observations, fewer than Riley" in text and "expected_r2" not in text
    assert "The model has no validated performance" in calculator(TABLE).page.inner_text("header")


@pytest.mark.parametrize(
    ("response", "said"),
    [
        (RESPONSES["ordinal"], "This calculator predicts yo. "),
        (RESPONSES["continuous"] | {"transform": "log"}, "Performance is measured on the log scale."),
        (RESPONSES["poisson"], "credits the model with differences in time at risk"),
    ],
)
def test_it_says_what_its_predictions_and_measures_are_of(response, said):
    study = run(TABLE, response, purpose="prediction", validation={"bootstrap": 5, "folds": 0})
    assert said in calculator_page(study).decode()


def test_export_writes_it_or_says_why_not(tmp_path):
    study = run(TABLE, predictors={"b": "linear"}, purpose="prediction")
    export_run(study, tmp_path / "with", None, overwrite=False)
    assert (tmp_path / "with/calculator.html").read_bytes() == calculator_page(study)
    assert calculator_page(run(TABLE, purpose="exploration")) is None
    index = {"full": {"published": {"source": "A paper", "linear_predictor": "0.05 * a"}}}
    study = run(TABLE, "survival", predictors={}, budget={}, purpose="prediction", models=index)
    with pytest.warns(UserWarning, match="There is no calculator, since .*model gives no absolute risk"):
        exported = export_run(study, tmp_path / "without", None, overwrite=False)
    assert "calculator.html" not in exported.files


def test_a_model_that_no_form_suits_has_a_reason():
    def reason(table, **keys):
        return calculator_page(run(table, purpose="prediction", **keys)).reason

    assert "has no predictor" in reason(TABLE, models={"full": {"penalty": {"method": "lasso", "lambda": 10}}})
    wide = pd.DataFrame(np.random.default_rng(0).normal(size=(len(TABLE), 201))).add_prefix("x").assign(yb=TABLE.yb)
    ridge = {"full": {"penalty": {"method": "ridge", "lambda": 1}}}
    assert "has 201 inputs" in reason(wide, predictors={"x*": "linear"}, models=ridge)
