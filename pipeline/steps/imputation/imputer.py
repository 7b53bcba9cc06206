"""Imputation for rows that come without their response."""

import pandas as pd

from pipeline.spec.base import Frozen


class Imputer(Frozen):
    columns: dict[str, tuple[str, ...]]
    """The predictors and auxiliary columns that it reads, each with its levels; a number has none."""

    def complete(self, frame: pd.DataFrame) -> pd.DataFrame:
        raise NotImplementedError
