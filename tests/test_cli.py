import json
import os
import pty
import subprocess
import sys
from contextlib import suppress

import pytest

from tests.support import command, prespec, simulate, write_study


def test_a_run_writes_the_contracts_files_and_times_its_steps(tmp_path):
    write_study(tmp_path, simulate(), report={}, validation={"bootstrap": 5, "repeats": 1})
    done = prespec("run", "study.yaml", "--no-cache", "--jobs", 1, "--timings", "t.json", cwd=tmp_path)
    assert (done.returncode, done.stderr) == (0, "")
    assert "300 used of 300 read" in done.stdout
    folder = tmp_path / "reports/study"
    for name in ("report.html", "report.md", "results.json", "manifest.json", "models/full.json"):
        assert str(tmp_path) not in (folder / name).read_text("utf-8")
    timed = json.loads((tmp_path / "t.json").read_text())
    assert {"fit:full", "tests:full", "bootstrap:full", "cross_validation:full"} <= timed.keys()
    done = prespec(
        "predict", folder / "models/full.json", "table.csv", "--out", "p.csv", "--read", "decimal=.", cwd=tmp_path
    )
    assert (done.returncode, done.stdout) == (0, "Wrote 300 rows to p.csv.\n")


@pytest.mark.parametrize(
    ("keys", "status", "says"),
    [
        ({"predictors": {"aa": "linear"}}, 2, "study.yaml:7"),
        ({"budget": {"rule": 100}}, 3, "over budget"),
        ({"predictors": {"yo": "linear"}}, 4, "separation in yo"),
    ],
)
def test_each_kind_of_error_has_its_status_and_no_traceback(tmp_path, keys, status, says):
    write_study(tmp_path, simulate(), **keys)
    done = prespec("run", "study.yaml", cwd=tmp_path)
    assert done.returncode == status
    assert says in done.stderr
    assert "Traceback" not in done.stderr
    assert not (tmp_path / "reports/study/results.json").exists()


def test_the_graph_keeps_the_response_out_of_the_plan(tmp_path):
    write_study(tmp_path, simulate())
    plan, _, analysis = prespec("graph", "study.yaml", cwd=tmp_path).stdout.partition("  end\n")
    assert plan.startswith("flowchart TD")
    assert '"design:full"' in plan
    assert '"outcome"' in analysis


def on_a_terminal(name, folder):
    screen, terminal = pty.openpty()
    shown, env = b"", os.environ | {"TERM": "xterm"}
    with subprocess.Popen(command(name, "study.yaml"), cwd=folder, stderr=terminal, env=env) as process:
        os.close(terminal)
        # Linux reports the end of a terminal's output as an error.
        with suppress(OSError):
            while chunk := os.read(screen, 4096):
                shown += chunk
    assert process.returncode == 0
    return shown


def test_a_terminal_shows_progress(tmp_path):
    write_study(tmp_path, simulate())
    assert b"report" in on_a_terminal("run", tmp_path)
    assert "━".encode() in on_a_terminal("verify", tmp_path)
    assert b"manuscript" in on_a_terminal("export", tmp_path)


def test_help_imports_nothing_heavy():
    script = "import sys, pipeline.cli; print(*{'numpy', 'pandas', 'pydantic', 'rich', 'yaml'} & set(sys.modules))"
    assert subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, check=True).stdout == "\n"


def test_timings_replace_only_timings(tmp_path):
    write_study(tmp_path, simulate())
    table = (tmp_path / "table.csv").read_bytes()
    done = prespec("run", "study.yaml", "--timings", "table.csv", cwd=tmp_path)
    assert done.returncode == 2 and "not a file of timings" in done.stderr
    assert (tmp_path / "table.csv").read_bytes() == table
    (tmp_path / "t.json").write_text('{"report": 1, "table": 0.5}')
    assert prespec("run", "study.yaml", "--timings", "t.json", cwd=tmp_path).returncode == 0
    assert "fit:full" in json.loads((tmp_path / "t.json").read_text())
