"""Whole studies that judge or update a published model."""

import json

import jsonschema
import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from scipy.special import expit
from sklearn.metrics import r2_score, roc_auc_score

import pipeline
from pipeline.api.check import check_file
from pipeline.api.lock import lock_plan
from pipeline.api.plan import plan_files
from pipeline.api.verify import verify_report
from pipeline.errors import InputError, PlanRefusedError
from pipeline.report.summaries.commands import check_summary
from pipeline.spec.load import load_file
from pipeline.study.execute import Run, Settings, execute
from pipeline.study.results import results_schema
from pipeline.validation import external
from tests.models.competing_cases import RESPONSE as COMPETING
from tests.models.competing_cases import competing_table
from tests.report.pages import leaked_values, pages
from tests.support import RESPONSES, simulate, spec_of, write_study

FRAME, EARLIER = simulate(240), simulate(240, seed=1)
EQUATION = "-2 + 0.04 * a - 0.5 * b + 0.4 * (g == 'mid')"
LP = (-2 + 0.04 * FRAME.a - 0.5 * FRAME.b + 0.4 * (FRAME.g == "mid")).to_numpy()
SURVIVAL = {20: 0.7, 50: 0.4}
RANKED = "c", "c_uno", "auc_20", "auc_50", "slope"
GAPPY = FRAME.assign(b=FRAME.b.mask(FRAME.index % 6 == 0), g=FRAME.g.mask(FRAME.index % 7 == 0))
LINEAR = {"a": "linear", "b": "linear", "g": "categorical"}
RESAMPLED = {"bootstrap": 10, "folds": 3, "repeats": 1}


@pytest.fixture(autouse=True)
def _few_resamples(monkeypatch):
    monkeypatch.setattr(external, "RESAMPLES", 20)


def equation(update=None, text=EQUATION, **keys):
    return {"published": {"source": "A paper", "linear_predictor": text} | keys} | (
        {"update": update} if update else {}
    )


def from_file(path, update=None):
    return {"published": {"source": "A paper", "file": str(path)}} | ({"update": update} if update else {})


def validation_spec(response="binary", **keys):
    spec = spec_of(response, **{"predictors": {}, "budget": {}} | keys)
    return {key: value for key, value in spec.items() if value != {}}


def study(frame=FRAME, response="binary", **keys):
    return pipeline.run(validation_spec(response, **keys), frame, jobs=1)


def developed(folder, frame=EARLIER, response="binary", **keys):
    pipeline.run(spec_of(response, **{"predictors": LINEAR} | keys), frame, jobs=1).write(folder / "earlier")
    return folder / "earlier/models/full.json"


def estimates(metrics):
    return {name: metric["estimate"] for name, metric in metrics.items()}


def cautions(report):
    return " ".join(caution["text"] for caution in report.results["cautions"])


def test_an_equation_and_its_updates_agree_with_statsmodels():
    report = study(models={"old": equation(), "level": equation("intercept"), "slope": equation("slope")})
    old, level, slope = report.results["models"].values()
    offset = sm.GLM(FRAME.yb, np.ones(240), sm.families.Binomial(), offset=LP).fit()
    line = sm.Logit(FRAME.yb, sm.add_constant(LP)).fit(disp=0)
    assert old["fit"]["c"] == pytest.approx(roc_auc_score(FRAME.yb, LP))
    assert old["fit"]["oe"] == pytest.approx(FRAME.yb.mean() / expit(LP).mean())
    assert [old["fit"]["intercept"], old["fit"]["slope"]] == pytest.approx([offset.params.iloc[0], line.params.iloc[1]])
    for model, name, fit in (level, "level", offset), (slope, "slope", line):
        assert [row["estimate"] for row in model["coefficients"].values()] == pytest.approx(fit.params.tolist())
        assert [row["se"] for row in model["coefficients"].values()] == pytest.approx(fit.bse.tolist(), rel=1e-5)
        assert report.model(name).predict(FRAME).predicted.to_numpy() == pytest.approx(fit.predict())
    band = expit(LP[:, None] + offset.conf_int().to_numpy())
    assert report.model("level").predict(FRAME)[["predicted_low", "predicted_high"]].to_numpy() == pytest.approx(band)
    assert report.results["budget"]["parameters"] == 0
    jsonschema.validate(report.results, results_schema())


