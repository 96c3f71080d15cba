"""Databases for tests, on the server that EVERLEARN_TEST_DATABASE names with a superuser."""

import contextlib
import os
import secrets
from urllib.parse import urlsplit

import pytest


def server_url():
    if not (url := os.environ.get("EVERLEARN_TEST_DATABASE")):
        pytest.skip("EVERLEARN_TEST_DATABASE names no TimescaleDB server")
    return url


def execute(url, statement):
    """Run a statement outside a transaction, and return its rows if it has any."""
    import psycopg2

    with contextlib.closing(psycopg2.connect(url)) as connection:
        connection.autocommit = True
        with connection.cursor() as cursor:
            cursor.execute(statement)
            return cursor.fetchall() if cursor.description else None


@contextlib.contextmanager
def new_database():
    server, name = server_url(), f"everlearn_test_{secrets.token_hex(6)}"
    # TimescaleDB's own images have the extension in the default template.
    execute(server, f"CREATE DATABASE {name} TEMPLATE template0")
    try:
        yield urlsplit(server)._replace(path=f"/{name}").geturl()
    finally:
        execute(server, f"DROP DATABASE {name} WITH (FORCE)")


@contextlib.contextmanager
def new_role():
    """Leave it after the databases in which it has rights."""
    name = f"everlearn_test_{secrets.token_hex(6)}"
    execute(server_url(), f"CREATE ROLE {name} LOGIN PASSWORD 'hunter2'")
    try:
        yield name
    finally:
        execute(server_url(), f"DROP ROLE {name}")


def as_role(url, role):
    parts = urlsplit(url)
    return parts._replace(netloc=f"{role}:hunter2@{parts.netloc.rpartition('@')[2]}").geturl()


def sql(store, statement):
    """Past the store's patience and its receipts."""
    with store.database.engine.begin() as connection:
        result = connection.exec_driver_sql(statement, execution_options={"no_parameters": True})
        return [tuple(row) for row in result] if result.returns_rows else None


def count(store, table):
    return sql(store, f"SELECT count(*) FROM {table}")[0][0]
