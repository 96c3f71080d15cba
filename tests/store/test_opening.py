"""Opening and migrating a store, and what is said when that can't be done."""

import contextlib
import socket
import sqlite3
import threading
from urllib.parse import urlsplit

import psycopg2
import pytest

from everlearn_db import Store, StoreError, StoreUnavailableError, database, tables
from tests.store.commands import everlearn
from tests.store.databases import as_role, execute, new_database, new_role, sql
from tests.store.playing import play, with_run

HYPERTABLES = "SELECT hypertable_name::text FROM timescaledb_information.hypertables ORDER BY 1"


@pytest.mark.parametrize("place", ["sqlite", "database_url"])
def test_several_can_make_the_same_store_at_once(request, place):
    location, made = request.getfixturevalue(place), []

    def make():
        with contextlib.closing(Store(location)) as store:
            made.append(store.evaluations.store_id())

    with pytest.raises(StoreError, match="there is no store"):
        Store(location, create=False)
    threads = [threading.Thread(target=make) for _ in range(4)]
    for thread in threads:
        thread.start()
    for thread in threads:
        thread.join()
    assert made == made[:1] * 4


def test_transitions_and_summaries_are_hypertables_where_they_can_be(timescale, postgres):
    assert execute(timescale, HYPERTABLES) == [("summaries",), ("transitions",)]
    assert execute(postgres, "SELECT * FROM pg_extension WHERE extname = 'timescaledb'") == []


def test_migrate_converts_the_tables_once_it_can_and_lets_a_role_read_only_results(capsys):
    with new_role() as role, new_database() as url:
        execute(url, "CREATE SCHEMA _timescaledb_catalog")  # which keeps the extension out
        assert "are plain tables" in everlearn(capsys, "db", "migrate", "--store", url).out
        with contextlib.closing(with_run(Store(url))) as store:
            (commit := play(store, "key", b""))()
            execute(url, "DROP SCHEMA _timescaledb_catalog")
            said = everlearn(capsys, "db", "migrate", "--store", url, "--reader", role).out
            assert "up to date" in said
            assert "are hypertables" in said
            assert execute(url, HYPERTABLES) == [("summaries",), ("transitions",)]
            assert len(list(store.rows(tables.transitions, [commit.attempt]))) == 1
        views = execute(url, "SELECT viewname FROM pg_views WHERE schemaname = 'results'")
        assert execute(as_role(url, role), f"SELECT count(*) >= 0 FROM results.{views[0][0]}") == [(True,)]
        with pytest.raises(psycopg2.errors.InsufficientPrivilege):
            execute(as_role(url, role), "SELECT * FROM tokens")
        assert "no role" in everlearn(capsys, "db", "migrate", "--store", url, "--reader", "x; --", status=2).err


@pytest.mark.parametrize(("version", "words"), [("9999", "newer Everlearn"), ("29ce7909c52b", "another program's")])
def test_a_store_of_another_version_is_left_alone(store, version, words):
    sql(store, f"UPDATE alembic_version SET version_num = '{version}'")
    try:
        with pytest.raises(StoreError, match=words):
            Store(store.url)
    finally:
        sql(store, f"UPDATE alembic_version SET version_num = '{database.HEAD}'")


def test_an_older_shared_store_is_upgraded_only_when_that_is_asked_for(database_url, monkeypatch, capsys):
    from alembic import command

    upgrade = command.upgrade
    with monkeypatch.context() as older:
        older.setattr(command, "upgrade", lambda settings, _: upgrade(settings, "0001"))
        Store(database_url).close()
    with pytest.raises(StoreError, match=r"older Everlearn.*db migrate"):
        Store(database_url)
    assert f"from version 0001 to {database.HEAD}" in everlearn(capsys, "db", "migrate", "--store", database_url).out
    with contextlib.closing(Store(database_url.replace("postgresql:", "postgres:"), create=False)) as store:
        assert store.revisions() == []


def test_a_file_that_is_no_database_is_left_alone(tmp_path):
    (tmp_path / "everlearn.db").write_text("my thesis " * 100)
    with pytest.raises(StoreError, match="not a database"):
        Store(tmp_path)
    assert (tmp_path / "everlearn.db").read_text() == "my thesis " * 100


def test_a_locked_file_is_waited_for_up_to_a_deadline(tmp_path, monkeypatch):
    monkeypatch.setattr("everlearn_db.sqlite._BUSY_SECONDS", 0.05)
    monkeypatch.setattr("everlearn_db.sqlite.Sqlite.quiet_seconds", 0.1)
    with (
        contextlib.closing(Store(tmp_path)) as store,
        contextlib.closing(sqlite3.connect(tmp_path / "everlearn.db", isolation_level=None)) as other,
    ):
        other.execute("BEGIN IMMEDIATE")
        store.wait_up_to(0, print)
        with pytest.raises(StoreUnavailableError, match="stayed locked"):
            store.add_log(1, "lost")
        store.wait_up_to(60, lambda _: other.rollback())
        store.add_log(1, "kept")
        assert sql(store, "SELECT text FROM logs") == [("kept",)]


def test_an_unknown_database_or_role_fails_at_once_with_the_cause(postgres):
    for url in (urlsplit(postgres)._replace(path="/absent").geturl(), as_role(postgres, "absent")):
        with pytest.raises(StoreError, match='"absent"') as raised:
            Store(url, wait_seconds=600, on_wait=pytest.fail)
        assert not isinstance(raised.value, StoreUnavailableError)
        assert "hunter2" not in str(raised.value)


@pytest.mark.parametrize("password", ["hunter2", "x@hunter2", "x/hunter2", "hunter2/x", "hunter2%", "x hunter2"])
def test_no_message_shows_the_password(password):
    with socket.socket() as deaf:
        deaf.bind(("127.0.0.1", 0))
        with pytest.raises(StoreError, match=r"can't be reached|can't be read") as raised:
            Store(f"postgresql://me:{password}@127.0.0.1:{deaf.getsockname()[1]}/results")
    assert "hunter2" not in str(raised.value)


def test_an_empty_list_names_the_store_without_its_password(postgres, capsys):
    said = everlearn(capsys, "list", "--store", postgres, "--team", "blue").err
    assert "no studies of the team blue in postgresql://" in said
    assert "hunter2" not in said
