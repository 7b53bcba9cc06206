"""What the first screen and the Results text say of an exposure's effect."""

from pipeline.effects.contrasts import Effect
from pipeline.effects.exposure import ExposureEffect
from pipeline.effects.rows import Contrast
from pipeline.frozen import frozen
from pipeline.models.sampling import Estimate
from pipeline.report.context import ReportContext
from pipeline.report.contrasts import Excerpt, aligned, findings, main_scale, scale_of, variant_findings
from pipeline.report.labels import Labels
from pipeline.report.marginals import amount, between_values, in_percent, shown_marginals
from pipeline.report.numbers import ci, count, effect
from pipeline.spec.response import ResponseSpec
from pipeline.study.nodes.exposure import ExposureResult
from pipeline.study.nodes.exposure_model import ExposureModel
from pipeline.study.nodes.model import ModelResult
from pipeline.study.results import Results

_MAX_EFFECTS = 6


@frozen
class ExposureLines:
    scale: str
    adjusted: bool
    """Whether the model holds anything, a predictor or a stratum, beside the exposure."""
    shown: list[ExposureEffect]
    omitted: int
    tests: dict[str, float]
    """By title, the p-values that no single contrast gives. Without them, effects by level or period invite a claim
    that they differ, and one step along a curve stands for all of it."""
    source: ExposureModel | None


@frozen
class AbsoluteEffect:
    contrast: str
    comparison: str
    """The contrast within a sentence."""
    compared: str
    reference: str
    difference: str
    in_percent: bool


@frozen
class VariantRange:
    contrast: str
    estimates: str
    """The least and the most, or the only one with its interval."""
    clause: str
    """As in "0.43 to 0.44 for drug vs placebo"."""


@frozen
class EffectSummary:
    exposures: list[str]
    adjusted_for: list[str]
    target: str | None
    """What is standardised, as in "risk by 730 days"."""
    caveat: str | None
    """What a predicted risk does not mean."""
    has_standardised: bool
    has_risk_curves: bool
    absolute: Excerpt[AbsoluteEffect]
    variants: int
    """Those of the same response and scale."""
    ranges: Excerpt[VariantRange]
    other_variants: int
    incomparable_variants: int
    """Those of the others that could be estimated."""
    interactions: dict[str, float]
    """Each subgroup's p-value."""
    secondary: list[str]

    @property
    def range_clauses(self) -> list[str]:
        return [line.clause for line in self.ranges.items]


def exposure_lines(report: ReportContext[Results]) -> ExposureLines | None:
    if (exposure := report.results.exposure) is None:
        return None
    shown = exposure.effects[:_MAX_EFFECTS]
    scale = main_scale(report)
    exposures = {row.adjusted.predictor for row in exposure.effects}
    adjusted = bool(exposure.adjusted_for or report.spec.response.strata or len(exposures) > 1)
    words = f"{scale.name} for {report.labels.response}" if scale.is_ratio else scale.name
    model, omitted = report.results.models[report.primary], len(exposure.effects) - len(shown)
    tests = _exposure_tests(model, exposures, report.labels)
    return ExposureLines(words, adjusted, shown, omitted, tests, model.exposure_model)


def _exposure_tests(model: ModelResult, exposures: set[str], labels: Labels) -> dict[str, float]:
    source = model.exposure_model or model.tests
    by_term = (source.tests if source else None) or {}
    chunks = model.tests.chunks if model.tests and not model.exposure_model else {}
    products = [term for term in by_term if len(labels.predictors_in(term)) > 1]
    modified = {predictor for term in products for predictor in labels.predictors_in(term)}
    tests = {}
    for term, test in by_term.items():
        name, parts = labels.name(term), chunks.get(term, {})
        if term in products and exposures.intersection(labels.predictors_in(term)):
            tests[f"test of the interaction {name}"] = test.p
        elif term in exposures:
            if test.df > 1 and term not in modified:
                tests[f"overall test of {name}"] = test.p
            for part, title in (("nonlinear", "nonlinearity"), ("periods", "a change over time")):
                if part in parts:
                    tests[f"test of {title} for {name}"] = parts[part].p
    return tests


