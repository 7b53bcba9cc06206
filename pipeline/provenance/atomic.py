"""Keep a folder whole, to anyone who looks, while its files are being replaced."""

import ctypes
import os
import shutil
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from itertools import islice
from pathlib import Path

_MOST_ENTRIES = 2_000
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
    copied = _copy_in_links(folder, aside)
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
        for path, inode in _files(aside).items():
            if copied.get(path) != inode:
                os.renames(aside / path, folder / path)
        shutil.rmtree(aside, ignore_errors=True)


def _files(folder: Path) -> dict[Path, int]:
    found = (path for path in folder.rglob("*") if path.is_symlink() or not path.is_dir())
    return {path.relative_to(folder): path.lstat().st_ino for path in found}


def _copy_in_links(folder: Path, copy: Path) -> dict[Path, int] | None:
    if Path.cwd().is_relative_to(folder) or any(islice(folder.rglob("*"), _MOST_ENTRIES, None)):
        return None
    with suppress(OSError):
        shutil.copytree(folder, copy, symlinks=True, copy_function=os.link)
        return _files(copy)
    return None


def _swap(a: Path, b: Path) -> bool:
    first, second = os.fsencode(a), os.fsencode(b)
    if sys.platform == "darwin":
        return ctypes.CDLL(None).renamex_np(first, second, _SWAP) == 0
    rename = getattr(ctypes.CDLL(None), "renameat2", None) if sys.platform == "linux" else None
    return rename is not None and rename(_AT_FDCWD, first, _AT_FDCWD, second, _SWAP) == 0
