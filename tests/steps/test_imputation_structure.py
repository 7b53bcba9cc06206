"""Imputation keeps what ties predictors together: curves, interactions, `derive` and clusters."""

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from scipy.special import expit, softmax

import pipeline
from pipeline.api.predict import predict_file
from pipeline.data import layout
from pipeline.steps.imputation.compatible import level_log_odds
from tests.support import RESPONSES, model, run, simulate, spec_of

FEW = {"method": "impute", "imputations": 5}
BMI = {
    "path": "t",
    "derive": {"metres": "height / 100", "bmi": "weight / metres ** 2", "obese": "if_else(bmi >= 30, 'yes', 'no')"},
}
BODY = {"bmi": "linear", "obese": "categorical", "height": "linear"}


def bodies(rows=300):
    random = np.random.default_rng(0)
    height, weight = random.normal(170, 10, rows), random.lognormal(4.3, 0.2, rows)
    frame = pd.DataFrame(
        {"height": height, "weight": weight, "y": 1500 * weight / height**2 + random.normal(size=rows)}
    )
    return frame.assign(height=frame.height.mask(frame.index % 5 == 0), weight=frame.weight.mask(frame.index % 7 == 0))


def sites(count=40):
    """z belongs to the site, and x mostly does."""
    random, site = np.random.default_rng(1), np.repeat(np.arange(count), 6)
    z, x = random.normal(size=count)[site], random.normal(size=count)[site] + 0.2 * random.normal(size=len(site))
    return pd.DataFrame({"site": site, "x": x, "z": z, "y": 0.5 * (x + z) + random.normal(size=len(site))})


def report_of(frame, **keys):
    spec = spec_of("continuous", missing=FEW, **keys)
    spec["data"] = {key: value for key, value in spec["data"].items() if key != "path"}
    return pipeline.run(spec, frame, jobs=1)


def test_derived_predictors_follow_from_imputed_inputs_in_the_table_and_in_resamples():
    frame = bodies()
    done = run(frame, "continuous", data=BMI, predictors=BODY, missing=FEW, validation={"bootstrap": 20, "folds": 0})
    weighed = frame.weight.notna()
    for table in *done.values["imputing"].tables, pd.DataFrame(done.values["imputing"].without_response()):
        assert (table.bmi * table.height**2 / 1e4)[weighed].to_numpy() == pytest.approx(frame.weight[weighed])
        assert ((table.obese == "yes") == (table.bmi >= 30)).all()
    assert done.results["missing"]["recomputed"] == ["bmi", "obese"]
    assert done.results["models"]["full"]["bootstrap"]["failed"] == 0


def test_new_rows_use_the_inputs_that_they_have_unless_they_bring_their_own_derived_column():
    fitted = report_of(bodies(), data=BMI, predictors=BODY).model()
    new = pd.DataFrame({"height": [np.nan, np.nan], "weight": [60.0, 110.0]})
    light, heavy = fitted.predict(new).linear_predictor
    assert heavy - light > 2
    own = fitted.predict(new.assign(bmi=np.nan, obese="no")).linear_predictor
    assert own[0] == pytest.approx(own[1])


@pytest.mark.parametrize(
    "derive", ["if_else(b > 1, NA, b * c)", "log(a)", "if_else(is_missing(b), a, b)"], ids=["cleans", "alone", "fills"]
)
def test_a_column_that_cannot_or_need_not_be_recomputed_is_imputed_as_it_is(derive):
    frame = simulate().assign(a=lambda d: d.a.mask(d.index % 3 == 0), b=lambda d: d.b.mask(d.index % 4 == 0))
    keys = {"data": {"path": "t", "derive": {"d": derive}}, "predictors": {"d": "linear", "c": "linear"}}
    assert "recomputed" not in run(frame, missing=FEW, **keys).results["missing"]


def test_a_derived_total_beside_its_parts_is_aliased_as_on_complete_data():
    frame = simulate().assign(b=lambda d: d.b.mask(d.index % 4 == 0))
    keys = {
        "data": {"path": "t", "derive": {"total": "b + c"}},
        "predictors": dict.fromkeys(["b", "c", "total"], "linear"),
    }
    assert model(frame, "continuous", missing=FEW, **keys)["aliased"] == ["total"]


def test_a_cluster_has_one_value_and_its_other_rows_count():
    full = sites()
    frame = full.assign(z=full.z.mask((full.site < 10) | (full.index % 3 == 0)), x=full.x.mask(full.index % 4 == 0))
    keys = {"data": {"path": "t", "cluster": "site"}, "predictors": {"x": "linear", "z": "linear"}}
    done = run(frame, "continuous", missing=FEW, validation={"bootstrap": 20, "folds": 0}, **keys)
    for table in *done.values["imputing"].tables, pd.DataFrame(done.values["imputing"].without_response()):
        assert (table.z.groupby(full.site).nunique() == 1).all()
        assert (table.z == full.z)[full.site >= 10].all()
        # Without its cluster, the error would have an SD of about 1.
        assert (table.x - full.x)[frame.x.isna()].std() < 0.5
    assert done.results["missing"]["cluster_level"] == ["z"]


