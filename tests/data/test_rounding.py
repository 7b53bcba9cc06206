import math
from decimal import Decimal

import numpy as np
import pandas as pd
import pytest

from pipeline.data.levels import factor
from pipeline.data.read import frame_table, read_table
from pipeline.data.rounding import from_single_precision, merged, nearly_equal, outside, tied_times
from pipeline.data.rows import derive
from pipeline.responses import kind_for
from pipeline.spec.data import DataSpec
from pipeline.spec.response import ResponseSpec


def measurements(seed, size, step):
    """Before and after, as decimals, with changes of −5 to 5 steps."""
    rng = np.random.default_rng(seed)
    before = [Decimal(int(number)) / 100 for number in rng.integers(size * 10, size * 100, 300)]
    return before, [Decimal(step) * int(number) for number in rng.integers(-5, 6, 300)]


@pytest.mark.parametrize("source", ["derive", "frame", "single", "%.17g", "%.15g"])
@pytest.mark.parametrize(("size", "step"), [(1, "0.1"), (90, "0.1"), (90, "0.5"), (2_000, "0.25"), (300, "0.01")])
def test_a_difference_behaves_as_in_decimal_arithmetic(tmp_path, source, size, step):
    before, change = measurements(size, size, step)
    # Half of the later values are themselves sums, so that no change is not always exactly 0.
    after = [
        float(a + b) if row % 2 else float(a) - 0.7 + float(b) + 0.7
        for row, (a, b) in enumerate(zip(before, change, strict=True))
    ]
    frame, block = pd.DataFrame({"before": [*map(float, before)], "after": after}), DataSpec(path="t.csv")
    if source == "derive":
        table = derive(frame_table(frame, block), {"d": "after - before"}, ())
    elif source == "single":
        frame = frame.astype(np.float32)
        table = frame_table(frame.assign(d=frame["after"] - frame["before"]), block)
    elif source == "frame":
        table = frame_table(frame.eval("d = after - before"), block)
    else:
        frame.eval("d = after - before").to_csv(tmp_path / "t.csv", index=False, float_format=source)
        table = read_table(block, tmp_path)

    levels = [f"{value.normalize():f}" for value in sorted(set(change))]
    assert list(factor(table, "d").categories) == levels
    assert list(factor(table, "d", levels)) == [f"{value.normalize():f}" for value in change]
    unit = Decimal(step)
    references = {
        f"d >= {2 * unit}": lambda d: d >= 2 * unit,
        f"d < -{unit}": lambda d: d < -unit,
        "d > 0": lambda d: d > 0,
        f"d in [0, {3 * unit}]": lambda d: d in (0, 3 * unit),
        f"after >= before + {unit}": lambda d: d >= unit,
        f"floor(d / {unit})": lambda d: d / unit,
        f"ceil(d / {unit})": lambda d: d / unit,
        f"round(d / {2 * unit})": lambda d: round(d / (2 * unit)),
        f"d // {2 * unit}": lambda d: math.floor(d / (2 * unit)),
        f"d % {unit} == 0": lambda d: True,
    }
    for expression, reference in references.items():
        assert derive(table, {"z": expression}, ()).numbers("z").tolist() == [*map(reference, change)], expression


@pytest.mark.parametrize(
    "values",
    [
        [1_000_000_000_000, 1_000_000_000_001, 1_000_000_000_002],
        [1_000_000_000_000.3, 1_000_000_000_000.4, 1_000_000_000_000.5],
        [2**53 - 2, 2**53 - 1],
        [1, 1.000000000001, 1.000000000002],
        [0, 1e-300, 1e-15, 2e-15, 1e-12, 5e-10],
        [1_700_000_000.001, 1_700_000_000.002],
    ],
)
def test_values_that_truly_differ_stay_apart(values):
    values = np.array(values, float)
    assert merged(values).tolist() == values.tolist()
    table = frame_table(pd.DataFrame({"x": values}), DataSpec(path="-"))
    assert len(factor(table, "x").categories) == len(values)
    assert derive(table, {"z": f"x > {float(values[0])!r}"}, ()).numbers("z").sum() == len(values) - 1
    assert derive(table, {"z": f"x // {float(values[-1])!r}"}, ()).numbers("z").sum() == 1


@pytest.mark.parametrize(
    "texts", [["1", "1.000001", "1.000002"], ["0.00001", "0.00002"], ["2", "0.001953125"], ["24.9"]]
)
def test_single_precision_measurements_keep_their_digits(texts):
    assert from_single_precision(np.array(texts, np.float32)).tolist() == [*map(float, texts)]


def test_sums_of_measured_numbers_move_by_no_more_than_their_last_bits():
    a, b = np.random.default_rng(0).normal(size=(2, 5_000)) * 10.0 ** np.arange(-25, 25).repeat(100)
    total = derive(frame_table(pd.DataFrame({"a": a, "b": b}), DataSpec(path="-")), {"z": "a + b"}, ()).numbers("z")
    assert (np.abs(total - (a + b)) <= 2 * np.spacing(np.maximum(abs(a), abs(b)))).all()


def test_missing_infinite_and_huge_values_pass_through():
    values = np.array([np.nan, np.inf, -np.inf, 1e308, -1e308, 5e-324])
    np.testing.assert_array_equal(merged(values), values)
    assert nearly_equal(values, values[::-1]).tolist() == [False] * 6
    assert outside(np.array([0.1 + 0.2, 0.31, np.nan, 0.3 - 0.1 - 0.2]), 0, 0.3).tolist() == [False, True, False, False]


def test_a_time_within_rounding_of_a_horizon_is_at_it():
    times = np.array([51.3 - 46.3 - 7e-15, 5 + 7e-15, 4.99, 1 / 3 - 1e-14, 1 / 3 + 1e-14, 0.3 - 0.1 - 0.2, np.nan])
    np.testing.assert_array_equal(tied_times(times, [1 / 3, 5]), [5, 5, 4.99, 1 / 3, 1 / 3, 0, np.nan])
    assert tied_times(times)[0] == 5
    assert tied_times(np.array([1e12, 1e12 + 1])).tolist() == [1e12, 1e12 + 1]


def test_follow_up_and_counts_are_read_without_their_rounding_error():
    frame = pd.DataFrame({"died": [1, 0, 0], "years": [1, 4.999999999999993, 4.999999999999996]})
    table = frame_table(frame.assign(visits=[0.3 / 0.1, 0.3 - 0.1 - 0.2, 1]), DataSpec(path="-"))
    survival = ResponseSpec(column="died", type="survival", time="years", horizons=[5])
    response = kind_for(survival).read(table, survival)
    kind_for(survival).require_estimable(response, survival)
    assert response["time"].tolist() == [1, 5, 5]
    count = ResponseSpec(column="visits", type="count")
    assert kind_for(count).read(table, count)["y"].tolist() == [3, 0, 1]
