"""The jobs of a run that are ready, put off or running, and the lifetimes that wait for them. It reads no store."""

import heapq
import itertools
import time
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Any

from everlearn.executors.retries import Job
from everlearn.study.segments import Segment
from everlearn_db import Failure

LifetimeId = tuple[str, int]
"""An agent and a repeat."""


@dataclass
class Life:
    open: int = 0
    """Its segments that are ready or running."""
    retried_by: set[int] = field(default_factory=set)
    status: str = "running"
    failure: Failure | None = None
    saved: object = None
    """What the store was last told."""


class Agenda:
    def __init__(self, lifetimes: Iterable[LifetimeId]) -> None:
        self.lives = {lifetime: Life() for lifetime in lifetimes}
        self.changed = set(self.lives)
        """Since they were last saved."""
        self.jobs: dict[str, Job] = {}
        """By key, but for those that mend."""
        self.mends: dict[str, Job] = {}
        """By the key of the segment that left the snapshot."""
        self.running: dict[int, Job] = {}
        """By attempt."""
        self.parting: dict[LifetimeId, Segment] = {}
        """The lifetimes that must give up a segment and all after it, once nothing of theirs is running."""
        self.pause: Failure | None = None
        """Set once the study is at its cap. Nothing starts then, and what is running may still commit."""
        self._queues: defaultdict[str, list[tuple[int, int, Job]]] = defaultdict(list)
        self._delayed: list[tuple[float, int, Job]] = []
        self._order = itertools.count()

    def enqueue(self, job: Job) -> None:
        # The main line goes first, since all else waits for it; probes are short, and fill the gaps at the end.
        place = job.segment.place
        priority = 2 if place.role == "probe" else int(place.branch != "main")
        heapq.heappush(self._queues[place.agent], (priority, next(self._order), job))

    def put_off(self, job: Job, seconds: float) -> None:
        heapq.heappush(self._delayed, (time.monotonic() + seconds, next(self._order), job))

    def waiting(self) -> dict[str, int]:
        while self._delayed and self._delayed[0][0] <= time.monotonic():
            self.enqueue(heapq.heappop(self._delayed)[2])
        return {agent: len(queue) for agent, queue in self._queues.items() if self.peek(agent)}

    def peek(self, agent: str) -> Job | None:
        queue = self._queues[agent]
        while queue and not self.is_wanted(queue[0][2]):
            self.forget(heapq.heappop(queue)[2])
        return queue[0][2] if queue else None

    def take(self, agent: str) -> Job:
        return heapq.heappop(self._queues[agent])[2]

    def close(self, lifetime: LifetimeId) -> None:
        """One of its segments is open no longer."""
        self.lives[lifetime].open -= 1
        self.changed.add(lifetime)

    def forget(self, job: Job) -> None:
        if not job.mend:
            del self.jobs[job.segment.key]
            return
        del self.mends[job.mend.key]
        for blocked in job.mend.blocked:
            self.forget(blocked)

    def forget_all_of(self, lifetimes: set[LifetimeId]) -> None:
        """None of their jobs may be running."""
        queues: list[list[Any]] = [*self._queues.values(), self._delayed]
        for queue in queues:
            theirs = {job for *_, job in queue if job.lifetimes & lifetimes}
            queue[:] = sorted(entry for entry in queue if entry[2] not in theirs)
            for job in theirs:
                self.forget(job)

    def is_wanted(self, job: Job) -> bool:
        going_on = (self.lives[each].status == "running" and each not in self.parting for each in job.lifetimes)
        return not self.pause and any(going_on)

    def stop(self, lifetimes: Iterable[LifetimeId], status: str, failure: Failure) -> bool:
        """Returns whether this is news for any of them."""
        yielding = ("running", "interrupted") if status == "failed" else ("running",)
        stopped = [lifetime for lifetime in lifetimes if self.lives[lifetime].status in yielding]
        for lifetime in stopped:
            self.lives[lifetime].status, self.lives[lifetime].failure = status, failure
        self.changed.update(stopped)
        return bool(stopped)
