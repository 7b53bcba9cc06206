"""Each model's procedure, and its fit to all rows."""

from collections.abc import Sequence
from dataclasses import replace

from pipeline.data.cohort import Cohort
from pipeline.design.matrix import Design
from pipeline.engine.dag import Node, optional, outputs
from pipeline.errors import Caution, EstimationError
from pipeline.frozen import frozen
from pipeline.models.outcome import Outcome
from pipeline.models.sample import Sample
from pipeline.phrases import ROWS, named_model, spec_key
from pipeline.procedure.choose import ChoiceProcedure
from pipeline.procedure.fits import Failure, Fits
from pipeline.procedure.imputations import ImputedData
from pipeline.procedure.observer import UNOBSERVED, Observer
from pipeline.procedure.preparation import Rows
from pipeline.procedure.procedure import ModelProcedure, Procedure
from pipeline.spec.model_kinds import CRITERION_NAMES, model_kind
from pipeline.spec.models import ModelSpec
from pipeline.spec.published import equation_family
from pipeline.spec.reduction import ReductionSpec
from pipeline.steps.reduction import Reduction
from pipeline.study.estimation import Estimation
from pipeline.study.nodes.estimator_checks import estimator_checks
from pipeline.study.nodes.model_inputs import reduced_for, rows_for
from pipeline.study.nodes.plan import PlanSteps
from pipeline.study.nodes.published_rows import published_design, published_procedure
from pipeline.study.recorder import Recorder
from pipeline.validation.scoring import Scoring


@frozen(kw_only=True)
class FinalFit(Fits):
    """The fit to the whole table."""

    estimation: Estimation


class FailedFitError(EstimationError):
    reason = "not estimated"
    """The `Failure`'s. Unlike the message, it is the same in every table that fails in this way."""


class FitSteps:
    """Of one model."""

    def __init__(self, plan: PlanSteps, name: str, procedure: Node[Procedure], primary: "FitSteps | None") -> None:
        """`primary` is None for the primary model itself."""
        graph, spec = plan.graph, plan.spec
        self.plan, self.name, self.model = plan, name, spec.models[name]
        self.kind = model_kind(spec.models, name)
        self.designs = {
            candidate: plan.design.designs[candidate] for candidate in spec.candidates(name) if self.model.is_regression
        }
        """Its own design, or that of each model which it chooses among."""
        self.reduced = reduced_for(plan, name, self.designs)
        self.final = graph.add(f"fit:{name}", fit, loads="scipy.special", store=True)(
            procedure.output, name=name, model=self.model, seed=spec.seed
        )
        if len({candidate.family for candidate in spec.candidates(name).values()}) > 1:
            procedure = graph.add(f"chosen:{name}", with_choice, timed_as=self.final.name)(
                procedure.output, self.final.output
            )
        self.procedure = procedure
        self.estimation = graph.add(f"estimation:{name}", estimation, timed_as=self.final.name)(self.final.output)
        self.fitted = procedure.output, self.final.output
        """The first two arguments of most later steps."""
        self.censoring_model: Node[FinalFit] | None = (
            (primary or self).final if spec.response.conditional_censoring else None
        )
        asked = spec.resampling
        timed_as = f"bootstrap:{name}" if asked.bootstrap else f"cross_validation:{name}" if asked.folds else None
        self.scoring = graph.add(f"scoring:{name}", scoring, timed_as=timed_as)(
            *self.fitted, optional(self.censoring_model), thresholds=asked.thresholds
        )
        self.cautions: list[Node[Sequence[Caution]]] = [
            graph.add(f"cautions:estimation:{name}", cautions)(
                self.estimation.output,
                name=name,
                clustered=bool(spec.data.cluster) and not spec.has_random_effects(name),
            )
        ]


def rows_step(plan: PlanSteps, imputed: Node[ImputedData] | None) -> Node[Rows]:
    return plan.graph.add("rows", rows)(plan.data.cohort.output, plan.data.outcome.output, optional(imputed))


def fit_steps(plan: PlanSteps, analysed: Node[Rows]) -> dict[str, FitSteps]:
    graph, spec = plan.graph, plan.spec
    relearn = spec.reduction if spec.validation.relearn_design else None
    procedures: dict[str, Node[Procedure]] = {}
    for name, design in plan.design.designs.items():
        gates = [*estimator_checks(plan, name), plan.budget.approval]
        own = rows_for(plan, name, analysed, {name: design}).output
        procedures[name] = graph.add(f"procedure:{name}", procedure, after=gates)(
            own, plan.reduction.chain.output, design.output, name=name, model=spec.with_errors(name), relearn=relearn
        )
    for name, applied in plan.published.applied.items():
        design = graph.add(f"design:{name}", published_design, timed_as=applied.name)(applied.output)
        own = rows_for(plan, name, analysed, {name: design}).output
        procedures[name] = graph.add(f"procedure:{name}", published_procedure, after=[plan.budget.approval])(
            own, applied.output, name=name, model=spec.with_errors(name), family=equation_family(spec.response)
        )
    for name, model in spec.models.items():
        if model.choose:
            candidates = outputs({candidate: procedures[candidate] for candidate in model.choose.among})
            own = rows_for(
                plan, name, analysed, {each: plan.design.designs[each] for each in model.choose.among}
            ).output
            procedures[name] = graph.add(f"procedure:{name}", ChoiceProcedure)(own, candidates, by=model.choose.by)
    primary = FitSteps(plan, spec.primary_model, procedures[spec.primary_model], None)
    return {
        name: primary if name == primary.name else FitSteps(plan, name, procedures[name], primary)
        for name in spec.models
        if name in procedures
    }


