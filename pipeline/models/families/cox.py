"""Cox regression: the hazard is the baseline hazard of a row's stratum times exp(eta)."""

from dataclasses import replace
from functools import cached_property, partial

import numpy as np

from pipeline.models.arrays import Bools, Floats, Ints
from pipeline.models.columns import Columns, SharedColumns
from pipeline.models.delta import BaselineTerms, EstimatedFit, Gradient
from pipeline.models.family import (
    BaselineHazard,
    BaselineSurvival,
    Explained,
    Family,
    Parameters,
    Refits,
    Target,
    nagelkerke,
)
from pipeline.models.formula import constant, symbol
from pipeline.models.information import DiagonalBlock, Information
from pipeline.models.likelihood import Likelihood, Point
from pipeline.models.means import RiskCurves
from pipeline.models.outcome import Outcome
from pipeline.models.prediction_formula import NewRow, PredictionFormula
from pipeline.models.risk_ratios import RiskRatioScale, of_hazards
from pipeline.models.scores import RowScores
from pipeline.models.segments import Segments
from pipeline.models.survival.censoring import risk_names, risk_targets
from pipeline.models.survival.cox_curves import CoxCurves
from pipeline.models.survival.cox_residuals import CoxResiduals
from pipeline.models.survival.cox_windows import StepBaseline, risk_of_log_hazard
from pipeline.models.survival.event_times import EventTimes
from pipeline.models.survival.partial_likelihood import MAX_ETA, HazardSums, Ties
from pipeline.models.survival.risk_sets import RiskSets

# Outside this range of cumulative hazards, a printed survival is too near 0 or 1 to hold the digits that matter.
_PRINTABLE_HAZARDS = (1e-5, 20)


class PartialLikelihood(Likelihood):
    exact_hessian = True

    def __init__(self, outcome: Outcome, counts: Floats, sets: RiskSets | None = None) -> None:
        """`sets` replace the outcome's own risk sets."""
        outcome, counts = outcome.episodes, outcome.by_episode(counts)
        self._sets = sets or outcome.risk_sets
        self.outcome, self.counts, self.weights = outcome, counts, outcome.weighted(counts)
        self.events = self.weights * outcome.y
        self._ties: dict[int, Ties] = {}

    def start(self) -> Floats:
        return np.zeros((len(self.counts), 0))

    def varies(self) -> Bools:
        return self.events.sum(axis=1) > 0

    def sums(self, eta: Floats) -> HazardSums:
        if (size := max(len(eta), len(self.counts))) not in self._ties:
            self._ties[size] = Ties(self.outcome, self.counts, size)
        return HazardSums(self._sets, self._ties[size], self.weights, eta[:, 0])

    def value(self, ancillary: Floats, eta: Floats, columns: Columns) -> Floats:
        return self.sums(eta).loglik(self.events)

    def at(self, ancillary: Floats, eta: Floats, columns: Columns) -> Point:
        sums = self.sums(eta)
        expected = sums.expected_events()

        def information(columns: Columns) -> Information:
            gram = columns.gram(expected)
            slopes, cross = (
                gram - sums.mean_squares(*sums.column_sums(columns)),
                np.zeros((len(gram), 0, columns.width)),
            )
            return Information(DiagonalBlock(np.ones((1, 0))), cross, slopes, np.einsum("bjj->bj", gram))

        residual = (self.events - expected)[:, None]
        return Point(partial(sums.loglik, self.events), residual, np.zeros((len(expected), 0)), information)


