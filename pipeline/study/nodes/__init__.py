"""A study's steps, one topic a file. Their order here is the order of results.json."""

from pipeline.spec.load import Source
from pipeline.study.dag import Graph
from pipeline.study.nodes import (
    budget,
    comparison,
    data,
    design,
    diagnostics,
    fitting,
    inference,
    lock,
    missing,
    reduction,
    validation,
)

TOPICS = (
    data,
    missing,
    reduction,
    design,
    lock,
    budget,
    fitting,
    inference,
    diagnostics,
    validation,
    comparison,
)


def study_graph(source: Source) -> Graph:
    return Graph(node for topic in TOPICS for node in topic.nodes(source))
