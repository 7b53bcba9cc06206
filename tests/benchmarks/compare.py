"""Time `prespec` beside its peers, on the same table and one thread: compare.py [--seed N] [--rounds N] [JOB]...

docs/performance.md has the set-up. PRESPEC, RSCRIPT and PEER_PYTHON name other commands to use.
"""

import argparse
import json
import os
import resource
import shlex
import shutil
import subprocess
import sys
import tempfile
import time
from functools import partial, reduce
from pathlib import Path
from statistics import median_low
from typing import NamedTuple

from make_data import table

HERE = Path(__file__).resolve().parent
PRESPEC, RSCRIPT = (shlex.split(os.environ.get(name.upper(), name)) for name in ("prespec", "Rscript"))
ONE_THREAD = {k: v for k, v in os.environ.items() if not k.startswith("OPENBLAS_")} | {
    "OMP_NUM_THREADS": "1",
    "OPENBLAS_NUM_THREADS": "1",
}

# With --cpu, a Python program's own timings come from the processor's clock.
ON_CPU_CLOCK = (
    "import runpy, sys, time; time.perf_counter = time.process_time; del sys.argv[0];"
    "sys.path[0] = sys.argv[0].rpartition('/')[0]; runpy.run_path(sys.argv[0], run_name='__main__')"
)
# `prespec simulate` has no --timings. As elsewhere, imports and the report are not counted; reading the table is.
SIMULATE = """
import json, pathlib, sys, time, scipy.optimize, scipy.special, pipeline.study.graph
from pipeline import simulate
clock = getattr(time, sys.argv[1])
started, simulated = clock(), simulate("study.yaml", jobs=1)
pathlib.Path("timings.json").write_text(json.dumps({"simulate": clock() - started}))
simulated.write("out")
"""


class Job(NamedTuple):
    table: str
    spec: dict
    step: str | None  # the entry of --timings to compare; None compares whole processes
    answer: str | None  # where results.json holds the number that the peer prints; None if the methods differ
    within: float
    target: float  # times as fast as R
    python_peer: bool = False  # if so, also twice as fast as peers.py


RESPONSES = {
    "y": {"type": "continuous"},
    "yb": {"type": "binary"},
    "yo": {"type": "ordinal"},
    "yc": {"type": "categorical"},
    "yp": {"type": "count", "distribution": "poisson"},
    "yn": {"type": "count"},
    "status": {"type": "survival", "time": "time"},
    "cause": {
        "type": "survival",
        "time": "time",
        "event": 1,
        "competing": 2,
        "horizons": 365,
        "censoring_weights": "independent",
    },
}


def study(column, predictors, model=None, bootstrap=0, folds=0, **more):
    response = {"column": column} | RESPONSES[column]
    validation = {"bootstrap": bootstrap, "folds": folds} if bootstrap or folds else "none"
    return {
        "response": response,
        "predictors": predictors,
        "models": {"full": model or {}},
        "validation": validation,
        "report": {"formats": []},
    } | more


def few(count):
    return {f"x{j + 1}": "linear" for j in range(count)} | {"g1": "categorical", "g2": "categorical"}


