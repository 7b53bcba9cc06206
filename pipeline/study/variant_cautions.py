"""Which of a sensitivity variant's doubts and findings belong among the study's cautions."""

from collections.abc import Sequence

from pipeline.effects.exposure import ExposureEffect
from pipeline.errors import Caution

# These say that the variant's own numbers may be wrong, whatever the main analysis has already raised.
_NEVER_IMPLIED = {"eligibility", "sheets", "validation", "several maxima", "effect", "totals"}
# The table of variants gives their performance and their budgets.
_TABULATED = {"performance", "stability", "budget"}


def new_cautions(variant: Sequence[Caution], main: Sequence[Caution]) -> list[Caution]:
    """Those of the variant that the main analysis does not raise in the same words."""
    return [caution for caution in variant if caution not in main and caution.topic not in _TABULATED]


def unforeseen(variant: Sequence[Caution], main: Sequence[Caution]) -> list[Caution]:
    """Those of its new cautions that a reader of the main analysis's would not expect."""
    expected = {caution.topic for caution in main} - _NEVER_IMPLIED
    return [caution for caution in new_cautions(variant, main) if caution.topic not in expected]


def reversed_exposures(variant: Sequence[ExposureEffect], main: Sequence[ExposureEffect]) -> list[str]:
    """The exposures whose effect is clear of zero in the main analysis, and has the other sign in the variant."""
    exposures = [
        ours.predictor
        for ours in (row.adjusted for row in main)
        if ours.low is not None and ours.high is not None and ours.low * ours.high > 0
        for theirs in (row.adjusted for row in variant)
        if (theirs.contrast, theirs.equation) == (ours.contrast, ours.equation) and theirs.estimate * ours.estimate < 0
    ]
    return list(dict.fromkeys(exposures))
