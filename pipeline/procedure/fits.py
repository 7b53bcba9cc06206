"""What the procedure gives, for the whole table or for a block of resamples."""

from collections.abc import Mapping, Sequence
from dataclasses import field, replace
from typing import Any

import numpy as np

from pipeline.design.matrix import Design
from pipeline.frozen import frozen
from pipeline.models.arrays import Bools, Floats
from pipeline.models.solver import Start
from pipeline.steps.imputation.imputer import Imputer
from pipeline.steps.reduction import Reduction


@frozen
class Failure:
    reason: str
    """A word or two, under which failed resamples are counted."""
    cause: str
    fix: str
    terms: tuple[str, ...] = ()
    """Those along which the fit was moving, if it had no finite maximum."""


@frozen
class CompetingFit:
    """The fields of a `Fit` in which the model of the competing events differs from the event's."""

    slopes: Floats
    estimated: Bools
    kept: Bools
    deviance: float
    unbounded: tuple[str, ...] = ()
    """As in `Estimates`."""


@frozen
class Estimates:
    """For a block of resamples on one regression, in the coordinates of its centred columns."""

    ancillary: Floats
    """(B, k)"""
    slopes: Floats
    """(B, E, p)"""
    estimated: Bools
    """(B, P): the slopes that were neither dropped nor aliased."""
    kept: Bools
    """(B, T): the terms in the model."""
    deviance: Floats
    failures: Sequence[Failure | None]
    maximum_likelihood: bool = True
    competing: "Estimates | None" = None
    """See `Family.competing_model`."""
    unbounded: Mapping[int, tuple[str, ...]] = field(default_factory=dict)
    """By member, the terms with a level whose hazard tends to zero. Their slopes stand for that limit."""

    @property
    def all_slopes(self) -> Floats:
        """As `Fit.all_slopes`, for each member."""
        return self.slopes if self.competing is None else np.hstack([self.slopes, self.competing.slopes])

    def competing_fit(self, member: int) -> CompetingFit | None:
        if (own := self.competing) is None:
            return None
        deviance, unbounded = float(own.deviance[member]), own.unbounded.get(member, ())
        return CompetingFit(own.slopes[member], own.estimated[member], own.kept[member], deviance, unbounded)

    @property
    def succeeded(self) -> Bools:
        return np.array([failure is None for failure in self.failures])


@frozen
class Fit:
    """One member of `Estimates`, with all that is needed to predict other rows."""

    model: str
    """The model whose terms these are, which after a choice is the winner."""
    reduction: Reduction
    design: Design
    centre: Floats
    ancillary: Floats
    slopes: Floats
    baseline: Floats
    estimated: Bools
    kept: Bools
    deviance: float
    maximum_likelihood: bool
    penalised: bool = False
    """Whether ridge, lasso or elastic net gave the slopes. Each column then has one, if only zero."""
    imputer: Imputer | None = None
    """Imputes the missing values of new rows, before `reduction`."""
    competing: CompetingFit | None = None
    """See `Family.competing_model`."""

    @property
    def start(self) -> Start:
        """For a fit nearby."""
        return self.ancillary[None], self.slopes[None]

    @property
    def all_slopes(self) -> Floats:
        """Those that a prediction needs: this model's, and then any of the competing events'."""
        return self.slopes if self.competing is None else np.vstack([self.slopes, self.competing.slopes])

    @property
    def of_competing(self) -> "Fit | None":
        """The competing events' model, for its coefficients and effects. It cannot predict."""
        if (own := self.competing) is None:
            return None
        return replace(
            self, slopes=own.slopes, estimated=own.estimated, kept=own.kept, deviance=own.deviance, competing=None
        )

    @property
    def terms(self) -> tuple[str, ...]:
        return tuple(name for name, kept in zip(self.design.term_names, self.kept, strict=True) if kept)

    @property
    def kept_columns(self) -> Bools:
        return self.kept[self.design.column_terms]

    @property
    def aliased(self) -> Bools:
        """(p,): columns of kept terms that are combinations of earlier ones."""
        return self.kept_columns & ~self.estimated.reshape(self.slopes.shape).any(axis=0)

    @property
    def predictors(self) -> tuple[str, ...]:
        """The predictors in the kept terms."""
        terms = (term for term, kept in zip(self.design.terms, self.kept, strict=True) if kept)
        return tuple(dict.fromkeys(name for term in terms for name in term))

    def rows(self, reduced: Mapping[str, Any]) -> Floats:
        """(n, p): the centred design matrix of complete predictors that have been through `reduction`."""
        return self.design.matrix(reduced) - self.centre

    def eta(self, reduced: Mapping[str, Any]) -> Floats:
        """(E, n), and then any row of the competing events."""
        return self.all_slopes @ self.rows(reduced).T


@frozen
class Fits:
    """The fits of a block. The arrays have a row for each member that did not fail, in order."""

    members: tuple[Fit | Failure, ...]
    eta: Floats
    """(B, E, n) for every row, each predicted as a new row would be."""
    training_eta: Floats | None = None
    """As `eta`, for the rows as they were fitted, where imputing with the response makes that differ."""

    @property
    def succeeded(self) -> Bools:
        return np.array([isinstance(member, Fit) for member in self.members])

    @property
    def fits(self) -> list[Fit]:
        return [member for member in self.members if isinstance(member, Fit)]

    @property
    def only(self) -> Fit:
        """The fit to the whole table."""
        (fit,) = self.fits
        return fit

    @property
    def fitted_eta(self) -> Floats:
        return self.eta if self.training_eta is None else self.training_eta

    @property
    def ancillary(self) -> Floats:
        return np.array([fit.ancillary for fit in self.fits])

    @property
    def baseline(self) -> Floats:
        return np.array([fit.baseline for fit in self.fits])

    def member(self, index: int) -> "Fits":
        start = int(self.succeeded[:index].sum())
        rows = slice(start, start + isinstance(self.members[index], Fit))
        training = None if self.training_eta is None else self.training_eta[rows]
        return Fits((self.members[index],), self.eta[rows], training)

    @classmethod
    def failed(cls, failure: Failure, equations: int, rows: int) -> "Fits":
        return cls((failure,), np.empty((0, equations, rows)))

    @classmethod
    def joined(cls, blocks: Sequence["Fits"]) -> "Fits":
        differs = any(block.training_eta is not None for block in blocks)
        return cls(
            tuple(member for block in blocks for member in block.members),
            np.concatenate([block.eta for block in blocks]),
            np.concatenate([block.fitted_eta for block in blocks]) if differs else None,
        )
