"""Performance across centres and in subgroups."""

import numpy as np
import pytest
import statsmodels.api as sm
from scipy.special import expit
from sklearn.metrics import roc_auc_score

import pipeline
from pipeline.errors import InputError
from pipeline.models.slope import calibration_slope, slope_influence
from pipeline.validation.intervals import Variance, metric_interval
from pipeline.validation.meta_analysis import random_effects
from tests.support import RESPONSES, model, run, simulate, spec_of

LINEAR = {"a": "linear", "b": "linear"}
BY_SITE = {"bootstrap": 0, "folds": 0, "centres": "site"}


def with_sites(rows=400, seed=0):
    return simulate(rows, seed).assign(site=np.resize(["east", "north", "south", "west"], rows))


def predicted(train, test):
    fit = sm.Logit(train["yb"], sm.add_constant(train[["a", "b"]])).fit(disp=0)
    return sm.add_constant(test[["a", "b"]]) @ fit.params


def cautions(results):
    return " ".join(caution["text"] for caution in results["cautions"])


def test_pooling_agrees_with_metafor():
    fit = random_effects(np.array([0.2, 0.9, 0.4, 1.5, -0.1]), np.array([0.04, 0.09, 0.01, 0.2, 0.05]))
    assert fit[:6] == pytest.approx((0.490925, 0.712037, 1.47246, 0.46421, 0.831743, 0.005292), abs=2e-5)
    assert not fit.too_narrow
    assert random_effects(np.array([0.99, 1, 1.02, 1.01]), np.full(4, 0.04)).too_narrow


def test_pooling_takes_variances_that_are_far_apart():
    assert random_effects(np.array([0.0, 30.0]), np.array([1e-18, 1.0])).i2 == pytest.approx(1 - 1 / 900)


@pytest.mark.parametrize("kind", RESPONSES)
def test_predictions_that_differ_by_rounding_error_have_no_calibration_slope(kind):
    frame = simulate(120)
    study = run(frame, kind, predictors=LINEAR)
    family = study.value(study.steps.models["full"].fit.procedure.output).family
    eta, rows = np.tile(frame["b"].to_numpy(), (1, family.equations, 1)), np.ones((1, len(frame)))
    assert np.isfinite(calibration_slope(family, None, eta * 1e-3, rows)).all()
    assert np.isnan(calibration_slope(family, None, eta * 1e-16, rows)).all()
    assert np.isnan(slope_influence(family, eta[0] * 1e-16, rows[0] > 0)).all()


def test_a_centre_is_predicted_without_its_rows_or_its_clusters():
    frame = with_sites().assign(family=np.arange(400))
    frame.loc[1:40:4, "family"] -= 1
    frame.loc[390:, "site"] = None
    data = {"path": "table.csv", "cluster": "family"}
    east = model(frame, predictors=LINEAR, data=data, validation=BY_SITE)["centres"]["groups"]["east"]
    test = frame[frame["site"] == "east"]
    eta, y = predicted(frame[~frame["family"].isin(test["family"])], test), test["yb"]
    expected = {
        "c": roc_auc_score(y, eta),
        "oe": y.mean() / expit(eta).mean(),
        "slope": sm.Logit(y, sm.add_constant(eta.to_numpy())).fit(disp=0).params.iloc[1],
        "intercept": sm.GLM(y, np.ones(len(y)), sm.families.Binomial(), offset=eta).fit().params.iloc[0],
    }
    assert {name: east["metrics"][name]["estimate"] for name in expected} == pytest.approx(expected, abs=1e-5)


def test_a_centre_without_events_is_pooled_and_a_tiny_one_is_not_named():
    frame = with_sites()
    frame.loc[frame["site"] == "west", "yb"] = 0
    frame.loc[:2, "site"] = "hamlet"
    results = run(frame, predictors=LINEAR, validation=BY_SITE).results
    centres = results["models"]["full"]["centres"]
    west = centres["groups"]["west"]["metrics"]
    assert "hamlet" not in centres["groups"]
    assert "c" not in west
    assert 0 == west["oe"]["estimate"] < west["oe"]["high"] < 0.1
    assert (centres["pooled"]["oe"]["centres"], centres["pooled"]["c"]["centres"]) == (4, 3)


@pytest.mark.parametrize(
    "keys",
    [
        {"predictors": LINEAR | {"site": "categorical"}},
        {"predictors": LINEAR, "response": RESPONSES["survival"] | {"strata": ["site"]}},
    ],
)
def test_a_model_that_needs_the_centre_is_judged_by_its_ranking_alone(keys):
    assert set(model(with_sites(), validation=BY_SITE, **keys)["centres"]["pooled"]) == {"c", "slope"}


def test_a_slope_that_is_a_rounding_error_has_no_interval_and_so_no_weight():
    """A centre with a constant response gave these. An error in small units may really be so small."""
    estimate, variance = 4.9e-32, Variance(5.9e-65, 58)
    assert metric_interval("slope", estimate, variance).low is None
    assert 0 < metric_interval("mse", estimate, variance).low < estimate


def test_a_centre_has_no_measure_past_its_follow_up():
    frame = with_sites()
    frame.loc[(frame["site"] == "west") & (frame["time"] > 30), ["time", "status"]] = 30, 0
    west = model(frame, "survival", predictors=LINEAR, validation=BY_SITE)["centres"]["groups"]["west"]
    assert west["short_follow_up"] == ["50"]
    assert {name for name in west["metrics"] if name.startswith("oe")} == {"oe_20"}


