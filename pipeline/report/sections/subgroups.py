"""The exposure's effect within subgroups."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from functools import partial

from pipeline.effects.contrasts import Effect
from pipeline.frozen import frozen
from pipeline.records import MIN_ROWS
from pipeline.report.context import ReportContext
from pipeline.report.contrasts import Excerpt, Scale, main_scale
from pipeline.report.counts import compared_groups, count_text, count_title
from pipeline.report.document import Cell, Span, Table, batches
from pipeline.report.figures.dose_response import MAX_PANELS, effect_curves_plot
from pipeline.report.figures.subgroups import SubgroupRow, subgroup_forest
from pipeline.report.gallery import Plot
from pipeline.report.labels import Labels
from pipeline.report.numbers import MISSING, effect_cells, p_value
from pipeline.study.counts import Counts
from pipeline.study.results import NotEstimated, Results
from pipeline.study.subgroups import Subgroup

_MAX_FORESTS = 4
_CONTRASTS_PER_TABLE = 4


@frozen
class SubgroupCurves:
    plot: Plot
    column: str
    straight: bool
    drawn: Excerpt[str]


@frozen
class SubgroupsSection:
    scale: Scale
    tests: int
    test_kinds: list[str]
    forests: dict[str, Plot]
    """By contrast."""
    contrasts: int
    tables: list[Table]
    curves: list[SubgroupCurves]
    held: str
    """The values of any other modifiers."""
    dropped: dict[str, int]
    imputed: dict[str, int]
    """By subgroup, the rows without a value that its model leaves out, and those that it imputes."""
    lacks_effects: bool
    has_periods: bool
    separately_fitted: bool
    not_estimated: list[NotEstimated]
    withholds: bool
    """Whether a dash stands for some group's events or mean."""
    min_rows: int = MIN_ROWS


def build(report: ReportContext[Results]) -> SubgroupsSection | None:
    exposure, labels = report.results.exposure, report.labels
    if not (exposure and exposure.counts and report.spec.subgroups):
        return None
    subgroups, scale, model = exposure.subgroups or {}, main_scale(report), report.results.models[report.primary]
    estimates = [
        (name, estimate) for name, part in subgroups.items() for at in part.levels.values() for estimate in at.values()
    ]
    contrasts = {estimate.key: replace(estimate, given=None) for _, estimate in estimates}
    held = {other: at for name, estimate in estimates for other, at in (estimate.given or {}).items() if other != name}
    overall = {key: estimate for key, estimate in model.effects.effects.items() if not estimate.given}
    layout = _Layout(subgroups, overall, exposure.counts, labels)
    keys = list(contrasts)
    return SubgroupsSection(
        scale=scale,
        tests=sum(part.interaction is not None for part in subgroups.values()),
        test_kinds=list(dict.fromkeys(part.test_kind for part in subgroups.values())),
        forests={
            labels.contrast(contrasts[key]): layout.forest(number, contrasts[key], scale)
            for number, key in enumerate(keys[:_MAX_FORESTS], 1)
        },
        contrasts=len(keys),
        tables=[layout.table(some) for some in batches(list(contrasts.values()), _CONTRASTS_PER_TABLE)],
        curves=list(_curves(report, subgroups, contrasts)),
        held=labels.held(held) if held else "",
        dropped={labels.name(name): part.dropped for name, part in subgroups.items() if part.dropped},
        imputed={
            labels.name(name): part.missing for name, part in subgroups.items() if part.missing and not part.dropped
        },
        lacks_effects=any(len(at) < len(keys) for part in subgroups.values() for at in part.levels.values()),
        has_periods=any(estimate.period for estimate in contrasts.values()),
        separately_fitted=model.exposure_model is not None,
        not_estimated=report.results.failures_of("subgroup"),
        withholds=layout.withholds,
    )


@frozen
class _Layout:
    subgroups: Mapping[str, Subgroup]
    overall: Mapping[str, Effect]
    counts: Counts
    labels: Labels

    @property
    def withholds(self) -> bool:
        levels = [counts for part in self.subgroups.values() for counts in (part.counts or {}).values()]
        cells = [count for counts in levels for groups in counts.groups.values() for count in groups.values()]
        cells += [counts.total for counts in levels]
        return any(count.rows and count_text(count, self.counts.total).startswith(MISSING) for count in cells)

    def _level(self, name: str, level: str) -> str:
        return level if self.subgroups[name].counts else f"at {self.labels.quantity(name, float(level))}"

    def _p(self, name: str) -> str:
        test = self.subgroups[name].interaction
        return p_value(test.p) if test else MISSING

    def forest(self, number: int, contrast: Effect, scale: Scale) -> Plot:
        total, title = self.counts.total, count_title(self.counts.total)
        if total.events is None:
            total, title = replace(total, mean=None), "n"

        def counted(counts: Counts | None) -> list[str]:
            groups = (compared_groups(counts, contrast) or [counts.total]) if counts else []
            return [count_text(count, total) for count in groups]

        rows = []
        if overall := self.overall.get(contrast.key):
            rows.append(SubgroupRow("Overall", counted(self.counts), overall, heading=True))
        for name, part in self.subgroups.items():
            if name != contrast.predictor:
                rows.append(SubgroupRow(self.labels.name(name), p=self._p(name), heading=True))
                rows += [
                    SubgroupRow(self._level(name, level), counted((part.counts or {}).get(level)), at.get(contrast.key))
                    for level, at in part.levels.items()
                ]
        ends = [self.labels.quantity(contrast.predictor, end) for end in (contrast.end, contrast.start)]
        titles = [f"{end}, {title.lower()}" for end in ends] if compared_groups(self.counts, contrast) else [title]
        alt = f"Forest plot of the effect in subgroups ({self.labels.contrast(contrast)})"
        return Plot(
            f"subgroup-effects-{number}" if number > 1 else "subgroup-effects",
            alt,
            partial(subgroup_forest, rows, titles, scale),
        )

    def table(self, contrasts: Sequence[Effect]) -> Table:
        total, rows = self.counts.total, list[list[Cell]]()
        for name, part in self.subgroups.items():
            blanks = [""] * (1 + len(contrasts))
            rows.append([Span(self.labels.name(name), "strong"), *blanks, self._p(name)])
            for level, at in part.levels.items():
                counted = count_text(part.counts[level].total, total) if part.counts else ""
                effects = effect_cells(at.get(contrast.key) for contrast in contrasts)
                rows.append([self._level(name, level), counted, *effects, ""])
        return Table.of(
            ["Subgroup", count_title(total), *map(self.labels.contrast, contrasts), "p for interaction"], rows
        )


def _curves(
    report: ReportContext[Results], subgroups: Mapping[str, Subgroup], contrasts: Mapping[str, Effect]
) -> Iterator[SubgroupCurves]:
    labels, step = report.labels, report.steps.plan.data.subgroups
    for name, part in subgroups.items():
        if step and (curve := part.curve) and curve.effects:
            drawn = Excerpt.of(list(curve.effects), MAX_PANELS)
            draw = partial(
                effect_curves_plot,
                curve.values,
                [curve.effects[key] for key in drawn.items],
                [[labels.contrast(contrasts[key])] for key in drawn.items],
                report.value(step).columns.frame[name],
                labels.with_unit(name),
                main_scale(report),
                points=report.spec.report.points,
            )
            plot = Plot(f"effect-by-{name}", f"Effect of the exposure by {labels.name(name)}", draw)
            yield SubgroupCurves(plot, labels.name(name), curve.straight, drawn)
