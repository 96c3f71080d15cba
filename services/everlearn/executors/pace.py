"""Watches an agent's steps from its worker: how long they take, and whether it computes or waits meanwhile."""

import contextlib
import math
import os
import threading
import time
from collections import deque
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import psutil

from everlearn.executors.agent import RunningAgent
from everlearn_sdk.v1 import agent_pb2 as pb

_FIRST_MESSAGES = 8
_TELL_SECONDS = 0.2
_LOOK_SECONDS = 0.05
_RESTFUL_LOOK_SECONDS = 0.25
_LOOKS = 10
_MOSTLY = 7
_SHORT_CALL_SECONDS = 0.002
_BUSY_SHARE = 0.5


@dataclass(frozen=True)
class Paced:
    """The messages that the agent has answered since this was last told."""

    messages: int
    seconds: float
    spends: bool
    """Whether it reported tokens."""
    quickest: float = 0
    """The seconds of the quickest that had actions. A loaded machine delays most messages, but seldom all."""


@dataclass(frozen=True)
class Waits:
    """The worker has begun or ceased to spend most of its time on an agent that uses no core."""

    waits: bool
    memory: int
    """What the worker and the agent take together."""


class Pulse:
    def __init__(self, tell: Callable[[Paced | Waits], None], is_busy: Callable[[], bool]) -> None:
        """A worker that has nothing to play shows nothing of its agent, so it is watched only while it `is_busy`."""
        self._tell, self._is_busy = tell, is_busy
        self._closed = threading.Event()
        self._agent: RunningAgent | None = None
        self._called_at: float | None = None
        self._cpu = (0.0, 0.0)
        """When the agent was last looked at, and the seconds that it had used."""
        self._computing: int | None = None
        """The process of the agent's that was then at work."""
        threading.Thread(target=self._watch, daemon=True).start()

    def follow(self, agent: RunningAgent) -> RunningAgent:
        """In place of the one before."""
        step, told_at, untold = agent.connection.step, time.monotonic(), True
        messages, seconds, spends, quickest = 0, 0.0, False, math.inf

        def timed(request: pb.StepRequest) -> pb.StepResponse:
            nonlocal told_at, untold, messages, seconds, spends, quickest
            self._called_at = started = time.monotonic()
            try:
                response = step(request)
            finally:
                self._called_at = None
            now = time.monotonic()
            messages, seconds = messages + 1, seconds + now - started
            if not spends and (reports := response.reports):
                spends = any(report.figures.get("tokens") for report in reports)
            quickest = min(quickest, now - started) if response.slots else quickest
            if now - told_at > _TELL_SECONDS or (untold and messages == _FIRST_MESSAGES):
                self._tell(Paced(messages, seconds, spends, quickest))
                told_at, untold, messages, seconds, quickest = now, False, 0, 0.0, math.inf
            return response

        agent.connection.step = timed  # type: ignore[method-assign]
        self._agent = agent
        return agent

    def close(self) -> None:
        self._closed.set()

    def _watch(self) -> None:
        looks: deque[bool] = deque(maxlen=_LOOKS)
        watched, waits = None, False
        while not self._closed.wait(_RESTFUL_LOOK_SECONDS if waits else _LOOK_SECONDS):
            if (agent := self._agent) is None or not self._is_busy():
                continue
            if agent is not watched:
                looks.clear()
                self._computing = None
            watched = agent
            looks.append(self._is_waiting(agent.group))
            if waits != (sum(looks) >= _MOSTLY):
                waits = not waits
                with contextlib.suppress(OSError):  # the run has ended
                    self._tell(Waits(waits, _memory(agent.group)))

    def _is_waiting(self, group: int | None) -> bool:
        called_at, now = self._called_at, time.monotonic()
        if called_at is None or now - called_at < _SHORT_CALL_SECONDS:  # so a fast agent is hardly ever looked at
            return False
        if self._computing and _is_runnable(self._computing):  # which spares a search through all processes
            return False
        used, self._computing = 0.0, None
        for process in _members(group):
            with contextlib.suppress(psutil.Error, OSError):
                used += sum(process.cpu_times()[:4])
            if not self._computing and _is_runnable(process.pid):
                self._computing = process.pid
        (then, before), self._cpu = self._cpu, (now, used)
        return not self._computing and used - before < _BUSY_SHARE * (now - then)


def _members(group: int | None) -> set[psutil.Process]:
    """With their descendants, since a workspace agent's command computes in a group of its own."""
    found = set()
    for pid in psutil.pids() if group else ():
        with contextlib.suppress(psutil.Error, OSError):
            if os.getpgid(pid) == group:
                is_new = (process := psutil.Process(pid)) not in found
                found |= {process, *(process.children(recursive=True) if is_new and pid != group else ())}
    return found


def _is_runnable(pid: int) -> bool:
    """On a loaded machine a process gets little CPU time, but Linux shows that it wants more, or waits for the disk."""
    states = (path.read_bytes().rpartition(b")")[2].split()[0] for path in Path(f"/proc/{pid}/task").glob("*/stat"))
    with contextlib.suppress(OSError):  # it has ended
        return any(state in (b"R", b"D") for state in states)
    return False


def _memory(group: int | None) -> int:
    total = 0
    for process in (psutil.Process(), *_members(group)):
        with contextlib.suppress(psutil.Error):
            total += process.memory_info().rss
    return total
