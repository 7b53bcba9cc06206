"""Local searches for the direction of greatest variance, or MAD, with a given number of nonzero loadings."""

from collections.abc import Iterable, Sequence

import numpy as np

from pipeline.models.arrays import Floats, Ints

_STARTS = 12
_MAX_SIZE_FOR_RESTARTS = 20
_ROUNDS = 3
_SWAPS_TRIED = 4
_GAIN = 1e-10
_MAD_TO_SD = 1.482602218505602
_ANGLE_GRID = np.linspace(-1, 1, 20)
_MAX_ANGLES = (1.5, 0.9, 0.5)
_REFINEMENTS = 12


def _on_support(covariance: Floats, support: Ints) -> tuple[float, Floats]:
    values, vectors = np.linalg.eigh(covariance[support[:, None], support])
    direction = np.zeros(len(covariance))
    direction[support] = vectors[:, -1]
    return float(values[-1]), direction


def _largest(values: Floats, size: int) -> Ints:
    return np.sort(np.argsort(-np.abs(values).round(12), kind="stable")[:size])


def _truncated_power(covariance: Floats, support: Ints) -> tuple[float, Ints]:
    """Keep the columns that the direction covaries with most, and refit it, while the variance rises."""
    variance, direction = _on_support(covariance, support)
    while True:
        new_support = _largest(covariance @ direction, len(support))
        new_variance, new_direction = _on_support(covariance, new_support)
        if new_variance <= variance + _GAIN:
            return variance, support
        variance, direction, support = new_variance, new_direction, new_support


def _swapped(covariance: Floats, support: Ints) -> tuple[float, Floats]:
    """Exchange one column for another while that helps. Exchanges are ranked by a 2 × 2 eigenvalue."""
    variance, direction = _on_support(covariance, support)
    diagonal = np.diag(covariance)
    while len(outside := np.setdiff1d(np.arange(len(diagonal)), support)):
        weight = direction[support, None]
        norm = np.maximum(1 - weight**2, _GAIN)
        rest = (variance * (1 - 2 * weight**2) + weight**2 * diagonal[support, None]) / norm
        cross_term = ((covariance @ direction)[outside] - weight * covariance[support[:, None], outside]) / np.sqrt(
            norm
        )
        swap_variance = (rest + diagonal[outside]) / 2 + np.hypot((rest - diagonal[outside]) / 2, cross_term)
        for cell in np.argsort(-swap_variance.round(12), axis=None, kind="stable")[:_SWAPS_TRIED]:
            leaving, entering = divmod(int(cell), len(outside))
            new_support = np.sort(np.append(np.delete(support, leaving), outside[entering]))
            new_variance, new_direction = _on_support(covariance, new_support)
            if new_variance > variance + _GAIN:
                variance, direction, support = new_variance, new_direction, new_support
                break
        else:
            break
    return variance, direction


