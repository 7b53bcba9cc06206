"""A likelihood without a maximum never passes for a fit, and awkward data that has one is fitted."""

import numpy as np
import pytest
from scipy.optimize import linprog

from pipeline.errors import EstimationError
from pipeline.models.columns import SharedColumns
from pipeline.models.families import family_of
from pipeline.models.outcome import Outcome
from pipeline.models.solver import Status, maximise
from tests.support import model, simulate

DATA = simulate(200)


def solve(outcome, x, counts=None):
    x = np.reshape(x, (len(outcome), -1)).astype(float)
    counts = np.ones((1, len(x))) if counts is None else counts
    return maximise(family_of(outcome), SharedColumns(x - x.mean(axis=0)), counts)


def test_a_small_group_of_events_among_rare_ones_is_separation_however_long_the_first_step():
    # Newton's first step for the group is about 1 / risk, which can land where the likelihood is flat.
    others = np.arange(10, 2000, 7.0)
    counts = np.column_stack([np.full(len(others), 2), np.full(len(others), 30), 3 * others])
    solution = solve(Outcome("binomial", np.array([1.0, 1, 0])), [1, 0, 0], counts)
    assert (solution.status == Status.DIVERGED).all()


def test_resamples_diverge_exactly_when_a_linear_programme_can_separate_them():
    random = np.random.default_rng(4)
    x = np.column_stack([random.normal(size=(24, 2)), random.random(24) < 0.3])
    y = (x @ [1, -1, 0.5] + random.logistic(size=24) > 0).astype(float)
    counts = random.multinomial(24, np.full(24, 1 / 24), 80).astype(float)
    signed = np.column_stack([np.ones(24), x]) * (2 * y - 1)[:, None]
    separable = [
        linprog(-signed[held].sum(axis=0), -signed[held], np.zeros(held.sum()), bounds=(-1, 1)).fun < -1e-7
        for held in counts > 0
    ]
    assert 10 < sum(separable) < 70
    expected = np.where(separable, Status.DIVERGED, Status.CONVERGED)
    assert solve(Outcome("binomial", y), x, counts).status.tolist() == expected.tolist()


@pytest.mark.parametrize(
    ("response", "column", "value", "said"),
    [
        ("binary", "yb", 0, "separation in g"),
        ("survival", "status", 0, "a monotone likelihood in g"),
        ("ordinal", "yo", 3, "separation in g"),
        ("poisson", "yp", 0, "separation in g"),
        ("negative_binomial", "yn", 0, "separation in g"),
        ("categorical", "yc", "car", "separation in g"),
    ],
)
@pytest.mark.parametrize("level", ["low", "top"])
def test_a_level_with_one_extreme_response_is_named(response, column, value, said, level):
    with pytest.raises(EstimationError, match=f"{said}:"):
        model(DATA.assign(**{column: DATA[column].mask(DATA.g == level, value)}), response)


def test_a_predictor_that_orders_the_deaths_is_named():
    with pytest.raises(EstimationError, match="a monotone likelihood in c:"):
        model(DATA.assign(time=100 * np.exp(DATA.c)), "survival")


@pytest.mark.parametrize("family", ["binomial", "cox"])
def test_an_outlier_that_the_model_predicts_changes_nothing(family):
    y, time, x = DATA.yb.to_numpy(float), DATA.time.to_numpy(), DATA.b.to_numpy()
    without = solve(Outcome(family, y, time), x)
    solution = solve(Outcome(family, np.append(y, 0), np.append(time, 30)), np.append(x, 9999))
    assert solution.converged.all()
    assert solution.slopes == pytest.approx(without.slopes)


@pytest.mark.parametrize("family", ["poisson", "negative_binomial"])
@pytest.mark.parametrize("shift", [-400, 400])
def test_the_unit_of_time_at_risk_moves_only_the_intercept(family, shift):
    y, offset = DATA.yn.to_numpy(float), np.log(DATA.at_risk.to_numpy())
    plain, moved = (solve(Outcome(family, y, offset=offset + by), DATA.b) for by in (0, shift))
    assert moved.converged.all()
    assert moved.slopes == pytest.approx(plain.slopes)
    assert moved.ancillary[0, 0] + shift == pytest.approx(plain.ancillary[0, 0])


@pytest.mark.parametrize("family", ["poisson", "negative_binomial"])
def test_counts_in_the_billions_converge(family):
    random, x = np.random.default_rng(0), DATA.b.to_numpy()
    y = random.poisson(np.exp(21 + 0.3 * x) * (1 if family == "poisson" else random.gamma(50, 1 / 50, len(x))))
    solution = solve(Outcome(family, y.astype(float)), x, random.poisson(1, (40, len(x))).astype(float))
    assert solution.converged.all()
    assert solution.slopes.mean() == pytest.approx(0.3, abs=0.03)


def test_a_response_far_from_zero_keeps_its_slope():
    y = DATA.y.to_numpy() + 1e12
    solution = solve(Outcome("gaussian", y), DATA.b)
    assert solution.converged.all()
    assert solution.slopes.item() == pytest.approx(np.polyfit(DATA.b, y - 1e12, 1)[0], rel=1e-9)


def test_an_extreme_start_does_not_make_a_column_look_aliased():
    outcome = Outcome("binomial", DATA.yb.to_numpy(float))
    x = np.column_stack([DATA.b, DATA.g == "top"]).astype(float)
    start = np.zeros((1, 1)), np.array([[[0, 80.0]]])
    solution = maximise(family_of(outcome), SharedColumns(x - [0, 1e-3]), np.ones((1, len(x))), start)
    assert solution.converged.all()
    assert solution.slopes == pytest.approx(solve(outcome, x).slopes)


@pytest.mark.parametrize("response", ["survival", "ordinal"])
def test_the_shortcuts_for_long_tables_change_no_estimate(response, monkeypatch):
    frame = simulate(6000)
    plain = model(frame, response)["coefficients"]
    monkeypatch.setattr("pipeline.procedure.likelihood._PILOT_ROWS", 1000)
    monkeypatch.setattr("pipeline.models.columns._MAX_COPIED_CELLS", 1000)
    for name, row in model(frame, response)["coefficients"].items():
        assert row == pytest.approx(plain[name])
