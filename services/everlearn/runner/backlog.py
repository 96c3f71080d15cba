"""Decides when the steps that recorders hold become rows: many at once, and if possible while the agent is at work."""

import threading
import time
from collections.abc import Callable

_MOST_BYTES = 1 << 20
_MOST_SECONDS = 0.3
_LOOK_SECONDS = 0.025
_KEEN_SECONDS = 0.004
_KEEN_LOOKS = 250


class Backlog:
    """Enter it to wait for the agent. If the answer is late, a thread catches up meanwhile."""

    def __init__(self, catch_up: Callable[[], None], write: Callable[[], None]) -> None:
        """`write` follows a `catch_up` for which there was time to spare."""
        self._catch_up, self._write = catch_up, write
        self._bytes, self._caught_up_at = 0, time.monotonic()
        self._messages = 0
        self._turn = threading.Lock()
        """The runner has it, except while it waits."""
        self._turn.acquire()
        self._holds = threading.Event()
        self._closed = False
        self._error: Exception | None = None
        threading.Thread(target=self._watch, name="everlearn-backlog", daemon=True).start()

    def __enter__(self) -> None:
        self._turn.release()

    def __exit__(self, *_: object) -> None:
        self._turn.acquire()
        self._messages += 1
        if self._error:
            raise self._error

    def add(self, size: int) -> None:
        """Call it after each round of steps, with the bytes of their observations and actions."""
        self._bytes += size
        if self._bytes > _MOST_BYTES or time.monotonic() - self._caught_up_at > _MOST_SECONDS:
            self.clear()
        elif not self._holds.is_set():
            self._holds.set()

    def close(self) -> None:
        self._closed = True
        self._holds.set()

    def clear(self) -> None:
        self._holds.clear()
        self._catch_up()
        self._bytes, self._caught_up_at = 0, time.monotonic()

    def _watch(self) -> None:
        """Looking costs the runner a little, so it looks often only after an answer that was late."""
        keen = 0
        while not self._closed and self._holds.wait():
            seen, keen = self._messages, max(keen - 1, 0)
            time.sleep(_KEEN_SECONDS if keen else _LOOK_SECONDS)
            if seen == self._messages and self._turn.acquire(blocking=False):
                keen = keen or _KEEN_LOOKS
                try:
                    if not self._closed:
                        self.clear()
                        self._write()
                except Exception as error:
                    self._error, self._closed = error, True
                finally:
                    self._turn.release()
