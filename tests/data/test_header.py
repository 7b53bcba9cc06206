import pandas as pd
import pytest

from pipeline.data import text
from pipeline.data.read import frame_table, read_chunks, read_table
from pipeline.data.wanted import Wanted
from pipeline.engine.dag import Graph
from pipeline.errors import InputError
from pipeline.spec.data import DataSpec
from pipeline.spec.load import load_mapping
from pipeline.study.nodes.tables import TableSteps
from tests.support import spec_of

X = [number % 9 + 0.5 for number in range(30)]
ROWS = [f"{'yn'[number % 2]},{x},{'abc'[number % 3]}" for number, x in enumerate(X)]
HEADER = "y,x,site"
QUALTRICS = '"Sleep well?","Your age,\nin years",Where?\n' + ",".join(['"{""ImportId"":""QID1""}"'] * 3)


@pytest.fixture
def read(tmp_path):
    def read(*lines, wanted=("y", "x"), is_factor=(), outcomes=(), **keys):
        (tmp_path / "t.csv").write_text("\n".join(lines) + "\n")
        wanted = Wanted.of(wanted).typed(dict(is_factor), outcomes)
        return read_table(DataSpec(path="t.csv", **keys), tmp_path, wanted=wanted)

    return read


@pytest.mark.parametrize(
    "above",
    [
        ["#Outcome,Age,Site", "#STRING,NUMBER,STRING", "#1,1,1"],
        ["# made; by; a; program; 1,5; 2,5; 3,5"] * 50,
        [f"# comment {number}" for number in range(1200)],
        ["Outcome,y,"],
    ],
    ids=["full width", "other marks", "many", "names the response"],
)
@pytest.mark.parametrize("wanted", [("y", "x", "site"), ("y", "s*"), ("y", "x", "misspelt")])
def test_the_header_is_the_row_that_holds_the_columns(read, above, wanted):
    if len(above) == 50 and "misspelt" in wanted:
        above = above[:1]
    table = read(*above, HEADER, *ROWS, wanted=wanted)
    assert table.numbers("x").tolist() == X
    assert table.lines[0] == len(above) + 2


def test_comments_above_a_wide_table(read):
    names = [f"g{number}" for number in range(2000)]
    comments = [",".join(f"note{row}{name}" for name in names) for row in range(25)]
    assert len(read(*comments, ",".join(names), ",".join("1" * 2000), wanted=["g1", "g2"])) == 1


def test_a_value_that_spells_a_wanted_name_is_no_header(read):
    assert read("answer,x,site", *ROWS, wanted=["y"]).names == ["answer", "x", "site"]


def test_a_derived_column_is_held_by_a_table_with_it_or_with_its_sources():
    wanted = Wanted.of(["y", "obese"], {"bmi": "kg / m ** 2", "obese": "bmi > 30"}, ["age > 18"])
    for header in ["Y", "age", "obese"], ["y", "age", "bmi"], ["y", "age", "kg", "m"]:
        assert wanted.all_in(header)
    assert wanted.count_in(["y", "age", "kg"]) == 2


@pytest.mark.parametrize("run_characters", [20, 10_000])
def test_header_row_and_first_row_count_lines(read, monkeypatch, run_characters):
    monkeypatch.setattr(text, "RUN_CHARACTERS", run_characters)
    monkeypatch.setattr("pipeline.data.delimited.SAMPLE_ROWS", 3)
    lines = ['"An open quote', HEADER, "", HEADER, "too short", *["n,0,skipped"] * 60, *ROWS]
    table = read(*lines, header_row=4, first_row=66)
    assert table.numbers("x").tolist() == X
    assert table.lines.tolist() == list(range(66, 96))
    assert len(read(*lines, header_row=4, first_row=500)) == 0
    for line in 3, 500:
        with pytest.raises(InputError, match="holds no header"):
            read(*lines, header_row=line)
    with pytest.raises(InputError, match="is on line 2, so the data cannot start"):
        read("Title", HEADER, *ROWS, first_row=2)


@pytest.mark.parametrize(
    ("notes", "first_row"), [(QUALTRICS, 5), ("Sleep well?,Your age?,Where?", 3), (",years,code\nText,Number,Text", 4)]
)
def test_notes_under_the_header_are_refused_until_they_are_skipped(read, tmp_path, notes, first_row):
    with pytest.raises(InputError, match=f"first_row: {first_row}"):
        read(HEADER, notes, *ROWS)
    with pytest.raises(InputError, match="of notes"):
        next(read_chunks(DataSpec(path="t.csv"), tmp_path))
    with pytest.raises(InputError, match="Remove the notes"):
        frame_table(pd.read_csv(tmp_path / "t.csv"), DataSpec(path="-"))
    assert read(HEADER, notes, *ROWS, first_row=first_row).numbers("x").tolist() == X


def test_a_first_row_that_stops_short_of_the_metadata_is_refused(read):
    with pytest.raises(InputError, match="first_row: 5"):
        read(HEADER, QUALTRICS, *ROWS, first_row=4)


