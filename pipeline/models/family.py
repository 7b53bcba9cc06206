"""What a family supplies: a likelihood's pieces, and the way from a linear predictor to a prediction.

Iteration and convergence belong to the solver. `eta` is always columns @ slopes, shaped (B, E, n),
without intercepts or offsets: the family adds those.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import ClassVar, Literal

import numpy as np

from pipeline.models.arrays import Bools, Floats, Ints
from pipeline.models.columns import Columns
from pipeline.models.information import DenseBlock, Information
from pipeline.models.outcome import Outcome


@dataclass(frozen=True)
class Point:
    """A likelihood at one value of the parameters."""

    measure: Floats | Callable[[], Floats]
    """`value`, or where that is worth putting off, the way to it."""
    residual: Floats
    """(B, E, n): the derivative of `value` in `eta`."""
    ancillary_gradient: Floats
    """(B, k)"""
    information: Callable[[Columns], Information]
    """Costs far more than the rest, so it is computed on demand, for any columns."""
    expected_information: Callable[[Columns], Information] | None = None
    """Where standard errors come from this instead."""

    @cached_property
    def value(self) -> Floats:
        """(B,): minus half the deviance. That is the log-likelihood, or −RSS/2 for least squares."""
        with np.errstate(all="ignore"):
            return self.measure() if callable(self.measure) else self.measure


@dataclass(frozen=True)
class Target:
    """Something observed on each row that a model predicts the mean of, so that the two can be compared."""

    name: str
    observed: Floats
    scale: Literal["real", "positive", "probability"]
    weights: Floats | None = None
    """Weights that make up for rows on which it could not be observed."""


class Likelihood(ABC):
    """A family's likelihood for a block of row counts."""

    exact_hessian: ClassVar[bool] = False
    """Whether a point's information is exactly minus its Hessian, so that Newton's errors square at each step."""

    @abstractmethod
    def start(self) -> Floats:
        """(B, k): ancillary parameters that suit slopes of zero."""

    @abstractmethod
    def at(self, ancillary: Floats, eta: Floats, columns: Columns) -> Point: ...

    def value(self, ancillary: Floats, eta: Floats, columns: Columns) -> Floats:
        """A point's value, for callers that need none of its derivatives."""
        return self.at(ancillary, eta, columns).value

    def varies(self) -> Bools:
        """(B,): whether a member's response varies enough to fit anything."""
        return np.ones(1, bool)

    def admit(self, ancillary: Floats) -> Floats:
        """Another fit's ancillary parameters, moved to where iteration can safely start."""
        return ancillary

    def settle(self, ancillary: Floats) -> Floats:
        """A fit's ancillary parameters, with those that its rows say nothing about filled in."""
        return ancillary


class Family(ABC):
    title: ClassVar[str]
    """The model's name in a sentence."""
    ratio: ClassVar[str | None] = None
    """What the exponential of an effect is called; None where effects are differences."""
    estimates_dispersion: ClassVar[bool] = False
    quadratic: ClassVar[bool] = False
    """Whether a point's value is exactly quadratic in the parameters."""
    additive: ClassVar[bool] = True
    """Whether it is a sum over rows."""
    curvature_rate: ClassVar[float] = np.inf
    """A bound on |third derivative| / second derivative of the likelihood along any line, per unit of the largest
    change in a row's linear predictor, intercept included. Where it is finite, a search skips hopeless refits."""
    divergence: ClassVar[str] = "separation"
    """The usual name for a likelihood that has no finite maximum."""
    remedy: ClassVar[str] = "Merge sparse levels, use fewer parameters, or add `penalty: {method: ridge}`."

    def __init__(self, outcome: Outcome) -> None:
        self.outcome = outcome

    @abstractmethod
    def on(self, counts: Floats) -> Likelihood:
        """The likelihood for (B, n) row counts."""

    @abstractmethod
    def expected(self, baseline: Floats, eta: Floats) -> Floats:
        """(B, T, n): the predicted mean of each of the T `targets`."""

    @property
    @abstractmethod
    def targets(self) -> tuple[Target, ...]: ...

    def predict(self, baseline: Floats, eta: Floats) -> dict[str, Floats]:
        """(B, n) predictions on the response's own scale, under their names in a file of predictions."""
        return {"predicted": self.expected(baseline, eta)[:, 0]}

    def baseline(self, ancillary: Floats, eta: Floats, counts: Floats) -> Floats:
        """(B, m): all that `predict` needs beside `eta`, from a fit to these counts."""
        return ancillary

    def linear_predictor(self, baseline: Floats, eta: Floats) -> Floats:
        """`eta` with each equation's intercept, in families that have exactly one an equation."""
        return eta + baseline[:, : self.equations, None]

    @property
    def equation_names(self) -> tuple[str, ...]:
        """What goes before a column's name in each equation."""
        return ("",)

    @property
    def equations(self) -> int:
        return len(self.equation_names)

    @property
    def ancillary_names(self) -> tuple[str, ...]:
        return ("Intercept",)

    @property
    def intercept_of(self) -> Ints:
        """(k,): the equation that each ancillary parameter is an intercept of, or −1 if it is no intercept."""
        return np.zeros(len(self.ancillary_names), np.intp)

    @property
    def tracked(self) -> Ints:
        """The ancillary parameters whose covariance is kept: all, unless they are too many for a dense matrix."""
        return np.arange(len(self.ancillary_names))

    @cached_property
    def unit(self) -> float:
        """The variance that makes the deviance a pure number, for tolerances."""
        return 1.0

    def nuisance(self, ancillary: Floats) -> dict[str, float]:
        """The (k,) ancillary parameters that are reported with the goodness of fit, not as coefficients."""
        return {}

    def saturated(self, counts: Floats) -> Floats:
        """(B,): the highest value that any linear predictor could give a point."""
        return np.zeros(len(counts))

    def loglik(self, deviance: Floats, counts: Floats) -> Floats:
        return -deviance / 2

    def size(self, counts: Floats) -> Floats:
        """(B,): the n of BIC."""
        return counts.sum(axis=1)

    def parameters(self, slopes: Floats, counts: Floats) -> Floats:
        """What AIC and BIC count in a fit with this many estimated slopes."""
        return slopes + len(self.ancillary_names) + self.estimates_dispersion

    def criterion(self, by: str, deviance: Floats, slopes: Floats, counts: Floats) -> Floats:
        """`aic` or `bic`, on the scale of R's AIC() and BIC()."""
        cost = 2 if by == "aic" else np.log(self.size(counts))
        return cost * self.parameters(slopes, counts) - 2 * self.loglik(deviance, counts)


def single_intercept_point(
    value: Floats | Callable[[], Floats], residual: Floats, weights: Callable[[], Floats]
) -> Point:
    """The point of a model with one intercept, from each row's first and minus second derivative, (B, n)."""

    def information(columns: Columns) -> Information:
        weight = weights()
        return Information(
            DenseBlock(weight.sum(axis=1)[:, None, None]), columns.sums(weight[:, None]), columns.gram(weight)
        )

    return Point(value, residual[:, None], residual.sum(axis=1, keepdims=True), information)