def test_a_continuous_equation_is_on_the_scale_of_the_transform():
    response, text = RESPONSES["continuous"] | {"transform": "log"}, "2.1 + 0.004 * a - 0.05 * b"
    models = {"old": equation(text=text), "level": equation("intercept", text)}
    old, level = study(response=response, models=models).results["models"].values()
    lp = 2.1 + 0.004 * FRAME.a - 0.05 * FRAME.b
    assert old["fit"]["r2"] == pytest.approx(r2_score(np.log(FRAME.y), lp))
    residuals = np.log(FRAME.y) - lp
    intercept = level["coefficients"]["Intercept"]
    assert [intercept["estimate"], intercept["se"]] == pytest.approx([residuals.mean(), residuals.sem()])


def test_a_survival_equation_gives_its_risks_and_an_index_gives_none(tmp_path):
    models = {"old": equation(baseline_survival=SURVIVAL), "index": equation()}
    report = study(response="survival", models=models | {"level": equation("intercept"), "slope": equation("slope")})
    report.write(tmp_path)
    old, index, _, slope = report.results["models"].values()
    predicted = {
        name: pipeline.load_model(tmp_path / f"models/{name}.json").predict(FRAME) for name in report.results["models"]
    }
    assert predicted["old"].risk_50.to_numpy() == pytest.approx(1 - 0.4 ** np.exp(LP))
    assert list(predicted["index"]) == ["linear_predictor", "flags"]
    assert index["fit"] == pytest.approx({name: old["fit"][name] for name in RANKED})
    assert index["validation"]["metrics"]["auc_50"] == pytest.approx(old["validation"]["metrics"]["auc_50"])
    cox = sm.PHReg(FRAME.time, LP[:, None], FRAME.status, ties="efron").fit()
    assert [slope["coefficients"]["linear_predictor"][key] for key in ("estimate", "se")] == pytest.approx(
        [*cox.params, *cox.bse], rel=1e-5
    )
    ratios, hazard = np.exp(LP), 0.0
    for time in np.unique(FRAME.time[(FRAME.status == 1) & (FRAME.time <= 50)]):
        tied = ratios[(FRAME.time == time) & (FRAME.status == 1)]
        hazard += sum(1 / (ratios[FRAME.time >= time].sum() - k / len(tied) * tied.sum()) for k in range(len(tied)))
    assert predicted["level"].risk_50.to_numpy() == pytest.approx(-np.expm1(-hazard * ratios))


def test_under_competing_risks_an_index_has_the_c_of_a_model_with_risks():
    text, table = "0.6 * x - 0.5 * z", competing_table()
    models = {"old": equation(text=text, baseline_survival={5: 0.8, 12: 0.6}), "index": equation(text=text)}
    models |= {"slope": equation("slope", text), "own": {"family": "fine_gray"}}
    keys = {"data": {"path": "t", "derive": {"lp": text}}, "predictors": {"lp": "linear"}}
    old, index, slope, own = study(table, COMPETING, models=models, **keys).results["models"].values()
    assert [index["fit"][name] for name in ("c_uno", "auc_5")] == pytest.approx(
        [old["fit"]["c_uno"], old["fit"]["auc_5"]]
    )
    assert index["fit"]["c"] == pytest.approx(old["fit"]["c"]) == own["fit"]["c"]
    assert slope["coefficients"]["linear_predictor"] == pytest.approx(own["coefficients"]["lp"], rel=1e-5)
    assert old["fit"]["slope"] == pytest.approx(own["coefficients"]["lp"]["estimate"])


