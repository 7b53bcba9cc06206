"""Penalised fits against their optimality conditions, scikit-learn, and refits to repeated rows."""

import numpy as np
import pandas as pd
import pytest
from sklearn.linear_model import ElasticNet, Lasso, LassoCV, LogisticRegression, PoissonRegressor

from pipeline.errors import EstimationError, InputError
from pipeline.models.sample import Sample
from pipeline.procedure.observer import Observer
from pipeline.procedure.penalise import penalise
from pipeline.procedure.regression import Regression
from pipeline.report.numbers import num
from pipeline.report.render import render
from pipeline.spec.penalty import PenaltySpec
from tests.support import PREDICTORS, RESPONSES, model, run, simulate

LINEAR = dict.fromkeys("abc", "linear")
PENALTIES = {
    "group lasso": {"method": "lasso"},
    "lasso": {"method": "lasso", "grouped": False},
    "group net": {"method": "elastic_net", "alpha": 0.4},
    "ridge": {"method": "ridge"},
}


def fitted(frame, response, penalty, **keys):
    """The fit to all rows, and its regression."""
    return recorded(frame, response, penalty, **keys)[:2]


def recorded(frame, response, penalty, **keys):
    """The fit to all rows, its regression, and the record of its penalty."""
    values = run(frame, response, models={"m": {"penalty": penalty}}, **keys).values
    fit = values["fit:m"].only
    return fit, values["procedure:m"].regression_of(fit), values["estimation:m"].penalty


def estimates(frame, response, penalty, **keys):
    result = model(frame, response, models={"m": {"penalty": penalty}}, **keys)
    return {name: row["estimate"] for name, row in result["coefficients"].items()}


def violation(fit, regression, record):
    """How far a fit is from its optimality conditions, worked out from the definition in the data's units."""
    columns, design = regression.columns[0], regression.design
    rows, (equations, width) = len(columns.matrix), fit.slopes.shape
    point = regression.family.on(np.ones((1, rows))).at(fit.ancillary[None], columns.times(fit.slopes[None]), columns)
    gradient, slopes, sd = columns.sums(point.residual)[0] / rows, fit.slopes, columns.matrix.std(axis=0)
    if equations > 1:
        # Every level has a coefficient, placed where the penalty is least.
        gradient, slopes = np.vstack([-gradient.sum(axis=0), gradient]), np.vstack([np.zeros(width), slopes])
        slopes -= slopes.mean(axis=0) if record.grouped or not record.alpha else np.median(slopes, axis=0)
    lasso, ridge = record.strength * record.alpha, record.strength * (1 - record.alpha)
    worst = np.abs(point.ancillary_gradient).max(initial=0) / rows
    for group in design.term_columns if record.grouped else np.flatnonzero(sd)[:, None]:
        root = np.linalg.qr(columns.matrix[:, group] / np.sqrt(rows), mode="r")
        penalised = design.term_names[design.column_terms[group[0]]] not in record.unpenalised
        force = (gradient[:, group] - penalised * ridge * sd[group] ** 2 * slopes[:, group]) @ np.linalg.inv(root)
        theta, weight = slopes[:, group] @ root.T, penalised * lasso
        if record.grouped:
            force, theta, weight = [force.ravel()], [theta.ravel()], weight * np.sqrt(len(group) * equations)
        for pull, at in zip(force, theta, strict=True):
            size = np.linalg.norm(at)
            worst = max(worst, np.linalg.norm(pull - weight * at / size) if size else np.linalg.norm(pull) - weight)
    return worst


def wide_table(rows, width):
    random = np.random.default_rng(3)
    x = random.normal(size=(rows, width)) + 0.5 * random.normal(size=(rows, 1))
    signal = 1.5 * x[:, 0] - 1.5 * x[:, 1]
    frame = pd.DataFrame(x).add_prefix("x")
    time = np.ceil(40 * random.exponential(np.exp(-signal / 2)))
    y = signal + random.normal(size=rows)
    return frame.assign(y=y, yb=(y > 0).astype(int), time=time, status=random.binomial(1, 0.8, rows))


