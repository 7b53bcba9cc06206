"""Simulated studies against formulas, and against `run` on the same rows."""

import math

import numpy as np
import pytest
import statsmodels.api as sm
from scipy import stats
from scipy.special import logit
from sklearn.metrics import roc_auc_score
from statsmodels.stats.power import TTestIndPower

import pipeline
from pipeline.procedure import likelihood
from pipeline.responses.riley import binary_r2, likelihood_criteria
from pipeline.simulation import simulate as simulating
from pipeline.simulation.simulate import Simulator
from pipeline.simulation.studies import Analyst
from pipeline.simulation.summary import sufficient_sizes
from tests.simulation.studies import RESPONSES, STATED, SURVIVAL, prognosis, source_of, trial

ARM_ALONE = {"arm": {"levels": ["placebo", "drug"], "role": "exposure"}}
FEW = {"studies": 10, "test_rows": 1000}


def results(keys):
    return pipeline.simulate(keys, jobs=1).results


def test_power_coverage_and_width_are_those_of_the_t_test():
    assume = {"rows": 100, "studies": 600, "effect": 1, "predictors": {"arm": STATED["arm"]}}
    keys = trial("continuous", assume, predictors=ARM_ALONE, models={"full": {"errors": "classical"}})
    found = results(keys)["sizes"]["100"]["full"]
    assert found["power"] == pytest.approx(TTestIndPower().power(0.5, 50, 0.05), abs=2.5 * found["power_se"])
    assert found["power_se"] == pytest.approx(math.sqrt(0.7 * 0.3 / 600), rel=0.05)
    assert found["coverage"] == pytest.approx(0.95, abs=0.02)
    assert found["width"] == pytest.approx(2 * stats.t.ppf(0.975, 98) * 2 * math.sqrt(4 / 100), rel=0.02)


def test_power_is_counted_at_the_level_given():
    assume = {"rows": 100, "studies": 200, "effect": {"arm": 1}, "alpha": 0.005, "predictors": {"arm": STATED["arm"]}}
    found = results(trial("continuous", assume, predictors=ARM_ALONE))["sizes"]["100"]["full"]
    assert found["power"] == pytest.approx(TTestIndPower().power(0.5, 50, 0.005), abs=2.5 * found["power_se"])


def test_power_is_schoenfelds():
    assume = {"rows": 300, "studies": 500, "effect": -0.45, "censoring": 0, "predictors": {"arm": STATED["arm"]}}
    found = results(trial("survival", assume, predictors=ARM_ALONE))["sizes"]["300"]["full"]
    schoenfeld = stats.norm.cdf(0.45 * math.sqrt(0.4 * 300 / 4) - stats.norm.ppf(0.975))
    assert found["power"] == pytest.approx(schoenfeld, abs=2.5 * found["power_se"])
    assert found["estimate"]["median"] == pytest.approx(-0.45, abs=0.03)


def ten_predictors(kind="binary", **assume):
    stated = {"predictors": {"x*": {"mean": 0, "sd": 1}}}
    return prognosis(kind, stated | assume, predictors={f"x{j}": "linear" for j in range(10)})


def test_the_slope_at_rileys_size_is_near_nine_tenths():
    max_r2 = 1 - (0.3**0.3 * 0.7**0.7) ** 2
    riley = math.ceil(likelihood_criteria(10, binary_r2(0.7, 0.3), max_r2)["shrinkage"])
    found = results(ten_predictors(rows=[riley, 2 * riley, 3 * riley], studies=400))
    assert found["riley_rows"] == pytest.approx(riley, rel=0.03)
    assert found["budget_rows"] == 15 * 10 / 0.3
    assert found["sizes"][str(riley)]["full"]["slope"]["median"] == pytest.approx(0.9, abs=0.02)
    assert found["minimum_rows"] == 3 * riley
    assert 2 * riley < found["interpolated_rows"] < 3 * riley
    assert 0.69 < found["sizes"][str(3 * riley)]["full"]["c"]["median"] < 0.7


