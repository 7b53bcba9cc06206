"""Outcome-blind reduction."""

from collections.abc import Sequence

import pandas as pd

from pipeline.data.predictors import Predictors
from pipeline.errors import InputError
from pipeline.spec.base import Frozen
from pipeline.spec.reduction import ReductionSpec


class Reduction(Frozen):
    """A chain of fitted steps."""

    def apply(self, frame: pd.DataFrame) -> pd.DataFrame:
        return frame

    def reduce(self, predictors: Predictors) -> Predictors:
        """The reduced frame, with the forms of its columns."""
        return predictors


def learn_reduction(steps: Sequence[ReductionSpec], predictors: Predictors) -> Reduction:
    if steps:
        raise InputError.at(("reduction",), "Reduction is not available yet.", "Remove it.")
    return Reduction()