SPLINES, NUMERIC = few(20) | {f"x{j + 1}": {"knots": 4} for j in range(5)}, {"x*": "linear"}
BOOT, FIT, MODEL = "bootstrap:full", "fit:full", "models/full/"
C, LOGLIK, X1 = MODEL + "bootstrap/metrics/c/corrected", MODEL + "fit/loglik", MODEL + "coefficients/x1/estimate"
LASSO, FIRTH = {"penalty": {"method": "lasso"}}, {"penalty": {"method": "firth"}}
BACKWARD = {"select": {"method": "backward", "criterion": "aic"}}
SLOPE, CLUSTERED = MODEL + "bootstrap/metrics/slope/corrected", {"path": "table.csv", "cluster": "site"}
MIXED, SD = {"random": "intercept"}, MODEL + "random/sd/intercept"
SPARSE = {"method": "sparse_pca", "components": 4}
JOBS = {
    "whole_report": Job("small", study("yb", few(6), bootstrap=500, folds=10, report={}), None, LOGLIK, 1e-3, 8),
    "bootstrap_logistic": Job("medium", study("yb", SPLINES, bootstrap=200), BOOT, C, 0.004, 70, True),
    "bootstrap_logistic_small": Job("small", study("yb", few(6), bootstrap=1000), BOOT, C, 0.005, 40),
    "bootstrap_least_squares": Job(
        "medium", study("y", SPLINES, bootstrap=200), BOOT, MODEL + "bootstrap/metrics/r2/corrected", 0.005, 15
    ),
    "bootstrap_ordinal": Job(
        "medium", study("yo", SPLINES, bootstrap=200), BOOT, MODEL + "bootstrap/metrics/slope/corrected", 0.015, 15
    ),
    "bootstrap_cox": Job("medium", study("status", SPLINES, bootstrap=200), BOOT, C, 0.003, 25),
    "bootstrap_weibull": Job("medium", study("status", SPLINES, {"family": "weibull"}, 200), BOOT, C, 0.003, 25),
    "bootstrap_cause_specific": Job(
        "medium", study("cause", SPLINES, bootstrap=50), BOOT, MODEL + "bootstrap/metrics/auc_365/corrected", 0.005, 30
    ),
    # crr gives the errors too, which are timed under `fit`.
    "fit_fine_gray": Job(
        "medium", study("cause", few(10), {"family": "fine_gray"}), FIT, MODEL + "coefficients/x1/se", 1e-6, 100
    ),
    "bootstrap_backward": Job(
        "small", study("yb", few(10), {"select": {"method": "backward", "criterion": "aic"}}, 100), BOOT, C, 0.015, 60
    ),
    "cross_validate_logistic": Job(
        "medium",
        study("yb", SPLINES, folds=10),
        "cross_validation:full",
        MODEL + "cross_validation/metrics/c/estimate",
        0.005,
        30,
    ),
    "fit_logistic_large": Job("large", study("yb", SPLINES), FIT, LOGLIK, 0.05, 15, True),
    # cph stops up to half a unit short of the maximum; with eps = 1e-9 it gives our log-likelihood.
    "fit_cox_large": Job("large", study("status", SPLINES), FIT, LOGLIK, 1, 10, True),
    "fit_ordinal_continuous": Job(
        "medium", study("y", SPLINES, response={"column": "y", "type": "ordinal"}), FIT, LOGLIK, 0.05, 15
    ),
    "tests_logistic": Job("medium", study("yb", SPLINES), "tests:full", MODEL + "tests/g1/statistic", 0.01, 15),
    "redundancy": Job(
        "wide",
        study("y", NUMERIC, reduction=[{"method": "redundancy"}]),
        "reduction:redundancy",
        "reduction/redundancy/r2/x17",
        1e-5,
        100,
    ),
    "hoeffding": Job(
        "medium",
        study("y", NUMERIC, reduction=[{"method": "cluster", "similarity": "hoeffding"}]),
        "reduction:cluster",
        "reduction/cluster/similarity/x1/x2",
        1e-5,
        100,
    ),
    "subsets_least_squares": Job(
        "forty",
        study("y", NUMERIC, {"select": {"method": "subsets", "criterion": "bic"}}),
        FIT,
        MODEL + "selection/best_by_size/12/deviance",
        1e-3,
        10,
    ),
    "subsets_logistic": Job(
        "small",
        study("yb", few(9), {"select": {"method": "subsets", "criterion": "aic"}}),
        FIT,
        MODEL + "fit/aic",
        1e-3,
        50,
    ),
    "lasso_least_squares": Job("wide", study("y", NUMERIC, LASSO), FIT, X1, 0.04, 4),
    "lasso_logistic": Job("wide", study("yb", NUMERIC, LASSO), FIT, X1, 0.06, 4),
    "lasso_cox": Job("wide", study("status", NUMERIC, LASSO), FIT, X1, 0.03, 4),
    "bootstrap_lasso": Job("small", study("yb", NUMERIC, LASSO, 100), BOOT, C, 0.015, 20),
    "bootstrap_firth": Job("small", study("yb", few(10), FIRTH, 500), BOOT, C, 0.005, 20),
    "impute": Job(
        "missing", study("yb", few(20), missing={"method": "impute", "imputations": 20}), "impute", X1, 0.04, 25
    ),
    "bootstrap_poisson": Job("medium", study("yp", SPLINES, bootstrap=100), BOOT, SLOPE, 0.03, 10),
    "bootstrap_negative_binomial": Job("medium", study("yn", SPLINES, bootstrap=40), BOOT, SLOPE, 0.04, 10),
    "bootstrap_multinomial": Job("medium", study("yc", SPLINES, bootstrap=20), BOOT, LOGLIK, 0.05, 10),
    "bootstrap_clustered": Job("medium", study("yb", SPLINES, bootstrap=100, data=CLUSTERED), BOOT, C, 0.004, 10),
    "bootstrap_impute": Job("missing", study("yb", few(20), bootstrap=20, missing="impute"), BOOT, None, 0, 100),
    "bootstrap_impute_backward": Job(
        "missing", study("yb", few(10), BACKWARD, 10, missing="impute"), BOOT, None, 0, 10
    ),
    "fit_linear_mixed": Job("long_clusters", study("y", few(10), MIXED, data=CLUSTERED), FIT, SD, 1e-4, 10),
    "fit_logistic_mixed": Job("clusters", study("yb", few(10), MIXED, data=CLUSTERED), FIT, SD, 2e-3, 100),
    "simulate_logistic": Job(
        "population",
        study("yb", {f"x{j + 1}": "linear" for j in range(10)}, assume={"rows": 500, "prevalence": 0.2, "c": 0.75}),
        "simulate",
        "sizes/500/full/slope/median",
        0.03,
        30,
    ),
    "mgv": Job(
        "medium",
        study("y", NUMERIC, reduction=[{"method": "transform", "criterion": "mgv"}]),
        "reduction:transform",
        None,
        0,
        10,
    ),
    "sparse_pca": Job("medium", study("y", NUMERIC, reduction=[SPARSE]), "reduction:sparse_pca", None, 0, 10),
}


