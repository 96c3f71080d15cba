"""Makes and upgrades the tables, turns the largest into hypertables, and lets a role read results."""

import threading
from pathlib import Path

import sqlalchemy as sa

from everlearn_db.errors import StoreError

# They are cut by attempt, which is in their key and in every lookup, and which grows with time.
_ATTEMPTS_PER_CHUNK = {"transitions": 2_000, "summaries": 50_000}
_ALEMBIC = threading.Lock()  # it keeps the migration that is under way in globals


def version(connection: sa.Connection) -> str | None:
    if not sa.inspect(connection).has_table("alembic_version"):
        return None
    return connection.exec_driver_sql("SELECT version_num FROM alembic_version").scalar()


def upgrade(connection: sa.Connection) -> None:
    from alembic import command, config, util

    settings = config.Config(attributes={"connection": connection})
    settings.set_main_option("script_location", str(Path(__file__).with_name("migrations")).replace("%", "%%"))
    try:
        with _ALEMBIC:
            command.upgrade(settings, "head")
    except util.CommandError as error:
        raise StoreError("the store was written by a newer Everlearn; upgrade to open it") from error
    if connection.dialect.name == "postgresql":
        make_hypertables(connection)


def timescale_schema(connection: sa.Connection) -> str | None:
    """Where TimescaleDB's functions are, quoted for SQL, if the database has it."""
    if connection.dialect.name != "postgresql":
        return None
    query = "SELECT extnamespace::regnamespace::text FROM pg_extension WHERE extname = 'timescaledb'"
    return connection.exec_driver_sql(query).scalar()


def make_hypertables(connection: sa.Connection) -> str | None:
    """Rows that are there already are moved. Returns the reason if the tables have to stay plain."""
    if not timescale_schema(connection):
        # Creating the extension where it isn't preloaded would end the session. Any role may read this setting.
        if connection.exec_driver_sql("SELECT current_setting('timescaledb.disable_load', true)").scalar() != "off":
            return "the server doesn't preload TimescaleDB"
        try:
            with connection.begin_nested():
                connection.exec_driver_sql("CREATE EXTENSION IF NOT EXISTS timescaledb")
        except sa.exc.DBAPIError as error:
            if error.connection_invalidated:
                raise
            return str(error.orig).strip().partition("\n")[0]
    home = timescale_schema(connection)
    for table, attempts in _ATTEMPTS_PER_CHUNK.items():
        connection.exec_driver_sql(
            f"SELECT {home}.create_hypertable('{table}', 'attempt_id', chunk_time_interval => {attempts}, "
            "create_default_indexes => false, if_not_exists => true, migrate_data => true)"
        )
    return None


def grant_reading(connection: sa.Connection, role: str) -> None:
    """Let a role read the views of the schema `results`, and give it nothing else."""
    query = sa.text("SELECT quote_ident(rolname) FROM pg_roles WHERE rolname::text = :role")
    if not (quoted := connection.scalar(query, {"role": role})):
        raise StoreError(f'the database has no role "{role}"; create it first')
    for what in ("USAGE ON SCHEMA results", "SELECT ON ALL TABLES IN SCHEMA results"):
        connection.exec_driver_sql(f"GRANT {what} TO {quoted}", execution_options={"no_parameters": True})
