"""`scipy.special`, loaded when a function is first asked for.

Importing it takes half as long as pandas does, and `check`, which imports every step, needs none of it.
"""

from typing import Any


def __getattr__(name: str) -> Any:
    if name.startswith("_"):
        raise AttributeError(name)
    from scipy import special

    return getattr(special, name)
