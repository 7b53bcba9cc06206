"""A score as an equation in the data's units, written so that `data.derive` can compute it."""

import keyword
import math
from collections.abc import Iterator

from pipeline.steps.reduction.fitted import Piece, Score

_DIGITS = 7


def equation(score: Score) -> str:
    """The right-hand side."""
    digits = min(_DIGITS + max(map(_digits_lost, score.pieces)), 17)
    if score.combine == "max" and len(score.pieces) > 1:
        return f"max({', '.join(_written([piece], digits) for piece in score.pieces)})"
    return _written(list(score.pieces), digits)


def _digits_lost(piece: Piece) -> int:
    """To cancellation, when values lie far from zero, or among a spline's cubes."""
    encoding = piece.encoding
    return int(math.log10(1 + abs(encoding.centre) / encoding.scale)) + (3 if encoding.knots else 0)


def _written(pieces: list[Piece], digits: int) -> str:
    terms = [term for piece in pieces for term in _terms(piece)]
    constant = math.fsum(weight for weight, text in terms if not text)
    shown = [(weight, text) for weight, text in [(constant, ""), *(term for term in terms if term[1])] if weight]
    parts = []
    for weight, text in shown:
        size = f"{abs(weight):.{digits}g}"
        parts += ["-" if weight < 0 else "+", text if text and size == "1" else f"{size} * {text}" if text else size]
    return ("-" if parts[0] == "-" else "") + " ".join(parts[1:]) if parts else "0"


def _terms(piece: Piece) -> Iterator[tuple[float, str]]:
    """Weights, and what each multiplies. An empty text is the constant."""
    encoding = piece.encoding
    name = encoding.name if encoding.name.isidentifier() and not keyword.iskeyword(encoding.name) else None
    name = name or f"`{encoding.name}`"
    yield piece.offset, ""
    if encoding.levels:
        for weight, level in zip(piece.weights, encoding.levels[1:], strict=True):
            yield weight, f"({name} == {level!r})"
        return
    slope = piece.weights[0] / encoding.scale
    yield -slope * encoding.centre, ""
    yield slope, name
    if knots := encoding.knots:
        cubes = [weight / encoding.scale / (knots[-1] - knots[0]) ** 2 for weight in piece.weights[1:]]
        # The last two cubes make the curve straight beyond the last knot.
        pull = sum(cube * (knots[-1] - knot) for cube, knot in zip(cubes, knots, strict=False))
        cubes.append(-pull / (knots[-1] - knots[-2]))
        cubes.append(-sum(cubes))
        for cube, knot in zip(cubes, knots, strict=True):
            yield cube, f"max({name} {'+' if knot < 0 else '-'} {abs(knot):.15g}, 0) ** 3"
