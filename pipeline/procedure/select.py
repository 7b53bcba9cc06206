"""Choose terms by a search, and refit the ones chosen."""

from dataclasses import dataclass, replace
from itertools import pairwise
from typing import Any

import numpy as np

from pipeline.design.matrix import Design
from pipeline.errors import InputError, SpecPath
from pipeline.models.arrays import Floats
from pipeline.models.sample import Sample, blocks
from pipeline.procedure.fits import Estimates, Failure
from pipeline.procedure.likelihood import maximum_likelihood
from pipeline.procedure.regression import Regression
from pipeline.procedure.term_tests import WaldTests
from pipeline.selection.criteria import AdjustedR2, Criterion, Information, Mallows, Score, Significance
from pipeline.selection.fitters import fitter_for
from pipeline.selection.goals import Best, BestBySize, NearBest
from pipeline.selection.stepwise import Tester, walk
from pipeline.selection.submodels import Submodels, Visit
from pipeline.selection.subsets import search_subsets
from pipeline.selection.terms import Terms
from pipeline.spec.select import SelectSpec

NEAR_AIC = 4
MAX_NEAR = 15
MAX_LEAST_SQUARES_TERMS = 45
MAX_LIKELIHOOD_TERMS = 20

_SATURATED = Failure(
    "too few rows",
    "The search meets a model with as many coefficients as there are rows, which fits any response.",
    "Offer fewer terms, search forward by `bic` or `p`, or use the lasso.",
)
_LOST = Failure(
    "non-convergence",
    "A model that the search had to try did not converge.",
    "Merge sparse levels, offer fewer terms, or use a penalty.",
)


def searchable_terms(spec: SelectSpec, design: Design, equations: int, least_squares: bool, place: SpecPath) -> Terms:
    """Refuses a forced term that the design lacks, and a subset search that is too large."""
    terms = Terms.of(design, spec.force, equations, (*place, "force"))
    free, limit = int((~terms.forced).sum()), MAX_LEAST_SQUARES_TERMS if least_squares else MAX_LIKELIHOOD_TERMS
    if spec.method == "subsets" and free > limit:
        size = f"{2**free:,}" if free <= 64 else f"2^{free}"
        raise InputError.at(
            (*place, "method"),
            f"The search is too large: {free:,} free terms make {'up to ' if len(terms.nested) else ''}{size} subsets. "
            f"The limit for this response is {limit} terms.",
            "Use `method: stepwise`, force some terms, reduce the predictors first, or use the lasso.",
        )
    return terms


