"""The table of families."""

from pipeline.models.families.binomial import Binomial
from pipeline.models.families.gaussian import Gaussian
from pipeline.models.family import Family
from pipeline.models.outcome import Outcome

FAMILIES: dict[str, type[Family]] = {
    "gaussian": Gaussian,
    "binomial": Binomial,
}


def family_of(outcome: Outcome) -> Family:
    return FAMILIES[outcome.family](outcome)
