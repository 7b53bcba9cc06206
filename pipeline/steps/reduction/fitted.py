"""What reduction has learnt: all that is needed to reduce new rows, and no more."""

from collections.abc import Iterable, Mapping
from functools import reduce
from typing import Any, Literal

import numpy as np
import pandas as pd

from pipeline.data.predictors import Predictors
from pipeline.design.encoding import Encoding
from pipeline.models.arrays import Floats
from pipeline.spec.base import Frozen
from pipeline.spec.predictors import Form


class Piece(Frozen):
    """One predictor's part in a score: a weighted sum of its columns."""

    encoding: Encoding
    weights: tuple[float, ...]
    offset: float = 0

    def of(self, values: Any) -> Floats:
        columns = self.encoding.columns(values)
        return reduce(np.add, map(np.multiply, self.weights, columns)) + self.offset


class Score(Frozen):
    name: str
    pieces: tuple[Piece, ...]
    combine: Literal["sum", "max"] = "sum"

    @property
    def inputs(self) -> list[str]:
        return [piece.encoding.name for piece in self.pieces]

    def of(self, columns: Mapping[str, Any]) -> Floats:
        # No matrix product: its rounding would depend on how many rows come along.
        parts = (piece.of(columns[piece.encoding.name]) for piece in self.pieces)
        return reduce(np.add if self.combine == "sum" else np.maximum, parts)


class FittedStep(Frozen):
    """Removes some predictors, and appends scores."""

    name: str
    removed: tuple[str, ...] = ()
    scores: tuple[Score, ...] = ()
    knots: int | None = None
    """Of each score's spline."""


class Reduction(Frozen):
    """A chain of fitted steps."""

    steps: tuple[FittedStep, ...] = ()

    def apply(self, frame: pd.DataFrame) -> pd.DataFrame:
        """A score with a missing input is missing, and one with an input that the frame lacks is left out."""
        if not self.steps:
            return frame
        columns = {name: values.array for name, values in frame.items()}
        for step in self.steps:
            scores = {s.name: s.of(columns) for s in step.scores if all(name in columns for name in s.inputs)}
            for name in step.removed:
                columns.pop(name, None)
            columns |= scores
        return pd.DataFrame(columns, index=frame.index, copy=False)

    def forms(self, forms: Mapping[str, Form]) -> dict[str, Form]:
        """The forms of the predictors that are left."""
        left = dict(forms)
        for step in self.steps:
            for name in step.removed:
                left.pop(name, None)
            form = Form(knots=step.knots) if step.knots else Form(type="linear")
            left |= {score.name: form for score in step.scores}
        return left

    def reduce(self, predictors: Predictors, completed: Predictors | None = None) -> Predictors:
        """The reduced frame, with the forms of its columns.

        Given an imputed copy, scores are computed from that, and only the untouched predictors keep their holes.
        """
        if not self.steps:
            return predictors
        frame, forms = self.apply((completed or predictors).frame), self.forms(predictors.forms)
        for name in predictors.frame.columns.intersection(frame.columns) if completed else ():
            frame[name] = predictors.frame[name]
        return Predictors(frame, {name: form for name, form in forms.items() if name in frame})

    def inputs_of(self, names: Iterable[str]) -> list[str]:
        """The original predictors behind some reduced ones."""
        needed = list(names)
        for step in reversed(self.steps):
            behind = {score.name: score.inputs for score in step.scores}
            needed = list(dict.fromkeys(source for name in needed for source in behind.get(name, [name])))
        return list(dict.fromkeys(needed))
