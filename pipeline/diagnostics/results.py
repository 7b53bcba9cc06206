"""What each check of a model's assumptions reports."""

from dataclasses import dataclass, field
from typing import Literal

from pipeline.diagnostics.collinearity import Inflation
from pipeline.models.arrays import Floats
from pipeline.models.sampling import Test
from pipeline.records import INLINE, UNPUBLISHED

PanelKind = Literal[
    "residuals", "quantile_residuals", "binned", "martingale", "scale_location", "qq", "simulated", "dispersion",
    "leverage", "influence", "hazards", "odds",
]  # fmt: skip


@dataclass(frozen=True)
class Panel:
    """What one panel of the figure draws. Its size does not depend on the rows."""

    kind: PanelKind
    points: Floats
    """(2, m): x and y."""
    reference: Floats | None = None
    """(2, m): the line that the model expects."""
    band: Floats | None = None
    """(3, m): x, low and high."""
    trend: Floats | None = None
    """(2, m): means over groups of rows."""
    about: str | None = None
    """The term, or the response's level, that it shows."""


@dataclass(frozen=True, kw_only=True)
class Check:
    concern: bool
    """Whether there is evidence against the assumption."""
    panels: list[Panel] = field(metadata=UNPUBLISHED)


@dataclass(frozen=True, kw_only=True)
class Curvature(Check):
    """Whether the residuals bend with the linear predictor. There is no test if the model spans its square."""

    test: Test | None = field(metadata=INLINE)
    bins: int | None = None
    outside: int | None = None
    """Of binned residuals, those outside their 95% band."""


@dataclass(frozen=True, kw_only=True)
class ConstantVariance(Check):
    test: Test = field(metadata=INLINE)
    rising: bool


@dataclass(frozen=True, kw_only=True)
class Normality(Check):
    test: Test = field(metadata=INLINE)
    skewness: float
    excess_kurtosis: float


@dataclass(frozen=True, kw_only=True)
class Simulation(Check):
    """The response's distribution against those of responses drawn from the model."""

    simulations: int
    p: float
    zeros: float | None = None
    zeros_expected: float | None = None


@dataclass(frozen=True, kw_only=True)
class Overdispersion(Check):
    test: Test | None = field(metadata=INLINE)
    ratio: float
    """Pearson's χ² over its degrees of freedom."""


@dataclass(frozen=True, kw_only=True)
class Influence(Check):
    max_cook: float
    row: int
    """The one with the largest distance, among the analysed rows, from 1."""
    influential: int
    max_leverage: float | None = None
    self_fitted: int = 0
    """The rows with a leverage of 1."""


@dataclass(frozen=True, kw_only=True)
class Proportionality(Check):
    """Of hazards or of odds. The test is of all terms together."""

    test: Test = field(metadata=INLINE)
    worst: str | None
    terms: dict[str, Test] = field(metadata=UNPUBLISHED)


AnyCheck = Curvature | ConstantVariance | Normality | Simulation | Overdispersion | Influence | Proportionality


@dataclass(frozen=True)
class Checks:
    of: Literal["model", "linear predictor", "exact fit", "separation"]
    """What was checked or, for the last two, why nothing was."""
    checks: dict[str, AnyCheck]


@dataclass(frozen=True, kw_only=True)
class Diagnostics:
    """A model's part of the results. Penalised models have no `vif` or `collinearity`."""

    vif: dict[str, float] | None
    collinearity: dict[str, Inflation] | None
    proportional_hazards: dict[str, Test] | None
    proportional_odds: dict[str, Test] | None
    """Each has a test for each term, and one of all terms under `GLOBAL`."""
    diagnostics: Checks
