import numpy as np
import pytest
import statsmodels.formula.api as smf

import pipeline
from pipeline import InputError
from pipeline.study.variant_cautions import new_cautions
from tests.support import RESPONSES, model, run, simulate, spec_of, write_study

ADULTS = {"path": "table.csv", "where": "a > 40"}
EFFECT = {"purpose": "effect", "predictors": {"b": {"role": "exposure"}, "a": "linear", "s": "categorical"}}


def variant(frame, keys, response="binary", **study):
    return run(frame, response, sensitivity={"v": keys}, **study).results["sensitivity"]["v"]


def cautions(results):
    return [caution["text"] for caution in results["cautions"]]


def test_each_variant_is_the_study_that_it_describes():
    frame, terms = simulate(), {"m": {"terms": ["a", "b*g"]}}
    forms = {"a": {"knots": 3}, "b": "linear", "g": "categorical"}
    variants = {
        "rows": ({"data": {"where": "a > 45"}}, {"data": {"path": "t", "where": "a > 45"}}),
        "form": ({"predictors": {"a": "linear"}}, {"predictors": forms | {"a": "linear"}}),
        "more": (
            {"predictors": {"c": "linear"}},
            {"predictors": forms | {"c": "linear"}, "models": {"m": {"terms": ["a", "b*g", "c"]}}},
        ),
        "subset": ({"subset": "a > 45"}, {"data": {"path": "t", "where": "a > 45"}}),
        "terms": ({"terms": ["a*b"]}, {"models": {"m": {"terms": ["a*b"]}}}),
        "less": ({"drop": "g"}, {"models": {"m": {"terms": ["a", "b"]}}}),
        "response": ({"response": {"column": "y", "type": "continuous"}}, {"response": "continuous"}),
    }
    results = run(
        frame, predictors=forms, models=terms, sensitivity={name: keys for name, (keys, _) in variants.items()}
    ).results
    for name, (_, keys) in variants.items():
        alone = model(frame, **{"predictors": forms, "models": terms} | keys)
        assert results["sensitivity"][name]["coefficients"] == alone["coefficients"]
    main, fewer = results["models"]["m"]["effects"]["a"], results["sensitivity"]["rows"]["effects"]["a"]
    assert (fewer["start"], fewer["end"]) == (main["start"], main["end"])


@pytest.mark.parametrize(
    ("keys", "says"),
    [
        ({}, "changes nothing"),
        ({"data": {"were": "a > 0"}}, "Did you mean 'where'"),
        ({"data": {"where": "aa > 0"}}, r"sensitivity\.v.*no column 'aa'"),
        ({"subset": "a > 900"}, "No rows meet"),
        ({"subset": "a > 45", "predictors": {"zz": "linear"}}, "no column 'zz'"),
        ({"widen": True}, "needs the conditions"),
        ({"unset": "strata"}, "Did you mean 'response.strata'"),
        ({"unset": "data.cluster"}, "does not set 'data.cluster'"),
        ({"unset": "data.na", "data": {"na": "9"}}, "both set and unset"),
        ({"terms": "a:b"}, "needs a in the model too"),
        ({"drop": ["zz"]}, "not a predictor"),
        ({"response": {"transform": "log"}}, "does not apply to a binary response"),
    ],
)
def test_a_mistake_in_a_variant_is_placed_in_it(keys, says):
    with pytest.raises(InputError, match=says):
        run(simulate(), sensitivity={"v": keys})


def test_a_dropped_predictor_leaves_the_reduction_too():
    def score(*columns):
        return [{"method": "score", "name": "sum", "by": "sum", "columns": columns}]

    forms = dict.fromkeys("abc", "linear")
    results = run(simulate(), predictors=forms, reduction=score(*"abc"), sensitivity={"v": {"drop": "c"}}).results
    alone = model(simulate(), predictors=dict.fromkeys("ab", "linear"), reduction=score(*"ab"))
    assert results["sensitivity"]["v"]["coefficients"] == alone["coefficients"]


@pytest.mark.parametrize("weights", [[1, 2, 5], {"a": 1, "b": 2, "c": 5}])
def test_a_dropped_predictor_takes_its_weight_with_it(weights):
    frame, score = simulate(), {"method": "score", "by": "weights", "columns": ["a", "b", "c"], "weights": weights}
    result = variant(frame, {"drop": "b"}, predictors=dict.fromkeys("abc", "linear"), reduction=[score])
    expected = smf.logit("yb ~ I(a + 5 * c)", frame).fit(disp=0).params.iloc[1]
    assert result["coefficients"]["score"]["estimate"] == pytest.approx(expected)