def test_predict_reads_a_clusters_other_rows_wherever_they_are_in_the_file(tmp_path, monkeypatch):
    full = sites()
    keys = {"data": {"cluster": "site"}, "predictors": {"x": "linear", "z": "linear"}}
    report = report_of(full.assign(x=full.x.mask(full.index % 4 == 0)), **keys)
    report.write(tmp_path / "report")
    new = full.assign(z=full.z.mask(full.index % 6 > 0)).sample(frac=1, random_state=0)
    new.to_csv(tmp_path / "new.csv", index=False)
    monkeypatch.setattr(layout, "CHUNK_CELLS", 40)
    predict_file(tmp_path / "report/models/full.json", tmp_path / "new.csv", tmp_path / "out.csv", {})
    wanted = report.model().predict(full).linear_predictor[new.index].to_numpy()
    assert pd.read_csv(tmp_path / "out.csv").linear_predictor.to_numpy() == pytest.approx(wanted)
    assert report.model().predict(new.drop(columns="site")).linear_predictor.to_numpy() != pytest.approx(wanted)


@pytest.mark.parametrize("family", RESPONSES)
def test_every_family_keeps_its_effects_where_an_incomplete_predictor_is_curved_and_interacts(family):
    full, random = simulate(1500, 2), np.random.default_rng(2)
    keys = {"models": {"m": {"terms": ["a", "b*g"]}}}
    frame = full.assign(**{name: full[name].mask(random.random(1500) < 0.25) for name in "abg"})
    truth, result = (
        model(full, family, **keys)["coefficients"],
        model(frame, family, missing=FEW, **keys)["coefficients"],
    )
    assert max(abs(row["estimate"] - truth[name]["estimate"]) / row["se"] for name, row in result.items()) < 2.5


@pytest.mark.parametrize(
    ("term", "keys"),
    [
        ("x:z", {"predictors": {"x": "linear", "z": "linear"}, "models": {"m": {"terms": "x*z"}}}),
        (
            "xx",
            {"predictors": dict.fromkeys(["x", "xx", "z"], "linear"), "data": {"path": "t", "derive": {"xx": "x * x"}}},
        ),
    ],
)
def test_an_interaction_or_a_square_is_unbiased_and_covered_when_high_responses_lack_it(term, keys):
    rows = []
    for seed in range(40):
        random = np.random.default_rng(seed)
        z = random.normal(size=300)
        x = 0.4 * z + 0.9 * random.normal(size=300)
        y = 0.5 * (x + z + x * (z if term == "x:z" else x)) + random.normal(size=300)
        frame = pd.DataFrame({"x": np.where(random.random(300) < expit(y / 1.4 - 1.3), np.nan, x), "z": z, "y": y})
        rows.append(model(frame, "continuous", missing=FEW, **keys)["coefficients"][term])
    assert np.mean([row["estimate"] for row in rows]) == pytest.approx(0.5, abs=0.025)
    assert np.mean([row["low"] < 0.5 < row["high"] for row in rows]) >= 0.875


def hazards(rows):
    """Complete, and with x missing in about half of the rows that have an event."""
    random = np.random.default_rng(0)
    z = random.normal(size=rows)
    x = 0.4 * z + 0.9 * random.normal(size=rows)
    event, censoring = random.exponential(50 / np.exp(x + 0.5 * z)), random.exponential(50, rows)
    full = pd.DataFrame({"x": x, "z": z, "time": np.minimum(event, censoring), "status": (event < censoring) * 1})
    return full, full.assign(x=full.x.mask(random.random(rows) < 0.15 + 0.35 * full.status))


HAZARDS = {"predictors": {"x": "linear", "z": "linear"}, "missing": FEW}


def test_a_linear_predictors_hazard_ratio_is_not_shrunk():
    full, frame = hazards(6000)
    wanted = sm.PHReg(full.time, full[["x", "z"]], status=full.status).fit().params[0]
    assert model(frame, "survival", **HAZARDS)["coefficients"]["x"]["estimate"] == pytest.approx(wanted, abs=0.05)


@pytest.mark.parametrize("form", ["linear", {"levels": [0, 1]}])
def test_censoring_that_depends_on_an_incomplete_predictor_does_not_shrink_its_hazard_ratio(form):
    random = np.random.default_rng(0)
    x, z = random.normal(size=(2, 10000))
    x = np.exp(0.6 * x) if form == "linear" else 1.0 * (x > 0)
    event, censoring = random.exponential(50 / np.exp([0.4 * z - 0.7 * x, 0.7 * x]))
    full = pd.DataFrame({"x": x, "z": z, "time": np.minimum(event, censoring), "status": (event < censoring) * 1})
    frame = full.assign(x=full.x.mask(random.random(len(x)) < 0.2 + 0.3 * full.status))
    keys = {"predictors": {"x": form, "z": "linear"}, "missing": FEW}
    found = model(frame, "survival", **keys)["coefficients"]["x" if form == "linear" else "x=1"]["estimate"]
    assert found == pytest.approx(sm.PHReg(full.time, full[["x", "z"]], status=full.status).fit().params[0], abs=0.06)


