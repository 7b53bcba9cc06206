"""The time to an event, which may be censored, modelled by Cox regression."""

import math

import numpy as np
import pandas as pd

from pipeline.data.levels import match_cells
from pipeline.data.predictors import frame_of
from pipeline.data.response import (
    StudySetting,
    read_events,
    require_events,
    setting_columns,
    status_codes,
    with_study_status,
)
from pipeline.data.table import Table
from pipeline.errors import InputError, listing
from pipeline.models.arrays import Floats
from pipeline.models.family import Family
from pipeline.models.outcome import Outcome
from pipeline.responses.axes import Observed, ResponseAxis, of_target, target_index
from pipeline.responses.follow_up import (
    follow_up,
    horizons_of,
    read_entry,
    read_times,
    require_followed,
    require_within_follow_up,
    spans_of,
    status_and_hazard,
)
from pipeline.responses.kind import Diagnostic, LimitingSize, ResponseKind, Setting
from pipeline.responses.parts import (
    either,
    event_codes,
    event_is_evident,
    named_events,
    no_setting,
    setting_covariates,
    time_label,
    with_unit,
)
from pipeline.responses.riley import Expected, Riley, likelihood_criteria, minimum_size, survival_r2, without_criteria
from pipeline.responses.sums import Comparison, Tallies, concordances, log_observed_over_expected, risk_metrics
from pipeline.responses.survival_pairs import survival_comparisons
from pipeline.responses.wording import MethodsWording, RileyWording, status_coding
from pipeline.spec.response import STATUS_KEYS, ResponseSpec
from pipeline.steps.imputation.likelihoods import Hazards, RowLikelihood


