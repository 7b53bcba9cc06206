"""A final fit with what its intervals and tests are computed from."""

from dataclasses import dataclass

import numpy as np

from pipeline.inference.aliasing import Aliasing, aliasing_of
from pipeline.inference.covariances import sampling_of
from pipeline.inference.profile import Profile
from pipeline.models.arrays import Floats
from pipeline.models.family import Family
from pipeline.models.sampling import Estimate, Sampling
from pipeline.procedure.fits import Fit
from pipeline.procedure.regression import Regression


@dataclass(frozen=True)
class Inference:
    aliasing: Aliasing
    sampling: Sampling | None
    """None where classical errors do not hold: after a search, a penalty or shrinkage."""
    naive: Sampling | None = None
    """The classical errors of a refit after a search. They stay out of the report."""
    profile: Profile | None = None
    """Where the family's intervals come from its profile likelihood, and the rows are complete and independent."""

    @property
    def intervals(self) -> Profile | Sampling | None:
        return self.profile or self.sampling

    def contrasts(self, family: Family, fit: Fit, slopes: Floats, ancillary: Floats | None = None) -> list[Estimate]:
        """Linear combinations, with weights (m, P) on the slopes and (m, tracked) on the ancillary parameters."""
        ancillary = np.zeros((len(slopes), len(family.tracked))) if ancillary is None else ancillary
        if self.intervals:
            return self.intervals.contrasts(np.hstack([ancillary, slopes]))
        return list(map(Estimate, (ancillary @ fit.ancillary[family.tracked] + slopes @ fit.slopes.ravel()).tolist()))


def infer(regression: Regression, fit: Fit, *, classical: bool) -> Inference:
    aliasing = aliasing_of(regression, fit)
    if classical:
        sampling = sampling_of(regression, fit)
        return Inference(aliasing, sampling, profile=_profile(regression, fit, sampling))
    return Inference(aliasing, None, sampling_of(regression, fit) if fit.maximum_likelihood else None)


def _profile(regression: Regression, fit: Fit, sampling: Sampling) -> Profile | None:
    family = regression.family.profiled
    if family is None or regression.needs_wald_tests:
        return None
    matrix = np.column_stack([np.ones(len(family.outcome)), regression.columns[0].matrix])
    return Profile(sampling, np.append(True, fit.estimated), matrix, family)
