"""Run independent blocks of work, and report progress."""

from collections.abc import Callable, Sequence
from contextvars import ContextVar
from typing import TypeVar

import numpy as np

Shared = TypeVar("Shared")
Task = TypeVar("Task")
Done = TypeVar("Done")

on_progress: ContextVar[Callable[[int, int], None] | None] = ContextVar("on_progress", default=None)
"""Told how many blocks are done, out of how many."""


def _keep_freed_memory() -> None:
    # glibc hands freed arrays back to the system, to be faulted in again, until it has seen a larger one freed.
    np.empty(4_000_000)


def spread(work: Callable[[Shared, Task], Done], shared: Shared, tasks: Sequence[Task]) -> list[Done]:
    """`work(shared, task)` for each task, in order. `work` is a module-level function, so that it can be sent."""
    _keep_freed_memory()
    done = []
    for task in tasks:
        done.append(work(shared, task))
        if report := on_progress.get():
            report(len(done), len(tasks))
    return done
