"""Draws that agree with a model in which a predictor is curved, interacts, feeds a derived column or scales a rate.

No linear regression of such a predictor on the response is right. As in Bartlett's substantive-model-compatible
imputation, candidates are drawn given the other predictors alone, and one is picked by the response's likelihood.
The current value is always a candidate, so the pick has the right distribution however few the others are.
"""

import numpy as np

from pipeline.models.arrays import Floats, Ints
from pipeline.steps.imputation.clusters import Clusters
from pipeline.steps.imputation.likelihoods import RowLikelihood
from pipeline.steps.imputation.random_intercepts import RandomIntercepts
from pipeline.steps.imputation.support import Support

CANDIDATES = 12
MAX_LEVELS = 8
"""Up to this many values are all candidates, each weighted by its probability."""
_NEIGHBOURS = 30
# Twice the usual rule, since the tails matter here and the variance is restored.
_BANDWIDTH = 2
# A normal prior with an SD of 5 keeps the slopes finite under separation.
_PRIOR_PRECISION = 0.04
_MAX_STEPS = 12
_MAX_MOVE = 2.0
# A level that some rows never have is left with an expected count of about this among them.
_LEAST_GAIN = 0.1
_RIDGE = 1e-6


class ResponseModel:
    """The response's regression on the completed columns. Each draw starts from the last one's estimates."""

    def __init__(self, likelihood: RowLikelihood, columns: Ints, counts: Floats, clusters: Clusters | None) -> None:
        self.likelihood, self._columns, self._counts = likelihood, columns, counts
        self._estimates = np.zeros((likelihood.equations, len(columns)))
        self._started, self._intercepts = False, None
        if clusters and likelihood.has_random_intercept:
            within_df = counts.sum() - clusters.means(counts[:, None]).sum()
            self._intercepts = RandomIntercepts(clusters, counts) if within_df > 2 * len(columns) else None
        self.offsets = np.zeros(len(counts))
        """Each row's random intercept, in the last draw."""

    def draw(self, matrix: Floats, random: np.random.Generator) -> Floats:
        """(E, q): coefficients from the normal approximation to their posterior; zero for the other columns."""
        design, estimates, intercepts = matrix.take(self._columns, 1), self._estimates, self._intercepts
        eta, size = estimates @ design.T, design.shape[1]
        if intercepts:
            eta += intercepts.by_row
        information = np.empty((len(estimates), size, size))
        for _ in range(_MAX_STEPS):
            parameters = size + (intercepts.df if intercepts else 0)
            self.likelihood, gain = self.likelihood.updated(eta, self._counts, parameters), 0.0
            for equation, slopes in enumerate(estimates):
                scores, weights = self.likelihood.derivatives(eta, equation)
                scaled = design * np.sqrt(weights * self._counts)[:, None]
                information[equation] = scaled.T @ scaled + _PRIOR_PRECISION * np.eye(size)
                gradient = (scores * self._counts) @ design - _PRIOR_PRECISION * slopes
                if intercepts:
                    taken = intercepts.profiled(design, scores * self._counts, weights * self._counts)
                    gradient, information[equation] = gradient - taken[0], information[equation] - taken[1]
                step = np.linalg.solve(information[equation], gradient)
                move = design @ step + (intercepts.direction(step) if intercepts else 0)
                damping = _damping(move)
                slopes += damping * step
                eta[equation] += damping * move
                gain += gradient @ step
                if intercepts:
                    intercepts.step(damping)
                    gain += intercepts.gain
            # Newton's method is all but exact over a distance that is within the posterior's own spread.
            if gain < (2 * estimates.size if self._started else estimates.size / 2):
                break
        self._started = True
        noise = np.linalg.solve(np.linalg.cholesky(information).mT, random.standard_normal((*estimates.shape, 1)))
        if intercepts:
            self.offsets = intercepts.draw(noise[0, :, 0], random)
        coefficients = np.zeros((len(estimates), matrix.shape[1]))
        coefficients[:, self._columns] = estimates + noise[..., 0]
        return coefficients


