"""The table of the kinds of response."""

from pipeline.models.families import FAMILIES
from pipeline.models.outcome import Outcome
from pipeline.responses.binary import Binary
from pipeline.responses.categorical import Categorical
from pipeline.responses.continuous import Continuous
from pipeline.responses.count import Count
from pipeline.responses.kind import ResponseKind
from pipeline.responses.ordinal import Ordinal
from pipeline.responses.survival import Survival
from pipeline.spec.response import ResponseSpec
from pipeline.spec.response_types import RESPONSE_TYPES

KINDS: dict[str, ResponseKind] = {
    "continuous": Continuous(),
    "binary": Binary(),
    "ordinal": Ordinal(),
    "categorical": Categorical(),
    "count": Count(),
    "survival": Survival(),
}
_BY_FAMILY = {
    family: KINDS[name] for name, rules in RESPONSE_TYPES.items() for family in (*rules.families, rules.firth) if family
}
if unmatched := (KINDS.keys() ^ RESPONSE_TYPES.keys()) | (FAMILIES.keys() ^ _BY_FAMILY.keys()):
    raise TypeError(f"The tables of types, kinds and families disagree on {', '.join(sorted(unmatched))}.")


def kind_for(response: ResponseSpec) -> ResponseKind:
    return KINDS[response.type]


def kind_of(outcome: Outcome) -> ResponseKind:
    return _BY_FAMILY[outcome.family]
