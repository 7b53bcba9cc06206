"""No output summarises under five rows, or lets a reader recover such a summary by subtraction."""

import json
import re

import numpy as np
import pandas as pd
import pytest

from pipeline.data.described import Variable
from pipeline.engine.serialise import plain
from pipeline.study.describe import Layout, describe_groups
from pipeline.study.grouping import default_grouping
from tests.report.sections import MARKDOWN, section_text
from tests.support import run, simulate

SECRET = 51.2345
EXPOSED = {"a": "linear", "s": "categorical", "g": {"type": "categorical", "role": "exposure"}}


def effect_study(frame, **keys):
    return run(frame, "continuous", purpose="effect", predictors=EXPOSED, report=MARKDOWN, **keys)


def test_a_group_of_one_is_left_out_and_the_table_says_so():
    frame = simulate()
    frame.loc[0, ["g", "a", "s"]] = "west", SECRET, "m"
    done = effect_study(frame)
    described = done.results["characteristics"]
    assert list(described["groups"]) == ["low", "mid", "top"]
    assert str(SECRET) not in json.dumps(described)
    assert described["groups"]["top"]["predictors"]["a"]["median"] == pytest.approx(frame.a[frame.g == "top"].median())
    text, pooled = section_text(done, "characteristics"), frame.s[frame.g.isin(["top", "west"])] == "m"
    assert "fewer than 5 observations is not described: west (1 observation)" in text
    assert f"{pooled.sum()} ({pooled.mean():.1%})†" in text
    assert "† Also includes" in text


def test_a_group_of_five_is_described():
    frame = simulate()
    frame.loc[:4, "g"] = "west"
    done = effect_study(frame)
    assert done.record.characteristics.groups["west"].predictors["a"].mean == pytest.approx(frame.a[:5].mean())
    assert "privacy" not in section_text(done, "characteristics")


@pytest.mark.parametrize("seed", range(40))
def test_subtracting_the_groups_from_the_total_isolates_no_small_group(seed):
    random = np.random.default_rng(seed)
    sizes = random.choice([1, 2, 4, 5, 6, 30], 5)
    group = pd.Categorical.from_codes(np.repeat([-1, 0, 1, 2, 3], sizes), list("pqrs"))
    columns = {"x": random.normal(size=len(group)), "f": pd.Categorical(random.choice(list("uvw"), len(group)))}
    frame = pd.DataFrame(columns).mask(random.random((len(group), 2)) < 0.2).assign(by=group)
    response, layout = {"y": pd.Series(random.normal(size=len(group)))}, Layout((), (), Variable("by"))
    described = plain(describe_groups(frame, response, default_grouping(frame.by, "by"), layout))
    for part, name in ("predictors", "x"), ("predictors", "f"), ("response", "y"):
        total, *cells = (rows[part][name] for rows in [described["overall"], *described.get("groups", {}).values()])
        assert all(cell["n"] >= 5 for cell in (total, *cells) if "withheld" not in cell)
        remainder = total["n"] - sum(cell["n"] for cell in cells if {"mean", "sd", "levels", "shares"} & cell.keys())
        assert remainder == 0 or remainder >= 5 or "withheld" in total


def test_a_column_with_few_values_in_a_group_is_withheld_there():
    frame = simulate()
    top = frame.index[frame.g == "top"]
    frame.loc[top, "a"] = np.nan
    frame.loc[top[0], "a"] = SECRET
    done = effect_study(frame, missing={"method": "impute", "imputations": 2})
    assert str(SECRET) not in json.dumps(done.results["characteristics"])
    assert "a dash replaces any summary of fewer than 5 values" in section_text(done, "characteristics")


def test_a_few_lost_rows_are_only_counted():
    frame = simulate()
    frame.loc[:3, "b"] = np.nan
    lost = run(frame, missing="complete_case").results["missing"]["lost"]
    assert (lost["rows"], lost["response"], lost["predictors"]) == (4, {}, {})
    assert "events" not in lost


def test_the_imputed_values_of_a_few_rows_are_withheld():
    frame = simulate()
    frame.loc[:3, "b"] = frame.loc[:4, "c"] = np.nan
    done = run(frame, missing="impute", report=MARKDOWN)
    values = done.results["missing"]["values"]
    assert ("mean" in values["b"]["imputed"], "mean" in values["c"]["imputed"]) == (False, True)
    assert "based on fewer than 5 observations" in section_text(done, "missing")


def test_the_plan_describes_no_predictor_or_level_of_a_few_rows():
    frame = simulate().assign(b=[SECRET, 1, 2, 3] + [np.nan] * 296)
    frame.loc[0, "g"] = "west"
    done = run(frame, "continuous", missing={"method": "impute", "imputations": 2}, report=MARKDOWN)
    assert plain(done.value(done.steps.previewed).predictors["b"]).keys() == {
        "n", "missing", "withheld", "observed", "distinct",
    }  # fmt: skip
    joint = done.value(done.steps.preview.joint_counts)
    for (row, column), counts in joint.counts.items():
        names = {joint.names[row], joint.names[column]}
        assert counts.sum() == (0 if "b" in names else 299 if "g" in names else 300)
    text = section_text(done, "plan_predictors", "plan_correlations", plan=True)
    assert "not described: b (4 values)" in text
    assert "is left blank" in text
    # With the overall mean and SD, Pearson's correlation with a rare level gives that level's mean.
    assert list(done.value(done.steps.previewed).correlations.pearson) == ["a", "c"]
    assert "singles out fewer than 5 observations" in text
    assert f"{frame.a.mean():.1f} ({frame.a.std():.1f})" in text


@pytest.mark.parametrize(
    ("values", "sizes"),
    [
        (range(21), {"Lower half": 11, "Upper half": 10}),
        ([0] * 8 + [1] * 10 + [2] * 6, {"At most 1": 18, "Above 1": 6}),
        ([0] * 3 + [1] * 4 + [2] * 13, {"Below 2": 7, "At least 2": 13}),
    ],
)
def test_only_true_halves_are_called_halves(values, sizes):
    assert default_grouping(pd.Series(values, dtype=float), None).sizes == sizes


def test_table_1_heads_each_side_of_a_median_with_its_range():
    frame = simulate()
    heading = re.search(
        r"At most ([\d.]+) \(n = 150\)", section_text(run(frame, "continuous", report=MARKDOWN), "characteristics")
    )
    assert (frame.y <= float(heading[1])).sum() == 150


def test_table_1_says_what_it_leaves_out():
    random = np.random.default_rng(0)
    frame = simulate().assign(g=random.choice(list("pqrstu"), 300), s=[f"ward {row % 23}" for row in range(300)])
    frame = frame.join(pd.DataFrame(random.normal(size=(300, 60))).add_prefix("x"))
    predictors = EXPOSED | {"x*": "linear"}
    text = section_text(
        run(frame, "continuous", purpose="effect", predictors=predictors, report=MARKDOWN), "characteristics"
    )
    assert "omits the last 3 predictors" in text
    assert "s: 3 other categories | 39 (13.0%)" in text
    assert "The 6 groups of g are too many" in text


def test_rows_without_a_group_are_not_said_to_be_absent_from_the_cells_that_pool_them():
    frame = simulate()
    frame.loc[:1, "g"] = None
    text = section_text(effect_study(frame, missing="impute"), "characteristics")
    assert ")†" in text and "2 observations with g missing, apart from cells marked †." in text
