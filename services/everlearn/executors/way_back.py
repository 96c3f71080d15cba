"""The way back from a damaged snapshot: which segments must be played again to have it anew.

They are played off the record, from the nearest ancestor that has a state. If that one is damaged too, the attempt
says so, and it is mended first in the same way. If the bytes come out the same, the snapshot is sound again and no
result has changed. If not, the state is lost, and the run sets aside all that was played from it.
"""

from collections import deque
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import TYPE_CHECKING

from everlearn.study.plan import Plan
from everlearn.study.planner import Lookup, following, walk
from everlearn.study.segments import Segment
from everlearn_db import Outcome

if TYPE_CHECKING:
    from everlearn.executors.retries import Job


@dataclass(eq=False)
class Mend:
    digest: str
    """Of the snapshot that is wanted."""
    route: deque[Segment]
    """The one that is being played, the dropped checkpoints after it, and last the one that left the snapshot."""
    blocked: "list[Job]" = field(default_factory=list)
    """The jobs that wait for it."""
    revived: str | None = None
    """The key of the checkpoint that was brought back for the present step."""

    @property
    def key(self) -> str:
        return self.route[-1].key

    @property
    def is_needed(self) -> bool:
        """Whether an unplayed segment waits for it. If none does, it is only tried, and nothing is given up for it."""
        return any(not job.mend or job.mend.is_needed for job in self.blocked)

    def advance(self, plan: Plan, outcome: Outcome) -> None:
        """Go on from a checkpoint that has a state again."""
        done = self.route.popleft()
        self.revived = done.key
        self.route[0] = next(each for each in following(plan, done, outcome) if each.key == self.route[0].key)


def way_back(plan: Plan, first: list[Segment], lookup: Lookup, key: str, digest: str) -> Mend | None:
    """For a snapshot of the segment `key` or of an ancestor. None if the lifetime from `first` didn't make it."""
    found = {segment.key: (segment, outcome) for segment, outcome in walk(plan, first, lookup)}

    def line(key: str | None) -> Iterator[tuple[Segment, Outcome | None]]:
        while key in found:
            yield found[key]
            key = found[key][0].origin.parent

    # The earliest, since later ones may only have handed it on.
    makers = [each for each, outcome in line(key) if outcome and digest in (outcome.snapshot, outcome.world_snapshot)]
    if not makers:
        return None
    route = deque[Segment]()
    for segment, _ in line(makers[-1].key):
        route.appendleft(segment)
        if segment.origin.snapshot:
            break
    return Mend(digest, route)
