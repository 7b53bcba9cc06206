"""The response against the predictors: correlations, smooths, conditioning plots and partial residuals."""

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
import statsmodels.formula.api as smf
from scipy import stats

from pipeline.diagnostics.scatter import loess, scatter
from pipeline.errors import InputError
from pipeline.responses.axes import ResponseAxis
from tests.report.sections import MARKDOWN, section_text
from tests.support import RESPONSES, run, simulate

FRAME = simulate()
LINEAR = {"a": "linear", "b": "linear", "g": "categorical", "s": "categorical"}
EVERYTHING = MARKDOWN | {
    "associations": True,
    "partial_residuals": True,
    "conditioning": [{"predictor": "a", "given": ["b", "s"]}, {"predictor": "g", "given": "s"}],
}


def explored(frame=FRAME, response="continuous", report=None, **keys):
    return run(frame, response, **{"predictors": LINEAR, "report": EVERYTHING | (report or {})} | keys)


def correlations(study, index=0):
    listed = study.record.associations.responses[index].correlations
    return {(each.predictor, each.level): each for each in listed}


def conditioning(study):
    return study.value(study.steps.exploration.conditioning)


def partial_residuals(study):
    return study.value(study.steps.exploration.partial_residuals["full"])


def test_correlations_are_scipys_over_the_observed_values():
    frame = FRAME.assign(b=FRAME.b.mask(FRAME.index < 30))
    computed = correlations(explored(frame, missing={"method": "impute", "imputations": 2}))
    columns = {
        ("a", None): frame.a,
        ("b", None): frame.b[30:],
        ("g", "mid"): frame.g == "mid",
        ("s", "m"): frame.s == "m",
    }
    for key, x in columns.items():
        x, y = x.astype(float), frame.y[x.index]
        assert computed[key].n == len(x)
        assert computed[key].pearson == pytest.approx(stats.pearsonr(x, y).statistic)
        assert computed[key].spearman == pytest.approx(stats.spearmanr(x, y).statistic)


def test_a_censored_time_is_correlated_through_its_null_martingale_residuals():
    time, status = FRAME.time.to_numpy(), FRAME.status.to_numpy()
    hazard = [sum(1 / (time >= event).sum() for event in time[(status == 1) & (time <= end)]) for end in time]
    pearson = correlations(explored(response="survival"))["a", None].pearson
    assert pearson == pytest.approx(stats.pearsonr(FRAME.a, status - hazard).statistic)


def test_unordered_levels_have_an_indicator_each_and_ordered_ones_only_ranks():
    walking = correlations(explored(response="categorical"), 2)["a", None]
    assert walking.pearson == pytest.approx(stats.pearsonr(FRAME.a, FRAME.yc == "walk").statistic)
    ordered = correlations(explored(response="ordinal"))["a", None]
    assert (ordered.pearson, ordered.spearman) == (None, pytest.approx(stats.spearmanr(FRAME.a, FRAME.yo).statistic))


def test_a_level_of_few_rows_has_no_correlation_and_no_mean():
    study = explored(FRAME.assign(g=FRAME.g.mask(FRAME.index < 3, "zero")))
    assert correlations(study)["g", "zero"].spearman is None
    means = study.value(study.steps.exploration.plots).scatters[0].by_predictor["g"].means
    assert means[0].tolist() == [0, 1, 2]


@pytest.mark.parametrize(
    ("purpose", "report", "shown"),
    [("exploration", {}, True), ("exploration", {"associations": False}, False), ("prediction", {}, False)],
)
def test_associations_are_on_by_default_only_for_exploration(purpose, report, shown):
    study = run(FRAME, "continuous", purpose=purpose, report=MARKDOWN | report)
    assert ("associations" in study.results) == shown
    assert "associations" not in {node.name for node in study.steps.graph.order([study.steps.previewed])}


@pytest.mark.parametrize(("column", "iterations"), [("y", 3), ("yb", 0)])
def test_the_smooth_and_the_line_are_statsmodels(column, iterations):
    y = FRAME[column].to_numpy(float)
    drawn = scatter(FRAME.a, ResponseAxis(y, discrete=not iterations), points=True, line=True)
    expected = sm.nonparametric.lowess(y, FRAME.a, it=iterations).T
    assert drawn.smooth[1] == pytest.approx(np.interp(drawn.smooth[0], *expected).clip(y.min(), y.max()), abs=0.003)
    fit = sm.OLS(y, sm.add_constant(FRAME.a)).fit()
    assert drawn.line[1] == pytest.approx(fit.predict(sm.add_constant(drawn.line[0])))


def test_the_smooth_of_a_large_table_is_close_to_that_of_its_rows():
    frame = simulate(5000)
    x, y = loess(frame.a.to_numpy(), frame.y.to_numpy(), np.ones(5000), discrete=False)
    assert y == pytest.approx(np.interp(x, *sm.nonparametric.lowess(frame.y, frame.a, it=0, delta=0.5).T), abs=0.02)


