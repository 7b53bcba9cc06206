"""The report's figures. Importing this package imports Matplotlib, whatever backend the environment names."""

import os
import sys
from contextlib import suppress


def _import_matplotlib() -> None:
    """Matplotlib refuses to load if MPLBACKEND names a backend that is not installed here.

    Jupyter sets it for every command that a notebook runs. Our figures use no backend, and the caller keeps theirs.
    """
    if "matplotlib" in sys.modules or not (backend := os.environ.get("MPLBACKEND")):
        return
    del os.environ["MPLBACKEND"]
    try:
        import matplotlib
    finally:
        os.environ["MPLBACKEND"] = backend
    with suppress(ValueError):
        matplotlib.rcParams["backend"] = backend


_import_matplotlib()
