"""Steps for missing."""

from collections.abc import Iterator

from pipeline.data.predictors import Predictors
from pipeline.spec.load import Source
from pipeline.study.dag import Node


def nodes(source: Source) -> Iterator[Node]:
    yield Node("completed", completed, ("predictors",), side="plan")


def completed(predictors: Predictors) -> Predictors:
    return predictors
