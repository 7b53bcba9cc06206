"""What the commands print of a simulation."""

from collections.abc import Iterator

from pipeline.errors import listing
from pipeline.report.numbers import brief, count, interval, num, percent
from pipeline.simulation.new_rows import ERROR
from pipeline.simulation.results import SUFFICIENT_SLOPE, ModelAtSize, Simulation
from pipeline.spec.assume import AssumeSpec
from pipeline.spec.study import StudySpec
from pipeline.validation.cautions import HIGHEST_SLOPE


def simulating(spec: StudySpec) -> str:
    """What to show beside the progress."""
    assume = spec.assume or AssumeSpec()
    return f"simulating {assume.studies:,} studies at each size (`assume.studies`)"


def excessive_slope(simulation: Simulation) -> float | None:
    """The primary model's median slope at the size that suffices, if well above 1. The target has no upper end."""
    if not simulation.minimum_rows:
        return None
    slope = simulation.primary_by_size[simulation.minimum_rows].metrics.get("slope")
    return slope.median if slope and slope.median > HIGHEST_SLOPE else None


def _figures(simulation: Simulation, result: ModelAtSize) -> Iterator[str]:
    if result.failed == 1:
        yield f"all failed ({next(iter(result.failures))})"
        return
    if weakest := result.weakest:
        yield f"{'false positives' if simulation.is_null else 'power'} {percent(weakest.power, 1)}"
        yield from [] if weakest.coverage is None else [f"coverage {percent(weakest.coverage, 1)}"]
        yield f"width {num(weakest.width)}"
    elif simulation.of_effect:
        yield "has no exposure"
    if result.metrics:
        yield f"{simulation.leading_metric.upper()} {num(result.metrics[simulation.leading_metric].median)}"
        yield f"slope {interval(result.metrics['slope'], 'median', 2)}"
        yield f"at least {SUFFICIENT_SLOPE} in {percent(result.calibrated, 1)}"
        yield f"error {num(result.metrics[ERROR].median)}"
    if result.failed:
        yield f"failed {percent(result.failed, 1)} ({next(iter(result.failures))})"


def simulation_summary(simulation: Simulation, spec: StudySpec) -> Iterator[str]:
    assumed = simulation.assumed
    yield f"Studies: {simulation.studies:,} simulated at each size"
    if assumed.effects:
        effects = (f"{brief(size)} for {key}" for key, size in assumed.effect_sizes.items())
        yield f"Effect:  a true {assumed.effect_scale} of {listing(effects)}"
    if assumed.risk_by_level:
        yield f"Risk:    {listing(f'{percent(risk, 1)} with {level}' for level, risk in assumed.risk_by_level.items())}"
    if simulation.of_effect and len(assumed.effects or ()) > 1:
        yield "Shown:   the contrast with the least power"
    for size, models in simulation.sizes.items():
        for name, result in models.items():
            yield f"Size:    {count(size, 'row')}, {name}: {', '.join(_figures(simulation, result))}"
    share = percent(simulation.target)
    aim = (
        f"{share} power at the {brief(simulation.alpha)} level"
        if simulation.of_effect
        else f"a slope of at least {SUFFICIENT_SLOPE} in {share} of studies"
    )
    aim += f", with {simulation.primary}" if len(spec.regressions) > 1 else ""
    if simulation.minimum_rows:
        between = f"; about {simulation.interpolated_rows:,} by interpolation" if simulation.interpolated_rows else ""
        yield f"Minimum: {count(simulation.minimum_rows, 'row')} of these sizes, for {aim}{between}"
    elif not simulation.is_null:
        yield f"Minimum: none of these sizes gives {aim}"
    if slope := excessive_slope(simulation):
        yield f"Caution: At that size the median slope is {slope:.2f}, so the predictions are not extreme enough."
    if simulation.parameters:
        yield f"Budget:  m/{spec.budget.rule:g} needs {count(simulation.budget_rows, 'row')}"
    if simulation.riley_rows:
        whose = "the budget's expected" if spec.budget.expected_r2 or spec.budget.expected_c else "the assumed model's"
        yield f"Riley:   {count(simulation.riley_rows, 'row')}, at {whose} Cox–Snell R² of {num(simulation.riley_r2)}"
    if simulation.not_simulated:
        yield f"Not simulated: {listing(simulation.not_simulated)}"
