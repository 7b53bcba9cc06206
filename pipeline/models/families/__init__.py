"""The table of families."""

from dataclasses import replace

from pipeline.models.families.binomial import Binomial
from pipeline.models.families.cox import Cox
from pipeline.models.families.firth import Firth
from pipeline.models.families.gaussian import Gaussian
from pipeline.models.families.multinomial import Multinomial
from pipeline.models.families.negative_binomial import NegativeBinomial
from pipeline.models.families.ordinal import Ordinal
from pipeline.models.families.poisson import Poisson
from pipeline.models.family import Family
from pipeline.models.outcome import Outcome

FAMILIES: dict[str, type[Family]] = {
    "gaussian": Gaussian,
    "binomial": Binomial,
    "cox": Cox,
    "multinomial": Multinomial,
    "negative_binomial": NegativeBinomial,
    "ordinal": Ordinal,
    "poisson": Poisson,
    "firth": Firth,
}
_WITH_FIRTHS_PENALTY = {"binomial": "firth"}


def family_of(outcome: Outcome, *, firth: bool = False) -> Family:
    if firth:
        outcome = replace(outcome, family=_WITH_FIRTHS_PENALTY[outcome.family])
    return FAMILIES[outcome.family](outcome)