def test_risks_that_are_wrong_only_at_an_early_horizon_raise_a_caution():
    predicted = study(response="survival", models={"level": equation("intercept")}).model().predict(FRAME)
    right = float((1 - predicted.risk_50.iloc[0]) ** np.exp(-LP[0]))
    report = study(response="survival", models={"old": equation(baseline_survival={20: 0.95, 50: right})})
    texts = " ".join(caution["text"] for caution in report.results["cautions"])
    assert "so those risks are too low." in texts
    assert "calibration-in-the-large" not in texts


def test_a_tied_index_and_its_update_differ_by_exactly_nothing_in_c():
    models = {"index": equation(text="if_else(b > 0, -1, 0)"), "slope": equation("slope", "if_else(b > 0, -1, 0)")}
    report = study(response="survival", models=models, validation={"bootstrap": 50, "folds": 3, "repeats": 2})
    (pair,) = report.results["comparison"]["differences"]
    assert pair["cross_validation"]["c"] == pair["bootstrap"]["c"] == {"estimate": 0}


def test_an_update_is_validated_as_a_fit_of_the_same_column_is():
    keys = {"data": {"path": "t", "derive": {"lp": EQUATION}}, "predictors": {"lp": "linear"}, "validation": RESAMPLED}
    results = study(models={"old": equation(), "slope": equation("slope"), "own": {}}, **keys).results
    old, slope, own = results["models"].values()
    assert "bootstrap" not in old
    assert estimates(slope["cross_validation"]["metrics"]) == pytest.approx(
        estimates(own["cross_validation"]["metrics"])
    )
    assert slope["bootstrap"]["metrics"]["brier"] == pytest.approx(own["bootstrap"]["metrics"]["brier"])
    pair = next(
        pair for pair in results["comparison"]["differences"] if (pair["model"], pair["against"]) == ("own", "old")
    )
    gain = own["cross_validation"]["metrics"]["brier"]["estimate"] - old["fit"]["brier"]
    assert pair["cross_validation"]["brier"]["estimate"] == pytest.approx(gain)


def test_two_unchanged_models_are_compared_row_by_row():
    (pair,) = study(models={"old": equation(), "b": equation(text="-0.5 * b")}).results["comparison"]["differences"]
    gaps = (FRAME.yb - expit(-0.5 * FRAME.b)) ** 2 - (FRAME.yb - expit(LP)) ** 2
    brier = pair["as_published"]["brier"]
    assert brier["estimate"] == pytest.approx(gaps.mean())
    assert brier["high"] - brier["estimate"] == pytest.approx(1.98 * gaps.sem(), rel=0.02)


def test_an_input_that_is_no_predictor_limits_the_rows_and_enters_no_other_model():
    keys = {"predictors": {"a": "linear", "c": "linear"}, "missing": "complete_case"}
    keys |= {
        "reduction": [{"method": "pca", "components": 1}],
        "sensitivity": {"same": {"data": {"derive": {"u": "a"}}}},
    }
    results = study(GAPPY, models={"own": {}, "old": equation()}, **keys).results
    alone = study(GAPPY.dropna(), models={"own": {}}, **keys).results
    assert results["data"]["rows_used"] == results["sensitivity"]["same"]["data"]["rows_used"] == len(GAPPY.dropna())
    assert results["models"]["own"]["coefficients"] == alone["models"]["own"]["coefficients"]
    assert results["budget"] == alone["budget"]


def test_an_equation_reads_codes_even_where_the_study_merges_them():
    frame = FRAME.assign(grade=FRAME.g.map({"low": 1, "mid": 2, "top": 3}))
    predictors = {"grade": {"levels": {1: "low", 2: "high", 3: "high"}}}
    report = study(frame, predictors=predictors, models={"old": equation(text="0.3 * grade")})
    assert report.model().predict(frame).linear_predictor.to_numpy() == pytest.approx(0.3 * frame.grade)


