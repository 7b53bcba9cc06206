"""Prespecified regression studies.

The names here load when first used, so that the command line does not pay for pandas before it needs it.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from pipeline.errors import EstimationError, InputError, PlanRefusedError, PrespecError

if TYPE_CHECKING:
    from pipeline.api.predict import Model, load_model
    from pipeline.api.report import Report, check, run

__all__ = [
    "EstimationError",
    "InputError",
    "Model",
    "PlanRefusedError",
    "PrespecError",
    "Report",
    "check",
    "load_model",
    "run",
]


def __getattr__(name: str) -> Any:
    if name not in __all__:
        raise AttributeError(f"module 'pipeline' has no attribute {name!r}")
    return getattr(import_module(f"pipeline.api.{'predict' if name in ('Model', 'load_model') else 'report'}"), name)
