"""The tables of studies and their results. Each change here needs a migration; db/README.md describes them."""

from typing import Any

import sqlalchemy as sa

from everlearn_db.columns import ID, TIME, column, key, metadata, optional


def _failure() -> list[sa.Column[Any]]:
    return [optional(name, sa.Text) for name in ("fault", "cause", "log")]


def _of_study() -> sa.Column[Any]:
    return key("study_id", ID, sa.ForeignKey("studies.id"))


def _written_at() -> sa.Column[Any]:
    """The database fills it in, so a streamed row leaves it out."""
    return column("written_at", TIME, server_default=sa.func.now())


studies = sa.Table(
    "studies",
    metadata,
    column("id", ID, primary_key=True),
    column("team", sa.Text),
    column("name", sa.Text),
    column("revision", sa.Integer),
    column("created_at", TIME),
    column("source", sa.Text),
    column("plan", sa.Text),
    column("pinned", sa.Boolean, server_default=sa.false()),
    column("kind", sa.Text, server_default="study"),
    optional("parent_id", ID, sa.ForeignKey("studies.id"), index=True),
    optional("folder", sa.Text),
    sa.UniqueConstraint("team", "name", "revision"),
    sqlite_autoincrement=True,
)

tasks = sa.Table(
    "tasks",
    metadata,
    _of_study(),
    key("task", sa.Text),
    optional("score_info", sa.Text),
    optional("score_min", sa.Double),
    optional("score_max", sa.Double),
)

runs = sa.Table(
    "runs",
    metadata,
    column("id", ID, primary_key=True),
    column("study_id", ID, sa.ForeignKey("studies.id"), index=True),
    optional("stage_id", ID, index=True),
    column("started_at", TIME),
    optional("ended_at", TIME),
    column("versions", sa.JSON),
    sqlite_autoincrement=True,
)

lifetimes = sa.Table(
    "lifetimes",
    metadata,
    _of_study(),
    key("agent", sa.Text),
    key("repeat", sa.Integer),
    column("status", sa.Text),
    column("retries", sa.Integer),
    *_failure(),
)

attempts = sa.Table(
    "attempts",
    metadata,
    column("id", ID, primary_key=True),
    column("run_id", ID, sa.ForeignKey("runs.id"), index=True),
    column("segment_key", sa.Text, index=True),
    column("status", sa.Text),
    column("recording", sa.Text),
    column("started_at", TIME),
    optional("ended_at", TIME),
    optional("retried_by", ID, sa.ForeignKey("runs.id")),
    *_failure(),
    column("expired", sa.Boolean, server_default=sa.false()),  # whether its transitions have been pruned
    # It plays a committed segment again for the sake of its snapshots, and nothing else of it is kept.
    column("mends", sa.Boolean, server_default=sa.false()),
    sqlite_autoincrement=True,
)

snapshots = sa.Table(
    "snapshots",
    metadata,
    key("digest", sa.Text),
    column("size", sa.BigInteger),
    column("stored_size", sa.BigInteger),
    column("attempt_id", ID, sa.ForeignKey("attempts.id")),
    column("part", sa.Text),
    # Its chunks have been pruned. Segments still name it, or what follows them would start without its state.
    column("expired", sa.Boolean, server_default=sa.false()),
    optional("shelf", sa.Text),  # where its chunks are, if not in `snapshot_chunks`
    column("checks", sa.LargeBinary),  # the CRC-32 of each chunk as it is stored
    column("damaged", sa.Boolean, server_default=sa.false()),  # as it was when last read
)

loose_chunks = sa.Table("loose_chunks", metadata, key("attempt_id", ID), key("part", sa.Text), column("shelf", sa.Text))
"""Chunks on a shelf that are no snapshot's: they are yet to be committed, or are to be removed."""

segments = sa.Table(
    "segments",
    metadata,
    key("key", sa.Text),
    optional("parent_key", sa.Text),
    column("attempt_id", ID, sa.ForeignKey("attempts.id"), unique=True),
    column("end_step", sa.BigInteger),
    column("end_episodes", sa.BigInteger),
    column("end_started", sa.BigInteger),
    optional("snapshot", sa.Text, sa.ForeignKey("snapshots.digest"), index=True),
    optional("world_snapshot", sa.Text, sa.ForeignKey("snapshots.digest"), index=True),
    column("scores", sa.JSON),
    optional("peak_memory", sa.BigInteger),
    optional("changed", sa.BigInteger),
)

placements = sa.Table(
    "placements",
    metadata,
    _of_study(),
    key("agent", sa.Text),
    key("repeat", sa.Integer),
    key("path", sa.Text),
    column("segment_key", sa.Text, index=True),
    column("branch", sa.Text),
    column("role", sa.Text),
    column("phase", sa.Integer),
    column("task", sa.Text),
    column("stretch", sa.Integer),
    column("events", sa.JSON),
    column("begun", sa.JSON),
    column("midway", sa.Boolean),
    column("start_step", sa.BigInteger),
    column("lifetime_offset", sa.BigInteger),
)

# It names a study and no revision, and needs no attempt, so that a copy of one revision brings all that was spent.
ledger = sa.Table(
    "ledger",
    metadata,
    key("team", sa.Text),
    key("name", sa.Text),
    key("entry", sa.Text),
    optional("attempt_id", ID),
    column("segment_key", sa.Text),
    column("agent", sa.Text),
    column("repeat", sa.Integer),
    column("branch", sa.Text),
    column("role", sa.Text),
    column("phase", sa.Integer),
    column("task", sa.Text),
    column("tokens", sa.BigInteger),
    column("wasted_tokens", sa.BigInteger),
    column("spent_at", TIME),
)

