"""How a study of an effect estimates it."""

from typing import NamedTuple

from pipeline.report.methods.inference import exposure_fit
from pipeline.report.methods.known import Known
from pipeline.report.methods.terms import model_terms
from pipeline.report.precision import exact
from pipeline.spec.model_kinds import model_kind


class ExposureGroup(NamedTuple):
    exposures: list[str]
    modifiers: list[str]
    """Those that interact with each of them in the primary model, as in "in each category of Sex"."""


class EffectMethods(NamedTuple):
    exposures: list[str]
    groups: list[ExposureGroup]
    most_modifiers: int
    adjusted: bool
    separate_fit: bool
    standardised: bool
    standardised_intervals: bool
    dose_response: list[str]
    """As in "Dose against 10 mg"."""
    risk_curves: bool
    overlap: bool
    e_values: bool


def effect_methods(known: Known) -> EffectMethods | None:
    spec, exposures = known.spec, known.with_role("exposure")
    if spec.purpose != "effect":
        return None
    used = {predictor for name in spec.candidates(known.lead) for predictor in model_terms(known, name).may_use}
    pairs = planned_modifiers(known)
    curves = [name for name in exposures if not known.declared[name].categorical]
    standardised = intervals = not known.person
    risk_curves, overlap, e_values = known.wording.censored, True, True
    if exposure := known.results and known.results.exposure:
        pairs = [(row.adjusted.predictor, row.modifier) for row in exposure.effects if row.modifier]
        curves, risk_curves, overlap = (
            list(exposure.dose_response or ()),
            bool(exposure.risk_curves),
            bool(exposure.overlap),
        )
        standardised = bool(exposure.standardised and exposure.standardised.marginal)
        intervals = bool(exposure.standardised and exposure.standardised.has_intervals)
        e_values = bool(exposure.e_values and (exposure.e_values.adjusted or exposure.e_values.marginal))
    groups: dict[tuple[str, ...], list[str]] = {}
    for name in exposures:
        modifiers = tuple(dict.fromkeys(other for modified, other in pairs if modified == name))
        groups.setdefault(modifiers, []).append(known.name(name))
    observational = not spec.report.randomised
    return EffectMethods(
        exposures=list(map(known.name, exposures)),
        groups=[
            ExposureGroup(names, [_at_each_value(known, name) for name in modifiers])
            for modifiers, names in groups.items()
        ],
        most_modifiers=max(map(len, groups), default=0),
        adjusted=len(used) > 1 or any(map(known.is_glob, used)) or bool(spec.response.strata or spec.reduction),
        separate_fit=not model_kind(spec.models, known.lead).classical and exposure_fit(known, known.lead) != "none",
        standardised=standardised,
        standardised_intervals=intervals,
        dose_response=[f"{known.name(name)} against {_reference(known, name)}" for name in curves],
        risk_curves=risk_curves,
        overlap=overlap and observational,
        e_values=e_values and observational,
    )


def planned_modifiers(known: Known) -> list[tuple[str, str]]:
    """Each exposure with each predictor that it interacts with in the primary model."""
    exposures = known.with_role("exposure")
    terms = [term for name in known.spec.candidates(known.lead) for term in model_terms(known, name).terms]
    return [(name, other) for term in terms for name in term if name in exposures for other in term if other != name]


def _reference(known: Known, exposure: str) -> str:
    form = known.declared[exposure]
    return "its median" if form.reference is None else f"{exact(form.reference)} {form.unit or ''}".strip()


def _at_each_value(known: Known, modifier: str) -> str:
    form = known.reduced.get(modifier)
    where = "in each category" if form and form.categorical else "at the quartiles (or the two values)"
    return f"{where} of {known.name(modifier)}"
