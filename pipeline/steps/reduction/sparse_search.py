"""The direction of greatest spread among those that use only so many columns."""

import numpy as np

from pipeline.models.arrays import Floats, Ints

_STARTS = 30
_POLISHED = 4
_GAIN = 1e-10
_MAD_TO_SD = 1.482602218505602
_ANGLES = np.linspace(-0.5, 0.5, 11)
_REFINEMENTS = 8
_TRIED = 4


def _on_support(covariance: Floats, support: Ints) -> tuple[float, Floats]:
    values, vectors = np.linalg.eigh(covariance[support[:, None], support])
    direction = np.zeros(len(covariance))
    direction[support] = vectors[:, -1]
    return float(values[-1]), direction


def _largest(values: Floats, size: int) -> Ints:
    return np.sort(np.argsort(-np.abs(values).round(12), kind="stable")[:size])


def _truncated_power(covariance: Floats, support: Ints) -> tuple[float, Ints]:
    """Keep the columns that the direction covaries with most, and fit it again, while the variance rises."""
    variance, direction = _on_support(covariance, support)
    while True:
        moved = _largest(covariance @ direction, len(support))
        higher, turned = _on_support(covariance, moved)
        if higher <= variance + _GAIN:
            return variance, support
        variance, direction, support = higher, turned, moved


def _swapped(covariance: Floats, support: Ints) -> tuple[float, Floats]:
    """Exchange one column for another while that helps. Exchanges are ranked by a 2 × 2 eigenvalue."""
    variance, direction = _on_support(covariance, support)
    own = np.diag(covariance)
    while len(outside := np.setdiff1d(np.arange(len(own)), support)):
        weight = direction[support, None]
        norm = np.maximum(1 - weight**2, _GAIN)
        rest = (variance * (1 - 2 * weight**2) + weight**2 * own[support, None]) / norm
        link = ((covariance @ direction)[outside] - weight * covariance[support[:, None], outside]) / np.sqrt(norm)
        promise = (rest + own[outside]) / 2 + np.hypot((rest - own[outside]) / 2, link)
        for cell in np.argsort(-promise.round(12), axis=None, kind="stable")[:_TRIED]:
            leaving, entering = divmod(int(cell), len(outside))
            moved = np.sort(np.append(np.delete(support, leaving), outside[entering]))
            higher, turned = _on_support(covariance, moved)
            if higher > variance + _GAIN:
                variance, direction, support = higher, turned, moved
                break
        else:
            break
    return variance, direction


def greatest_variance(covariance: Floats, size: int) -> Floats:
    """A unit vector with `size` loadings: the best that a local search finds from many starts."""
    values, vectors = np.linalg.eigh(covariance)
    columns = _largest(np.linalg.norm(covariance, axis=0), _STARTS)
    starts = dict.fromkeys(tuple(_largest(v, size)) for v in [*(vectors * values).T[:-4:-1], *covariance[columns]])
    found = {tuple(at): variance for variance, at in (_truncated_power(covariance, np.array(s)) for s in starts)}
    best = sorted(found, key=lambda support: -round(found[support], 10))[:_POLISHED]
    return max((_swapped(covariance, np.array(at)) for at in best), key=lambda pair: round(pair[0], 10))[1]


def mad(values: Floats) -> Floats:
    """The median absolute deviation along the last axis, scaled to be a normal variable's SD."""
    return _MAD_TO_SD * np.median(np.abs(values - np.median(values, axis=-1, keepdims=True)), axis=-1)


def greatest_mad(matrix: Floats, direction: Floats) -> Floats:
    """Projection pursuit: turn a direction toward each of its columns in turn, through ever finer angles."""
    support = np.flatnonzero(direction)
    columns, weights = matrix.T[support], direction[support]
    score = weights @ columns
    spread = mad(score)
    for refinement in range(_REFINEMENTS if len(support) > 1 else 0):
        angles = _ANGLES[np.flatnonzero(_ANGLES)] * np.pi / 2 / 1.6**refinement
        for j, column in enumerate(columns):
            norms = np.sqrt(1 + np.sin(2 * angles) * weights[j])
            keep, add = np.cos(angles) / norms, np.sin(angles) / norms
            scores = keep[:, None] * score + add[:, None] * column
            spreads = mad(scores)
            if spreads[best := spreads.argmax()] > spread + _GAIN:
                weights, score, spread = keep[best] * weights, scores[best], spreads[best]
                weights[j] += add[best]
    turned = np.zeros_like(direction)
    turned[support] = weights
    return turned
