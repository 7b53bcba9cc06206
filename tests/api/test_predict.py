import csv
import json

import numpy as np
import pandas as pd
import pytest
import statsmodels.formula.api as smf

import pipeline
from pipeline import InputError
from pipeline.api.predict import predict_file
from tests.support import RESPONSES, simulate, spec_of

FORMS = {"a": "linear", "b": "linear", "g": "categorical"}
EARLIER = "a,linear_predictor,predicted,flags\n1,2,3,\n"


@pytest.fixture
def saved(tmp_path):
    def save(frame, response="binary", **keys):
        pipeline.run(spec_of(response, **keys), frame).write(tmp_path / "report")
        return tmp_path / "report/models/full.json"

    return save


def test_text_in_a_numeric_column_draws_advice_that_needs_no_spec(saved):
    model = pipeline.load_model(saved(simulate(), predictors=FORMS))
    with pytest.raises(InputError, match="give its values as numbers") as raised:
        model.predict(simulate(20).assign(a="high"))
    assert "categorical" not in str(raised.value)


def test_predictions_and_intervals_agree_with_statsmodels(saved):
    study, new = simulate(), simulate(20, seed=1)
    for response, fit in [
        ("continuous", smf.ols("y ~ a + b + g", study).fit()),
        ("binary", smf.logit("yb ~ a + b + g", study).fit(disp=0)),
    ]:
        ours, theirs = (
            pipeline.load_model(saved(study, response, predictors=FORMS)).predict(new),
            fit.get_prediction(new),
        )
        assert ours.predicted.to_numpy() == pytest.approx(theirs.predicted)
        assert ours[["predicted_low", "predicted_high"]].to_numpy() == pytest.approx(theirs.conf_int())


@pytest.mark.parametrize("response", RESPONSES)
def test_a_rows_prediction_depends_on_no_other_row(saved, response):
    study, new = simulate(), simulate(12, seed=1)
    study.loc[::9, "a"], new.loc[::3, "a"], new.loc[::4, "g"] = np.nan, np.nan, None
    reduction = [{"method": "score", "name": "bc", "by": "pc1", "columns": ["b", "c"]}]
    model = pipeline.load_model(saved(study, response, missing="impute", reduction=reduction))
    together = model.predict(new)
    assert together.notna().all().all()
    assert "a was imputed" in together["flags"][0]
    pd.testing.assert_frame_equal(
        pd.concat([model.predict(new[row : row + 1]) for row in range(12)]), together, check_exact=True
    )


def test_a_selected_model_needs_only_its_terms_and_gives_no_interval(saved):
    model = pipeline.load_model(
        saved(simulate(), models={"full": {"select": {"method": "backward", "criterion": "bic"}}})
    )
    assert "c" not in model.inputs
    assert list(model.predict(simulate(3)[model.inputs])) == ["linear_predictor", "predicted", "flags"]


def test_the_model_file_does_not_grow_with_the_rows(saved):
    def numbers(rows):
        frame = simulate(rows)
        frame.loc[::9, "a"] = np.nan
        return saved(frame, "survival", missing={"method": "impute", "imputations": 2}).read_text().count("\n")

    assert numbers(2000) == numbers(200)


def test_a_file_keeps_its_cells_and_each_row_gets_its_flags(saved, tmp_path):
    data = {"path": "t", "derive": {"half": "a / 2", "unused": "y * 2"}, "na": "-9"}
    model = saved(simulate(), data=data, predictors={"half": "linear", "g": "categorical"})
    (tmp_path / "new.csv").write_text("id,A,g,=note\n007,50.0,LOW,=1+1\n008,500,mid,-3.5\n009,-9,top,@x\n")
    said = predict_file(model, tmp_path / "new.csv", tmp_path / "out.csv", {})
    out = pd.read_csv(tmp_path / "out.csv", dtype=str, keep_default_na=False)
    assert out[["id", "A", "g", "'=note"]].to_numpy().tolist() == [
        ["007", "50.0", "LOW", "'=1+1"],
        ["008", "500", "mid", "-3.5"],
        ["009", "-9", "top", "'@x"],
    ]
    assert out["flags"].tolist() == ["", "half is outside the study's range", "half is missing"]
    assert (out.predicted != "").tolist() == [True, True, False]
    assert "2 have flags, and 1 of those" in said


