"""The directions of greatest spread among those that use only so many columns."""

from collections.abc import Iterable, Sequence

import numpy as np

from pipeline.models.arrays import Floats, Ints

_STARTS = 12
_CHEAP = 20
_ROUNDS = 3
_TRIED = 4
_GAIN = 1e-10
_MAD_TO_SD = 1.482602218505602
_TURNS = np.linspace(-1, 1, 20)
_WIDEST_TURNS = (1.5, 0.9, 0.5)
_REFINEMENTS = 12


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


def greatest_variance(covariance: Floats, size: int, effort: int = _STARTS) -> Floats:
    """A unit vector with `size` loadings: the best that a local search finds from several starts."""
    values, vectors = np.linalg.eigh(covariance)
    columns = _largest(np.linalg.norm(covariance, axis=0), effort)
    starts = dict.fromkeys(tuple(_largest(v, size)) for v in [*(vectors * values).T[:-3:-1], *covariance[columns]])
    found = {tuple(at): variance for variance, at in (_truncated_power(covariance, np.array(s)) for s in starts)}
    best = sorted(found, key=lambda support: -round(found[support], 10))[: 1 + effort // 4]
    return max((_swapped(covariance, np.array(at)) for at in best), key=lambda pair: round(pair[0], 10))[1]


def unexplained(covariance: Floats, directions: Iterable[Floats]) -> tuple[Floats, list[float]]:
    """The columns' covariance given some scores, and each score's variance given those before it."""
    added = []
    for direction in directions:
        cross = covariance @ direction
        added.append(float(direction @ cross))
        covariance = covariance - np.outer(cross, cross / max(added[-1], _GAIN))
    return covariance, added


def sparse_components(covariance: Floats, sizes: Sequence[int]) -> list[Floats]:
    """Directions whose scores hold most variance together, counting none of it twice.

    The best first component may take columns that a later one needs, so each is found again given the others.
    """

    # Earlier components count a little more, so that a trifling gain does not put a minor one first.
    worth = 0.99 ** np.arange(len(sizes))

    def total(directions: Sequence[Floats]) -> float:
        return round(float(unexplained(covariance, directions)[1] @ worth), 9)

    def search(order: Sequence[int]) -> list[Floats]:
        found: dict[int, Floats] = {}
        for j in order:
            found[j] = greatest_variance(unexplained(covariance, found.values())[0], sizes[j])
        directions = [found[j] for j in range(len(sizes))]
        for _ in range(_ROUNDS if len(sizes) > 1 else 0):
            start = directions
            for j, size in enumerate(sizes):
                earlier, later = directions[:j], directions[j + 1 :]
                apart, alone = (unexplained(covariance, given)[0] for given in (earlier + later, earlier))
                for left in (apart, (apart + 3 * alone) / 4) if later else (apart,):
                    again = greatest_variance(left, size, effort=_STARTS if size <= _CHEAP else 0)
                    directions = max(directions, [*earlier, again, *later], key=total)
            if directions is start:
                break
        return directions

    places = list(range(len(sizes)))
    if len(set(sizes)) > 1:
        orders = (places, places[::-1], places[1:] + places[:1], sorted(places, key=sizes.__getitem__))
        return max(map(search, dict.fromkeys(map(tuple, orders))), key=total)
    waiting, ordered = search(places), list[Floats]()
    while waiting:
        left = unexplained(covariance, ordered)[0]
        ordered.append(waiting.pop(int(np.argmax([round(v @ left @ v, 10) for v in waiting]))))
    return ordered


def mad(values: Floats) -> Floats:
    """The median absolute deviation along the last axis, scaled to be a normal variable's SD."""

    def median(cells: Floats) -> Floats:
        ordered, size = np.sort(cells), cells.shape[-1]
        return (ordered[..., (size - 1) // 2] + ordered[..., size // 2]) / 2

    return _MAD_TO_SD * median(np.abs(values - median(values)[..., None]))


def greatest_mad(matrix: Floats, direction: Floats) -> Floats:
    """Projection pursuit among the columns that `direction` uses. The MAD is rough, so it is climbed several ways."""
    support, turned = np.flatnonzero(direction), np.zeros_like(direction)
    columns = matrix.T[support]
    climbs = (_climbed(columns, direction[support], widest) for widest in _WIDEST_TURNS)
    turned[support] = max(climbs, key=lambda weights: mad(weights @ columns))
    return turned


def _climbed(columns: Floats, weights: Floats, widest: float) -> Floats:
    """Turn toward each column in turn, through ever finer angles."""
    score = weights @ columns
    spread = mad(score)
    for refinement in range(_REFINEMENTS if len(columns) > 1 else 0):
        angles = _TURNS * widest / 1.4**refinement
        for j, column in enumerate(columns):
            norms = np.sqrt(np.maximum(1 + np.sin(2 * angles) * weights[j], _GAIN))
            keep, add = np.cos(angles) / norms, np.sin(angles) / norms
            scores = keep[:, None] * score + add[:, None] * column
            spreads = mad(scores)
            if spreads[best := spreads.argmax()] > spread + _GAIN:
                weights, score, spread = keep[best] * weights, scores[best], spreads[best]
                weights[j] += add[best]
    return weights
