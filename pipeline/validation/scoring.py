"""Everything that is measured on a block's predictions, in one pass over them."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from pipeline.models.arrays import Floats
from pipeline.models.family import Family
from pipeline.responses import kind_of
from pipeline.responses.sums import Tallies, predictable
from pipeline.validation import decision
from pipeline.validation.calibration import Smoother

MAX_UNSCORED = 0.05


@dataclass(frozen=True)
class Scoring:
    family: Family
    smoothers: dict[str, Smoother]
    """By target."""
    thresholds: Floats
    """The risks at which net benefit is measured; empty where there is no decision curve."""

    @classmethod
    def around(cls, family: Family, baseline: Floats, eta: Floats, thresholds: Sequence[float] = ()) -> "Scoring":
        """Laid out for the final fit's predictions on these rows."""
        expected = family.expected(baseline, eta)[0]
        smoothers = {
            target.name: Smoother.around(target, row) for target, row in zip(family.targets, expected, strict=True)
        }
        return cls(family, smoothers, np.array(sorted(set(thresholds)), float))

    def tally(self, baseline: Floats, eta: Floats, weightings: Sequence[Floats]) -> list[Tallies]:
        """For each weighting. `unscored` is the weight of the rows that have a linear predictor but no prediction."""
        expected = self.family.expected(baseline, eta)
        by_weighting = kind_of(self.family.outcome).tally(self.family, eta, expected, weightings)
        expected, scored = predictable(expected, weightings)
        for tallies, weights, kept in zip(by_weighting, weightings, scored, strict=True):
            tallies["unscored"] = np.zeros(len(eta)) if kept is weights else (weights - kept).sum(axis=1)
        for index, target in enumerate(self.family.targets):
            curves = {"calibration": self.smoothers[target.name].tally(target, expected[:, index], scored)}
            if len(self.thresholds):
                curves["decision"] = decision.tally(target, expected[:, index], self.thresholds, scored)
            for curve, sums in curves.items():
                for tallies, values in zip(by_weighting, sums, strict=True):
                    tallies[f"{curve}:{target.name}"] = values
        return by_weighting


def is_curve(key: str) -> bool:
    """Whether a tally is for a calibration or decision curve, and not for a metric."""
    return ":" in key


def unless_unscored(tallies: Tallies, share: float) -> Tallies:
    """If too great a share of the rows had no prediction, the tallies of the rest say nothing of the model's errors."""
    if share <= MAX_UNSCORED:
        return tallies
    return {
        key: np.full(sums.shape, np.nan) if key == "squares" or is_curve(key) else sums for key, sums in tallies.items()
    }


def stacked(blocks: Sequence[Tallies]) -> Tallies:
    blocks = [block for block in blocks if block]
    return {key: np.concatenate([block[key] for block in blocks]) for key in blocks[0]} if blocks else {}


def pooled(tallies: Tallies) -> Tallies:
    return {key: values.sum(axis=0, keepdims=True) for key, values in tallies.items()}
