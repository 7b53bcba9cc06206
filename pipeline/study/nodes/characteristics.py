"""The table of characteristics."""

from collections.abc import Iterator
from typing import Any

import pandas as pd

from pipeline.data.cohort import Cohort
from pipeline.spec.load import Source
from pipeline.spec.response import ResponseSpec
from pipeline.study.dag import Node
from pipeline.study.describe import as_groups, characteristics, response_columns
from pipeline.study.results import plain

_BANDS = ["Lower half", "Upper half"]


def nodes(source: Source) -> Iterator[Node]:
    options = {"response": source.spec.response, "by_exposure": source.spec.purpose == "effect"}
    yield Node("characteristics", table, ("cohort",), options, ("characteristics",), after=("approval",), store=True)


def table(cohort: Cohort, *, response: ResponseSpec, by_exposure: bool) -> dict[str, Any]:
    frame, described = cohort.predictors.frame, response_columns(cohort.response, response)
    exposures = [name for name, form in cohort.predictors.forms.items() if by_exposure and form.role == "exposure"]
    by = as_groups(frame[exposures[0]] if exposures else described["y"])
    if not isinstance(by.dtype, pd.CategoricalDtype):
        by = pd.cut(by, [-float("inf"), by.median(), float("inf")], labels=_BANDS)
    return plain({"by": exposures[0] if exposures else None} | characteristics(frame, described, by))
