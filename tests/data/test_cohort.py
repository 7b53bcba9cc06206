from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from pipeline.data.read import frame_table
from pipeline.data.resamples import read_resamples
from pipeline.errors import InputError
from pipeline.spec.load import load_mapping
from pipeline.study.nodes.data import study_cohort
from tests.support import simulate, spec_of

FRAME = simulate(100)[["a", "b", "c", "g", "y"]]


def cohort(frame=FRAME, data=None, response="continuous", **keys):
    spec = load_mapping(spec_of(response, data={"path": "-"} | (data or {}), **keys), Path()).spec
    return study_cohort(frame_table(frame, spec.data), spec=spec)


def changed(name, cells, frame=FRAME):
    column = frame[name].astype(object)
    column[list(cells)] = list(cells.values())
    return frame.assign(**{name: column.infer_objects()})


def cautions(frame, **keys):
    return {caution.topic: caution.text for caution in cohort(frame, **keys).cautions}


def test_the_row_flow_accounts_for_every_row():
    frame = FRAME.assign(n=np.arange(100.0))
    frame.loc[10:11, "n"], frame.loc[20:22, "y"], frame.loc[22:26, "a"] = np.nan, np.nan, np.nan
    found = cohort(frame, {"derive": {"m": "n + 1"}, "where": ["m > 5", "n < 90"]}, missing="complete_case")
    assert [(step.removed, step.left) for step in found.flow] == [(2, 98), (5, 93), (10, 83), (3, 80), (4, 76)]
    assert (found.rows_read, len(found.response), len(found.incomplete)) == (100, 76, 4)


def test_a_bad_cell_in_an_excluded_row_does_no_harm():
    frame = changed("a", {3: "<5"})
    assert len(cohort(frame, {"where": "a != '<5'"}).response) == 99


def test_globs_skip_what_is_ignored_or_used_and_yield_to_names():
    frame = FRAME.assign(x_1=FRAME.a**2, x_2=FRAME.b**2, site=np.arange(100) % 5, tmp_1="", tmp_2="")
    predictors = {"X_*": {"knots": 3}, "*": "linear", "g": "categorical", "x_1": "linear"}
    forms = cohort(frame, {"ignore": ["c", "tmp_*"], "cluster": "site"}, predictors=predictors).predictors.forms
    assert [(name, form.knots) for name, form in forms.items() if name != "x_2"] == [
        (name, None) for name in ("a", "b", "g", "x_1")
    ]
    assert next(iter(forms)) == "x_2" and forms["x_2"].knots == 3


@pytest.mark.parametrize("predictor", ["Y", "twice", "*"])
def test_the_response_cannot_leak_into_a_predictor(predictor):
    data = {"derive": {"high": "y > 10", "twice": "2 * high + a"}, "ignore": "g"}
    with pytest.raises(InputError, match="is the response, or is derived from it"):
        cohort(data=data, predictors={predictor: "linear"})


def test_a_condition_on_the_response_is_flagged():
    assert "reads the response" in cautions(FRAME, data={"derive": {"z": "y * 2"}, "where": "z > 18"})["eligibility"]


def test_all_mistakes_in_the_cells_come_in_one_go():
    frame = changed("c", {5: None}, changed("b", {0: 99}, changed("a", {7: "<5"})))
    predictors = {"a": "linear", "b": {"range": [-9, 9]}, "c": "linear", "g": {"levels": ["low", "mid"]}, "d": "linear"}
    with pytest.raises(InputError) as error:
        cohort(frame, predictors=predictors)
    assert len(error.value.problems) == 5
    for words in "row 8, column 'a': '<5'", "'99' is outside", "c (1, first on row 6)", "'top'", "no column 'd'":
        assert words in str(error.value)


def test_a_broken_derivation_is_blamed_once():
    with pytest.raises(InputError) as error:
        cohort(data={"derive": {"p": "a +", "q": "p * 2", "r": "aa"}}, predictors={"q": "linear", "bb": "linear"})
    assert [problem.place[-1] for problem in error.value.problems] == ["p", "r", "bb"]


def test_a_column_of_the_wrong_kind_is_told_what_to_be():
    with pytest.raises(InputError, match="Declare it `categorical`"):
        cohort(predictors={"g": "linear"})
    with pytest.raises(InputError, match="100 levels in 100 rows, so it is an identifier"):
        cohort(FRAME.assign(id=[f"P{n}" for n in range(100)]), predictors={"id": "categorical"})
    with pytest.raises(InputError, match="'<5' is not a number"):
        cohort(changed("c", {1: "<5"}), predictors={"a": "linear"}, missing={"method": "impute", "auxiliary": "c"})


