"""The table of characteristics."""

from typing import Any

import pandas as pd

from pipeline.data.cohort import Cohort
from pipeline.engine.dag import Node
from pipeline.engine.serialise import plain
from pipeline.responses import kind_for
from pipeline.spec.response import ResponseSpec
from pipeline.study.describe import as_groups, characteristics
from pipeline.study.nodes.plan import PlanSteps

_BANDS = ["Lower half", "Upper half"]


def characteristics_step(plan: PlanSteps) -> Node[dict[str, Any]]:
    return plan.graph.add("characteristics", table, after=[plan.budget.approval], store=True)(
        plan.data.cohort.output, response=plan.spec.response, by_exposure=plan.spec.purpose == "effect"
    )


def table(cohort: Cohort, *, response: ResponseSpec, by_exposure: bool) -> dict[str, Any]:
    frame, described = cohort.predictors.frame, kind_for(response).described(cohort.response, response)
    exposures = [name for name, form in cohort.predictors.forms.items() if by_exposure and form.role == "exposure"]
    by = as_groups(frame[exposures[0]] if exposures else described["y"])
    if not isinstance(by.dtype, pd.CategoricalDtype):
        by = pd.cut(by, [-float("inf"), by.median(), float("inf")], labels=_BANDS)
    return plain({"by": exposures[0] if exposures else None} | characteristics(frame, described, by))
