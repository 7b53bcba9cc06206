"""Blocks of work over this machine's cores."""

import os
import tempfile
import time
from collections.abc import Callable, Iterator, Sequence
from functools import lru_cache
from pathlib import Path
from typing import Any

from pipeline.parallel.workers import Done, prepare_worker

# Seconds of work that repay starting the processes, and that repay sending work to those already started.
WORTH_STARTING = 4.0
WORTH_SENDING = 0.6
_BATCH_SECONDS = 0.15
_MOST_BY_DEFAULT = 8


class Processes:
    def __init__(self, jobs: int | None) -> None:
        self.jobs = jobs or min(os.cpu_count() or 1, _MOST_BY_DEFAULT)
        self.started = False

    def map(self, work: Callable[[Any, Any], Done], shared: Any, tasks: Sequence[Any]) -> Iterator[Done]:
        """Work here until the pace shows that the rest is worth sending."""
        pace = float("inf")
        for index, task in enumerate(tasks):
            began = time.perf_counter()
            done = work(shared, task)
            # The quickest task so far, since the first also pays for imports and caches.
            pace, left = min(pace, time.perf_counter() - began), tasks[index + 1 :]
            yield done
            worth = WORTH_SENDING if self.started else WORTH_STARTING
            if self.jobs > 1 and len(left) > 1 and pace * len(left) > worth and (index or pace > 0.5):
                yield from self._send(work, shared, left, max(int(_BATCH_SECONDS / pace), 1))
                return

    def _send(self, work: Callable[[Any, Any], Done], shared: Any, tasks: Sequence[Any], batch: int) -> Iterator[Done]:
        import joblib

        self.started = True
        with tempfile.TemporaryDirectory(prefix="prespec-", ignore_cleanup_errors=True) as folder:
            # Written once and mapped by every process, so that a large table is held once.
            path = Path(folder, "shared")
            joblib.dump(shared, path)
            parallel = joblib.Parallel(min(self.jobs, joblib.cpu_count()), batch_size=batch, return_as="generator")
            yield from parallel(joblib.delayed(_run)(work, path, task) for task in tasks)


@lru_cache(maxsize=1)
def _load(path: Path) -> Any:
    import joblib

    prepare_worker()
    return joblib.load(path, mmap_mode="c")


def _run(work: Callable[[Any, Any], Done], path: Path, task: Any) -> Done:
    return work(_load(path), task)