def rows(cohort: Cohort, outcome: Outcome, imputed: ImputedData | None) -> Rows:
    return Rows(cohort.predictors, outcome, cohort.clusters, cohort.folds, imputed)


def procedure(
    rows: Rows,
    reduction: Reduction,
    design: Design,
    *,
    name: str,
    model: ModelSpec,
    relearn: tuple[ReductionSpec, ...] | None,
) -> Procedure:
    if model.own_family:
        rows = replace(rows, outcome=replace(rows.outcome, family=model.own_family))
    return ModelProcedure(name, model, rows, reduction, design, relearn)


def fit(procedure: Procedure, *, name: str, model: ModelSpec, seed: int) -> FinalFit:
    recorder = Recorder(model, procedure.family, Sample.whole(len(procedure.rows.outcome), seed).counts)
    fits = whole_fit(procedure, name, seed, recorder)
    return FinalFit(fits.members, fits.eta, fits.training_eta, estimation=recorder.estimation(fits.only))


def whole_fit(procedure: Procedure, name: str, seed: int, observer: Observer = UNOBSERVED) -> Fits:
    size = len(procedure.rows.outcome)
    fits = procedure.fit_table(Sample.whole(size, seed), observer)
    (final,) = fits.members
    if isinstance(final, Failure):
        # The place names it. A variant's model has the name of the main one, which may have been estimated.
        error = FailedFitError.at(("models", name), f"The model cannot be estimated. {final.cause}", final.fix)
        error.reason = final.reason
        raise error
    if final.maximum_likelihood and procedure.family.residual_df(int(final.estimated.sum())) <= 0:
        cause = f"The model has as many coefficients as there are rows ({size}), so it fits any response."
        raise EstimationError.at(("models", name), cause, "Use fewer parameters, or a penalty.")
    return fits


def scoring(procedure: Procedure, final: Fits, primary: Fits | None, *, thresholds: tuple[float, ...]) -> Scoring:
    """Every model has the same censoring weights, so that their metrics can be compared."""
    primary_eta = primary.fitted_eta if primary else None
    return Scoring.around(
        procedure.family, final.baseline, final.fitted_eta, thresholds, primary_eta, procedure.rows.clusters
    )


def with_choice(procedure: Procedure, final: Fits) -> Procedure:
    """A choice among families, as later steps see it: with the family that it picked."""
    assert isinstance(procedure, ChoiceProcedure)
    return replace(procedure, chosen=final.only.model)


def estimation(final: FinalFit) -> Estimation:
    return final.estimation


def cautions(estimation: Estimation, *, name: str, clustered: bool) -> list[Caution]:
    raised, selection = [], estimation.selection
    if clustered and selection and selection.criterion != "p":
        text = (
            f"{named_model(name, start=True)} was selected by {CRITERION_NAMES[selection.criterion]}, "
            f"which treats clustered {ROWS} as "
            "independent and so tends to keep too many terms. Selection with "
            f"{spec_key('criterion: p')} allows for the clusters."
        )
        raised.append(Caution("selection", text))
    if clustered and estimation.shrink and estimation.shrink.method == "heuristic":
        text = (
            f"The heuristic shrinkage of {named_model(name)} treats clustered {ROWS} as independent, and so tends to "
            f"shrink too little. With {spec_key('shrink: bootstrap')}, whole clusters are resampled."
        )
        raised.append(Caution("shrinkage", text))
    if estimation.penalty and estimation.penalty.refit:
        text = (
            f"{named_model(name, start=True)} refits the terms that its penalty "
            "kept. That undoes the shrinkage, so its "
            "coefficients are biased away from zero, as after any selection."
        )
        raised.append(Caution("selection", text))
    if estimation.penalty and estimation.penalty.tuning and estimation.penalty.tuning.best_at_smallest:
        text = (
            f"The cross-validated deviance of {named_model(name)} was still falling at the smallest λ tried, "
            "so these data may need a lighter penalty, or none."
        )
        raised.append(Caution("penalty", text))
    return raised
