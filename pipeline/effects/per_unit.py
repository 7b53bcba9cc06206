"""A straight line's effect over any distance, as its slope."""

from dataclasses import replace

from pipeline.data.transforms import transformed
from pipeline.design.encoding import Encoding
from pipeline.effects.contrasts import Effect, exponential


def per_unit(effect: Effect, encoding: Encoding) -> Effect | None:
    """Per unit after any transform, or per the spec's step. A level's effect stays as it is; a curve has no slope."""
    if encoding.levels:
        return effect
    if encoding.df > 1:
        return None
    if effect.per and not encoding.transform:
        return effect
    distance = float(transformed(effect.end, encoding.transform) - transformed(effect.start, encoding.transform))
    limits = [None if limit is None else limit / distance for limit in (effect.low, effect.high)]
    low, high = limits if distance > 0 else limits[::-1]
    se = None if effect.se is None else effect.se / abs(distance)
    slope = replace(effect, estimate=effect.estimate / distance, se=se, low=low, high=high, per=1.0)
    return replace(slope, ratio=effect.ratio and exponential(slope))
