"""`check` names every mistake, and damaged specs and tables end only in a result or a clear error."""

import random

import pytest

from pipeline.api.check import check_file
from pipeline.errors import InputError, PrespecError
from tests.support import simulate

TRIALS = 50
TABLE = simulate(60)[["a", "b", "g", "s", "y", "yb", "time", "status"]].round(2).to_csv(index=False)
SPEC = """\
title: A study
data:
  path: t.csv
  derive: {c: a / 10 + b}
  where: [a > 20, s != 'f' or b > -9]
  na: [999]
response: {column: status, type: survival, time: time, event: 1, horizons: [20]}
predictors:
  a: {knots: 3, range: [0, 100]}
  c: linear
  g: {levels: [low, mid, top]}
  s: categorical
missing: complete_case
budget: {rule: 15, justification: Small}
models:
  full: {terms: [a, c*s, g]}
  few: {select: {method: backward, force: [a]}, override: {a: {degree: 2}}}
  ridge: {penalty: {method: ridge, lambda: 0.1}}
validation: {bootstrap: 10, folds: 3}
"""


@pytest.fixture
def check(tmp_path):
    def check(spec=SPEC, table=TABLE):
        (tmp_path / "s.yaml").write_bytes(spec.encode())
        (tmp_path / "t.csv").write_bytes(table.encode() if isinstance(table, str) else table)
        return check_file(tmp_path / "s.yaml")

    return check


def places(check, spec, table=TABLE):
    with pytest.raises(InputError) as error:
        check(spec, table)
    return [problem.place.split(" (")[0] for problem in error.value.problems]


def test_mistakes_in_the_spec_and_the_data_come_together(check):
    spec = SPEC.replace("knots", "knot").replace("  s: cat", "  ss: cat").replace("folds", "fold")
    line = TABLE[: TABLE.index("low")].count("\n") + 1
    located = places(check, spec, TABLE.replace("low", "lo", 1))
    assert located == ["s.yaml:9", "s.yaml:19", "s.yaml:12", f"t.csv, line {line}, column 'g'"]


def test_mistakes_in_terms_come_with_those_in_the_data(check):
    assert places(check, SPEC.replace("c*s", "c*z").replace("mid, top", "mid"))[1:] == ["s.yaml:16"]


def test_a_faulty_predictor_is_not_blamed_again_through_a_glob(check):
    spec = SPEC.replace("  c: linear", "  '?': linear").replace("levels:", "level:")
    assert places(check, spec) == ["s.yaml:11"]


def clear_errors(attempts):
    """How many attempts were refused. Anything but a result or a clear error fails the test."""
    refused = 0
    for attempt in attempts:
        try:
            attempt()
        except PrespecError as error:
            assert error.problems
            assert all(isinstance(p.place, str) and p.place and p.cause and p.fix for p in error.problems)
            refused += 1
    return refused


def damaged(text, separators, pieces, draw):
    """With a few of its words replaced, or lines dropped or repeated."""
    for _ in range(draw.choice([1, 1, 2, 3])):
        start = end = draw.randrange(len(text))
        while start and text[start - 1] not in separators:
            start -= 1
        while end < len(text) and text[end] not in separators:
            end += 1
        text = text[:start] + draw.choice(pieces) + text[end:]
    if draw.random() < 0.2:
        lines = text.splitlines(keepends=True)
        at = draw.randrange(len(lines))
        text = "".join(lines[:at] + lines[at : at + 1] * draw.choice([0, 2]) + lines[at + 1 :])
    return text


def test_damaged_specs(check):
    draw = random.Random(1)
    pieces = ["", "0", "-1", "2", "1e400", "1e-300", "9" * 30, "nan", "null", "[]", "{}", "[[1]]", "{a: b}", "''", "*"]
    pieces += [
        '"*"',
        "&x",
        "*x",
        "<<",
        "a",
        "b",
        "g",
        "y",
        "yb",
        "time",
        "none",
        "impute",
        "binary",
        "ordinal",
        "count",
    ]
    pieces += ["categorical", "linear", "levels", "cluster", "strata", '"\\0"', '"\\ud800"', "é", "/", "..", "\t", "?"]
    specs = [damaged(SPEC, " \n:,[]{}", pieces, draw) for _ in range(3 * TRIALS)]
    assert 0 < clear_errors(lambda spec=spec: check(spec) for spec in specs) < len(specs)


def test_damaged_tables(check):
    draw = random.Random(2)
    pieces = ["", " ", "NA", "999", "-1", "0", "1e308", "1e-320", "9" * 400, "inf", "nan", "True", "é", "Total", "a"]
    pieces += [
        '"',
        '""',
        '"a\nb"',
        '"1,5"',
        ",",
        ";",
        "\t",
        "\n",
        "\r",
        "\0",
        "\x1a",
        "\ufeff",
        "\u2028",
        "#REF!",
        "\\",
    ]
    tables = [damaged(TABLE, ",\n", pieces, draw).encode() for _ in range(TRIALS)]
    tables += [TABLE[: draw.randrange(120)].encode() for _ in range(TRIALS // 5)]
    tables += [draw.randbytes(draw.randrange(30)) for _ in range(TRIALS // 5)]
    tables += ["".join(draw.choices(pieces, k=12)).encode() for _ in range(TRIALS)]
    assert 0 < clear_errors(lambda table=table: check(table=table) for table in tables) < len(tables)
