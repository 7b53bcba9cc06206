import datetime
import re
import sys

import numpy as np
import openpyxl
import pandas as pd
import pyreadstat
import pytest

from pipeline.api.init import starting_spec
from pipeline.data import layout
from pipeline.data.dates import column_moments
from pipeline.data.levels import factor
from pipeline.data.read import frame_table, read_chunks, read_table
from pipeline.errors import InputError
from pipeline.spec.data import DataSpec
from pipeline.spec.load import load_mapping
from pipeline.study.nodes.data import study_cohort
from tests.support import spec_of


def column_days(table, name):
    return column_moments(table, name).clock / 86_400


FRAME = pd.DataFrame(
    {
        "x": [0.1, np.nan, 999, -2.5],
        "g": ["010", " b ", "", "NA"],
        "seen": pd.to_datetime(["2020-01-31", "2020-03-01", None, "1970-01-02"]),
    }
)
WRITERS = {
    "t.csv": lambda frame, path: frame.to_csv(path, index=False),
    "t.xlsx": lambda frame, path: frame.to_excel(path, index=False, startrow=2, startcol=1),
    "t.parquet": lambda frame, path: frame.set_axis([7, 5, 3, 1]).to_parquet(path),
    "t.dta": lambda frame, path: pyreadstat.write_dta(frame, path),
    "t.sav": lambda frame, path: pyreadstat.write_sav(frame, path),
    "t.xpt": lambda frame, path: pyreadstat.write_xport(frame, path),
}


@pytest.mark.parametrize("name", [*WRITERS, "frame"])
def test_every_format_gives_the_same_cells(tmp_path, name):
    block = DataSpec(path=name, na=["999"])
    if name in WRITERS:
        WRITERS[name](FRAME, tmp_path / name)
    table = read_table(block, tmp_path) if name in WRITERS else frame_table(FRAME, block)
    assert table.names == ["x", "g", "seen"]
    np.testing.assert_array_equal(table.numbers("x"), [0.1, np.nan, np.nan, -2.5])
    assert list(table.texts("g").dropna()) == ["010", "b"]
    np.testing.assert_array_equal(column_days(table, "seen"), [18292, 18322, np.nan, 1])
    assert len(table.provenance["sha256"]) == 64


@pytest.mark.parametrize("name", WRITERS)
def test_every_format_streams(tmp_path, monkeypatch, name):
    monkeypatch.setattr(layout, "CHUNK_CELLS", 4)
    WRITERS[name](FRAME, tmp_path / name)
    frames = [
        piece.originals().set_axis(piece.header, axis=1) for _, piece in read_chunks(DataSpec(path=name), tmp_path)
    ]
    assert [len(frame) for frame in frames] == [2, 2]
    assert [cell.removesuffix(".0") for cell in pd.concat(frames)["x"]] == ["0.1", "", "999", "-2.5"]


def test_a_dataframe_reads_as_its_csv(tmp_path):
    frame = pd.DataFrame(
        {
            "single": np.array([39.1, 0.3, 7], np.float32),
            "nullable": pd.array([1, None, 3], "Int64"),
            "flag": [True, False, True],
            "gappy": pd.array([True, None, False], "boolean"),
            "ordered": pd.Categorical(["z", "a", None], ["z", "unused", "a"]),
            "codes": pd.Categorical([2.0, 10.0, None]),
            "mixed": [1.5, "a", None],
            "long": [12345678901234567, 12345678901234568, 1],
            7: [1, 2, 3],
        }
    )
    frame.to_csv(tmp_path / "t.csv", index=False)
    block = DataSpec(path="t.csv")
    direct, saved = frame_table(frame, block), read_table(block, tmp_path)
    assert direct.names == saved.names
    for name in saved.names:
        pd.testing.assert_extension_array_equal(factor(direct, name), factor(saved, name))
        np.testing.assert_array_equal(direct.cells(name).numbers, saved.cells(name).numbers)
    assert frame_table(frame.rename(columns={7: 8}), block).provenance != direct.provenance


def workbook(path, **sheets):
    book = openpyxl.Workbook()
    book.remove(book.active)
    for title, rows in sheets.items():
        sheet = book.create_sheet(title)
        for row in rows:
            sheet.append(row)
    book.save(path / "t.xlsx")
    return lambda **options: read_table(DataSpec(path="t.xlsx", **options), path)


