"""The code and libraries that a run is made with."""

import platform
from contextlib import suppress
from functools import cache
from importlib.metadata import PackageNotFoundError, version
from importlib.resources import files
from pathlib import Path

from pipeline.engine.codec import fingerprint

_PACKAGES = (
    "prespec", "numpy", "scipy", "pandas", "statsmodels", "scikit-learn",
    "charset-normalizer", "clevercsv", "openpyxl", "pyarrow", "pyreadstat", "matplotlib", "jinja2",
)  # fmt: skip


@cache
def versions() -> dict[str, str]:
    """Of all that is installed and that a result could depend on."""
    installed = {"python": platform.python_version()}
    for name in _PACKAGES:
        with suppress(PackageNotFoundError):
            installed[name] = version(name)
    return installed


@cache
def code_version() -> str:
    """Changes with any line of Prespec's code, released or not, and with the libraries under it."""
    return fingerprint([_folder_version(Path(__file__).parent.parent, "*.py"), versions(), platform.machine()])


def templates_version(overrides: Path | None) -> str:
    """Of the built-in templates, and of the user's."""
    built_in = Path(str(files("pipeline.templates")))
    return fingerprint(
        [
            _folder_version(built_in, "*.j2"),
            _folder_version(built_in, "*.css"),
            overrides and _folder_version(overrides, "*.j2"),
        ]
    )


def _folder_version(folder: Path, pattern: str) -> str:
    paths = sorted(path for path in folder.rglob(pattern) if path.is_file())
    return fingerprint([folder.is_dir(), {path.relative_to(folder).as_posix(): path.read_bytes() for path in paths}])