@pytest.mark.parametrize("kind", PENALTIES)
@pytest.mark.parametrize("response", RESPONSES)
def test_fits_meet_their_optimality_conditions(response, kind):
    predictors = PREDICTORS | {"s": "categorical", "b": {"role": "exposure"}}
    strength = {"lambda": 0.15 / PENALTIES[kind].get("alpha", 1)}
    fit, regression, record = recorded(simulate(200), response, PENALTIES[kind] | strength, predictors=predictors)
    assert violation(fit, regression, record) < 1e-9
    assert fit.estimated.all() == (kind == "ridge")
    assert record.unpenalised == ("b",)


@pytest.mark.parametrize(
    ("response", "penalty"),
    [
        ("continuous", {"method": "lasso", "folds": 3}),
        ("binary", {"method": "lasso", "lambda": 0.002}),
        ("survival", {"method": "elastic_net", "alpha": 0.02, "lambda": 0.1}),
        ("binary", {"method": "ridge", "lambda": 0.5}),
        ("continuous", {"method": "ridge", "folds": 3}),
    ],
)
def test_more_columns_than_rows(response, penalty):
    predictors = {"x0": {"knots": 3}, "x2": {"role": "confounder"}, "x*": "linear"}
    fit, regression, record = recorded(wide_table(50, 600), response, penalty, predictors=predictors)
    assert violation(fit, regression, record) < 1e-9
    assert {"x2"} < set(fit.terms)
    if "folds" in penalty:
        strengths = record.path.strengths
        assert strengths[99] / strengths[0] == pytest.approx(0.01)


@pytest.mark.parametrize(("rows", "width"), [(120, 40), (60, 400), (40, 520)])
def test_folds_fitted_together_score_as_each_does_alone(rows, width):
    frame = wide_table(rows, width).assign(fold=np.arange(rows) % 4)
    _, regression, record = recorded(
        frame, "continuous", {"method": "lasso", "folds": "fold"}, predictors={"x*": "linear"}
    )
    x, y, curve = regression.columns[0].matrix, frame["y"].to_numpy(), record.tuning
    for place in 10, 30, 50:
        errors = np.empty(rows)
        for fold in range(4):
            held = (frame["fold"] == fold).to_numpy()
            standard = x / x[~held].std(axis=0)
            peer = Lasso(record.path.strengths[place], tol=1e-12, max_iter=100_000).fit(standard[~held], y[~held])
            errors[held] = y[held] - peer.predict(standard[held])
        assert curve.deviance[place] == pytest.approx(np.mean(errors**2), rel=1e-5)


@pytest.mark.parametrize(
    ("response", "penalty", "peer"),
    [
        ("continuous", {"method": "elastic_net", "alpha": 0.7}, ElasticNet(0.05, l1_ratio=0.7, tol=1e-14)),
        ("poisson", {"method": "ridge"}, PoissonRegressor(alpha=0.05, solver="newton-cholesky", tol=1e-12)),
        *(
            (response, penalty, LogisticRegression(C=0.1, l1_ratio=share, solver="saga", tol=1e-12, max_iter=5000))
            for response in ("binary", "categorical")
            for penalty, share in [({"method": "elastic_net", "grouped": False}, 0.5), ({"method": "ridge"}, 0)]
        ),
    ],
)
def test_agrees_with_scikit_learn(response, penalty, peer):
    frame = simulate(200).assign(at_risk=1.0)
    fit, _ = fitted(frame, response, penalty | {"lambda": 0.05}, predictors=LINEAR)
    x = frame[list(LINEAR)].to_numpy()
    peer.fit((x - x.mean(axis=0)) / x.std(axis=0), frame[RESPONSES[response]["column"]])
    slopes = np.atleast_2d(peer.coef_) / x.std(axis=0)
    assert fit.slopes == pytest.approx(slopes[1:] - slopes[0] if response == "categorical" else slopes, abs=1e-6)


