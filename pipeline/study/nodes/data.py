"""From the file to the analysed rows, and the wall that the plan sits behind."""

from collections.abc import Mapping
from dataclasses import replace

import numpy as np

from pipeline.data.centres import Centres, read_centres
from pipeline.data.codebook import Codebook
from pipeline.data.cohort import Cohort, assemble
from pipeline.data.derivations import Derivations
from pipeline.data.predictors import Predictors
from pipeline.data.rows import Exclusion
from pipeline.data.sampling import SurveySummary
from pipeline.data.subgroups import SubgroupColumns, subgroup_columns
from pipeline.data.table import RowPlaces, Table
from pipeline.data.variant_coding import require_study_coding
from pipeline.effects.follow_up import FollowUp, follow_up
from pipeline.engine.dag import Graph, Node, outputs
from pipeline.errors import Caution
from pipeline.frozen import frozen
from pipeline.models.arrays import group_count
from pipeline.models.outcome import Outcome
from pipeline.prediction.origin import Origin
from pipeline.responses import kind_for
from pipeline.responses.follow_up import late_horizon_cautions, unfollowed_cautions
from pipeline.spec.data import DataSpec
from pipeline.spec.load import Source
from pipeline.spec.response import ResponseSpec
from pipeline.spec.study import StudySpec
from pipeline.study.nodes.tables import TableSteps
from pipeline.study.performance_groups import Subgrouping, study_subgroups
from pipeline.study.published_inputs import ModelFile, read_model_file, with_published_inputs
from pipeline.study.variants import variant_data


@frozen
class RowFlow:
    rows_read: int
    rows_used: int
    flow: tuple[Exclusion, ...]
    clusters: int | None
    people_read: int | None = None
    people: int | None = None
    """Those analysed. Both are None unless some person has several rows."""
    follow_up: FollowUp | None = None
    """Of a time to an event."""
    survey: SurveySummary | None = None


class DataSteps:
    def __init__(self, graph: Graph, source: Source) -> None:
        self.graph, self.source, self.spec = graph, source, source.spec
        self.tables = TableSteps(graph, source)
        self.model_files = {
            name: graph.add(f"published_file:{name}", read_model_file, check=True)(
                path=source.home / published.file, name=name
            )
            for name, published in self.spec.published_models.items()
            if published.file
        }
        self.cohort = graph.add("cohort", study_cohort, broad=True)(
            self.tables.study.output, outputs(self.model_files), spec=self.spec
        )
        cohort = self.cohort.output
        self.outcome = graph.add("outcome", outcome)(cohort, response=self.spec.response)
        self.row_flow = graph.add("row_flow", row_flow, side="wall", check=True)(cohort, self.outcome.output)
        self.derivations = graph.add("derivations", derivations)(
            self.tables.study.output, cohort, expressions=self.spec.data.derive
        )
        self.row_places = graph.add("row_places", row_places)(self.tables.study.output, cohort)
        self.predictors = graph.add("predictors", predictors, side="wall")(cohort)
        self.codebook = graph.add("codebook", Cohort.codebook, side="wall")(
            cohort, derive=self.spec.data.derive, confirmed=self.spec.data.confirmed
        )
        self.origin = graph.add("origin", origin, side="wall")(cohort, response=self.spec.response)
        self.subgroups: Node[SubgroupColumns] | None = None
        if self.spec.subgroups:
            self.subgroups = graph.add("subgroups:columns", subgroup_columns, check=True)(
                self.tables.study.output, cohort, spec=self.spec
            )
        self.subgrouping: Node[Subgrouping] | None = None
        """The groups in which predictions are judged."""
        if self.subgroups and self.spec.purpose == "prediction":
            self.subgrouping = graph.add("subgroups:rows", study_subgroups)(
                self.subgroups.output, cohort, response=self.spec.response
            )
        self.centres: Node[Centres] | None = None
        if self.spec.validation.centres:
            self.centres = graph.add("centres", read_centres, check=True)(
                self.tables.study.output, cohort, spec=self.spec
            )
        for name, table in self.tables.variants.items():
            variant = self.spec.sensitivity[name]
            if variant.data_keys & {"path", "sheet"}:
                graph.add(f"check:coding:{name}", check_variant_coding, check=True)(
                    table.output,
                    cohort,
                    self.codebook.output,
                    block=variant_data(self.spec, variant),
                    name=name,
                    response=None if variant.changes_response else self.spec.response,
                )
        self.margin = graph.add("margin", margin, side="wall")(self.outcome.output)
        self.cautions = [
            graph.add("cautions:data", cautions, side="wall")(cohort, self.outcome.output, response=self.spec.response)
        ]


def study_cohort(table: Table, files: Mapping[str, ModelFile], *, spec: StudySpec) -> Cohort:
    widened = with_published_inputs(table, spec, files)
    inherited = {name: text for name, text in widened.data.derive.items() if name not in spec.data.derive}
    return replace(assemble(table, widened, kind_for(spec.response)), inherited=inherited)


def origin(cohort: Cohort, *, response: ResponseSpec) -> Origin:
    return Origin.of(response, cohort.response_codes, cohort.predictors.forms)


def check_variant_coding(
    table: Table, cohort: Cohort, codebook: Codebook, *, block: DataSpec, name: str, response: ResponseSpec | None
) -> None:
    status = (response.column, cohort.response_codes) if response and response.event else None
    require_study_coding(table, block, ("sensitivity", name, "data"), codebook, status)


def row_flow(cohort: Cohort, outcome: Outcome) -> RowFlow:
    clusters = None if cohort.clusters is None else group_count(cohort.clusters)
    people = None if (first := cohort.predictors.first_rows) is None else int(first.sum())
    return RowFlow(
        cohort.rows_read,
        len(cohort.response),
        cohort.flow,
        clusters,
        cohort.people_read,
        people,
        follow_up(outcome),
        SurveySummary.of(cohort.survey) if cohort.survey else None,
    )


def derivations(table: Table, cohort: Cohort, *, expressions: dict[str, str]) -> Derivations:
    return Derivations.of(table, cohort, expressions)


def row_places(table: Table, cohort: Cohort) -> RowPlaces:
    return RowPlaces(table.row_noun, cohort.lines)


def cautions(cohort: Cohort, outcome: Outcome, *, response: ResponseSpec) -> tuple[Caution, ...]:
    return (*cohort.cautions, *unfollowed_cautions(outcome, response), *late_horizon_cautions(outcome, response))


def predictors(cohort: Cohort) -> Predictors:
    return cohort.predictors


def outcome(cohort: Cohort, *, response: ResponseSpec) -> Outcome:
    return kind_for(response).outcome(cohort.response, response).sampled_by(cohort.survey)


def margin(outcome: Outcome) -> Outcome:
    """The response's values in sorted order, which says nothing of which row has which."""
    order = np.lexsort([values for values in (outcome.competing, outcome.y, outcome.time) if values is not None])
    # The weights are sorted on their own, or they would tie each value to its row.
    weights = None if outcome.weights is None else np.sort(outcome.weights)
    return replace(outcome.take(order), offset=None, strata=None, survey=None, weights=weights)
