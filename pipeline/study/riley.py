"""Riley's minimum sample size for a prediction model: advice that stands beside the budget."""

import math
from bisect import bisect_left
from dataclasses import dataclass

from pipeline.errors import InputError
from pipeline.models.outcome import Outcome

_SHRINKAGE = 0.9
_OPTIMISM = 0.05
_DEFAULT_SHARE = 0.15
_RISK_MARGIN = 0.05
# The residual degrees of freedom that put σ within 10% of its estimate, with 95% confidence.
_DF_FOR_SIGMA = 234
_MOST_ROWS = 2**62


@dataclass(frozen=True)
class Riley:
    n: int
    expected_r2: float
    assumed: bool
    """Whether the R² is the default share of its maximum, for want of `expected_r2`."""
    max_r2: float
    criteria: dict[str, int]
    """The rows that each criterion asks for."""


def minimum_size(margin: Outcome, parameters: int, expected_r2: float | None) -> Riley | None:
    most = _largest_r2(margin)
    if expected_r2 is not None:
        _require_possible(expected_r2, most)
    if most is None or not parameters:
        return None
    r2 = expected_r2 or _DEFAULT_SHARE * most
    if margin.family == "gaussian":
        sizes = {
            "shrinkage": _rows_for_copas_shrinkage(parameters, r2),
            "optimism": 1 + parameters * (1 - r2) / _OPTIMISM,
            "sigma": _DF_FOR_SIGMA + parameters,
        }
    else:
        factors = {"shrinkage": _SHRINKAGE, "optimism": r2 / (r2 + _OPTIMISM * most)}
        sizes = {name: parameters / ((s - 1) * math.log1p(-r2 / s)) for name, s in factors.items()}
    if margin.family == "binomial":
        sizes["overall_risk"] = (1.96 / _RISK_MARGIN) ** 2 * float(margin.y.var())
    criteria = {name: math.ceil(size - 1e-9) for name, size in sizes.items()}
    return Riley(max(criteria.values()), r2, expected_r2 is None, most, criteria)


def _largest_r2(margin: Outcome) -> float | None:
    """Cox and Snell's R² of a perfect model, for the responses that the criteria cover."""
    share = float(margin.y.mean())
    match margin.family:
        case "gaussian":
            return 1.0
        case "binomial":
            return 1 - (share**share * (1 - share) ** (1 - share)) ** 2
        case "cox":
            return -math.expm1(2 * share * (math.log(share) - 1))
    return None


def _require_possible(r2: float, most: float | None) -> None:
    place = ("budget", "expected_r2")
    if most is None:
        cause = "Riley's minimum n is given for continuous, binary and survival responses only."
        raise InputError.at(place, cause, "Remove `expected_r2`.")
    if r2 >= most:
        cause = f"An R² of {r2:g} is impossible: with this share of events, Cox and Snell's R² is under {most:.3f}."
        raise InputError.at(place, cause, f"If yours is Nagelkerke's R², multiply it by {most:.3f}.")
    if r2 < 1e-6:
        raise InputError.at(place, f"An R² of {r2:g} leaves nothing to predict.", "Give the R² that you expect.")


def _rows_for_copas_shrinkage(parameters: int, adjusted_r2: float) -> int:
    def enough(rows: int) -> bool:
        unexplained = (1 - adjusted_r2) * (rows - parameters - 1) / (rows - 1)
        return 1 + (parameters - 2) / (rows * math.log(unexplained)) >= _SHRINKAGE

    return bisect_left(range(_MOST_ROWS), True, lo=parameters + 2, key=enough)