def children_cpu_time():
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime


def run(*words, cwd, clock=time.perf_counter):
    start = clock()
    done = subprocess.run(list(map(str, words)), cwd=cwd, env=ONE_THREAD, capture_output=True, text=True)
    if done.returncode:
        raise RuntimeError(f"{words[0]}: exit {done.returncode}: {done.stderr.strip()[-300:]}")
    return clock() - start, done.stdout


def measure(name, job, seed, work, peers_only, cpu):
    """Return the least of the job's ratios to its targets, and a line that gives them."""
    timed = partial(run, cwd=work, clock=children_cpu_time if cpu else time.perf_counter)
    wrapper = ["-c", ON_CPU_CLOCK] if cpu else []
    prespec = [sys.executable, *wrapper, shutil.which("prespec")] if cpu else PRESPEC
    table(job.table, seed).to_csv(work / "table.csv", index=False)
    r_process, said = timed(*RSCRIPT, HERE / "peers.R", name, work / "table.csv", HERE / "study.Rmd")
    r_cpu, r_elapsed, answer = map(float, said.split()[-3:])
    r_step = r_cpu if cpu else r_elapsed
    peers = {"R": (r_step if job.step else r_process, job.target)}
    if job.python_peer:
        _, said = timed(os.environ.get("PEER_PYTHON", sys.executable), *wrapper, HERE / "peers.py", name, "table.csv")
        peers["Python"] = (float(said.split()[0]), 2)
    if peers_only:
        return 1, ", ".join(
            f"{peer} {seconds:.3f} s" for peer, (seconds, _) in peers.items()
        ) + f", answer {answer:.6g}"
    (work / "study.yaml").write_text(
        json.dumps({"title": name, "data": "table.csv", "budget": {"justification": "A benchmark."}} | job.spec)
    )
    command = [*prespec, "run", "study.yaml", "--out", "out", "--no-cache", "--jobs", "1", "--timings", "timings.json"]
    results = work / "out/results.json"
    if job.step == "simulate":
        command = [sys.executable, "-c", SIMULATE, "process_time" if cpu else "perf_counter"]
        results = work / "out/simulation.json"
    tries = []
    for _ in range(3):
        process, _ = timed(*command)
        tries.append((json.loads((work / "timings.json").read_text())[job.step] if job.step else process, process))
    ours, process = sorted(tries)[1]
    if job.answer:
        got = reduce(dict.__getitem__, job.answer.split("/"), json.loads(results.read_text()))
        if abs(got - answer) > job.within:
            raise RuntimeError(f"answer {got}, R's {answer}")
    ratios = [f"{seconds / ours:.1f}x {peer} (target {target}x)" for peer, (seconds, target) in peers.items()]
    margin = min(seconds / ours / target for seconds, target in peers.values())
    return margin, f"{ours:.3f} s, {', '.join(ratios)}; whole process {process:.2f} s, R's {r_process:.2f} s"


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("jobs", nargs="*", default=list(JOBS), help=", ".join(JOBS))
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--rounds", type=int, default=1, help="Time both sides this often, and give the median round.")
    parser.add_argument("--peers-only", action="store_true")
    parser.add_argument("--cpu", action="store_true", help="Compare processor time, as suits a busy machine.")
    args, short = parser.parse_args(), 0
    for name in args.jobs:
        with tempfile.TemporaryDirectory() as work:
            try:
                once = partial(measure, name, JOBS[name], args.seed, Path(work), args.peers_only, args.cpu)
                margin, line = median_low(once() for _ in range(args.rounds))
            except (RuntimeError, OSError, KeyError) as error:
                margin, line = 0, repr(error)
        short += margin < 1
        print(f"{'SHORT' if margin < 1 else 'ok   '} {name}: {line}", flush=True)
    return 1 if short else 0


if __name__ == "__main__":
    sys.exit(main())
