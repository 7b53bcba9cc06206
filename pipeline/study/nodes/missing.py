"""Missing values as the plan sees them: where they are, and one outcome-blind imputation."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from pipeline.data.cohort import Cohort
from pipeline.data.predictors import Predictors
from pipeline.engine.dag import Node, optional
from pipeline.errors import Caution
from pipeline.models.sample import random_stream
from pipeline.steps.imputation.scheme import Scheme
from pipeline.study.missingness import MissingPatterns, broken_identities, mostly_missing, patterns
from pipeline.study.nodes.data import DataSteps


class MissingSteps:
    def __init__(self, data: DataSteps) -> None:
        graph, spec, cohort = data.graph, data.spec, data.cohort.output
        self.cautions: list[Node[Sequence[Caution]]] = []
        self.patterns: Node[MissingPatterns] | None = None
        self.blind_scheme: Node[Scheme] | None = None
        if spec.missing:
            self.patterns = graph.add("missingness", patterns, side="wall")(cohort, method=spec.missing.method)
            self.cautions.append(graph.add("cautions:missing", mostly_missing, side="plan")(self.patterns.output))
        if spec.imputes:
            columns = graph.add("auxiliary", auxiliary, side="wall")(cohort)
            self.blind_scheme = graph.add("blind_scheme", Scheme.of, side="plan", timed_as="impute")(
                data.predictors.output, columns.output
            )
            self.cautions.append(
                graph.add("cautions:identities", broken_identities, side="plan")(self.blind_scheme.output)
            )
        self.completed = graph.add("completed", completed, side="plan")(
            data.predictors.output, optional(self.blind_scheme), seed=spec.seed
        )


def auxiliary(cohort: Cohort) -> pd.DataFrame:
    return cohort.auxiliary


def completed(predictors: Predictors, scheme: Scheme | None, *, seed: int) -> Predictors:
    """One outcome-blind imputation, for the plan to learn from."""
    if scheme is None or not scheme.incomplete:
        return predictors
    frame = scheme.blindly_completed(np.ones(len(predictors.frame)), random_stream(seed, "completed"))
    return Predictors(frame, predictors.forms)
