"""The frozen base model, and the value types that the spec's parts share."""

import re
import unicodedata
from collections.abc import Callable, Collection, Iterable
from functools import lru_cache, partial
from typing import Annotated, Any, NoReturn, TypeVar

from pydantic import AfterValidator, BaseModel, BeforeValidator, ConfigDict, StringConstraints
from pydantic_core import PydanticCustomError

T = TypeVar("T")


class Frozen(BaseModel):
    """An immutable value that goes to JSON and back."""

    model_config = ConfigDict(frozen=True, extra="forbid", defer_build=True, validate_by_name=True)


class Part(Frozen):
    """A block of the spec."""

    model_config = ConfigDict(allow_inf_nan=False, coerce_numbers_to_str=True, validate_by_name=False)

    def refuse_keys_outside(self, allowed: Collection[str], context: str) -> None:
        for name, field in type(self).model_fields.items():
            if name in self.model_fields_set and name not in allowed:
                key = field.alias or name
                refuse(f"{key!r} does not apply to {context}.", "Remove it.", key)


def refuse(cause: str, fix: str, *keys: str | int) -> NoReturn:
    """Fail validation. `keys` lead from the block being validated to the value at fault."""
    raise PydanticCustomError("refused", "{cause}", {"cause": cause, "fix": fix, "keys": keys})


def name_key(name: str) -> str:
    """What two column names must share to be the same name."""
    return unicodedata.normalize("NFC", " ".join(name.split()).casefold())


# An ordinal response can have a level for each row, and each is compared many times.
@lru_cache(maxsize=2**17)
def level_key(level: str) -> str:
    """What two levels must share to be the same level: 1.0 is 1, while 01 is a different level."""
    return name_key(cased_key(level))


def cased_key(level: str) -> str:
    """As `level_key`, where letter case tells levels apart, as it does BB, Bb and bb."""
    key = " ".join(unicodedata.normalize("NFKC", level).split())
    return key.partition(".")[0] if key.endswith("0") and re.fullmatch(r"-?\d+\.0+", key) else key


def _distinct(key: Callable[[str], str]) -> AfterValidator:
    def check(values: tuple[str, ...]) -> tuple[str, ...]:
        listed: set[str] = set()
        for index, value in enumerate(values):
            if key(value) in listed:
                refuse(f"{value!r} is listed twice.", "List it once.", index)
            listed.add(key(value))
        return values

    return AfterValidator(check)


def one_or_many(value: Any) -> Any:
    return value if isinstance(value, Iterable) and not isinstance(value, str | dict) else (value,)


def as_block(key: str, value: Any) -> Any:
    return value if isinstance(value, dict | BaseModel) else {key: value}


def short_for(key: str) -> Callable[[Any], Any]:
    """Let a bare value stand for a block that holds only `key`."""
    return partial(as_block, key)


def level_text(value: Any) -> Any:
    return str(value).lower() if isinstance(value, bool) else value


def _file_name(name: str) -> str:
    if not re.fullmatch(r"\w[\w .+-]{0,79}", name) or name.endswith("."):
        refuse(
            f"{name!r} cannot be a name here, since it also names files in the report's folder.",
            "Use up to 80 letters, digits, spaces, '_', '-', '+' and inner dots.",
        )
    return name


Text = Annotated[str, StringConstraints(strip_whitespace=True, min_length=1)]
Name = Annotated[Text, AfterValidator(_file_name)]
Level = Annotated[Text, BeforeValidator(level_text)]
Texts = Annotated[tuple[Text, ...], BeforeValidator(one_or_many)]
Names = Annotated[Texts, _distinct(name_key)]
Levels = Annotated[tuple[Level, ...], BeforeValidator(one_or_many), _distinct(cased_key)]


def count_or_text(value: Any) -> Any:
    """Where a key takes a count or a name, whatever looks like a number is a count."""
    if isinstance(value, bool):
        refuse(f"{value} is neither a count nor a name.", "Give a whole number; 0 turns it off.")
    if isinstance(value, str) and re.fullmatch(r"\s*[-+]?[\d.,_]+(e\d+)?\s*", value):
        if not re.fullmatch(r"\s*\d{1,18}\s*", value):
            refuse(f"{value!r} is not a count.", "Give a whole number that is not negative.")
        return int(value)
    return value


CountOrText = Annotated[int | Text, BeforeValidator(count_or_text)]
