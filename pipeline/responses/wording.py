"""What Methods says of a kind of response. It must hold without data, and has no tense."""

from collections.abc import Sequence
from typing import NamedTuple

from pipeline.phrases import series
from pipeline.spec.levels import level_labels
from pipeline.spec.response import ResponseSpec


class RileyWording(NamedTuple):
    """Of Riley's criteria for the size of a sample."""

    r2: str
    """The R² that they take."""
    source: str
    """A key of the report's references."""
    criteria: str
    """Those that are applied, which need not be all of the source's."""


class MethodsWording(NamedTuple):
    definition: str
    """What follows "the outcome was analysed as"."""
    limiting_size: str
    """What follows "m is"."""
    effects: str
    """As in "odds ratios"."""
    standardised: str
    """What standardisation averages, as in "risks"."""
    measures: tuple[str, ...]
    """Keys of `METRICS`, in its order."""
    measures_at_horizons: tuple[str, ...] = ()
    riley: RileyWording | None = None
    """None if there are no such criteria."""
    baseline: str = "intercept"
    """What is estimated again once the slopes are fixed."""
    censored: bool = False
    """Whether it is a time that may be censored."""
    rate_model: str | None = None
    """As in "hazard model", where imputation draws even a linear predictor by the likelihood."""


def _quoted(codes: Sequence[str], conjunction: str) -> str:
    *others, last = (code if code.isdigit() else f"“{code}”" for code in codes)
    return f"{', '.join(others)} {conjunction} {last}" if others else last


def status_coding(spec: ResponseSpec) -> str:
    """As in "the event coded as 1 and censoring as 0 or 2"."""
    event = f"the event coded as {_quoted(spec.event, 'or') if spec.event else '1 (or true)'}"
    named = {"competing events": spec.competing, "censoring": spec.censored}
    return series([event, *(f"{name} as {_quoted(codes, 'or')}" for name, codes in named.items() if codes)])


def categories(spec: ResponseSpec) -> str:
    return _quoted(level_labels(spec.levels), "and")