def test_the_interpolated_size_is_that_of_a_z_test():
    power = {rows: stats.norm.cdf(0.2 * math.sqrt(rows) - 1.96) for rows in (50, 100, 400)}
    assert sufficient_sizes(power, 0.8, 10_000) == (400, math.ceil(((1.96 + 0.8416) / 0.2) ** 2))
    assert sufficient_sizes(power, 0.1, 10_000) == (50, None)
    assert sufficient_sizes(power, 0.99, 10_000) == (None, None)


@pytest.mark.parametrize("kind", ["binary", "ordinal", "categorical"])
def test_studies_fitted_together_are_those_fitted_alone(kind, monkeypatch):
    keys = prognosis(kind, {"rows": 14, "studies": 30, "test_rows": 1000})
    together = results(keys)["sizes"]["14"]["full"]
    monkeypatch.setattr(simulating, "fits_together", lambda *_: False)
    alone = results(keys)["sizes"]["14"]["full"]
    assert 0 < alone["failed"] < 1
    assert together["failures"] == alone["failures"]
    for metric in ("c", "brier", "slope", "error"):
        assert together[metric] == pytest.approx(alone[metric], rel=1e-5, abs=1e-7)


def table_of(cohort):
    table = cohort.predictors.frame.assign(y=cohort.response["y"])
    return table if cohort.clusters is None else table.assign(ward=cohort.clusters)


SPLINE = {"age": {"knots": 4}} | ARM_ALONE
CLUSTERED = {"data": {"path": "not_yet.csv", "cluster": "ward"}}
IN_WARDS = {"icc": 0.1, "cluster_size": 8, "predictors": STATED | {"arm": STATED["arm"] | {"per_cluster": False}}}


@pytest.mark.parametrize(
    ("assume", "keys"),
    [
        ({"missing": 0.1}, {"missing": {"method": "impute", "imputations": 3}}),
        ({"missing": 0.1}, {"missing": "complete_case", "models": {"full": {"select": {"method": "backward"}}}}),
        (IN_WARDS, CLUSTERED),
        (IN_WARDS, CLUSTERED | {"models": {"full": {"random": "intercept"}}}),
    ],
    ids=["imputation", "selection", "clusters", "mixed"],
)
def test_a_study_gives_the_effect_that_run_gives_on_its_rows(assume, keys):
    keys = trial("binary", assume | {"c": 0.7}, predictors=SPLINE, budget={"justification": "A test."}, **keys)
    scenario = Simulator(source_of(keys)).scenario
    simulated = Analyst(scenario).results(200, 3, ["full"])["full"]["arm=drug"]
    run = pipeline.run(keys, table_of(scenario.cohort(200, 3)), jobs=1).results["models"]["full"]["effects"]["arm=drug"]
    assert simulated == pytest.approx((run["estimate"], run["low"], run["high"], run["p"], 0.5))


def test_a_study_is_scored_as_its_model_file_would_be_in_the_new_rows():
    keys = prognosis("binary", predictors=SPLINE, validation="none", budget={"justification": "A test."})
    scenario = Simulator(source_of(keys)).scenario
    simulated, new = Analyst(scenario).results(150, 0, ["full"])["full"], scenario.new_rows
    model = pipeline.run(keys, table_of(scenario.cohort(150, 0)), jobs=1).model("full")
    risk, y = model.predict(new.predictors)["predicted"].to_numpy(), new.outcome.y
    slope, true_slope = (
        sm.Logit(y, sm.add_constant(logit(p))).fit(disp=0).params[1] for p in (risk, new.true_means[0])
    )
    assert simulated["c"] == pytest.approx(roc_auc_score(y, risk))
    assert simulated["slope"] == pytest.approx(slope / true_slope, rel=2e-3)
    assert simulated["error"] == pytest.approx(np.abs(risk - new.true_means[0]).mean())