def test_the_curve_is_that_of_refits_to_each_fold():
    frame = simulate(120).assign(fold=np.arange(120) % 7)
    penalty = {"method": "lasso", "folds": "fold", "lambda": "cv_1se"}
    *_, record = recorded(frame, "continuous", penalty, predictors=LINEAR)
    curve, x, y = record.tuning, frame[list(LINEAR)].to_numpy(), frame.y.to_numpy()
    errors, sizes = [], np.bincount(frame.fold)
    for fold in range(7):
        train, test = np.flatnonzero(frame.fold != fold), np.flatnonzero(frame.fold == fold)
        peer = LassoCV(alphas=record.path.strengths, cv=[(train, test)], tol=1e-12)
        errors.append(peer.fit(x / x[train].std(axis=0), y).mse_path_)
    mean = np.average(errors, axis=0, weights=sizes)
    se = np.sqrt(np.average((errors - mean) ** 2, axis=0, weights=sizes) / 6)
    assert curve.deviance == pytest.approx(mean, rel=1e-6)
    assert curve.se == pytest.approx(se, rel=1e-5)
    assert record.path.strengths[0] == pytest.approx(np.abs((x / x.std(axis=0)).T @ (y - y.mean())).max() / 120)
    assert record.strength == record.path.strengths[np.argmax(mean <= mean.min() + se[mean.argmin()])]
    assert curve.cv_min.strength == record.path.strengths[mean.argmin()]


@pytest.mark.parametrize("response", RESPONSES)
def test_counts_mean_repeated_rows(response):
    """Standardising, λmax, tuning and the fit all see a resample as the table of its rows, absent level and all."""
    frame = simulate(150).assign(fold=np.arange(150) % 4)
    keys = {"predictors": PREDICTORS | {"a": {"knots": [40, 50, 60]}}}
    penalty = {"method": "elastic_net", "folds": "fold"}
    counts = np.random.default_rng(1).poisson(1, (2, 150)) * [np.ones(150), frame.g != "top"]
    procedure = run(frame, response, models={"m": {"penalty": penalty}}, **keys).values["procedure:m"]
    block = procedure.fit(Sample(counts, 0, "bootstrap", (0, 1))).fits[1]
    alone, _ = fitted(frame.loc[frame.index.repeat(counts[1].astype(int))], response, penalty, **keys)
    assert block.slopes[:, :-1] == pytest.approx(alone.slopes, abs=1e-8)
    assert not block.slopes[:, -1].any()
    assert block.deviance == pytest.approx(alone.deviance)


@pytest.mark.parametrize(
    ("response", "penalty"),
    [
        ("binary", {"method": "lasso"}),
        ("binary", {"method": "lasso", "lambda": "cv_1se", "folds": 5}),
        ("continuous", {"method": "elastic_net", "folds": 3}),
        ("survival", {"method": "ridge", "folds": 5}),
    ],
)
def test_a_resample_chooses_as_it_would_from_the_whole_grid(response, penalty):
    """Some signal is in the difference of two near twins, so a curve can fall again long after its first minimum."""
    frame = wide_table(150, 8)
    frame["x0"] = frame["x2"] + 0.01 * frame["x0"]
    _, regression = fitted(frame, response, {"method": "ridge", "lambda": 1}, predictors={"x*": "linear"})
    counts = np.random.default_rng(2).multinomial(150, [1 / 150] * 150, 20).astype(float)
    traces, observer = [], Observer()
    observer.penalised = traces.append
    for observer.wants_path in (False, True):
        penalise(PenaltySpec(**penalty), regression, Sample(counts, 0, "bootstrap", tuple(range(20))), observer)
    skipping, whole = traces
    assert np.isnan(skipping.curves[0].deviance).sum() > 30
    assert np.isfinite(whole.curves[0].deviance).all()
    assert skipping.chosen == pytest.approx(whole.chosen)


