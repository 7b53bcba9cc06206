"""Write files so that no interruption, and no other writer, leaves them half changed."""

import ctypes
import os
import shutil
import signal
import sys
import tempfile
import threading
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from itertools import islice
from pathlib import Path

from pipeline.engine.formats import digest
from pipeline.errors import InputError

_MAX_ENTRIES = 2_000
_SWAP = 2
_AT_FDCWD = -100


@contextmanager
def replace_atomically(folder: Path) -> Iterator[Path]:
    """Yields where to change the folder, which is absolute. A copy of it holds its place until the block ends.

    The two are swapped in one system call, so even a process that is killed leaves the old contents or the new.
    Where no such swap can be had, the folder is changed where it stands.
    """
    aside = folder.with_name(f".{folder.name}.prespec-aside")
    shutil.rmtree(aside, ignore_errors=True)
    copied = _hard_linked_copy(folder, aside)
    if copied is None or not _swap(folder, aside):
        shutil.rmtree(aside, ignore_errors=True)
        yield folder
        return
    try:
        yield aside
    finally:
        if not _swap(folder, aside):
            raise OSError(0, f"it could not be moved back from {aside.name}")
        # What someone saved to the copy meanwhile was meant for the folder.
        for path, inode in _inodes(aside).items():
            if copied.get(path) != inode:
                os.renames(aside / path, folder / path)
        shutil.rmtree(aside, ignore_errors=True)


def _inodes(folder: Path) -> dict[Path, int]:
    paths = (path for path in folder.rglob("*") if path.is_symlink() or not path.is_dir())
    return {path.relative_to(folder): path.lstat().st_ino for path in paths}


def _hard_linked_copy(folder: Path, copy: Path) -> dict[Path, int] | None:
    if Path.cwd().is_relative_to(folder) or any(islice(folder.rglob("*"), _MAX_ENTRIES, None)):
        return None
    with suppress(OSError):
        shutil.copytree(folder, copy, symlinks=True, copy_function=os.link)
        return _inodes(copy)
    return None


def _swap(a: Path, b: Path) -> bool:
    first, second = os.fsencode(a), os.fsencode(b)
    if sys.platform == "darwin":
        return ctypes.CDLL(None).renamex_np(first, second, _SWAP) == 0
    rename = getattr(ctypes.CDLL(None), "renameat2", None) if sys.platform == "linux" else None
    return rename is not None and rename(_AT_FDCWD, first, _AT_FDCWD, second, _SWAP) == 0


@contextmanager
def exclusive(path: Path) -> Iterator[None]:
    """Wait for any other Prespec on this machine that is using the path. A system error becomes an input error."""
    try:
        with _mutex(path.resolve()):
            yield
    except OSError as error:
        cause = f"This cannot be read or written: {error.strerror}."
        raise InputError.at(str(path), cause, "Check the path, its permissions and the space on its disk.") from None


@contextmanager
def _mutex(path: Path) -> Iterator[None]:
    if sys.platform == "win32":
        from filelock import FileLock

        with FileLock(Path(tempfile.gettempdir()) / f"prespec-{digest(os.fsencode(path).lower())[:32]}.lock"):
            yield
    else:
        import fcntl

        # Locking the folder above leaves no file behind, however the process ends.
        with ExitStack() as stack:
            with suppress(OSError):
                descriptor = os.open(path.parent, os.O_RDONLY)
                stack.callback(os.close, descriptor)
                fcntl.flock(descriptor, fcntl.LOCK_EX)
            yield


def write_durably(path: Path, content: bytes) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    with path.open("wb") as file:
        file.write(content)
        file.flush()
        os.fsync(file.fileno())


@contextmanager
def uninterrupted() -> Iterator[None]:
    """Put off Ctrl-C and SIGTERM until the block is done."""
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
