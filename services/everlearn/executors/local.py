"""The local executor: hands ready segments to this machine's workers."""

from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

from everlearn.executors.capacity import Capacity, Seat
from everlearn.executors.pool import Died, Pool
from everlearn.executors.schedule import Job, Schedule
from everlearn.executors.station import Assignment, Ended, Halted, Logged, Moved, Noted
from everlearn.executors.worker import Answer, Open, Retire
from everlearn.runner.faults import FaultError, Kind
from everlearn.study.model import MEGABYTE
from everlearn.study.plan import Plan
from everlearn_db import Store, StoreUnavailableError

DEFAULT_LANES = 64
_MESSAGE_BYTES = 32 * MEGABYTE  # past this, more lanes only cost memory
_POLL_SECONDS = 0.1


@dataclass(eq=False)
class _Worker:
    number: int
    opened: bool = False
    seat: Seat | None = None
    retiring: bool = False
    alone: bool = False
    attempts: set[int] = field(default_factory=set)
    taken: list[Job] = field(default_factory=list)
    """Jobs that are about to be sent."""

    @property
    def load(self) -> int:
        return len(self.attempts) + len(self.taken)

    @property
    def agent(self) -> str | None:
        return self.seat.agent if self.seat else None


class LocalExecutor:
    """A worker keeps to one agent for as long as that has work, since another means a new process."""

    def __init__(
        self, plan: Plan, store: Store, pool: Pool, capacity: Capacity, lanes: int, note: Callable[[str], None]
    ) -> None:
        self._plan, self._store, self._pool, self._capacity, self._note = plan, store, pool, capacity, note
        self._workers = [_Worker(number) for number in range(pool.size)]
        largest = max(world.observation_bytes for world in plan.worlds.values())
        lanes = min(lanes, _MESSAGE_BYTES // max(largest, 1))
        self._most = {
            name: max(lanes // spec.envs, 1) if plan.agents[name].shares_process else 1
            for name, spec in plan.study.agents.items()
        }

    def play(self, schedule: Schedule, on_progress: Callable[[], None]) -> None:
        """Until no lifetime has more to play. Raises `StoreUnavailableError` if the machine can't go on."""
        while not schedule.done:
            self._dispatch(schedule)
            for number, news in self._pool.receive(_POLL_SECONDS):
                self._hear(self._workers[number], news, schedule)
            schedule.save()
            on_progress()

    def retire(self, schedule: Schedule) -> None:
        """End the agents' processes, and hear the last of them."""
        for worker in self._workers:
            if worker.seat:
                worker.retiring = True
                self._pool.send(worker.number, Retire())
        while any(worker.retiring for worker in self._workers):
            for number, news in self._pool.receive(_POLL_SECONDS):
                self._hear(self._workers[number], news, schedule)

    def _dispatch(self, schedule: Schedule) -> None:
        waiting = schedule.waiting()
        # Those that can go on with their own agent choose first.
        idle = sorted((w for w in self._workers if not w.load and not w.retiring), key=lambda w: w.agent not in waiting)
        for worker in idle:
            self._employ(worker, schedule)
        while True:
            roomy = [w for w in self._workers if w.agent and 0 < w.load < self._most[w.agent] and not w.alone]
            wanted = [w for w in roomy if w.agent and (job := schedule.peek(w.agent)) and not job.alone]
            if not wanted:
                break
            worker = min(wanted, key=lambda w: w.load)
            worker.taken.append(schedule.take(str(worker.agent)))
        for worker in self._workers:
            if worker.taken and worker.seat:
                segments = schedule.begin(worker.taken)
                worker.attempts.update(segments)
                worker.taken = []
                if not worker.opened:
                    self._pool.send(worker.number, Open(self._plan, self._store.url, self._store.team))
                    worker.opened = True
                self._pool.send(worker.number, Assignment(worker.seat, segments, new_process=worker.alone))

    def _employ(self, worker: _Worker, schedule: Schedule) -> None:
        """Give an idle worker one job, if there is room for any."""
        waiting = schedule.waiting()
        if worker.agent not in waiting:
            others = [w.seat for w in self._workers if w.seat and w is not worker]
            served = Counter(seat.agent for seat in others)
            for agent in sorted(waiting, key=lambda agent: (served[agent], -waiting[agent])):
                if seat := self._capacity.seat(agent, self._plan.study.agents[agent], others):
                    break
            else:
                seat = None
            if worker.seat and waiting and (seat is None or worker.seat.gpus or worker.seat.spec.resources.memory):
                # Its process may be what leaves no room, and its room is not free until it has really ended.
                worker.retiring = True
                self._pool.send(worker.number, Retire())
                return
            if seat is None:
                return
            worker.seat = seat
        job = schedule.take(str(worker.agent))
        worker.taken, worker.alone = [job], job.alone

    def _hear(self, worker: _Worker, news: Any, schedule: Schedule) -> None:
        match news:
            case Ended(attempt, result):
                worker.attempts.remove(attempt)
                schedule.end(attempt, result)
            case Moved(positions):
                for attempt, at in positions.items():
                    schedule.move(attempt, at)
            case Logged(attempt, text):
                self._store.add_log(attempt, text)
            case Noted(text):
                self._note(text)
            case Answer():
                worker.seat, worker.retiring = None, False
            case Died(cause, log):
                self._workers[worker.number] = _Worker(worker.number)
                for attempt in worker.attempts:
                    schedule.end(attempt, FaultError(Kind.LOST, cause, log or None))
            case Halted(cause):
                raise StoreUnavailableError(cause)
