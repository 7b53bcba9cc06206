"""Outcome-blind reduction, one method a file. `chain.METHODS` is the table of methods."""

from pipeline.steps.reduction.chain import learn_reduction
from pipeline.steps.reduction.fitted import Reduction

__all__ = ["Reduction", "learn_reduction"]
