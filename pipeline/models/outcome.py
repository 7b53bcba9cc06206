"""The response as arrays, with the facts about it that decide the likelihood."""

from dataclasses import dataclass, replace
from typing import Self

from pipeline.models.arrays import Floats, Ints


@dataclass(frozen=True)
class Outcome:
    family: str
    """A key in the table of families."""
    y: Floats
    """The value, 1 for an event, or the level's number from 0. NaN for new rows."""
    time: Floats | None = None
    offset: Floats | None = None
    """The log of the time at risk."""
    strata: Ints | None = None
    """Each row's place in `strata_names`."""
    levels: tuple[str, ...] = ()
    strata_names: tuple[str, ...] = ()
    horizons: tuple[float, ...] = ()
    ties: str = "efron"
    transform: str | None = None
    """What was applied to a continuous response to give `y`."""

    def __len__(self) -> int:
        return len(self.y)

    def take(self, rows: Ints) -> Self:
        per_row = {name: getattr(self, name) for name in ("y", "time", "offset", "strata")}
        return replace(self, **{name: values[rows] for name, values in per_row.items() if values is not None})
