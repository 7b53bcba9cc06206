"""The effect of moving one predictor, with the others held at typical values."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from pipeline.data.predictors import Predictors
from pipeline.models.arrays import Floats
from pipeline.models.family import Family
from pipeline.procedure.fits import Fit
from pipeline.procedure.inference import Inference
from pipeline.procedure.sampling import Estimate
from pipeline.spec.predictors import Form

Value = float | str


@dataclass(frozen=True, kw_only=True)
class Effect(Estimate):
    """On the linear predictor's scale."""

    predictor: str
    start: Value
    end: Value
    equation: str | None = None
    """For a categorical response, the level that is set against the reference."""
    ratio: Estimate | None = None
    """The exponential, where readers use that."""


def ratio_name(family: Family) -> str | None:
    return "ratio of medians" if family.outcome.transform == "log" else family.ratio


def typical_values(frame: pd.DataFrame, names: Sequence[str]) -> dict[str, Value]:
    """Each predictor's median or commonest level."""
    return {
        name: frame[name].value_counts(sort=False).idxmax()
        if isinstance(frame[name].dtype, pd.CategoricalDtype)
        else float(frame[name].median())
        for name in names
    }


def contrast_ends(values: pd.Series, form: Form) -> tuple[float, float]:
    if form.contrast:
        return form.contrast
    least, first, third, most = np.nanquantile(values.to_numpy(float), [0, 0.25, 0.75, 1]).tolist()
    two_valued = not values.between(least, most, inclusive="neither").any()
    return (least, most) if two_valued or first == third else (first, third)


def design_rows(fit: Fit, typical: Mapping[str, Value], changes: Sequence[Mapping[str, Value]]) -> Floats:
    """(m, p): the centred design at the typical values, with each set of changes made."""
    return fit.rows({name: [change.get(name, value) for change in changes] for name, value in typical.items()})


def effects(
    family: Family,
    fit: Fit,
    inference: Inference,
    predictors: Predictors,
    typical: Mapping[str, Value],
    names: Sequence[str],
) -> dict[str, Effect]:
    """Of the named predictors. A contrast that the data cannot estimate is left out."""
    moves: list[tuple[str, str, Value, Value]] = []
    for name in names:
        if levels := fit.design.encodings[name].levels:
            moves += [(f"{name}={level}", name, levels[0], level) for level in levels[1:]]
        else:
            moves.append((name, name, *contrast_ends(predictors.frame[name], predictors.forms[name])))
    if not moves:
        return {}
    ends = design_rows(fit, typical, [{name: value} for _, name, *values in moves for value in values])
    differences = ends[1::2] - ends[::2]
    estimable = inference.aliasing.estimable(differences)
    found = {}
    for prefix, equation in zip(family.equation_names, np.eye(family.equations), strict=True):
        estimates = inference.contrasts(family, fit, np.kron(equation, differences))
        for (key, name, start, end), estimate, known in zip(moves, estimates, estimable, strict=True):
            if known:
                ratio = exponential(estimate) if ratio_name(family) else None
                found[prefix + key] = Effect(
                    **vars(estimate),
                    predictor=name,
                    start=start,
                    end=end,
                    equation=prefix[:-1] or None,
                    ratio=ratio,
                )
    return found


def exponential(estimate: Estimate) -> Estimate:
    with np.errstate(over="ignore"):
        low, high = (None if end is None else float(np.exp(end)) for end in (estimate.low, estimate.high))
        return Estimate(float(np.exp(estimate.estimate)), low=low, high=high)
