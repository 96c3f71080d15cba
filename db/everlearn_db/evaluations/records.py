"""An evaluation and its stages as they are read, and the order of the stages."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from datetime import datetime
from typing import Any, Literal, NamedTuple

from everlearn_db.rows import StudyKind

Kind = Literal["describe", "plan", "batch", "adaptation", "lifelong", "report"]
Driver = Literal["airflow", "scheduler"]

ANALYSES = ("adaptation", "lifelong", "report")
ACTIVE = ("queued", "running")
ENDED = ("done", "failed", "paused", "cancelled")
TURNS = {"describe": 0, "plan": 1, "batch": 2, "adaptation": 3, "lifelong": 3, "report": 4}


@dataclass(frozen=True)
class Request:
    team: str
    name: str
    source: str
    """The study's text."""
    agents: Mapping[str, Mapping[str, Any]]
    """What each agent's name stood for when the request came."""
    site: str
    driver: Driver = "scheduler"
    trusted: bool = False
    """Whether it is the operator's own, which the allow-list doesn't bind."""
    retry_failed: bool = False
    lanes: int | None = None
    request_id: str | None = None
    """A second request of the team with the same one gets the first's evaluation."""
    dag_run: str | None = None
    """The run of `evaluate` that drives it. If Airflow is the driver and there is none, one is yet to be triggered."""
    worlds: Mapping[str, Mapping[str, Any]] = field(default_factory=dict)
    """What each world that is an image or a submission stood for then, by the first task that names it."""
    data: Mapping[str, Mapping[str, Any]] = field(default_factory=dict)
    """The `bundle` and the file's name (`entry`) of each data file, by what the study calls it."""
    study_kind: StudyKind = "study"


@dataclass(frozen=True, kw_only=True)
class Evaluation(Request):
    id: int
    study_id: int | None
    """The revision, once it is planned."""
    status: Literal["running", "finished", "refused", "cancelled", "interrupted"]
    """`finished` when every stage has ended, though lifetimes may have failed."""
    detail: str | None
    created_at: datetime
    ended_at: datetime | None


@dataclass(frozen=True)
class Stage:
    id: int
    evaluation_id: int
    name: str
    kind: Kind
    agent: str | None
    repeats: list[int]
    status: Literal["held", "queued", "running", "done", "failed", "paused", "cancelled"]
    detail: str | None
    """What it waits for, or why it failed."""
    changed_at: datetime
    stuck_since: datetime | None
    """Since when there has been no room for it."""
    launch: str | None
    """Names its present Jobs. Only the runner that was started with it can speak for the stage."""
    losses: int
    """Launches that were lost one after another without a commit."""
    steps_done: int
    steps_total: int
    result: Any


class Batch(NamedTuple):
    agent: str
    repeats: Sequence[int]
    steps: int
    """An estimate."""