@pytest.mark.parametrize(
    ("table", "says"),
    [
        ("a,b,g\n1,2,low\n1,2,other\n", "line 3.*'other'"),
        ("a,g\n1,low\n", "no column 'b'"),
        ("a,b,g\n1,two,low\n", "line 2.*'two'"),
        ("a,b,g,predicted\n1,2,low,3\n", "already has the column predicted"),
        ("a,b,g\n1,n/a,low\n2,3,low\n", "--read KEY=VALUE"),
        ("a,b,g\n", "no rows"),
        ("a,b,g\n999,2,low\n", "'999' looks like a code"),
        ("id,a,b,g\n1,40,1,low\n2,50,2,low\nTotal,90,3,\n", "line 4.*'Total' sums up"),
    ],
)
def test_a_bad_table_is_refused_and_the_last_predictions_stay(saved, tmp_path, table, says):
    (tmp_path / "new.csv").write_text(table)
    (tmp_path / "out.csv").write_text(EARLIER)
    with pytest.raises(InputError, match=says):
        predict_file(saved(simulate(), predictors=FORMS), tmp_path / "new.csv", tmp_path / "out.csv", {})
    assert (tmp_path / "out.csv").read_text() == EARLIER


def test_predictions_never_replace_their_input(saved, tmp_path):
    simulate(3).to_csv(tmp_path / "new.csv")
    with pytest.raises(InputError, match="their own input"):
        predict_file(saved(simulate()), tmp_path / "new.csv", tmp_path / "new.csv", {})


def test_a_declared_level_that_no_row_had_is_unseen(saved):
    model = pipeline.load_model(saved(simulate(), predictors={"g": {"levels": ["low", "mid", "top", "none"]}}))
    with pytest.raises(InputError, match="no such level"):
        model.predict(pd.DataFrame({"g": ["none"]}))


@pytest.mark.parametrize(
    ("edit", "says"),
    [
        (lambda model: model["coefficients"].update(a=1.0), "edited or damaged"),
        (lambda model: model["centre"].pop(), "edited or damaged"),
        (lambda model: model.pop("inputs"), "damaged at inputs"),
        (lambda model: model.update(format=3), "Upgrade"),
        (lambda model: model.clear(), "not a model file"),
    ],
)
def test_a_damaged_model_file_is_refused(saved, edit, says):
    path = saved(simulate())
    content = json.loads(path.read_text())
    edit(content)
    path.write_text(json.dumps(content))
    with pytest.raises(InputError, match=says):
        pipeline.load_model(path)


@pytest.mark.parametrize("delimiter", ",;\t")
@pytest.mark.parametrize("quoting", [csv.QUOTE_MINIMAL, csv.QUOTE_NONNUMERIC])
def test_a_file_gives_the_same_bytes_however_it_is_chunked(saved, tmp_path, monkeypatch, delimiter, quoting):
    model, new = saved(simulate()), simulate(400, seed=2)[["a", "b", "c", "g", "s"]].assign(note="-7")
    odd = ["=1+1", " @x", "-inf", "a,b", "a;b", 'say "hi"', "two\nlines", "", " -3"]
    new.loc[40 : 40 * len(odd) : 40, "note"], new.loc[7, "a"] = odd, np.nan
    new.to_csv(tmp_path / "new.csv", sep=delimiter, quoting=quoting, index=False)
    predict_file(model, tmp_path / "new.csv", tmp_path / "whole.csv", {})
    monkeypatch.setattr("pipeline.data.text.RUN_CHARACTERS", 500)
    monkeypatch.setattr("pipeline.data.layout.CHUNK_CELLS", 100)
    predict_file(model, tmp_path / "new.csv", tmp_path / "chunked.csv", {})
    assert (tmp_path / "chunked.csv").read_bytes() == (tmp_path / "whole.csv").read_bytes()
    out = pd.read_csv(tmp_path / "chunked.csv", dtype=str, keep_default_na=False)
    assert out.note[40::40].tolist() == [*("'" + cell for cell in odd[:3]), *odd[3:]]
    written = [float(cell or "nan") for cell in out.predicted]
    np.testing.assert_array_equal(written, pipeline.load_model(model).predict(new).predicted)


def test_the_sheet_that_fits_is_read_and_several_are_refused(saved, tmp_path):
    model = saved(simulate())
    for name, other in ("one", simulate(5)[["s"]]), ("two", simulate(5)):
        with pd.ExcelWriter(tmp_path / f"{name}.xlsx") as book:
            other.to_excel(book, sheet_name="Old", index=False)
            simulate(7).to_excel(book, sheet_name="New", index=False)
    assert "7 rows" in predict_file(model, tmp_path / "one.xlsx", tmp_path / "out.csv", {})
    with pytest.raises(InputError, match="Several sheets"):
        predict_file(model, tmp_path / "two.xlsx", tmp_path / "out.csv", {})
    assert "7 rows" in predict_file(model, tmp_path / "two.xlsx", tmp_path / "out.csv", {"sheet": "New"})


