"""A study's predictors and designs as far as its spec settles them, and the mistakes that show without its data.

Stand-in values take the place of each column, so that terms and parameters are counted as they will be on the data.
"""

from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np
import pandas as pd

from pipeline.data.declared_columns import declared_forms, derived_header, other_uses
from pipeline.data.expressions import parse
from pipeline.data.predictors import Predictors, frame_of
from pipeline.data.rows import Lineage
from pipeline.data.table import Table
from pipeline.data.wanted import wanted_by
from pipeline.design.matrix import Design
from pipeline.errors import Mistakes, SpecPath
from pipeline.frozen import frozen
from pipeline.spec.base import name_key
from pipeline.spec.globs import has_wildcard, matches
from pipeline.spec.levels import level_labels
from pipeline.spec.predictors import Form
from pipeline.spec.reduction import ReductionSpec
from pipeline.spec.study import StudySpec
from pipeline.steps.reduction.chain import fit_reduction, step_names
from pipeline.study.declared import check_declared_names
from pipeline.study.nodes.design import design, rivals_of
from pipeline.study.nodes.exposure import require_exposure

_LEAST_ROWS = 200


@frozen
class Outline:
    spec: StudySpec
    predictors: Predictors
    """As declared, with a glob standing as one predictor."""
    designs: dict[str, Design] | None
    """By model. None if the data will decide which terms there are."""
    patterns: tuple[str, ...]
    """The globs, whose columns only the data can name."""
    data_driven: tuple[str, ...]
    """The steps of reduction whose result depends on the data."""
    unlisted: tuple[str, ...]
    """The factors whose levels are not given. Each stands with two."""


def outline(spec: StudySpec) -> Outline:
    mistakes = Mistakes()
    for place, text in _expressions(spec):
        with mistakes.gathering():
            parse(text, place)
    with mistakes.gathering():
        check_declared_names(spec)
    mistakes.raise_any()
    forms = (
        declared_forms(_header(spec), spec, Lineage(spec.data.derive, ("data",)), mistakes) if spec.predictors else {}
    )
    mistakes.raise_any()
    levels = {name: _levels(spec, name, form) for name, form in forms.items() if form.categorical}
    predictors = _stand_ins(spec, forms, levels)
    patterns = tuple(filter(has_wildcard, forms))
    steps = zip(step_names(spec.reduction), spec.reduction, strict=True)
    data_driven = tuple(name for name, step in steps if step.applies and not _is_settled(step))
    designs = None if patterns or data_driven else _designs(spec, predictors)
    if spec.purpose == "effect":
        leading = {name: designs[name] for name in spec.candidates(spec.primary_model)} if designs else {}
        require_exposure(predictors, leading, strata=spec.response.strata)
    return Outline(spec, predictors, designs, patterns, data_driven, tuple(name for name in levels if not levels[name]))


def _expressions(spec: StudySpec) -> Iterator[tuple[SpecPath, str]]:
    blocks: dict[SpecPath, Any] = {("data",): spec.data}
    blocks |= {("validation", "external", name): block for name, block in spec.validation.external.items()}
    blocks |= {
        ("sensitivity", name, "data"): variant.data for name, variant in spec.sensitivity.items() if variant.data
    }
    for place, block in blocks.items():
        yield from (((*place, "derive", name), text) for name, text in block.derive.items())
        yield from (((*place, "where", index), text) for index, text in enumerate(block.where))
    for name, variant in spec.sensitivity.items():
        yield from ((("sensitivity", name, "subset", index), text) for index, text in enumerate(variant.subset))
    for name, published in spec.published_models.items():
        if published.linear_predictor:
            yield ("models", name, "published", "linear_predictor"), published.linear_predictor


def _header(spec: StudySpec) -> Table:
    """A table without rows that has every column which the spec names."""
    header = Table("", {}, np.arange(0))
    named = [*spec.predictors, *spec.data.ignore, *(spec.missing.unmeasured if spec.missing else ())]
    for name in [*named, *wanted_by(spec, spec.data).names, *other_uses(header, spec)]:
        header = header if header.has(name) else header.with_column(name, np.empty(0))
    return derived_header(header, spec)


def _levels(spec: StudySpec, name: str, form: Form) -> tuple[str, ...]:
    """Those that the spec lists or assumes, if any."""
    assumed = spec.assume.predictors if spec.assume else {}
    stated = [column for key, column in assumed.items() if name_key(key) == name_key(name)]
    stated += [column for key, column in assumed.items() if has_wildcard(key) and matches(key, name)]
    shares = stated[0].shares if stated else None
    names = shares if isinstance(shares, dict) else map(str, range(1, len(shares or ()) + 1))
    return level_labels(form.levels) or tuple(names)


def _stand_ins(spec: StudySpec, forms: dict[str, Form], levels: Mapping[str, tuple[str, ...]]) -> Predictors:
    rows, random = max(_LEAST_ROWS, 2 * (len(forms) + sum(map(len, levels.values())))), np.random.default_rng(0)
    overrides = [entry for model in spec.models.values() for entry in model.override.items()]

    def column(name: str, form: Form) -> Any:
        if form.categorical:
            names = levels[name] or ("1", "2")
            return pd.Categorical.from_codes(random.permutation(rows) % len(names), pd.Index(names, dtype=object))
        shapes = [form, *(shape for written, shape in overrides if name_key(written) == name_key(name))]
        knots = [knot for shape in shapes if isinstance(shape.knots, tuple) for knot in shape.knots] or [1, 2]
        return random.permutation(np.linspace(min(knots), max(knots), rows))

    return Predictors(frame_of({name: column(name, form) for name, form in forms.items()}, rows), forms)


def _is_settled(step: ReductionSpec) -> bool:
    """Whether the spec alone says which predictors the step removes, and how many it makes."""
    return step.method in ("drop", "score", "transform") or isinstance(step.components, int)


def _designs(spec: StudySpec, predictors: Predictors) -> dict[str, Design]:
    reduced = fit_reduction(spec.reduction, predictors).reduce(predictors)
    return {
        name: design(reduced, name=name, model=model, rivals=rivals_of(spec, name))
        for name, model in spec.regressions.items()
        if not model.choose
    }
