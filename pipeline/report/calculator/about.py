"""What the calculator says of its model: how well it performed, where it came from, and what to beware of."""

import re
from collections.abc import Iterator, Mapping

from pipeline.errors import Caution
from pipeline.frozen import frozen
from pipeline.models.families import family_of
from pipeline.prediction.model_file import SavedModel
from pipeline.report.context import ReportContext
from pipeline.report.importance import gravest_first
from pipeline.report.labels import Labels
from pipeline.report.numbers import metric_interval
from pipeline.report.summaries.study_facts import StudyFacts, study_facts
from pipeline.responses.metric_names import by_horizon, split_horizon
from pipeline.spec.model_kinds import model_kind
from pipeline.study.nodes.published import PublishedResult
from pipeline.study.results import Results

# Others concern how the study was run, or name some of its rows.
_BEARING_ON_USE = {
    "exact fit", "eligibility", "published model", "performance", "external", "validation", "centres", "subgroups",
    "assumptions", "budget", "sample size", "minimum sample size", "lost rows", "stability", "predictions",
    "follow-up", "competing risks", "robust errors",
}  # fmt: skip
_MEASURES = ("c", "auc", "r2", "mse", "scaled_brier", "slope", "intercept", "oe")
_METHODS = {"bootstrap": "Corrected for optimism by the bootstrap", "cross_validation": "Cross-validated"}


@frozen
class About:
    outcome: str
    model: str
    title: str
    source: str | None
    is_updated: bool
    is_averaged: bool
    eligibility: tuple[str, ...]
    facts: StudyFacts
    performance: dict[str, list[tuple[str, str]]]
    """By how it was measured: each measure and its estimate."""
    metric_notes: list[str]
    cautions: list[str]
    other_cautions: int


def about(report: ReportContext[Results], model: SavedModel) -> About:
    cautions, family = report.results.cautions, family_of(model.response.outcome(0)).title
    shown = gravest_first(caution for caution in cautions if caution.topic in _BEARING_ON_USE)
    kind, response, labels = report.kind_of(model.name), report.spec.response, report.labels
    caveat, validations = kind.prediction_caveat(response), dict(_validations(report))
    measures = {split_horizon(name)[0] for metrics in validations.values() for name in metrics}.intersection(_MEASURES)
    return About(
        # An event's codes say what is predicted. Any other coding is that of an effect.
        outcome=labels.modelled if response.event else labels.response,
        model=model.name,
        title=family if model.source else model_kind(report.spec.models, model.name).title(family),
        source=model.source,
        is_updated=model.name in report.results.published and bool(report.spec.models[model.name].update),
        is_averaged=bool(model.response.random),
        eligibility=tuple(labels.condition(text) or text for text in report.spec.data.where),
        facts=study_facts(report),
        performance={how: rows for how, metrics in validations.items() if (rows := _rows(report, metrics))},
        metric_notes=[labels.phrase(note) for name, note in kind.metric_notes(response).items() if name in measures],
        cautions=[*filter(None, [caveat]), *(_for_users(caution, labels) for caution in shown)],
        other_cautions=len(gravest_first(cautions)) - len(shown),
    )


def _for_users(caution: Caution, labels: Labels) -> str:
    """Without its advice to the study's authors, which names a key of the spec."""
    first, *rest = (list(labels.worded(sentence)) for sentence in re.split(r"(?<=\.) (?=[A-Z])", caution.marked))
    kept = [first, *(sentence for sentence in rest if not any(is_key for _, is_key in sentence))]
    return " ".join("".join(words for words, _ in sentence) for sentence in kept)


def _validations(report: ReportContext[Results]) -> Iterator[tuple[str, Mapping[str, object]]]:
    model = report.results.candidates[report.spec.primary_model]
    if isinstance(model, PublishedResult) and model.validation:
        if not model.published.fitted_to_these_rows:
            yield "As published, in this study's data", model.validation.metrics
    elif model.performance and (method := model.performance.leading_method):
        yield _METHODS[method], model.performance.validated
    if model.centres:
        yield "Pooled over the centres", model.centres.pooled
    for name, table in (model.external or {}).items():
        yield f"In the external data set “{name}”", table.performance.metrics


def _rows(report: ReportContext[Results], metrics: Mapping[str, object]) -> list[tuple[str, str]]:
    names = [name for names in by_horizon(metrics).values() for name in names if split_horizon(name)[0] in _MEASURES]
    return [(report.labels.metric(name), metric_interval(metrics[name])) for name in names]
