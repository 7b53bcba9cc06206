"""Outcome-blind reduction, one method a file. `methods.METHODS` is the table of methods."""

from pipeline.steps.reduction.chain import fit_reduction
from pipeline.steps.reduction.fitted import Reduction

__all__ = ["Reduction", "fit_reduction"]
