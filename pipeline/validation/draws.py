"""Which rows each bootstrap resample and each fold holds. Every model gets the same ones."""

from dataclasses import dataclass

import numpy as np

from pipeline.models.arrays import Floats, Ints
from pipeline.models.folds import draw_folds
from pipeline.models.sample import Sample, random_stream


@dataclass(frozen=True)
class Resamples:
    count: int
    rows: int
    seed: int
    clusters: Ints | None = None
    given: list[Ints] | None = None
    """Each resample's rows, where a file lists them."""
    step: str = "bootstrap"

    def sample(self, numbers: range) -> Sample:
        counts = np.empty((len(numbers), self.rows))
        drawn = (self.given[number] for number in numbers) if self.given else self._draw(numbers)
        by_cluster = self.clusters is not None and not self.given
        for row, units in zip(counts, drawn, strict=True):
            times = np.bincount(units, minlength=self.rows)
            row[:] = times[self.clusters] if by_cluster else times
        return Sample(counts, self.seed, self.step, tuple(numbers))

    def _draw(self, numbers: range) -> Ints:
        """Each resample has its own stretch of one stream, so it is the same in any block."""
        units = self.rows if self.clusters is None else int(self.clusters.max()) + 1
        random = random_stream(self.seed, self.step, skip=numbers.start * units)
        return (random.random((len(numbers), units)) * units).astype(np.intp)


@dataclass(frozen=True)
class Folds:
    assigned: Ints
    """(repeats, n): each row's fold."""
    folds: int
    seed: int

    @classmethod
    def drawn(cls, y: Floats, clusters: Ints | None, folds: int, repeats: int, seed: int) -> "Folds":
        streams = (random_stream(seed, "cross_validation", repeat) for repeat in range(repeats))
        return cls(np.array([draw_folds(y, clusters, folds, random) for random in streams]), folds, seed)

    @property
    def count(self) -> int:
        return len(self.assigned) * self.folds

    def sample(self, numbers: range) -> Sample:
        """The training rows of these folds, which are numbered through the repeats."""
        repeat, fold = np.divmod(numbers, self.folds)
        return Sample((self.assigned[repeat] != fold[:, None]).astype(float), self.seed, "fold", tuple(numbers))
