"""Opens a run: gives a plan its revision in the store, and finds what is left to play of it."""

import contextlib
import platform
from collections.abc import Callable
from importlib import metadata

from everlearn import __version__
from everlearn.executors.schedule import Leave, Schedule
from everlearn.study.errors import quote
from everlearn.study.plan import Plan, Scoring
from everlearn.study.planner import births
from everlearn.study.revisions import differences
from everlearn_db import Lineage, Revision, Store
from everlearn_db.evaluations import Stage

_LIBRARIES = ("gymnasium", "numpy", "grpcio", "protobuf", "minigrid", "torch", "pybullet", "z3-solver")
_KEEPS = {"sampled": 1, "all": 2}
_PARTED = "a snapshot that it shared was lost, and what came after it was played anew"


def latest_plan(store: Store, name: str) -> Plan | None:
    revisions = store.revisions(name)
    return Plan.from_json(revisions[-1].plan) if revisions else None


def open_run(
    store: Store,
    plan: Plan,
    source: str,
    retry_failed: bool,
    note: Callable[[str], None],
    stage: Stage | None = None,
    lineage: Lineage = Lineage(),  # noqa: B008
    leave: Leave | None = None,
) -> Schedule:
    """`note` hears what has changed since the last revision, and what else the user should know."""
    revision = revise(store, plan, source, note, lineage)
    run = store.start_run(revision, versions(), stage)
    schedule = Schedule(plan, store, revision, run, retry_failed, note, leave=leave)
    for warning in plan.warnings():
        note(warning)
    _note_twins(plan, note)
    _note_recording(store, revision, plan, note)
    return schedule


def versions() -> dict[str, str]:
    found = {"everlearn": __version__, "python": platform.python_version()}
    found["platform"] = f"{platform.system()} {platform.machine()}"
    for library in _LIBRARIES:
        with contextlib.suppress(metadata.PackageNotFoundError):
            found[library] = metadata.version(library)
    return found


def revise(store: Store, plan: Plan, source: str, note: Callable[[str], None], lineage: Lineage) -> Revision:
    """The study's latest revision if it has this plan and lineage and can be played on, and else a new one."""
    text, study = plan.to_json(), plan.study
    latest = next(reversed(store.revisions(study.name)), None)
    if latest and latest.lineage == lineage and _is_plan(latest.plan, text) and not store.is_aside(latest):
        return latest
    tasks = [{"task": task} | _score_columns(scoring) for task, scoring in plan.scoring.items()]
    revision = store.add_revision(study.name, source, text, study.lifetimes(), tasks, lineage)
    if latest:
        changes = "; ".join(differences(Plan.from_json(latest.plan), plan))
        otherwise = _PARTED if store.is_aside(latest) else "the plan changed"
        note(f"revision {revision.number}: {changes or otherwise}")
    return revision


def _is_plan(stored: str, text: str) -> bool:
    """An older version's text lacks the keys that have been added since, and their defaults make no new revision."""
    return stored == text or Plan.from_json(stored).to_json() == text


def _score_columns(scoring: Scoring | None) -> dict[str, object]:
    return {f"score_{name}": getattr(scoring, name, None) for name in ("info", "min", "max")}


def _note_twins(plan: Plan, note: Callable[[str], None]) -> None:
    names: dict[str, str] = {}
    for birth in births(plan):
        agent = birth.place.agent
        if not birth.place.repeat and (first := names.setdefault(birth.key, agent)) != agent:
            note(f"{quote(agent)} has the code and the params of {quote(first)}, so they share their results")


def _note_recording(store: Store, revision: Revision, plan: Plan, note: Callable[[str], None]) -> None:
    level = plan.recording.level
    if level == "sampled" and plan.study.record == "auto":
        note(f"keeping the transitions of one episode in {plan.recording.every}; `record: all` keeps every one")
    played = [
        row.recording for row in store.placements(revision) if row.recording and row.role not in ("birth", "edit")
    ]
    if fewer := sum(_KEEPS.get(kept, 0) < _KEEPS.get(level, 0) for kept in played):
        note(f"{fewer:,} reused segments kept fewer transitions than `record` now asks; a new store plays them anew")
