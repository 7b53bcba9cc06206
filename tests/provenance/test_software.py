"""The software that a report credits is the software that ran."""

import json
import subprocess
import sys

import pytest

import pipeline
from tests.report.pages import pages
from tests.support import ROOT, simulate, spec_of, write_study

FRAME = simulate(150)
# pandas may import pyarrow, and SciPy charset_normalizer, without Prespec's using them.
MODULES = {"scikit-learn": "sklearn"} | {
    name: name for name in ("scipy", "statsmodels", "matplotlib", "jinja2", "openpyxl", "pyreadstat", "clevercsv")
}
FRESH_PROCESS = """
import json, sys, pipeline
manifest = json.loads(pipeline.run(sys.argv[1], jobs=1).files["manifest.json"])
print(json.dumps([list(manifest["versions"]), list(sys.modules)]))
"""
RIDGE = {"models": {"m": {"penalty": {"method": "ridge", "lambda": 0.1}}}}


def credited(report):
    return list(json.loads(report.files["manifest.json"])["versions"])


@pytest.mark.parametrize(
    ("response", "keys"),
    [
        ("continuous", {}),
        ("continuous", RIDGE),
        ("binary", RIDGE),
        ("categorical", {}),
        ("survival", {"report": {}}),
        ("survival", {"sensitivity": {"linear": {"response": {"column": "y", "type": "continuous"}}}}),
    ],
)
def test_the_libraries_credited_are_those_that_a_fresh_process_loads(tmp_path, response, keys):
    words = [sys.executable, "-c", FRESH_PROCESS, write_study(tmp_path, FRAME, response, **keys)]
    names, modules = json.loads(subprocess.run(words, cwd=ROOT, capture_output=True, check=True).stdout)
    assert set(names) & MODULES.keys() == {name for name, module in MODULES.items() if module in modules}


def test_every_tables_reader_is_credited_whatever_the_cache_holds(tmp_path):
    FRAME.to_excel(tmp_path / "table.xlsx", index=False)
    simulate(150, seed=1).to_parquet(tmp_path / "later.parquet")
    simulate(150, seed=2).to_stata(tmp_path / "other.dta")
    keys = {
        "data": "table.xlsx",
        "validation": {"bootstrap": 0, "folds": 0, "external": {"later": "later.parquet"}},
        "sensitivity": {"other": {"data": "other.dta"}},
    }
    fresh = pipeline.run(write_study(tmp_path, FRAME, "survival", **keys), cache=True)
    assert credited(fresh)[-3:] == ["openpyxl", "pyarrow", "pyreadstat"]
    spec = write_study(tmp_path, FRAME, "survival", **keys, report={})
    from_cached_steps = pipeline.run(spec, cache=True)
    assert from_cached_steps.files == pipeline.run(spec).files
    for page in pages(from_cached_steps.files):
        assert page.text.rpartition("Software")[2].replace(":", "").split()[::2] == credited(from_cached_steps)


def test_what_the_process_has_imported_is_not_credited():
    pytest.importorskip("statsmodels.api")
    pytest.importorskip("openpyxl")
    assert credited(pipeline.run(spec_of("survival"), FRAME)) == ["python", "prespec", "numpy", "scipy", "pandas"]
