"""The tables of a shared installation. Each change here needs a migration; db/README.md describes them."""

import sqlalchemy as sa

from everlearn_db.columns import ID, TIME, column, key, metadata, optional

identity = sa.Table("identity", metadata, key("id", sa.Text), optional("shelf", sa.Text))
"""One row. Jobs are labelled with its id, so that no scheduler takes those of another store for its own.

`shelf` is where new snapshots go, if not into the database.
"""

receipts = sa.Table(
    "receipts",
    metadata,
    key("writer", sa.Text),
    column("number", sa.BigInteger),
    column("written_at", TIME),
)
"""Each writer's last transaction, by which it can tell whether a commit arrived although the answer was lost."""

tokens = sa.Table(
    "tokens",
    metadata,
    column("id", ID, primary_key=True),
    column("team", sa.Text, index=True),
    column("label", sa.Text),
    column("hash", sa.Text, unique=True),
    column("created_at", TIME),
    optional("revoked_at", TIME),
    sqlite_autoincrement=True,
)

bundle_chunks = sa.Table(
    "bundle_chunks",
    metadata,
    key("team", sa.Text),
    key("digest", sa.Text),
    key("number", sa.Integer),
    column("data", sa.LargeBinary),
    column("written_at", TIME, server_default=sa.func.now()),
)

submissions = sa.Table(
    "submissions",
    metadata,
    key("team", sa.Text),
    key("name", sa.Text),
    key("version", sa.Integer),
    column("kind", sa.Text, server_default="agent"),
    column("created_at", TIME),
    optional("image", sa.Text),
    optional("image_digest", sa.Text),
    optional("bundle", sa.Text),
    optional("entry", sa.Text),
    optional("base", sa.Text),
)

evaluations = sa.Table(
    "evaluations",
    metadata,
    column("id", ID, primary_key=True),
    column("team", sa.Text),
    column("name", sa.Text),
    optional("request_id", sa.Text),
    column("source", sa.Text),
    column("agents", sa.JSON),
    column("worlds", sa.JSON, server_default="{}"),
    column("data", sa.JSON, server_default="{}"),
    column("site", sa.Text),
    column("driver", sa.Text),
    column("trusted", sa.Boolean),
    column("retry_failed", sa.Boolean),
    optional("lanes", sa.Integer),
    optional("dag_run", sa.Text),
    column("study_kind", sa.Text, server_default="study"),
    optional("study_id", ID, sa.ForeignKey("studies.id"), index=True),
    column("status", sa.Text, index=True),
    optional("detail", sa.Text),
    column("created_at", TIME),
    optional("ended_at", TIME),
    sa.UniqueConstraint("team", "request_id"),
    sqlite_autoincrement=True,
)

stages = sa.Table(
    "stages",
    metadata,
    column("id", ID, primary_key=True),
    column("evaluation_id", ID, sa.ForeignKey("evaluations.id")),
    column("name", sa.Text),
    column("kind", sa.Text),
    optional("agent", sa.Text),
    column("repeats", sa.JSON),
    column("status", sa.Text, index=True),
    optional("detail", sa.Text),
    column("changed_at", TIME),
    optional("stuck_since", TIME),
    optional("launch", sa.Text),
    column("losses", sa.Integer),
    column("steps_done", sa.BigInteger),
    column("steps_total", sa.BigInteger),
    optional("result", sa.JSON),
    sa.UniqueConstraint("evaluation_id", "name"),
    sqlite_autoincrement=True,
)

guest_jobs = sa.Table(
    "guest_jobs",
    metadata,
    key("launch", sa.Text),
    key("number", sa.Integer),
    optional("world", sa.Text),
    column("secret", sa.Text),
    column("created", sa.Boolean),
    column("released", sa.Boolean),
    optional("address", sa.Text),
    optional("loader", sa.Text),
    optional("image_digest", sa.Text),
    optional("ending", sa.Text),
    optional("cause", sa.Text),
    column("log", sa.Text),
    column("tail", sa.Text),
    optional("log_mark", sa.Text),
    column("asked", sa.Integer),
    column("answered", sa.Integer),
)
"""Where a runner, which can't reach Kubernetes, asks for an agent's or a world's Job and hears what became of it."""
