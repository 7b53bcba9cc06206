"""The clusters' intercepts in the response's model, by penalised quasi-likelihood.

Without them their variance would count as noise, and imputation would shrink the slopes within clusters.
"""

import numpy as np

from pipeline.models.arrays import Floats
from pipeline.steps.imputation.clusters import Clusters

# From zero the variance could never grow again.
_LEAST_VARIANCE = 1e-4


class RandomIntercepts:
    """Each Newton step calls `profiled`, `direction` and `step`, in that order."""

    def __init__(self, clusters: Clusters, counts: Floats) -> None:
        self._clusters = clusters
        self._copies = clusters.means(counts[:, None])[:, 0]
        """A cluster that a resample draws twice is two clusters."""
        self._modes, self._variance = np.zeros(len(clusters)), 1.0
        self.df = 0.0
        """Their effective number of parameters."""

    @property
    def by_row(self) -> Floats:
        return self._modes[self._clusters.labels]

    def profiled(self, design: Floats, scores: Floats, weights: Floats) -> tuple[Floats, Floats]:
        """What they take from the slopes' gradient and information, given the rows' scores and information."""
        sums, prior = self._clusters.sums(np.column_stack([scores, weights])), self._copies / self._variance
        self._gradient, self._precision = sums[:, 0] - prior * self._modes, sums[:, 1] + prior
        crossed = self._clusters.sums(design * weights[:, None])
        self._loadings = crossed / self._precision[:, None]
        self.df = float(self._copies @ (sums[:, 1] / self._precision))
        return self._gradient @ self._loadings, crossed.T @ self._loadings

    @property
    def gain(self) -> float:
        """Their part of the squared Newton decrement."""
        return float(self._gradient**2 @ (1 / self._precision))

    def direction(self, slopes_step: Floats) -> Floats:
        """(n,): the Newton step that goes with that of the slopes."""
        self._direction: Floats = self._gradient / self._precision - self._loadings @ slopes_step
        return self._direction[self._clusters.labels]

    def step(self, share: float) -> None:
        self._modes += share * self._direction
        self._variance = max(float(self._copies @ self._modes**2) / max(self.df, 1e-12), _LEAST_VARIANCE)

    def draw(self, slopes_noise: Floats, random: np.random.Generator) -> Floats:
        """(n,): from the normal approximation to their posterior, given slopes that are this far from their mode."""
        noise = np.sqrt(self._copies / self._precision) * random.standard_normal(len(self._modes))
        drawn: Floats = self._modes - self._loadings @ slopes_noise + noise
        return drawn[self._clusters.labels]
