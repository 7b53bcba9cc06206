"""Columns that identify people. They predict nothing, and their levels must not reach a report or a model file."""

import re
from collections import Counter
from collections.abc import Mapping, Sequence

import numpy as np
from numpy.typing import NDArray

from pipeline.records import MIN_ROWS
from pipeline.spec.base import name_key

_FEWEST_ROWS = 20
_MANY_LEVELS = 20
_MANY_NUMBERS = 12
_PERSON = "patient|subject|participant|person|respondent"
_UNIT = f"{_PERSON}|pat|record|row|study|case"
_IDENTIFIER_NAME = re.compile(
    rf"(.*[\W_])?(id|identifier|mrn|ssn|rownames|surname|e-?mail)|({_UNIT}|p)[\W_]?(id|no|number)"
    rf"|(({_UNIT}|first|last|full|family|given)[\W_]?)?name|{_PERSON}|unnamed: 0"
)
_WORD = r"[^\W\d_](?:[^\W\d_]|['’.-])*"
_FULL_NAME = re.compile(rf"{_WORD},?( {_WORD}){{1,3}}")
_SERIAL = re.compile(r"(\D*)\d{1,5}")


def is_named_as_identifier(name: str) -> bool:
    return bool(_IDENTIFIER_NAME.fullmatch(name_key(name)))


def levels_identify(name: str, sizes: Mapping[str, int]) -> bool:
    """Whether a column whose levels have these many rows is an identifier or free text."""
    rows = np.array([*sizes.values()])
    rows = rows[rows > 0]
    if rows.sum() >= _FEWEST_ROWS and 2 * len(rows) > rows.sum():
        return True
    if len(rows) <= _MANY_LEVELS:
        return False
    # A few people's repeated rows fill as many levels as a real factor's do, and only the words tell them apart.
    return bool(np.median(rows) < MIN_ROWS) or is_named_as_identifier(name) or _name_people([*sizes])


def _name_people(levels: Sequence[str]) -> bool:
    """Nearly all are e-mail addresses, or capitalised words with none in common, as hospitals and counties have."""
    names = [level for level in levels if _FULL_NAME.fullmatch(level) and level.split()[-1][0].isupper()]
    words = Counter(word for name in names for word in set(name.split()))
    if 3 * max(words.values(), default=0) > len(levels):
        return False
    return len(names) + sum("@" in level for level in levels) > 0.9 * len(levels)


def numbers_identify(name: str, values: NDArray[np.float64]) -> bool:
    """Whether a column of numbers is an identifier, by its name and its many whole values."""
    if not is_named_as_identifier(name):
        return False
    distinct = np.unique(values[~np.isnan(values)])
    return len(distinct) > _MANY_NUMBERS and not (distinct % 1).any()


def numbers_the_rows(values: NDArray[np.float64]) -> bool:
    """As a row number does, and as a year or a rank may."""
    if len(values) < _FEWEST_ROWS or values[0] % 1 or (values % 1).any() or np.ptp(values) > 1.5 * len(values):
        return False
    return len(np.unique(values)) > 0.95 * len(values)


def are_serial_numbers(levels: Sequence[str]) -> bool:
    """Such as 1, 2, 3 or set01, set02, which say nothing of anyone."""
    prefixes = {match and match[1] for match in map(_SERIAL.fullmatch, levels)}
    return len(prefixes) == 1 and None not in prefixes
