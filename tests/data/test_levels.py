import numpy as np
import pytest

from pipeline.data.levels import factor, holds, identifiers, match_levels
from pipeline.data.read import read_table
from pipeline.data.rows import derive
from pipeline.errors import InputError
from pipeline.spec.data import DataSpec


@pytest.fixture
def column(tmp_path):
    def column(*cells):
        (tmp_path / "t.csv").write_text("g,row\n" + "".join(f"{cell},{row}\n" for row, cell in enumerate(cells)))
        return read_table(DataSpec(path="t.csv"), tmp_path)

    return column


def meets(table, condition):
    return derive(table, {"z": condition}, ()).numbers("z").tolist()


@pytest.mark.parametrize("cells", [["BB", "Bb", "bb"], ["AaBb", "aabb", "AABB"], ["T/T", "T/t", "t/t"]])
def test_genotypes_are_never_merged(column, cells):
    table = column(*cells, "unknown", "Unknown")
    with pytest.raises(InputError, match=r"(?s)differs only in case.*levels"):
        factor(table, "g")
    assert factor(table, "g", [*cells, "UNKNOWN"]).codes.tolist() == [0, 1, 2, 3, 3]
    assert meets(table, f"g == '{cells[1]}'") == [0, 1, 0, 0, 0]
    assert meets(table, "g == 'UNKNOWN'") == [0, 0, 0, 1, 1]
    assert meets(table.take(np.array([0])), f"g == '{cells[2]}'") == [0]


@pytest.mark.parametrize(
    ("cells", "levels"),
    [
        (["M", "m", "F", "f", "F"], 2),
        (["No", "NO", "no", "Yes"], 2),
        (["I", "II", "ii", "III"], 3),
        (["AA", "aa", "AG", "ag", "GG"], 3),
        (["１", "1", "1.0", "2"], 2),
    ],
)
def test_careless_spellings_are_one_level(column, cells, levels):
    assert len(factor(column(*cells), "g").categories) == levels


def test_declared_levels_settle_whether_case_counts(column):
    table = column("A", "a", "B", "b")
    assert meets(table, "g == 'a'") == [1, 1, 0, 0]
    assert meets(table.declaring({"G": ["A", "a", "B"]}), "g in ['a', 'b']") == [0, 1, 1, 1]
    assert meets(column("AA", "aa").declaring({"g": ["AA", "White"]}), "g == 'aa'") == [1, 1]
    assert holds(column("BB"), "g", "bb")
    assert not holds(column("BB").declaring({"g": ["BB", "bb"]}), "g", "bb")
    with pytest.raises(InputError, match="'bB' is not one of its levels"):
        factor(column("bB"), "g", ["BB", "Bb", "bb"])


@pytest.mark.parametrize("other", ["EU", "1"])
def test_na_is_a_level_only_where_it_is_declared(column, other):
    table = column("NA", other, "", "NA").take(np.array([3, 2, 1]))
    assert table.missing("g").tolist() == [True, True, False]
    assert factor(table, "g", [other, "NA"]).codes.tolist() == [1, -1, 0]
    declared = table.declaring({"g": [other, "NA"]})
    assert declared.missing("g").tolist() == [False, True, False]
    np.testing.assert_array_equal(meets(declared, "g == 'NA'"), [1, np.nan, 0])
    assert derive(declared, {"z": "if_else(row > 1, g, 'x')"}, ()).missing("z").tolist() == [False, True, False]
    assert derive(table.declaring({"z": ["NA", "x"]}), {"z": "if_else(row > 1, 'NA', 'x')"}, ()).texts("z")[0] == "NA"


def test_a_number_matches_a_level_but_for_rounding_error():
    texts = ["0.333333333333336", "0.30000000000000004", "0.31", "01", "x"]
    assert match_levels(texts, ["1", "0.333333333333333", "0.3"]).tolist() == [1, 2, -1, -1, -1]
    assert match_levels(["0.4"], ["0.40000000000000002"]).tolist() == [0]


@pytest.mark.parametrize(
    "cells",
    [["a1", "A1"], ["ab", "AB", "aB"], ["1.1", "1.10", "01", "1"], ["12345678901234567", "12345678901234568"]],
)
def test_distinct_identifiers_stay_apart(column, cells):
    assert sorted(identifiers(column(*cells), "g")) == list(range(len(cells)))


def test_identifiers_are_numbered_in_order(column):
    assert identifiers(column("10", "9", "", "9.0"), "g").tolist() == [1, 0, -1, 0]
    assert identifiers(column("South", "north", "North"), "g").tolist() == [1, 0, 0]
