"""Each model's design, learnt from the predictors alone."""

from collections.abc import Iterator, Mapping
from typing import Any

from pipeline.data.predictors import Predictors
from pipeline.design.encoding import learn_encoding
from pipeline.design.matrix import Design, learn_design
from pipeline.errors import InputError
from pipeline.spec.load import Source
from pipeline.spec.models import ModelSpec
from pipeline.spec.study import StudySpec
from pipeline.study.dag import Node


def design_steps(spec: StudySpec) -> dict[str, str]:
    """The step that gives each model's design. A model that chooses among others has none."""
    return {name: f"design:{name}" for name, model in spec.models.items() if not model.choose}


def nodes(source: Source) -> Iterator[Node]:
    steps = design_steps(source.spec)
    for name, step in steps.items():
        options = {"name": name, "model": source.spec.models[name]}
        yield Node(step, design, ("reduced",), options, side="plan", timed_as=f"fit:{name}")
    plain = {name: step for name, step in steps.items() if not source.spec.models[name].override}
    yield Node("forms", forms, ("reduced", plain), publish=("design",), side="plan")


def design(predictors: Predictors, *, name: str, model: ModelSpec) -> Design:
    return learn_design(name, model, predictors)


def forms(predictors: Predictors, designs: Mapping[str, Design]) -> dict[str, dict[str, Any]]:
    """Each predictor's prespecified form, before any model's override."""
    learnt = {name: encoding for one in designs.values() for name, encoding in one.encodings.items()}
    found = {}
    for name, form in predictors.forms.items():
        encoding = learnt.get(name) or learn_encoding(name, form, predictors.frame[name], ("predictors", name))
        if form.levels and not (predictors.frame[name] == form.levels[0]).any():
            cause = f"No analysed row has the reference level {form.levels[0]!r}, so nothing can be compared with it."
            raise InputError.at(("predictors", name, "levels"), cause, "Remove it, or list another level first.")
        found[name] = {
            "df": encoding.df,
            "knots": encoding.knots or None,
            "levels": encoding.levels or None,
            "degree": encoding.degree if encoding.degree > 1 else None,
            "transform": encoding.transform,
            "role": form.role,
        }
    return found
