"""What holds for every method, and for steps in a row."""

import numpy as np
import pandas as pd
import pytest

from pipeline.errors import InputError
from pipeline.spec.load import load_file
from pipeline.steps.reduction import Reduction, fit_reduction
from pipeline.study.execute import Settings, execute
from tests.steps.reduction_cases import PREDICTORS, STEPS, every_step, table
from tests.support import run, write_study


def study(steps, frame=None, **keys):
    return run(table() if frame is None else frame, **{"predictors": PREDICTORS, "reduction": steps} | keys)


@every_step
def test_a_saved_step_gives_each_row_its_own_result(step):
    done = study([step])
    frame, reduced = done.values["predictors"].frame, done.values["reduced"].frame
    saved = Reduction.model_validate_json(done.values["reduction"].model_dump_json())
    for rows in ([17], [5, 3, 3, 90]):
        pd.testing.assert_frame_equal(saved.apply(frame.take(rows)), reduced.take(rows), check_exact=True)
    reported = done.results["reduction"]["s0"]
    assert reported["parameters_before"] == 11
    assert reported["parameters_after"] == done.results["budget"]["parameters"] <= 11
    for name in reduced:
        assert saved.apply(frame[saved.inputs_of([name])])[name].equals(reduced[name])


@pytest.mark.parametrize("name", [name for name in STEPS if name not in ("drop", "redundancy")])
def test_equations_reproduce_their_scores(name):
    frame = table().assign(b=lambda d: d.b + 1e6)
    done = study([STEPS[name] | {"name": "s0"}], frame)
    equations = done.results["reduction"]["s0"]["equations"]
    assert equations
    data = {"path": "table.csv", "derive": equations}
    derived = run(
        frame, data=data, predictors=dict.fromkeys(equations, "linear"), models={"m": {"terms": [*equations][:1]}}
    )
    for score in equations:
        np.testing.assert_allclose(
            derived.values["predictors"].frame[score], done.values["reduced"].frame[score], atol=1e-4
        )


@pytest.mark.parametrize("name", [name for name in STEPS if name not in ("weights", "robust")])
def test_origin_and_unit_do_not_matter(name):
    moved = table().assign(a=lambda d: d.a * 1e-6 + 1, d=lambda d: d.d * 1e5 - 1e8)
    original, other = (study([STEPS[name]], frame).values["reduced"].frame for frame in (table(), moved))
    scores = [column for column in original if column not in PREDICTORS]
    assert list(original) == list(other)
    np.testing.assert_allclose(original[scores], other[scores], atol=1e-5)


@every_step
def test_a_resample_may_lack_a_level_or_the_reference(step):
    done = study([step])
    predictors = done.values["predictors"]
    for absent in ("low", "top"):
        drawn = predictors.take(np.flatnonzero(predictors.frame.g != absent))
        reduced = fit_reduction(done.spec.reduction, drawn).apply(predictors.frame)
        assert reduced.notna().all(axis=None)


@pytest.mark.parametrize("name", [name for name, step in STEPS.items() if "columns" not in step and name != "weights"])
def test_exposures_and_confounders_are_left_as_they_are(name):
    predictors = PREDICTORS | {"d": {"role": "exposure"}, "e": {"role": "confounder", "knots": 3}}
    done = study([STEPS[name]], predictors=predictors)
    assert done.values["reduced"].frame[["d", "e"]].equals(done.values["predictors"].frame[["d", "e"]])
    assert done.results["design"]["e"]["df"] == 2


CHAIN = [
    {"method": "drop", "columns": "c", "reason": "Noise."},
    {"method": "score", "name": "one", "columns": ["a", "d"]},
    {"method": "cluster"},
    {"method": "score", "name": "two", "by": "sum", "columns": ["ONE", "b"], "knots": 3},
    {"method": "drop", "columns": "s", "reason": "Noise."},
    {"method": "pca", "apply": False},
]


def test_steps_chain_and_can_be_traced_back():
    done = study(CHAIN)
    reduction, reported = done.values["reduction"], done.results["reduction"]
    assert list(reported) == ["drop", "one", "cluster", "two", "drop2", "pca"]
    assert [step["parameters_after"] for step in reported.values()] == [10, 8, 8, 8, 7, 7]
    assert {name: form["df"] for name, form in done.results["design"].items()} == {
        "e": 1,
        "f": 1,
        "h": 1,
        "g": 2,
        "two": 2,
    }
    assert reduction.inputs_of(["two", "g"]) == ["a", "d", "b", "g"]
    assert list(reduction.definitions(["two", "g"])) == ["one", "two"]
    assert fit_reduction(done.spec.reduction, done.values["predictors"]) == reduction
    incomplete = done.values["predictors"].frame.copy()
    incomplete.loc[3, "d"] = np.nan
    assert np.flatnonzero(reduction.apply(incomplete).isna().any(axis=1)).tolist() == [3]


def test_under_imputation_scores_are_whole_and_other_predictors_keep_their_missing_values():
    frame = table()
    frame.loc[:20, "d"] = frame.loc[10:40, "e"] = np.nan
    reduced = study(CHAIN, frame, missing={"method": "impute", "imputations": 2}).values["reduced"].frame
    assert reduced.isna().sum().to_dict() == {"e": 31, "f": 0, "h": 0, "g": 0, "two": 0}


