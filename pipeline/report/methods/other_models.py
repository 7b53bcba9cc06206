"""The published models and the learners."""

from typing import NamedTuple

from pipeline.models.learners import LEARNERS
from pipeline.report.context import ReportContext
from pipeline.report.methods.known import Known
from pipeline.report.methods.predictors import MOST_NAMED
from pipeline.report.methods.terms import model_terms
from pipeline.report.numbers import series
from pipeline.report.precision import exact
from pipeline.responses.learning import TASKS
from pipeline.spec.models import Update
from pipeline.spec.published import PublishedSpec
from pipeline.study.results import Results
from pipeline.validation.learners import MAX_REPEATS

_LEARNER_SOURCES = {"gradient_boosting": "friedman2001", "random_forest": "breiman2001"}


class PublishedUse(NamedTuple):
    name: str
    update: Update | None
    family: str | None
    """That of its update, after a run."""
    gives_predictions: bool
    fitted_to_these_rows: bool
    on_risk_scale: bool | None
    """Whether its update is of the complementary log-log of a risk. None if only a run can tell."""


class PublishedMethods(NamedTuple):
    spec: PublishedSpec
    source: str
    inputs: list[str]
    """After a run."""
    baseline_survival: list[str]
    uses: list[PublishedUse]


class LearnerUse(NamedTuple):
    name: str
    title: str
    source: str
    predictors: str
    settings: str


class LearnerMethods(NamedTuple):
    uses: list[LearnerUse]
    task: str
    """How the outcome becomes something that they can predict."""
    repeats: int | None
    """Of cross-validation, after a run."""
    most_repeats: int


def gives_predictions(known: Known, name: str) -> bool:
    """False for an index that has no baseline survival, and is not given one."""
    model = known.spec.models[name]
    if not model.published or model.update:
        return True
    if known.results:
        return known.results.published[name].published.gives_predictions
    return bool(model.published.file or model.published.baseline_survival or not known.wording.censored)


def updated_on_risk_scale(report: ReportContext[Results], name: str) -> bool:
    saved = report.value(report.steps.published[name].file.model)
    assert saved.recalibrates
    return saved.recalibrates.response.recalibrated_by_risk(saved.response.family)


def _on_risk_scale(known: Known, name: str) -> bool | None:
    model = known.spec.models[name]
    if not (model.update and model.published and model.published.file and known.wording.censored):
        return False
    return updated_on_risk_scale(known.report, name) if known.results else None


def published_methods(known: Known) -> list[PublishedMethods]:
    """One for each distinct equation or file."""
    distinct: dict[str, PublishedMethods] = {}
    for name, model in known.models.items():
        if published := model.published:
            applied = known.results.published[name].published if known.results else None
            entry = PublishedMethods(
                published,
                published.source.rstrip("."),
                list(map(known.labels.name, applied.inputs)) if applied else [],
                [
                    f"{exact(survival)} at {known.labels.time(exact(float(horizon)))}"
                    for horizon, survival in (published.baseline_survival or {}).items()
                ],
                [],
            )
            family, refitted = (applied.family, applied.fitted_to_these_rows) if applied else (None, False)
            use = PublishedUse(
                name, model.update, family, gives_predictions(known, name), refitted, _on_risk_scale(known, name)
            )
            distinct.setdefault(published.model_dump_json(), entry).uses.append(use)
    return list(distinct.values())


def learner_methods(known: Known) -> LearnerMethods | None:
    uses, task = [], known.spec.response.rules.learned_as
    for name, model in known.models.items():
        if key := model.learner:
            terms, learner = model_terms(known, name), LEARNERS[key]
            predictors = "all predictors" if terms.has_all else series(terms.main_effects(known), MOST_NAMED)
            uses.append(LearnerUse(name, learner.title, _LEARNER_SOURCES[key], predictors, learner.method))
    if not (uses and task):
        return None
    results = known.results.learners.values() if known.results else ()
    folds = (result.performance.cross_validation for result in results if result.performance)
    return LearnerMethods(uses, TASKS[task].method, next((each.repeats for each in folds if each), None), MAX_REPEATS)
