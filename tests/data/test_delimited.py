import csv
import gzip
import hashlib
import io
import random

import numpy as np
import pandas as pd
import pytest

from pipeline.data import layout, text
from pipeline.data.levels import factor
from pipeline.data.read import read_chunks, read_table
from pipeline.data.written import csv_rows
from pipeline.errors import InputError
from pipeline.spec.data import DataSpec

CLEAN = "mass,length,site\n3750,39.1,Île Rêve\n3450,NA,no\n4675,-0.25,None\n3300,,no\n"
EUROPEAN = CLEAN.replace(",", ";").replace(".", ",")


@pytest.fixture
def read(tmp_path):
    def read(content, name="t.csv", *, reader=read_table, **options):
        (tmp_path / name).write_bytes(content.encode() if isinstance(content, str) else content)
        return reader(DataSpec(path=name, **options), tmp_path)

    return read


SAVED_AS = {
    "bom": CLEAN.encode("utf-8-sig"),
    "utf-16 with tabs": CLEAN.replace(",", "\t").encode("utf-16"),
    "windows-1252": CLEAN.replace("\n", "\r\n").encode("cp1252"),
    "old mac": CLEAN.replace("\n", "\r"),
    "pipes": CLEAN.replace(",", "|"),
    "decimal commas": EUROPEAN,
    "quoted decimal commas": CLEAN.replace("39.1", '"39,1"').replace("-0.25", '"-0,25"'),
    "separator line": "sep=;\n" + EUROPEAN,
    "title": "Birds, measured\n\n" + EUROPEAN,
    "padded title and details": "Birds,,\nRows,4,\n,,\n" + CLEAN,
    "empty rows": CLEAN.replace("\n3450", '\n\n,,\n  \n"","",""\n3450') + ",,\n\n",
    "spaces": CLEAN.replace(",", " , ").replace("mass", "MASS"),
    "spaces before quotes": CLEAN.replace(",", ", ").replace("no\n", '"no"\n'),
    "unnamed index": "".join(f"{n or ''},{line}\n" for n, line in enumerate(CLEAN.splitlines())),
    "trailing delimiters": CLEAN.replace("\n", ",\n"),
    "trailing delimiters but in the header": CLEAN.replace("\n", ",\n").replace("site,", "site"),
    "no last line end": CLEAN.rstrip(),
}


@pytest.mark.parametrize("content", SAVED_AS.values(), ids=SAVED_AS)
def test_a_file_reads_the_same_however_it_was_saved(read, content):
    table = read(content)
    assert [name.lower() for name in table.names] == ["mass", "length", "site"]
    np.testing.assert_array_equal(table.numbers("mass"), [3750, 3450, 4675, 3300])
    np.testing.assert_array_equal(table.numbers("length"), [39.1, np.nan, -0.25, np.nan])
    assert list(table.texts("site")) == ["Île Rêve", "no", "None", "no"]


def test_the_hash_is_of_the_text_whatever_its_line_ends_or_packing(read):
    digest = hashlib.sha256(CLEAN.encode()).hexdigest()
    assert read(CLEAN.replace("\n", "\r\n")).provenance == read(CLEAN).provenance
    assert read(gzip.compress(CLEAN.encode()), "t.csv.gz").provenance["sha256"] == digest
    assert {"file": "t.csv", "delimiter": ";", "decimal": ","}.items() <= read(EUROPEAN).provenance.items()


@pytest.mark.parametrize("level", ["≥5", "m²", "驳度", "½ × 2"])
def test_utf8_is_never_taken_for_windows_1252(read, level):
    assert read(f"x,g\n1,a\n2,{level}\n").texts("g")[1] == level


def test_levels_stay_as_typed_in_a_column_of_numbers(read):
    table = read("code,id,flag\n010,12345678901234567,True\n10,12345678901234568,FALSE\n1.0,1,\n1,1,true\n")
    assert list(factor(table, "code")) == ["010", "10", "1", "1"]
    assert list(table.take(np.array([1, 0])).take(np.array([False, True])).texts("code")) == ["010"]
    assert len(factor(table, "id").categories) == 3
    assert list(table.texts("flag")[:2]) == ["True", "FALSE"]
    np.testing.assert_array_equal(table.numbers("flag"), [1, 0, np.nan, 1])
    with pytest.raises(InputError, match="'True' is not a number"):
        read("x\n1\nTrue\n").numbers("x")


def test_numeric_levels_do_not_depend_on_the_decimal_mark(read):
    assert list(factor(read("dose;y\n0,5;1\n1,0;2\n"), "dose", ["0.5", "1"])) == ["0.5", "1"]


def test_only_blank_na_and_declared_codes_are_missing(read):
    content = "x,y,g\n999,1,Unknown\n999.0,.,None\n5,-9,null\n"
    table = read(content, na=["999", ".", "unknown", "-9"])
    assert [table.missing(name).tolist() for name in "xyg"] == [[1, 1, 0], [0, 1, 1], [1, 0, 0]]
    assert not any(read(content).missing(name).any() for name in "xyg")


