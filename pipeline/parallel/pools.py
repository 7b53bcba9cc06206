"""Where a run's blocks of work go."""

from collections.abc import Iterator
from contextlib import contextmanager, nullcontext

from pipeline.parallel.cluster import connect
from pipeline.parallel.processes import Processes
from pipeline.parallel.workers import using


@contextmanager
def working(jobs: int | None, scheduler: str | None) -> Iterator[None]:
    """Within this, work goes to the scheduler's cluster if there is one, else to up to `jobs` processes."""
    with connect(scheduler) if scheduler else nullcontext(Processes(jobs)) as pool, using(pool):
        yield
