"""Missing cells: where they are, their imputation, and what dropping them costs."""

from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np
import pandas as pd

from pipeline.data.cohort import Cohort
from pipeline.data.predictors import Predictors
from pipeline.design.matrix import Design
from pipeline.models.sample import random_stream
from pipeline.procedure.fits import Fits
from pipeline.procedure.imputations import Imputing, imputation_count, impute
from pipeline.procedure.procedure import Procedure
from pipeline.spec.load import Source
from pipeline.steps.imputation.scheme import Scheme
from pipeline.study.dag import Node
from pipeline.study.missingness import broken_identities, imputed_values, loss, patterns
from pipeline.study.nodes.design import design_steps


def nodes(source: Source) -> Iterator[Node]:
    spec, missing = source.spec, source.spec.missing
    blind = "blind_scheme" if spec.imputes else None
    yield Node("completed", completed, ("predictors", blind), {"seed": spec.seed}, side="plan")
    if missing:
        yield Node("missingness", patterns, ("cohort",), {"method": missing.method}, (), side="wall")
    if missing and not spec.imputes:
        options = {"has_events": spec.response.type in ("binary", "survival")}
        yield Node("lost_rows", loss, ("cohort",), options, ("missing", "lost"))
    if missing and spec.imputes:
        yield Node("auxiliary", auxiliary, ("cohort",), side="wall")
        yield Node("blind_scheme", Scheme.of, ("predictors", "auxiliary"), side="plan", timed_as="impute")
        yield Node("scheme", scheme, ("blind_scheme", design_steps(spec)), side="plan", timed_as="impute")
        yield Node("imputations", imputation_count, ("scheme",), {"asked": missing.imputations}, side="plan")
        yield Node("identities", broken_identities, ("blind_scheme",), publish=("cautions",), side="plan")
        inputs = ("scheme", "outcome", "imputations")
        yield Node("impute", impute, inputs, {"seed": spec.seed}, after=("approval",), store=True)
        yield Node("imputing", Imputing, ("scheme", "impute"), {"per_resample": missing.per_resample})
        yield Node("imputed_values", imputed_values, ("imputing",), publish=("missing",))
        for name in spec.models:
            fitted = (f"procedure:{name}", f"fit:{name}", f"summary:{name}")
            yield Node(f"fmi:{name}", missing_information, fitted, publish=("missing", "fmi", name))


def auxiliary(cohort: Cohort) -> pd.DataFrame:
    return cohort.auxiliary


def completed(predictors: Predictors, scheme: Scheme | None, *, seed: int) -> Predictors:
    """One outcome-blind imputation, for the plan to learn from."""
    if scheme is None or not scheme.incomplete:
        return predictors
    frame = scheme.blindly_completed(np.ones(len(predictors.frame)), random_stream(seed, "completed"))
    return Predictors(frame, predictors.forms)


def scheme(blind: Scheme, designs: Mapping[str, Design]) -> Scheme:
    return blind.for_models(designs.values())


def missing_information(procedure: Procedure, final: Fits, summary: dict[str, Any]) -> dict[str, float] | None:
    """For each term, the largest fraction among its coefficients."""
    design, found = final.only.design, dict[str, float]()
    for prefix in procedure.family.equation_names:
        for column in design.columns:
            if (fmi := summary["coefficients"].get(prefix + column.name, {}).get("fmi")) is not None:
                term = design.term_names[column.term]
                found[term] = max(found.get(term, 0), fmi)
    return found or None
