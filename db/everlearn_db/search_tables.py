"""The tables of searches. Each change here needs a migration; db/README.md describes them."""

import sqlalchemy as sa

from everlearn_db.columns import ID, TIME, column, key, metadata, optional

searches = sa.Table(
    "searches",
    metadata,
    column("id", ID, primary_key=True),
    column("team", sa.Text),
    column("name", sa.Text),
    column("revision", sa.Integer),
    column("identity", sa.Text),
    column("objectives", sa.JSON),
    column("source", sa.Text),
    column("study_source", sa.Text),
    optional("code", sa.Text),
    column("retry_failed", sa.Boolean),
    column("status", sa.Text),
    optional("detail", sa.Text),
    column("seconds", sa.Double),
    column("opened_at", TIME),
    column("advanced_at", TIME),
    sa.UniqueConstraint("team", "name", "revision"),
    sqlite_autoincrement=True,
)

trials = sa.Table(
    "trials",
    metadata,
    key("search_id", ID, sa.ForeignKey("searches.id")),
    key("role", sa.Text),
    key("number", sa.Integer),
    column("study", sa.Text),
    column("agents", sa.JSON),
    optional("draws", sa.JSON),
    optional("seed", sa.BigInteger),
    optional("repeats", sa.Integer),
    column("status", sa.Text),
    optional("cause", sa.Text),
    optional("measures", sa.JSON),
    column("tokens", sa.BigInteger),
    column("launch", sa.Integer),
    column("faults", sa.Integer),
)