def level_log_odds(levels: Ints, count: int, means: Floats, counts: Floats, random: np.random.Generator) -> Floats:
    """(n, count): from a multinomial regression of the rows' levels on their (n, d) means, in a Bayesian bootstrap.

    The shares among a few similar rows would not do: their noise shrinks an interaction, by more with each sweep.
    """
    design, weights = np.vstack([np.ones(len(means)), means.T]), random.standard_gamma(counts)
    indicators, size = levels == np.arange(1, count)[:, None], len(design)
    eta, equations = np.zeros((count, len(means))), np.arange(count - 1)
    for _ in range(_MAX_STEPS if count > 1 else 0):
        odds = np.exp(eta - eta.max(axis=0))
        shares = odds[1:] / odds.sum(axis=0)
        rows = (shares[:, None] * design).reshape(-1, len(means))
        weighted = rows * weights
        information = _RIDGE * np.eye(len(rows)) - weighted @ rows.T
        blocks = information.reshape(count - 1, size, count - 1, size)
        blocks[equations, :, equations] += (weighted @ design.T).reshape(-1, size, size)
        gradient = (((indicators - shares) * weights) @ design.T).ravel()
        step = np.linalg.solve(information, gradient)
        move = step.reshape(-1, size) @ design
        eta[1:] += _damping(move) * move
        if gradient @ step < _LEAST_GAIN:
            break
    return eta.T


def _damping(move: Floats) -> float:
    return float(min(_MAX_MOVE / np.sqrt(np.mean(move**2) + 1e-12), 1))


def shifted_candidates(
    support: Support, places: Ints, means: Floats, recipients: Ints, random: np.random.Generator
) -> Ints:
    """(recipients, K) places in a number's support: each mean, plus the residuals of rows with means like it."""
    # Few values can hardly be shifted, so they come from closer rows.
    width = max(_NEIGHBOURS, int(np.sqrt(len(means)))) * (1 if support.is_discrete else 4)
    residuals = (support.scores.take(places) - means).take(neighbours(means[:, None], recipients, random, width))
    if not support.is_discrete:
        residuals = _smoothed(residuals, len(means), random)
    return support.nearest(means.take(recipients)[:, None] + residuals)


def _smoothed(residuals: Floats, rows: int, random: np.random.Generator) -> Floats:
    """With the same mean and variance, and no longer confined to those that the rows happen to have."""
    bandwidth = _BANDWIDTH * rows**-0.2
    centres, spreads = residuals.mean(axis=1, keepdims=True), residuals.std(axis=1, keepdims=True)
    noise = bandwidth * spreads * random.standard_normal(residuals.shape)
    return centres + (residuals - centres + noise) / np.sqrt(1 + bandwidth**2)


def neighbours(means: Floats, recipients: Ints, random: np.random.Generator, width: int = _NEIGHBOURS) -> Ints:
    """(recipients, K): rows drawn from the `width` whose (n, d) means are nearest each recipient's."""
    # Without this, ties would be settled by the order of the rows, which may follow the response.
    means, width = means + 1e-9 * random.random(means.shape), min(width, len(means))
    picks = random.integers(width, size=(len(recipients), CANDIDATES))
    if means.shape[1] > 1:
        from scipy.spatial import KDTree

        tree = KDTree(means, compact_nodes=False, balanced_tree=False)
        return np.take_along_axis(np.reshape(tree.query(means[recipients], width)[1], (-1, width)), picks, axis=1)
    order = means[:, 0].argsort()
    ranks = np.empty_like(order)
    ranks[order] = np.arange(len(order))
    starts = np.clip(ranks.take(recipients) - width // 2, 0, len(order) - width)
    return order.take(starts[:, None] + picks)


def pick(log_weights: Floats, random: np.random.Generator) -> Ints:
    """A column for each row, in proportion to its weight."""
    totals = np.exp(log_weights - log_weights.max(axis=1, keepdims=True)).cumsum(axis=1)
    chosen: Ints = (totals < random.random((len(totals), 1)) * totals[:, -1:]).sum(axis=1)
    return chosen