def test_an_error_cell_is_neither_missing_nor_a_level(tmp_path):
    table = workbook(tmp_path, data=[["Title"], [], ["x", "g"], [1, "a"], ["#DIV/0!", "#N/A"]])()
    with pytest.raises(InputError, match="row 5, column 'x': '#DIV/0!'"):
        table.numbers("x")
    with pytest.raises(InputError, match="'#N/A' is a spreadsheet's error"):
        factor(table, "g")


def test_a_formula_with_no_saved_value_is_not_missing(tmp_path):
    with pytest.raises(InputError, match="B3 holds a formula"):
        workbook(tmp_path, data=[["x", "y"], [1, 2], [2, "=A3*2"]])()


def test_sheets(tmp_path):
    read = workbook(tmp_path, Notes=[["Read me"]], Data=[["x", "when"], [1, datetime.date(1970, 1, 3)]])
    assert column_days(read(sheet="data"), "when").tolist() == [2]
    with pytest.raises(InputError, match="`sheet` chooses another: Data"):
        read().require("x", "here")
    with pytest.raises(InputError, match="Did you mean 'Data'"):
        read(sheet="Dat")


def test_typed_numbers_among_text_ignore_the_marks(tmp_path):
    read = workbook(tmp_path, data=[["x"], [1.234], ["1.234,5"]])
    assert read(thousands=".").numbers("x").tolist() == [1.234, 1234.5]


@pytest.mark.parametrize("suffix", ["dta", "sav"])
def test_value_and_variable_labels(tmp_path, suffix):
    getattr(pyreadstat, f"write_{suffix}")(
        pd.DataFrame({"sex": [1, 2, 1], "age": [30, 999, 50]}),
        tmp_path / f"t.{suffix}",
        column_labels={"age": "Age at entry"},
        variable_value_labels={"sex": {1: "Male", 2: "Female"}, "age": {999: "Refused"}},
    )

    def read(**options):
        return read_table(DataSpec(path=f"t.{suffix}", **options), tmp_path)

    assert read().labels == {"age": "Age at entry"}
    assert list(read().texts("sex")) == ["Male", "Female", "Male"]
    with pytest.raises(InputError, match=r"(?s)'Refused' is not a number.*value_labels"):
        read().numbers("age")
    for code in "999", "refused":
        np.testing.assert_array_equal(read(na=code).numbers("age"), [30, np.nan, 50])
    assert read(value_labels=False).numbers("sex").tolist() == [1, 2, 1]


@pytest.mark.parametrize(
    ("name", "module", "extra"), [("t.parquet", "pyarrow.parquet", "parquet"), ("t.dta", "pyreadstat", "stats-formats")]
)
def test_a_damaged_file_and_a_missing_extra_are_named(tmp_path, monkeypatch, name, module, extra):
    (tmp_path / name).write_text("x,y\n1,2\n")
    with pytest.raises(InputError, match="cannot be read as"):
        read_table(DataSpec(path=name), tmp_path)
    monkeypatch.setitem(sys.modules, module, None)
    with pytest.raises(InputError, match=rf"prespec\[{extra}\]"):
        read_table(DataSpec(path=name), tmp_path)


@pytest.mark.parametrize("name", WRITERS)
def test_a_table_past_the_limit_is_refused(tmp_path, monkeypatch, name):
    monkeypatch.setattr(layout, "MAX_CELLS", 8)
    WRITERS[name](FRAME, tmp_path / name)
    with pytest.raises(InputError, match="limit of 8 cells"):
        read_table(DataSpec(path=name), tmp_path)


def test_a_sheet_that_was_not_read_draws_a_caution(tmp_path):
    rows = [["x", "y"], *([number**2, number % 3] for number in range(12))]

    def cautions(table):
        spec = spec_of({"column": "y", "type": "continuous"}, predictors={"x": "linear"})
        return [caution.text for caution in study_cohort(table, spec=load_mapping(spec, tmp_path).spec).cautions]

    read = workbook(tmp_path, Blank=[], Old=rows, Spaces=[[" "]], New=rows)
    assert cautions(read()) == [
        "Only the sheet 'Old' of t.xlsx was read, and not 'New'. Name the right one with `data.sheet`."
    ]
    assert re.search("sheet: Old .*'New'", starting_spec(tmp_path / "t.xlsx", "y", None, None))
    assert cautions(read(sheet="Old")) == []
    assert cautions(workbook(tmp_path, Data=rows, Sheet2=[])()) == []