@pytest.mark.parametrize("response", ["binary", "survival"])
def test_a_wide_resample_stops_early_and_chooses_as_from_the_whole_grid(response):
    _, regression = fitted(wide_table(50, 90), response, {"method": "ridge", "lambda": 1}, predictors={"x*": "linear"})
    counts = np.random.default_rng(2).multinomial(50, [1 / 50] * 50, 4).astype(float)
    traces, observer, penalty = [], Observer(), PenaltySpec(method="lasso", folds=4)
    observer.penalised = traces.append
    for observer.wants_path in (False, True):
        penalise(penalty, regression, Sample(counts, 0, "bootstrap", tuple(range(4))), observer)
    stopping, whole = traces
    assert any(np.isnan(curve.deviance[-1]) for curve in stopping.curves.values())
    assert stopping.chosen == pytest.approx(whole.chosen)


@pytest.mark.parametrize("response", RESPONSES)
def test_members_with_their_own_working_sets_fit_as_each_does_alone(response):
    """With groups of three sizes and two unpenalised columns, so that members keep different groups of each size."""
    frame = pd.concat([simulate(60), wide_table(60, 150).filter(regex="^x")], axis=1)
    splines = {f"x{j}": {"knots": [-1, 0, 1] if j % 2 else [-1, -0.3, 0.3, 1]} for j in range(40)}
    predictors = splines | {"b": {"role": "exposure"}, "x41": {"role": "confounder"}, "x*": "linear"}
    penalty = {"method": "lasso", "lambda": 0.1}
    fit, regression, record = recorded(frame, response, penalty, predictors=predictors)
    assert violation(fit, regression, record) < 1e-9
    counts = np.vstack([np.ones(60), np.random.default_rng(1).integers(1, 4, (2, 60))])
    sample = Sample(counts, 0, "bootstrap", (0, 1, 2))
    together = penalise(PenaltySpec(**penalty), regression, sample)
    assert not any(together.failures)
    assert together.slopes[0] == pytest.approx(fit.slopes, abs=1e-8)
    alone = penalise(PenaltySpec(**penalty), regression, sample.member(2))
    assert together.slopes[2] == pytest.approx(alone.slopes[0], abs=1e-8)


def test_more_copies_of_a_column_than_a_working_set_holds():
    frame = wide_table(40, 250)
    frame[[f"x{j}" for j in range(200, 250)]] = np.outer(frame["x0"], np.arange(1, 51))
    fit, regression, record = recorded(frame, "binary", {"method": "lasso", "folds": 3}, predictors={"x*": "linear"})
    assert violation(fit, regression, record) < 1e-9


@pytest.mark.parametrize(("rows", "width", "twin"), [(80, 12, False), (25, 40, False), (80, 12, True)])
def test_a_least_squares_path_is_that_of_fits_at_each_lambda(rows, width, twin):
    """With an unpenalised column; where columns leave as well as enter; and where twins must share a slope."""
    frame = wide_table(rows, width)
    frame["x4"] = frame["x0"] if twin else frame["x4"]
    keys = {"predictors": {"x3": {"role": "confounder"}, "x*": "linear"}}
    _, regression, record = recorded(frame, "continuous", {"method": "lasso", "folds": 3}, **keys)
    sd = regression.columns[0].matrix.std(axis=0)
    for place in 5, 40, 90:
        fixed = PenaltySpec(**{"method": "lasso", "lambda": record.path.strengths[place]})
        expected = penalise(fixed, regression, Sample.whole(rows)).slopes[0, 0] * sd
        assert record.path.nonzero[place] == np.count_nonzero(expected) - 1
        for path in record.path.largest:
            assert path.slopes[place] == pytest.approx(expected[path.column], abs=1e-4 if twin else 1e-8)


@pytest.mark.parametrize("response", ["binary", "survival"])
def test_identical_imputations_stack_to_the_same_fit(response):
    penalty = {"method": "lasso", "folds": 3}
    fit, regression = fitted(simulate(120), response, penalty)
    thrice = Regression(regression.design, regression.family, regression.frames * 3)
    curves, observer = [], Observer()
    observer.wants_path = True
    observer.penalised = lambda trace: curves.append(trace.curves[0])
    single, stacked = (penalise(PenaltySpec(**penalty), r, Sample.whole(120), observer) for r in (regression, thrice))
    assert stacked.slopes == pytest.approx(single.slopes, abs=1e-9)
    assert stacked.deviance == pytest.approx(single.deviance)
    assert curves[1].deviance == pytest.approx(curves[0].deviance, rel=1e-5)
    assert fit.slopes.any()


