"""`levels`: a list of the data's codes, or a map from them to labels. Either iterates over the codes."""

from collections.abc import Mapping, Sequence
from typing import Annotated, Any

from pydantic import AfterValidator, Discriminator, Tag

from pipeline.spec.base import Level, Levels, cased_key, level_key, refuse

_LONGEST_CASED_LABEL = 3
"""Case tells short labels apart, as it does the genotypes BB, Bb and bb."""


def _unambiguous(labels: dict[str, str]) -> dict[str, str]:
    codes: dict[str, str] = {}
    spellings: dict[str, str] = {}
    for code, label in labels.items():
        if (first := codes.setdefault(cased_key(code), code)) != code:
            refuse(f"{first!r} and {code!r} are the same code.", "List it once.", code)
        key = cased_key(label) if len(label) <= _LONGEST_CASED_LABEL else level_key(label)
        if (first := spellings.setdefault(key, label)) != label:
            fix = "Spell them alike to merge their codes, or give them different names."
            refuse(f"The labels {first!r} and {label!r} are almost the same.", fix, code)
    if len(spellings) < 2:
        refuse("The codes need two different labels or more.", "Write `code: label` for every code.")
    return labels


def _list_or_map(value: Any) -> str:
    return "map" if isinstance(value, Mapping) else "list"


LevelsOrMap = Annotated[
    Annotated[Levels, Tag("list")] | Annotated[dict[Level, Level], AfterValidator(_unambiguous), Tag("map")],
    Discriminator(_list_or_map),
]
Coding = Sequence[str] | Mapping[str, str]


def level_map(levels: Coding) -> dict[str, str]:
    """From codes to labels; empty for a list."""
    return dict(levels) if isinstance(levels, Mapping) else {}


def level_labels(levels: Coding) -> tuple[str, ...]:
    """The levels as results name them, each once and in order."""
    return tuple(dict.fromkeys(level_map(levels).values() or levels))


def in_order(levels: Coding, labels: Sequence[str]) -> Coding:
    """With only these labels, in this order."""
    if not isinstance(levels, Mapping):
        return tuple(labels)
    return {code: label for wanted in labels for code, label in levels.items() if label == wanted}


def codes_by_label(levels: Coding) -> dict[str, list[str]]:
    """Empty for a list."""
    codes: dict[str, list[str]] = {}
    for code, label in level_map(levels).items():
        codes.setdefault(label, []).append(code)
    return codes
