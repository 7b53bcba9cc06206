"""Time 1,000 permutations of a prespecified model beside 1,000 resamples: permutations.py [--seed N] [JOB]...

The permutations may cost no more.
"""

import argparse
import json
import sys
import tempfile
from pathlib import Path

from compare import BOOT, PRESPEC, RESPONSES, SPLINES, few, run, study
from make_data import table

SIZES = {"small": few(6), "medium": SPLINES}
JOBS = {f"{size}_{column}": (size, study(column, terms)) for size, terms in SIZES.items() for column in RESPONSES}
JOBS["small_firth"] = "small", study("yb", few(6), {"penalty": {"method": "firth"}})


def measure(size, spec, seed, work):
    """The seconds that the permutations take, and those that the resamples take."""
    table(size, seed).to_csv(work / "table.csv", index=False)
    keys = {"title": "Permutations", "data": "table.csv", "budget": {"justification": "A benchmark."}}
    validation = {"bootstrap": 1000, "folds": 0, "permutations": 1000}
    (work / "study.yaml").write_text(json.dumps(keys | spec | {"validation": validation}))
    run(*PRESPEC, "run", "study.yaml", "--out", "out", "--no-cache", "--jobs", 1, "--timings", "timings.json", cwd=work)
    timings = json.loads((work / "timings.json").read_text())
    return timings["permutation:full"], timings[BOOT]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("jobs", nargs="*", default=list(JOBS), help=", ".join(JOBS))
    parser.add_argument("--seed", type=int, default=1)
    args, short = parser.parse_args(), 0
    for name in args.jobs:
        with tempfile.TemporaryDirectory() as work:
            permuted, resampled = measure(*JOBS[name], args.seed, Path(work))
        short += permuted > resampled
        verdict = "SHORT" if permuted > resampled else "ok   "
        print(f"{verdict} {name}: {permuted:.3f} s, against {resampled:.3f} s ({permuted / resampled:.2f})", flush=True)
    return 1 if short else 0


if __name__ == "__main__":
    sys.exit(main())
