"""Observe the fit to the whole table, and turn the estimators' intermediate results into its `Estimation`."""

import numpy as np

from pipeline.design.matrix import Design
from pipeline.models.arrays import Floats, Ints
from pipeline.models.family import Family
from pipeline.models.penalised.tuning import Curve
from pipeline.procedure.fits import Fit
from pipeline.procedure.observer import Observer, PenaltyTrace, SearchTrace
from pipeline.selection.criteria import Information, Score
from pipeline.selection.goals import BestBySize, Goal, NearBest
from pipeline.spec.models import ModelSpec
from pipeline.spec.penalty import PenaltySpec
from pipeline.spec.select import ChooseSpec
from pipeline.study.estimation import (
    Choice,
    Estimation,
    PathStep,
    Penalty,
    PenaltyPath,
    Shrinkage,
    SlopePath,
    Tuning,
    TuningPoint,
)
from pipeline.study.search_records import SearchRecords, SubsetGoals

NEAR_AIC = 4
MAX_NEAR_BEST = 15
MAX_RANKED = 10
MAX_SLOPE_PATHS = 40


class Recorder(Observer):
    """`counts` is the whole table's, a block of one."""

    wants_path = True

    def __init__(self, model: ModelSpec, family: Family, counts: Floats) -> None:
        self._model, self._family, self._counts = model, family, counts
        self._goals: SubsetGoals | None = None
        self._search: SearchTrace | None = None
        self._penalty: PenaltyTrace | None = None
        self._factor = 1.0
        self._scores: list[float] = []

    def subset_goals(self, score: Score, terms: int) -> list[Goal]:
        aic = Information.of("aic", self._family, self._counts)
        self._goals = BestBySize(terms), NearBest(aic, NEAR_AIC, MAX_NEAR_BEST), NearBest(score, np.inf, MAX_RANKED)
        return list(self._goals)

    def searched(self, trace: SearchTrace) -> None:
        self._search = trace

    def penalised(self, trace: PenaltyTrace) -> None:
        self._penalty = trace

    def shrunk(self, factors: Floats) -> None:
        self._factor = float(factors[0])

    def chose(self, scores: Floats) -> None:
        self._scores = scores[0].tolist()

    def estimation(self, fit: Fit) -> Estimation:
        model, search = self._model, None
        if model.choose:
            return Estimation(_choice(model.choose, self._scores, fit))
        if model.penalty and self._penalty:
            return Estimation(penalty=_penalty(model.penalty, self._penalty, fit))
        if model.select and self._search:
            with np.errstate(all="ignore"):
                search = SearchRecords(self._search, fit.design.term_names).search(model.select, self._goals)
        return Estimation(search, Shrinkage(model.shrink, self._factor) if model.shrink else None)


def _choice(spec: ChooseSpec, scores: list[float], fit: Fit) -> Choice:
    by_candidate = dict(zip(spec.among, scores, strict=True))
    aic, bic = (by_candidate, None) if spec.by == "aic" else (None, by_candidate)
    return Choice(criterion=spec.by, chosen=fit.model, aic=aic, bic=bic)


def _penalty(spec: PenaltySpec, trace: PenaltyTrace, fit: Fit) -> Penalty | None:
    if spec.method == "firth" or trace.path is None:
        return None
    scheme, curve = trace.problem.scheme, trace.curves.get(0)
    return Penalty(
        method=spec.method,
        strength=float(trace.chosen[0]),
        alpha=scheme.alpha,
        grouped=scheme.grouped and bool(scheme.blocks or trace.problem.family.equations > 1),
        unpenalised=tuple(fit.design.term_names[term] for term in np.flatnonzero(fit.design.protected_terms)),
        columns=int((~scheme.exempt).sum()),
        nonzero=int((trace.slopes[0].any(axis=0) & ~scheme.exempt).sum()),
        refit=spec.refit or None,
        steps=_path_steps(trace.grid[0], trace.path, fit.design) if spec.lasso_share else None,
        tuning=_tuning(spec, trace.grid[0], curve, len(np.unique(trace.folds[0]))) if curve else None,
        path=_penalty_path(trace, trace.path, fit),
    )


def _tuning(spec: PenaltySpec, strengths: Floats, curve: Curve, folds: int) -> Tuning:
    def point(place: int) -> TuningPoint:
        return TuningPoint(float(strengths[place]), float(curve.deviance[place]), float(curve.se[place]))

    least = curve.choice("cv_min")
    return Tuning(
        rule="cv_1se" if spec.strength == "cv_1se" else "cv_min",
        folds=curve.folds,
        failed_folds=folds - curve.folds,
        cv_min=point(least),
        cv_1se=point(curve.choice("cv_1se")),
        best_at_smallest=bool(np.isnan(curve.deviance[least + 1 :]).all()),
        deviance=curve.deviance,
        se=curve.se,
    )


def _path_steps(strengths: Floats, slopes: Floats, design: Design) -> tuple[PathStep, ...]:
    """From (L, E, p) slopes, which are NaN where a fit did not converge."""
    fitted = ~np.isnan(slopes).any(axis=(1, 2))
    kept = np.logical_or.reduceat(slopes[fitted].any(axis=1), [columns[0] for columns in design.term_columns], axis=1)
    kept &= ~design.protected_terms
    names, sizes, strengths = design.term_names, kept.sum(axis=1).tolist(), strengths[fitted]
    return tuple(
        PathStep(float(strengths[place]), "add" if kept[place, term] else "drop", names[term], sizes[place])
        for place, term in np.argwhere(np.diff(kept, axis=0, prepend=False)).tolist()
    )


def _penalty_path(trace: PenaltyTrace, slopes: Floats, fit: Fit) -> PenaltyPath:
    problem, design = trace.problem, fit.design
    sd = problem.columns.matrix.std(axis=0)
    standardised = (slopes * sd).reshape(len(slopes), -1)
    sizes = np.nan_to_num(np.abs(standardised))
    # The largest in the final fit come first, then the largest along the path.
    order = np.lexsort((-sizes.sum(axis=0), -np.abs(trace.slopes[0] * sd).ravel()))
    order = order[sizes.any(axis=0)[order]]
    protected = design.involves_protected[design.column_terms]

    def paths(places: Ints) -> tuple[SlopePath, ...]:
        names = problem.family.equation_names
        return tuple(
            SlopePath(names[place // len(sd)], place % len(sd), standardised[:, place].copy())
            for place in places.tolist()
        )

    return PenaltyPath(
        strengths=trace.grid[0],
        nonzero=(slopes.any(axis=1) & ~problem.scheme.exempt).sum(axis=1),
        largest=paths(order[:MAX_SLOPE_PATHS]),
        omitted=max(len(order) - MAX_SLOPE_PATHS, 0),
        protected=paths(order[protected[order % len(sd)]]),
    )
