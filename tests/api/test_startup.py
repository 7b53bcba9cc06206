"""Quick commands stay quick by what they leave unloaded."""

import pytest

from tests.support import prespec, simulate, write_study

HEAVY = {"scipy", "matplotlib", "jinja2", "statsmodels", "sklearn", "joblib", "openpyxl", "charset_normalizer", "rich"}


def imported(*words, cwd):
    done = prespec(*words, cwd=cwd, env={"PYTHONPROFILEIMPORTTIME": "1"})
    assert done.returncode == 0, done.stderr
    modules = {line.rpartition("|")[2].strip() for line in done.stderr.splitlines()}
    assert "pipeline.cli" in modules
    return modules | {module.partition(".")[0] for module in modules}


@pytest.fixture
def study(tmp_path):
    return write_study(tmp_path, simulate(), validation={"bootstrap": 20, "folds": 5, "repeats": 1}, report={})


def test_help_loads_no_numerical_library(tmp_path):
    assert not imported("--help", cwd=tmp_path) & {*HEAVY, "numpy", "pandas", "pydantic"}


def test_check_loads_nothing_that_fits_or_draws(study):
    assert not imported("check", study, cwd=study.parent) & HEAVY


def test_a_run_loads_only_what_it_uses_and_a_cached_one_no_step(study):
    fresh = imported("run", study, "--jobs", 1, cwd=study.parent)
    # SciPy brings in numpy.f2py, and that brings in charset_normalizer.
    assert fresh & HEAVY - {"charset_normalizer"} == {"scipy", "matplotlib", "jinja2", "statsmodels"}
    assert not fresh & {"statsmodels.api", "statsmodels.formula.api", "matplotlib.pyplot"}
    assert not imported("run", study, cwd=study.parent) & {*HEAVY, "pipeline.study.nodes"}