class Survival(ResponseKind):
    column_with_unit = "time"
    leading_metric = "c"
    diagnostics: tuple[Diagnostic, ...] = ("proportional_hazards", "martingale_residuals", "one_step_distance")

    def read(self, table: Table, spec: ResponseSpec) -> pd.DataFrame:
        return frame_of(
            {"y": read_events(table, spec)} | read_times(table, spec) | setting_columns(table, spec), len(table)
        )

    def codes(self, table: Table, response: pd.DataFrame, spec: ResponseSpec) -> tuple[str, ...]:
        return status_codes(table, spec)

    def read_like_study(self, table: Table, spec: ResponseSpec, codes: tuple[str, ...]) -> pd.DataFrame:
        return self.read(table, with_study_status(table, spec, codes))

    def setting(self, table: Table, study: StudySetting) -> Setting:
        setting = no_setting(table)
        if study.entry:
            entry = read_entry(table, study.entry)
            setting = Setting({"entry": entry}, ~np.isnan(entry))
        if not study.strata:
            return setting
        cells = setting_columns(table, study)["strata"]
        strata = match_cells(cells, study.strata_names)
        fault = f"is not in one of the study's strata ({listing(map(repr, study.strata_names))})"
        fix = "The model has no baseline hazard for it. Correct or remove the row."
        table.refuse_where((strata < 0) & (cells.codes >= 0), study.strata[0], fault, fix)
        return Setting(setting.per_row | {"strata": strata}, setting.known & (strata >= 0))

    def measured_columns(self, spec: ResponseSpec) -> tuple[str, ...]:
        return tuple(filter(None, [spec.time, spec.entry]))

    def require_estimable(self, response: pd.DataFrame, spec: ResponseSpec) -> None:
        require_events(response)
        if spec.strata and response["strata"].is_unique:
            cause = "Each row is alone in its stratum, so no two rows can be compared."
            raise InputError.at(("response", "strata"), cause, "Stratify by a column with few values.")
        require_followed(response, spec.horizons)

    def require_scorable(self, response: pd.DataFrame, spec: ResponseSpec) -> None:
        require_events(response)
        require_within_follow_up(response, spec.horizons)

    def outcome(self, response: pd.DataFrame, spec: ResponseSpec) -> Outcome:
        strata = response["strata"].cat if spec.strata else None
        horizons = horizons_of(response, spec)
        return Outcome(
            spec.family,
            response["y"].to_numpy(float),
            time=response["time"].to_numpy(float),
            strata=None if strata is None else strata.codes.to_numpy(np.intp),
            strata_names=() if strata is None else tuple(strata.categories),
            horizons=horizons,
            entry=response["entry"].to_numpy(float) if spec.entry else None,
            people=response["person"].to_numpy(np.intp) if "person" in response else None,
            spans=spans_of(response, horizons),
            ties=spec.ties,
        )

    def described(self, response: pd.DataFrame, spec: ResponseSpec) -> dict[str, pd.Series]:
        entry = {"entry": response["entry"]} if spec.entry else {}
        return {"y": named_events(response, "Censored"), **entry, "time": follow_up(response)}

    def events(self, response: pd.DataFrame) -> int | None:
        return int(response["y"].sum())

    def limiting_size(self, margin: Outcome) -> LimitingSize:
        return LimitingSize(int(margin.y.sum()), "events")

    def riley(self, margin: Outcome, parameters: int, expected: Expected) -> Riley | None:
        if margin.people is not None:
            return without_criteria(expected)
        rate = float(margin.y.mean())
        max_r2 = -math.expm1(2 * rate * (math.log(rate) - 1))
        return minimum_size(
            parameters,
            expected,
            max_r2,
            lambda r2: likelihood_criteria(parameters, r2, max_r2),
            lambda c: survival_r2(c, rate),
        )

    def small_sample_caution(self, margin: Outcome) -> str | None:
        return None

    def comparisons(self, family: Family) -> list[Comparison]:
        return survival_comparisons(family)

    def metrics(self, family: Family, tallies: Tallies) -> dict[str, Floats]:
        return concordances(tallies) | risk_metrics(family.targets, tallies)

    def metric_titles(self, spec: ResponseSpec) -> dict[str, str]:
        return {"c": "Harrell's C", "r2": "Nagelkerke's R²"}

    def metric_notes(self, spec: ResponseSpec) -> dict[str, str]:
        notes = ["C compares only pairs within the same stratum."] if spec.strata else []
        if spec.entry:
            notes.append("C compares pairs that are at risk at the same time, and so gives the time scale no credit.")
        by_metric = {"c": " ".join(notes)} if notes else {}
        if spec.entry and spec.horizons:
            by_metric["c_uno"] = "Uno's C and the AUC rank the predicted risks, which depend on the time of entry too."
        return by_metric

    def calibration_in_the_large(self, family: Family, baseline: Floats, eta: Floats, weights: Floats) -> Floats:
        """log(observed / expected risk) at the last horizon."""
        if not family.targets:
            return np.full(len(eta), np.nan)
        return log_observed_over_expected(family, eta, family.expected(baseline, eta), weights)

    def imputation_covariates(self, outcome: Outcome, counts: Floats) -> list[Floats]:
        return [*status_and_hazard(outcome, counts), *setting_covariates(outcome)]

    def imputation_likelihood(self, outcome: Outcome, counts: Floats) -> RowLikelihood:
        return Hazards.of(outcome)

    def axes(self, outcome: Outcome, spec: ResponseSpec) -> list[ResponseAxis]:
        hazard = outcome.risk_sets.nelson_aalen(outcome.weighted(np.ones(len(outcome))))
        note = (
            "A censored time is not a measurement, so the outcome is replaced by "
            "its martingale residual from a model without "
            f"predictors: its events less those expected{' in its stratum' if spec.strata else ''} over its follow-up. "
            "A higher value means a higher hazard."
        )
        return [ResponseAxis(outcome.y - hazard, "Martingale residual", note)]

    def observed(self, family: Family, spec: ResponseSpec, key: str) -> Observed:
        index, horizon = target_index(family, key), time_label(key.removeprefix("risk_"), spec)
        note = (
            f"The outcome is coded 1 for an event by {horizon}, and 0 otherwise. Those censored earlier are left "
            "out, and the others are weighted by the inverse of the overall probability of remaining uncensored."
        )
        target = family.targets[index]
        return of_target(
            family, ResponseAxis(target.observed, f"Event by {horizon}", note, weights=target.weights), index
        )

    def coding(self, spec: ResponseSpec) -> str | None:
        others = [f"; {key}: {either(codes)}" for key in STATUS_KEYS[1:] if (codes := getattr(spec, key))]
        if event_is_evident(spec) and not (others or spec.hypothetical):
            return None
        hypothetical = "; deaths are censored, so risks are hypothetical" if spec.hypothetical else ""
        return f"event: {event_codes(spec)}{''.join(others)}{hypothetical}"

    def methods_wording(self, spec: ResponseSpec) -> MethodsWording:
        unit = f", in {spec.unit}" if spec.unit and spec.unit != spec.time else ""
        return MethodsWording(
            definition=f"a time to event (time variable: {spec.time}{unit}), with {status_coding(spec)}",
            limiting_size="the number of events",
            effects="hazard ratios",
            standardised="risks and restricted mean survival times",
            measures=("c", "c_uno", "intercept", "slope"),
            measures_at_horizons=("auc", "brier", "scaled_brier", "oe", "ici", "e90"),
            riley=RileyWording("Cox–Snell R²", "riley2019_events", "shrinkage and optimism"),
            baseline="baseline hazard",
            censored=True,
            rate_model="hazard model",
        )

    def model_details(self, spec: ResponseSpec) -> str:
        stratified = f" and stratified by {' and '.join(spec.strata)}" if spec.strata else ""
        return f", with {spec.ties.capitalize()}'s method for ties{stratified}"

    def prediction_label(self, spec: ResponseSpec, response: str, key: str) -> str:
        if key.startswith("rmst_"):
            return f"{with_unit('Restricted mean survival time', spec)}, up to {time_label(key[5:], spec)}"
        return f"Risk by {time_label(key.removeprefix('risk_'), spec)}"

    def prediction_caveat(self, spec: ResponseSpec) -> str | None:
        if not spec.hypothetical:
            return None
        return (
            "The risks are hypothetical: they would hold if the censored deaths could be prevented without changing "
            "anything else, and are higher than the observed incidence."
        )
