"""What is left to play of a study. It serves any executor."""

import itertools
import time
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable

from everlearn.executors.agenda import Agenda, LifetimeId
from everlearn.executors.mending import Mender
from everlearn.executors.places import placement
from everlearn.executors.progress import Progress
from everlearn.executors.retries import Job
from everlearn.runner.faults import FaultError, Kind
from everlearn.runner.spending import paused
from everlearn.study.errors import quote
from everlearn.study.plan import Plan
from everlearn.study.planner import first_segments, following, walk
from everlearn.study.segments import Segment
from everlearn_db import Failure, Outcome, Position, Revision, Store, ledger

Leave = Callable[[set[str]], set[str]]
"""Among the keys of ready segments, finds those that are to be left to another run for now."""

_LOOK_AGAIN_SECONDS = 0.5


class Schedule:
    def __init__(
        self,
        plan: Plan,
        store: Store,
        revision: Revision,
        run: int,
        retry_failed: bool,
        note: Callable[[str], None],
        only: Iterable[LifetimeId] | None = None,
        leave: Leave | None = None,
    ) -> None:
        """`only` keeps it to a batch of the study's lifetimes."""
        self._plan, self._store, self.revision, self._run = plan, store, revision, run
        self._retry_failed, self._note = retry_failed, note
        self.progress = Progress(plan)
        self._agenda = Agenda(only or plan.study.lifetimes())
        self._leave, self._left, self._looked_at = leave, list[Segment](), 0.0
        self._places: list[dict[str, object]] = []
        self.found = Counter[str]()
        """Counts the segments that were `reused` and those that were `played`."""
        self.on_fault: Callable[[str | None, Failure], None] = lambda status, failure: None
        """Hears of each fault, with the status that it ends its lifetime with, or None if there is another try."""
        cap = plan.study.limits.tokens
        if cap and sum(ledger.spent(store, revision.name).values()) >= cap:
            self._agenda.pause = Failure(None, paused(cap).cause)
        self._reused: dict[str, int] = {}
        """The attempts of the segments among `_places` that were found committed."""
        self._firsts = defaultdict[LifetimeId, list[Segment]](list)
        for first in first_segments(plan):
            if first.place.lifetime in self._agenda.lives:
                self._firsts[first.place.lifetime].append(first)
        self._mender = Mender(
            plan, store, revision, run, self._agenda, self._firsts, note, lambda *fault: self.on_fault(*fault)
        )
        self._mender.mend_known(self._discover(itertools.chain(*self._firsts.values())))
        self.save()

    @property
    def done(self) -> bool:
        return not self._agenda.running and not any(life.status == "running" for life in self._agenda.lives.values())

    @property
    def pause(self) -> Failure | None:
        """Set once the study is at its cap of tokens."""
        return self._agenda.pause

    def standing(self) -> dict[LifetimeId, tuple[str, Failure | None]]:
        """Each lifetime's status, as it was last saved."""
        return {lifetime: (life.status, life.failure) for lifetime, life in self._agenda.lives.items()}

    def waiting(self) -> dict[str, int]:
        """How many jobs could start now, for each agent that has any."""
        if self._left and time.monotonic() - self._looked_at > _LOOK_AGAIN_SECONDS:
            left, self._left, self._looked_at = self._left, [], time.monotonic()
            for segment in left:
                self._agenda.lives[segment.place.lifetime].open -= 1
            self._discover(left)
        return self._agenda.waiting()

    def peek(self, agent: str) -> Job | None:
        return self._agenda.peek(agent)

    def take(self, agent: str) -> Job:
        """The job that `peek` gave."""
        return self._agenda.take(agent)

    def begin(self, jobs: list[Job]) -> dict[int, Segment]:
        """Record an attempt at each job."""
        self._place()
        keys, mending = [job.segment.key for job in jobs], {job.segment.key for job in jobs if job.mend}
        attempts = self._store.begin_attempts(self._run, keys, self._plan.recording.level, mending)
        self._agenda.running.update(zip(attempts, jobs, strict=True))
        return {attempt: self._agenda.running[attempt].segment for attempt in attempts}

    def move(self, attempt: int, at: Position) -> None:
        job = self._agenda.running[attempt]
        for segment in () if job.mend else job.segments:
            self.progress.move(segment, at)

    def end(self, attempt: int, result: Outcome | FaultError) -> None:
        job = self._agenda.running.pop(attempt)
        if isinstance(result, Outcome) and job.mend:
            self._mender.go_on(job, job.mend, result)
            return
        if isinstance(result, FaultError) and not job.mend and (committed := self._store.committed([job.segment.key])):
            # The worker died just after its commit, or another study's run was first and has dropped the checkpoint.
            self._store.end_attempts([attempt], "superseded")
            result = committed[job.segment.key]
        if isinstance(result, Outcome):
            del self._agenda.jobs[job.segment.key]
            self.found["played"] += 1
            for segment in job.segments:
                self._agenda.close(segment.place.lifetime)
                self.progress.finish(segment, result)
            self._discover(child for segment in job.segments for child in following(self._plan, segment, result))
            return
        for segment in () if job.mend else job.segments:
            self.progress.move(segment, segment.origin.at)
        if result.snapshot and self._mender.go_back(job, attempt, result.snapshot, result):
            return
        if result.kind is Kind.PAUSED:
            self._agenda.pause = Failure(None, result.cause)
            self._store.end_attempts([attempt], "interrupted", self._agenda.pause)
            return
        status, failure, delay = job.judge(result, self._plan.study.limits.wait_seconds)
        self._store.end_attempts([attempt], "failed" if status == "failed" else "interrupted", failure)
        self.on_fault(status, failure)
        place = job.segment.place
        if status:
            if job.mend and not job.mend.is_needed:
                self._mender.abandon(job)
                self._mender.tell(job.segment, failure.cause)
                return
            self._agenda.forget(job)
            lifetimes, which = list(job.lifetimes), f", repeat {place.repeat},"
            if result.kind is Kind.ABSENT:
                lifetimes, which = [lifetime for lifetime in self._agenda.lives if lifetime[0] == place.agent], ""
            if self._agenda.stop(lifetimes, status, failure):
                self._note(f"{quote(place.agent)}{which} {status}: {failure.cause}")
        elif delay:
            if job.waits == 1:
                self._note(f"{quote(place.agent)} is waiting: {failure.cause}")
            self._agenda.put_off(job, delay)
        else:
            self._agenda.enqueue(job)

    def give_up(self, agent: str, status: str, failure: Failure) -> None:
        """End all the lifetimes of an agent that can't be started."""
        self._agenda.stop([lifetime for lifetime in self._agenda.lives if lifetime[0] == agent], status, failure)
        self.save()

    def halt(self, cause: str) -> None:
        """Record that the run stops with work left. No runner may still be alive."""
        self._agenda.stop(self._agenda.lives, "interrupted", Failure("platform", cause))
        self.save()
        self._store.end_attempts(list(self._agenda.running), "interrupted")

    def save(self) -> None:
        """Write what has changed since the last call."""
        self._place()
        for own in self._mender.part():
            self._start_afresh(own)
        if self._agenda.pause and not self._agenda.running:
            self._agenda.stop(
                [lifetime for lifetime, life in self._agenda.lives.items() if life.open],
                "interrupted",
                self._agenda.pause,
            )
        states = {}
        for lifetime in self._agenda.changed:
            life = self._agenda.lives[lifetime]
            if life.status == "running" and not life.open:
                life.status = "finished"
            if life.status != "running":
                self.progress.close(lifetime)
            state = (life.status, len(life.retried_by), life.failure)
            if state != life.saved:
                states[lifetime] = life.saved = state
        self._store.set_lifetimes(self._run, self.revision, states)
        self._agenda.changed = set()

    def _place(self) -> None:
        self._store.place(self.revision, self._places, self._run, self._reused)
        self._places, self._reused = [], {}

    def _start_afresh(self, lifetimes: set[LifetimeId]) -> None:
        self._left = [segment for segment in self._left if segment.place.lifetime not in lifetimes]
        for lifetime in lifetimes:
            self.progress.forget(lifetime)
        self._discover(first for lifetime in sorted(lifetimes) for first in self._firsts[lifetime])
        self._place()

    def _discover(self, roots: Iterable[Segment]) -> list[tuple[Segment, Outcome | None]]:
        found = list(walk(self._plan, roots, self._store.committed))
        failures = defaultdict(list)
        for key, failure, retried_by in self._store.failures([segment.key for segment, _ in found]):
            failures[key].append((failure, retried_by))
        left = self._leave({segment.key for segment, outcome in found if not outcome}) if self._leave else set()
        retried = []
        for segment, outcome in found:
            lifetime, life = segment.place.lifetime, self._agenda.lives[segment.place.lifetime]
            self._places.append(placement(segment))
            self._agenda.changed.add(lifetime)
            for failure, retried_by in failures[segment.key]:
                if retried_by is not None:
                    life.retried_by.add(retried_by)
                elif outcome is None and self._retry_failed:
                    life.retried_by.add(self._run)
                    retried.append(segment.key)
                elif outcome is None:
                    self._agenda.stop([lifetime], "failed", failure)
            if outcome:
                self.found["reused"] += 1
                self._reused[segment.key] = outcome.attempt or 0
                self.progress.finish(segment, outcome, reused=True)
                continue
            life.open += 1
            if segment.key in self._agenda.jobs:
                self._agenda.jobs[segment.key].segments.append(segment)
            elif segment.key in left:
                self._left.append(segment)
            else:
                self._agenda.jobs[segment.key] = job = Job([segment])
                self._agenda.enqueue(job)
        if retried:
            self._store.retry_failures(retried, self._run)
        return found
