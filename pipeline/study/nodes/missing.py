"""Steps for missing."""

from collections.abc import Iterator

from pipeline.spec.load import Source
from pipeline.study.dag import Node


def nodes(source: Source) -> Iterator[Node]:
    yield from ()
