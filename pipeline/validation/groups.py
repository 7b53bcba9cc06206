"""The performance of given predictions within groups of rows, such as centres or subgroups."""

import math
from collections.abc import Mapping
from dataclasses import field, replace

import numpy as np

from pipeline.data.survey import Survey
from pipeline.data.weights import effective_share, weights_of
from pipeline.frozen import frozen
from pipeline.models.arrays import Floats, Ints
from pipeline.models.family import Family, Target
from pipeline.models.outcome import Outcome, episodes_of
from pipeline.models.slope import classical_slope_variance
from pipeline.models.survival.censoring import risk_names
from pipeline.models.survival.censoring_model import with_censoring_model
from pipeline.records import MIN_ROWS, UNPUBLISHED
from pipeline.responses.metric_names import split_horizon
from pipeline.responses.sums import predictable
from pipeline.validation import decision
from pipeline.validation.intervals import Variance, metric_interval
from pipeline.validation.predictions import Predictions, enough_sets
from pipeline.validation.results import MetricEstimate
from pipeline.validation.scoring import Scoring
from pipeline.validation.standard_errors import Assessed, Influence, assess
from pipeline.validation.units import Units

# Of a group's rows. With fewer censored than this, its risk by a horizon is known though few rows outlast it.
_FEW_CENSORED = 0.1
# The upper 95% limit of a Poisson mean, from a count of 0.
_LIMIT_WITHOUT_EVENTS = -math.log(0.025)
# With fewer rows, the steps of a curve over closely spaced thresholds would be those of single rows.
MIN_CURVE_ROWS = 100


@frozen
class Group:
    rows: Ints
    events: int | None = None
    """None if the response marks no event, or if the count may not be published."""


@frozen
class BenefitCurve:
    thresholds: Floats
    treat_all: Floats
    estimate: Floats


@frozen
class NetBenefit(BenefitCurve):
    low: Floats
    high: Floats
    over_range: BenefitCurve | None = field(default=None, metadata=UNPUBLISHED)
    """For a figure, if the group is large enough."""


@frozen
class GroupPerformance:
    """It lacks the metrics that are undefined in its rows, and has none if they are too few."""

    rows: int
    events: int | None = None
    metrics: dict[str, MetricEstimate] = field(default_factory=dict)
    decision: dict[str, NetBenefit] | None = None
    """By target."""
    unpredicted: int | None = None
    """The rows that had no prediction, because their fit failed or had not seen their stratum."""
    short_follow_up: tuple[str, ...] | None = None
    """The horizons that too few of its rows reach."""
    variances: dict[str, float] = field(default_factory=dict, metadata=UNPUBLISHED)
    without_events: dict[str, float] = field(default_factory=dict, metadata=UNPUBLISHED)
    """For each O/E ratio of 0, the events that were expected."""


def group_performance(
    scoring: Scoring, predictions: Predictions, group: Group, *, classical_slope: bool = False
) -> GroupPerformance:
    """With `classical_slope`, independent rows' slope has the variance from the information, which is steadier."""
    size = len(group.rows)
    if size < MIN_ROWS:
        return GroupPerformance(size)
    rows = group.rows[predictions.weights[:, group.rows].any(axis=0)]
    if len(rows) < MIN_ROWS:
        return GroupPerformance(size, group.events, unpredicted=size)
    family, own = _restricted(scoring.family, predictions, rows)
    short, unpredicted = _short_horizons(family), size - len(rows)
    expected = own.expected.copy()
    for index in range(len(family.targets)):
        scored = int((~np.isnan(expected[:, index]) & (own.weights > 0)).any(axis=0).sum())
        unpredicted = max(unpredicted, size - scored)
        if scored < MIN_ROWS:
            expected[:, index] = np.nan
    own = replace(own, expected=expected)
    with np.errstate(divide="ignore", invalid="ignore"):
        assessed = {name: one for name, one in assess(family, own).items() if split_horizon(name)[1] not in short}
        assessed |= _calibration_in_the_large(family, own)
    if classical_slope and "slope" in assessed and _has_classical_variance(family, own):
        assessed["slope"] = Assessed(
            assessed["slope"].estimate, Variance(*classical_slope_variance(family, own.eta[0]))
        )
    metrics = {name: metric_interval(name, *one) for name, one in assessed.items()}
    variances = {
        name: one.variance.value for name, one in assessed.items() if one.variance and metrics[name].low is not None
    }
    without_events, curves = {}, {}
    for target, predicted in zip(family.targets, expected.swapaxes(0, 1), strict=True):
        if target.horizon in short or np.isnan(predicted).all():
            continue
        predicted, known = predictable(predicted)
        weights = own.weights if known is None else own.weights * known
        if (name := target.metric_name("oe")) in metrics and metrics[name].estimate == 0:
            observable = weights if target.weights is None else weights * (target.weights > 0)
            without_events[name] = events = _expected_events(family.outcome, observable, predicted)
            metrics[name] = MetricEstimate(0.0, 0.0, _LIMIT_WITHOUT_EVENTS / events)
        if len(scoring.thresholds):
            curves[target.name] = _net_benefit(target, predicted, family.outcome.weighted(weights), own.units, scoring)
    return GroupPerformance(
        size, group.events, metrics, curves or None, unpredicted or None, short or None, variances, without_events
    )


def _expected_events(outcome: Outcome, counts: Floats, predicted: Floats) -> float:
    """From (S, n) sets of predictions. Under weights, the weighted mean risk times Kish's effective number of rows."""
    weights = outcome.weighted(counts)
    effective = (
        counts.sum() / len(counts) * effective_share(weights_of(np.flatnonzero(counts.sum(axis=0)), outcome.weights))
    )
    return float(effective * np.average(predicted, weights=weights))