@pytest.mark.parametrize("form", ["linear", {"levels": [0, 1]}])
def test_a_rate_ratio_is_not_shrunk(form):
    random = np.random.default_rng(0)
    x, z, log_time = random.normal(size=(3, 6000))
    x = x if form == "linear" else 1.0 * (x > 0)
    full = pd.DataFrame({"x": x, "z": z + 0.5 * x, "at_risk": np.exp(log_time)})
    full["yp"] = random.poisson(full.at_risk * np.exp(0.4 * full.z - 0.7 * x))
    frame = full.assign(x=full.x.mask(random.random(len(x)) < np.where(full.yp, 0.5, 0.2)))
    wanted = sm.Poisson(full.yp, sm.add_constant(full[["x", "z"]]), offset=log_time).fit(disp=0).params["x"]
    found = model(frame, "poisson", predictors={"x": form, "z": "linear"}, missing=FEW)["coefficients"]
    assert found["x" if form == "linear" else "x=1"]["estimate"] == pytest.approx(wanted, abs=0.03)


@pytest.mark.parametrize("kind", ["continuous", "poisson"])
def test_a_mixed_models_slopes_are_not_shrunk(kind):
    random, site = np.random.default_rng(0), np.arange(3000) // 10
    x, z = random.normal(size=3000), random.integers(2, size=3000)
    eta = 0.5 * x + 0.4 * z + 0.4 * x * z + 1.2 * random.normal(size=300)[site]
    full = pd.DataFrame({"x": x, "z": z, "site": site, "at_risk": 1, "y": eta + 0.7 * random.normal(size=3000)})
    full["yp"] = random.poisson(np.exp(eta - 0.5))
    frame = full.assign(x=full.x.mask(random.random(3000) < 0.35))
    keys = {"data": {"path": "t", "cluster": "site"}, "predictors": {"x": "linear", "z": "linear"}, "missing": FEW}
    keys["models"] = {"mixed": {"terms": ["x*z"], "random": "intercept"}}
    wanted, found = (model(table, kind, **keys)["coefficients"] for table in (full, frame))
    for term in "x", "x:z":
        assert found[term]["estimate"] == pytest.approx(wanted[term]["estimate"], abs=0.05)


@pytest.mark.parametrize(("rows", "drawn"), [(30, None), (100, ["x"])])
def test_a_linear_predictor_of_survival_is_drawn_by_the_likelihood_given_enough_events(rows, drawn):
    assert run(hazards(rows)[1], "survival", **HAZARDS).results["missing"].get("by_likelihood") == drawn


def test_a_splines_contrast_is_that_of_the_complete_table_with_the_same_knots():
    random = np.random.default_rng(0)
    x, z = random.normal(size=(2, 8000))
    full = pd.DataFrame({"x": x, "z": z, "y": 0.5 * (x + x**2 + z) + random.normal(size=8000)})
    frame = full.assign(x=full.x.mask(random.random(8000) < expit(full.y / 1.4 - 1.3)))
    keys = {"predictors": {"x": {"knots": [-1.7, -0.7, -0.1, 0.4, 1.3], "contrast": [0, 1.5]}, "z": "linear"}}
    wanted, found = (model(table, "continuous", missing=FEW, **keys)["effects"]["x"] for table in (full, frame))
    assert found["estimate"] == pytest.approx(wanted["estimate"], abs=0.07)


def test_a_factors_levels_are_weighted_by_a_multinomial_regression_that_keeps_an_empty_cell_empty():
    random = np.random.default_rng(0)
    means = random.normal(size=(300, 2))
    levels = (means @ [[0, 1, 0], [0, 1, -1]] + random.gumbel(size=(300, 3))).argmax(axis=1)
    # With counts this large, the Bayesian bootstrap's weights are all but equal.
    shares = softmax(level_log_odds(levels, 3, means, np.full(300, 1e8), random), axis=1)
    assert shares == pytest.approx(sm.MNLogit(levels, sm.add_constant(means)).fit(disp=0).predict(), abs=1e-3)
    group = np.arange(300) % 2
    shares = softmax(level_log_odds(levels % (2 + group), 3, 1.0 * group[:, None], np.ones(300), random), axis=1)
    assert shares[group == 0, 2].sum() < 0.1


def test_values_past_the_observed_ones_keep_to_the_range_the_sign_and_whole_numbers():
    random = np.random.default_rng(3)
    x = random.lognormal(3, 0.5, 400).round().clip(max=75)
    frame = pd.DataFrame({"x": np.where(x > 60, np.nan, x), "y": (x / 20) ** 2 + random.normal(size=400)})
    done = run(frame, "continuous", predictors={"x": {"degree": 2, "range": [0, 64]}}, missing=FEW)
    values = np.concatenate([table.x for table in done.values["imputing"].tables])
    assert (values % 1 == 0).all()
    assert values.min() > 0
    assert frame.x.max() < values.max() <= 64
