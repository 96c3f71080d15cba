"""The fault rules: whose fault it is that a job didn't commit, and whether and when it is tried again."""

from dataclasses import dataclass
from typing import NamedTuple

from everlearn.executors.places import where
from everlearn.executors.way_back import Mend
from everlearn.runner.faults import BLAMED, TRIES, FaultError, Kind
from everlearn.study.segments import Segment
from everlearn_db import Failure

_FIRST_DELAY = 0.25
_LONGEST_DELAY = 30


class Ruling(NamedTuple):
    status: str | None
    """That with which the lifetime ends, or None if there is another try."""
    failure: Failure
    delay: float = 0
    """The seconds before that."""


@dataclass(eq=False)
class Job:
    """A segment that is ready, with every place that it stands in."""

    segments: list[Segment]
    alone: bool = False
    """Whether it must have a new process to itself."""
    losses: int = 0
    waits: int = 0
    waited: float = 0
    mend: Mend | None = None
    """Set if its segment is committed, and is played again only for a snapshot."""

    @property
    def segment(self) -> Segment:
        return self.segments[0]

    @property
    def lifetimes(self) -> set[tuple[str, int]]:
        """Those that can't go on without it."""
        waiting = (job.lifetimes for job in self.mend.blocked) if self.mend else ()
        return {segment.place.lifetime for segment in self.segments}.union(*waiting)

    def judge(self, fault: FaultError, wait_seconds: float) -> Ruling:
        """Count a fault against it. It may wait for `wait_seconds` in all, twice as long each time."""
        ruling = self._rule(fault, wait_seconds)
        if self.mend and ruling.status:  # the segment was played once, so no lifetime earns a failure by it
            cause = f"a damaged snapshot couldn't be played anew: {ruling.failure.cause}"
            return Ruling("interrupted", Failure("platform", cause, fault.log))
        return ruling

    def _rule(self, fault: FaultError, wait_seconds: float) -> Ruling:
        cause = f"{fault.cause} ({where(self.segment)})"
        if fault.kind in (Kind.AGENT, Kind.WORLD):
            return Ruling("failed", Failure("agent" if fault.kind is Kind.AGENT else "world", cause, fault.log))
        lost = Failure("platform", cause, fault.log)
        if fault.kind is Kind.PLATFORM:
            return Ruling("interrupted", lost)
        if fault.kind is Kind.TEMPORARY:
            if (left := wait_seconds - self.waited) <= 0:
                return Ruling("interrupted", Failure(None, cause, fault.log))
            delay = min(_FIRST_DELAY * 2 ** min(self.waits, 10), _LONGEST_DELAY, left)
            self.waits, self.waited = self.waits + 1, self.waited + delay
            return Ruling(None, Failure(None, cause, fault.log), delay)
        self.losses += fault.kind is not Kind.CROWDED
        if self.losses < TRIES:
            self.alone = True
            return Ruling(None, lost)
        cause = f"{fault.cause}, in the last of {TRIES} tries ({where(self.segment)})"
        if whose := BLAMED.get(fault.kind):
            return Ruling("failed", Failure(whose, cause, fault.log))
        return Ruling("interrupted", Failure("platform", cause, fault.log))