@pytest.mark.parametrize("kind", RESPONSES)
def test_a_large_study_recovers_the_true_model(kind):
    strength = {"c": None, "r2": 0.3} if kind == "continuous" else {}
    scenario = Simulator(source_of(prognosis(kind, {"test_rows": 4000} | strength))).scenario
    found = Analyst(scenario).results(20_000, 0, ["full"])["full"]
    assert found["r2" if strength else "c"] == pytest.approx(0.3 if strength else 0.7, abs=0.006)
    assert found["slope"] == pytest.approx(1, abs=0.06)
    assert found["error"] < 0.05 * scenario.new_rows.true_means.std() + 0.003


def test_a_cluster_trial_has_the_power_that_its_design_effect_leaves():
    stated = {"arm": {"shares": [0.5, 0.5], "per_cluster": True}}
    assume = IN_WARDS | {"rows": 400, "studies": 200, "effect": 0.6, "predictors": stated}
    found = results(trial("continuous", assume, predictors=ARM_ALONE, **CLUSTERED))["sizes"]["400"]["full"]
    power = TTestIndPower().power(0.3 / math.sqrt((1 + 7 * 0.1) / 8), 25, 0.05)
    assert found["power"] == pytest.approx(power, abs=2.5 * found["power_se"])
    assert found["width"] == pytest.approx(2 * stats.t.ppf(0.975, 48) * 2 * math.sqrt(4 * 1.7 / 400), rel=0.04)


def test_failed_studies_count_against_power_and_not_against_coverage():
    found = results(trial("binary", {"rows": 16, "studies": 60, "effect": 4}))["sizes"]["16"]["full"]
    fitted = found["estimate"]["studies"]
    assert found["failed"] == pytest.approx(1 - fitted / 60) and found["failed"] > 0.5
    assert found["failures"]["separation"] > 25
    assert found["power"] <= fitted / 60 < found["coverage"]


def test_a_model_on_another_scale_has_power_but_no_coverage():
    models = {"cox": {}, "weibull": {"family": "weibull"}, "blind": {"terms": ["age"]}}
    found = results(trial("survival", FEW | {"effect": 1.5}, models=models))["sizes"]["200"]
    assert [found[name].get("power") for name in models] == [1, 1, None]
    assert ["coverage" in found[name] for name in models] == [True, False, False]


def test_each_contrast_has_its_effect_and_the_weakest_real_one_sets_the_size():
    arms = {"arm": {"levels": ["placebo", "sham", "low", "high"], "role": "exposure"}}
    assume = {"rows": [40, 600], "studies": 20, "effect": [0, 1, 3], "predictors": {"arm": {"shares": [0.25] * 4}}}
    found = results(trial("continuous", assume, predictors=arms))
    large = found["sizes"]["600"]["full"]
    medians = {key: contrast["estimate"]["median"] for key, contrast in large["contrasts"].items()}
    assert medians == pytest.approx({"arm=sham": 0, "arm=low": 1, "arm=high": 3}, abs=0.2)
    assert found["sizes"]["40"]["full"]["estimate"] == found["sizes"]["40"]["full"]["contrasts"]["arm=low"]["estimate"]
    assert found["minimum_rows"] == 600


def test_a_numbers_effect_is_that_of_its_contrast():
    dose = {"dose": {"role": "exposure", "transform": "log", "contrast": [[10, 20], [10, 40]]}}
    assume = FEW | {"rows": 3000, "predictors": {"dose": {"mean": 20, "sd": 10}}}
    found = results(trial("continuous", assume, predictors=dose))["sizes"]["3000"]["full"]["contrasts"]
    assert [contrast["estimate"]["median"] for contrast in found.values()] == pytest.approx([0.5, 1], rel=0.1)


def test_a_stratum_that_some_studies_lack_does_no_harm():
    stated = STATED | {"site": {"shares": [0.6, 0.39, 0.01]}}
    keys = prognosis("survival", FEW | {"rows": 80, "predictors": stated}, response=SURVIVAL | {"strata": "site"})
    found = results(keys)["sizes"]["80"]["full"]
    assert found["error"]["studies"] == 10
    assert found["c"]["median"] == pytest.approx(0.69, abs=0.02)


