"""However a run is ended, no worker and no copy of its data is left."""

import os
import signal
import subprocess
import sys
import time
from contextlib import suppress

import psutil
import pytest

from tests.support import simulate, write_study

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="It sends POSIX signals, and reads /proc.")

# The command, sending even short work to its workers. It halts once they have done some.
HALTING = """
import sys, time
from pipeline.cli import main
from pipeline.models import sample
from pipeline.parallel import processes, workers

def halt(done, total):
    if done == 6:
        print("working", flush=True)
        time.sleep(600)

sample.MAX_BLOCK, processes.WORTH_STARTING = 2, 0
if sys.argv.pop() == "named":
    processes._DESCRIPTORS = "/nowhere"
workers.on_progress.set(halt)
main()
"""


def running(process):
    with suppress(psutil.NoSuchProcess):
        return process.status() != psutil.STATUS_ZOMBIE
    return False


@pytest.mark.parametrize(
    ("kill", "number", "data_file"),
    [
        (os.kill, signal.SIGTERM, "unnamed"),
        (os.kill, signal.SIGKILL, "unnamed"),
        (os.kill, signal.SIGKILL, "named"),
        (os.killpg, signal.SIGKILL, "unnamed"),
    ],
)
def test_a_killed_run_leaves_nothing_behind(tmp_path, kill, number, data_file):
    spec = write_study(tmp_path / "study", simulate(150), validation={"bootstrap": 200, "folds": 0})
    (temporary := tmp_path / "tmp").mkdir()
    words = [sys.executable, "-c", HALTING, "run", spec, "--jobs", "2", "--no-cache", data_file]
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
    environment = os.environ | {"TMPDIR": str(temporary)}
    with subprocess.Popen(words, cwd=spec.parent, env=environment, start_new_session=True, **pipes) as run:
        try:
            assert run.stdout.readline() == "working\n"
            children = psutil.Process(run.pid).children(recursive=True)
            assert sum("LokyProcess" in " ".join(child.cmdline()) for child in children) == 2
            kill(run.pid, number)
            # The pipes close only when every process that holds them has ended.
            _, errors = run.communicate(timeout=60)
            for _ in range(600):
                if not any(map(running, children)):
                    break
                time.sleep(0.1)
            assert not any(map(running, children))
        finally:
            with suppress(ProcessLookupError):
                os.killpg(run.pid, signal.SIGKILL)
    assert list(temporary.iterdir()) == []
    assert sorted(path.name for path in spec.parent.iterdir()) == ["study.yaml", "table.csv"]
    if number == signal.SIGTERM:
        assert (run.returncode, errors) == (128 + number, "")