@pytest.mark.parametrize(
    ("frame", "topic", "says"),
    [
        (changed("a", {1: 999, 2: 998}), "missing codes", "998 in a, 999 in a"),
        (changed("a", {1: -9}), "missing codes", "-9 in a"),
        (changed("y", {1: -99}), "missing codes", "-99 in y"),
        (FRAME.assign(b=[9, *np.arange(99) % 4]), "missing codes", "9 in b"),
        (changed("g", {1: "n/a"}), "missing codes", "'n/a' in g"),
        (FRAME.assign(b=np.arange(1001, 1101)), "identifier", "b (it numbers the rows)"),
        (FRAME.assign(g=[f"p{n % 60}" for n in range(100)]), "identifier", "60 levels"),
        (changed("g", {1: "low."}), "similar levels", "'low' and 'low.'"),
        (FRAME.assign(g=["femlae", *["female", "male", "male"] * 33]), "similar levels", "'female' and 'femlae'"),
        (FRAME.assign(g=["01", "1", "2", "3"] * 25), "similar levels", "'01' and '1'"),
        (pd.concat([FRAME, FRAME[:3]]), "repeated rows", "3 of the 103 rows"),
        (pd.concat([FRAME, FRAME]), "repeated rows", "100 of the 200 rows"),
    ],
)
def test_cautions(frame, topic, says):
    found = cautions(frame)
    assert list(found) == [topic]
    assert says in found[topic]
    assert cautions(frame.assign(y=frame.y.to_numpy()[::-1])) == found


@pytest.mark.parametrize(
    "frame",
    [
        FRAME.assign(a=np.arange(100) % 10, b=np.arange(100) % 3 - 1, c=np.arange(100) % 30 + 70),
        FRAME.assign(a=np.arange(100) % 2, b=np.arange(100) % 3, c=np.arange(100) % 2 * 9),
        FRAME.assign(g=["stage III", "A-", "<5", "male", *["stage II", "A+", ">5", "female"] * 24]),
    ],
)
def test_ordinary_data_raise_no_caution(frame):
    assert cautions(frame) == {}


def test_a_misspelt_level_in_a_condition_is_flagged():
    assert "Did you mean 'low'" in cautions(FRAME, data={"where": "g != 'loww'"})["conditions"]


def test_a_totals_row_is_refused_until_it_is_excluded():
    total = pd.DataFrame([FRAME.drop(columns="g").sum().to_dict() | {"name": "Total"}])
    frame, predictors = pd.concat([FRAME.assign(name="x"), total]), {"a": "linear"}
    with pytest.raises(InputError, match="row 101: The row 'Total' sums up the others"):
        cohort(frame, predictors=predictors)
    assert len(cohort(frame, {"where": "`name` != 'Total'"}, predictors=predictors).response) == 100
    assert "totals" in cautions(FRAME.assign(name=["x"] * 99 + ["Total"]))


def test_a_file_of_resamples(tmp_path):
    path = tmp_path / "r.csv"
    path.write_text("\ufeff1,1,3\r\n\r\n2, 3, 3,\r\n", "utf-8")
    assert [rows.tolist() for rows in read_resamples(path, 3, any_size=False)] == [[0, 0, 2], [1, 2, 2]]
    for line in "0,1,2", "1,2", "1,2,x":
        path.write_text(f"1,2,3\n{line}\n")
        with pytest.raises(InputError, match="line 2"):
            read_resamples(path, 3, any_size=False)


@pytest.mark.parametrize(
    ("response", "derived"),
    [
        ({"column": "status", "type": "survival", "time": "time", "strata": "leak"}, "time > 30"),
        ({"column": "yp", "type": "count", "person_time": "leak"}, "yp + 1"),
    ],
)
def test_the_response_cannot_leak_into_strata_or_person_time(response, derived):
    with pytest.raises(InputError, match="'leak' is derived from the response"):
        cohort(simulate(), {"derive": {"leak": derived}}, response=response, predictors={"a": "linear"})


@pytest.mark.parametrize(
    ("response", "column", "kind"),
    [
        ({"column": "status", "type": "survival", "time": "time", "strata": "s"}, "s", "missing_stratum"),
        ({"column": "yp", "type": "count", "person_time": "at_risk"}, "at_risk", "missing_time_at_risk"),
    ],
)
def test_a_missing_stratum_or_time_at_risk_is_not_a_missing_response(response, column, kind):
    frame = simulate()
    frame.loc[0:1, response["column"]], frame.loc[1:4, column], frame.loc[4:8, "a"] = np.nan, np.nan, np.nan
    flow = cohort(frame, response=response, missing="complete_case").flow
    assert [(step.kind, step.removed, step.left) for step in flow] == [
        ("missing_response", 2, 298),
        (kind, 3, 295),
        ("missing_predictor", 4, 291),
    ]