@pytest.mark.parametrize("cell", ["nan", "N/A", "<5", "1_000", "0x10", "1 2", "12%", "#DIV/0!", "1d3", "inf", "1e300"])
def test_other_text_among_numbers_is_refused(read, cell):
    with pytest.raises(InputError, match="line 3, column 'x'") as error:
        read(f"x,y\n1.5,1\n{cell},2\n").numbers("x")
    assert repr(cell) in str(error.value)


@pytest.mark.parametrize("late", ["True", "010", "x"])
def test_a_cell_far_down_the_file_is_read_like_any_other(read, late):
    header = ",".join(f"c{n}" for n in range(150))
    table = read(f"{header}\n" + ("1," * 149 + "1\n") * 4096 + f"{late}," * 149 + "1\n")
    assert list(table.texts("c0").categories) == ["1", late]
    assert table.is_numeric("c0") == (late == "010")


def test_floats_are_parsed_exactly(read):
    draws = np.random.default_rng(0).normal(size=300) * 10.0 ** np.arange(-15, 15).repeat(10)
    for texts in [f"{x:.30f}" for x in draws], [*map(repr, draws.tolist())], [f"{x:.6f}" for x in draws[100:200]]:
        for mark in ".,":
            table = read("x;y\n" + "".join(f"{t.replace('.', mark)};1\n" for t in texts))
            assert table.numbers("x").tolist() == [*map(float, texts)]


@pytest.mark.parametrize(
    ("content", "options", "values"),
    [
        ('x,y\n"1,234",1\n"12,500",2\n', {"thousands": ","}, [1234, 12500]),
        ('x,y\n"1,234",1\n"12,500",2\n', {"decimal": ","}, [1.234, 12.5]),
        ("x;y\n1.234;1\n12.500;2\n", {"thousands": "."}, [1234, 12500]),
        ("x;y\n1.234;1\n12.500;2\n", {"decimal": "."}, [1.234, 12.5]),
        ("x;y\n1.234;1,5\n12.500;2\n", {"thousands": "point"}, [1234, 12500]),
        ("x;y\n1.234;1,5\n12.500;0,12345678901234567\n", {"thousands": "."}, [1234, 12500]),
        ("x;y\n1\xa0234,5;1,5\n12;2\n", {"thousands": " "}, [1234.5, 12]),
    ],
)
def test_ambiguous_numbers_name_the_option_that_settles_them(read, content, options, values):
    with pytest.raises(InputError, match=f"`{next(iter(options))}: "):
        read(content).numbers("x")
    assert read(content, **options).numbers("x").tolist() == values


def test_thousands_must_be_grouped_in_threes(read):
    with pytest.raises(InputError, match="'1,5' is not a number"):
        read('x\n"1,234"\n"1,5"\n', thousands=",").numbers("x")


@pytest.mark.parametrize(
    ("row", "says"), [("1,2", "too short"), ("1,2,a,b", "too long"), ("1,2,a,", "too long"), ('1,2,"a', "quote")]
)
def test_a_bad_row_is_refused_on_its_true_line(read, row, says):
    with pytest.raises(InputError, match=f"line 8: .*{says}"):
        read(f'Title\n\nx,y,note\n1,2,"two\nlines"\n\n3,4,5\'11"\n{row}\n5,6,c\n')


@pytest.mark.parametrize(
    ("content", "name", "says"),
    [
        ("", "t.csv", "empty"),
        ("x,y\n1\x002,3\n", "t.csv", "line 2: It holds a NUL"),
        (b"\x81\x8d\x90", "t.csv", "encoding"),
        (gzip.compress(CLEAN.encode())[:-9], "t.csv.gz", "gzip"),
        (gzip.compress(b"0,0\n" * 17_000_000, 1), "t.csv.gz", "expands past the limit"),
        ("x," * 100_001, "t.csv", "limit of 100,000 columns"),
        (CLEAN, "t.xlsx", "cannot be read"),
        (CLEAN, "t.xls", "does not read .xls"),
    ],
    ids=range(8),
)
def test_a_bad_file_is_refused(read, content, name, says):
    with pytest.raises(InputError, match=says):
        read(content, name)


def test_a_key_for_another_format_and_a_misspelt_path_are_refused(read, tmp_path):
    with pytest.raises(InputError, match="'sheet' does not apply"):
        read(CLEAN, sheet="a")
    with pytest.raises(InputError, match=r"Did you mean 't\.csv'"):
        read_table(DataSpec(path="tt.csv"), tmp_path)


def test_a_repeated_name_is_refused_once_it_is_used(read):
    table = read("x,T,t\n1,2,3\n")
    assert table.numbers("x").tolist() == [1]
    with pytest.raises(InputError, match="Several columns are named 't'"):
        table.numbers("t")


