"""Simulated tables, and quick ways to run a study on them."""

import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import yaml

from pipeline.data.read import frame_table
from pipeline.spec.load import load_mapping
from pipeline.study.execute import Settings, execute

ROOT = Path(__file__).parent.parent

RESPONSES = {
    "continuous": {"column": "y", "type": "continuous"},
    "binary": {"column": "yb", "type": "binary"},
    "ordinal": {"column": "yo", "type": "ordinal"},
    "categorical": {"column": "yc", "type": "categorical"},
    "poisson": {"column": "yp", "type": "count", "distribution": "poisson", "person_time": "at_risk"},
    "negative_binomial": {"column": "yn", "type": "count"},
    "survival": {"column": "status", "type": "survival", "time": "time", "horizons": [20, 50]},
}
PREDICTORS = {"a": {"knots": 3}, "b": "linear", "c": "linear", "g": "categorical"}


def simulate(rows=300, seed=0):
    """Numbers a, b, c (c is noise), factors g and s (noise), and a response of each type."""
    random = np.random.default_rng(seed)
    a, c = random.normal(50, 10, rows), random.normal(size=rows)
    b = 0.03 * (a - 50) + random.normal(size=rows)
    g = random.choice(3, rows, p=[0.5, 0.3, 0.2])
    signal = 0.05 * (a - 50) - 0.6 * b + np.array([0, 0.5, -0.4])[g]
    latent, at_risk = signal + random.logistic(size=rows), random.uniform(0.5, 2, rows)
    death, censoring = random.exponential(60 * np.exp(-signal)), random.exponential(120, rows)
    utilities = np.outer(signal, [0, 1, -0.5]) + random.gumbel(size=(rows, 3))
    return pd.DataFrame(
        {
            "a": a,
            "b": b,
            "c": c,
            "g": np.array(["low", "mid", "top"])[g],
            "s": random.choice(["f", "m"], rows),
            "y": 10 + signal + random.normal(size=rows),
            "yb": (latent > 0).astype(int),
            "yo": np.digitize(latent, [-1, 0, 1.2]),
            "yc": np.array(["bus", "car", "walk"])[utilities.argmax(axis=1)],
            "at_risk": at_risk,
            "yp": random.poisson(at_risk * np.exp(0.5 + signal / 2)),
            "yn": random.poisson(np.exp(1 + signal / 2) * random.gamma(2, 1 / 2, rows)),
            "time": np.ceil(np.minimum(death, censoring)),
            "status": (death < censoring).astype(int),
        }
    )


def spec_of(response="binary", **keys):
    """An unvalidated study without reports, unless `keys` say otherwise. `response` is a block or a family."""
    return {
        "title": "A test",
        "data": "table.csv",
        "response": RESPONSES[response] if isinstance(response, str) else response,
        "predictors": PREDICTORS,
        "budget": {"justification": "A test."},
        "validation": "none",
        "report": {"formats": []},
    } | keys


def run(frame, response="binary", *, home=Path(), **keys):
    """Run a study on a DataFrame in this process. The result has `.results` and each step's `.values`."""
    source = load_mapping(spec_of(response, **keys), home)
    return execute(source, Settings(), given={"table": frame_table(frame, source.spec.data)})


def model(frame, response="binary", **keys):
    """The first model's part of results.json."""
    return next(iter(run(frame, response, **keys).results["models"].values()))


def write_study(folder, frame, response="binary", **keys):
    """Write study.yaml and table.csv, and return the spec's path."""
    folder.mkdir(parents=True, exist_ok=True)
    frame.to_csv(folder / "table.csv", index=False)
    path = folder / "study.yaml"
    path.write_text(yaml.safe_dump(spec_of(response, **keys), sort_keys=False, allow_unicode=True), "utf-8")
    return path


def command(*words):
    return [sys.executable, "-c", "from pipeline.cli import main; main()", *map(str, words)]


def prespec(*words, cwd, env=None):
    """Run the command in a process of its own. It costs a second or so, so prefer `run`."""
    return subprocess.run(
        command(*words), cwd=cwd, env=os.environ | (env or {}), capture_output=True, encoding="utf-8", timeout=300
    )
