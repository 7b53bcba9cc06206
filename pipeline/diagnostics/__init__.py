"""The checks of a model's assumptions, and which of them suit each family."""

from collections.abc import Callable

from pipeline.diagnostics import distribution, influence, proportionality, residuals
from pipeline.diagnostics.diagnosed_fit import DiagnosedFit
from pipeline.diagnostics.results import AnyCheck

_Checks = dict[str, Callable[[DiagnosedFit], AnyCheck | None]]

_COUNTS: _Checks = {
    "residuals": residuals.against_fitted,
    "normality": residuals.normality,
    "overdispersion": distribution.overdispersion,
    "simulated": distribution.against_simulated,
    "influence": influence.cooks_distance,
}
CHECKS: dict[str, _Checks] = {
    "gaussian": {
        "residuals": residuals.against_fitted,
        "scale_location": residuals.scale_location,
        "normality": residuals.normality,
        "simulated": distribution.against_simulated,
        "influence": influence.cooks_distance,
    },
    "binomial": {"binned_residuals": residuals.binned_residuals, "influence": influence.cooks_distance},
    "poisson": _COUNTS,
    "negative_binomial": _COUNTS,
    "ordinal": {
        "proportional_odds": proportionality.proportional_odds,
        "residuals": residuals.against_fitted,
        "normality": residuals.normality,
        "influence": influence.one_step_distance,
    },
    "multinomial": {"binned_residuals": residuals.binned_residuals, "influence": influence.one_step_distance},
    "cox": {
        "proportional_hazards": proportionality.proportional_hazards,
        "binned_residuals": residuals.binned_residuals,
        "influence": influence.one_step_distance,
    },
}


def run_checks(diagnosed: DiagnosedFit) -> dict[str, AnyCheck]:
    """Those that apply. A family that the table lacks gets none."""
    suited = CHECKS.get(diagnosed.family.outcome.family, {})
    return {name: found for name, check in suited.items() if (found := check(diagnosed))}
