"""The record of a search of the whole table."""

from functools import cached_property
from itertools import pairwise
from typing import Literal

import numpy as np

from pipeline.models.arrays import Bools
from pipeline.procedure.observer import SearchTrace
from pipeline.selection.criteria import AdjustedR2, Information, Mallows, Score
from pipeline.selection.goals import BestBySize, NearBest
from pipeline.selection.paths import Explorer, Move
from pipeline.selection.submodels import Visit
from pipeline.spec.select import SelectSpec
from pipeline.study.estimation import (
    BestSubsets,
    CandidateMove,
    Criteria,
    Search,
    SearchStep,
    SizePath,
    StepwisePath,
    Subset,
)

SubsetGoals = tuple[BestBySize, NearBest, NearBest]
"""The best of each size, those near the least AIC, and the best by the search's criterion."""

_TABLE = np.zeros(1, np.intp)


class SearchRecords:
    def __init__(self, trace: SearchTrace, names: tuple[str, ...]) -> None:
        self.trace, self.names, self.submodels = trace, names, trace.submodels
        self.explorer = Explorer(trace.submodels, trace.criterion)

    def search(self, spec: SelectSpec, goals: SubsetGoals | None) -> Search:
        (path,) = self.trace.paths
        # The search's own steps have the first claim on the work allowed, and the path that continues them the next.
        stepwise = None if goals else self._stepwise(path, spec.method)
        directions = ("backward", "forward") if spec.method == "backward" else ("forward", "backward")
        return Search(
            method=spec.method,
            criterion=spec.criterion,
            forced=self._terms(self.submodels.terms.forced),
            offered=self.names,
            path=stepwise,
            subsets=self._subsets(path[-1], *goals) if goals else None,
            paths={direction: self._size_path(direction) for direction in directions},
        )

    def _stepwise(self, path: list[Visit], method: str) -> StepwisePath:
        candidates = tuple(tuple(map(self._candidate, moves)) for moves in self.explorer.candidates(path, method))
        steps = []
        for before, after in pairwise(path):
            (term,) = np.flatnonzero(before.kept ^ after.kept).tolist()
            steps.append(SearchStep(_action(after, term), self.names[term], self._criteria(after)))
        return StepwisePath(self._criteria(path[0]), tuple(steps), candidates)

    def _candidate(self, move: Move) -> CandidateMove:
        criteria = self._criteria(move.to, separated=move.separated)
        return CandidateMove(_action(move.to, move.term), self.names[move.term], criteria, move.gain)

    def _size_path(self, direction: str) -> SizePath:
        path = self.explorer.path(direction)
        steps = tuple(SearchStep(move.action, move.term, move.criteria) for move in map(self._candidate, path.moves))
        return SizePath(self._criteria(path.start, separated=path.separated) if path.start else None, steps, path.end)

    def _subsets(self, best: Visit, by_size: BestBySize, near: NearBest, top: NearBest) -> BestSubsets:
        others = [visit for _, visit in top.models if (visit.kept != best.kept).any()]
        return BestSubsets(
            self._subset(best),
            {str(size): self._subset(by_size.models[size]) for size in sorted(by_size.models)},
            tuple(self._subset(visit, aic - near.models[0][0]) for aic, visit in near.models),
            tuple(map(self._subset, [best, *others][: top.most])),
        )

    def _subset(self, visit: Visit, delta_aic: float | None = None) -> Subset:
        return Subset(self._terms(visit.kept), self._criteria(visit), delta_aic)

    @cached_property
    def _scores(self) -> dict[str, Score]:
        """Cp needs the residual variance of the model with every term, which too few rows cannot give."""
        fitter = self.submodels.fitters[0]
        scores: dict[str, Score] = {by: Information.of(by, fitter.family, fitter.counts) for by in ("aic", "bic")}
        if self.submodels.quadratic:
            rows, everything = fitter.counts.sum(axis=1), np.ones(len(self.names), bool)
            scores["adj_r2"] = AdjustedR2.of(rows, self.submodels.fit_all_members(~everything).deviance)
            if isinstance(self.trace.criterion, Mallows):
                scores["cp"] = self.trace.criterion
            elif fitter.family.residual_df(fitter.columns.width) > 0:
                full = self.submodels.fit_all_members(everything)
                scores["cp"] = Mallows.of(rows, full.deviance, full.rank)
        return scores

    def _criteria(self, visit: Visit, *, separated: bool = False) -> Criteria:
        deviance, rank = np.array([visit.deviance]), np.array([float(visit.rank)])
        scores = {by: float(score.value(_TABLE, deviance, rank)[0]) for by, score in self._scores.items()}
        return Criteria(
            deviance=visit.deviance,
            size=int(visit.kept.sum()),
            parameters=visit.rank,
            aic=scores["aic"],
            bic=scores["bic"],
            cp=scores.get("cp"),
            adj_r2=1 - scores["adj_r2"] if "adj_r2" in scores else None,
            separated=separated or None,
        )

    def _terms(self, kept: Bools) -> tuple[str, ...]:
        return tuple(self.names[term] for term in np.flatnonzero(kept))


def _action(after: Visit, term: int) -> Literal["add", "drop"]:
    return "add" if after.kept[term] else "drop"
