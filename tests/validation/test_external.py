import numpy as np
import pytest
import statsmodels.api as sm
import statsmodels.formula.api as smf
from sklearn.metrics import roc_auc_score

from pipeline import InputError
from tests.support import RESPONSES, run, simulate

FORMS = {"a": "linear", "b": "linear", "g": "categorical"}


def validated(folder, study, outside, response="binary", block=None, **keys):
    outside.to_csv(folder / "other.csv", index=False)
    validation = {"bootstrap": 0, "folds": 0, "external": {"other": {"path": "other.csv", **(block or {})}}}
    results = run(study, response, home=folder, validation=validation, **{"predictors": FORMS} | keys).results
    return results["models"]["full"], results["external"]["other"]


def test_external_metrics_and_intervals_agree_with_the_libraries(tmp_path):
    study, outside = simulate(), simulate(600, seed=1)
    lp = smf.logit("yb ~ a + b + g", study).fit(disp=0).predict(outside, which="linear")
    slope = sm.Logit(outside.yb, sm.add_constant(lp)).fit(disp=0)
    intercept = sm.Logit(outside.yb, np.ones(600), offset=lp).fit(disp=0)

    model, mix = validated(tmp_path, study, outside)
    found = model["external"]["other"]["metrics"]
    assert found["c"]["estimate"] == pytest.approx(roc_auc_score(outside.yb, lp))
    for name, fit in ("slope", slope), ("intercept", intercept):
        assert found[name]["estimate"] == pytest.approx(fit.params.iloc[-1], abs=1e-7)
        assert [found[name]["low"], found[name]["high"]] == pytest.approx(fit.conf_int().iloc[-1].tolist(), abs=0.05)
    assert mix["case_mix"]["predictors"]["a"]["median"] == pytest.approx(outside.a.median())


@pytest.mark.parametrize("response", RESPONSES)
def test_on_the_studys_own_rows_it_is_the_apparent_performance(tmp_path, response):
    frame = simulate(150)
    model, _ = validated(tmp_path, frame, frame.iloc[::-1], response)
    found = model["external"]["other"]["metrics"]
    assert found["slope"]["estimate"] == pytest.approx(1, abs=1e-6)
    shared = found.keys() & model["fit"].keys()
    assert shared
    assert {name: found[name]["estimate"] for name in shared} == pytest.approx(
        {name: model["fit"][name] for name in shared}
    )


def test_the_studys_derive_applies_and_its_where_does_not(tmp_path):
    data = {"path": "table.csv", "derive": {"half": "a / 2"}, "where": "b > -1"}
    outside = simulate(seed=1)
    _, mix = validated(
        tmp_path, simulate(), outside, block={"where": "c > 0"}, data=data, predictors={"half": "linear"}
    )
    assert mix["rows_used"] == (outside.c > 0).sum()
    assert mix["case_mix"]["predictors"]["half"]["mean"] == pytest.approx(outside.a[outside.c > 0].mean() / 2)


def test_external_rows_are_imputed_without_their_response(tmp_path):
    study, outside = simulate(), simulate(seed=1)
    study.loc[::7, "a"], outside.loc[::2, "a"] = np.nan, np.nan
    spreads = [
        validated(tmp_path, study, rows, missing="impute")[0]["external"]["other"]["linear_predictor"]
        for rows in (outside, outside.assign(yb=1 - outside.yb))
    ]
    assert spreads[0] == spreads[1]


@pytest.mark.parametrize(
    ("spoil", "says"),
    [
        (lambda frame: frame.drop(columns="b"), "no column 'b'"),
        (lambda frame: frame.assign(g="new"), "other.csv, line 2.*'new'"),
        (lambda frame: frame.assign(a=frame.a.mask(frame.index == 3)), "other.csv, line 5.*missing"),
        (lambda frame: frame.assign(yb=0), "no events"),
    ],
)
def test_an_external_table_that_does_not_fit_is_refused(tmp_path, spoil, says):
    with pytest.raises(InputError, match=says):
        validated(tmp_path, simulate(), spoil(simulate(seed=1)))


def test_the_response_cannot_reach_an_external_predictor_unnoticed(tmp_path):
    outside = simulate(seed=1)
    with pytest.raises(InputError, match="'a' is derived from the response"):
        validated(tmp_path, simulate(), outside.drop(columns="a"), block={"derive": {"a": "yb * 2"}})
    external = {"other": {"path": "other.csv", "where": "y > 9"}}
    outside.to_csv(tmp_path / "other.csv", index=False)
    found = run(simulate(), "continuous", home=tmp_path, validation={"bootstrap": 0, "folds": 0, "external": external})
    assert "y > 9 reads the response" in found.results["cautions"][-1]["text"]


def test_an_ordinal_response_coded_otherwise_is_refused(tmp_path):
    with pytest.raises(InputError, match="column 'yo': '4' is not one of its levels"):
        validated(tmp_path, simulate(), simulate(seed=1).eval("yo = yo + 1"), "ordinal")
