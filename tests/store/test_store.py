"""The store's promises: one commit for a segment, snapshots once by content, and a schema that migrations make."""

import contextlib
import os
import sqlite3
import threading
from pathlib import Path

import pytest
import sqlalchemy as sa
from alembic.autogenerate import compare_metadata
from alembic.migration import MigrationContext
from alembic.script import ScriptDirectory

from everlearn_db import Outcome, Position, Store, StoreError, StoreUnavailableError, database, metadata, tables


@pytest.fixture
def store(tmp_path):
    with contextlib.closing(Store(tmp_path / "a 100% odd?name")) as store:
        store.revision = store.add_revision("study", "", "{}", [("agent", 0)])
        store.run = store.start_run(store.revision, {})
        store.file = tmp_path / "a 100% odd?name/everlearn.db"
        yield store


def sql(store, query):
    with contextlib.closing(sqlite3.connect(store.file, isolation_level=None)) as connection:
        return connection.execute(query).fetchall()


def play(store, key, data, step=1):
    """An attempt that has streamed a summary and a snapshot, and the call that commits it."""
    (attempt,), writer = store.begin_attempts(store.run, [key], "all"), store.writer()
    writer.add(tables.summaries, (attempt, 0, step, 0.0, 0.0))
    outcome = Outcome(Position(step), writer.add_snapshot(attempt, "agent", [data]))
    writer.flush()
    return lambda expired=(): writer.commit(attempt, key, None, outcome, expired)


def test_the_migrations_make_the_tables_as_they_are_declared(store):
    assert ScriptDirectory(Path(database.__file__).with_name("migrations")).get_heads() == [database.HEAD]
    with sa.create_engine(sa.URL.create("sqlite", database=str(store.file))).connect() as connection:
        assert compare_metadata(MigrationContext.configure(connection), metadata) == []


def test_only_the_first_attempt_commits_and_the_others_rows_go(store):
    slow, quick = play(store, "key", b"slow", step=1), play(store, "key", b"quick", step=2)
    assert store.committed(["key"]) == {}
    assert quick() == slow() == store.committed(["key"])["key"]
    assert sql(store, "SELECT steps FROM summaries") == [(2,)]
    assert sql(store, "SELECT count(*) FROM snapshot_chunks") == [(1,)]


def test_an_attempt_of_a_run_that_was_taken_for_dead_cant_commit(store):
    commit = play(store, "key", b"late")
    store.start_run(store.revision, {})
    with pytest.raises(StoreUnavailableError, match="taken over"):
        commit()
    assert sql(store, "SELECT * FROM summaries") == sql(store, "SELECT * FROM segments") == []


def test_a_snapshot_is_compressed_kept_once_and_dropped_with_its_last_user(store):
    data = os.urandom(1000) * 10_000
    digest = play(store, "one", data)().snapshot
    assert play(store, "two", data)().snapshot == digest
    assert sql(store, "SELECT sum(length(data)) FROM snapshot_chunks") == [(store.stored_size(digest),)]
    assert store.stored_size(digest) < len(data) / 100

    play(store, "three", b"")(expired=["one"])
    assert b"".join(store.read_snapshot(digest)) == data
    play(store, "four", b"")(expired=["two"])
    assert sql(store, "SELECT count(*) FROM snapshot_chunks") == [(1,)]
    with pytest.raises(StoreError, match="not in the store"):
        list(store.read_snapshot(digest))


def test_a_lifetime_is_running_only_while_its_study_is_held(store):
    with store.hold("study"):
        assert store.lifetimes(store.revision)[0]["status"] == "running"
    assert store.lifetimes(store.revision)[0]["status"] == "interrupted"


def test_a_locked_database_is_waited_for_up_to_a_deadline(store):
    with contextlib.closing(sqlite3.connect(store.file, isolation_level=None, check_same_thread=False)) as other:
        other.execute("BEGIN IMMEDIATE")
        store.wait_up_to(0, print)
        with pytest.raises(StoreUnavailableError, match="stayed locked"):
            store.add_log(1, "lost")
        store.wait_up_to(60, lambda _: other.execute("COMMIT"))
        store.add_log(1, "kept")
    assert sql(store, "SELECT text FROM logs") == [("kept",)]


def test_several_can_make_the_same_store_at_once(tmp_path):
    made = []
    threads = [threading.Thread(target=lambda: made.append(Store(tmp_path / "new").revisions())) for _ in range(4)]
    for thread in threads:
        thread.start()
    for thread in threads:
        thread.join()
    assert made == [[]] * 4


def test_a_store_of_a_later_version_or_a_file_that_is_none_is_left_alone(store, tmp_path):
    sql(store, "UPDATE alembic_version SET version_num = '9999'")
    with pytest.raises(StoreError, match="newer Everlearn"):
        Store(store.url)
    (tmp_path / "everlearn.db").write_text("my thesis " * 100)
    with pytest.raises(StoreError, match="not a database"):
        Store(tmp_path)
    assert (tmp_path / "everlearn.db").read_text() == "my thesis " * 100
