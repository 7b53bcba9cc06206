"""Put a run's files in their folder, all at once, touching nothing that Prespec did not write."""

import json
import os
import shutil
import signal
import tempfile
import threading
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from pathlib import Path, PurePosixPath
from typing import Any, Literal

from pipeline.engine.formats import digest, refuse_newer, with_newlines
from pipeline.engine.serialise import json_bytes
from pipeline.errors import InputError, listing
from pipeline.provenance.atomic import replace_atomically

MANIFEST_VERSION = 1
MANIFEST = "manifest.json"
_MANIFESTS = {"report": MANIFEST, "plan": "plan-manifest.json"}


def hashes(files: Mapping[str, bytes]) -> dict[str, str]:
    return {name: digest(files[name]) for name in sorted(files)}


def parse_manifest(content: bytes | None, place: str) -> dict[str, Any] | None:
    """None if this is no manifest of Prespec's."""
    try:
        manifest = json.loads(content or b"")
    except (ValueError, RecursionError):
        return None
    refuse_newer(manifest, MANIFEST_VERSION, place)
    outputs = manifest.get("outputs") if isinstance(manifest, dict) and "format" in manifest else None
    return manifest if isinstance(outputs, dict) and all(map(_stays_inside, outputs)) else None


def _stays_inside(name: str) -> bool:
    path = PurePosixPath(name)
    return bool(path.parts) and not path.is_absolute() and ".." not in path.parts and not set(name) & set("\\:\0")


def read_file(path: Path) -> bytes | None:
    """With the line endings that Prespec writes, or None if there is no such file."""
    return with_newlines(path.read_bytes()) if path.is_file() else None


@contextmanager
def exclusive(path: Path) -> Iterator[None]:
    """Wait for any other Prespec on this machine that is using the path, and make errors of the system's."""
    from filelock import FileLock

    try:
        name = digest(os.fsencode(os.path.normcase(path.resolve()) + os.path.expanduser("~")))[:32]  # noqa: PTH111
        with FileLock(Path(tempfile.gettempdir()) / f"prespec-{name}.lock"):
            yield
    except OSError as error:
        cause = f"This cannot be read or written: {error.strerror}."
        raise InputError.at(str(path), cause, "Check the path, its permissions and the space on its disk.") from None


def write_outputs(folder: Path, files: Mapping[str, bytes], *, kind: Literal["report", "plan"] = "report") -> None:
    """A report and a plan can share a folder. Each has a manifest that says which files are its own."""
    listed = _MANIFESTS[kind]
    others = {name: content for name, content in files.items() if name != listed}
    files = others | {listed: files.get(listed) or json_bytes({"format": MANIFEST_VERSION, "outputs": hashes(others)})}
    with exclusive(folder):
        folder.mkdir(parents=True, exist_ok=True)
        drafts = f".prespec-{kind}-drafts"
        last = parse_manifest(read_file(folder / listed), str(folder / listed))
        recorded = last["outputs"] if last else {}
        # A run that was killed while it replaced files has left their names.
        unfinished = parse_manifest(read_file(folder / drafts / listed), str(folder / drafts))
        ours = {*recorded, *([listed] if last else ()), *(unfinished["outputs"] if unfinished else ())}
        changed = {name: content for name, content in files.items() if not _holds(folder / name, content)}
        _refuse_to_overwrite(folder, [name for name in changed if _in_the_way(folder, name, name in ours)])
        stale = [
            name
            for name, mark in recorded.items()
            if name not in files and (content := read_file(folder / name)) is not None and digest(content) == mark
        ]
        with _uninterrupted(), replace_atomically(folder.resolve()) as place:
            _replace(place, place / drafts, changed, stale)


def _holds(path: Path, content: bytes) -> bool:
    return path.is_file() and path.read_bytes() == content


def _in_the_way(folder: Path, name: str, ours: bool) -> bool:
    path = folder / name
    blocked = any((folder / parent).is_file() for parent in PurePosixPath(name).parents)
    return blocked or path.is_dir() or (os.path.lexists(path) and not ours)


def _refuse_to_overwrite(folder: Path, names: list[str]) -> None:
    if names:
        raise InputError.at(
            str(folder),
            f"Writing here would replace what Prespec has no record of writing: {listing(names)}.",
            "Move or delete that, or choose another folder with --out.",
        )


def _replace(folder: Path, drafts: Path, files: Mapping[str, bytes], stale: list[str]) -> None:
    """Nothing is replaced until every file is safely on the disk. The manifest goes last."""
    shutil.rmtree(drafts, ignore_errors=True)
    try:
        for name, content in files.items():
            write_durably(drafts / name, content)
            (folder / name).parent.mkdir(parents=True, exist_ok=True)
    except OSError:
        shutil.rmtree(drafts, ignore_errors=True)
        raise
    # Stale files go first: where case is ignored, one may have the name of a new file.
    for name in stale:
        (folder / name).unlink()
    for name in files:
        (drafts / name).replace(folder / name)
    for parent in sorted({(folder / name).parent for name in stale} - {folder}, reverse=True):
        with suppress(OSError):
            parent.rmdir()
    shutil.rmtree(drafts, ignore_errors=True)


def write_durably(path: Path, content: bytes) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    with path.open("wb") as file:
        file.write(content)
        file.flush()
        os.fsync(file.fileno())


@contextmanager
def _uninterrupted() -> Iterator[None]:
    """Put off Ctrl-C and a request to end until the block is done."""
    numbers = (signal.SIGINT, signal.SIGTERM) if threading.current_thread() is threading.main_thread() else ()
    arrived: list[int] = []
    handlers = {number: signal.signal(number, lambda caught, _frame: arrived.append(caught)) for number in numbers}
    try:
        yield
    finally:
        for number, handler in handlers.items():
            signal.signal(number, handler)
        for caught in arrived:
            signal.raise_signal(caught)