def test_one_column_and_rows_of_na_keep_their_rows(read):
    table = read('x\n1\n\n""\nNA\n5\n\n')
    np.testing.assert_array_equal(table.numbers("x"), [1, np.nan, np.nan, np.nan, 5])
    assert table.lines.tolist() == [2, 3, 4, 5, 6]
    assert len(read("x,y\nNA,NA\n1,2\nNA,NA\n")) == 3
    assert [len(table) for table, _ in read("x,y\n", reader=read_chunks)] == [0]


def test_columns_named_by_numbers_are_still_a_header(read):
    assert read("Yields\nfarm,2019,2020\na,1,2\nb,3,4\n").names == ["farm", "2019", "2020"]


@pytest.mark.parametrize("seed", range(30))
def test_chunks_and_the_whole_table_agree_with_the_csv_module(read, monkeypatch, seed):
    monkeypatch.setattr(text, "RUN_CHARACTERS", 60)
    monkeypatch.setattr(layout, "CHUNK_CELLS", 60)
    monkeypatch.setattr("pipeline.data.delimited.SAMPLE_ROWS", 5)
    draw, delimiter, out = random.Random(seed), ",;\t|"[seed % 4], io.StringIO()
    notes = ["plain"] * 25 + ["a,b;c", 'say "hi"', "two\nlines", " padded ", "", "NA", "010"]
    writer = csv.writer(out, delimiter=delimiter, quoting=draw.choice([csv.QUOTE_MINIMAL, csv.QUOTE_ALL]))
    writer.writerow(header := ["", " X ", "note"])
    rows, lines = [], []
    for number in range(120):
        if draw.random() < 0.05:
            writer.writerow(draw.choice([[], ["", "", ""]]))
        lines.append(out.getvalue().count("\n") + 1)
        rows.append([str(number), f"{draw.uniform(-9, 9):.2f}", draw.choice(notes)])
        writer.writerow(rows[-1])
    whole = read(out.getvalue(), delimiter=delimiter)
    tables, pieces = zip(*read(out.getvalue(), reader=read_chunks, delimiter=delimiter), strict=True)
    assert max(map(len, tables)) < 40
    assert pd.concat(piece.originals() for piece in pieces).to_numpy().tolist() == rows
    assert list(csv.reader(row + "\n" for piece in pieces for row in csv_rows(piece))) == rows
    assert pieces[0].header == header
    assert whole.lines.tolist() == lines == [line for table in tables for line in table.lines]
    assert whole.numbers("x").tolist() == [float(row[1]) for row in rows]
    assert whole.numbers("x").tolist() == [x for table in tables for x in table.numbers("x")]
    late = draw.randrange(60, 120)
    broken = out.getvalue().split("\n")
    broken.insert(lines[late] - 1, f"1{delimiter}2")
    with pytest.raises(InputError, match=f"line {lines[late]}: .*too short"):
        read("\n".join(broken), delimiter=delimiter)


def test_the_encoding_is_told_from_the_first_text_that_is_not_ascii(read, monkeypatch):
    monkeypatch.setattr(text, "RUN_CHARACTERS", 61)
    monkeypatch.setattr(text, "_SAMPLE_BYTES", 200)
    for encoding in "utf-8", "cp1252":
        for rows in range(100, 161):
            table = read(("x,y\n" + "1,ab\n" * rows + "2,Zürich\n").encode(encoding))
            assert table.texts("y")[-1] == "Zürich"


@pytest.mark.parametrize("level", ["aт", "⊳b", "Ϙ", "ЩеТ"])
def test_utf8_that_looks_like_no_language_is_still_utf8(read, level):
    assert read("x,g\n" + f"1.25,{level}\n2.5,a\n" * 30).texts("g")[0] == level


@pytest.mark.parametrize("rows", [1, 40, 3000])
def test_mixed_encodings_and_other_code_pages_are_refused(read, rows):
    def lines(count, level, encoding):
        return (f"10.25,{level}\n11.5,south\n" * count).encode(encoding)

    for content in (
        lines(rows, "Zürich", "utf-8") + lines(1, "Zürich", "cp1252"),
        lines(rows, "Zürich", "cp1252") + lines(1, "Zürich", "utf-8"),
        lines(rows, "north", "ascii") + lines(1, "Москва", "cp1251") + lines(rows, "north", "ascii"),
    ):
        with pytest.raises(InputError, match="encoding is unclear"):
            read(b"x,g\n" + content)
    assert read(b"x,g\n" + lines(rows, "Москва", "cp1251"), encoding="windows-1251").texts("g")[0] == "Москва"


def test_only_the_libraries_that_ran_are_credited(read):
    assert "readers" not in read(CLEAN).provenance
    assert read(EUROPEAN.encode("cp1252")).provenance["readers"] == ["charset-normalizer", "clevercsv"]


def test_full_width_digits_are_numbers(read):
    assert read("x,y\n１２．５,1\n－３,2\n4,3\n").numbers("x").tolist() == [12.5, -3, 4]
    with pytest.raises(InputError, match="'10²' is not a number"):
        read("x,y\n10²,1\n4,3\n").numbers("x")
