"""Drop predictors for a stated reason."""

from pipeline.steps.reduction.inputs import Inputs, Learnt


def learn(inputs: Inputs) -> Learnt:
    return Learnt(list(inputs.columns))