class Cox(Family):
    title = "Cox regression"
    ratio = "hazard ratio"
    risk_name, survival_name = "risk", "the baseline survival"
    ancillary_names = ()
    has_intercept = False
    additive = False
    discrete = False
    allows_entry = True
    allows_periods = True
    has_stepped_baseline = True
    curvature_rate = 2.0
    divergence = "a monotone likelihood"
    remedy = "Merge levels that have no events, use fewer parameters, or add `penalty: {method: ridge}`."

    @property
    def intercept_of(self) -> Ints:
        return np.zeros(0, np.intp)

    @property
    def _strata_count(self) -> int:
        return len(self.outcome.strata_names) or 1

    @property
    def _strata(self) -> Ints:
        """(n,). Rows that have no strata are all in the first."""
        return np.zeros(len(self.outcome), np.intp) if self.outcome.strata is None else self.outcome.strata

    @property
    def _has_windows(self) -> bool:
        """Whether a stratum's rows differ in the stretch of the baseline hazard that they meet, or in how."""
        return bool(self.outcome.horizons) and (self.outcome.entry is not None or bool(self.outcome.cuts))

    def on(self, counts: Floats) -> PartialLikelihood:
        return PartialLikelihood(self.outcome, counts)

    def risk_set_residuals(self, parameters: Parameters, columns: SharedColumns) -> CoxResiduals:
        return CoxResiduals(self.outcome.episodes, columns, parameters.eta[0])

    def row_scores(self, parameters: Parameters, columns: SharedColumns) -> RowScores:
        scores = self.outcome.by_row(self.risk_set_residuals(parameters, columns).scores)
        return RowScores(scores, lambda directions: np.zeros((len(scores), directions.shape[1])))

    def row_information(self, parameters: Parameters, columns: SharedColumns) -> Floats:
        """The expected events, as in the Poisson model that has the same estimates."""
        return self.risk_set_residuals(parameters, columns).expected[:, None, None]

    def stacked(self, copies: int) -> Family:
        """Each copy has strata of its own, since a row must not be at risk beside its copies, nor tie with them."""
        copy, row = np.divmod(np.arange(copies * len(self.outcome)), len(self.outcome))
        strata, names = copy * self._strata_count + self._strata[row], self.outcome.strata_names or ("",)
        return type(self)(replace(self.outcome.take(row), strata=strata, strata_names=names * copies, spans=()))

    def saturated(self, counts: Floats) -> Floats:
        ties = Ties(self.outcome.episodes, self.outcome.by_episode(counts), len(counts))
        return -ties.by_member(np.log(ties.denominators(ties.events, ties.events)))

    @property
    def for_tuning(self) -> Family:
        """cv.glmnet scores a Cox model by Breslow's rule, whichever rule fitted it."""
        return type(self)(replace(self.outcome, ties="breslow"))

    def size(self, counts: Floats) -> Floats:
        return counts @ self.outcome.y

    def explained(self, deviance: float, null_deviance: float, slopes: int | None, refits: Refits) -> Explained:
        return nagelkerke(deviance, null_deviance, self.outcome.participants)

    @cached_property
    def targets(self) -> tuple[Target, ...]:
        return risk_targets(self.outcome)

    def baseline(self, ancillary: Floats, eta: Floats, counts: Floats) -> Floats:
        """The cumulative hazard at each horizon, stratum by stratum, and then the `eta` that it is given for.

        That is zero, unless an extreme value has pulled the columns' centre so far from the other rows that the
        hazard there would overflow. The hazard is NaN in a stratum of which a member has no row.
        Under late entry or periods it is a packed `StepBaseline`.
        """
        if not self.outcome.horizons:
            return np.zeros((len(eta), 0))
        sums = self.on(counts).sums(eta)
        reference, present = sums.reference, self._present(counts)
        cumulative = sums.cumulative_hazard(reference)
        if self._has_windows:
            strata = self.outcome.episodes.risk_sets.stratum // self.outcome.periods
            return StepBaseline.of(self.outcome, np.where(present[:, strata], cumulative, np.nan), reference).packed
        times = self.outcome.risk_sets.last_by(np.array(self.outcome.horizons), self._strata_count)
        hazard = np.where(present[..., None], np.pad(cumulative, ((0, 0), (0, 1)))[:, times], np.nan)
        return np.hstack([hazard.reshape(len(hazard), -1), reference])

    def _present(self, counts: Floats) -> Bools:
        """(B or 1, strata): whether a member has a row in each stratum."""
        if self.outcome.strata is None:
            return np.ones((1, 1), bool)
        return Segments(self.outcome.strata, self._strata_count).sums(counts) > 0

    def _unpack(self, baseline: Floats) -> tuple[Floats, Floats]:
        """The (B, H, strata) hazards, and the (B, 1, 1) `eta` that they are for: zero, if the baseline omits it."""
        shape = len(baseline), self._strata_count, len(self.outcome.horizons)
        hazards, reference = np.split(baseline, [shape[1] * shape[2]], axis=1)
        return hazards.reshape(shape).mT, reference.sum(axis=1)[:, None, None]

    def _cumulative_hazards(self, baseline: Floats, eta: Floats) -> Floats:
        """(B, H, n). They are NaN for a row of no known stratum, and past the follow-up of its stratum."""
        if self._has_windows:
            return StepBaseline.unpacked(self.outcome, baseline).hazards(self.outcome, eta[:, 0]).sum(axis=3)
        if not self.outcome.horizons:
            return np.zeros((len(eta), 0, len(self.outcome)))
        (hazard, reference), strata = self._unpack(baseline), self.outcome.strata
        hazard = hazard[..., :1] if strata is None else np.where(strata < 0, np.nan, hazard[..., strata])
        if self.outcome.spans:
            hazard = np.where(self.outcome.followed, hazard, np.nan)
        with np.errstate(over="ignore"):
            return hazard * np.exp(np.minimum(eta - reference if reference.any() else eta, 2 * MAX_ETA))

    def expected(self, baseline: Floats, eta: Floats) -> Floats:
        return -np.expm1(-self._cumulative_hazards(baseline, eta))

    def predict(self, baseline: Floats, eta: Floats) -> dict[str, Floats]:
        return dict(zip(risk_names(self.outcome), self.expected(baseline, eta).swapaxes(0, 1), strict=True))

    def gradients(self, baseline: Floats, eta: Floats) -> dict[str, Gradient]:
        """On the complementary log-log scale."""
        if self._has_windows:
            return StepBaseline.unpacked(self.outcome, baseline[None]).gradients(
                self.outcome, eta, risk_names(self.outcome)
            )

        def risk(horizon: int, shift: Floats) -> Floats:
            return self.expected(baseline[None], (eta + shift)[None])[0, horizon]

        def slope(horizon: int) -> Floats:
            hazard = np.minimum(self._cumulative_hazards(baseline[None], eta[None])[0, horizon], 1e300)
            return hazard * np.exp(-hazard)

        first = 0 if self.outcome.strata is None else self.outcome.strata * len(self.outcome.horizons)
        return {
            name: Gradient.of_shift(partial(risk, horizon), partial(slope, horizon), "log_hazards", first + horizon)
            for horizon, name in enumerate(risk_names(self.outcome))
        }

    def formulas(self, baseline: Floats, row: NewRow) -> dict[str, PredictionFormula]:
        outcome, (lp,), formulas = self.outcome, row.lp, {}
        if not outcome.horizons:
            return {}
        if self._has_windows:
            return StepBaseline.unpacked(outcome, baseline[None]).formulas(outcome, row, risk_names(outcome))
        (hazards,), reference = self._unpack(baseline[None])
        excess = lp - symbol("c", reference.item() + row.centres.item())
        for horizon, name in enumerate(risk_names(outcome)):
            hazard = constant(hazards[horizon, self._strata])[row.setting]
            survival = symbol("S", np.exp(-hazard), f"{self.survival_name} at a linear predictor of c")
            formulas[name] = PredictionFormula(
                title=f"The {self.risk_name} by a horizon",
                estimate=1 - survival ** np.exp(excess),
                link=np.log(hazard) + excess,
                inverse=risk_of_log_hazard,
                terms=(lp,),
                block="log_hazards",
                group=self._strata * len(outcome.horizons) + horizon,
                is_probability=True,
            )
        return formulas

    def baseline_terms(self, fit: EstimatedFit, pooled: Floats) -> dict[str, BaselineTerms]:
        if not self.outcome.horizons:
            return {}
        residuals = self.risk_set_residuals(Parameters(pooled, fit.eta), fit.columns)
        if not self._has_windows:
            return {"log_hazards": residuals.log_hazards(fit.clusters)}
        times = EventTimes.of(self.outcome)
        return {
            name: residuals.log_window_hazards(times.windows(self.outcome, horizon), fit.clusters)
            for name, horizon in zip(risk_names(self.outcome), self.outcome.horizons, strict=True)
        }

    @property
    def risk_ratio_scale(self) -> RiskRatioScale:
        weights, people = self.outcome.weighted(np.ones(len(self.outcome))), self.outcome.people
        participants = weights if people is None else weights / np.bincount(people)[people]
        return of_hazards(float(weights @ self.outcome.y / participants.sum()))

    def risk_curves(self, parameters: Parameters) -> RiskCurves | None:
        if self.outcome.people is not None:
            return None
        sums = self.on(self.outcome.all_rows_once).sums(parameters.eta[None])
        return CoxCurves(self.outcome, sums.log_cumulative_hazard()[0], partial(self.risk_set_residuals, parameters))

    def baseline_hazard(self, baseline: Floats) -> BaselineHazard | None:
        if not self._has_windows:
            return None
        return StepBaseline.unpacked(self.outcome, baseline[None]).tabulated(self.outcome)

    def baseline_survival(self, baseline: Floats) -> BaselineSurvival | None:
        if self._has_windows or not self.outcome.horizons:
            return None
        (hazards,), reference = self._unpack(baseline[None])
        # The first horizon with an event decides, since a single late event can make the last hazard huge.
        typical = min((most for most in np.nan_to_num(hazards).max(axis=1) if most > 0), default=1)
        shift = 0 if _PRINTABLE_HAZARDS[0] < typical < _PRINTABLE_HAZARDS[1] else -np.log(typical)
        with np.errstate(over="ignore"):
            survival = np.exp(-hazards * np.exp(shift))
        if self.outcome.spans:
            survival[np.array(self.outcome.horizons)[:, None] > np.array(self.outcome.spans)[:, 1]] = np.nan
        return BaselineSurvival(reference.item() + shift, dict(zip(risk_names(self.outcome), survival, strict=True)))

    def simulate(self, parameters: Parameters, random: np.random.Generator, draws: int = 1) -> list[Outcome]:
        """Event times come from the baseline hazard that the outcome's rows give at these parameters."""
        event, *competing = self._drawn_times(parameters.eta, random, draws)
        return self.censored(event, random, *competing)

    def censored(self, event: Floats, random: np.random.Generator, competing: Floats | None = None) -> list[Outcome]:
        """Outcomes for (draws, n) times of the event, and perhaps of the competing events.

        A censored row keeps its censoring time. A row with an event draws a later one, from the hazard of censoring
        in its stratum, and is censored at the latest when its stratum's follow-up ends.
        """
        outcome, shape = self.outcome, event.shape
        assert outcome.time is not None
        # An event comes before censoring at the same time, so its row may be censored then.
        censored = replace(outcome, y=1 - outcome.any_event, entry=None, cuts=(), ties="breslow")
        since = np.nextafter(outcome.time, -np.inf)
        censoring = Cox(censored)._event_times(np.zeros(len(outcome)), random.exponential(size=shape), since)
        ends = np.full(self._strata_count, -np.inf)
        np.maximum.at(ends, self._strata, outcome.time)
        censoring = np.where(outcome.any_event == 1, np.minimum(censoring, ends[self._strata]), outcome.time)
        times = np.array([event, censoring] if competing is None else [event, competing, censoring])
        return [
            replace(
                outcome, y=1.0 * (first == 0), competing=None if competing is None else 1.0 * (first == 1), time=time
            )
            for first, time in zip(times.argmin(axis=0), times.min(axis=0), strict=True)
        ]

    def _drawn_times(self, eta: Floats, random: np.random.Generator, draws: int) -> list[Floats]:
        """(draws, n) times of the event and then, if the model has them, of the competing events."""
        outcome = self.outcome
        # Each period has its own draw, and a row's event is the first of them.
        exponentials = random.exponential(size=(draws, len(outcome.episodes)))
        since = None if outcome.entry is None else outcome.by_episode(outcome.entry)
        times = type(self)(outcome.episodes)._event_times(eta[0], exponentials, since)
        return [times.reshape(draws, len(outcome), -1).min(axis=2)]

    def _event_times(self, eta: Floats, exponentials: Floats, since: Floats | None) -> Floats:
        """When each row's cumulative hazard after `since` reaches these values; infinite if never."""
        sets = self.outcome.risk_sets
        log_hazards = self.on(self.outcome.all_rows_once).sums(eta[None, None]).log_cumulative_hazard()[0]
        times, log_goals = np.full(exponentials.shape, np.inf), np.log(exponentials) - eta
        for stratum in np.unique(sets.stratum):
            rows, steps = self._strata == stratum, sets.stratum == stratum
            goals = log_goals[:, rows]
            if since is not None:
                passed = np.searchsorted(sets.time[steps], since[rows], side="right")
                goals = np.logaddexp(goals, np.append(-np.inf, log_hazards[steps])[passed])
            times[:, rows] = np.append(sets.time[steps], np.inf)[np.searchsorted(log_hazards[steps], goals, "right")]
        return times
