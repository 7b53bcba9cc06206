"""What the files that Prespec reads back have in common: a format's version, and hashes."""

import hashlib
from typing import Any

from pipeline.errors import InputError

RESULTS_VERSION = 2


def digest(content: bytes) -> str:
    """The SHA-256 of a text file, whichever line endings it was checked out with."""
    return hashlib.sha256(with_newlines(content)).hexdigest()


def with_newlines(content: bytes) -> bytes:
    return content.replace(b"\r\n", b"\n")


def refuse_newer(content: Any, known: int, place: str, fix: str = "Upgrade Prespec.") -> None:
    written = content.get("format") if isinstance(content, dict) else None
    if isinstance(written, int) and written > known:
        raise InputError.at(
            place, f"A newer Prespec wrote this in format {written}; this one reads format {known}.", fix
        )
