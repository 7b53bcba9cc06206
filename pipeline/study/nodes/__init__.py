"""A study's steps, one topic a file. Their order here is the order of results.json."""

from pipeline.spec.load import Source
from pipeline.study.dag import Graph
from pipeline.study.nodes import (
    budget,
    characteristics,
    comparison,
    data,
    design,
    diagnostics,
    exposure,
    external,
    fitting,
    inference,
    lock,
    missing,
    nomogram,
    reduction,
    sensitivity,
    validation,
)

TOPICS = (
    data,
    missing,
    reduction,
    design,
    lock,
    budget,
    characteristics,
    fitting,
    inference,
    exposure,
    nomogram,
    diagnostics,
    validation,
    comparison,
    external,
    sensitivity,
)


def study_graph(source: Source) -> Graph:
    return Graph(node for topic in TOPICS for node in topic.nodes(source))
