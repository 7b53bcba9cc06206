"""Everything that is measured on a block's predictions, in one pass over them."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from pipeline.models.arrays import Floats
from pipeline.models.family import Family
from pipeline.responses import kind_of
from pipeline.responses.sums import Tallies
from pipeline.validation import decision
from pipeline.validation.calibration import Smoother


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
        smoothers = {t.name: Smoother.around(t, row) for t, row in zip(family.targets, expected, strict=True)}
        return cls(family, smoothers, np.array(sorted(set(thresholds)), float))

    def tally(self, baseline: Floats, eta: Floats, weightings: Sequence[Floats]) -> list[Tallies]:
        expected = self.family.expected(baseline, eta)
        found = kind_of(self.family.outcome).tally(self.family, eta, expected, weightings)
        for index, target in enumerate(self.family.targets):
            kinds = {"calibration": self.smoothers[target.name].tally(target, expected[:, index], weightings)}
            if len(self.thresholds):
                kinds["decision"] = decision.tally(target, expected[:, index], self.thresholds, weightings)
            for kind, sums in kinds.items():
                for tallies, one in zip(found, sums, strict=True):
                    tallies[f"{kind}:{target.name}"] = one
        return found


def stacked(blocks: Sequence[Tallies]) -> Tallies:
    blocks = [block for block in blocks if block]
    return {key: np.concatenate([block[key] for block in blocks]) for key in blocks[0]} if blocks else {}


def pooled(tallies: Tallies) -> Tallies:
    return {key: values.sum(axis=0, keepdims=True) for key, values in tallies.items()}
