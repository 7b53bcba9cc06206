"""The table of the kinds of response."""

from pipeline.models.outcome import Outcome
from pipeline.responses.binary import Binary
from pipeline.responses.categorical import Categorical
from pipeline.responses.continuous import Continuous
from pipeline.responses.count import Count
from pipeline.responses.kind import ResponseKind
from pipeline.responses.ordinal import Ordinal
from pipeline.responses.survival import Survival
from pipeline.spec.response import ResponseSpec

KINDS: dict[str, ResponseKind] = {
    "continuous": Continuous(),
    "binary": Binary(),
    "ordinal": Ordinal(),
    "categorical": Categorical(),
    "count": Count(),
    "survival": Survival(),
}
_BY_FAMILY = {family: kind for kind in KINDS.values() for family in kind.families}


def kind_for(response: ResponseSpec) -> ResponseKind:
    return KINDS[response.type]


def kind_of(outcome: Outcome) -> ResponseKind:
    return _BY_FAMILY[outcome.family]
