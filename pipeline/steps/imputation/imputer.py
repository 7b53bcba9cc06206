"""Imputation for rows that come without their response: held-out, external and new ones."""

from typing import Any

import numpy as np
import pandas as pd

from pipeline.data.predictors import frame_of
from pipeline.models.arrays import Floats
from pipeline.spec.base import Frozen
from pipeline.steps.imputation.variables import Encoded, Variable

_CHUNK_CELLS = 200_000
_RIDGE = 1e-8


class Imputer(Frozen):
    """Imputes each missing value by its best linear prediction from the observed predictors of its row.

    It reads no auxiliary column: one may be measured after the time of prediction, and so stand in for the response.
    """

    variables: tuple[Variable, ...]
    means: tuple[float, ...]
    precision: tuple[tuple[float, ...], ...]
    """The inverse covariance of the variables' columns, which holds the regression for every missingness pattern."""

    @classmethod
    def fit(cls, table: Encoded, moments: Floats) -> "Imputer":
        """`moments` are the cross-products of completed columns: the table's first, and a constant last."""
        rows, width = moments[-1, -1], table.spans[-1].stop
        means = moments[-1, :width] / rows
        covariance = moments[:width, :width] / rows - np.outer(means, means)
        # Covariances between variables shrink as columns grow many, which keeps a wide table's regressions stable.
        shrunk = covariance * rows / (rows + width)
        for span in table.spans:
            shrunk[span, span] = covariance[span, span]
        precision = np.linalg.inv(shrunk + _RIDGE * np.eye(width))
        return cls(variables=table.variables, means=means.tolist(), precision=precision.tolist())

    @property
    def columns(self) -> dict[str, tuple[str, ...]]:
        """The predictors that it reads, each with its levels; a number has none."""
        return {variable.name: variable.encoding.levels for variable in self.variables}

    def complete(self, frame: pd.DataFrame) -> pd.DataFrame:
        """The frame with no missing value in `columns`."""
        read = {}
        for name, levels in self.columns.items():
            read[name] = _factor(frame[name], levels) if levels else np.asarray(frame[name], float)
        filled = self.fill(Encoded(frame_of(read, len(frame)), self.variables))
        original = {name: frame[name].array for name in frame.columns}
        imputed = {name: filled[name].array for name in read}
        return frame_of(original | imputed, len(frame)).set_axis(frame.index)

    def fill(self, table: Encoded) -> pd.DataFrame:
        """As `complete`, for a table that is already encoded by these variables."""
        expected, columns = self._expected(table), {}
        for variable, span, missing in zip(self.variables, table.spans, table.missing, strict=True):
            column = table.frame[variable.name].array
            if missing.any():
                cells = np.array(column.codes if variable.encoding.levels else column)
                cells[missing] = variable.values(expected[missing, span])
                column = pd.Categorical.from_codes(cells, dtype=column.dtype) if variable.encoding.levels else cells
            columns[variable.name] = column
        return frame_of(columns, len(table.frame))

    def _expected(self, table: Encoded) -> Floats:
        """(n, q): the conditional mean of each missing cell. The other cells mean nothing."""
        means, precision = np.array(self.means), np.array(self.precision)
        centred = table.matrix - means
        centred *= ~table.missing_cells
        expected = centred @ precision
        for group in table.pattern_groups:
            step = max(_CHUNK_CELLS // group.patterns.shape[1] ** 2, 1)
            for start in range(0, len(group.rows), step):
                used, which = np.unique(group.pattern_of[start : start + step], return_inverse=True)
                absent = group.patterns[used]
                inverses = np.linalg.inv(precision[absent[:, :, None], absent[:, None]])
                cells = group.rows[start : start + step, None], absent[which]
                expected[cells] = means[cells[1]] - np.vecdot(inverses[which], expected[cells][:, None])
        return expected


def _factor(values: Any, levels: tuple[str, ...]) -> pd.Categorical:
    """With the study's levels, in its order."""
    cells = pd.Categorical(values)
    return cells if tuple(cells.categories) == levels else cells.set_categories(levels)
