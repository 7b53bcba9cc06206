"""A count, or with time at risk a rate, modelled by Poisson or negative binomial regression."""

import numpy as np
import pandas as pd

from pipeline.data.predictors import frame_of
from pipeline.data.response import (
    StudySetting,
    require_variation,
    setting_columns,
)
from pipeline.data.rounding import snapped_to_whole
from pipeline.data.table import Table
from pipeline.models.arrays import Floats
from pipeline.models.family import Family
from pipeline.models.outcome import Outcome
from pipeline.phrases import ROWS
from pipeline.responses.axes import RESPONSE, Observed, ResponseAxis
from pipeline.responses.kind import LimitingSize, ResponseKind, Setting
from pipeline.responses.parts import no_setting, with_unit
from pipeline.responses.riley import Expected, Riley, without_criteria
from pipeline.responses.sums import (
    Comparison,
    Tallies,
    by_value,
    concordances,
    intercept_shift,
    mean_squares,
    observed_over_expected,
)
from pipeline.responses.wording import MethodsWording
from pipeline.spec.response import ResponseSpec
from pipeline.steps.imputation.likelihoods import Counts, RowLikelihood


class Count(ResponseKind):
    column_with_unit = "y"
    leading_metric = "c"
    diagnostics = ("quantile_residuals", "quantile_normality", "overdispersion", "simulated_counts", "cooks_distance")

    def read(self, table: Table, spec: ResponseSpec) -> pd.DataFrame:
        counts = snapped_to_whole(table.numbers(spec.column))
        table.refuse_where(counts < 0, spec.column, "is a negative count", "Correct the cell.")
        fix = "Counts are whole numbers. For a rate, give the count and `person_time`."
        table.refuse_where(counts % 1 > 0, spec.column, "is a fractional count", fix)
        return frame_of({"y": counts} | setting_columns(table, spec), len(table))

    def codes(self, table: Table, response: pd.DataFrame, spec: ResponseSpec) -> tuple[str, ...]:
        return ()

    def read_like_study(self, table: Table, spec: ResponseSpec, codes: tuple[str, ...]) -> pd.DataFrame:
        return self.read(table, spec)

    def setting(self, table: Table, study: StudySetting) -> Setting:
        if not study.person_time:
            return no_setting(table)
        at_risk = setting_columns(table, study)["person_time"]
        return Setting({"offset": np.log(at_risk)}, ~np.isnan(at_risk))

    def measured_columns(self, spec: ResponseSpec) -> tuple[str, ...]:
        return (spec.column, *filter(None, [spec.person_time]))

    def require_estimable(self, response: pd.DataFrame, spec: ResponseSpec) -> None:
        require_variation(response, spec)

    def require_scorable(self, response: pd.DataFrame, spec: ResponseSpec) -> None:
        self.require_estimable(response, spec)

    def outcome(self, response: pd.DataFrame, spec: ResponseSpec) -> Outcome:
        offset = np.log(response["person_time"].to_numpy(float)) if spec.person_time else None
        return Outcome(spec.family, response["y"].to_numpy(float), offset=offset)

    def described(self, response: pd.DataFrame, spec: ResponseSpec) -> dict[str, pd.Series]:
        return {name: response[name] for name in ("y", "person_time") if name in response}

    def events(self, response: pd.DataFrame) -> int | None:
        return None

    def limiting_size(self, margin: Outcome) -> LimitingSize:
        events = int(margin.y.sum())
        if margin.family.endswith("negative_binomial") and events >= len(margin):
            return LimitingSize(len(margin), "rows")
        return LimitingSize(events, "events")

    def riley(self, margin: Outcome, parameters: int, expected: Expected) -> Riley | None:
        return without_criteria(expected)

    def small_sample_caution(self, margin: Outcome) -> str | None:
        return None

    def comparisons(self, family: Family) -> list[Comparison]:
        return by_value(family)

    def metrics(self, family: Family, tallies: Tallies) -> dict[str, Floats]:
        return concordances(tallies) | {"mse": mean_squares(tallies)[:, 0], "oe": observed_over_expected(tallies)[:, 0]}

    def metric_titles(self, spec: ResponseSpec) -> dict[str, str]:
        return {"c": "Harrell's C", "r2": "Nagelkerke's R²"}

    def metric_notes(self, spec: ResponseSpec) -> dict[str, str]:
        note = "C ranks the expected counts, so it credits the model with differences in time at risk too."
        return {"c": note} if spec.person_time else {}

    def calibration_in_the_large(self, family: Family, baseline: Floats, eta: Floats, weights: Floats) -> Floats:
        return intercept_shift(family, baseline, eta, weights)

    def imputation_covariates(self, outcome: Outcome, counts: Floats) -> list[Floats]:
        # The Poisson likelihood is linear in the count and the time at risk; the logarithms serve overdispersion.
        at_risk = [] if outcome.offset is None else [outcome.offset, np.exp(outcome.offset)]
        return [outcome.y, np.log1p(outcome.y), *at_risk]

    def imputation_likelihood(self, outcome: Outcome, counts: Floats) -> RowLikelihood:
        return Counts.of(outcome.y, outcome.offset)

    def axes(self, outcome: Outcome, spec: ResponseSpec) -> list[ResponseAxis]:
        if outcome.offset is None:
            return [ResponseAxis(outcome.y, with_unit(RESPONSE, spec))]
        at_risk, label = np.exp(outcome.offset), f"{RESPONSE} per unit of {spec.person_time}"
        note = "Each count is divided by its time at risk, which is also its weight in lines, smooths and means."
        return [ResponseAxis(outcome.y / at_risk, label, note, weights=at_risk)]

    def observed(self, family: Family, spec: ResponseSpec, key: str) -> Observed:
        (axis,) = self.axes(family.outcome, spec)
        at_risk = 1 if axis.weights is None else axis.weights
        return Observed(axis, lambda baseline, eta: family.expected(baseline, eta)[0, 0] / at_risk)

    def coding(self, spec: ResponseSpec) -> str | None:
        return None

    def methods_wording(self, spec: ResponseSpec) -> MethodsWording:
        capped = f" or, if smaller, the number of {ROWS}" if spec.family == "negative_binomial" else ""
        return MethodsWording(
            definition=f"a count over the time at risk in {spec.person_time}" if spec.person_time else "a count",
            rate_model="count model",
            limiting_size=f"the total count{capped}",
            effects="rate ratios",
            standardised="rates" if spec.person_time else "mean counts",
            measures=("c", "mse", "oe", "intercept", "slope", "ici", "e90"),
        )

    def model_details(self, spec: ResponseSpec) -> str:
        return f", with the log of {spec.person_time} as an offset" if spec.person_time else ""

    def prediction_label(self, spec: ResponseSpec, response: str, key: str) -> str:
        if key == "rate":
            return f"Rate of {response} per unit of {spec.person_time}"
        return with_unit(f"Mean {response}", spec)

    def prediction_caveat(self, spec: ResponseSpec) -> str | None:
        return None