def test_relearning_changes_validation_and_not_the_fit():
    def validated(relearn):
        validation = {"bootstrap": 10, "folds": 0, "relearn_design": relearn}
        return study([{"method": "pca", "components": 2}], validation=validation).results["models"]["full"]

    fixed, relearnt = validated(False), validated(True)
    assert fixed["coefficients"] == relearnt["coefficients"]
    assert relearnt["bootstrap"]["failed"] == 0
    assert fixed["bootstrap"]["metrics"]["c"]["optimism"] != relearnt["bootstrap"]["metrics"]["c"]["optimism"]


def test_a_transform_that_a_score_would_ignore_is_refused():
    predictors = PREDICTORS | {"a": {"transform": "log"}}
    with pytest.raises(InputError, match=r"scores a in the data's units(?s:.*)data\.derive"):
        study([STEPS["pca"]], predictors=predictors)


@pytest.mark.parametrize("step", [STEPS["pca"] | {"apply": False}, STEPS["sum"], STEPS["redundancy"]])
def test_a_transform_stays_where_no_applied_score_reads_its_predictor(step):
    done = study([step], predictors=PREDICTORS | {"a": {"transform": "log", "role": "confounder"}})
    assert done.results["design"]["a"]["transform"] == "log"


def test_weights_tell_apart_levels_that_differ_only_in_case():
    frame = table().assign(g=lambda rows: rows.g.map({"low": "BB", "mid": "Bb", "top": "bb"}))
    step = {"method": "score", "name": "s0", "by": "weights", "weights": {"g=Bb": 1, "g=bb": 2}}
    done = run(frame, predictors={"g": {"levels": ["BB", "Bb", "bb"]}}, reduction=[step])
    assert done.values["reduced"].frame.s0.tolist() == frame.g.map({"BB": 0, "Bb": 1, "bb": 2}).tolist()


@pytest.mark.parametrize(
    ("step", "line", "says"),
    [
        ({"method": "pca", "columns": ["b", "flat"]}, "- flat", "'flat' is constant"),
        ({"method": "cluster"}, "- method: cluster", "'flat' is constant"),
        ({"method": "pca", "columns": ["b", "dd"]}, "- dd", "Did you mean 'd'"),
        ({"method": "pca", "columns": ["b", "z*"]}, "- z*", "matches 'z*'"),
        ({"method": "pca", "columns": ["b", "d"], "components": 3}, "components: 3", "3 components of 2 columns"),
        ({"method": "sparse_pca", "columns": ["d", "twin"], "components": 2}, "components: 2", "span only 1"),
        ({"method": "cluster", "columns": ["b", "d"], "clusters": 3}, "clusters: 3", "3 clusters of 2"),
        ({"method": "cluster", "columns": ["b"]}, "- method: cluster", "only b"),
        ({"method": "pca", "columns": ["b", "e"]}, "- e", "removed by the earlier step 'first'"),
        ({"method": "drop", "columns": ["c"], "reason": "No."}, "- c", "role of exposure"),
        ({"method": "score", "name": "E", "columns": ["b", "d"]}, "name: E", "already in use"),
        ({"method": "pca", "name": "First", "columns": ["b", "d"]}, "name: First", "Two steps"),
        ({"method": "score", "by": "sum", "columns": ["b", "g"]}, "- method: score", "3 levels"),
        ({"method": "score", "by": "weights", "weights": {"g=hi": 1}}, "g=hi: 1", "no level 'hi'"),
        ({"method": "score", "by": "weights", "weights": {"d": 2, "twin": -1}}, "- method: score", "same in every row"),
        ({"method": "score", "weights": {"d": 2}}, "weights:", "does not apply"),
        ({"method": "redundancy", "columns": ["b", "d"], "keep": ["a"]}, "- a", "not among"),
        ({"method": "transform", "columns": ["b", "d", "twin"]}, "- method: transform", "exactly"),
        ({"method": "pca", "r2": 0.5}, "r2: 0.5", "does not apply"),
        ({"method": "pca", "components": 2, "variance": 0.5}, "variance: 0.5", "Remove one"),
        ({"method": "pca", "components": "many"}, "components: many", "not a number of components"),
        ({"method": "cluster", "knots": 3}, "knots: 3", "does not apply"),
        ({"method": "drop", "columns": ["b"]}, "- method: drop", "`reason`"),
    ],
)
def test_a_mistake_is_reported_at_its_line(tmp_path, step, line, says):
    frame = table().assign(flat=1.0, twin=lambda d: 2 * d.d)
    predictors = PREDICTORS | {"flat": "linear", "twin": "linear", "c": {"role": "exposure"}}
    steps = [{"method": "score", "name": "first", "columns": ["e", "f"]}, step]
    path = write_study(tmp_path, frame, predictors=predictors, reduction=steps)
    with pytest.raises(InputError) as raised:
        execute(load_file(path), Settings())
    (problem,) = raised.value.problems
    assert says in str(problem)
    assert path.read_text().splitlines()[int(problem.place.split(":")[1].split()[0]) - 1].strip() == line


def test_a_constant_can_be_dropped_but_not_every_predictor():
    drop = {"method": "drop", "reason": "No use."}
    frame, predictors = table().assign(flat=1.0), {"b": "linear", "flat": "linear"}
    assert list(study([drop | {"columns": "flat"}], frame, predictors=predictors).results["design"]) == ["b"]
    with pytest.raises(InputError, match="leaves no predictor"):
        study([drop | {"columns": "*"}], frame, predictors=predictors)


def test_redundancy_refuses_more_columns_than_rows():
    with pytest.raises(InputError, match="fit any predictor exactly"):
        study([{"method": "redundancy"}], table().head(15), response="continuous")
