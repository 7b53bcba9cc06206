"""What the diagnostic plots draw."""

import numpy as np
import pytest

from pipeline.diagnostics.panels import MAX_POINTS, binned
from pipeline.records import MIN_ROWS
from tests.support import RESPONSES, run, simulate


def panels(frame, response, check=None, **keys):
    checks = run(frame, response, **keys).record.models["full"].diagnostics.diagnostics.checks
    return [panel for name, each in checks.items() if check in (None, name) for panel in each.panels]


def test_panels_are_bounded():
    assert max(panel.points.shape[1] for panel in panels(simulate(3000), "continuous")) <= MAX_POINTS


@pytest.mark.parametrize("seed", range(30))
def test_bins_hold_every_row_and_none_is_small(seed):
    random = np.random.default_rng(seed)
    x = np.round(random.exponential(size=random.integers(MIN_ROWS, 80)), random.integers(2))
    sizes, means = binned(x, random.integers(2, 30))
    assert sizes.min() >= MIN_ROWS
    assert (sizes.sum(), sizes @ means) == (len(x), pytest.approx(x.sum()))
    assert (np.diff(means) > 0).all()


def test_too_few_rows_make_no_bin():
    assert binned(np.arange(MIN_ROWS - 1.0), 2).shape == (2, 0)


def test_a_histogram_has_no_bar_of_a_few_rows():
    frame = simulate(100).assign(yp=np.repeat([0, 1, 2, 3, 4], [50, 40, 6, 2, 2]))
    (panel,) = panels(frame, RESPONSES["poisson"], "simulated")
    assert panel.points[1, :2] == pytest.approx([0.5, 0.4])
    assert panel.points.shape[1] == 3


def fading(response, slope, x):
    """The effect of x has this average slope, and falls with time or with the cut point."""
    random = np.random.default_rng(1)
    if response == "survival":
        early = random.exponential(60 * np.exp(-(slope + 0.5) * x))
        time = np.where(early < 30, early, 30 + random.exponential(60 * np.exp(-(slope - 0.5) * x)))
        return {"time": time, "status": 1}
    logits = np.array([1.8, -1.8]) + np.outer(x, [slope + 0.4, slope - 0.4])
    return {"yo": (random.logistic(size=(len(x), 1)) < logits).sum(axis=1)}


@pytest.mark.parametrize("form", ["linear", {"knots": 4}, {"degree": 3}])
@pytest.mark.parametrize("slope", [-0.8, 0, 0.8])
@pytest.mark.parametrize(
    ("response", "check"), [("survival", "proportional_hazards"), ("ordinal", "proportional_odds")]
)
def test_a_falling_effect_is_drawn_falling_whatever_its_form_or_sign(response, check, slope, form):
    frame = simulate(2000)
    (panel,) = panels(frame.assign(**fading(response, slope, frame["c"])), response, check, predictors={"c": form})
    assert (panel.term, panel.part) == ("c", None)
    fall = panel.points[1, 0] - panel.points[1, -1]
    # A curve can absorb part of a change over time.
    assert (0.6 if form == "linear" else 0.25) < fall < 1.3


def test_a_factor_is_drawn_by_the_level_that_varies_and_a_spline_by_its_curvature():
    frame = simulate(3000)
    for name, x, part in ("g", 2.0 * (frame["g"] == "top"), "top"), ("c", (frame["c"] ** 2 - 1) / 2, "curvature"):
        predictors = {name: "categorical" if name == "g" else {"knots": 3}}
        (panel,) = panels(
            frame.assign(**fading("survival", 0, x)), "survival", "proportional_hazards", predictors=predictors
        )
        assert panel.part == part
        assert panel.points[1, 0] > 0 > panel.points[1, -1]
