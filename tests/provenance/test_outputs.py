import json
import os
import signal
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import pytest

from pipeline.errors import InputError
from pipeline.provenance.outputs import write_outputs

OLD = {"report.md": b"old\n", "results.json": b"{}\n", "figures/gone.svg": b"<svg/>\n"}
NEW = {"report.md": b"new\n", "results.json": b"[]\n", "models/full.json": b"{}\n"}


def held(folder):
    files = (path for path in folder.rglob("*") if path.is_file() and not path.name.endswith("manifest.json"))
    return {path.relative_to(folder).as_posix(): path.read_bytes() for path in files}


@pytest.fixture(params=["swapped", "in place"])
def folder(request, tmp_path, monkeypatch):
    if request.param == "in place":
        monkeypatch.setattr("pipeline.provenance.atomic._swap", lambda *_: False)
    write_outputs(tmp_path / "out", OLD)
    return tmp_path / "out"


def test_only_our_own_files_are_replaced_or_removed(folder):
    (folder / "notes.txt").write_bytes(b"mine")
    inode = folder.stat().st_ino
    write_outputs(folder, NEW)
    assert held(folder) == NEW | {"notes.txt": b"mine"}
    assert not (folder / "figures").exists()
    assert folder.stat().st_ino == inode
    assert list(folder.parent.iterdir()) == [folder]


def test_a_stale_file_stays_if_it_was_edited(folder):
    (folder / "figures/gone.svg").write_bytes(b"retouched")
    write_outputs(folder, NEW)
    assert held(folder) == NEW | {"figures/gone.svg": b"retouched"}


@pytest.mark.parametrize("name", ["models/full.json", "models"])
def test_a_file_of_the_users_is_never_overwritten(folder, name):
    (folder / name).parent.mkdir(exist_ok=True)
    (folder / name).write_bytes(b"mine")
    with pytest.raises(InputError, match=r"no record of writing: models/full\.json"):
        write_outputs(folder, NEW)
    assert held(folder) == OLD | {name: b"mine"}


def test_another_programs_manifest_is_left_alone(tmp_path):
    (tmp_path / "manifest.json").write_text('{"name": "a web app"}')
    with pytest.raises(InputError, match=r"manifest\.json"):
        write_outputs(tmp_path, NEW)
    assert not held(tmp_path)


def test_a_manifest_cannot_claim_files_outside_its_folder(folder):
    (folder.parent / "beside.svg").write_bytes(OLD["figures/gone.svg"])
    manifest = folder / "manifest.json"
    manifest.write_text(manifest.read_text().replace("figures/gone.svg", "../beside.svg"))
    with pytest.raises(InputError):
        write_outputs(folder, NEW)
    assert (folder.parent / "beside.svg").exists()


def test_a_plan_and_a_report_share_a_folder(folder):
    write_outputs(folder, {"plan.md": b"1", "plan-figures/a.svg": b"2"}, kind="plan")
    write_outputs(folder, NEW)
    write_outputs(folder, {"plan.md": b"3"}, kind="plan")
    assert held(folder) == NEW | {"plan.md": b"3"}


def test_a_full_disk_leaves_the_last_report(folder, monkeypatch):
    synced = []

    def fill_up(descriptor):
        synced.append(descriptor)
        if len(synced) == 2:
            raise OSError(28, "No space left on device")

    monkeypatch.setattr(os, "fsync", fill_up)
    with pytest.raises(InputError, match="No space left"):
        write_outputs(folder, NEW)
    assert held(folder) == OLD


def test_ctrl_c_waits_until_the_files_are_in_place(folder, monkeypatch):
    monkeypatch.setattr(os, "fsync", lambda _: signal.raise_signal(signal.SIGINT))
    with pytest.raises(KeyboardInterrupt):
        write_outputs(folder, NEW)
    assert held(folder) == NEW


def test_writers_take_turns(folder):
    versions = [{f"{name}.txt": bytes([n]) for name in [*"abcdef", n]} for n in range(6)]
    with ThreadPoolExecutor(6) as pool:
        list(pool.map(lambda files: write_outputs(folder, files), versions))
    assert held(folder) in versions


def test_a_newer_manifest_is_refused(folder):
    (folder / "manifest.json").write_text(json.dumps({"format": 99}))
    with pytest.raises(InputError, match="newer Prespec"):
        write_outputs(folder, NEW)


KILLS = """
import itertools, os, signal, sys
from pathlib import Path
from pipeline.provenance.outputs import write_outputs

for moment in itertools.count():
    folder = Path(str(moment), "out")
    write_outputs(folder, {old})
    (folder / "notes.txt").write_bytes(b"mine")
    if not (child := os.fork()):
        events = itertools.count()
        changes = ("open", "os.rename", "os.remove", "os.mkdir", "os.rmdir", "os.link")
        sys.addaudithook(lambda e, _: e in changes and next(events) == moment and os.kill(os.getpid(), signal.SIGKILL))
        write_outputs(folder, {new})
        os._exit(0)
    if not os.WIFSIGNALED(os.waitpid(child, 0)[1]):
        break
"""


@pytest.mark.skipif(sys.platform != "linux", reason="It forks, and needs folders to swap.")
def test_a_kill_at_any_moment_leaves_one_whole_report(tmp_path):
    subprocess.run([sys.executable, "-c", KILLS.format(old=OLD, new=NEW)], cwd=tmp_path, check=True)
    folders, mine = list(tmp_path.glob("*/out")), {"notes.txt": b"mine"}
    left = [held(folder) for folder in folders]
    assert left.count(OLD | mine) > 10
    assert left.count(OLD | mine) + left.count(NEW | mine) == len(left)
    for folder in folders:
        write_outputs(folder, NEW)
        assert held(folder) == NEW | mine
        assert list(folder.parent.iterdir()) == [folder]
