"""Differences in validated performance between two models, paired on the resamples and folds that both fitted."""

from dataclasses import replace
from functools import partial

import numpy as np

from pipeline.models.arrays import Floats, Ints
from pipeline.models.family import Family
from pipeline.validation.bootstrap import Attempts, Replicates
from pipeline.validation.cross_validation import HeldOut
from pipeline.validation.metrics import Tallies, metric_values
from pipeline.validation.scoring import pooled
from pipeline.validation.summary import correct, fold_margins

Differences = dict[str, dict[str, Floats | float | None]]

_SECOND = "second "


def _shared(first: Attempts, second: Attempts) -> tuple[Attempts, Ints, Ints]:
    numbers, ours, theirs = np.intersect1d(first.numbers, second.numbers, return_indices=True)
    return Attempts(numbers, {"either model": first.total - len(numbers)}), ours, theirs


def _side_by_side(first: Tallies, second: Tallies, ours: Ints | slice, theirs: Ints | slice) -> Tallies:
    """Without the curves' tallies, or the slope, of which more is not better."""
    keys = [key for key in first if ":" not in key and key != "slope"]
    return {key: first[key][ours] for key in keys} | {_SECOND + key: second[key][theirs] for key in keys}


def _differences(family: Family, tallies: Tallies) -> dict[str, Floats]:
    second = {key.removeprefix(_SECOND): values for key, values in tallies.items() if key.startswith(_SECOND)}
    theirs = metric_values(family, second)
    return {name: values - theirs[name] for name, values in metric_values(family, tallies).items()}


def corrected_differences(
    family: Family, apparent: tuple[Tallies, Tallies], first: Replicates, second: Replicates
) -> Differences | None:
    """First less second, corrected for the difference in their optimism."""
    attempts, *places = _shared(first.attempts, second.attempts)
    if not attempts.trusted:
        return None
    seen = _side_by_side(*apparent, slice(None), slice(None))
    train, test = _side_by_side(first.train, second.train, *places), _side_by_side(first.test, second.test, *places)
    both = replace(first, attempts=attempts, train=train, test=test)
    found: Differences = {}
    for name in _differences(family, seen):
        one = correct(partial(_difference, family, name), seen, both)
        found[name] = {"estimate": one.corrected, "low": one.low, "high": one.high}
    return found


def _difference(family: Family, name: str, tallies: Tallies) -> Floats:
    return _differences(family, tallies)[name]


def held_out_differences(family: Family, first: HeldOut, second: HeldOut) -> Differences | None:
    attempts, *places = _shared(first.attempts, second.attempts)
    if not attempts.trusted:
        return None
    both = replace(first, attempts=attempts, tallies=_side_by_side(first.tallies, second.tallies, *places))
    margins = fold_margins(partial(_differences, family), both)
    return {
        name: {"estimate": value, "low": value - margins[name], "high": value + margins[name]}
        for name, (value,) in _differences(family, pooled(both.tallies)).items()
    }
