"""Limits on calls that last. Each holds one of the server's threads, and some must be left for the short ones."""

import threading
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager

from grpc import StatusCode

from everlearn.api.errors import RefusedError
from everlearn.api.gate import Call


class Seats:
    """A team can take only half, so that it can't shut out the others."""

    def __init__(self, what: str, count: int) -> None:
        self._what, self._count = what, count
        self._taken: Counter[str | None] = Counter()
        self._lock = threading.Lock()

    @contextmanager
    def taken(self, call: Call) -> Iterator[None]:
        with self._lock:
            if self._taken.total() >= self._count or self._taken[call.team] >= self._count // 2:
                raise RefusedError(StatusCode.RESOURCE_EXHAUSTED, f"too many {self._what} at once; try again shortly")
            self._taken[call.team] += 1
        try:
            yield
        finally:
            with self._lock:
                self._taken[call.team] -= 1


class Turns:
    """For work that takes much memory, or a connection to the database. Callers wait for as long as they like."""

    def __init__(self, count: int) -> None:
        self._free = threading.Semaphore(count)

    @contextmanager
    def taken(self, call: Call) -> Iterator[None]:
        while not self._free.acquire(timeout=0.5):
            if not call.is_active():
                raise RefusedError(StatusCode.CANCELLED, "the call was cancelled")
        try:
            yield
        finally:
            self._free.release()