def greatest_variance(covariance: Floats, size: int, restarts: int = _STARTS) -> Floats:
    """A unit vector with `size` loadings: the best that a local search reaches from several starts."""
    values, vectors = np.linalg.eigh(covariance)
    columns = _largest(np.linalg.norm(covariance, axis=0), restarts)
    starts = dict.fromkeys(tuple(_largest(v, size)) for v in [*(vectors * values).T[:-3:-1], *covariance[columns]])
    variances = {
        tuple(support): variance for variance, support in (_truncated_power(covariance, np.array(s)) for s in starts)
    }
    best = sorted(variances, key=lambda support: -round(variances[support], 10))[: 1 + restarts // 4]
    return max((_swapped(covariance, np.array(support)) for support in best), key=lambda pair: round(pair[0], 10))[1]


def unexplained(covariance: Floats, directions: Iterable[Floats]) -> tuple[Floats, list[float]]:
    """The columns' covariance given some scores, and each score's variance given those before it."""
    added = []
    for direction in directions:
        cross = covariance @ direction
        added.append(float(direction @ cross))
        covariance = covariance - np.outer(cross, cross / max(added[-1], _GAIN))
    return covariance, added


def sparse_components(covariance: Floats, sizes: Sequence[int]) -> list[Floats]:
    """Directions whose scores explain most variance together, counting none of it twice.

    The best first component may take columns that a later one needs, so each is refitted given the others.
    """

    # Earlier components count a little more, so that a tiny gain does not put a minor one first.
    discount = 0.99 ** np.arange(len(sizes))

    def total(directions: Sequence[Floats]) -> float:
        return round(float(unexplained(covariance, directions)[1] @ discount), 9)

    def search(order: Sequence[int]) -> list[Floats]:
        fitted: dict[int, Floats] = {}
        for j in order:
            fitted[j] = greatest_variance(unexplained(covariance, fitted.values())[0], sizes[j])
        directions = [fitted[j] for j in range(len(sizes))]
        for _ in range(_ROUNDS if len(sizes) > 1 else 0):
            start = directions
            for j, size in enumerate(sizes):
                earlier, later = directions[:j], directions[j + 1 :]
                given_others, given_earlier = (
                    unexplained(covariance, given)[0] for given in (earlier + later, earlier)
                )
                for residual in (given_others, (given_others + 3 * given_earlier) / 4) if later else (given_others,):
                    refitted = greatest_variance(
                        residual, size, restarts=_STARTS if size <= _MAX_SIZE_FOR_RESTARTS else 0
                    )
                    directions = max(directions, [*earlier, refitted, *later], key=total)
            if directions is start:
                break
        return directions

    places = list(range(len(sizes)))
    if len(set(sizes)) > 1:
        orders = (places, places[::-1], places[1:] + places[:1], sorted(places, key=sizes.__getitem__))
        return max(map(search, dict.fromkeys(map(tuple, orders))), key=total)
    remaining, ordered = search(places), list[Floats]()
    while remaining:
        residual = unexplained(covariance, ordered)[0]
        ordered.append(remaining.pop(int(np.argmax([round(v @ residual @ v, 10) for v in remaining]))))
    return ordered


def mad(values: Floats) -> Floats:
    """The median absolute deviation along the last axis, scaled to be a normal variable's SD."""

    def median(cells: Floats) -> Floats:
        ordered, size = np.sort(cells), cells.shape[-1]
        return (ordered[..., (size - 1) // 2] + ordered[..., size // 2]) / 2

    return _MAD_TO_SD * median(np.abs(values - median(values)[..., None]))


def greatest_mad(matrix: Floats, direction: Floats) -> Floats:
    """Projection pursuit among the columns that `direction` uses. The MAD is not smooth, so several grids are tried."""
    support, new_direction = np.flatnonzero(direction), np.zeros_like(direction)
    columns = matrix.T[support]
    candidates = (_grid_search(columns, direction[support], max_angle) for max_angle in _MAX_ANGLES)
    new_direction[support] = max(candidates, key=lambda weights: mad(weights @ columns))
    return new_direction


def _grid_search(columns: Floats, weights: Floats, max_angle: float) -> Floats:
    """Rotate toward each column in turn, over ever finer grids of angles."""
    score = weights @ columns
    spread = mad(score)
    for refinement in range(_REFINEMENTS if len(columns) > 1 else 0):
        angles = _ANGLE_GRID * max_angle / 1.4**refinement
        for j, column in enumerate(columns):
            norms = np.sqrt(np.maximum(1 + np.sin(2 * angles) * weights[j], _GAIN))
            keep, add = np.cos(angles) / norms, np.sin(angles) / norms
            scores = keep[:, None] * score + add[:, None] * column
            spreads = mad(scores)
            if spreads[best := spreads.argmax()] > spread + _GAIN:
                weights, score, spread = keep[best] * weights, scores[best], spreads[best]
                weights[j] += add[best]
    return weights
