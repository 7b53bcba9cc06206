"""Riley's minimum sample size for a prediction model: advice that stands beside the budget."""

import math
from dataclasses import dataclass

from pipeline.models.outcome import Outcome

_SHRINKAGE = 0.9
_OPTIMISM = 0.05
_DEFAULT_SHARE = 0.15


@dataclass(frozen=True)
class Riley:
    n: int
    expected_r2: float
    assumed: bool
    """Whether the R² is the default share of its maximum, for want of `expected_r2`."""


def minimum_size(margin: Outcome, parameters: int, expected_r2: float | None) -> Riley | None:
    if not parameters or margin.family != "binomial":
        return None
    risk = float(margin.y.mean())
    most = 1 - (risk**risk * (1 - risk) ** (1 - risk)) ** 2
    r2 = expected_r2 or _DEFAULT_SHARE * most
    shrinkage = max(_SHRINKAGE, r2 / (r2 + _OPTIMISM * most))
    for_slopes = parameters / ((shrinkage - 1) * math.log(1 - r2 / shrinkage))
    for_risk = (1.96 / 0.05) ** 2 * risk * (1 - risk)
    return Riley(math.ceil(max(for_slopes, for_risk)), r2, expected_r2 is None)