def effect_summary(report: ReportContext[Results]) -> EffectSummary | None:
    if (exposure := report.results.exposure) is None:
        return None
    labels, (target, absolute) = report.labels, _absolute(report, exposure)
    comparable, ranges = _ranges(report)
    subgroups = (exposure.subgroups or {}).items()
    return EffectSummary(
        exposures=[labels.name(name) for name in dict.fromkeys(row.adjusted.predictor for row in exposure.effects)],
        adjusted_for=[*map(labels.name, exposure.adjusted_for), *report.spec.response.strata],
        target=target,
        caveat=report.kind.prediction_caveat(report.spec.response),
        has_standardised=any(shown_marginals(exposure)),
        has_risk_curves=bool(exposure.risk_curves),
        absolute=Excerpt.of(absolute, _MAX_EFFECTS),
        variants=comparable,
        ranges=Excerpt.of(ranges, _MAX_EFFECTS),
        other_variants=len(report.spec.sensitivity) - comparable,
        incomparable_variants=len(report.results.sensitivity or ()) - comparable,
        interactions={labels.name(name): part.interaction.p for name, part in subgroups if part.interaction},
        secondary=[outcome.label or name for name, outcome in report.spec.secondary.items()],
    )


def _absolute(report: ReportContext[Results], exposure: ExposureResult) -> tuple[str | None, list[AbsoluteEffect]]:
    """One target: the risk by the last horizon, or the only one. A response with several levels has no such target."""
    shown = list(shown_marginals(exposure))
    risks = [name for _, name, marginal in shown if marginal.scale == "risk"]
    targets = list(dict.fromkeys(risks or [name for _, name, _ in shown]))
    if not (exposure.standardised and (risks or len(targets) == 1)):
        return None, []
    horizons = report.value(report.steps.plan.data.outcome).horizons
    target = targets[horizons.index(max(horizons))] if len(horizons) == len(targets) else targets[-1]
    lines = [
        AbsoluteEffect(
            report.labels.contrast(between_values(exposure.standardised.contrasts[key])),
            _comparison(report, between_values(exposure.standardised.contrasts[key])),
            amount(one, Estimate(one.end)),
            amount(one, Estimate(one.start)),
            amount(one, one.difference),
            in_percent(one),
        )
        for key, name, one in shown
        if name == target
    ]
    return report.labels.target(target), lines


def _comparison(report: ReportContext[Results], contrast: Effect | Contrast) -> str:
    """With several exposures, it says which."""
    several = sum(form.role == "exposure" for form in report.results.design.values()) > 1
    return report.labels.comparison(contrast, named=several)


def has_main_outcome(report: ReportContext[Results], variant: str) -> bool:
    spec = report.spec
    return _outcome(spec.sensitivity[variant].response_in(spec.response)) == _outcome(spec.response)


def _outcome(response: ResponseSpec) -> dict[str, object]:
    """Without the keys that only say how it is modelled."""
    return response.model_dump(exclude={"strata", "ties", "distribution", "horizons", "censoring_weights"})


def _ranges(report: ReportContext[Results]) -> tuple[int, list[VariantRange]]:
    spec, labels = report.spec, report.labels
    variants = {
        name: variant_findings(report, variant)
        for name, variant in (report.results.sensitivity or {}).items()
        if has_main_outcome(report, name)
        and scale_of(variant.effects, spec.response, labels.response) == main_scale(report)
    }
    # No variant can have an empty name.
    contrasts = aligned({"": findings(report, report.results.models[report.primary].effects)} | variants)
    repeated = [(main, effects) for effects in contrasts if (main := effects.pop("", None)) and effects]
    ranges, counted = [], {name for _, effects in repeated for name in effects}
    for main, effects in repeated:
        ordered = sorted(effects.values(), key=lambda one: one.estimate)
        least, most = (effect(one).partition(" ")[0] for one in (ordered[0], ordered[-1]))
        several = least if least == most else f"{least} to {most}"
        estimates = effect(ordered[0]) if len(effects) == 1 else several
        among = f" in the {count(len(effects), 'analysis', 'analyses')} that estimated it" * (effects.keys() < counted)
        clause = f"{ci(estimates)} {_comparison(report, main)}{among}"
        ranges.append(VariantRange(labels.contrast(main), estimates + among, clause))
    return len(counted), ranges
