"""The first tables."""

import sqlalchemy as sa
from alembic import op

revision = "0001"
down_revision = None

ID = sa.BigInteger().with_variant(sa.Integer(), "sqlite")


def upgrade() -> None:
    op.create_table(
        "episodes",
        sa.Column("attempt_id", ID, nullable=False),
        sa.Column("episode", sa.BigInteger(), nullable=False),
        sa.Column("lane", sa.Integer(), nullable=False),
        sa.Column("seed", sa.BigInteger(), nullable=False),
        sa.Column("start_step", sa.BigInteger(), nullable=False),
        sa.Column("end_step", sa.BigInteger(), nullable=False),
        sa.Column("steps", sa.BigInteger(), nullable=False),
        sa.Column("return", sa.Double(), nullable=False),
        sa.Column("ending", sa.Text(), nullable=False),
        sa.Column("hash", sa.LargeBinary(), nullable=False),
        sa.Column("info", sa.Text(), nullable=True),
        sa.Column("figures", sa.Text(), nullable=True),
        sa.PrimaryKeyConstraint("attempt_id", "episode", name="pk_episodes"),
    )
    op.create_table(
        "logs",
        sa.Column("id", ID, nullable=False),
        sa.Column("attempt_id", ID, nullable=False),
        sa.Column("logged_at", sa.DateTime(timezone=True), nullable=False),
        sa.Column("text", sa.Text(), nullable=False),
        sa.PrimaryKeyConstraint("id", name="pk_logs"),
    )
    op.create_index("ix_logs_attempt_id", "logs", ["attempt_id"], unique=False)
    op.create_table(
        "snapshot_chunks",
        sa.Column("attempt_id", ID, nullable=False),
        sa.Column("part", sa.Text(), nullable=False),
        sa.Column("number", sa.Integer(), nullable=False),
        sa.Column("data", sa.LargeBinary(), nullable=False),
        sa.PrimaryKeyConstraint("attempt_id", "part", "number", name="pk_snapshot_chunks"),
    )
    op.create_table(
        "studies",
        sa.Column("id", ID, nullable=False),
        sa.Column("name", sa.Text(), nullable=False),
        sa.Column("revision", sa.Integer(), nullable=False),
        sa.Column("created_at", sa.DateTime(timezone=True), nullable=False),
        sa.Column("source", sa.Text(), nullable=False),
        sa.Column("plan", sa.Text(), nullable=False),
        sa.PrimaryKeyConstraint("id", name="pk_studies"),
        sa.UniqueConstraint("name", "revision", name="uq_studies_name"),
        sqlite_autoincrement=True,
    )
    op.create_table(
        "summaries",
        sa.Column("attempt_id", ID, nullable=False),
        sa.Column("start_step", sa.BigInteger(), nullable=False),
        sa.Column("steps", sa.Integer(), nullable=False),
        sa.Column("mean_reward", sa.Double(), nullable=False),
        sa.Column("action_entropy", sa.Double(), nullable=False),
        sa.PrimaryKeyConstraint("attempt_id", "start_step", name="pk_summaries"),
    )
    op.create_table(
        "transitions",
        sa.Column("attempt_id", ID, nullable=False),
        sa.Column("episode", sa.BigInteger(), nullable=False),
        sa.Column("step", sa.BigInteger(), nullable=False),
        sa.Column("observation", sa.LargeBinary(), nullable=False),
        sa.Column("action", sa.LargeBinary(), nullable=False),
        sa.Column("reward", sa.Double(), nullable=False),
        sa.Column("terminated", sa.Boolean(), nullable=False),
        sa.Column("truncated", sa.Boolean(), nullable=False),
        sa.Column("next_observation", sa.LargeBinary(), nullable=True),
        sa.PrimaryKeyConstraint("attempt_id", "episode", "step", name="pk_transitions"),
    )
    op.create_table(
        "lifetimes",
        sa.Column("study_id", ID, nullable=False),
        sa.Column("agent", sa.Text(), nullable=False),
        sa.Column("repeat", sa.Integer(), nullable=False),
        sa.Column("status", sa.Text(), nullable=False),
        sa.Column("retries", sa.Integer(), nullable=False),
        sa.Column("fault", sa.Text(), nullable=True),
        sa.Column("cause", sa.Text(), nullable=True),
        sa.Column("log", sa.Text(), nullable=True),
        sa.ForeignKeyConstraint(["study_id"], ["studies.id"], name="fk_lifetimes_study_id"),
        sa.PrimaryKeyConstraint("study_id", "agent", "repeat", name="pk_lifetimes"),
    )
    op.create_table(
        "placements",
        sa.Column("study_id", ID, nullable=False),
        sa.Column("agent", sa.Text(), nullable=False),
        sa.Column("repeat", sa.Integer(), nullable=False),
        sa.Column("path", sa.Text(), nullable=False),
        sa.Column("segment_key", sa.Text(), nullable=False),
        sa.Column("branch", sa.Text(), nullable=False),
        sa.Column("role", sa.Text(), nullable=False),
        sa.Column("phase", sa.Integer(), nullable=False),
        sa.Column("task", sa.Text(), nullable=False),
        sa.Column("stretch", sa.Integer(), nullable=False),
        sa.Column("events", sa.JSON(), nullable=False),
        sa.Column("begun", sa.JSON(), nullable=False),
        sa.Column("midway", sa.Boolean(), nullable=False),
        sa.Column("start_step", sa.BigInteger(), nullable=False),
        sa.Column("lifetime_offset", sa.BigInteger(), nullable=False),
        sa.ForeignKeyConstraint(["study_id"], ["studies.id"], name="fk_placements_study_id"),
        sa.PrimaryKeyConstraint("study_id", "agent", "repeat", "path", name="pk_placements"),
    )
    op.create_index("ix_placements_segment_key", "placements", ["segment_key"], unique=False)
    op.create_table(
        "runs",
        sa.Column("id", ID, nullable=False),
        sa.Column("study_id", ID, nullable=False),
        sa.Column("started_at", sa.DateTime(timezone=True), nullable=False),
        sa.Column("versions", sa.JSON(), nullable=False),
        sa.ForeignKeyConstraint(["study_id"], ["studies.id"], name="fk_runs_study_id"),
        sa.PrimaryKeyConstraint("id", name="pk_runs"),
        sqlite_autoincrement=True,
    )
    op.create_table(
        "attempts",
        sa.Column("id", ID, nullable=False),
        sa.Column("run_id", ID, nullable=False),
        sa.Column("segment_key", sa.Text(), nullable=False),
        sa.Column("status", sa.Text(), nullable=False),
        sa.Column("recording", sa.Text(), nullable=False),
        sa.Column("started_at", sa.DateTime(timezone=True), nullable=False),
        sa.Column("ended_at", sa.DateTime(timezone=True), nullable=True),
        sa.Column("retried_by", ID, nullable=True),
        sa.Column("fault", sa.Text(), nullable=True),
        sa.Column("cause", sa.Text(), nullable=True),
        sa.Column("log", sa.Text(), nullable=True),
        sa.ForeignKeyConstraint(["retried_by"], ["runs.id"], name="fk_attempts_retried_by"),
        sa.ForeignKeyConstraint(["run_id"], ["runs.id"], name="fk_attempts_run_id"),
        sa.PrimaryKeyConstraint("id", name="pk_attempts"),
        sqlite_autoincrement=True,
    )
    op.create_index("ix_attempts_run_id", "attempts", ["run_id"], unique=False)
    op.create_index("ix_attempts_segment_key", "attempts", ["segment_key"], unique=False)
    op.create_table(
        "snapshots",
        sa.Column("digest", sa.Text(), nullable=False),
        sa.Column("size", sa.BigInteger(), nullable=False),
        sa.Column("stored_size", sa.BigInteger(), nullable=False),
        sa.Column("attempt_id", ID, nullable=False),
        sa.Column("part", sa.Text(), nullable=False),
        sa.ForeignKeyConstraint(["attempt_id"], ["attempts.id"], name="fk_snapshots_attempt_id"),
        sa.PrimaryKeyConstraint("digest", name="pk_snapshots"),
    )
    op.create_table(
        "segments",
        sa.Column("key", sa.Text(), nullable=False),
        sa.Column("parent_key", sa.Text(), nullable=True),
        sa.Column("attempt_id", ID, nullable=False),
        sa.Column("end_step", sa.BigInteger(), nullable=False),
        sa.Column("end_episodes", sa.BigInteger(), nullable=False),
        sa.Column("end_started", sa.BigInteger(), nullable=False),
        sa.Column("snapshot", sa.Text(), nullable=True),
        sa.Column("world_snapshot", sa.Text(), nullable=True),
        sa.ForeignKeyConstraint(["attempt_id"], ["attempts.id"], name="fk_segments_attempt_id"),
        sa.ForeignKeyConstraint(["snapshot"], ["snapshots.digest"], name="fk_segments_snapshot"),
        sa.ForeignKeyConstraint(["world_snapshot"], ["snapshots.digest"], name="fk_segments_world_snapshot"),
        sa.PrimaryKeyConstraint("key", name="pk_segments"),
        sa.UniqueConstraint("attempt_id", name="uq_segments_attempt_id"),
    )
    op.create_index("ix_segments_snapshot", "segments", ["snapshot"], unique=False)
    op.create_index("ix_segments_world_snapshot", "segments", ["world_snapshot"], unique=False)
