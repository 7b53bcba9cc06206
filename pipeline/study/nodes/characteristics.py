"""The table of characteristics."""

from pipeline.data.cohort import Cohort
from pipeline.engine.dag import Node
from pipeline.responses import kind_for
from pipeline.spec.response import ResponseSpec
from pipeline.study.describe import Characteristics, describe_groups
from pipeline.study.nodes.plan import PlanSteps


def characteristics_step(plan: PlanSteps) -> Node[Characteristics]:
    return plan.graph.add("characteristics", characteristics, after=[plan.budget.approval], store=True)(
        plan.data.cohort.output, response=plan.spec.response, by_exposure=plan.spec.purpose == "effect"
    )


def characteristics(cohort: Cohort, *, response: ResponseSpec, by_exposure: bool) -> Characteristics:
    exposures = (name for name, form in cohort.predictors.forms.items() if by_exposure and form.role == "exposure")
    described = kind_for(response).described(cohort.response, response)
    return describe_groups(cohort.predictors.frame, described, next(exposures, None))
