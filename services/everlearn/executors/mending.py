"""Has a run go back from a damaged snapshot, and give up the past that was played from it if it stays lost."""

from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass, field

from everlearn.executors.agenda import Agenda, Life, LifetimeId
from everlearn.executors.places import where
from everlearn.executors.retries import Job
from everlearn.executors.way_back import Mend, way_back
from everlearn.runner.faults import TRIES, FaultError
from everlearn.study.errors import quote
from everlearn.study.plan import Plan
from everlearn.study.segments import Segment
from everlearn_db import Failure, Outcome, Revision, Store, StoreBusyError


@dataclass(frozen=True)
class Mender:
    plan: Plan
    store: Store
    revision: Revision
    run: int
    agenda: Agenda
    firsts: Mapping[LifetimeId, list[Segment]]
    note: Callable[[str], None]
    on_fault: Callable[[str | None, Failure], None]
    setbacks: Counter[str] = field(default_factory=Counter)
    """By key, how often a segment's snapshots were found damaged in this run."""

    def mend_known(self, found: Iterable[tuple[Segment, Outcome | None]]) -> None:
        """Try to mend those that an export, a copy or an audit has found damaged, though no job may need them."""
        damaged = self.store.damaged_snapshots()
        for segment, outcome in found if damaged else ():
            is_hopeful = self.plan.agents[segment.place.agent].deterministic and self.agenda.is_wanted(Job([segment]))
            if is_hopeful and outcome and not segment.is_checkpoint(outcome):
                for digest in sorted(damaged & {outcome.snapshot, outcome.world_snapshot}):
                    mend = self._way_back(segment, digest)
                    if mend and mend.key not in self.agenda.mends:
                        self._start_mend(mend, "is damaged")
                        damaged.remove(digest)

    def go_back(self, job: Job, attempt: int, digest: str, fault: FaultError) -> bool:
        """Have a job wait for the snapshot that it couldn't read. If not, the fault takes its usual course."""
        is_gone = bool(self.store.lost_snapshots([digest]))
        if is_gone and not job.mend:  # what was let expire is played anew only on the way to something else
            return False
        mend = self._way_back(job.segment, digest)
        is_needless = not is_gone and digest not in self.store.damaged_snapshots()
        if is_needless or (not mend and job.mend):  # another has mended it, or has dropped a checkpoint on the way
            job.losses += 1
            if job.losses > TRIES:
                return False
            if job.mend and not is_needless:
                self._close_mend(job, job.mend)
            else:
                self.agenda.enqueue(job)
        elif not mend:
            return False
        elif mend.key in self.agenda.mends or self.setbacks[mend.key] < TRIES:
            state = "has expired" if is_gone else "is damaged"
            waited_for = self.agenda.mends.get(mend.key) or self._start_mend(mend, state)
            assert waited_for.mend is not None
            waited_for.mend.blocked.append(job)
        else:
            fault.cause = f"the snapshot {digest[:12]} is damaged again after {TRIES} mendings; check the store's disks"
            return False
        failure = Failure("platform", f"the snapshot {digest[:12]} couldn't be read ({where(job.segment)})")
        self.store.end_attempts([attempt], "interrupted", failure)
        self.on_fault(None, failure)
        return True

    def _way_back(self, segment: Segment, digest: str) -> Mend | None:
        return way_back(self.plan, self.firsts[segment.place.lifetime], self.store.committed, segment.key, digest)

    def _start_mend(self, mend: Mend, state: str) -> Job:
        start, maker = mend.route[0], mend.route[-1]
        self.setbacks[mend.key] += 1
        self.agenda.lives[start.place.lifetime].open += 1
        self.agenda.mends[mend.key] = job = Job([start], mend=mend)
        self.agenda.enqueue(job)
        back = f"step {start.origin.at.step:,} {where(start)}" if start.plays else "the one before"
        news = f"the snapshot {mend.digest[:12]}, taken {where(maker)}, {state}"
        self.tell(start, f"{news}; going back to {back if start.origin.parent else 'birth'} to play it anew")
        return job

    def go_on(self, job: Job, mend: Mend, replayed: Outcome) -> None:
        """A segment on the way to a snapshot has been played anew."""
        segment, digest, store = job.segment, mend.digest, self.store
        if len(mend.route) > 1:
            revived = store.committed([segment.key]).get(segment.key)
            is_same = bool(revived and revived.snapshot)
        else:
            revived, is_same = None, digest in (replayed.snapshot, replayed.world_snapshot)
            is_same = is_same or not (digest in store.damaged_snapshots() or store.lost_snapshots([digest]))
        if is_same and mend.revived:
            store.drop_checkpoint(mend.revived)
        if is_same and revived:
            mend.advance(self.plan, revived)
            self.agenda.mends[mend.key] = job = Job([mend.route[0]], mend=mend)
            self.agenda.enqueue(job)
            return
        if is_same:
            self.tell(segment, f"the snapshot {digest[:12]} is sound again")
        elif not mend.is_needed:
            self.tell(segment, f"the snapshot {digest[:12]} stays damaged, since the agent came out otherwise")
            self.abandon(job)
            return
        else:
            birth = self.firsts[segment.place.lifetime][0].key  # twins have all their keys in common
            twins = [each for each, first in self.firsts.items() if first[0].key == birth]
            self.agenda.parting = dict.fromkeys(twins, segment) | self.agenda.parting
        self._close_mend(job, mend)

    def _close_mend(self, job: Job, mend: Mend) -> None:
        del self.agenda.mends[mend.key]
        self.agenda.close(job.segment.place.lifetime)
        for blocked in mend.blocked:
            self.agenda.enqueue(blocked)

    def abandon(self, job: Job) -> None:
        """End a mend that no segment waits for, and those that wait for it."""
        assert job.mend is not None
        while job.mend.blocked:
            self.abandon(job.mend.blocked.pop())
        self._close_mend(job, job.mend)

    def part(self) -> Iterator[set[LifetimeId]]:
        """Set aside the pasts whose state is lost, and give the lifetimes of each, which start afresh."""
        if not self.agenda.parting:
            return
        busy = set[LifetimeId]().union(*(job.lifetimes for job in self.agenda.running.values()))
        for key, segment in {each.key: each for each in self.agenda.parting.values()}.items():
            own = {lifetime for lifetime, each in self.agenda.parting.items() if each.key == key}
            if own & busy:
                continue
            self.agenda.forget_all_of(own)
            for lifetime in own:
                del self.agenda.parting[lifetime]
            if self.agenda.pause or not any(self.agenda.lives[lifetime].status == "running" for lifetime in own):
                continue
            lost = f"a damaged snapshot can't be had again, since the agent came out otherwise {where(segment)}"
            try:
                count = self.store.set_aside(self.run, self.revision, own, key)
            except StoreBusyError as error:
                failure = Failure("platform", f"{lost}, and {error}")
                self.agenda.stop(own, "interrupted", failure)
                self.on_fault("interrupted", failure)
                self.tell(segment, failure.cause)
                continue
            self.tell(segment, f"{lost}; {count:,} segments from there on are set aside, and played anew")
            for lifetime in own:
                self.agenda.lives[lifetime] = Life(saved=self.agenda.lives[lifetime].saved)
            yield own

    def tell(self, segment: Segment, news: str) -> None:
        self.note(f"{quote(segment.place.agent)}, repeat {segment.place.repeat}: {news}")
