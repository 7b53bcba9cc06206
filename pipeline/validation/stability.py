"""How much the procedure's result moves between resamples."""

from dataclasses import dataclass

from pipeline.models.family import Family
from pipeline.procedure.fits import Fits


@dataclass(frozen=True)
class Trace:
    """What one resample's fit leaves behind."""

    terms: tuple[str, ...]


def traces(family: Family, fits: Fits, final: Fits) -> list[Trace]:
    """One for each member of the block that did not fail."""
    return [Trace(fit.terms) for fit in fits.fits]
