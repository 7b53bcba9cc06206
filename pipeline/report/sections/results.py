"""The Results text of a manuscript."""

from pipeline.diagnostics.proportionality import GLOBAL
from pipeline.frozen import frozen
from pipeline.report.context import ReportContext
from pipeline.report.contrasts import Scale, chi2_shares, findings, main_scale, scale_of
from pipeline.report.methods.further import not_estimated
from pipeline.report.methods.known import Known
from pipeline.report.numbers import ci, effect, p_is, percent
from pipeline.report.sections.permutation import permutation_tests
from pipeline.report.summaries.effect import EffectSummary, ExposureLines, effect_summary, exposure_lines
from pipeline.report.summaries.estimates_in_prose import estimate_clauses, whole_predictors
from pipeline.report.summaries.groups import GroupSummary, group_summary
from pipeline.report.summaries.participants import Participants, participants
from pipeline.report.summaries.performance import PerformanceSummary, performance_summary
from pipeline.report.summaries.procedure import candidate_terms
from pipeline.report.summaries.verdict import Verdict, verdict
from pipeline.spec.model_kinds import model_kind
from pipeline.study.nodes.model import ModelResult
from pipeline.study.nodes.published import PublishedModel
from pipeline.study.results import Results
from pipeline.validation.permutation import PermutationTest

_MAX_STRONGEST = 3
_MAX_ESTIMATES = 6


@frozen
class Regression:
    """The primary model."""

    scale: Scale
    terms: list[str]
    candidates: int | None
    """After a search, a choice or a lasso, how many terms there were to keep."""
    strongest: list[str]
    """As in "Age (41%)"."""
    estimates: list[str]
    """Those of the strongest predictors."""
    assumptions: dict[str, float]
    """By name, the p-value of each global test of proportionality."""
    permutation: PermutationTest | None


@frozen
class SecondaryOutcome:
    name: str
    rows: int
    scale: Scale
    estimates: list[str]


@frozen
class EffectText:
    lines: ExposureLines
    summary: EffectSummary
    estimates: list[str]
    crude: list[str]
    """In the order of the estimates. There are none unless each has one that differs only by adjustment."""
    interactions: list[str]
    """As in "p = 0.04 for Sex"."""
    untested: list[str]
    mixes_estimands: bool
    """Whether sensitivity analyses add or drop random effects, on a scale where that changes what is estimated."""
    secondary: list[SecondaryOutcome]
    """None of them if they are too many for the text, which must not pick among them."""


@frozen
class ResultsSection:
    participants: Participants
    regression: Regression | None
    published: PublishedModel | None
    effect: EffectText | None
    performance: PerformanceSummary
    verdict: Verdict | None
    groups: GroupSummary
    not_estimated: list[str]


def build(report: ReportContext[Results]) -> ResultsSection:
    results, name = report.results, report.spec.primary_model
    return ResultsSection(
        participants=participants(report),
        regression=_regression(report, results.models[name]) if name in results.models else None,
        published=results.published[name].published if name in results.published else None,
        effect=_effect(report),
        performance=performance_summary(report),
        verdict=verdict(report),
        groups=group_summary(report),
        not_estimated=not_estimated(Known(report)),
    )


def _regression(report: ReportContext[Results], model: ModelResult) -> Regression:
    labels, diagnostics = report.labels, model.diagnostics
    shares = chi2_shares(model.tests)
    strongest = [name for name, share in shares.items() if share][:_MAX_STRONGEST] if len(shares) > 1 else []
    effects = whole_predictors(findings(report, model.effects), strongest or shares, _MAX_ESTIMATES)
    tests = {
        "proportional hazards": diagnostics.proportional_hazards,
        "proportional odds": diagnostics.proportional_odds,
    }
    return Regression(
        scale=main_scale(report),
        terms=[labels.name(term) for term in model.summary.terms],
        candidates=candidate_terms(report) if model_kind(report.spec.models, report.primary).selects_terms else None,
        strongest=[f"{labels.name(name)} ({percent(shares[name])})" for name in strongest],
        estimates=estimate_clauses(effects, labels, named=True),
        assumptions={name: by_term[GLOBAL].p for name, by_term in tests.items() if by_term and GLOBAL in by_term},
        permutation=permutation_tests(report).get(report.primary),
    )


def _effect(report: ReportContext[Results]) -> EffectText | None:
    exposure, labels = report.results.exposure, report.labels
    if not (exposure and (lines := exposure_lines(report)) and (summary := effect_summary(report))):
        return None
    rows, named = lines.shown, len(summary.exposures) > 1
    # With several modifiers, the contrast at their typical values has a row under each.
    adjusted = {(row.adjusted.contrast, row.adjusted.equation): row.adjusted for row in rows}
    crude = [ci(effect(row.crude)) for row in rows if row.crude and not row.other_modifiers]
    return EffectText(
        lines=lines,
        summary=summary,
        estimates=estimate_clauses(adjusted.values(), labels, named=named, with_p=True),
        crude=crude if lines.adjusted and len(crude) == len(rows) else [],
        interactions=[f"{p_is(p)} for {name}" for name, p in summary.interactions.items()],
        untested=[labels.name(name) for name, part in (exposure.subgroups or {}).items() if not part.interaction],
        mixes_estimands=report.spec.compares_random_effects and not report.spec.response.rules.collapsible,
        secondary=_secondary(report, named=named),
    )


def _secondary(report: ReportContext[Results], *, named: bool) -> list[SecondaryOutcome]:
    results, outcomes = report.results.secondary or {}, []
    if sum(len(result.effects) for result in results.values()) > _MAX_ESTIMATES:
        return []
    for name, result in results.items():
        response = report.spec.secondary[name]
        label = response.label or name
        estimates = estimate_clauses(result.effects.values(), report.labels, named=named)
        scale = scale_of(result.all_effects, response, label)
        outcomes.append(SecondaryOutcome(label, result.data.rows_used, scale, estimates))
    return outcomes