@pytest.mark.parametrize(
    ("row", "keys"),
    [("y,<5,rare", {}), ("maybe,2,rare", {}), (",,rare", {}), ("?,?,?", {"na": "?"}), ("?,?,?", {"first_row": 2})],
)
def test_an_unusual_first_row_of_data_is_kept(read, row, keys):
    assert len(read(HEADER, row, *ROWS, **keys)) == 31


@pytest.mark.parametrize("name", ['"{}"', "{}", "gene{}", '"car {}"'])
def test_row_names_have_no_cell_in_the_header(read, name):
    for header, mark in ('"y","x","site"', ","), (HEADER, "\t"), ('"y","x","site"', " "):
        rows = (f"{name.format(2 * number + 1)},{row}" for number, row in enumerate(ROWS))
        table = read(*(line.replace(",", mark) for line in (header, *rows)), is_factor={"x": False})
        assert table.names == ["y", "x", "site"]
        assert table.numbers("x").tolist() == X


@pytest.mark.parametrize("header", ["visit\ty\tx", '"visit","y","x"', '"id","y","x"'])
@pytest.mark.parametrize("first", ["{}", "p{}", '"p{}"', '"00{}"'])
def test_a_header_that_may_lack_its_last_name_is_ambiguous(read, header, first):
    mark = "," if "," in header else "\t"
    rows = [mark.join([first.format(number + 1), str(x), str(2 * x), str(3 * x)]) for number, x in enumerate(X)]
    with pytest.raises(InputError, match="ambiguous"):
        read(header, *rows, is_factor={"x": False}, outcomes=["y"])


@pytest.mark.parametrize(
    ("first", "keys"),
    [("car {}", {"is_factor": {"y": False}}), ("{}", {"is_factor": {"site": True}}), ("{}", {"outcomes": ["y"]})],
)
def test_the_wanted_columns_tell_row_names_from_a_first_column(read, first, keys):
    rows = [f"{first.format(number)}\t{x}\t{number / 7}\t{number % 3}" for number, x in enumerate(X)]
    assert read("y\tx\tsite", *rows, **keys).numbers("y").tolist() == X


def test_quoted_numbers_are_not_row_names_if_the_wanted_columns_would_not_fit(read):
    rows = [f'"{number + 1}",{x},"left"' for number, x in enumerate(X)]
    with pytest.raises(InputError, match="too long"):
        read('"visit","x"', *rows, wanted=["x"], is_factor={"x": False})


def test_spaces_delimit_unquoted_cells_only_on_request(read):
    table = read("time status", "1 9 1", "2 13 0", wanted=(), outcomes=["time"], delimiter="space")
    assert table.numbers("time").tolist() == [9, 13]
    assert read("body mass", "9", "13", wanted=()).names == ["body mass"]


def test_a_comment_that_holds_the_wanted_names_is_not_the_header(read):
    assert read("#Site,X,Y", "#STRING,NUMBER,STRING", HEADER, *ROWS).numbers("x").tolist() == X
    assert len(read("#site,x,y", *(",".join(row.split(",")[::-1]) for row in ROWS), wanted=["y"])) == 30


def test_row_names_are_told_from_a_trailing_delimiter_when_the_last_column_is_empty(read):
    assert read('"y","x","note"', '"1",5,6,', '"2",7,8,').numbers("y").tolist() == [5, 7]
    assert read('"id","y","x"', '"1",5,6,', '"2",7,8,').numbers("y").tolist() == [5, 7]
    assert read("y,x", "1,5,", "2,7,").numbers("y").tolist() == [1, 2]


def test_quoted_row_names_may_be_in_any_order(read):
    assert read('"time","y"', '"7",4,1', '"2",4,0', wanted=["time", "y"]).numbers("y").tolist() == [1, 0]


@pytest.mark.parametrize(
    "lines",
    [
        ["id,y,x", *(f"{number},{row}" for number, row in enumerate(ROWS))],
        ["x,y", *(f"{x},1".replace(".", ",") for x in X)],
        ["y,x", *ROWS],
        ["visit,y,x", *(f"{number},{row}" for number, row in enumerate(ROWS))],
    ],
    ids=["after an identifier", "decimal commas", "last name left out", "after a counter"],
)
def test_rows_that_are_too_long_for_another_reason_are_not_shifted(read, lines):
    with pytest.raises(InputError, match="too long"):
        read(*lines)


def test_a_variant_with_another_file_does_not_skip_the_studys_lines(tmp_path):
    variants = {"other": {"data": "u.csv"}, "coded": {"data": {"na": 9}}}
    spec = spec_of({"column": "y", "type": "binary"}) | {"data": {"path": "t.csv", "first_row": 4}}
    steps = TableSteps(Graph(), load_mapping(spec | {"sensitivity": variants}, tmp_path))
    assert {name: step.options["block"].first_row for name, step in steps.variants.items()} == {
        "other": None, "coded": 4,
    }  # fmt: skip
