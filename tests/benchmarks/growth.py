"""Time each feature through the whole command, at a size and at ten times it: growth.py [--seed N] [NAME]...

Ten times the rows or resamples may cost at most twelve times the time.
"""

import argparse
import json
import shutil
import sys
import tempfile
import time
from pathlib import Path

import pandas as pd
from compare import BACKWARD, CLUSTERED, LASSO, NUMERIC, PRESPEC, RESPONSES, SPARSE, SPLINES, few, run, study
from make_data import table

ROWS = 5_000
MOST_GROWTH = 12


def reported(column, predictors=SPLINES, model=None, bootstrap=100, **more):
    """With diagnostics and figures."""
    return study(column, predictors, model, bootstrap, **more) | {"report": {}}


def reduced(step):
    return reported("y", NUMERIC, reduction=[step])


STUDIES = {
    **{f"family_{column}": reported(column) for column in RESPONSES},
    "ordinal_continuous": reported("y", bootstrap=20, response={"column": "y", "type": "ordinal"}),
    "firth": reported("yb", model={"penalty": {"method": "firth"}}),
    "clustered": reported("yb", data=CLUSTERED),
    "cross_validation": reported("yb", bootstrap=0, folds=10),
    "backward": reported("yb", few(10), BACKWARD),
    "lasso": reported("yb", few(10), LASSO, 20),
    "impute_backward": reported("yb", few(10), BACKWARD, 20, missing={"method": "impute", "imputations": 5}),
    "redundancy": reduced({"method": "redundancy"}),
    "hoeffding": reduced({"method": "cluster", "similarity": "hoeffding"}),
    "sparse_pca": reduced(SPARSE),
    "mtv": reduced({"method": "transform", "criterion": "mtv"}),
    "mgv": reduced({"method": "transform", "criterion": "mgv"}),
}


def write_spss(frame, path):
    import pyreadstat

    pyreadstat.write_sav(frame, path)


def write_sas(frame, path):
    import pyreadstat

    pyreadstat.write_xport(frame, path)


WRITERS = {
    "csv": lambda frame, path: frame.to_csv(path, index=False),
    "csv.gz": lambda frame, path: frame.to_csv(path, index=False),
    "txt": lambda frame, path: frame.to_csv(path, index=False, sep=";", decimal=",", encoding="utf-16"),
    "xlsx": lambda frame, path: frame.to_excel(path, index=False),
    "parquet": pd.DataFrame.to_parquet,
    "dta": lambda frame, path: frame.to_stata(path, write_index=False),
    "sav": write_spss,
    "xpt": write_sas,
}


def write_spec(work, spec):
    keys = {"title": "A benchmark", "data": "table.csv", "budget": {"justification": "A benchmark."}} | spec
    (work / "study.yaml").write_text(json.dumps(keys))
    return keys


def run_study(work, spec, jobs=1):
    write_spec(work, spec)
    shutil.rmtree(work / "out", ignore_errors=True)
    return run(*PRESPEC, "run", "study.yaml", "--out", "out", "--no-cache", "--jobs", jobs, cwd=work)[0]


def measure(name, scale, seed, work):
    frame = table("missing" if "impute" in name else "medium", seed, ROWS * (1 if name == "resamples" else scale))
    frame.to_csv(work / "table.csv", index=False)
    if name in STUDIES:
        return run_study(work, STUDIES[name])
    if name == "resamples":
        return run_study(work, reported("yb", bootstrap=500 * scale))
    if name == "predict":
        run_study(work, study("yb", SPLINES))
        return run(*PRESPEC, "predict", "out/models/full.json", "table.csv", "--out", "predicted.csv", cwd=work)[0]
    if name == "python_api":
        import pipeline

        api, spec = pipeline.run, write_spec(work, study("yb", SPLINES, bootstrap=100))
        started = time.perf_counter()
        api(spec, frame, jobs=1).model().predict(frame)
        return time.perf_counter() - started
    path = work / f"table.{name.removeprefix('read_')}"
    WRITERS[name.removeprefix("read_")](frame, path)
    write_spec(work, study("yb", SPLINES, data=path.name))
    return run(*PRESPEC, "check", "study.yaml", cwd=work)[0]


def main():
    names = [*STUDIES, "resamples", "predict", "python_api", *(f"read_{suffix}" for suffix in WRITERS)]
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", default=names, help=", ".join(names))
    parser.add_argument("--seed", type=int, default=1)
    args, short = parser.parse_args(), 0
    for name in args.names:
        with tempfile.TemporaryDirectory() as work:
            small, large = (measure(name, scale, args.seed, Path(work)) for scale in (1, 10))
        met = large / small <= MOST_GROWTH
        short += not met
        print(
            f"{'ok   ' if met else 'SHORT'} {name}: {small:.2f} s, then {large:.2f} s ({large / small:.1f}x)",
            flush=True,
        )
    return 1 if short else 0


if __name__ == "__main__":
    sys.exit(main())
