"""The code and libraries that a run is made with."""

import platform
from functools import cache
from importlib.metadata import version
from importlib.resources import files
from pathlib import Path

from pipeline.engine.codec import fingerprint

_PACKAGES = ("prespec", "numpy", "scipy", "pandas", "statsmodels", "scikit-learn", "matplotlib", "jinja2")


@cache
def versions() -> dict[str, str]:
    return {"python": platform.python_version(), **{name: version(name) for name in _PACKAGES}}


@cache
def code_version() -> str:
    """Changes with any line of Prespec's code, released or not, and with the libraries under it."""
    return fingerprint([folder_version(Path(__file__).parent.parent, "*.py"), versions(), platform.machine()])


def templates_version(own: Path | None) -> str:
    """Of Prespec's templates, and of the study's own."""
    built_in = Path(str(files("pipeline.templates")))
    return fingerprint(
        [folder_version(built_in, "*.j2"), folder_version(built_in, "*.css"), own and folder_version(own, "*.j2")]
    )


def folder_version(folder: Path, pattern: str) -> str:
    found = sorted(path for path in folder.rglob(pattern) if path.is_file())
    return fingerprint([folder.is_dir(), {path.relative_to(folder).as_posix(): path.read_bytes() for path in found}])
