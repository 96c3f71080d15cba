"""Runs a study on this machine, from its file to the last commit."""

import contextlib
import platform
from dataclasses import dataclass
from importlib import metadata
from typing import Protocol

from everlearn import __version__
from everlearn.executors.local import DEFAULT_LANES, LocalExecutor
from everlearn.executors.pool import InProcessPool, Pool, ProcessPool
from everlearn.executors.prepare import capacity_for, prepare
from everlearn.executors.progress import Progress
from everlearn.executors.schedule import Schedule
from everlearn.study.errors import quote
from everlearn.study.file import StudyFile
from everlearn.study.plan import Plan
from everlearn.study.planner import births
from everlearn.study.revisions import differences
from everlearn_db import Revision, Store, StoreError, StoreUnavailableError

_LIBRARIES = ("gymnasium", "numpy", "grpcio", "protobuf", "minigrid", "torch")
_KEEPS = {"summary": 0, "sampled": 1, "all": 2}


@dataclass(frozen=True)
class Options:
    """None of these changes a result, but for `in_process`, which promises no digest."""

    workers: int | None = None
    lanes: int | None = None
    in_process: bool = False
    retry_failed: bool = False


class Watcher(Protocol):
    def note(self, text: str) -> None: ...

    def show(self, progress: Progress) -> None: ...


def run_study(file: StudyFile, location: str, options: Options, watcher: Watcher) -> None:
    """Play what the store doesn't have yet. If this raises, all that was committed is kept for the next run."""
    study = file.study
    capacity = capacity_for(file, options.workers)
    pool: Pool = InProcessPool(file) if options.in_process else ProcessPool(capacity.cores, file)
    with contextlib.closing(Store(location)) as store, store.hold(study.name), contextlib.closing(pool):
        store.wait_up_to(study.limits.wait_seconds, watcher.note)
        latest = next(reversed(store.revisions(study.name)), None)
        earlier = Plan.from_json(latest.plan) if latest else None
        plan = prepare(file, pool, capacity, earlier, options.in_process)
        revision = _revise(store, file, plan, latest)
        if earlier and revision is not latest:
            watcher.note(
                f"revision {revision.number}: " + ("; ".join(differences(earlier, plan)) or "the plan changed")
            )
        schedule = Schedule(
            plan, store, revision, store.start_run(revision, _versions()), options.retry_failed, watcher.note
        )
        for warning in plan.warnings():
            watcher.note(warning)
        _note_twins(plan, watcher)
        _note_recording(store, revision, plan, watcher)
        executor = LocalExecutor(plan, store, pool, capacity, options.lanes or DEFAULT_LANES, watcher.note)
        try:
            executor.play(schedule, lambda: watcher.show(schedule.progress))
        except (KeyboardInterrupt, StoreUnavailableError) as stop:
            pool.close()
            store.wait_up_to(0, watcher.note)
            with contextlib.suppress(StoreError):  # readers take a run that is gone as interrupted in any case
                schedule.halt(str(stop) or "the run was stopped")
            raise
        watcher.note(f"played {schedule.found['played']:,} segments and reused {schedule.found['reused']:,}")


def _revise(store: Store, file: StudyFile, plan: Plan, latest: Revision | None) -> Revision:
    text, study = plan.to_json(), plan.study
    if latest and latest.plan == text:
        return latest
    lifetimes = [(agent, repeat) for agent in study.agents for repeat in range(study.repeats)]
    return store.add_revision(study.name, file.document.text, text, lifetimes)


def _note_twins(plan: Plan, watcher: Watcher) -> None:
    names: dict[str, str] = {}
    for birth in births(plan):
        agent = birth.place.agent
        if not birth.place.repeat and (first := names.setdefault(birth.key, agent)) != agent:
            watcher.note(f"{quote(agent)} has the code and the params of {quote(first)}, so they share their results")


def _note_recording(store: Store, revision: Revision, plan: Plan, watcher: Watcher) -> None:
    level = plan.recording.level
    if level == "sampled" and plan.study.record == "auto":
        watcher.note(f"keeping the transitions of one episode in {plan.recording.every}; `record: all` keeps every one")
    played = [row.recording for row in store.placements(revision) if row.recording and row.role != "birth"]
    if fewer := sum(_KEEPS[kept] < _KEEPS[level] for kept in played):
        watcher.note(
            f"{fewer:,} reused segments kept fewer transitions than `record` now asks; a new store plays them anew"
        )


def _versions() -> dict[str, str]:
    versions = {"everlearn": __version__, "python": platform.python_version()}
    versions["platform"] = f"{platform.system()} {platform.machine()}"
    for library in _LIBRARIES:
        with contextlib.suppress(metadata.PackageNotFoundError):
            versions[library] = metadata.version(library)
    return versions
