"""A folder of steps' values, each under its key. Losing any of it costs only time."""

import hashlib
import json
import os
import re
import secrets
import time
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any, TypeVar

from pipeline.engine.codec import decode, encode
from pipeline.engine.formats import refuse_newer
from pipeline.errors import InputError

T = TypeVar("T")
CACHE_VERSION = 1
FOLDER = ".prespec-cache"
DEFAULT_MEGABYTES = 500
_ABANDONED_SECONDS = 60
_ENTRY_OR_DRAFT = re.compile(r"[0-9a-f]{64}\.entry(\.[0-9a-f]{16})?")


class MissingEntryError(Exception):
    """The cache has nothing under a key."""


class DamagedEntryError(MissingEntryError):
    """What the cache has under a key is not what was put there."""


class Cache:
    def __init__(self, home: Path) -> None:
        self.folder = home / FOLDER
        self._limit = _limit()
        self._written = False
        with suppress(OSError, ValueError):
            marker = json.loads((self.folder / "format.json").read_bytes())
            fix = "Upgrade Prespec, delete the folder, or pass --no-cache."
            refuse_newer(marker, CACHE_VERSION, str(self.folder), fix)

    def load(self, key: str) -> Any:
        path = self.folder / f"{key}.entry"
        try:
            content = path.read_bytes()
        except OSError:
            raise MissingEntryError from None
        checksum, body = content[:32], content[32:]
        if checksum != _checksum(key, body):
            raise DamagedEntryError
        try:
            value = decode(body)
        except (ValueError, TypeError, LookupError, AttributeError, ImportError, RecursionError):
            raise DamagedEntryError from None
        with suppress(OSError):
            os.utime(path)
        return value

    def save(self, key: str, value: Any) -> None:
        body = encode(value)
        if len(body) > self._limit:
            return
        # A full disk or a read-only folder must not cost the user a finished step.
        with suppress(OSError):
            if not self._written:
                self.folder.mkdir(exist_ok=True)
                (self.folder / ".gitignore").write_bytes(b"*\n")
                (self.folder / "format.json").write_text(json.dumps({"format": CACHE_VERSION}), "utf-8")
                self._written = True
            draft = self.folder / f"{key}.entry.{secrets.token_hex(8)}"
            try:
                draft.write_bytes(_checksum(key, body) + body)
                draft.replace(self.folder / f"{key}.entry")
            finally:
                draft.unlink(missing_ok=True)

    def fetch(self, key: str, make: Callable[[], T], is_current: Callable[[], bool] = lambda: True) -> T:
        """The cached value, or else `make()`, which is stored unless its inputs changed meanwhile."""
        with suppress(MissingEntryError):
            return self.load(key)
        value = make()
        if is_current():
            self.save(key, value)
        return value

    def prune(self) -> None:
        """Drop the drafts of killed runs, and the least recently used entries until the rest are within the limit."""
        entries = []
        for path in self.folder.glob("*") if self._written else ():
            with suppress(OSError):
                if match := _ENTRY_OR_DRAFT.fullmatch(path.name):
                    status = path.stat()
                    entries.append((status.st_mtime_ns, status.st_size, path))
                    if match[1] and time.time() - status.st_mtime > _ABANDONED_SECONDS:
                        path.unlink()
        total = 0
        for _, size, path in sorted(entries, reverse=True):
            total += size
            if total > self._limit:
                with suppress(OSError):
                    path.unlink()


def _checksum(key: str, body: bytes) -> bytes:
    total = hashlib.sha256(key.encode())
    total.update(body)
    return total.digest()


def _limit() -> float:
    written = os.environ.get("PRESPEC_CACHE_MB", str(DEFAULT_MEGABYTES))
    if not re.fullmatch(r"\d+(\.\d+)?", written):
        raise InputError.at("PRESPEC_CACHE_MB", f"{written!r} is not a size.", "Give a number of megabytes.")
    return float(written) * 1e6
