"""A model's full equation, as rows of a table."""

from typing import Any

import numpy as np

from pipeline.design.formulas import design_formulas
from pipeline.models.families import family_of
from pipeline.prediction.model_file import SavedModel


def equation(model: SavedModel) -> dict[str, Any]:
    family, formulas = family_of(model.response.outcome(0)), design_formulas(model.design)
    # A polynomial's terms cancel, so its coefficients need every digit.
    digits = 17 if any(encoding.degree > 1 for encoding in model.design.encodings.values()) else 12
    multiplies = dict.fromkeys(family.ancillary_names, "1") | {
        prefix + column: formula for prefix in family.equation_names for column, formula in formulas.items()
    }
    rows = [
        {"name": name, "coefficient": f"{value:.{digits}g}", "formula": multiplies[name]}
        for name, value in model.coefficients.items()
        if value or name in family.ancillary_names
    ]
    found = {"definitions": model.derive | model.reduction.definitions(model.fit.predictors), "rows": rows}
    if model.response.family != "cox":
        return found
    shift = (model.slopes @ model.centre - model.design.to_raw(model.slopes)[0])[0]
    return found | {"centre": f"{shift:.12g}", "survival": _baseline_survival(model)}


def _baseline_survival(model: SavedModel) -> list[list[str]]:
    rows = []
    for place, stratum in enumerate(model.response.strata_names or [""]):
        family = family_of(model.response.outcome(1, strata=np.array([place]) if stratum else None))
        for name, risk in family.predict(model.baseline[None], np.zeros((1, 1, 1))).items():
            rows.append([stratum, name, f"{1 - risk[0, 0]:.12g}"])
    return rows
