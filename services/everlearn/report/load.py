"""Reads one revision of a study from the store."""

import hashlib
import json
import math
import unicodedata
from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np
import pandas as pd

from everlearn.metrics.tables import Design, PhaseDesign, Settings, TaskDesign
from everlearn.report.record import AgentRecord, LifetimeRecord, StudyRecord, TaskRecord
from everlearn.study.errors import quote, unknown
from everlearn.study.plan import Plan, Scoring, Variant
from everlearn.study.scoring import random_score
from everlearn.study.seeds import birth_seed
from everlearn_db import Revision, Store, StoreError, tables

_PLACE_COLUMNS = {
    "agent": "str",
    "repeat": "int64",
    "branch": "str",
    "role": "str",
    "phase": "int64",
    "task": "str",
    "stretch": "int64",
    "midway": "bool",
    "lifetime_offset": "int64",
    "attempt_id": "int64",
}
_EPISODE_TYPES = dict.fromkeys(["attempt_id", "episode", "lane", "seed", "start_step", "end_step", "steps"], "int64")
_STRETCH_COLUMNS = ["agent", "repeat", "phase", "stretch", "start_step", "changes", "random_score"]


def find_revision(store: Store, name: str, number: int | None = None) -> Revision:
    """A study's latest revision, or the one with the given number."""
    revisions = store.revisions(unicodedata.normalize("NFC", name.encode(errors="replace").decode()))
    if not revisions:
        raise StoreError(unknown("study", name, [revision.name for revision in store.revisions()]))
    if number is not None and not 1 <= number <= len(revisions):
        raise StoreError(f"the study {quote(name)} has no revision {number}; its latest is {len(revisions)}")
    return revisions[-1 if number is None else number - 1]


def load_record(store: Store, revision: Revision) -> StudyRecord:
    plan = Plan.from_json(revision.plan)
    study = plan.study
    # Read first: a lifetime that is finished now has all its rows below, even while the study runs.
    lifetimes = _lifetimes(store, revision, plan)
    placements = committed_placements(store, revision)
    episodes = _episodes(store, plan, placements)
    return StudyRecord(
        name=revision.name,
        revision=revision.number,
        created_at=revision.created_at,
        digest=_digest(lifetimes, episodes),
        seed=study.seed,
        repeats=study.repeats,
        source=revision.source,
        versions=_merge(store.versions(revision)),
        design=_design(plan),
        agents={
            name: AgentRecord(f"{spec.kind} {spec.target}", plan.agents[name].version, spec.params)
            for name, spec in study.agents.items()
        },
        tasks={
            name: TaskRecord(task.world, plan.world(Variant(name)).version, _in_words(plan.scoring[name]))
            for name, task in study.tasks.items()
        },
        lifetimes=lifetimes,
        episodes=episodes,
        stretches=_stretches(plan, placements),
    )


def committed_placements(store: Store, revision: Revision) -> list[Any]:
    """Those that have episodes, in the digest's order."""
    return [row for row in store.placements(revision) if row.attempt_id is not None and row.role != "birth"]


def _lifetimes(store: Store, revision: Revision, plan: Plan) -> tuple[LifetimeRecord, ...]:
    order = {name: index for index, name in enumerate(plan.study.agents)}
    rows = sorted(store.lifetimes(revision), key=lambda row: (order[row["agent"]], row["repeat"]))
    return tuple(
        LifetimeRecord(
            seed=birth_seed(plan.study.seed, row["repeat"]), **{k: v for k, v in row.items() if k != "study_id"}
        )
        for row in rows
    )


