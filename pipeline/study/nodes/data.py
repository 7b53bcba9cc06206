"""From the file to the analysed rows, and the wall that the plan sits behind."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import numpy as np

from pipeline.data.cohort import Cohort, assemble
from pipeline.data.predictors import Predictors
from pipeline.data.read import read_table
from pipeline.design.outcome import outcome_of
from pipeline.models.outcome import Outcome
from pipeline.spec.load import Source
from pipeline.spec.response import ResponseSpec
from pipeline.study.dag import Node


def nodes(source: Source) -> Iterator[Node]:
    spec = source.spec
    yield Node("table", read_table, options={"block": spec.data, "home": source.home})
    yield Node("cohort", assemble, ("table",), {"spec": spec})
    yield Node("row_flow", row_flow, ("cohort",), publish=(), side="wall")
    yield Node("predictors", predictors, ("cohort",), side="wall")
    yield Node("outcome", outcome, ("cohort",), {"response": spec.response})
    yield Node("margin", margin, ("outcome",), side="wall")


def row_flow(cohort: Cohort) -> dict[str, Any]:
    data = {"rows_read": cohort.rows_read, "rows_used": len(cohort.response), "flow": cohort.flow}
    clusters = None if cohort.clusters is None else int(cohort.clusters.max()) + 1
    return {"data": data | {"clusters": clusters}, "cautions": cohort.cautions}


def predictors(cohort: Cohort) -> Predictors:
    return cohort.predictors


def outcome(cohort: Cohort, *, response: ResponseSpec) -> Outcome:
    return outcome_of(cohort.response, response)


def margin(outcome: Outcome) -> Outcome:
    """The response's values in sorted order, which says nothing of which row has which."""
    order = np.lexsort([outcome.y] if outcome.time is None else [outcome.y, outcome.time])
    return replace(outcome, offset=None, strata=None).take(order)
