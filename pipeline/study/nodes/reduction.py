"""Outcome-blind reduction."""

from collections.abc import Iterator

from pipeline.data.predictors import Predictors
from pipeline.spec.load import Source
from pipeline.spec.reduction import ReductionSpec
from pipeline.steps.reduction import Reduction, learn_reduction
from pipeline.study.dag import Node


def nodes(source: Source) -> Iterator[Node]:
    yield Node("reduction", learn, ("predictors",), {"steps": source.spec.reduction}, side="plan")
    yield Node("reduced", Reduction.reduce, ("reduction", "predictors"), side="plan")


def learn(predictors: Predictors, *, steps: tuple[ReductionSpec, ...]) -> Reduction:
    return learn_reduction(steps, predictors)