def test_a_rare_event_is_judged_on_enough_rows():
    scenario = Simulator(source_of(prognosis("binary", {"prevalence": 0.004, "effect": 0.3}))).scenario
    new = scenario.new_rows
    assert new.outcome.y.sum() > 250
    assert roc_auc_score(new.outcome.y, new.true_means[0]) == pytest.approx(0.7, abs=0.01)
    assert scenario.truth.effect("arm", "placebo", "drug") == pytest.approx(0.3)


@pytest.mark.parametrize("kind", ["binary", "ordinal", "count"])
def test_a_true_mixed_model_is_calibrated_in_new_clusters(kind):
    keys = prognosis(
        kind, IN_WARDS | {"icc": 0.3, "test_rows": 20_000}, models={"full": {"random": "intercept"}}, **CLUSTERED
    )
    assert Simulator(source_of(keys)).scenario.new_rows.true_slope == pytest.approx(1, abs=0.03)


@pytest.mark.parametrize("clustered", [False, True])
def test_a_randomised_study_has_its_arms_in_proportion(clustered):
    stated = STATED | {"arm": {"shares": [0.25, 0.75], "per_cluster": clustered}}
    assume = (IN_WARDS if clustered else {}) | {"predictors": stated, "correlation": 0.5}
    keys = trial("binary", assume, report={"randomised": True}, **(CLUSTERED if clustered else {}))
    scenario = Simulator(source_of(keys)).scenario
    assert {(scenario.cohort(96, number).predictors.frame["arm"] == "drug").sum() for number in range(20)} == {72}
    everyone = scenario.population.complete.frame
    assert everyone["age"].corr(everyone["arm"].cat.codes) == pytest.approx(0, abs=0.03)


def test_a_contrast_that_no_study_can_estimate_has_no_power():
    arms = {"arm": {"levels": ["placebo", "drug", "rare"], "role": "exposure"}}
    assume = FEW | {"rows": 40, "effect": 5, "predictors": {"arm": {"shares": [0.5, 0.499, 0.001]}}}
    found = results(trial("continuous", assume, predictors=arms, report={"randomised": True}))
    assert [each["power"] for each in found["sizes"]["40"]["full"]["contrasts"].values()] == [1, 0]
    assert found["minimum_rows"] is None


@pytest.mark.parametrize("model", [{"select": {"method": "backward"}}, {"penalty": {"method": "lasso"}}], ids=str)
def test_a_study_predicts_as_run_does_though_it_records_no_path(model):
    keys = ten_predictors(**FEW) | {"models": {"m": model}, "validation": "none", "budget": {"justification": "Test."}}
    scenario = Simulator(source_of(keys)).scenario
    simulated, new = Analyst(scenario).results(150, 0, ["m"])["m"], scenario.new_rows
    risk = pipeline.run(keys, table_of(scenario.cohort(150, 0)), jobs=1).model("m").predict(new.predictors)["predicted"]
    assert simulated["error"] == pytest.approx(np.abs(risk - new.true_means[0]).mean())


@pytest.mark.parametrize(
    ("kind", "model"),
    [
        *((kind, {}) for kind in RESPONSES),
        ("binary", {"penalty": {"method": "firth"}}),
        ("binary", {"select": {"method": "backward"}}),
        ("competing", {"family": "fine_gray"}),
        *(("survival", {"family": family}) for family in ("weibull", "lognormal", "royston_parmar")),
    ],
    ids=str,
)
def test_imputations_fitted_together_are_those_fitted_alone(kind, model, monkeypatch):
    missing = {"method": "impute", "imputations": 3}
    keys = trial(kind, {"missing": 0.1}, predictors=SPLINE, missing=missing, models={"full": model})
    analyst = Analyst(Simulator(source_of(keys)).scenario)
    together = analyst.results(150, 0, ["full"])["full"]
    monkeypatch.setattr(likelihood, "_MAX_STACKED_MEMBER", 0)
    alone = analyst.results(150, 0, ["full"])["full"]
    assert np.array([*together.values()]) == pytest.approx(np.array([*alone.values()]), rel=1e-5)
