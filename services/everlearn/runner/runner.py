"""Plays many segments on one connection, with one message each way for a step of them all."""

from collections.abc import Callable, Mapping
from functools import partial
from typing import Protocol

from everlearn.runner.backlog import Backlog
from everlearn.runner.faults import FaultError, Kind, ends_connection, fault_of, fault_of_world
from everlearn.runner.message import Message
from everlearn.runner.play import Play
from everlearn.runner.spending import Spending, Tab
from everlearn.runner.transcripts import Redact
from everlearn.study.plan import Plan
from everlearn.study.segments import Segment
from everlearn.worlds.errors import SettingError, WorldError, WorldLostError
from everlearn_db import MissingSnapshotError, Outcome, Position, Store, StoreError, StoreUnavailableError
from everlearn_sdk.connection import CallError, Connection

_SLOTS = 1 << 32


class Listener(Protocol):
    def __call__(self, attempt: int, result: Outcome | FaultError) -> None: ...


Vet = Callable[[Segment], None]
"""Called before a segment starts and before it commits. It may raise `FaultError`."""


class Runner:
    """A fault of one segment goes to `listener`, as its outcome would, and the others go on.

    What stops them all is raised: `CallError` or `FaultError` if the agent's process is gone or hangs, and
    `StoreError` if the store takes no rows.
    """

    def __init__(
        self,
        plan: Plan,
        connection: Connection,
        store: Store,
        listener: Listener,
        vet: Vet = lambda _: None,
        redact: Redact = lambda text: text,
    ) -> None:
        self._vet, self._redact = vet, redact
        self._plan, self._connection, self._store, self._listener = plan, connection, store, listener
        self._writer = store.writer()
        self._plays: dict[int, Play] = {}
        self._message = Message()
        self._next_slot = 0
        self._crowded: set[int] = set()
        """The attempts that have had company."""
        self._has_remote_worlds = any(task.remote for task in plan.study.tasks.values())
        self._spending = Spending(plan.study, store)
        self._tabs: dict[int, Tab] = {}
        self._is_metered: bool | None = None
        self._backlog = Backlog(self._catch_up, self._writer.hasten)

    def positions(self) -> dict[int, Position]:
        """How far each running attempt has come."""
        return {attempt: play.at for attempt, play in self._plays.items()}

    @property
    def busy(self) -> bool:
        return bool(self._plays)

    @property
    def write_lag(self) -> float:
        return self._writer.lag_seconds

    def start(self, attempt: int, segment: Segment) -> None:
        first = self._next_slot if self._next_slot + segment.lanes < _SLOTS else 0
        self._next_slot = first + segment.lanes
        slots = range(first, self._next_slot)
        play = self._plays[attempt] = Play(
            self._plan, segment, attempt, slots, self._connection, self._store, self._writer
        )
        if len(self._plays) > 1:
            self._crowded.update(self._plays)
        self._guard(play, self._open, play)

    def tick(self) -> None:
        """Exchange one message with the agent, and step every lane."""
        message, self._message = self._message, Message()
        with self._backlog:
            response = self._connection.step(message.request())
        self._spending.check()
        actions = response.actions[:]
        answers: dict[int, bytes | None] = dict(zip(response.slots[:], actions, strict=False))
        if response.stopped:
            answers.update(dict.fromkeys(response.stopped))
        if response.faults or response.reports or response.usages:
            by_instance = {play.instance: play for play in self._plays.values()}
            for instance, usage in response.usages.items():
                if play := by_instance.get(instance):
                    play.recorder.use(usage)
            for report in response.reports:
                if play := by_instance.get(report.instance):
                    self._hear(play, report.figures)
            for fault in response.faults:
                if play := by_instance.pop(fault.instance, None):
                    self._end(play, fault_of(CallError(fault.code, fault.cause)))
        if response.transcribed:
            self._take_transcripts(set(response.transcribed))
        for play in list(self._plays.values()) if self._has_remote_worlds else ():
            self._guard(play, play.offer, answers)
        self._advance(answers)
        if self._plays:
            self._backlog.add(self._message.size() + sum(map(len, actions)))
        else:
            self._backlog.clear()

    def excuse(self, attempt: int, fault: FaultError) -> FaultError:
        """What a fault comes to for an attempt, which may have been told to pause before it."""
        tab = self._tabs.pop(attempt, None)
        return (tab and self._spending.verdict(tab, fault)) or fault

    def close(self) -> None:
        """Let go of the worlds of segments that won't finish."""
        self._backlog.close()
        self._writer.close()
        while self._plays:
            self._plays.popitem()[1].close()

    def _open(self, play: Play) -> bool:
        self._vet(play.segment)
        if self._is_metered is None:
            self._is_metered = self._connection.describe().offers_meter
            if self._is_metered:
                self._connection.meter(self._spending.hear)
        tab = self._tabs[play.attempt] = self._spending.open(play.attempt, play.segment)
        play.create()
        self._spending.bind(play.instance, tab)
        is_over = play.open(self._message, partial(self._spending.should_commit, tab))
        self._spending.begin(tab)
        return is_over

    def _advance(self, answers: Mapping[int, bytes | None]) -> None:
        """As `_guard` of each play's `advance`, but with no call beside it as long as nothing happens."""
        for play in list(self._plays.values()):
            try:
                is_over = play.advance(answers, self._message)
            except Exception as error:
                self._end(play, self._fault_of(play, error))
                continue
            tab = self._tabs[play.attempt]
            if is_over or tab.paused or tab.fault:
                self._conclude(play, is_over)

    def _catch_up(self) -> None:
        for play in self._plays.values():
            play.recorder.catch_up()

    def _take_transcripts(self, slots: set[int]) -> None:
        for play in list(self._plays.values()):
            for slot in filter(slots.__contains__, play.slots):
                if play.attempt in self._plays:
                    self._guard(play, play.take_transcript, slot, self._redact)

    def _hear(self, play: Play, figures: Mapping[str, float]) -> None:
        play.recorder.report(figures)
        if self._is_metered:
            self._spending.read(self._tabs[play.attempt], figures)
        else:
            self._spending.charge(self._tabs[play.attempt], figures)

    def _guard(self, play: Play, move: Callable[..., bool | None], *arguments: object) -> None:
        """Make a move, and end the segment if that finishes it or has a fault."""
        try:
            is_over = bool(move(*arguments))
        except Exception as error:
            self._end(play, self._fault_of(play, error))
        else:
            self._conclude(play, is_over)

    def _conclude(self, play: Play, is_over: bool) -> None:
        """Commit a segment that is over, and end one that was told to pause."""
        result: Outcome | FaultError
        try:
            self._heed_pause(play, is_over)
            if not is_over:
                return
            self._vet(play.segment)
            outcome = play.save()
            self._heed_pause(play, is_over)  # it may spend on being saved
            result = play.commit(outcome)
        except Exception as error:
            result = self._fault_of(play, error)
        self._end(play, result)

    def _fault_of(self, play: Play, error: Exception) -> FaultError:
        """Raises an error that is not the segment's alone."""
        match error:
            case FaultError():
                return error
            case WorldError() | SettingError() | WorldLostError():
                return fault_of_world(error, play.attempt in self._crowded)
            case CallError() if not ends_connection(error):
                return fault_of(error)
            case MissingSnapshotError():
                return FaultError(Kind.PLATFORM, str(error), snapshot=error.digest)
            case StoreError() if not isinstance(error, StoreUnavailableError):
                return FaultError(Kind.PLATFORM, str(error))
        raise error

    def _heed_pause(self, play: Play, is_over: bool) -> None:
        """An agent that was told to pause may have acted otherwise for it, so only one that wasn't can commit."""
        tab = self._tabs[play.attempt]
        is_cut_short = tab.fault or (tab.paused and (self._is_metered or not is_over))
        if is_cut_short and (fault := self._spending.verdict(tab)):
            raise fault

    def _end(self, play: Play, result: Outcome | FaultError) -> None:
        if isinstance(result, FaultError):
            result = self.excuse(play.attempt, result)
            self._message.withdraw(play.instance, play.slots)
            self._writer.discard(play.attempt)
            if result.kind is Kind.AGENT and play.saw_nan():
                result = FaultError(Kind.WORLD, f"the world gave NaN in an observation, and then: {result.cause}")
        del self._plays[play.attempt]
        self._tabs.pop(play.attempt, None)
        self._crowded.discard(play.attempt)
        play.close()
        self._listener(play.attempt, result)
        if play.instance:
            try:
                self._connection.release(play.instance)
            except CallError as error:
                if ends_connection(error):
                    raise FaultError(Kind.CROWDED, f"the agent didn't release an instance: {error}") from None
