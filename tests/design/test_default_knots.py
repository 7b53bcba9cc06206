import numpy as np
import pytest

from pipeline.design.splines import default_knots

SQUARES = np.arange(1, 201) ** 2
CLUMP = np.r_[np.zeros(60), 1:141]


@pytest.mark.parametrize(
    ("values", "expected"),
    [
        (SQUARES, [436.9, 10100.5, 32436.1]),
        (SQUARES, [35.725, 1405.25, 4759.85833333, 10100.5, 17426.20833333, 26737.95, 38034.775]),
        (SQUARES[:40], [25, 214.85, 694.55, 1296]),
        (CLUMP, [1, 71, 126.2]),
        (CLUMP, [1, 8.9, 50.3, 91.7, 133.1]),
        (np.r_[np.zeros(20), 1:61, np.full(20, 61)], [1, 30.5, 56.15, 60]),
        (np.repeat([3, 5, 8, 9, 10, 11, 15, 18], [36, 2, 4, 1, 4, 2, 1, 1]), [3, 5, 10]),
        (np.repeat([7, 8, 10, 11, 14, 19, 24], [30, 2, 1, 2, 1, 2, 1]), [7, 8.42857142857, 11, 19]),
        (np.repeat([-3, -2, -1, 0, 1, 2, 3], [1, 3, 10, 10, 7, 3, 36]), [-1, 0, 3]),
    ],
)
def test_knots_are_those_that_hmisc_prints(values, expected):
    assert default_knots(values.astype(float), len(expected)) == pytest.approx(expected)


def test_knots_are_never_too_many_nor_apart_by_rounding_alone():
    random = np.random.default_rng(0)
    for _ in range(1500):
        rows, count = random.integers(6, 140), random.integers(3, 8)
        x = random.normal(size=rows).round(random.integers(0, 4))
        x[random.random(rows) < random.uniform(0, 0.9)] = random.choice([x.min(), 0, x.max()])
        knots = default_knots(x, count)
        assert len(knots) <= count
        assert (np.diff(knots) > 1e-9).all()
