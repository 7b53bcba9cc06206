import numpy as np
import pandas as pd
import pyreadstat
import pytest

from pipeline.data.levels import factor
from pipeline.data.read import read_table
from pipeline.data.rows import derive
from pipeline.errors import InputError
from pipeline.spec.data import DataSpec

WRITERS = {"dta": pyreadstat.write_dta, "sav": pyreadstat.write_sav, "xpt": pyreadstat.write_xport}


@pytest.fixture
def saved(tmp_path):
    def saved(suffix, columns, **metadata):
        WRITERS[suffix](pd.DataFrame(columns), str(tmp_path / f"t.{suffix}"), **metadata)
        return lambda **keys: read_table(DataSpec(path=f"t.{suffix}", **keys), tmp_path)

    return saved


@pytest.mark.parametrize("suffix", ["dta", "sav"])
def test_value_and_variable_labels(saved, suffix):
    read = saved(
        suffix,
        {"sex": [2, 1, 2], "age": [30, 999, 50]},
        column_labels={"age": "Age at entry"},
        variable_value_labels={"sex": {1: "Male", 2: "Female"}, "age": {999: "Refused"}},
    )
    assert read().labels == {"age": "Age at entry"}
    assert list(read().texts("sex")) == ["Female", "Male", "Female"]
    assert list(factor(read(), "sex").categories) == ["Male", "Female"]
    with pytest.raises(InputError, match=r"(?s)'Refused' is not a number.*value_labels"):
        read().numbers("age")
    for code in "999", "refused":
        np.testing.assert_array_equal(read(na=code).numbers("age"), [30, np.nan, 50])
    assert read(value_labels=False).numbers("sex").tolist() == [2, 1, 2]


@pytest.mark.parametrize("suffix", ["dta", "sav"])
@pytest.mark.parametrize(
    ("labels", "levels"),
    [
        (["Low", "", " ", "High"], ["Low", "2", "3", "High"]),
        (["Ward", "Other", "NA", "other"], ["Ward", "Other (2)", "NA", "other (4)"]),
        (["2", "", "BB", "bb"], ["2 (1)", "2", "BB", "bb"]),
    ],
)
def test_no_label_loses_or_merges_a_code(saved, suffix, labels, levels):
    read = saved(suffix, {"g": [4, 3, None, 2, 1]}, variable_value_labels={"g": dict(enumerate(labels, 1))})
    assert list(read().texts("g").categories) == levels
    assert factor(read(), "g", levels).codes.tolist() == [3, 2, -1, 1, 0]


def test_labels_listed_under_na_are_missing(saved):
    read = saved("sav", {"x": [1.5, 7, 8, 9]}, variable_value_labels={"x": {7: "Unknown", 8: "Unknown", 9: "NA"}})
    np.testing.assert_array_equal(read(na=["unknown", "NA"]).numbers("x"), [1.5, np.nan, np.nan, np.nan])


def test_a_text_code_na_takes_its_label(saved):
    read = saved("sav", {"g": ["NA", "EU", ""]}, variable_value_labels={"g": {"NA": "North America", "EU": "Europe"}})
    assert list(read().texts("g").dropna()) == ["North America", "Europe"]


def test_labelled_single_precision_keeps_its_decimals(tmp_path):
    frame = pd.DataFrame({"bmi": np.array([24.9, 999, 30.1], np.float32)})
    frame.to_stata(tmp_path / "t.dta", write_index=False, value_labels={"bmi": {999: "Refused"}})
    for code in "999", "Refused":
        table = read_table(DataSpec(path="t.dta", na=code), tmp_path)
        np.testing.assert_array_equal(table.numbers("bmi"), [24.9, np.nan, 30.1])


# 1 January 2020 is 21,915 days after Stata's and SAS's origin, and 159,690 after SPSS's.
@pytest.mark.parametrize(
    ("suffix", "display", "stored", "days"),
    [
        *(("dta", display, 21_917, 2) for display in ("%td", "%tdnn/dd/CCYY", "%-tdMon_YY", "%dD_m_Y")),
        *(("dta", display, 21_916.5 * 86_400_000, 1.5) for display in ("%tc", "%tcHH:MM", "%tcDDmonCCYY_HH:MM")),
        ("dta", "%tC", 21_916 * 86_400_000 + 27_000, 1),
        *(("sav", display, 159_692 * 86_400, 2) for display in ("ADATE10", "EDATE8", "MOYR8", "DATETIME23.2")),
        *(("xpt", display, 21_917, 2) for display in ("DATE9.", "WORDDATE18.", "MONYY7.")),
        ("xpt", "DATETIME20.", 21_916.5 * 86_400, 1.5),
    ],
)
def test_any_date_format_is_a_date(saved, suffix, display, stored, days):
    read = saved(suffix, {"seen": [float(stored), None, -9]}, variable_format={"seen": display})
    table = derive(read(na=-9), {"d": "days_between('2020-01-01', seen)"}, ())
    np.testing.assert_array_equal(table.numbers("d"), [days, np.nan, np.nan])


@pytest.mark.parametrize(("suffix", "display"), [("sav", "TIME8"), ("sav", "DTIME11"), ("xpt", "TIME8.")])
def test_a_duration_may_be_longer_than_a_day_or_negative(saved, suffix, display):
    read = saved(suffix, {"stay": [21_600.0, 216_000, -43_200]}, variable_format={"stay": display})
    assert derive(read(), {"d": "days(stay)"}, ()).numbers("d").tolist() == [0.25, 2.5, -0.5]


@pytest.mark.parametrize(
    ("encoding", "label"),
    [("latin_1", "Zürich"), ("cp1251", "Москва"), ("mac_roman", "Zürich"), ("euc_jp", "東京"), ("utf_8_sig", "é")],
)
def test_an_encoding_goes_by_its_python_name(tmp_path, encoding, label):
    encoded = label.encode(encoding.removesuffix("_sig"))
    placeholder, path = "Q" * len(encoded), tmp_path / "t.dta"
    pd.DataFrame({"g": [placeholder]}).to_stata(path, write_index=False)
    path.write_bytes(path.read_bytes().replace(placeholder.encode(), encoded))
    assert list(read_table(DataSpec(path="t.dta", encoding=encoding), tmp_path).texts("g")) == [label]