def test_subgroups_net_benefit_is_that_of_held_out_predictions():
    frame = simulate().assign(fold=np.arange(300) % 3)
    risk = expit(np.concatenate([predicted(frame[frame["fold"] != k], frame[frame["fold"] == k]) for k in range(3)]))
    frame = frame.sort_values("fold", kind="stable").assign(risk=risk)
    validation = {"bootstrap": 0, "folds": "fold", "thresholds": [0.3]}
    women = model(frame, predictors=LINEAR, subgroups=["s"], validation=validation)["subgroups"]["s"]["f"]
    own = frame[frame["s"] == "f"]
    gains = (own["risk"] >= 0.3) * np.where(own["yb"], 1, -0.3 / 0.7)
    (curve,) = women["decision"].values()
    assert curve["estimate"] == pytest.approx([gains.mean()])
    assert curve["high"][0] - curve["estimate"][0] == pytest.approx(1.98 * gains.sem(), rel=0.02)


def test_a_subgroup_s_c_pools_the_pairs_within_each_fold():
    frame = simulate().assign(fold=np.arange(300) % 3)
    concordant = pairs = 0
    for k in range(3):
        women = frame[(frame["fold"] == k) & (frame["s"] == "f")]
        count = women["yb"].sum() * (1 - women["yb"]).sum()
        concordant += count * roc_auc_score(women["yb"], predicted(frame[frame["fold"] != k], women))
        pairs += count
    result = model(frame, predictors=LINEAR, subgroups=["s"], validation={"bootstrap": 0, "folds": "fold"})
    assert result["subgroups"]["s"]["f"]["metrics"]["c"]["estimate"] == pytest.approx(concordant / pairs)


@pytest.mark.parametrize(
    "response",
    [
        *(RESPONSES[kind] for kind in ("binary", "ordinal", "categorical", "survival")),
        RESPONSES["survival"] | {"strata": "s", "entry": "start"},
        RESPONSES["survival"] | {"column": "cause", "event": 1, "competing": 2},
    ],
)
def test_folds_are_not_ranked_against_each_other(response):
    """Between folds, a level's predictions are highest where its held-out rows had the fewest events."""
    frame = simulate(240, 1)
    frame = frame.assign(cause=frame.status.mask((frame.status == 0) & (frame.c > 0), 2), start=frame.time // 3)
    validation = {"bootstrap": 0, "folds": 5, "repeats": 2}
    result = model(frame, response, predictors={"g": "categorical"}, subgroups=["g"], validation=validation)
    overall, together = result["cross_validation"]["metrics"], result["subgroups_together"]["metrics"]
    for name in overall.keys() & {"c", "c_uno", "auc_20"}:
        assert together[name]["estimate"] == pytest.approx(overall[name]["estimate"])
    level = result["subgroups"]["g"]["low"]["metrics"]
    assert level["c"] == {"estimate": 0.5}
    assert "slope" not in level


def test_a_group_that_is_served_badly_raises_a_caution():
    frame, keys = (
        simulate(1000),
        {"predictors": LINEAR, "subgroups": ["s"], "validation": {"bootstrap": 0, "repeats": 1}},
    )
    assert "does worse" not in cautions(run(frame, "continuous", **keys).results)
    frame["y"] += frame["s"] == "f"
    assert "performs worse in some subgroups by s" in cautions(run(frame, "continuous", **keys).results)


@pytest.mark.parametrize("response", RESPONSES)
def test_every_response_is_judged_with_imputation_and_in_an_external_table(response, tmp_path):
    frame = with_sites()
    frame.loc[::17, "b"] = np.nan
    simulate(150, 1).to_csv(tmp_path / "other.csv", index=False)
    validation = BY_SITE | {"external": {"other": str(tmp_path / "other.csv")}}
    missing = {"method": "impute", "imputations": 2}
    spec = spec_of(response, predictors=LINEAR, subgroups=["b", "s"], validation=validation, missing=missing)
    report = pipeline.run(spec, frame, jobs=1)
    rows = report.subgroups().xs("slope", level="metric")["rows"].sort_index()
    assert (rows["centres", "b"].sum(), len(rows["centres", "b"]), rows["other", "b"].sum()) == (400, 4, 150)
    assert report.pooled_centres().loc["slope", "centres"] == len(report.centres().xs("slope", level="metric")) == 4


def test_published_models_and_learners_are_judged_and_reported():
    frame, published = with_sites(), {"source": "A paper", "linear_predictor": "0.05 * (a - 50) - 0.6 * b"}
    models = {"old": {"published": published}, "updated": {"published": published, "update": "slope"}}
    models |= {"full": {}, "trees": {"learner": "random_forest"}}
    validation = BY_SITE | {"thresholds": [0.3, 0.5]}
    keys = {"models": models, "subgroups": ["s"], "validation": validation, "report": {"formats": ["markdown"]}}
    report = pipeline.run(spec_of(predictors=LINEAR, **keys), frame, jobs=1)
    east = frame[frame["site"] == "east"]
    expected = roc_auc_score(east["yb"], 0.05 * east["a"] - 0.6 * east["b"])
    assert report.centres("old").loc[("east", "c"), "estimate"] == pytest.approx(expected)
    assert all(len(report.subgroup_net_benefit(name)) == 4 and len(report.pooled_centres(name)) for name in models)
    assert "Validation across centres" in report.files["report.md"].decode()


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ({"subgroups": ["s"]}, "holds none out"),
        ({"validation": {"centres": "yb"}}, "is the response"),
        ({"validation": {"centres": "c"}}, "two centres"),
    ],
)
def test_what_has_no_meaning_is_refused(keys, message):
    with pytest.raises(InputError, match=message):
        run(simulate(), **keys)
