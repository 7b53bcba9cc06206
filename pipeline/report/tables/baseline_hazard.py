"""A survival model's baseline, as tables."""

from math import isnan

from pipeline.design.periods import periods_of
from pipeline.frozen import frozen
from pipeline.inference.coefficients import centring_offset
from pipeline.models.family import Family
from pipeline.prediction.model_file import SavedModel
from pipeline.report.document import Table
from pipeline.report.labels import Labels
from pipeline.responses.metric_names import split_horizon


def baseline_hazard_table(family: Family, model: SavedModel, labels: Labels, digits: int, limit: int) -> Table | None:
    if (baseline := family.baseline_hazard(model.baseline)) is None:
        return None
    strata, periods = model.response.strata_names, periods_of(model.design.cuts)
    centres = [baseline.eta + centring_offset(model.fit, model.slopes, k)[0] for k in range(model.design.periods)]
    rows = (
        [
            *([strata[stratum]] if strata else []),
            *([labels.period(periods[period])] if periods else []),
            f"{time:.12g}",
            f"{hazard:.{digits}g}",
            f"{centres[period]:.{digits}g}",
        ]
        for stratum, period, time, hazard in baseline.rows
    )
    return Table.of([*["Stratum"] * bool(strata), *["Period"] * bool(periods), "t", "H(t)", "c"], rows, limit)


@frozen
class BaselineSurvivalTable:
    centre: str
    """The linear predictor at which the survival is given."""
    survival: Table


def baseline_survival_table(
    family: Family, model: SavedModel, labels: Labels, digits: int, most: int
) -> BaselineSurvivalTable | None:
    if (baseline := family.baseline_survival(model.baseline)) is None:
        return None
    rows = (
        [
            stratum,
            labels.time(split_horizon(risk)[1] or ""),
            "beyond follow-up" if isnan(survival[index]) else f"{survival[index]:.{digits}g}",
        ]
        for index, stratum in enumerate(model.response.strata_names or ["All"])
        for risk, survival in baseline.survival.items()
    )
    centre = baseline.eta + centring_offset(model.fit, model.slopes)[0]
    return BaselineSurvivalTable(f"{centre:.{digits}g}", Table.of(["Stratum", "Horizon", "S"], rows, most))