def test_a_rate_is_weighted_by_its_time_at_risk():
    at_risk = np.tile([1.0, 9.0], 100)
    axis, x = ResponseAxis(np.tile([10.0, 0.0], 100), weights=at_risk), pd.Series(np.arange(100.0).repeat(2))
    drawn = scatter(x, axis, points=False, line=True)
    assert np.concatenate([drawn.means[1], drawn.smooth[1], drawn.line[1]]) == pytest.approx(1)


def test_a_predictor_that_is_mostly_zero_is_smoothed_to_their_mean():
    x = np.maximum(FRAME.a - 60, 0).to_numpy()
    assert loess(x, FRAME.y.to_numpy(), np.ones(300), discrete=True)[1, 0] == pytest.approx(
        FRAME.y[x == 0].mean(), 0.01
    )


def test_each_panel_has_its_rows_and_the_back_transformed_model_at_their_typical_values():
    plot = conditioning(explored(response=RESPONSES["continuous"] | {"transform": "log"}))[0]
    fit = smf.ols("np.log(y) ~ a + b + g + s", FRAME).fit()
    assert sum(panel.observed.rows for panel in plot.panels) == 300
    for panel in plot.panels:
        third, sex = panel.slices
        rows = FRAME[FRAME.b.between(third.low or -99, third.high or 99, "right") & (FRAME.s == sex.at)]
        assert panel.observed.points == pytest.approx(rows.sort_values("a")[["a", "y"]].to_numpy().T)
        typical = pd.DataFrame({"a": panel.fitted[0], "b": rows.b.median(), "g": rows.g.mode()[0], "s": sex.at})
        assert panel.fitted[1] == pytest.approx(np.exp(fit.predict(typical)))


def test_partial_residuals_are_the_component_plus_the_residual():
    fit = smf.ols("np.log(y) ~ a + b + g + s", FRAME).fit()
    typical = FRAME.assign(b=FRAME.b.median(), g="low", s=FRAME.s.mode()[0])
    expected = np.exp(fit.predict(typical) + fit.resid)[FRAME.a.argsort()]
    study = explored(response=RESPONSES["continuous"] | {"transform": "log"})
    assert partial_residuals(study)[0]["predicted"].points[1] == pytest.approx(expected)


def test_a_rates_partial_residuals_are_pooled_over_each_level():
    study = explored(
        response="poisson", models={"full": {"terms": ["g", "a", "b"], "penalty": {"method": "ridge", "lambda": 0.5}}}
    )
    fit, curves = study.value(study.steps.primary.fit.final), study.value(study.steps.primary.effects.curves)
    (index,) = (index for index, curve in enumerate(curves) if curve.panel.predictor == "g")
    residuals = FRAME.yp - FRAME.at_risk * np.exp(fit.baseline[0, 0] + fit.eta[0, 0])
    pooled = residuals.groupby(FRAME.g).sum() / FRAME.at_risk.groupby(FRAME.g).sum()
    assert pooled.abs().max() > 0.01
    assert partial_residuals(study)[index]["rate"].means[1] == pytest.approx(
        curves[index].lines["rate"].estimate + pooled
    )


@pytest.mark.parametrize("response", RESPONSES)
def test_without_points_every_kind_has_bins_alone(response):
    study = explored(response=response, report={"points": False})
    plots = study.value(study.steps.exploration.plots)
    scatters = [
        *(each for figure in plots.scatters for each in figure.by_predictor.values()),
        *plots.pairs.cells.values(),
        *(panel.observed for plot in conditioning(study) for panel in plot.panels),
        *(each for by_line in partial_residuals(study) for each in by_line.values()),
    ]
    assert all(each.points is None and 0 < each.means.shape[1] <= each.rows / 5 for each in scatters)
    assert "A circle is the mean" in section_text(study, "associations", "conditioning")


def test_the_model_is_drawn_through_a_reduction_and_is_flat_without_the_predictor():
    reduced = explored(reduction=[{"method": "pca", "columns": ["a", "b"], "components": 2}])
    for with_scores, plain in zip(conditioning(reduced)[0].panels, conditioning(explored())[0].panels, strict=True):
        assert with_scores.fitted == pytest.approx(plain.fitted)
    text = section_text(explored(models={"full": {"terms": ["b", "g"]}}), "conditioning")
    assert text.count("does not depend on this predictor") == 1


def test_a_study_of_an_effect_draws_the_model_only_against_the_exposure():
    study = explored(purpose="effect", predictors=LINEAR | {"a": {"role": "exposure"}})
    assert [plot.panels[0].fitted is not None for plot in conditioning(study)] == [True, False]


@pytest.mark.parametrize(
    ("plot", "message"),
    [
        ({"predictor": "a", "given": "gg"}, "'gg' is not under `predictors`"),
        ({"predictor": "a", "given": "A"}, "already along the axis"),
        ({"predictor": "a", "given": ["b", "g", "s"]}, "one or two predictors, not 3"),
    ],
)
def test_a_mistaken_conditioning_plot_is_refused(plot, message):
    with pytest.raises(InputError, match=message):
        explored(report={"conditioning": plot})
