"""The plan and each model: all that a study and its sensitivity variants have in common."""

from collections.abc import Sequence

from pipeline.data.predictors import Predictors
from pipeline.engine.dag import Node
from pipeline.errors import Caution
from pipeline.spec.load import Source
from pipeline.study.nodes.candidate import CandidateSteps
from pipeline.study.nodes.exposure import ExposureSteps
from pipeline.study.nodes.fitting import fit_steps, rows_step
from pipeline.study.nodes.imputation import imputation_steps
from pipeline.study.nodes.learner import LearnerSteps
from pipeline.study.nodes.model import ModelSteps
from pipeline.study.nodes.plan import PlanSteps
from pipeline.study.nodes.published import PublishedSteps
from pipeline.study.nodes.validation import DrawSteps


class AnalysisSteps:
    def __init__(self, source: Source, main_predictors: Predictors | None = None) -> None:
        """A variant is given the main analysis's predictors, so that it reports the same contrasts."""
        self.plan = plan = PlanSteps(source)
        plan_checks = plan.graph.checks
        self.imputing = imputation_steps(plan)
        draws = DrawSteps(plan)
        rows = rows_step(plan, self.imputing)
        fits = fit_steps(plan, rows)
        self.models = {name: ModelSteps(fits[name], draws, main_predictors) for name in plan.spec.regressions}
        self.published = {name: PublishedSteps(fits[name], draws) for name in plan.spec.published_models}
        every: dict[str, CandidateSteps] = {**self.models, **self.published}
        self.candidates = {name: every[name] for name in fits}
        """All but the learners, which have no fit to report."""
        primary = self.candidates[plan.spec.primary_model]
        self.learners = {name: LearnerSteps(name, primary.fit, rows, draws) for name in plan.spec.learners}
        self.exposure = (
            ExposureSteps(self.primary.exposure_model, curves=main_predictors is None)
            if plan.spec.purpose == "effect"
            else None
        )
        self.model_checks = [step for step in plan.graph.checks if step not in plan_checks]
        self.cautions: list[Node[Sequence[Caution]]] = [
            *plan.cautions,
            *(self.exposure.cautions if self.exposure else ()),
            *(step for model in self.candidates.values() for step in model.cautions),
        ]
        others = {step for model in self.candidates.values() if model is not primary for step in model.cautions}
        self.primary_cautions = [step for step in self.cautions if step not in others]

    @property
    def primary(self) -> ModelSteps:
        """For what the spec allows only if the primary model is a regression."""
        return self.models[self.plan.spec.primary_model]