def test_imputation_never_sees_the_response_or_the_other_candidates():
    report = study(GAPPY, missing="impute", models={"old": equation()})
    predicted = report.model().predict(GAPPY).predicted
    assert report.results["models"]["old"]["published"]["imputed_rows"] == GAPPY.isna().any(axis=1).sum()
    assert report.results["models"]["old"]["fit"]["brier"] == pytest.approx(((GAPPY.yb - predicted) ** 2).mean())
    keys = {"predictors": {"b": "linear", "c": "linear"}, "missing": {"method": "impute", "imputations": 2}}
    other = study(GAPPY.assign(yb=GAPPY.yb[::-1].to_numpy()), models={"old": equation(), "own": {}}, **keys)
    pd.testing.assert_series_equal(other.model().predict(GAPPY).predicted, predicted)


def test_the_rows_needed_for_a_precise_slope_are_near_rileys_formula():
    frame = simulate(4000)
    lp = (0.05 * (frame.a - 50) - 0.6 * frame.b).to_numpy()
    frame["yb"] = (np.random.default_rng(1).random(4000) < expit(lp)).astype(int)
    size = study(frame, models={"old": equation(text="0.05 * (a - 50) - 0.6 * b")}).results["models"]["old"][
        "sample_size"
    ]
    a, ab, b = (np.mean(lp**power * expit(lp) * expit(-lp)) for power in range(3))
    assert size["criteria"]["slope"]["rows"] == pytest.approx(a / (a * b - ab**2) / (0.2 / 3.92) ** 2, rel=0.1)
    assert (size["n"], size["met"]) == (size["criteria"]["slope"]["rows"], False)


@pytest.mark.parametrize("response", ["ordinal", "categorical", "poisson", "survival"])
def test_a_model_file_performs_as_it_does_in_its_own_studys_external_table(response, tmp_path):
    FRAME.to_csv(tmp_path / "later.csv", index=False)
    keys = {"data": {"path": "t", "derive": {"older": "a > 50"}}, "predictors": LINEAR | {"older": "linear"}}
    keys |= {"models": {"full": {"family": "weibull"}}} if response == "survival" else {}
    path = developed(
        tmp_path,
        EARLIER,
        response,
        validation={"bootstrap": 0, "folds": 0, "external": {"later": str(tmp_path / "later.csv")}},
        **keys,
    )
    expected = json.loads((tmp_path / "earlier/results.json").read_text())["models"]["full"]["external"]["later"]
    models = {"old": from_file(path)} | ({} if response == "categorical" else {"new": from_file(path, "slope")})
    report = study(response=response, models=models, predictors={"g": {"levels": {"top": "T", "mid": "M", "low": "M"}}})
    assert report.results["models"]["old"]["fit"] == pytest.approx(estimates(expected["metrics"]))
    assert "same rows" not in cautions(report)
    report.write(tmp_path / "out")
    for name in models:
        predicted = pipeline.load_model(tmp_path / f"out/models/{name}.json").predict(FRAME)
        assert predicted.drop(columns="flags").notna().all(axis=None)