def test_dropping_a_predictor_spares_a_glob_and_a_name_that_hold_its_own():
    frame = simulate().assign(a2=lambda d: d.c, **{"a:b": lambda d: d.at_risk})
    forms = dict.fromkeys(["a", "a2", "b", "a:b"], "linear")
    assert variant(frame, {"drop": "a"}, predictors=forms, models={"m": {"terms": "a*"}})["terms"] == ["a2", "a:b"]
    assert variant(frame, {"drop": "a"}, predictors=forms, models={"m": {"terms": ["a", "a:b"]}})["terms"] == ["a:b"]


def test_no_override_is_silently_ignored():
    frame = simulate().rename(columns={"a": "x1", "b": "x2"})
    study = {"predictors": {"x*": "linear", "c": "linear"}, "models": {"m": {"terms": "x*"}}}
    assert "x2'" in variant(frame, {"predictors": {"x*": {"knots": 3}}}, **study)["coefficients"]
    assert variant(frame, {"data": {"ignore": "x2"}}, **study)["terms"] == ["x1"]
    assert variant(frame, {"predictors": {"c": "linear"}}, **study)["terms"] == ["x1", "x2", "c"]


@pytest.mark.parametrize(
    ("response", "keys", "other", "says"),
    [
        ("binary", {"penalty": {"method": "firth"}}, "continuous", "Firth"),
        ("binary", {"penalty": {"method": "firth"}}, "survival", "Firth"),
        ("continuous", {"select": {"method": "backward", "criterion": "cp"}}, "binary", "cp needs a continuous"),
    ],
)
def test_a_variant_is_validated_as_a_whole_study(response, keys, other, says):
    with pytest.raises(InputError, match=rf"(?s)sensitivity\.v.*{says}.*unset"):
        variant(simulate(), {"response": RESPONSES[other]}, response, models={"m": keys})
    unset = variant(simulate(), {"response": RESPONSES[other], "unset": list(keys)}, response, models={"m": keys})
    assert unset["coefficients"] == model(simulate(), other)["coefficients"]


@pytest.mark.parametrize(
    ("keys", "rows"),
    [
        ({"subset": "b > 0"}, "a > 40 and b > 0"),
        ({"data": {"where": ["a > 40", "b > 0"]}}, "a > 40 and b > 0"),
        ({"data": {"where": "a > 50"}}, "a > 50"),
        ({"data": {"where": "a > 35"}, "widen": True}, "a > 35"),
        ({"data": {"where": []}}, "a > 0"),
        ({"unset": "data.where", "subset": "b > 0"}, "b > 0"),
    ],
)
def test_a_variant_narrows_freely_and_widens_when_it_says_so(keys, rows):
    frame = simulate()
    assert variant(frame, keys, data=ADULTS)["data"]["rows_used"] == len(frame.query(rows))


@pytest.mark.parametrize("condition", ["b > 0", "a > 35"])
def test_a_variant_cannot_drop_the_studys_eligibility_in_silence(condition):
    frame = simulate()
    outside = len(frame.query(f"{condition} and a <= 40"))
    with pytest.raises(InputError, match=rf"(?s)condition a > 40, which {outside} of its rows.*subset.*widen"):
        variant(frame, {"data": {"where": condition}}, data=ADULTS)


