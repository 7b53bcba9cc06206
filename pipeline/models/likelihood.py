"""A likelihood as the solver sees it: its value, gradient and information for a block of row counts.

`eta` is as in `pipeline.models.family`.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable
from functools import cached_property
from typing import ClassVar

import numpy as np

from pipeline.frozen import frozen
from pipeline.models.arrays import Bools, Floats, row_sums
from pipeline.models.columns import Columns
from pipeline.models.information import DenseBlock, Information


@frozen
class Point:
    """A likelihood at one value of the parameters."""

    measure: Floats | Callable[[], Floats]
    """`value`, or a function that computes it, where it is costly and often not needed."""
    residual: Floats
    """(B, E, n): the derivative of `value` in `eta`."""
    ancillary_gradient: Floats
    """(B, k)"""
    information: Callable[[Columns], Information]
    """Costs far more than the rest, so it is computed on demand, for any columns."""
    expected_information: Callable[[Columns], Information] | None = None
    """Given where standard errors come from the expected information, not the observed."""

    @cached_property
    def value(self) -> Floats:
        """(B,): minus half the deviance. That is the log-likelihood, or −RSS/2 for least squares."""
        with np.errstate(all="ignore"):
            return self.measure() if callable(self.measure) else self.measure


@frozen
class Maximum:
    """One member's fit, with the fields of the solver's `Solution`. The deviance is NaN if there is none."""

    ancillary: Floats
    slopes: Floats
    free: Bools
    deviance: float


class Likelihood(ABC):
    """A family's likelihood for a block of row counts."""

    exact_hessian: ClassVar[bool] = False
    """Whether a point's information is exactly minus its Hessian, so that Newton's errors square at each step."""
    cheap_gradient: ClassVar[bool] = True
    """Whether a gradient costs far less than a Hessian, so that more steps on a shared Hessian can pay."""

    @abstractmethod
    def start(self) -> Floats:
        """(B, k): ancillary parameters that suit slopes of zero."""

    @abstractmethod
    def at(self, ancillary: Floats, eta: Floats, columns: Columns) -> Point: ...

    def value(self, ancillary: Floats, eta: Floats, columns: Columns) -> Floats:
        """A point's value, for callers that need none of its derivatives."""
        return self.at(ancillary, eta, columns).value

    def maxima(self, columns: Columns, slopes: Floats, free: Bools) -> list[Maximum] | None:
        """Each member's fit, where the slopes have a closed form that leaves the solver nothing to do."""
        return None

    def varies(self) -> Bools:
        """(B,): whether a member's response varies enough to fit anything."""
        return np.ones(1, bool)

    def admit(self, ancillary: Floats) -> Floats:
        """Another fit's ancillary parameters, moved to where iteration can safely start."""
        return ancillary

    def diverging_step(self, ancillary: Floats) -> Floats:
        """(B,): about how far each Newton step moves a linear predictor that has no finite best value."""
        return np.ones(1)

    def settle(self, ancillary: Floats) -> Floats:
        """A fit's ancillary parameters, with those that its rows say nothing about filled in."""
        return ancillary


def single_intercept_point(
    value: Floats | Callable[[], Floats], residual: Floats, weights: Callable[[], Floats]
) -> Point:
    """The point of a model with one intercept, from each row's first and minus second derivative, (B, n)."""

    def information(columns: Columns) -> Information:
        weight = weights()
        return Information(
            DenseBlock(row_sums(weight)[:, None, None]), columns.sums(weight[:, None]), columns.gram(weight)
        )

    return Point(value, residual[:, None], row_sums(residual)[:, None], information)
