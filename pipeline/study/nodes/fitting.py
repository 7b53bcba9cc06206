"""Each model's procedure, and its fit to all rows."""

from collections.abc import Iterator

from pipeline.data.cohort import Cohort
from pipeline.design.matrix import Design
from pipeline.errors import EstimationError
from pipeline.models.outcome import Outcome
from pipeline.models.sample import Sample
from pipeline.procedure.choose import ChoiceProcedure
from pipeline.procedure.fits import Failure, Fits
from pipeline.procedure.imputations import Imputing
from pipeline.procedure.procedure import ModelProcedure, Procedure, Rows
from pipeline.spec.load import Source
from pipeline.spec.models import ModelSpec
from pipeline.spec.reduction import ReductionSpec
from pipeline.steps.reduction import Reduction
from pipeline.study.dag import Node


def nodes(source: Source) -> Iterator[Node]:
    spec = source.spec
    yield Node("rows", rows, ("cohort", "outcome", "imputing" if spec.imputes else None))
    for name, model in spec.models.items():
        step = f"procedure:{name}"
        if model.choose:
            candidates = {rival: f"procedure:{rival}" for rival in model.choose.among}
            yield Node(step, ChoiceProcedure, ("rows", candidates), {"by": model.choose.by})
        else:
            relearn = spec.reduction if spec.validation.relearn_design else None
            options = {"name": name, "model": model, "relearn": relearn}
            yield Node(step, procedure, ("rows", "reduction", f"design:{name}"), options, after=("approval",))
        yield Node(f"fit:{name}", fit, (step,), {"name": name, "seed": spec.seed}, store=True)


def rows(cohort: Cohort, outcome: Outcome, imputing: Imputing | None) -> Rows:
    return Rows(cohort.predictors, outcome, cohort.clusters, cohort.folds, imputing)


def procedure(
    rows: Rows,
    reduction: Reduction,
    design: Design,
    *,
    name: str,
    model: ModelSpec,
    relearn: tuple[ReductionSpec, ...] | None,
) -> Procedure:
    return ModelProcedure(name, model, rows, reduction, design, relearn)


def fit(procedure: Procedure, *, name: str, seed: int) -> Fits:
    size = len(procedure.rows.outcome)
    fits = procedure.fit(Sample.whole(size, seed))
    (found,) = fits.members
    if isinstance(found, Failure):
        raise EstimationError.at(("models", name), f"The model {name!r} cannot be estimated. {found.cause}", found.fix)
    if found.maximum_likelihood and procedure.family.estimates_dispersion and found.estimated.sum() + 1 >= size:
        cause = f"The model {name!r} has as many coefficients as there are rows ({size}), so it fits any response."
        raise EstimationError.at(("models", name), cause, "Use fewer parameters, or a penalty.")
    return fits