@pytest.mark.parametrize("released", [False, True])
def test_a_model_that_was_fitted_to_these_rows_is_said_to_be(released, tmp_path):
    path = developed(tmp_path, FRAME)
    if released:
        path.write_text(
            json.dumps({key: value for key, value in json.loads(path.read_text()).items() if key != "origin"})
        )
    assert "fitted to these same rows" in cautions(study(FRAME[::-1], models={"old": from_file(path)}))
    assert "same rows" not in cautions(study(EARLIER, models={"old": from_file(path)}))


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"response": "binary"}, "Cox regression model, which does not predict"),
        ({"response": RESPONSES["survival"] | {"horizons": [20]}}, "horizons` is 20"),
        ({"response": RESPONSES["survival"] | {"event": 0, "censored": 1}}, "event is status = 1"),
        ({"response": RESPONSES["survival"] | {"column": "yb"}}, "predicts 'status'"),
        ({"response": RESPONSES["survival"] | {"unit": "months"}}, "the response in days"),
        ({"predictors": {"a": {"unit": "months"}}}, "'a' in years"),
        ({"frame": FRAME.replace({"g": {"top": "high"}})}, "model's own study had no such level"),
        ({"frame": FRAME.drop(columns="b")}, "no column 'b'"),
    ],
)
def test_a_model_file_that_does_not_suit_the_study_is_refused(changes, message, tmp_path):
    path = developed(
        tmp_path, response=RESPONSES["survival"] | {"unit": "days"}, predictors=LINEAR | {"a": {"unit": "years"}}
    )
    with pytest.raises(InputError, match=message):
        study(**{"response": "survival", "models": {"old": from_file(path)}} | changes)


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ({"models": {"old": equation(text="0.3 * (g == 'mdi')")}}, "never holds"),
        ({"models": {"old": equation(text="a + yb")}}, "is the response"),
        ({"models": {"old": equation(text="log(b)")}}, "undefined"),
        ({"models": {"old": equation(text="g")}}, "gives text"),
        ({"models": {"old": equation(text="1 / (1 + exp(2 - 0.05 * a))")}}, "formula for a risk"),
        ({"models": {"old": equation(text="1 - 0.9^exp(b)")}, "response": "survival"}, "formula for a risk"),
        ({"models": {"old": equation(text="−2 + 0.05 × a")}}, "in place of printed signs"),
        ({"models": {"old": equation(text="-2 + 0.05a")}}, r"Put \* between"),
        ({"models": {"old": equation(text="lp = -2 + 0.05 * a")}}, "right-hand side"),
        ({"models": {"old": equation(text="ln(a)")}}, "natural logarithm is log"),
        ({"subgroups": {"a": [40, 60]}}, "To cut a number"),
        ({"models": {"old": equation(text="agee")}}, "no column 'agee'"),
        ({"models": {"old": equation(text="is_missing(a)")}}, "data.derive"),
        ({"models": {"old": equation() | {"terms": ["a"]}}}, "does not apply"),
        ({"models": {"old": {"update": "slope"}}, "predictors": LINEAR}, "recalibrates a published"),
        ({"models": {"old": from_file("absent.json")}}, "cannot be read"),
        ({"models": {"old": equation(baseline_survival=SURVIVAL)}}, "does not apply to a binary"),
        ({"models": {"old": equation(baseline_survival={20: 0.7})}, "response": "survival"}, "risk only at 20"),
        ({"models": {"old": equation(baseline_survival={20: 0.3, 50: 0.6})}, "response": "survival"}, "rises"),
        ({"response": "survival", "validation": {"thresholds": [0.2]}}, "need risks"),
        ({"response": "ordinal"}, "Give a model `file`"),
        ({"purpose": "exploration"}, "purpose: prediction"),
        ({"validation": {"permutations": 9}}, "all of its models are published"),
        ({"sensitivity": {"young": {"subset": "a < 50"}}}, "published model has none"),
        ({"frame": GAPPY}, "spec does not say what to do"),
    ],
)
def test_what_has_no_sound_meaning_is_refused_by_check(keys, message):
    keys = {"models": {"old": equation()}} | keys
    frame = keys.pop("frame", FRAME)
    with pytest.raises(InputError, match=message):
        pipeline.check(validation_spec(**keys), frame)


