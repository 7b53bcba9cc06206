import numpy as np
import pytest
import statsmodels.formula.api as smf

from pipeline import EstimationError, InputError
from tests.support import model, run, simulate

ROLES = {
    "b": {"role": "exposure", "contrast": [0, 1]},
    "a": {"role": "confounder"},
    "s": {"type": "categorical", "role": "modifier"},
}


def test_crude_and_adjusted_effects_by_level_of_a_modifier():
    frame = simulate()
    found = run(frame, purpose="effect", predictors=ROLES, models={"m": {"terms": ["b*s", "a"]}}).results["exposure"]
    assert [one["at"] for one in found["effects"]] == ["f", "m"]
    for kind, formula in ("crude", "yb ~ b * s"), ("adjusted", "yb ~ b * s + a"):
        fit = smf.logit(formula, frame).fit(disp=0)
        for one, contrast in zip(found["effects"], ["b", "b + b:s[T.m]"], strict=True):
            wanted = fit.t_test(contrast)
            assert one[kind]["estimate"] == pytest.approx(wanted.effect[0])
            assert [one[kind]["ratio"][end] for end in ("low", "high")] == pytest.approx(np.exp(wanted.conf_int()[0]))


def test_a_role_that_the_model_ignores_raises_a_caution():
    cautions = run(simulate(), purpose="effect", predictors=ROLES, models={"m": {"terms": ["b", "s"]}}).results[
        "cautions"
    ]
    said = " ".join(caution["text"] for caution in cautions)
    assert "no interaction of s" in said
    assert "confounder a is not in" in said


def test_a_study_of_an_effect_needs_an_exposure():
    with pytest.raises(InputError, match="role: exposure"):
        run(simulate(), purpose="effect")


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
        "less": ({"drop": "g"}, {"models": {"m": {"terms": ["a", "b"]}}}),
        "response": ({"response": {"column": "y", "type": "continuous"}}, {"response": "continuous"}),
    }
    results = run(
        frame, predictors=forms, models=terms, sensitivity={name: one for name, (one, _) in variants.items()}
    ).results
    for name, (_, keys) in variants.items():
        alone = model(frame, **{"predictors": forms, "models": terms} | keys)
        assert results["sensitivity"][name]["coefficients"] == alone["coefficients"]
    main, fewer = results["models"]["m"]["effects"]["a"], results["sensitivity"]["rows"]["effects"]["a"]
    assert (fewer["start"], fewer["end"]) == (main["start"], main["end"])


@pytest.mark.parametrize(
    ("variant", "says"),
    [
        ({}, "changes nothing"),
        ({"data": {"were": "a > 0"}}, "Did you mean 'where'"),
        ({"data": {"where": "aa > 0"}}, r"sensitivity\.v.*no column 'aa'"),
        ({"drop": ["zz"]}, "not a predictor"),
        ({"response": {"transform": "log"}}, "does not apply to a binary response"),
    ],
)
def test_a_mistake_in_a_variant_is_placed_in_it(variant, says):
    with pytest.raises(InputError, match=says):
        run(simulate(), sensitivity={"v": variant})


def test_after_a_search_the_exposures_interval_comes_from_the_bootstrap():
    keys = {"models": {"m": {"terms": ["*", "c"], "select": {"method": "backward"}}}, "validation": {"folds": 0}}
    results = run(simulate(), purpose="effect", predictors=ROLES | {"c": "linear"}, **keys).results
    (found,), slope = results["exposure"]["effects"], results["models"]["m"]["coefficients"]["b"]
    assert "p" not in found["adjusted"]
    assert [found["adjusted"]["ratio"][end] for end in ("low", "high")] == pytest.approx(
        np.exp([slope["low"], slope["high"]])
    )


def test_a_dropped_predictor_leaves_the_reduction_too():
    def score(*columns):
        return [{"method": "score", "name": "sum", "by": "sum", "columns": columns}]

    forms = dict.fromkeys("abc", "linear")
    found = run(simulate(), predictors=forms, reduction=score(*"abc"), sensitivity={"v": {"drop": "c"}}).results
    alone = model(simulate(), predictors=dict.fromkeys("ab", "linear"), reduction=score(*"ab"))
    assert found["sensitivity"]["v"]["coefficients"] == alone["coefficients"]


def test_an_effect_that_cannot_be_estimated_is_an_error():
    with pytest.raises(EstimationError, match="effect of 'b' cannot be estimated"):
        run(simulate().eval("a = 2 * b"), purpose="effect", predictors=ROLES)
    with pytest.raises(InputError, match="reference level 'low'"):
        run(simulate(), data={"path": "t", "where": "g != 'low'"}, predictors={"g": {"levels": ["low", "mid", "top"]}})