def select(spec: SelectSpec, regression: Regression, sample: Sample, place: SpecPath = ()) -> Estimates:
    family = regression.family
    try:
        terms = searchable_terms(spec, regression.design, family.equations, family.quadratic, place)
    except InputError as error:
        if sample.is_whole:
            raise
        # A reduction that was learnt again can use up a forced term.
        failure = Failure("design could not be learnt", error.problems[0].cause, error.problems[0].fix)
        return replace(maximum_likelihood(regression, sample.counts), failures=[failure] * len(sample))
    if not len(terms):
        return maximum_likelihood(regression, sample.counts)
    with np.errstate(all="ignore"):
        parts = blocks(len(sample), len(terms.slope_terms) ** 2 // 8 + 1)
        searches = [_Search(spec, regression, terms, sample.counts[part]) for part in parts]
        found = [search.run(record=sample.is_whole) for search in searches]
    kept, starts = np.array([v.kept for one in found for v in one.chosen]), [one.start for one in found if one.start]
    start = (
        (np.concatenate([ancillary for ancillary, _ in starts]), np.concatenate([s for _, s in starts]))
        if starts
        else None
    )
    refit = maximum_likelihood(regression, sample.counts, kept, start)
    failures = [failure for one in found for failure in one.failures]
    return replace(
        refit,
        failures=[first or second for first, second in zip(failures, refit.failures, strict=True)],
        record={"selection": found[0].record} if sample.is_whole else {},
    )


@dataclass(frozen=True)
class _Found:
    chosen: list[Visit]
    start: tuple[Floats, Floats] | None
    failures: list[Failure | None]
    record: dict[str, Any]


class _Search:
    def __init__(self, spec: SelectSpec, regression: Regression, terms: Terms, counts: Floats) -> None:
        self.spec, self.regression, self.terms, self.counts = spec, regression, terms, counts
        self.family = regression.family
        fitters = [fitter_for(self.family, basis.columns, counts) for basis in regression.submodel_bases]
        self.submodels = Submodels(terms, fitters)
        self.saturated = np.zeros(len(counts), bool)

    def run(self, *, record: bool) -> _Found:
        judge, start = self._judge(), None
        if isinstance(judge, Score) and self.spec.method == "subsets":
            chosen, account = self._subsets(judge, record=record)
        else:
            paths, last = walk(self.submodels, judge, self.spec.method)
            if not self.submodels.quadratic:
                slopes = last.slopes.reshape(len(paths), self.family.equations, -1)
                start = last.ancillary, self.regression.submodel_bases[0].to_design(slopes)
            self._note_ranks(np.array([max(visit.rank for visit in path) for path in paths]))
            chosen, account = [path[-1] for path in paths], self._steps(judge, paths[0]) if record else {}
        untested = judge.failures if isinstance(judge, WaldTests) else {}
        failures = [
            _SATURATED if saturated else _LOST if lost else untested.get(member)
            for member, (saturated, lost) in enumerate(zip(self.saturated, self.submodels.lost, strict=True))
        ]
        forced = self._names(self.terms.forced)
        heading = {"method": self.spec.method, "criterion": self.spec.criterion, "forced": forced}
        return _Found(chosen, start, failures, heading | {"offered": list(self.regression.design.term_names)} | account)

    def _judge(self) -> Criterion | Tester:
        spec, rows = self.spec, self.counts.sum(axis=1)
        match spec.criterion:
            case "p" if self.regression.needs_wald_tests:
                return WaldTests(self.regression, self.counts, spec.alpha)
            case "p":
                return Significance(rows, spec.alpha, self.family.estimates_dispersion)
            case "cp":
                full = self.submodels.everyone(np.ones(len(self.terms), bool))
                self._note_ranks(full.rank)
                return Mallows(rows, spec.threshold, full.deviance / (rows - full.rank - 1))
            case "adj_r2":
                empty = self.submodels.everyone(np.zeros(len(self.terms), bool))
                return AdjustedR2(rows, spec.threshold, empty.deviance / (rows - 1))
        return Information.of(spec.criterion, self.family, self.counts, spec.threshold)

    def _note_ranks(self, ranks: Floats) -> None:
        if self.family.estimates_dispersion:
            self.saturated |= ranks + 1 >= np.count_nonzero(self.counts, axis=1)

    def _subsets(self, score: Score, *, record: bool) -> tuple[list[Visit], dict[str, Any]]:
        full = self.submodels.everyone(np.ones(len(self.terms), bool))
        self._note_ranks(full.rank)
        best, by_size = Best(score, len(full), len(self.terms)), BestBySize(len(self.terms))
        near = NearBest(Information.of("aic", self.family, self.counts), NEAR_AIC, MAX_NEAR)
        if len(usable := np.flatnonzero(~self.saturated & ~self.submodels.lost)):
            search_subsets(self.submodels, full.take(usable), [best, by_size, near] if record else [best])
        chosen = [best.found.get(member, Visit(self.terms.forced, np.nan, 0)) for member in range(len(full))]
        if not (record and best.found):
            return chosen, {}
        return chosen, {
            "best": self._model(score, chosen[0]),
            "best_by_size": {str(size): self._model(score, by_size.found[size]) for size in sorted(by_size.found)},
            "near_best": [
                self._model(score, visit) | {"delta_aic": aic - near.found[0][0]} for aic, visit in near.found
            ],
        }

    def _steps(self, judge: Criterion | Tester, path: list[Visit]) -> dict[str, Any]:
        steps = [
            {
                "action": "add" if after.kept.sum() > before.kept.sum() else "drop",
                "term": self._names(before.kept ^ after.kept)[0],
                **self._measures(judge, after),
            }
            for before, after in pairwise(path)
        ]
        return {"start": self._measures(judge, path[0]), "steps": steps}

    def _model(self, score: Score, visit: Visit) -> dict[str, Any]:
        return {"terms": self._names(visit.kept), **self._measures(score, visit)}

    def _measures(self, judge: Criterion | Tester, visit: Visit) -> dict[str, Any]:
        """The p-values that steer a search are not valid ones, so they are never recorded."""
        deviance, rank = np.array([visit.deviance]), np.array([float(visit.rank)])
        found = {"deviance": visit.deviance, "size": int(visit.kept.sum()), "parameters": visit.rank}
        found |= {by: float(self.family.criterion(by, deviance, rank, self.counts)[0]) for by in ("aic", "bic")}
        if isinstance(judge, Mallows | AdjustedR2):
            value = float(judge.value(np.zeros(1, np.intp), deviance, rank)[0])
            found[self.spec.criterion] = value if isinstance(judge, Mallows) else 1 - value
        return found

    def _names(self, kept: Floats) -> list[str]:
        return [self.regression.design.term_names[term] for term in np.flatnonzero(kept)]