def test_a_table_in_which_no_row_can_be_predicted_is_all_blank(saved):
    predicted = pipeline.load_model(saved(simulate())).predict(simulate(3).assign(a=np.nan))
    assert predicted.predicted.isna().all()
    assert predicted["flags"].tolist() == ["a is missing"] * 3


def test_dates_are_read_in_the_studys_order(saved, tmp_path):
    days = pd.Timestamp("2020-01-01") + pd.to_timedelta(np.arange(300), "D")
    study = simulate().assign(start="01/01/2020", end=days.strftime("%d/%m/%Y"))
    data = {"path": "t", "dates": "day_first", "derive": {"wait": "days_between(start, end)"}}
    model = saved(study, data=data, predictors={"wait": "linear"})
    new = pd.DataFrame({"start": ["01/01/2020"], "end": ["02/03/2020"]})
    new.to_csv(tmp_path / "new.csv", index=False)
    march, february = pipeline.load_model(model).predict(pd.DataFrame({"wait": [61, 33]})).predicted
    assert pipeline.load_model(model).predict(new).predicted[0] == march
    for options, expected in ({}, march), ({"dates": "month_first"}, february):
        predict_file(model, tmp_path / "new.csv", tmp_path / "out.csv", options)
        assert pd.read_csv(tmp_path / "out.csv").predicted[0] == pytest.approx(expected)


def test_numbers_are_read_as_the_study_read_them(saved, tmp_path):
    model = saved(simulate(), data={"path": "t", "thousands": ".", "decimal": ","}, predictors={"a": "linear"})
    (tmp_path / "new.csv").write_text("id,a\nx,12.500\ny,12500\n")
    predict_file(model, tmp_path / "new.csv", tmp_path / "out.csv", {})
    first, second = pd.read_csv(tmp_path / "out.csv").linear_predictor
    assert first == second


def test_only_earlier_predictions_are_replaced_and_only_by_csv(saved, tmp_path):
    model, new = saved(simulate()), tmp_path / "new.csv"
    simulate(3).to_csv(new, index=False)
    for name, content in ("study.csv", simulate().to_csv()), ("noted.csv", EARLIER.replace("flags", "flags,note")):
        (tmp_path / name).write_text(content)
        with pytest.raises(InputError, match="does not hold earlier predictions"):
            predict_file(model, new, tmp_path / name, {})
        assert (tmp_path / name).read_text() == content
    for name in "out.xlsx", "out.parquet", "out.tsv", "out.csv.gz":
        with pytest.raises(InputError, match="written as CSV"):
            predict_file(model, new, tmp_path / name, {})
        assert not (tmp_path / name).exists()
    for content in "", EARLIER:
        (tmp_path / "out.csv").write_text(content)
        predict_file(model, new, tmp_path / "out.csv", {})
        assert len(pd.read_csv(tmp_path / "out.csv")) == 3


def deriving(saved, frame, expression):
    return saved(frame, "continuous", data={"path": "t", "derive": {"z": expression}}, predictors={"z": "linear"})


@pytest.mark.parametrize(
    ("expression", "column", "cell", "says"),
    [
        ("if_else(g == 'low', 1, 0)", "g", "lwo", "not a value that the study had"),
        ("if_else(g == 'low', 1, 0)", "g", "n/a", "not a value that the study had"),
        ("if_else(g == 'low', 1, 0)", "g", 1, "not a value that the study had"),
        ("if_else(yo == 1, 1, 0)", "yo", 4, "not a value that the study had"),
        ("1 - status", "status", 2, "not a value that the study had"),
        ("a > 50", "a", 999, "code for a missing value"),
    ],
)
def test_the_inputs_of_derive_are_checked(saved, expression, column, cell, says):
    model, new = pipeline.load_model(deriving(saved, simulate(), expression)), pd.DataFrame({column: [cell]})
    with pytest.raises(InputError, match=says):
        model.predict(new)
    assert model.predict(new, confirmed={column: [cell]}).predicted.notna().all()
    assert model.predict(simulate(50, seed=1)).predicted.notna().all()


def test_a_real_new_value_is_confirmed_on_the_command_line(saved, tmp_path):
    model = deriving(saved, simulate(), "g == 'low'")
    (tmp_path / "new.csv").write_text("g\nmid\nnew\nnewer\n")
    with pytest.raises(InputError, match=r"--read confirmed\.COLUMN=VALUE"):
        predict_file(model, tmp_path / "new.csv", tmp_path / "out.csv", {})
    predict_file(model, tmp_path / "new.csv", tmp_path / "out.csv", {"confirmed.g": "new,newer"})
    assert pd.read_csv(tmp_path / "out.csv").predicted.nunique() == 1


