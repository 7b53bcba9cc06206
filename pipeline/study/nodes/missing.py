"""Missing cells: where they are, their imputation, and what dropping them costs."""

from collections.abc import Iterator, Mapping

import numpy as np
import pandas as pd

from pipeline.data.cohort import Cohort
from pipeline.data.predictors import Predictors
from pipeline.design.matrix import Design
from pipeline.models.sample import random_stream
from pipeline.procedure.imputations import Imputing, imputation_count, impute
from pipeline.spec.load import Source
from pipeline.steps.imputation.scheme import Scheme
from pipeline.study.dag import Node
from pipeline.study.nodes.design import design_steps


def nodes(source: Source) -> Iterator[Node]:
    spec, missing = source.spec, source.spec.missing
    blind = "blind_scheme" if spec.imputes else None
    yield Node("completed", completed, ("predictors", blind), {"seed": spec.seed}, side="plan")
    if missing and spec.imputes:
        yield Node("auxiliary", auxiliary, ("cohort",), side="wall")
        yield Node("blind_scheme", Scheme.of, ("predictors", "auxiliary"), side="plan", timed_as="impute")
        yield Node("scheme", scheme, ("blind_scheme", design_steps(spec)), side="plan", timed_as="impute")
        yield Node("imputations", imputation_count, ("scheme",), {"asked": missing.imputations}, side="plan")
        inputs = ("scheme", "outcome", "imputations")
        yield Node("impute", impute, inputs, {"seed": spec.seed}, after=("approval",), store=True)
        yield Node("imputing", Imputing, ("scheme", "impute"), {"per_resample": missing.per_resample})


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