def test_the_cache_the_lock_and_verify_notice_a_changed_model_file(tmp_path):
    path = developed(tmp_path)
    spec = write_study(tmp_path, FRAME, budget={}, models={"old": from_file("earlier/models/full.json")})

    def c_statistic():
        return execute(load_file(spec), Settings(cache=True)).results["models"]["old"]["fit"]["c"]

    before = c_statistic()
    pipeline.run(spec, jobs=1).write(tmp_path / "out")
    original = path.read_bytes()
    developed(tmp_path, simulate(240, seed=2))
    assert c_statistic() != before
    differs, account = verify_report(spec, tmp_path / "out")
    assert differs
    assert "model file of old changed" in account
    lock_plan(spec)
    path.write_bytes(original)
    with pytest.raises(PlanRefusedError, match="model file of old changed"):
        c_statistic()


def test_a_locked_equation_may_be_cited_otherwise_and_not_changed(tmp_path):
    def written(**keys):
        return write_study(
            tmp_path, FRAME, "survival", budget={}, models={"old": equation(**{"baseline_survival": SURVIVAL} | keys)}
        )

    lock_plan(written())
    assert pipeline.check(written(source="The same paper"))["plan"]["status"] == "locked"
    with pytest.raises(PlanRefusedError, match="baseline_survival"):
        pipeline.check(written(baseline_survival=SURVIVAL | {20: 0.71}))


def test_a_validation_is_reported_without_a_word_of_development(tmp_path):
    EARLIER.to_csv(tmp_path / "later.csv", index=False)
    validation = {"thresholds": [0.3], "external": {"later": str(tmp_path / "later.csv")}}
    keys = {"missing": "impute", "validation": validation, "report": {}, "budget": {}, "models": {"old": equation()}}
    spec = write_study(tmp_path, GAPPY, **keys)
    report = pipeline.run(spec, jobs=1)
    html, markdown = pages(report.files)
    prose = html.text.rpartition("Appendix Study specification")[0]
    assert html.tables == markdown.tables
    assert leaked_values(html) == []
    assert [word for word in ("udget", "pparent", "knot", "Rubin", "from the response", "fold") if word in prose] == []
    assert "Riley's criteria for a validation are not met" in prose
    assert html.table("Measure", "old")
    anchors = {attributes["id"] for _, attributes in html.tags if "id" in attributes}
    assert {attributes["href"][1:] for tag, attributes in html.tags if tag == "a"} <= anchors
    assert "Budget" not in check_summary(check_file(spec))
    assert "Published models add none" in pages(plan_files(Run(load_file(spec))), "plan")[0].text


def test_a_published_primary_model_outlives_a_rival_that_cannot_be_estimated():
    keys = {"predictors": {"leak": "linear"}, "report": {"formats": "markdown"}}
    report = study(FRAME.assign(leak=FRAME.yb + FRAME.a / 1000), models={"old": equation(), "own": {}}, **keys)
    assert [gap["name"] for gap in report.results["not_estimated"]] == ["own"]
    assert "We planned, but could not estimate, the “own” model" in report.files["report.md"].decode()


@pytest.mark.parametrize("family", ["cox", "lognormal"])
def test_methods_say_on_what_scale_a_model_file_was_updated(family, tmp_path):
    file = developed(tmp_path, response="survival", models={"full": {"family": family}})
    report = study(response="survival", models={"new": from_file(file, "intercept")}, report={"formats": ["markdown"]})
    methods = report.files["report.md"].decode().partition("## Results")[0]
    assert ("complementary log-log of the published risk" in methods) == (family == "lognormal")
    assert ("the published linear predictor as an offset" in methods) == (family == "cox")


def test_a_plan_does_not_count_a_published_models_inputs_as_candidates(tmp_path):
    keys = {"predictors": {"a": "linear", "c": "linear"}, "report": {"formats": ["markdown"]}}
    spec = write_study(tmp_path, FRAME, "binary", models={"own": {}, "old": equation()}, **keys)
    text = plan_files(Run(load_file(spec)))["plan.md"].decode()
    assert "2 candidates. Published models use 2 other inputs." in text
    assert "(VIF) of the candidate predictors and published models' inputs" in text
