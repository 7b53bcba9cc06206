"""The correlations and the collinearity of the predictors."""

from functools import partial

from pipeline.frozen import frozen
from pipeline.records import MIN_ROWS
from pipeline.report.context import ReportContext
from pipeline.report.document import Cell, Table
from pipeline.report.figures import plan as figures
from pipeline.report.gallery import Plot
from pipeline.report.labels import Labels
from pipeline.report.numbers import fixed
from pipeline.report.sections.plan_overview import published_inputs
from pipeline.study import profile
from pipeline.study.results import PreviewResults

_MAX_TERMS = 200


@frozen
class InflationTable:
    is_reduced: bool
    """Whether it is of the predictors left by reduction, and not of the candidates."""
    table: Table | None
    """None if the columns are too many."""
    aliased: list[str]
    unencoded: list[str]


@frozen
class CorrelationsSection:
    is_imputed: bool
    covered: int
    total: int
    heat_map: Plot
    names_fit: bool
    strongest: Table
    without_pearson: list[str]
    pairs: Plot
    paired: int
    pairs_withhold: bool
    inflation: list[InflationTable]
    published_inputs: int
    """Those that are no candidate."""
    max_correlated: int = profile.MAX_CORRELATED
    max_levels: int = profile.MAX_CORRELATED_LEVELS
    max_columns: int = profile.MAX_VIF_COLUMNS
    min_rows: int = MIN_ROWS


def build(report: ReportContext[PreviewResults]) -> CorrelationsSection | None:
    results, labels = report.results, report.labels
    correlated, joint = results.correlations, report.value(report.steps.preview.joint_counts)
    if correlated is None or joint is None:
        return None
    strongest = (
        [labels.name(pair.a), labels.name(pair.b), fixed(pair.spearman), fixed(pair.pearson)]
        for pair in correlated.strongest
    )
    inflation = [_inflation(results.collinearity.candidates, labels, is_reduced=False)]
    if any(step.applied for step in (results.reduction or {}).values()):
        inflation.append(_inflation(results.collinearity.reduced, labels, is_reduced=True))
    draw_heat_map = partial(figures.correlations, correlated, labels)
    draw_pairs = partial(figures.pairs, joint, correlated, results.predictors, labels)
    return CorrelationsSection(
        is_imputed=report.spec.imputes and bool(results.missing and results.missing.incomplete_rows),
        covered=len(correlated.order),
        total=len(results.predictors),
        heat_map=Plot("plan-correlations", "The correlation of each pair of predictors", draw_heat_map),
        names_fit=len(correlated.order) <= figures.MAX_NAMED,
        strongest=Table.of(["Predictor", "With", "Spearman's ρ", "Pearson's r"], strongest),
        without_pearson=[labels.name(name) for name in correlated.order if name not in correlated.pearson],
        pairs=Plot("plan-pairs", "Pairs of predictors plotted against each other", draw_pairs),
        paired=len(joint.names),
        pairs_withhold=joint.has_withheld,
        inflation=inflation,
        published_inputs=published_inputs(report),
    )


def _inflation(collinearity: profile.Collinearity | None, labels: Labels, *, is_reduced: bool) -> InflationTable:
    if collinearity is None:
        return InflationTable(is_reduced, None, [], [])
    rows: list[list[Cell]] = [
        [
            labels.name(name),
            term.df,
            fixed(term.vif, 2),
            fixed(term.se_inflation, 2),
            fixed(term.tolerance),
            term.verdict.capitalize(),
        ]
        for name, term in sorted(collinearity.terms.items(), key=lambda item: round(item[1].tolerance, 12))
    ]
    table = Table.of(["Predictor", "df", "VIF", "SE inflation", "Tolerance", "Verdict"], rows, _MAX_TERMS)
    return InflationTable(is_reduced, table, collinearity.aliased, list(map(labels.name, collinearity.unencoded)))
