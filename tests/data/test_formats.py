import sys

import numpy as np
import pandas as pd
import pyreadstat
import pytest

from pipeline.data import layout
from pipeline.data.dates import column_moments
from pipeline.data.levels import factor
from pipeline.data.read import frame_table, read_chunks, read_table
from pipeline.data.rows import derive
from pipeline.errors import InputError
from pipeline.responses import kind_for
from pipeline.spec.data import DataSpec
from pipeline.spec.response import ResponseSpec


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
            "sparse": pd.arrays.SparseArray([0.0, np.nan, 2.5]),
            "flag": [True, False, True],
            "gappy": pd.array([True, None, False], "boolean"),
            "unordered": pd.Categorical(["z", "a", None], ["z", "unused", "a"]),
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


@pytest.mark.parametrize("name", WRITERS)
def test_a_git_lfs_pointer_is_named_in_every_format(tmp_path, name):
    (tmp_path / name).write_text(f"version https://git-lfs.github.com/spec/v1\noid sha256:{'0' * 64}\nsize 12\n")
    with pytest.raises(InputError, match="git lfs pull"):
        read_table(DataSpec(path=name), tmp_path)


@pytest.mark.parametrize("row_group_size", [2, 100])
def test_an_ordered_categorical_keeps_its_order(tmp_path, row_group_size):
    order = ["none", "mild", "unused", "severe"]
    frame = pd.DataFrame({"pain": pd.Categorical(["severe", "mild", None, "none", "mild"], order, ordered=True)})
    frame.to_parquet(tmp_path / "t.parquet", row_group_size=row_group_size)
    block = DataSpec(path="t.parquet")
    for table in read_table(block, tmp_path), frame_table(frame, block):
        pain = factor(table, "pain")
        assert list(pain.categories) == ["none", "mild", "severe"]
        assert pain.codes.tolist() == [2, 1, -1, 0, 1]
        assert list(factor(table.take(np.array([0, 3])), "pain").categories) == ["none", "severe"]
        assert list(factor(table, "pain", order[::-1]).categories) == order[::-1]
    reordered = frame.assign(pain=frame["pain"].cat.reorder_categories(order[::-1]))
    assert frame_table(reordered, block).provenance != frame_table(frame, block).provenance


def test_ordered_numbers_keep_their_order_and_their_values():
    table = frame_table(pd.DataFrame({"rank": pd.Categorical([1, 3, None, 2], [3, 2, 1], True)}), DataSpec(path="-"))
    assert list(factor(table, "rank").categories) == ["3", "2", "1"]
    np.testing.assert_array_equal(table.numbers("rank"), [1, 3, np.nan, 2])


def test_an_ordinal_response_takes_the_order_that_the_table_gives():
    pain = pd.Categorical(["severe", "mild", "none"], ["none", "mild", "severe"], ordered=True)
    spec, block = ResponseSpec(column="y", type="ordinal"), DataSpec(path="-")
    assert kind_for(spec).read(frame_table(pd.DataFrame({"y": pain}), block), spec)["y"].cat.codes.tolist() == [2, 1, 0]
    with pytest.raises(InputError, match="order of mild, none, severe is unknown"):
        kind_for(spec).read(frame_table(pd.DataFrame({"y": pain.as_unordered()}), block), spec)


@pytest.mark.parametrize("name", ["t.csv", "t.parquet", "frame"])
def test_durations_and_time_zones_survive_saving(tmp_path, name):
    frame = pd.DataFrame(
        {
            "id": range(4),
            "stay": pd.to_timedelta([36, -6, None, 0], unit="h"),
            "seen": pd.to_datetime(["2019-12-31 23:30", "2020-01-01 00:00", None, "2020-07-01 00:00"]),
        }
    )
    for zone in "Europe/Berlin", "America/New_York":
        zoned, block = frame.assign(seen=frame["seen"].dt.tz_localize(zone)), DataSpec(path=name)
        if name in WRITERS:
            WRITERS[name](zoned, tmp_path / name)
        table = read_table(block, tmp_path) if name in WRITERS else frame_table(zoned, block)
        expressions = {"d": "days(stay)", "late": "seen >= '2020-01-01'", "day": "days_between('2020-01-01', seen)"}
        table = derive(table, expressions, ("data",))
        np.testing.assert_array_equal(table.numbers("d"), [1.5, -0.25, np.nan, 0])
        np.testing.assert_array_equal(table.numbers("late"), [0, 1, np.nan, 1])
        np.testing.assert_array_equal(table.numbers("day"), [-1 / 48, 0, np.nan, 182])
    with pytest.raises(InputError, match=r"days\(stay\)"):
        table.numbers("stay")
