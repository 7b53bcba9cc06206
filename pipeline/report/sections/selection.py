"""Searches, choices among models, and shrinkage."""

from dataclasses import dataclass
from functools import partial

from pipeline.report.context import MAX_DRAWN_MODELS, ReportContext, primary_first
from pipeline.report.document import Cell, Table
from pipeline.report.figures.selection import criterion_by_size, subset_grid
from pipeline.report.gallery import Plot
from pipeline.report.labels import Labels
from pipeline.report.numbers import capitalize_first, fixed, num
from pipeline.report.terms import term_changes, term_list
from pipeline.spec.model_kinds import CRITERION_NAMES, SEARCH_NAMES
from pipeline.spec.select import SelectSpec
from pipeline.study.estimation import BestSubsets, Choice, Criteria, Search, Shrinkage, StepwisePath
from pipeline.study.nodes.model import ModelResult
from pipeline.study.recorder import MAX_NEAR_BEST, NEAR_AIC
from pipeline.study.results import Results

_MAX_STEPS = 100


@dataclass(frozen=True, kw_only=True)
class SearchPart:
    spec: SelectSpec
    method: str
    criterion: str
    """The one that tables and figures show. After a search by p it is AIC."""
    higher_is_better: bool
    kept: int
    offered: int
    dropped_any: bool
    forced: str
    wald_tests: bool
    steps: Table | None
    moved: bool
    near_best: Table | None
    near_best_is_full: bool
    by_size: Plot | None
    grid: Plot | None


@dataclass(frozen=True)
class ChoicePart:
    criterion: str
    chosen: str
    candidates: Table


@dataclass(frozen=True)
class ShrinkagePart:
    shrinkage: Shrinkage
    applies: bool
    """Whether the model has any slope that may be shrunk."""
    spares_terms: bool


@dataclass(frozen=True)
class ModelPart:
    name: str
    heading: str | None
    imputed: bool
    search: SearchPart | None
    choice: ChoicePart | None
    shrink: ShrinkagePart | None


@dataclass(frozen=True)
class SelectionSection:
    heading: str
    models: list[ModelPart]
    validated: bool
    undrawn: list[str]
    """The searches that have no figures."""
    near_aic: int = NEAR_AIC
    max_near_best: int = MAX_NEAR_BEST


def build(report: ReportContext[Results]) -> SelectionSection | None:
    models = {
        name: model
        for name, model in primary_first(report).items()
        if model.estimation.selection or model.estimation.shrink
    }
    if not models:
        return None
    undrawn = [name for name, model in models.items() if model.estimation.search][MAX_DRAWN_MODELS:]
    return SelectionSection(
        "Selection" if any(model.estimation.selection for model in models.values()) else "Shrinkage",
        [_model(report, name, model, len(models) > 1, name not in undrawn) for name, model in models.items()],
        bool(report.spec.validation.bootstrap or report.spec.validation.folds),
        undrawn,
    )


def _model(report: ReportContext[Results], name: str, model: ModelResult, headed: bool, drawn: bool) -> ModelPart:
    steps, estimation = report.steps.models[name].fit, model.estimation
    fit = report.value(steps.final).only
    regression = report.value(steps.procedure).regression_of(fit)
    search, choice, shrink, labels = None, None, None, report.labels
    if (record := estimation.search) and (spec := steps.model.select):
        by = "aic" if record.criterion == "p" else record.criterion
        title, subsets = capitalize_first(CRITERION_NAMES[by]), record.subsets
        search = SearchPart(
            spec=spec,
            method=SEARCH_NAMES[record.method],
            criterion=CRITERION_NAMES[by],
            higher_is_better=by == "adj_r2",
            kept=len(fit.terms),
            offered=len(record.offered),
            dropped_any=len(fit.terms) < len(record.offered),
            forced=term_list(labels, record.forced),
            wald_tests=regression.needs_wald_tests,
            steps=_steps(labels, record.path, by, regression.family.deviance_name) if record.path else None,
            moved=bool(record.path and record.path.steps),
            near_best=_near_best(labels, subsets) if subsets else None,
            near_best_is_full=bool(subsets and len(subsets.near_best) == MAX_NEAR_BEST),
            by_size=_by_size(name, record, by, title) if drawn else None,
            grid=_grid(labels, name, record, subsets) if drawn and subsets else None,
        )
    if estimation.choice:
        choice = _choice(estimation.choice)
    if estimation.shrink:
        spared = fit.design.involves_protected[fit.kept]
        shrink = ShrinkagePart(estimation.shrink, not spared.all(), bool(spared.any()))
    heading = f"{'Search' if search else 'Choice' if choice else 'Shrinkage'}: {name}" if headed else None
    return ModelPart(name, heading, len(regression.frames) > 1, search, choice, shrink)


def _choice(choice: Choice) -> ChoicePart:
    criterion, scores = CRITERION_NAMES[choice.criterion], choice.scores
    rows = [
        [name, fixed(scores[name], 1), fixed(scores[name] - scores[choice.chosen], 1)]
        for name in sorted(scores, key=lambda name: (name != choice.chosen, scores[name]))
    ]
    return ChoicePart(criterion, choice.chosen, Table.of(["Candidate", criterion, f"Δ{criterion}"], rows))


def _steps(labels: Labels, path: StepwisePath, by: str, deviance_name: str) -> Table:
    def cells(criteria: Criteria) -> list[Cell]:
        return [criteria.size, num(criteria.deviance, 6), fixed(criteria.value(by), 4 if by == "adj_r2" else 1)]

    rows = [
        [f"{number}. {step.action.capitalize()}", labels.name(step.term), *cells(step.criteria)]
        for number, step in enumerate(path.steps, 1)
    ]
    header = ["Step", "Term", "Terms", deviance_name, capitalize_first(CRITERION_NAMES[by])]
    return Table.of(header, [["Start", "", *cells(path.start)], *rows], _MAX_STEPS + 1)


def _near_best(labels: Labels, subsets: BestSubsets) -> Table:
    rows: list[list[Cell]] = []
    for rank, subset in enumerate(subsets.near_best, 1):
        terms = (
            term_list(labels, subset.terms) or "No term"
            if rank == 1
            else f"The first, {term_changes(labels, subset.terms, subsets.near_best[0].terms)}"
        )
        criteria, mark = subset.criteria, " (chosen)" if subset.terms == subsets.best.terms else ""
        scores = fixed(criteria.aic, 1), fixed(subset.delta_aic, 2), fixed(criteria.bic, 1)
        rows.append([rank, terms + mark, criteria.parameters, *scores])
    return Table.of(["Rank", "Terms", "Slopes", "AIC", "ΔAIC", "BIC"], rows)


def _by_size(name: str, search: Search, by: str, title: str) -> Plot:
    alt = f"{title} against the number of terms in {name}"
    return Plot(f"selection-by-size-{name}", alt, partial(criterion_by_size, search, by, title))


def _grid(labels: Labels, name: str, search: Search, subsets: BestSubsets) -> Plot:
    free = {term: labels.name(term) for term in search.offered if term not in search.forced}
    alt = f"The terms in the best subset of each size in {name}"
    return Plot(f"selection-subsets-{name}", alt, partial(subset_grid, subsets, free))
