"""Blocks of work over this machine's cores."""

import os
import tempfile
import threading
import time
import uuid
import warnings
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from functools import lru_cache
from itertools import islice
from pathlib import Path
from typing import Any

from pipeline.parallel.workers import Output, prepare_worker

# Seconds of work that repay starting the processes, and that repay sending work to those already started.
WORTH_STARTING = 4.0
WORTH_SENDING = 0.6
_BATCH_SECONDS = 0.15
_WATCH_SECONDS = 0.2
_MAX_DEFAULT_JOBS = 8
_DESCRIPTORS = "/proc/{process}/fd"


class Processes:
    def __init__(self, jobs: int | None) -> None:
        self.jobs = jobs or min(os.cpu_count() or 1, _MAX_DEFAULT_JOBS)
        self.started = False

    def map(self, work: Callable[[Any, Any], Output], shared: Any, tasks: Sequence[Any]) -> Iterator[Output]:
        """Run tasks in this process until their timing shows that the rest are worth sending to workers."""
        pace = float("inf")
        for index, task in enumerate(tasks):
            began = time.perf_counter()
            output = work(shared, task)
            # The quickest task so far, since the first also pays for imports and caches.
            pace, left = min(pace, time.perf_counter() - began), tasks[index + 1 :]
            yield output
            worth = WORTH_SENDING if self.started else WORTH_STARTING
            if self.jobs > 1 and len(left) > 1 and pace * len(left) > worth and (index or pace > 0.5):
                yield from self._send(work, shared, left, max(int(_BATCH_SECONDS / pace), 1))
                return

    def _send(
        self, work: Callable[[Any, Any], Output], shared: Any, tasks: Sequence[Any], batch: int
    ) -> Iterator[Output]:
        import joblib

        self.started = True
        with _data_file() as path:
            # Written once and mapped by every process, so that a large table is held once.
            joblib.dump(shared, path)
            parallel = joblib.Parallel(
                min(self.jobs, joblib.cpu_count()),
                batch_size=batch,
                return_as="generator",
                max_nbytes=None,
                initializer=_follow_parent,
                initargs=(os.getpid(),),
            )
            sending = uuid.uuid4()
            outputs = parallel(joblib.delayed(_run)(work, path, sending, task) for task in tasks)
            try:
                yield from islice(outputs, None)
            finally:
                # Closed here and not by `yield from`, since joblib warns of the tasks that an interrupted run cancels.
                with warnings.catch_warnings(action="ignore"):
                    outputs.close()


@contextmanager
def _data_file() -> Iterator[str]:
    """A path for the study's rows. On Linux the file has no name, so it cannot outlive the processes that use it."""
    if (descriptors := Path(_DESCRIPTORS.format(process=os.getpid()))).is_dir():
        with tempfile.TemporaryFile() as file:
            yield str(descriptors / str(file.fileno()))
        return
    from joblib.externals.loky.backend import resource_tracker

    with tempfile.TemporaryDirectory(prefix="prespec-", ignore_cleanup_errors=True) as folder:
        # The tracker is a process that removes the folder if this one is killed.
        resource_tracker.register(folder, "folder")
        try:
            yield str(Path(folder, "shared"))
        finally:
            resource_tracker.unregister(folder, "folder")


def _follow_parent(parent: int) -> None:
    """End this worker when the run's process ends, which cannot say so if it is killed."""

    def watch() -> None:
        while os.getppid() == parent:
            time.sleep(_WATCH_SECONDS)
        os._exit(1)

    # Windows goes on giving the id of a parent that has ended.
    if os.name == "posix" and os.getpid() != parent:
        threading.Thread(target=watch, daemon=True).start()


@lru_cache(maxsize=1)
def _load(path: str, _sending: uuid.UUID) -> Any:
    """A path can be used again for other data, so the cache's key also says which sending this is."""
    import joblib

    prepare_worker()
    return joblib.load(path, mmap_mode="c")


def _run(work: Callable[[Any, Any], Output], path: str, sending: uuid.UUID, task: Any) -> Output:
    return work(_load(path, sending), task)
