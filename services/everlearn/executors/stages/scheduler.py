"""Turns queued stages into Jobs, watches them, and clears them away.

It keeps nothing of its own that matters: each turn compares the store with the site. So a scheduler that starts after
another has died adopts the Jobs that it finds.
"""

import contextlib
import threading
import traceback
from collections import Counter, defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import replace

from everlearn.executors.stages.launches import Launch, Launches
from everlearn.executors.stages.site import JobId, JobState, Site, SiteError
from everlearn.installation.config import Config
from everlearn_db import Store, StoreError
from everlearn_db.evaluations import Evaluation, Stage
from everlearn_db.relay import Relay

_BUSY_SECONDS = 0.3
_IDLE_SECONDS = 1.0
_STORE_SECONDS = 3


class Scheduler:
    def __init__(
        self,
        store: Store,
        config: Config,
        site: Site,
        note: Callable[[str], None],
        on_tick: Callable[[], None] = lambda: None,
    ) -> None:
        self._store, self._config, self._site, self._note, self._on_tick = store, config, site, note, on_tick
        self._relay = Relay(store.database)
        self._launches = Launches(store, self._relay, config, site, note)
        self._trouble: str | None = None

    def run(self, stop: threading.Event) -> None:
        """Until `stop` is set. While another scheduler leads, this one stands by. Running Jobs are left running."""
        self._store.wait_up_to(_STORE_SECONDS, lambda _: None)
        with self._store.lead(self._site.name) as leads, self._renewing():
            while True:
                last, busy = stop.is_set(), False
                try:
                    busy = leads() and self._turn()
                    self._tell(None)
                except (StoreError, SiteError) as error:
                    self._tell(str(error))
                    if isinstance(error, SiteError):
                        self._explain_wait(error)
                if last:  # so that one more turn clears away what has just ended
                    return
                self._on_tick()
                stop.wait(_BUSY_SECONDS if busy else _IDLE_SECONDS)

    def _turn(self) -> bool:
        """Returns whether anything is under way."""
        # In this order, whatever has been made for a launch is seen only after the launch itself.
        stages = self._store.evaluations.active_stages()
        evaluations = {each.id: each for each in self._store.evaluations.running()}
        links, jobs = self._relay.links(), self._site.jobs()

        current = {stage.launch for stage in stages}
        by_launch = defaultdict(list)
        for link in links:
            by_launch[link.launch].append(link)
        released = {JobId(link.launch, link.number) for link in links if link.released}
        for job in jobs:
            if job.launch not in current or job in released:
                self._site.remove(job)
        self._relay.forget(by_launch.keys() - current)
        self._launches.forget_all_but(jobs)

        own = [(evaluations[stage.evaluation_id], stage) for stage in stages if stage.evaluation_id in evaluations]
        own = [(evaluation, stage) for evaluation, stage in own if evaluation.site == self._site.name]
        launches = [Launch(each, stage, stage.launch, by_launch[stage.launch]) for each, stage in own if stage.launch]
        crowded = self._make_room(launches, jobs)
        for launch in launches:
            with self._on_its_own(launch.stage):
                self._launches.tend(launch, jobs)
        for evaluation, stage in self._admitted(own, crowded):
            if name := self._store.evaluations.launch(stage):
                launched = replace(stage, launch=name)
                with self._on_its_own(launched):
                    self._launches.tend(Launch(evaluation, launched, name, []), {})
        return bool(own or jobs)

    def _make_room(self, launches: list[Launch], jobs: Mapping[JobId, JobState]) -> bool:
        """Agents that wait for their worlds could fill the cluster, so all give way to the first. Returns if any does.

        An agent is placed before its world: while it waits, as for a GPU, it then holds nothing.
        """
        worlds = {launch.name: jobs.get(JobId(launch.name)) for launch in launches}
        stuck = [each for each in launches if (world := worlds[each.name]) and world.stuck and each.links]
        if stuck:
            for launch in [each for each in launches if each is not stuck[0] and each.links]:
                if (world := worlds[launch.name]) is None or world.phase == "queued":
                    self._store.evaluations.requeue(launch.stage, "waiting for room")
                    launches.remove(launch)
        return bool(stuck)

    def _admitted(self, own: Sequence[tuple[Evaluation, Stage]], crowded: bool) -> Iterator[tuple[Evaluation, Stage]]:
        """The oldest queued stages that their teams' caps have room for. The others are told why they wait."""
        running = Counter(evaluation.team for evaluation, stage in own if stage.launch)
        for evaluation, stage in own:
            if stage.launch:
                continue
            cap = self._config.parallelism_of(evaluation.team)
            if running[evaluation.team] < cap and not crowded:
                running[evaluation.team] += 1
                yield evaluation, stage
                continue
            reason = "waiting for room" if crowded else f"waiting for its turn: the team may run {cap} at once"
            if stage.detail != reason:
                self._store.evaluations.update(stage, detail=reason)

    @contextlib.contextmanager
    def _on_its_own(self, stage: Stage) -> Iterator[None]:
        """What the site refuses one stage, as when a quota of Jobs is used up, holds up no other. Nor does a bug."""
        try:
            yield
        except SiteError as error:
            self._store.evaluations.update(stage, detail=str(error))
        except StoreError:
            raise
        except Exception as error:
            self._note(f"evaluation {stage.evaluation_id}, {stage.name}: {traceback.format_exc()}")
            self._store.evaluations.end(stage, "failed", f"the scheduler met a {type(error).__name__}; see its log")

    def _explain_wait(self, error: SiteError) -> None:
        with contextlib.suppress(StoreError):
            for stage in self._store.evaluations.active_stages():
                if stage.status == "queued" and stage.detail != str(error):
                    self._store.evaluations.update(stage, detail=str(error))

    def _tell(self, trouble: str | None) -> None:
        if trouble != self._trouble:
            self._note(f"the scheduler is waiting: {trouble}" if trouble else "the scheduler goes on")
        self._trouble = trouble

    @contextlib.contextmanager
    def _renewing(self) -> Iterator[None]:
        """In a thread, since Jobs must outlast an outage of the database."""
        done = threading.Event()

        def renew() -> None:
            while not done.wait(_IDLE_SECONDS):
                with contextlib.suppress(SiteError):  # the turns report it
                    self._site.renew()

        threading.Thread(target=renew, daemon=True).start()
        try:
            yield
        finally:
            done.set()