# It names an attempt that has committed, so every study that shares the episode finds it, and it never expires.
judgements = sa.Table(
    "judgements",
    metadata,
    key("attempt_id", ID, sa.ForeignKey("attempts.id")),
    key("episode", sa.BigInteger),
    key("model", sa.Text),
    key("rubric", sa.Integer),
    optional("scores", sa.Text),  # JSON, unless the reply was of no use
    column("tokens", sa.BigInteger),
)

# The tables below hold what was worked out from a revision's episodes. They are emptied when it plays again.

metrics = sa.Table(
    "metrics",
    metadata,
    _of_study(),
    key("agent", sa.Text),
    key("metric", sa.Text),
    column("family", sa.Text),
    column("better", sa.Text),
    column("n", sa.Integer),
    *(optional(name, sa.Double) for name in ("mean", "std", "ci_low", "ci_high")),
    optional("rank", sa.Integer),
    optional("reason", sa.Text),
    column("marks", sa.Text),
    column("provisional", sa.Boolean),
)

metric_values = sa.Table(
    "metric_values",
    metadata,
    _of_study(),
    key("agent", sa.Text),
    key("metric", sa.Text),
    key("repeat", sa.Integer),
    optional("value", sa.Double),
    optional("reason", sa.Text),
)

comparisons = sa.Table(
    "comparisons",
    metadata,
    _of_study(),
    key("metric", sa.Text),
    key("a", sa.Text),
    key("b", sa.Text),
    column("n", sa.Integer),
    *(optional(name, sa.Double) for name in ("difference", "ci_low", "ci_high", "p_holm")),
    optional("winner", sa.Text),
    optional("reason", sa.Text),
)

phases = sa.Table(
    "phases",
    metadata,
    _of_study(),
    key("agent", sa.Text),
    key("repeat", sa.Integer),
    key("phase", sa.Integer),
    column("task", sa.Text),
    column("outcome", sa.Text),
    column("steps", sa.BigInteger),
    column("stayed_locked", sa.Boolean),
    optional("prerequisites", sa.Text),
)

reports = sa.Table(
    "reports",
    metadata,
    _of_study(),
    column("digest", sa.Text),
    column("results", sa.LargeBinary),
    column("page", sa.LargeBinary),
    column("scorecard", sa.LargeBinary),
)

entries = sa.Table(
    "entries",
    metadata,
    _of_study(),
    key("agent", sa.Text),
    column("suite", sa.Text),
    column("version", sa.Text),  # of the Everlearn that worked it out
    column("showing", sa.Text),
)

ANALYSED = (metrics, metric_values, comparisons, phases, reports, entries)

# A rank depends on all of a suite's entries, so a suite's rows are only ever replaced together.
standings = sa.Table(
    "standings",
    metadata,
    _of_study(),
    key("agent", sa.Text),
    key("metric", sa.Text),
    column("suite", sa.Text),
    column("eligible", sa.Boolean),
    *(optional(name, sa.Integer) for name in ("rank", "n")),
    *(optional(name, sa.Double) for name in ("mean", "ci_low", "ci_high", "iqm")),
    *(optional(name, sa.Text) for name in ("marks", "reason", "cautions")),
)

# The tables below are written while a segment runs. Their rows count once a row of `segments` names their attempt.
# They have no foreign keys, whose checks would be paid for on every step.

snapshot_chunks = sa.Table(
    "snapshot_chunks",
    metadata,
    key("attempt_id", ID),
    key("part", sa.Text),
    key("number", sa.Integer),
    column("data", sa.LargeBinary),
)

episodes = sa.Table(
    "episodes",
    metadata,
    key("attempt_id", ID),
    key("episode", sa.BigInteger),
    column("lane", sa.Integer),
    column("seed", sa.BigInteger),
    column("start_step", sa.BigInteger),
    column("end_step", sa.BigInteger),
    column("steps", sa.BigInteger),
    column("return", sa.Double),
    column("ending", sa.Text),
    column("hash", sa.LargeBinary),
    optional("info", sa.Text),
    optional("figures", sa.Text),
    column("pattern", sa.LargeBinary),
    optional("cpu_seconds", sa.Double),
    _written_at(),
)

transitions = sa.Table(
    "transitions",
    metadata,
    key("attempt_id", ID),
    key("episode", sa.BigInteger),
    key("step", sa.BigInteger),
    column("observation", sa.LargeBinary),
    column("action", sa.LargeBinary),
    column("reward", sa.Double),
    column("terminated", sa.Boolean),
    column("truncated", sa.Boolean),
    optional("next_observation", sa.LargeBinary),
)

summaries = sa.Table(
    "summaries",
    metadata,
    key("attempt_id", ID),
    key("start_step", sa.BigInteger),
    column("steps", sa.Integer),
    column("mean_reward", sa.Double),
    optional("action_entropy", sa.Double),
    optional("actions", sa.LargeBinary),  # of a short block of learning, which the next segment may complete
    _written_at(),
)

replays = sa.Table(
    "replays",
    metadata,
    key("attempt_id", ID),
    key("episode", sa.BigInteger),
    column("kind", sa.Text),
    column("data", sa.LargeBinary),
)

transcripts = sa.Table(
    "transcripts",
    metadata,
    key("attempt_id", ID),
    key("episode", sa.BigInteger),
    column("data", sa.LargeBinary),
)

logs = sa.Table(
    "logs",
    metadata,
    column("id", ID, primary_key=True),
    column("attempt_id", ID, index=True),
    column("logged_at", TIME),
    column("text", sa.Text),
)

PLAYED = (episodes, transitions, summaries, replays, transcripts)
STREAMED = (snapshot_chunks, *PLAYED)
"""What is deleted when an attempt doesn't commit. Its log is kept."""
