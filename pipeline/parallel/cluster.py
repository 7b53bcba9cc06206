"""Blocks of work over a Dask cluster."""

import hashlib
import pickle
import warnings
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from importlib.metadata import version
from typing import Any

from pipeline.errors import InputError
from pipeline.parallel.workers import Output, prepare_worker

CONNECT_SECONDS = 5
WORKER_SECONDS = 60
_PLACE = "--scheduler"
_MUST_MATCH = ("prespec", "numpy", "scipy", "pandas")
_LARGE_BUFFER = 4096


class Cluster:
    def __init__(self, client: Any) -> None:
        self.client = client
        self.sent: dict[str, Any] = {}
        """Each array that the cluster holds, by its hash, so that the data go once for all models and steps."""

    def map(self, work: Callable[[Any, Any], Output], shared: Any, tasks: Sequence[Any]) -> Iterator[Output]:
        parts = []

        def in_band(buffer: pickle.PickleBuffer) -> bool:
            if small := buffer.raw().nbytes < _LARGE_BUFFER:
                return small
            parts.append(self._send(bytes(buffer.raw())))
            return False

        head = self._send(pickle.dumps(shared, protocol=5, buffer_callback=in_band))
        loaded = self.client.submit(_load, head, parts, pure=False)
        for future in [self.client.submit(_run, work, loaded, task, pure=False) for task in tasks]:
            yield future.result()

    def _send(self, content: bytes) -> Any:
        key = "prespec-" + hashlib.sha256(content).hexdigest()
        if key not in self.sent:
            # As a task and not by scatter: the scheduler keeps a task, and so can replace what a dead worker held.
            with warnings.catch_warnings():
                warnings.filterwarnings("ignore", "Sending large graph")
                self.sent[key] = self.client.submit(bytes, content, key=key)
        return self.sent[key]


def _load(head: bytes, parts: list[bytes]) -> Any:
    prepare_worker()
    return pickle.loads(head, buffers=list(map(bytearray, parts)))


def _run(work: Callable[[Any, Any], Output], shared: Any, task: Any) -> Output:
    prepare_worker()
    return work(shared, task)


@contextmanager
def connect(address: str) -> Iterator[Cluster]:
    try:
        from distributed import Client
    except ImportError:
        raise InputError.at(_PLACE, "Dask is not installed.", "Install Prespec with its `dask` extra.") from None
    try:
        client = Client(address, timeout=CONNECT_SECONDS, set_as_default=False)
    except (OSError, ValueError) as error:
        cause = f"No Dask scheduler answers at {address!r}: {error}"
        raise InputError.at(_PLACE, cause, "Check the address, or start one with `dask scheduler`.") from None
    with client:
        _require_workers(client)
        yield Cluster(client)


def _require_workers(client: Any) -> None:
    try:
        client.wait_for_workers(1, timeout=WORKER_SECONDS)
    except TimeoutError:
        raise InputError.at(_PLACE, "The scheduler has no workers.", "Start some with `dask worker`.") from None
    for package in _MUST_MATCH:
        for worker, installed in client.run(version, package, on_error="return").items():
            if installed != version(package):
                present = f"{package} {installed}" if isinstance(installed, str) else f"no {package}"
                cause = f"The worker {worker} has {present}, and this machine has {version(package)}."
                raise InputError.at(_PLACE, cause, "Install the same versions there, so that the results are the same.")
