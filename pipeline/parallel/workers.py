"""Run independent blocks of work, here or elsewhere. Where they run never changes what they give."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any, Protocol, TypeVar

from threadpoolctl import threadpool_limits

Shared = TypeVar("Shared")
Task = TypeVar("Task")
Output = TypeVar("Output")


class Pool(Protocol):
    def map(self, work: Callable[[Any, Any], Output], shared: Any, tasks: Sequence[Any]) -> Iterable[Output]: ...


on_progress: ContextVar[Callable[[int, int], None] | None] = ContextVar("on_progress", default=None)
"""Told how many blocks are done, out of how many."""
_pool: ContextVar[Pool | None] = ContextVar("pool", default=None)


@contextmanager
def using(pool: Pool | None) -> Iterator[None]:
    token = _pool.set(pool)
    try:
        yield
    finally:
        _pool.reset(token)


def prepare_worker() -> None:
    threadpool_limits(1)


def parallel_map(work: Callable[[Shared, Task], Output], shared: Shared, tasks: Sequence[Task]) -> list[Output]:
    """`work(shared, task)` for each task, in order. `work` is a module-level function, so that it can be sent."""
    pool, report, outputs = _pool.get(), on_progress.get(), []
    # A nested parallel_map runs in its task's process, and does not move the progress bar.
    token = on_progress.set(None)
    try:
        with using(None):
            for output in pool.map(work, shared, tasks) if pool else (work(shared, task) for task in tasks):
                outputs.append(output)
                if report:
                    report(len(outputs), len(tasks))
    finally:
        on_progress.reset(token)
    return outputs
