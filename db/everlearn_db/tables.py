"""The tables as they are today. Each change here needs a migration; docs/store.md describes them."""

from typing import Any

import sqlalchemy as sa

metadata = sa.MetaData(
    naming_convention={
        "pk": "pk_%(table_name)s",
        "fk": "fk_%(table_name)s_%(column_0_name)s",
        "uq": "uq_%(table_name)s_%(column_0_name)s",
        "ix": "ix_%(table_name)s_%(column_0_name)s",
    }
)

# SQLite numbers rows by itself only in a column that is called INTEGER, which has 64 bits there.
_ID = sa.BigInteger().with_variant(sa.Integer(), "sqlite")
_TIME = sa.DateTime(timezone=True)


def _column(name: str, *kind: Any, nullable: bool = False, **options: Any) -> sa.Column[Any]:
    return sa.Column(name, *kind, nullable=nullable, **options)


def _key(name: str, *kind: Any) -> sa.Column[Any]:
    return sa.Column(name, *kind, primary_key=True, autoincrement=False)


def _failure() -> list[sa.Column[Any]]:
    return [_column(name, sa.Text, nullable=True) for name in ("fault", "cause", "log")]


studies = sa.Table(
    "studies",
    metadata,
    _column("id", _ID, primary_key=True),
    _column("name", sa.Text),
    _column("revision", sa.Integer),
    _column("created_at", _TIME),
    _column("source", sa.Text),
    _column("plan", sa.Text),
    sa.UniqueConstraint("name", "revision"),
    sqlite_autoincrement=True,
)

runs = sa.Table(
    "runs",
    metadata,
    _column("id", _ID, primary_key=True),
    _column("study_id", _ID, sa.ForeignKey("studies.id")),
    _column("started_at", _TIME),
    _column("versions", sa.JSON),
    sqlite_autoincrement=True,
)

lifetimes = sa.Table(
    "lifetimes",
    metadata,
    _key("study_id", _ID, sa.ForeignKey("studies.id")),
    _key("agent", sa.Text),
    _key("repeat", sa.Integer),
    _column("status", sa.Text),
    _column("retries", sa.Integer),
    *_failure(),
)

attempts = sa.Table(
    "attempts",
    metadata,
    _column("id", _ID, primary_key=True),
    _column("run_id", _ID, sa.ForeignKey("runs.id"), index=True),
    _column("segment_key", sa.Text, index=True),
    _column("status", sa.Text),
    _column("recording", sa.Text),
    _column("started_at", _TIME),
    _column("ended_at", _TIME, nullable=True),
    _column("retried_by", _ID, sa.ForeignKey("runs.id"), nullable=True),
    *_failure(),
    sqlite_autoincrement=True,
)

snapshots = sa.Table(
    "snapshots",
    metadata,
    _key("digest", sa.Text),
    _column("size", sa.BigInteger),
    _column("stored_size", sa.BigInteger),
    _column("attempt_id", _ID, sa.ForeignKey("attempts.id")),
    _column("part", sa.Text),
)

segments = sa.Table(
    "segments",
    metadata,
    _key("key", sa.Text),
    _column("parent_key", sa.Text, nullable=True),
    _column("attempt_id", _ID, sa.ForeignKey("attempts.id"), unique=True),
    _column("end_step", sa.BigInteger),
    _column("end_episodes", sa.BigInteger),
    _column("end_started", sa.BigInteger),
    _column("snapshot", sa.Text, sa.ForeignKey("snapshots.digest"), nullable=True, index=True),
    _column("world_snapshot", sa.Text, sa.ForeignKey("snapshots.digest"), nullable=True, index=True),
)

placements = sa.Table(
    "placements",
    metadata,
    _key("study_id", _ID, sa.ForeignKey("studies.id")),
    _key("agent", sa.Text),
    _key("repeat", sa.Integer),
    _key("path", sa.Text),
    _column("segment_key", sa.Text, index=True),
    _column("branch", sa.Text),
    _column("role", sa.Text),
    _column("phase", sa.Integer),
    _column("task", sa.Text),
    _column("stretch", sa.Integer),
    _column("events", sa.JSON),
    _column("begun", sa.JSON),
    _column("midway", sa.Boolean),
    _column("start_step", sa.BigInteger),
    _column("lifetime_offset", sa.BigInteger),
)

# The tables below are written while a segment runs. Their rows count once a row of `segments` names their attempt.
# They have no foreign keys, whose checks would be paid for on every step.

snapshot_chunks = sa.Table(
    "snapshot_chunks",
    metadata,
    _key("attempt_id", _ID),
    _key("part", sa.Text),
    _key("number", sa.Integer),
    _column("data", sa.LargeBinary),
)

episodes = sa.Table(
    "episodes",
    metadata,
    _key("attempt_id", _ID),
    _key("episode", sa.BigInteger),
    _column("lane", sa.Integer),
    _column("seed", sa.BigInteger),
    _column("start_step", sa.BigInteger),
    _column("end_step", sa.BigInteger),
    _column("steps", sa.BigInteger),
    _column("return", sa.Double),
    _column("ending", sa.Text),
    _column("hash", sa.LargeBinary),
    _column("info", sa.Text, nullable=True),
    _column("figures", sa.Text, nullable=True),
)

transitions = sa.Table(
    "transitions",
    metadata,
    _key("attempt_id", _ID),
    _key("episode", sa.BigInteger),
    _key("step", sa.BigInteger),
    _column("observation", sa.LargeBinary),
    _column("action", sa.LargeBinary),
    _column("reward", sa.Double),
    _column("terminated", sa.Boolean),
    _column("truncated", sa.Boolean),
    _column("next_observation", sa.LargeBinary, nullable=True),
)

summaries = sa.Table(
    "summaries",
    metadata,
    _key("attempt_id", _ID),
    _key("start_step", sa.BigInteger),
    _column("steps", sa.Integer),
    _column("mean_reward", sa.Double),
    _column("action_entropy", sa.Double),
)

logs = sa.Table(
    "logs",
    metadata,
    _column("id", _ID, primary_key=True),
    _column("attempt_id", _ID, index=True),
    _column("logged_at", _TIME),
    _column("text", sa.Text),
)

STREAMED = (snapshot_chunks, episodes, transitions, summaries)
"""What is deleted when an attempt doesn't commit. Its log is kept."""
