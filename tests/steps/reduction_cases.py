"""A table of related predictors, and a step for each method of reduction."""

import numpy as np
import pytest

from tests.support import simulate

PREDICTORS = {"a": {"knots": 3}, **dict.fromkeys("bcdefh", "linear"), "g": "categorical", "s": "categorical"}
STEPS = {
    "redundancy": {"method": "redundancy", "r2": 0.7},
    "spearman": {"method": "cluster", "clusters": 4},
    "hoeffding": {"method": "cluster", "similarity": "hoeffding", "cut": 0.9},
    "oblique": {"method": "oblique_cluster"},
    "pca": {"method": "pca", "components": 3},
    "sparse": {"method": "sparse_pca", "components": 2},
    "robust": {"method": "sparse_pca", "components": 2, "robust": True},
    "mgv": {"method": "transform", "criterion": "mgv"},
    "mtv": {"method": "transform", "criterion": "mtv", "components": 2},
    "pc1": {"method": "score", "columns": ["a", "d", "g"]},
    "sum": {"method": "score", "by": "sum", "columns": ["b", "d", "s"]},
    "max": {"method": "score", "by": "max", "columns": ["b", "d", "s"]},
    "weights": {"method": "score", "by": "weights", "weights": {"d": -1, "e": 0.5, "g=low": 2}},
    "drop": {"method": "drop", "columns": ["c", "g"], "reason": "Not recorded elsewhere."},
}
every_step = pytest.mark.parametrize("step", [step | {"name": "s0"} for step in STEPS.values()], ids=list(STEPS))


def table(rows=200):
    frame = simulate(rows)
    noise = np.random.default_rng(1).normal(scale=0.4, size=(4, rows))
    return frame.assign(d=frame.a / 10 + noise[0], e=frame.b + noise[1], f=frame.b**2 + noise[2], h=noise[3] - frame.c)
