"""Which of a model's effects a report puts forward, and the scale that it gives them on."""

from collections.abc import Hashable, Iterable, Mapping, Sequence
from itertools import accumulate
from typing import Generic, TypeVar

from pipeline.data.transforms import TRANSFORMS
from pipeline.effects.contrasts import Effect, given_constants
from pipeline.frozen import frozen
from pipeline.inference.tests import Tests
from pipeline.report.context import ReportContext
from pipeline.report.numbers import capitalize_first
from pipeline.spec.response import ResponseSpec
from pipeline.study.nodes.effects import ModelEffects
from pipeline.study.nodes.exposure_model import ExposureModel
from pipeline.study.nodes.sensitivity import VariantResult
from pipeline.study.results import Results

T = TypeVar("T")


@frozen
class Scale:
    """Effects may share a column or an axis only if their scales are equal."""

    name: str
    """As in "odds ratio", or "difference in body mass (g)"."""
    is_ratio: bool

    @property
    def title(self) -> str:
        return capitalize_first(self.name)


def scale_of(effects: ModelEffects, response: ResponseSpec, label: str) -> Scale:
    """`label` is the response's name for readers."""
    if effects.effect_scale != "difference":
        against = "" if effects.reference_level is None else f" against {effects.reference_level}"
        return Scale(effects.effect_scale + against, is_ratio=True)
    transformed = f"the {TRANSFORMS[response.transform].noun} of " if response.transform else ""
    unit = f" ({response.unit})" if response.unit else ""
    return Scale(f"difference in {transformed}{label}{unit}", is_ratio=False)


def main_scale(report: ReportContext[Results], model: str | None = None) -> Scale:
    """That of a model of the main analysis, by default the primary one."""
    return scale_of(
        report.results.models[model or report.primary].effects, report.spec.response, report.labels.response
    )


def is_finding(report: ReportContext[Results], term: str) -> bool:
    """A study of an effect was designed for its exposure, and its other coefficients have no such meaning."""
    if report.spec.purpose != "effect":
        return True
    forms = report.results.design
    return any(name in forms and forms[name].role == "exposure" for name in report.labels.predictors_in(term))


def findings(report: ReportContext[Results], effects: ModelEffects) -> list[Effect]:
    return [effect for effect in effects.reported if is_finding(report, effect.predictor)]


def variant_findings(report: ReportContext[Results], variant: VariantResult) -> list[Effect]:
    """Stated as the main analysis states them, so that the two can be aligned."""
    main = findings(report, report.results.models[report.primary].effects)
    return given_constants(findings(report, variant.effects), variant.constant or {}, main)


def separately_fitted(sources: Mapping[str, ExposureModel | None]) -> list[str]:
    """The analyses whose exposure's effect is not that of the model which they report."""
    return [name for name, source in sources.items() if source and source.method]


def aligned(analyses: Mapping[str, Iterable[Effect]]) -> list[dict[str, Effect]]:
    """For each distinct contrast, its effect in the analyses that have it. A predictor's contrasts stay together."""
    groups: dict[Hashable, dict[Hashable, dict[str, Effect]]] = {}
    for name, effects in analyses.items():
        for effect in effects:
            groups.setdefault((effect.equation, effect.predictor), {}).setdefault(effect.contrast, {})[name] = effect
    return [by_analysis for group in groups.values() for by_analysis in group.values()]


@frozen
class Excerpt(Generic[T]):
    """What a figure has room for, and how many items there are in all, for its caption."""

    items: Sequence[T]
    total: int

    @classmethod
    def of(cls, items: Sequence[T], room: int, sizes: Iterable[int] | None = None) -> "Excerpt[T]":
        """The first items that fit whole, and at least one."""
        fitting = room if sizes is None else sum(end <= room for end in accumulate(sizes))
        return cls(items[: max(fitting, 1)], len(items))

    @property
    def is_cut(self) -> bool:
        return len(self.items) < self.total


def chi2_shares(tests: Tests | None) -> dict[str, float]:
    """Each predictor's overall χ², less its degrees of freedom, as a share of the sum. The largest is first."""
    overall = {name: chunk["overall"] for name, chunk in tests.chunks.items() if "overall" in chunk} if tests else {}
    chi2 = {name: test.statistic * (test.df if test.denominator_df else 1) for name, test in overall.items()}
    # A test whose submodel did not converge has no statistic, and compares false.
    excess = {name: chi2[name] - test.df if chi2[name] > test.df else 0.0 for name, test in overall.items()}
    total = sum(excess.values())
    return {name: excess[name] / total for name in sorted(excess, key=lambda name: -excess[name])} if total else {}
