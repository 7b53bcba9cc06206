"""What each sensitivity analysis changes, in words that have no tense."""

from collections.abc import Iterator
from typing import NamedTuple

from pipeline.report.methods.known import Known
from pipeline.report.methods.models import family_methods, form_phrase
from pipeline.report.methods.population import times
from pipeline.report.methods.terms import model_terms, written_terms
from pipeline.report.numbers import series
from pipeline.responses import kind_for
from pipeline.spec.data import NO_PERSON
from pipeline.spec.globs import matches
from pipeline.spec.missing import MissingSpec
from pipeline.spec.response_types import MIXED
from pipeline.spec.sensitivity import SensitivitySpec, given_keys
from pipeline.spec.survival_families import DEFAULT_FAMILY
from pipeline.steps.reduction.chain import step_names

_SET = {
    "path": "the data in {}",
    "sheet": "the data in the sheet {}",
    "cluster": "clustering by {}",
    "weights": "weighting by {}",
    "sampling_strata": "sampling strata defined by {}",
    "person": "people identified by {}",
    "ignore": "omission of {}",
    "na": "{} read as missing",
}
_UNSET = {
    "data.where": "no eligibility criteria",
    "data.cluster": "no allowance for clustering",
    "data.weights": "no weights",
    "data.sampling_strata": "no sampling strata",
    "reduction": "no data reduction",
    "random": "no random effects",
    "select": "no variable selection",
    "penalty": "no penalty",
    "shrink": "no shrinkage",
    "override": "each predictor in its declared form",
    "errors": "the default standard errors",
    "response.transform": "no transformation of the outcome",
    "response.strata": "no stratification",
    "response.entry": "no delayed entry",
    "response.person_time": "no offset",
    "response.competing": "no competing events",
}


class Change(NamedTuple):
    words: str
    expressions: tuple[str, ...] = ()
    """They follow the words, as code."""
    sources: tuple[str, ...] = ()
    conditions: tuple[str, ...] = ()
    """They follow the words, in words where they can be."""


class Variant(NamedTuple):
    name: str
    changes: list[Change]


def variant_methods(known: Known) -> list[Variant]:
    results = known.results
    return [
        Variant(
            name, [*_rows(known, variant), *_outcome(known, variant), *_model(known, variant), *_unset(known, variant)]
        )
        for name, variant in known.spec.sensitivity.items()
        if not results or name in (results.sensitivity or {})
    ]


def _rows(known: Known, variant: SensitivitySpec) -> Iterator[Change]:
    if variant.subset:
        yield Change(f"restriction to {known.labels.rows} with", conditions=variant.subset)
    for key, setting in given_keys(variant.data).items() if variant.data else ():
        if key == "where":
            yield Change("eligibility defined by", conditions=setting) if setting else Change(_UNSET["data.where"])
        elif key == "derive":
            yield Change("derivation of", tuple(f"{name} = {expression}" for name, expression in setting.items()))
        elif key == "person" and setting == NO_PERSON:
            yield Change(f"each {known.labels.row} taken as a different person")
        elif key in _SET and setting:
            yield Change(_SET[key].format(setting if isinstance(setting, str) else series(setting)))
        else:
            yield Change("another setting of", (f"data.{key}",))
    if variant.missing:
        yield _missing(known, variant.missing)


def _missing(known: Known, missing: MissingSpec) -> Change:
    if missing.method == "complete_case":
        return Change("complete-case analysis")
    details = [f"{missing.imputations:,} imputations"] if missing.imputations else []
    details += [f"auxiliary variables: {series(list(map(known.name, missing.auxiliary)))}"] if missing.auxiliary else []
    words = "multiple imputation of missing predictors" + (f" ({'; '.join(details)})" if details else "")
    return Change(words, sources=("white2011",))


def _outcome(known: Known, variant: SensitivitySpec) -> Iterator[Change]:
    spec = known.spec
    response = variant.response_in(spec.response)
    model = next(iter(spec.candidates(known.lead).values()))
    own = variant.family or (DEFAULT_FAMILY if "family" in variant.unset else model.family)
    mixed = MIXED if variant.random or (model.random and "random" not in variant.unset) else ""
    family = family_methods(response, mixed + response.family if own == DEFAULT_FAMILY else own)
    if variant.response:
        same = response.column == spec.response.column
        name = known.labels.variant_response(response)
        definition = kind_for(response).methods_wording(response).definition
        if not same or definition != known.wording.definition:
            yield Change(f"{name} as the outcome, analysed as {definition}")
    if variant.changes_family or family != family_methods(spec.response, spec.family(known.lead)):
        yield Change(family.title + family.details, sources=family.sources)
    if response.horizons and response.horizons != spec.response.horizons:
        yield Change(f"risks at {times(response.horizons, response)}")
    if variant.response and "censoring_weights" in given_keys(variant.response):
        yield Change(f"censoring weights from {'a Cox model' if response.conditional_censoring else 'Kaplan–Meier'}")
    if response.entry and response.entry != spec.response.entry:
        yield Change(f"delayed entry at {response.entry}")
    if response.hypothetical and not spec.response.hypothetical:
        yield Change("censoring of deaths")


def _model(known: Known, variant: SensitivitySpec) -> Iterator[Change]:
    if variant.terms:
        terms = written_terms(known, variant.terms)
        yield Change(f"a model of {series([*terms.main_effects(known), *terms.interactions(known)])}")
    for name, form in variant.predictors.items():
        phrase = form_phrase(known, name, form)
        yield Change(f"addition of {phrase}" if _is_added(known, name) else phrase)
    if variant.drop:
        yield Change(f"omission of {series(list(map(known.name, variant.drop)))}")
    if variant.random:
        slopes = "".join(f" and a random slope of {known.name(name)}" for name in variant.random[1:])
        yield Change(f"a random intercept{slopes} for each cluster")


def _is_added(known: Known, written: str) -> bool:
    """Whether the primary model is known to lack this predictor."""
    name, spec = known.spelt(written), known.spec
    if name in known.reduced:
        return not spec.models[known.lead].choose and name not in model_terms(known, known.lead).may_use
    may_be_score = not known.plan and any(matches(f"{step}*", name) for step in step_names(spec.reduction))
    return not (known.is_glob(name) or may_be_score or any(matches(entry, name) for entry in known.declared))


def _unset(known: Known, variant: SensitivitySpec) -> Iterator[Change]:
    for key in variant.unset:
        if key == "random" and variant.data_in(known.spec.data).cluster:
            yield Change("cluster-robust standard errors in place of random effects")
        elif key != "family":
            yield Change(_UNSET[key]) if key in _UNSET else Change("the default setting of", (key,))
