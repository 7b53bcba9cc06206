"""Globs over names. `*` is any text and `?` any one character; like names, they ignore case and outer spaces."""

import re
from collections.abc import Iterable
from fnmatch import fnmatchcase

from pipeline.spec.base import name_key

_WILDCARD = re.compile(r"[*?]")


def has_wildcard(text: str) -> bool:
    return _WILDCARD.search(text) is not None


def matching(glob: str, names: Iterable[str]) -> list[str]:
    """Brackets stand for themselves, since column names often hold them.

    >>> matching("Dose [*]", ["dose [mg]", "dose m", "weight"])
    ['dose [mg]']
    """
    pattern = name_key(glob).replace("[", "[[]")
    return [name for name in names if fnmatchcase(name_key(name), pattern)]


def matches(glob: str, name: str) -> bool:
    return bool(matching(glob, [name]))


def may_overlap(first: str, second: str) -> bool:
    """Whether one name could match both globs, judged by how they begin and end.

    >>> may_overlap("gene_*", "*_score"), may_overlap("gene_*", "lab_*")
    (True, False)
    """
    a, b = (_WILDCARD.split(name_key(glob)) for glob in (first, second))
    return (a[0].startswith(b[0]) or b[0].startswith(a[0])) and (a[-1].endswith(b[-1]) or b[-1].endswith(a[-1]))