def test_unsetting_a_key_gives_the_study_without_it(tmp_path):
    frame = simulate().assign(unit=lambda d: d.index // 3, c=lambda d: d.c.round())
    stratified = RESPONSES["survival"] | {"strata": "s"}
    study = {
        "data": {"path": "table.csv", "cluster": "unit", "na": "-1"},
        "missing": "complete_case",
        "reduction": [{"method": "pca", "columns": ["b", "c"], "components": 1}],
        "models": {"m": {"override": {"a": "linear"}, "shrink": "heuristic"}},
    }
    unset = ["data.cluster", "data.na", "response.strata", "reduction", "override", "shrink"]
    path = write_study(tmp_path, frame, stratified, **study, sensitivity={"v": {"unset": unset}})
    result, plain = pipeline.run(path, jobs=1).results["sensitivity"]["v"], model(frame, "survival")
    assert result["coefficients"].keys() == plain["coefficients"].keys()
    for name, coefficient in plain["coefficients"].items():
        assert result["coefficients"][name] == pytest.approx(coefficient)


def test_new_terms_keep_only_the_overrides_and_forced_terms_that_they_hold():
    keys = {"override": {"a": "linear", "b": {"degree": 2}}, "select": {"method": "backward", "force": ["b", "c"]}}
    result = variant(simulate(), {"terms": ["a", "c"]}, models={"m": keys})
    assert list(result["coefficients"]) == ["Intercept", "a", "c"]


def test_a_variant_uses_the_studys_quartiles_of_a_modifier():
    frame, keys = simulate(), EFFECT | {"models": {"m": {"terms": ["b*a", "s"]}}}
    rows = variant(frame, {"subset": "a > 38"}, **keys)["exposure"]["effects"]
    slopes = smf.logit("yb ~ b * a + s", frame.query("a > 38")).fit(disp=0).params
    quartiles, spread = frame.a.quantile([0.25, 0.5, 0.75]), np.ptp(frame.b.quantile([0.25, 0.75]))
    assert [row["at"] for row in rows] == pytest.approx(quartiles.tolist())
    expected = spread * (slopes["b"] + slopes["b:a"] * quartiles)
    assert [row["adjusted"]["estimate"] for row in rows] == pytest.approx(expected.tolist())


def test_a_variant_holds_predictors_at_the_studys_values_and_keeps_its_reference_levels():
    frame = simulate()
    frame.loc[:29, "g"] = "absent"
    study = {"data": {"path": "t", "where": "g != 'absent'"}, "models": {"m": {"terms": ["a", "b*g"]}}}
    wider = {"data": {"where": "g != 'low' or c > 0.5"}, "widen": True}
    results = run(frame, **study, sensitivity={"v": wider}).results
    main, result = results["models"]["m"], results["sensitivity"]["v"]
    assert result["held_at"] == main["held_at"]
    assert result["effects"]["b"]["given"] == {"g": "low"}
    assert {result["effects"][f"g={level}"]["start"] for level in ("absent", "mid", "top")} == {"low"}


def test_a_transform_that_has_no_value_at_the_studys_quartile_uses_the_variants():
    frame = simulate()
    effect = variant(frame, {"subset": "b > 0", "predictors": {"b": {"transform": "log"}}})["effects"]["b"]
    assert [effect["start"], effect["end"]] == pytest.approx(frame.b[frame.b > 0].quantile([0.25, 0.75]).tolist())


def test_a_subset_on_a_predictor_leaves_it_out_of_the_model():
    frame = simulate()
    result = variant(frame, {"subset": "s == 'm'"}, **EFFECT, models={"m": {"terms": ["b*s", "a"]}})
    assert (result["constant"], result["terms"]) == ({"s": "m"}, ["b", "a"])
    expected = smf.logit("yb ~ b + a", frame.query("s == 'm'")).fit(disp=0).params["b"]
    assert result["coefficients"]["b"]["estimate"] == pytest.approx(expected)


def test_a_subset_without_the_reference_level_compares_with_the_next():
    frame, forms = simulate(), {"g": {"levels": ["low", "top", "mid"]}}
    (effect,) = variant(frame, {"subset": "g != 'low'"}, "continuous", predictors=forms)["effects"].values()
    means = frame.groupby("g").y.mean()
    assert (effect["start"], effect["end"]) == ("top", "mid")
    assert effect["estimate"] == pytest.approx(means["mid"] - means["top"])


@pytest.mark.parametrize(
    ("keys", "says", "known_before_fitting"),
    [
        ({"subset": "yb == 0"}, "no results", True),
        ({"subset": "s == 'm'"}, "exposure 's' takes one value", True),
        ({"predictors": {"separator": "linear"}}, "separation in separator", False),
    ],
)
def test_a_variant_that_cannot_be_estimated_is_reported_and_stops_nothing(keys, says, known_before_fitting):
    frame = simulate().eval("separator = yb + at_risk / 10")
    forms = {"s": {"type": "categorical", "role": "exposure"}, "a": "linear"}
    spec = spec_of(purpose="effect", predictors=forms, sensitivity={"bad": keys, "good": {"drop": "a"}})
    results = pipeline.run(spec, frame, jobs=1).results
    assert list(results["sensitivity"]) == ["good"]
    assert [(entry["part"], entry["name"]) for entry in results["not_estimated"]] == [("sensitivity", "bad")]
    (caution,) = (text for text in cautions(results) if "analysis “bad”" in text)
    assert says in caution and "full" not in caution
    assert (caution in cautions(pipeline.check(spec, frame))) == known_before_fitting


def test_a_variants_own_cautions_reach_the_study_and_the_studys_are_not_repeated():
    frame = simulate().assign(unit=lambda d: d.index // 10)
    variants = {"clustered": {"data": {"cluster": "unit"}}, "selected": {"subset": "yb == 1 or c > 0"}}
    raised = cautions(run(frame, sensitivity=variants).results)
    assert any(
        text.startswith("Sensitivity analysis “clustered”: The 300 rows come from 30 clusters") for text in raised
    )
    assert any(text.startswith("Sensitivity analysis “selected”:") and "uses the outcome" in text for text in raised)
    clustered = run(frame, data={"path": "t", "cluster": "unit"}, sensitivity={"v": {"subset": "c > -1.5"}}).results
    assert not any("Sensitivity analysis" in text for text in cautions(clustered))


@pytest.mark.parametrize("absent", ["low", "top"])
@pytest.mark.parametrize(("response", "equations"), [("binary", 1), ("categorical", 2)])
def test_a_variant_spends_nothing_on_a_level_that_it_lacks(absent, response, equations):
    study = {"predictors": {"a": "linear", "g": {"levels": ["low", "mid", "top"]}}, "models": {"m": {"terms": ["a*g"]}}}
    found = variant(simulate(600), {"subset": f"g != '{absent}'"}, response, **study)
    assert found["budget"]["parameters"] == 3 * equations


def test_a_variant_that_reverses_the_effect_or_goes_over_budget_raises_a_caution():
    frame = simulate(600).eval("y = 3 * a / 10 - b / 2 + c / 10")
    variants = {"crude": {"drop": "a"}, "few": {"subset": "c > 1.7"}, "most": {"subset": "c > -1"}}
    raised = cautions(run(frame, "continuous", **EFFECT, sensitivity=variants).results)
    assert "In the sensitivity analysis “crude”, the effect of b changes direction." in raised
    assert any(text.startswith("The sensitivity analysis “few” exceeds the parameter limit") for text in raised)
    assert not any("“most”" in text for text in raised)


@pytest.mark.parametrize("rows", [1, 2])
@pytest.mark.parametrize("form", [{"type": "categorical"}, {}])
def test_an_exposure_held_by_one_or_two_rows_draws_a_caution(rows, form):
    frame = simulate().assign(dose=lambda d: (d.index < rows).astype(int))
    study = {"purpose": "effect", "predictors": {"dose": form | {"role": "exposure"}, "a": "linear"}}
    assert any(
        "dose" in caution["text"] for caution in pipeline.check(spec_of("continuous", **study), frame)["cautions"]
    )


def test_widened_rows_that_cannot_support_the_model_stop_nothing_but_a_mistake_in_them_does():
    frame = simulate()
    frame.loc[frame.a <= 40, "a"] = 30.0
    study = {"data": ADULTS, "sensitivity": {"young": {"data": {"where": "a < 35 or a > 74"}, "widen": True}}}
    (entry,) = run(frame, **study).results["not_estimated"]
    assert (entry["name"], "3 knots" in entry["cause"]) == ("young", True)
    with pytest.raises(InputError, match="outside its range"):
        run(frame, **study, predictors={"a": {"range": [35, 100]}, "b": "linear"})


def test_a_subset_repeats_no_doubt_about_clusters():
    frame = simulate().assign(unit=lambda d: d.index // 5)
    keys = {"data": {"path": "t", "cluster": "unit"}, "sensitivity": {"v": {"subset": "unit > 3"}}}
    record = run(frame, **keys).record
    assert "clusters" in {caution.topic for caution in record.sensitivity["v"].cautions}
    assert "clusters" not in {
        caution.topic for caution in new_cautions(record.sensitivity["v"].cautions, record.cautions)
    }


def test_a_sparse_cell_of_an_interaction_is_a_caution():
    frame = simulate()
    frame = frame.drop(frame.query("g == 'top' and s == 'm'").index[2:])
    study = {"predictors": {"g": "categorical", "s": "categorical"}, "models": {"m": {"terms": ["g*s"]}}}
    assert any(
        "Fewer than 5 rows have g = top with s = m," in text
        for text in cautions(run(frame, "continuous", **study).results)
    )
    assert not any("Fewer than 5 rows" in text for text in cautions(run(simulate(), "continuous", **study).results))
