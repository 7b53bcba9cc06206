import random

import numpy as np
import pandas as pd
import pytest

from pipeline.data.read import frame_table
from pipeline.data.rows import derive
from pipeline.errors import InputError
from pipeline.spec.data import DataSpec

NA = np.nan
FRAME = pd.DataFrame(
    {
        "x": [1, 4, NA],
        "Petal.Width": [2, 0, 1],
        "odd name": [1, 2, 3],
        "class": ["a", " B", None],
        "code": ["010", "10", "7"],
        "flag": [True, False, True],
        "start": ["2020-02-28", "2019-12-31 12:00", None],
        "end": ["1 Mar 2020", "Jan 2, 2020", "03JAN2020"],
    }
)


def derived(text, frame=FRAME, **options):
    return derive(frame_table(frame, DataSpec(path="-", **options)), {"z": text}, ("data",))


@pytest.mark.parametrize(
    ("text", "values"),
    [
        ("-x^2 + petal.width * `Odd Name`", [1, -16, NA]),
        ("x // 3 + x % 3 + sqrt(x)", [2, 4, NA]),
        ("x ** 0", [1, 1, NA]),
        ("max(x, 2, petal.width) - min(x, 3)", [1, 1, NA]),
        ("round(x / 3) + floor(x / 3) + ceil(x / 3)", [1, 4, NA]),
        ("0 < x <= 3", [1, 0, NA]),
        ("class == 'b'", [0, 1, NA]),
        ("class not in [“A”, 'c']", [0, 1, NA]),
        ("code == '010'", [1, 0, 0]),
        ("code == 10", [1, 1, 0]),
        ("is_missing(x) OR x > 2", [0, 1, 1]),
        ("not is_missing(class) and x > 2", [0, 1, 0]),
        ("flag and x > 0", [1, 0, NA]),
        ("flag == true", [1, 0, 1]),
        ("if_else(petal.width > 0, log(petal.width), NA)", [np.log(2), NA, 0]),
        ("days_between(start, end)", [2, 1.5, NA]),
        ("days_between('2020-01-01', min(end, '2020-01-31'))", [30, 1, 2]),
        ("days_between(if_else(is_missing(start), '2020-01-01', start), end)", [2, 1.5, 2]),
        ("start >= '2020-01-01'", [1, 0, NA]),
        ("end > start", [1, 1, NA]),
    ],
)
def test_numbers(text, values):
    np.testing.assert_allclose(derived(text).numbers("z"), values)


def test_text():
    assert list(derived("code").texts("z")) == ["010", "10", "7"]
    assert list(derived("if_else(x > 2, 'high', NA)").missing("z")) == [True, False, True]
    chain = "".join(f"if_else(x == {n}, 'n{n}', " for n in range(60)) + "'other'" + ")" * 60
    assert list(derived(chain).texts("z")[:2]) == ["n1", "n4"]


@pytest.mark.parametrize(
    ("text", "says"),
    [
        ("__import__('os').mkdir('x')", "not allowed"),
        ("x[0]", "not allowed"),
        ("[n for n in x]", "not a valid expression"),
        ("x = 1", "`==`"),
        ("x > 1 # and y", "not a valid expression"),
        ("lg(x)", "Did you mean 'log'"),
        ("log(x, 2)", "takes 1"),
        ("clas == 'a'", "Did you mean 'class'"),
        ("x == NA", "is_missing"),
        ("min(x, 1,000)", "comma"),
        ("class + 1", "'a' is not a number"),
        ("x and flag", "where a condition is needed"),
        ("1 / petal.width", "row 2, column 'z'.* not a finite number"),
        ("9 ** 9 ** 9 ** 9", "not a finite number"),
        ("days_between(x, end)", "'1' is not a date"),
        ("x + " * 2000 + "x", "limit of 4,000"),
        ("-" * 300 + "x", "limit of 200"),
        ("(" * 30 + "x" + " in [0, 1, 2])" * 30, "limit of 10,000"),
    ],
    ids=lambda value: value[:20],
)
def test_refusals(text, says):
    with pytest.raises(InputError, match=says):
        derived(text).numbers("z")


def days(cells, **options):
    return derived("days_between('2024-01-01', d)", pd.DataFrame({"d": cells}), **options).numbers("z").tolist()


def test_day_and_month_are_never_guessed():
    assert days(["01/02/2024", "13/01/2024"]) == [31, 12]
    assert days(["1/2/2024", "1/13/2024 6:00 PM"]) == [1, 12.75]
    assert days(["01.02.2024"], dates="day_first") == [31]
    assert days(["02/02/2024", "2024/01/03", "2024-01-02T06:00:00+01:00"]) == [32, 2, 1.25]
    with pytest.raises(InputError, match=r"(?s)'01/02/2024' is ambiguous.*dates: day_first"):
        days(["03/03/2024", "01/02/2024"])
    for cells in ["13/01/2024", "01/13/2024"], ["2023-02-29"], ["01/02/24"], ["20240102"]:
        with pytest.raises(InputError, match="is not a date"):
            days(cells)


def test_random_expressions_end_in_a_column_or_a_clear_error():
    draw = random.Random(0)
    atoms = [*FRAME.columns, "0", "2.5", "1e308", "'a'", "''", "'2020-01-01'", "NA", "true", "`odd name`"]
    shapes = [f"({{}} {sign} {{}})" for sign in ["+", "/", "**", "%", "==", "<", "and", "or", "in", "is", "&"]]
    shapes += ["log({})", "not {}", "-{}", "is_missing({})", "{} in [{}, {}]", "if_else({}, {}, {})", "min({}, {})"]
    shapes += ["days({})", "days_between({}, {})", "{}({})", "if_else(flag, {}, {})"]

    def expression(depth):
        if not depth or draw.random() < 0.3:
            return draw.choice(atoms)
        return draw.choice(shapes).format(*(expression(depth - 1) for _ in range(3)))

    table, worked = frame_table(FRAME, DataSpec(path="-")), 0
    for _ in range(2500):
        text = expression(3)
        if draw.random() < 0.1:
            at = draw.randrange(len(text))
            text = text[:at] + draw.choice("\\'\"`(),.\n\0é²_") + text[at + 1 :]
        try:
            assert len(derive(table, {"z": text}, ("data",)).texts("z")) == 3
            worked += 1
        except InputError as error:
            assert all(problem.cause and problem.fix for problem in error.problems)
    assert worked > 500


def test_two_dates_with_time_zones_are_compared_as_instants():
    frame = pd.DataFrame({"a": ["2020-01-01 00:30+01:00", None], "b": ["2019-12-31 23:45Z"] * 2})
    np.testing.assert_array_equal(derived("a < b", frame).numbers("z"), [1, NA])
    np.testing.assert_array_equal(derived("days_between(a, b)", frame).numbers("z"), [15 / 1440, NA])
    np.testing.assert_array_equal(derived("days_between('2020-01-01', min(b, a))", frame).numbers("z"), [1 / 48, NA])


def test_durations():
    cells = ["1 days 12:00:00", "1 day, 12:00:00", "36:00:00", "1.5 days", "36 hours", "P1DT12H", "-2 days +12:00:00"]
    assert derived("days(d)", pd.DataFrame({"d": cells})).numbers("z").tolist() == [1.5] * 6 + [-1.5]
    for cell in "7:30", "5", "2 months", "1,5 days", "P":
        with pytest.raises(InputError, match="is not a duration"):
            derived("days(d)", pd.DataFrame({"d": [cell]}))