def _episodes(store: Store, plan: Plan, placements: Sequence[Any]) -> pd.DataFrame:
    places = pd.DataFrame(
        [[getattr(row, name) for name in _PLACE_COLUMNS] for row in placements], columns=list(_PLACE_COLUMNS)
    )
    places = places.astype(_PLACE_COLUMNS).reset_index(names="order")
    rows = store.rows(tables.episodes, sorted(set(places["attempt_id"].tolist())))
    stored = pd.DataFrame(map(tuple, rows), columns=tables.episodes.c.keys()).astype(
        _EPISODE_TYPES | {"return": "float64"}
    )
    episodes = places.merge(stored, on="attempt_id").sort_values(["order", "episode"], ignore_index=True)
    is_probe = episodes["role"] == "probe"
    episodes["lifetime_step"] = episodes["lifetime_offset"] + episodes["start_step"].where(~is_probe, 0)
    episodes["score"] = np.nan
    for task, scoring in plan.scoring.items():
        chosen = (episodes["task"] == task) & (episodes["ending"] != "cut")
        if scoring and chosen.any():
            episodes.loc[chosen, "score"] = _scores(scoring, episodes[chosen])
    return episodes.drop(columns=["order", "attempt_id", "lifetime_offset"])


def _scores(scoring: Scoring, episodes: pd.DataFrame) -> Any:
    if scoring.info is None:
        return scoring.scale(episodes["return"].to_numpy())
    # An agent that stops before the world has judged it has given up, which is the bottom of the range.
    missing = [scoring.min if ending == "stopped" else math.nan for ending in episodes["ending"]]
    infos = (json.loads(text) for text in episodes["info"].fillna("{}"))
    return scoring.scale(np.array([info.get(scoring.info, other) for info, other in zip(infos, missing, strict=True)]))


def _stretches(plan: Plan, placements: Iterable[Any]) -> pd.DataFrame:
    rows: dict[tuple[Any, ...], tuple[Any, ...]] = {}
    for row in placements:
        if row.role == "learn" and (key := (row.agent, row.repeat, row.phase, row.stretch)) not in rows:
            world = plan.world(Variant(row.task, row.phase, tuple(row.events)))
            rows[key] = (
                *key,
                row.start_step,
                tuple(row.begun),
                random_score(plan.scoring[row.task], world, by_step=True),
            )
    return pd.DataFrame(list(rows.values()), columns=_STRETCH_COLUMNS)


def _digest(lifetimes: Iterable[LifetimeRecord], episodes: pd.DataFrame) -> str:
    """How far an unfinished lifetime got depends on the order of execution, so only its being unfinished counts."""
    hashes = {key: b"".join(group) for key, group in episodes.groupby(["agent", "repeat"])["hash"]}
    digest = hashlib.sha256()
    for lifetime in sorted(lifetimes, key=lambda lifetime: (lifetime.agent, lifetime.repeat)):
        played = hashes[lifetime.agent, lifetime.repeat] if lifetime.status == "finished" else b""
        digest.update(hashlib.sha256(played).digest())
    return f"v1:{digest.hexdigest()}"


def _design(plan: Plan) -> Design:
    study = plan.study
    return Design(
        tasks={
            name: TaskDesign(task.scored, random_score(plan.scoring[name], plan.world(Variant(name))))
            for name, task in study.tasks.items()
        },
        phases=tuple(
            PhaseDesign(phase.task, {name: event.kind for name, event in phase.schedule.items()})
            for phase in study.phases
        ),
        controls=frozenset(study.controls),
        settings=Settings(**study.metrics.model_dump()),
    )


def _in_words(scoring: Scoring | None) -> str:
    if scoring is None:
        return "not scored"
    value = f"info[{quote(scoring.info)}] of the last step" if scoring.info else "the return"
    return f"{value}, with {scoring.min:g} as 0 and {scoring.max:g} as 1"


def _merge(runs: Sequence[dict[str, str]]) -> dict[str, str]:
    """Runs that resumed one another may have had different versions, and then all are given."""
    names = dict.fromkeys(name for versions in runs for name in versions)
    return {name: ", ".join(dict.fromkeys(versions[name] for versions in runs if name in versions)) for name in names}
