"""Sensitivity analyses: each variant runs as a study of its own, with only the primary model."""

from collections.abc import Collection, Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any

from pipeline.data.predictors import Predictors
from pipeline.data.read import read_table
from pipeline.data.table import Table
from pipeline.errors import Caution, PrespecError
from pipeline.spec.document import Document
from pipeline.spec.load import Source
from pipeline.spec.sensitivity import given_keys
from pipeline.spec.study import StudySpec
from pipeline.study.dag import Graph, Node
from pipeline.study.results import plain
from pipeline.study.variants import variant_data, variant_spec

_ROW_KEYS = {"derive", "where", "ignore", "cluster"}


def nodes(source: Source) -> Iterator[Node]:
    spec = source.spec
    for name, variant in spec.sensitivity.items():
        table = "table"
        if variant.data and given_keys(variant.data).keys() - _ROW_KEYS:
            table, place = f"{name}/table", ("sensitivity", name, "data")
            yield Node(
                table, read_table, options={"block": variant_data(spec, variant), "home": source.home, "place": place}
            )
        options = {"spec": spec, "name": name}
        yield Node(f"check:sensitivity:{name}", check_variant, (table, "predictors"), options)
        inputs = (table, f"check:sensitivity:{name}", f"effects:{spec.primary_model}")
        yield Node(f"sensitivity:{name}", run_variant, inputs, {"name": name}, (), store=True)


def _execute(spec: StudySpec, name: str, wanted: Collection[str], given: dict[str, Any]) -> Any:
    # Imported here because a study's graph includes this file's steps.
    from pipeline.study.execute import Settings, execute

    def targets(graph: Graph) -> list[str]:
        return [step for step in graph.routine if step.partition(":")[0] in wanted]

    try:
        return execute(Source(spec, Document("", None), Path()), Settings(), targets, given)
    except PrespecError as error:
        raise _within(error, name) from None


def _within(error: PrespecError, name: str) -> PrespecError:
    def place(at: Any) -> str:
        return at.strip(" ()") if isinstance(at, str) else ".".join(map(str, at))

    return type(error)(
        *(
            replace(
                problem,
                place=("sensitivity", name),
                cause=f"In this variant, at {place(problem.place) or 'response'}: {problem.cause}",
            )
            for problem in error.problems
        )
    )


def check_variant(table: Table, predictors: Predictors, *, spec: StudySpec, name: str) -> StudySpec:
    try:
        variant = variant_spec(spec, spec.sensitivity[name], predictors.forms)
    except PrespecError as error:
        raise _within(error, name) from None
    _execute(variant, name, {"approval", "check", "folds"}, {"table": table})
    return variant


def run_variant(table: Table, spec: StudySpec, primary: dict[str, Any], *, name: str) -> dict[str, Any]:
    # The study's own contrasts, since the variant's quartiles would answer another question.
    ends = {
        e["predictor"]: (e["start"], e["end"]) for e in primary["effects"].values() if not isinstance(e["end"], str)
    }
    forms = {
        predictor: form.model_copy(update={"contrast": form.contrast or ends[predictor]})
        if predictor in ends and not form.categorical
        else form
        for predictor, form in spec.predictors.items()
    }
    wanted = {"row_flow", "budget", "summary", "effects", "exposure", "performance", "stability"}
    results = _execute(spec.model_copy(update={"predictors": forms}), name, wanted, {"table": table}).results
    model, budget = results["models"][spec.primary_model], results["budget"]
    kept = (
        "family",
        "terms",
        "coefficients",
        "fit",
        "effect_scale",
        "effects",
        "held_at",
        "bootstrap",
        "cross_validation",
    )
    found = {
        "data": results["data"],
        "budget": {key: budget[key] for key in ("m", "allowed", "parameters", "within")},
        **{key: model.get(key) for key in kept},
        "exposure": results.get("exposure"),
    }
    cautions = [
        Caution("sensitivity", f"In the variant {name}: {caution['text']}")
        for caution in results["cautions"]
        if caution["topic"] in ("eligibility", "validation", "sheets")
    ]
    return plain({"sensitivity": {name: found}, "cautions": cautions})