def test_a_count_that_is_compared_with_zero_may_take_new_values(saved):
    model = pipeline.load_model(deriving(saved, simulate(), "yn == 0"))
    assert model.predict(pd.DataFrame({"yn": [1, 60]})).predicted.nunique() == 1


def test_an_input_that_identifies_people_is_not_listed_and_is_still_checked(saved):
    notes = [*["smoker"] * 100, *(f"Seen by Dr {first}{last}" for first in "ABCDEFGHIJ" for last in "aeiou" * 4)]
    dates = pd.date_range("2020-01-01", periods=6).strftime("%Y-%m-%d").repeat(50)
    path = deriving(saved, simulate().assign(note=notes, day=dates), "note == 'smoker' and day != '2020-01-01'")
    assert "Dr" not in path.read_text() and "2020-01-02" not in path.read_text()
    model = pipeline.load_model(path)
    assert len(model.predict(pd.DataFrame({"note": ["Another"], "day": ["2024-05-05"]}))) == 1
    for note, says in ("smokre", "slip for 'smoker'"), (1, "column held text"):
        with pytest.raises(InputError, match=says):
            model.predict(pd.DataFrame({"note": [note], "day": ["2024-05-05"]}))


def test_a_totals_row_is_found_however_the_file_is_chunked(saved, tmp_path, monkeypatch):
    model, new = saved(simulate(), predictors=FORMS), simulate(400, seed=2)[["a", "b", "g"]]
    pd.concat([new[["a", "b"]].sum().to_frame().T, new]).to_csv(tmp_path / "new.csv", index=False)
    monkeypatch.setattr("pipeline.data.text.RUN_CHARACTERS", 500)
    monkeypatch.setattr("pipeline.data.layout.CHUNK_CELLS", 100)
    with pytest.raises(InputError, match="line 2: This row sums up the others"):
        predict_file(model, tmp_path / "new.csv", tmp_path / "out.csv", {})
    assert not (tmp_path / "out.csv").exists()


def test_a_file_of_format_1_opens_as_format_2(saved):
    path = deriving(saved, simulate(), "g == 'low'")
    new, content = simulate(9, seed=1), json.loads(path.read_text())
    expected = pipeline.load_model(path).predict(new)
    assert content["format"] == 2
    del content["confirmed"], content["derive_inputs"], content["inputs"]["z"]["indicator"]
    content |= {"format": 1, "own": content.pop("ancillary"), "spread": content.pop("covariance")}
    path.write_text(json.dumps(content))
    pd.testing.assert_frame_equal(pipeline.load_model(path).predict(new), expected)
    with pytest.raises(InputError, match="slip for 'low'"):
        pipeline.load_model(path).predict(pd.DataFrame({"g": ["low."]}))


def test_earlier_predictions_that_the_study_reads_are_not_replaced(saved, tmp_path):
    simulate().to_csv(tmp_path / "cohort.csv", index=False)
    scored = tmp_path / "scored.csv"
    predict_file(saved(simulate(seed=1)), tmp_path / "cohort.csv", scored, {})
    before = scored.read_bytes()
    pipeline.run(spec_of(data=str(scored), predictors=FORMS)).write(tmp_path / "second")
    with pytest.raises(InputError, match="study read this table"):
        predict_file(tmp_path / "second/models/full.json", tmp_path / "cohort.csv", scored, {})
    assert scored.read_bytes() == before


def test_the_risk_in_a_stratum_with_no_event_yet_is_flagged_and_has_no_interval():
    frame = simulate()
    frame.loc[frame.s == "f", "time"] += 10
    response = RESPONSES["survival"] | {"strata": "s", "horizons": [10, 50]}
    report = pipeline.run(spec_of(response, predictors=FORMS), frame)
    predicted, women = report.model().predict(frame), frame.s == "f"
    assert (predicted.risk_10 == 0).equals(women)
    assert predicted.risk_10_high.isna().equals(women)
    assert predicted["flags"].str.contains("risk_10 is 0 since").equals(women)
    assert (predicted.risk_50_high > predicted.risk_50).all()
    (text,) = (caution["text"] for caution in report.results["cautions"] if caution["topic"] == "predictions")
    assert "is predicted to be 0 for every row in 1 of the 2 strata" in text


def test_the_advice_for_a_value_with_no_logarithm_can_be_followed(saved, tmp_path):
    (tmp_path / "new.csv").write_text("a\n50\n0\n")
    model = saved(simulate(), predictors={"a": {"transform": "log"}})
    with pytest.raises(InputError, match=r"Correct the cell.*removing it from the table"):
        predict_file(model, tmp_path / "new.csv", tmp_path / "out.csv", {})