def test_cox_folds_are_scored_by_breslows_grouped_partial_likelihood():
    frame = simulate(90).assign(fold=np.arange(90) % 3)
    *_, record = recorded(frame, "survival", {"method": "ridge", "folds": "fold"}, predictors=LINEAR)
    curve = record.tuning

    def deviance(rows, slopes):
        eta, time, died = rows[list(LINEAR)].to_numpy() @ slopes, rows.time.to_numpy(), rows.status.to_numpy() == 1
        at_risk, tied = (time >= time[died, None]) @ np.exp(eta), (time[died] == time[died, None]).sum(axis=1)
        return -2 * (eta[died] - np.log(at_risk / tied)).sum()

    total = 0
    for fold in range(3):
        train = frame[frame.fold != fold]
        refit, _ = fitted(
            train, "survival", {"method": "ridge", "lambda": record.path.strengths[70]}, predictors=LINEAR
        )
        total += deviance(frame, refit.slopes[0]) - deviance(train, refit.slopes[0])
    assert curve.deviance[70] == pytest.approx(total / 90, rel=1e-5)


def test_the_report_draws_the_curve_and_the_paths():
    models = {"tuned": {"penalty": {"method": "lasso", "folds": 3}}}
    done = run(simulate(100), "continuous", models=models, report={"formats": ["markdown"]})
    files = render(done, done.record, sections=["penalty"])
    assert f"λ = {num(done.results['models']['tuned']['penalty']['lambda'])}" in files["report.md"].decode()
    assert b"Within one SE" in files["figures/penalty-tuning-tuned.svg"]
    assert b"g: mid" in files["figures/penalty-paths-tuned.svg"]


def test_copies_of_a_row_share_a_fold():
    """Were they split, held-out copies would reward learning the noise by heart."""
    frame = wide_table(60, 40).assign(y=np.random.default_rng(5).normal(size=60))
    keys = {"predictors": {"x*": "linear"}}
    _, regression = fitted(frame, "continuous", {"method": "lasso", "lambda": 1}, **keys)
    copied = penalise(PenaltySpec(method="lasso"), regression, Sample(np.full((1, 60), 5.0), 0, "bootstrap"))
    assert copied.estimated.sum() < 12
    repeated = frame.loc[frame.index.repeat(5)].assign(id=lambda rows: rows.index)
    clustered = {"path": "table.csv", "cluster": "id"}
    assert fitted(repeated, "continuous", {"method": "lasso"}, data=clustered, **keys)[0].estimated.sum() < 12
    assert fitted(repeated.drop(columns="id"), "continuous", {"method": "lasso"}, **keys)[0].estimated.sum() > 25


@pytest.mark.parametrize("kind", ["group lasso", "lasso", "ridge"])
def test_the_reference_level_of_the_response_does_not_matter(kind):
    def slopes(levels):
        response = RESPONSES["categorical"] | {"levels": levels}
        return fitted(simulate(200), response, PENALTIES[kind] | {"lambda": 0.02})[0].slopes

    car, walk = slopes(["bus", "car", "walk"])
    assert slopes(["car", "bus", "walk"]) == pytest.approx(np.array([-car, walk - car]), abs=1e-8)


def test_a_group_lasso_does_not_depend_on_origin_or_unit():
    frame, penalty = simulate(200), {"method": "lasso", "lambda": 0.01}
    keys = {"predictors": PREDICTORS | {"a": {"degree": 3}}}
    near, far = (
        fitted(f, "continuous", penalty, **keys)[0] for f in (frame, frame.assign(a=frame.a + 2000, b=frame.b * 1e6))
    )
    assert far.deviance == pytest.approx(near.deviance, rel=1e-7)