def _restricted(family: Family, predictions: Predictions, rows: Ints) -> tuple[Family, Predictions]:
    """To these rows. Their censoring is modelled anew, since groups differ in follow-up."""
    outcome = family.outcome.take(rows)
    own = type(family)(replace(outcome, censoring_ratios=None))
    if [target.name for target in own.targets] != [target.name for target in family.targets]:
        # These rows would choose other cut points of the response than those that were predicted.
        return family, predictions.among(np.isin(np.arange(len(family.outcome)), rows))
    if outcome.censoring_ratios is not None:
        # Their logarithm is linear in the primary model's linear predictor.
        own = with_censoring_model(own, np.log(outcome.censoring_ratios)[None, None])
    eta = predictions.eta[..., episodes_of(rows, outcome.periods)]
    units = _units(predictions.units.clusters, rows, outcome)
    folds = None if predictions.folds is None else predictions.folds[:, rows]
    return own, Predictions(eta, predictions.expected[..., rows], predictions.weights[:, rows], units, folds)


def _units(clusters: Ints | None, rows: Ints, outcome: Outcome) -> Units:
    """A group that lies within one cluster is judged given that cluster, so its people are the units."""
    if (survey := outcome.survey) and len(survey.strata) == 1:
        people = np.unique(rows if outcome.people is None else outcome.people, return_inverse=True)[1]
        return Units(len(rows), people, Survey(survey.weights, people, np.array([max(people.max() + 1, 2)])))
    if outcome.survey:
        return Units(len(rows), None if clusters is None else clusters[rows], outcome.survey)
    for units in None if clusters is None else clusters[rows], outcome.people:
        if units is not None and 1 < len(np.unique(units)) < len(rows):
            return Units(len(rows), np.unique(units, return_inverse=True)[1])
    return Units(len(rows))


def _has_classical_variance(family: Family, predictions: Predictions) -> bool:
    independent = (
        predictions.units.clusters is None and not predictions.units.survey and bool(predictions.weights.all())
    )
    return independent and not (family.needs_sandwich or family.variance_is_mean)


def _short_horizons(family: Family) -> tuple[str, ...]:
    outcome, short = family.outcome.as_scored, []
    for horizon, name in zip(outcome.horizons, risk_names(outcome), strict=True):
        reached = outcome.since_entry.exit >= horizon
        censored = ~reached & (outcome.any_event == 0)
        if reached.sum() < MIN_ROWS and censored.mean() > _FEW_CENSORED:
            short.append(name.removeprefix("risk_"))
    return tuple(short)


def _calibration_in_the_large(family: Family, predictions: Predictions) -> Mapping[str, Assessed]:
    """For one mean or risk that every row shows. It needs no baseline, which differs between the folds' fits."""
    from scipy.optimize import brentq
    from scipy.special import expit, logit

    if len(family.targets) != 1 or (target := family.targets[0]).horizon or target.scale == "positive":
        return {}
    (predicted, known), observed = predictable(predictions.expected[:, 0]), target.observed
    weights = family.outcome.weighted(predictions.weights if known is None else predictions.weights * known)
    if not weights.any():
        return {}
    if target.scale == "real":
        shift = float(np.average(observed - predicted, weights=weights))
        fitted, information = predicted + shift, weights
    elif np.ptp(observed[weights.any(axis=0)]):
        log_odds = np.clip(logit(predicted), -40, 40)
        shift = brentq(lambda shift: (weights * (observed - expit(log_odds + shift))).sum(), -80, 80)
        fitted = expit(log_odds + shift)
        information = weights * fitted * (1 - fitted)
    else:
        return {}
    by_row = weights * (observed - fitted) / information.sum(axis=1, keepdims=True)
    influence = Influence.of_rows({"intercept": by_row}, weights, predictions.units)
    return {"intercept": Assessed(shift, influence.variance("intercept"))}


def _benefit_curve(target: Target, predicted: Floats, weights: Floats, thresholds: Floats) -> BenefitCurve:
    (tallies,) = decision.tally(target, predicted, thresholds, [weights])
    tallies = tallies.sum(axis=0, keepdims=True)
    with np.errstate(invalid="ignore"):
        return BenefitCurve(
            thresholds, decision.treat_all(tallies, thresholds), decision.net_benefit(tallies, thresholds)[0]
        )


def _net_benefit(target: Target, predicted: Floats, weights: Floats, units: Units, scoring: Scoring) -> NetBenefit:
    curve, large = (
        _benefit_curve(target, predicted, weights, scoring.thresholds),
        weights.any(axis=0).sum() >= MIN_CURVE_ROWS,
    )
    over_range = _benefit_curve(target, predicted, weights, scoring.threshold_range) if large else None
    sets, margins = enough_sets(units.rows), []
    shares = weights[:sets] if target.weights is None else weights[:sets] * target.weights
    with np.errstate(invalid="ignore"):
        shares = shares / shares.sum(axis=1, keepdims=True)
    for threshold in curve.thresholds:
        # Net benefit is a weighted mean of these gains.
        gains = (predicted[:sets] >= threshold) * (target.observed - threshold) / (1 - threshold)
        by_row = shares * (gains - (shares * gains).sum(axis=1, keepdims=True))
        variance = Influence.of_rows({"": by_row}, weights[:sets], units).variance("")
        margins.append(variance.margin if variance and variance.value > 1e-20 else np.nan)
    return NetBenefit(**vars(curve), low=curve.estimate - margins, high=curve.estimate + margins, over_range=over_range)
