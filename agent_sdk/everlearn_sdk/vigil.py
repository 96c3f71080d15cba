"""Stays awake for a message that is about to come. Waking a core takes longer than a small agent or world needs."""

import os
import select
import socket
import time

_AWAKE_SECONDS = 0.001
_DISPLACED_SECONDS = 0.002
_REST_SECONDS = 0.5
_MOST_MISSES = 3


class Vigil:
    """It gives way to anything else that wants the core, and rests if something has, or if messages are slow."""

    def __init__(self, line: socket.socket) -> None:
        self._poller = select.poll()
        self._poller.register(line, select.POLLIN)
        self._misses, self._rests_until = 0, 0.0

    def keep(self) -> None:
        """Return when there is something to read, or after a millisecond at most. The caller then waits as usual."""
        if (now := time.monotonic()) < self._rests_until:
            return
        end = now + _AWAKE_SECONDS
        while not (has_come := self._poller.poll(0)) and now < end:
            os.sched_yield()
            before, now = now, time.monotonic()
            if now - before > _DISPLACED_SECONDS:
                self._rests_until = now + _REST_SECONDS
        self._misses = 0 if has_come else self._misses + 1
        if self._misses >= _MOST_MISSES:
            self._rests_until = now + _REST_SECONDS