@pytest.mark.parametrize("kind", ["group lasso", "group net", "ridge"])
@pytest.mark.parametrize("unit", [1e-9, 1e9])
def test_tuning_finds_a_good_fit_in_any_unit_of_the_response(kind, unit):
    frame, penalty = simulate(100), PENALTIES[kind] | {"folds": 3}
    plain, scaled = (recorded(f, "continuous", penalty)[2].tuning for f in (frame, frame.assign(y=frame.y * unit)))
    within = 0.03 if kind == "group net" else 1e-3
    assert scaled.cv_min.deviance / unit**2 == pytest.approx(plain.cv_min.deviance, rel=within)


def test_a_duplicated_column_shares_the_slope_of_the_original():
    frame, penalty = simulate(200).assign(twin=lambda rows: 2 * rows.b), {"method": "lasso", "folds": 3}
    single = estimates(frame, "binary", penalty, predictors=LINEAR)
    double = estimates(frame, "binary", penalty, predictors=LINEAR | {"twin": "linear"})
    assert double.get("b", 0) + 2 * double.get("twin", 0) == pytest.approx(single["b"], abs=1e-7)


def test_duplicated_groups_can_enter_together():
    frame = simulate(30, 54).assign(twin=lambda rows: rows.b, triplet=lambda rows: -rows.b)
    predictors = PREDICTORS | {"twin": "linear", "triplet": "linear"}
    fit, regression, record = recorded(frame, "categorical", {"method": "lasso", "lambda": 0.01}, predictors=predictors)
    assert violation(fit, regression, record) < 1e-9


def test_an_exposure_is_not_split_with_its_duplicate():
    frame, penalty = simulate(200).assign(twin=lambda rows: 2 * rows.b), {"method": "ridge", "lambda": 0.1}
    predictors = {"b": {"role": "exposure"}, "c": "linear"}
    single, _ = fitted(frame, "binary", penalty, predictors=predictors)
    double, _ = fitted(frame, "binary", penalty, predictors=predictors | {"twin": {"role": "confounder"}})
    assert double.slopes[0] == pytest.approx([*single.slopes[0], 0])
    assert double.aliased.tolist() == [False, False, True]


@pytest.mark.parametrize("kind", ["group lasso", "ridge"])
def test_separated_data_have_a_finite_fit(kind):
    frame = simulate(100).assign(yb=lambda rows: (rows.b > 0).astype(int))
    fit, regression, record = recorded(frame, "binary", PENALTIES[kind] | {"folds": 3})
    assert violation(fit, regression, record) < 1e-9
    assert np.isfinite(record.tuning.deviance).all()


def test_separation_by_an_exposure_is_an_error():
    frame = simulate(100).assign(yb=lambda rows: (rows.b > 0).astype(int))
    with pytest.raises(EstimationError, match=r"(?s)separation in b.*not penalised"):
        fitted(frame, "binary", {"method": "lasso"}, predictors=LINEAR | {"b": {"role": "exposure"}})


def test_a_heavy_lasso_keeps_only_the_exposure():
    frame, exposure = simulate(200), {"b": {"role": "exposure"}}
    heavy, _ = fitted(frame, "binary", {"method": "lasso", "lambda": 10}, predictors=LINEAR | exposure)
    assert heavy.terms == ("b",)
    plain = model(frame, "binary", predictors=exposure)["coefficients"]["b"]["estimate"]
    assert heavy.slopes[0] == pytest.approx([0, plain, 0])


def test_an_ordinal_response_with_a_level_for_each_row_can_be_tuned():
    response = {"column": "y", "type": "ordinal"}
    fit, regression, record = recorded(simulate(120), response, {"method": "lasso", "folds": 4})
    assert violation(fit, regression, record) < 1e-9
    assert {"a", "b"} <= set(fit.terms)


def test_folds_are_refused_beside_a_fixed_lambda():
    with pytest.raises(InputError, match="fixed"):
        fitted(simulate(40), "continuous", {"method": "lasso", "lambda": 0.1, "folds": 5})
