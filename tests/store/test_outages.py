"""A database that goes away is waited for, and nothing is lost or doubled."""

import contextlib
import random
import threading
from concurrent.futures import ThreadPoolExecutor
from urllib.parse import urlsplit

import pytest
import sqlalchemy as sa

from everlearn_db import Store, StoreUnavailableError, tables, writer
from tests.harness import Run, agent, task, wait_for
from tests.store.databases import count, execute, server_url, sql
from tests.store.playing import play, transition, with_run

OTHERS = "FROM pg_stat_activity WHERE datname = current_database() AND application_name = 'everlearn'"


@pytest.fixture
def store(proxy):
    said = []
    with contextlib.closing(with_run(Store(proxy.url, on_wait=said.append))) as store:
        store.said = said
        yield store


@pytest.mark.parametrize("when", ["before", "after"])
def test_a_commit_whose_answer_is_lost_happens_once(store, proxy, when):
    proxy.cut_next(b"COMMIT", when)
    attempts = store.begin_attempts(store.run, ["one", "two"], "all")
    assert sql(store, "SELECT id FROM attempts ORDER BY id") == [(attempt,) for attempt in attempts]

    commit = play(store, "key", b"state")
    commit.writer.add(tables.transitions, transition(commit.attempt, 1))
    proxy.cut_next(b"COMMIT", when)
    assert commit() == store.committed(["key"])["key"]
    assert (proxy.cuts, count(store, "transitions"), count(store, "snapshot_chunks")) == (2, 2, 1)


def test_a_commit_that_arrives_while_it_is_being_tried_again_happens_once(store, proxy, timescale):
    proxy.cut_next(b"COMMIT", "late")
    with ThreadPoolExecutor() as threads:
        logging = threads.submit(store.add_log, 1, "once")
        wait_for(lambda: execute(timescale, f"SELECT pid {OTHERS} AND wait_event_type = 'Lock'"))
        proxy.deliver.set()
        logging.result()
    assert sql(store, "SELECT text FROM logs") == [("once",)]


def test_a_write_made_while_saying_that_another_waits_does_not_pass_for_that_one(store, proxy):
    def on_wait(text):
        proxy.up()
        if "waiting" in text:
            store.add_log(1, "inner")

    store.wait_up_to(60, on_wait)
    proxy.down()
    store.add_log(1, "outer")
    assert sql(store, "SELECT text FROM logs ORDER BY id") == [("inner",), ("outer",)]


def test_cuts_at_random_moments_and_ended_sessions_lose_and_double_nothing(store, proxy, timescale):
    chance = random.Random(3)

    def decide(data):
        if chance.random() < 0.01:
            execute(timescale, f"SELECT pg_terminate_backend(pid) {OTHERS} AND state != 'idle'")
        return chance.choice(["before", "after"]) if chance.random() < (0.3 if b"COMMIT" in data else 0.02) else None

    def work(thread):
        for number in range(4):
            commit = play(store, f"{thread} {number}", b"%d" % number)
            store.add_log(commit.attempt, "once")
            for step in range(1, 500):
                commit.writer.add(tables.transitions, transition(commit.attempt, step))
            assert b"".join(store.read_snapshot(commit().snapshot)) == b"%d" % number
            assert [row.step for row in store.rows(tables.transitions, [commit.attempt])] == list(range(500))

    proxy.decide = decide
    with ThreadPoolExecutor() as threads:
        list(threads.map(work, range(2)))
    proxy.decide = lambda data: None
    assert proxy.cuts > 10
    counts = [
        execute(timescale, f"SELECT count(*) FROM {name}")[0][0] for name in ("attempts", "logs", "snapshot_chunks")
    ]
    assert counts == [8, 8, 4]


def test_a_segment_whose_rows_the_server_has_lost_does_not_commit(store):
    commit = play(store, "key", b"")
    commit.writer.add(tables.transitions, transition(commit.attempt, 1))
    sql(store, "DELETE FROM transitions")
    with pytest.raises(StoreUnavailableError, match="has lost transitions"):
        commit()
    assert store.committed(["key"]) == {}


def test_reads_wait_too_and_go_on_where_they_were(store, proxy):
    commit = play(store, "key", b"")
    for step in range(1, 1000):
        commit.writer.add(tables.transitions, transition(commit.attempt, step))
    commit()
    store.wait_up_to(60, lambda text: (store.said.append((text, store.database.waiting)), proxy.up()))
    rows = store.rows(tables.transitions, [commit.attempt])
    steps = [next(rows).step for _ in range(300)]
    proxy.down()
    assert not store.database.ping()
    assert steps + [row.step for row in rows] == list(range(1000))
    (waiting, was_waiting), back = store.said
    assert waiting.startswith(f"waiting for the store at {store.where}, which can't be reached")
    assert (was_waiting, back) == (True, (f"the store at {store.where} is back", False))
    assert store.database.ping()


def test_a_server_that_is_down_at_opening_is_waited_for_only_if_that_is_asked(proxy):
    proxy.down()
    with pytest.raises(StoreUnavailableError, match="can't be reached"):
        Store(proxy.url)
    Store(proxy.url, wait_seconds=60, on_wait=lambda _: proxy.up()).close()


def test_a_full_buffer_stops_the_runner_and_keeps_its_rows_past_the_deadline(store, proxy):
    commit, megabyte, added = play(store, "key", b""), bytes(1 << 20), 0
    store.wait_up_to(0.3, store.said.append)
    proxy.down()
    with pytest.raises(StoreUnavailableError, match="can't be reached"):  # noqa: PT012
        for added in range(1, 100):
            commit.writer.add(tables.transitions, transition(commit.attempt, added, megabyte), len(megabyte))
    assert added == writer._BUFFER_BYTES >> 20
    assert commit.writer.lag_seconds > 0.3
    store.wait_up_to(60, store.said.append)
    proxy.up()
    with contextlib.suppress(StoreUnavailableError):  # the thread may be giving up at this very moment
        commit.writer.flush()
    commit()
    assert count(store, "transitions") == 1 + added


@pytest.mark.parametrize(
    ("obstacle", "removal", "words"),
    [
        ("SET default_transaction_read_only = on", "RESET default_transaction_read_only", "read-only"),
        ("CONNECTION LIMIT 0", "CONNECTION LIMIT -1", "too many connections"),
    ],
)
def test_a_database_that_is_read_only_or_full_is_waited_for(postgres, obstacle, removal, words):
    alter, said = f"ALTER DATABASE {urlsplit(postgres).path[1:]} ", []
    with contextlib.closing(Store(postgres)) as store:
        store.wait_up_to(60, lambda text: (said.append(text), execute(server_url(), alter + removal)))
        execute(server_url(), alter + obstacle)
        store.database.engine.dispose()
        store.add_log(1, "kept")
        assert (words in said[0], count(store, "logs")) == (True, 1)


def test_a_deadlock_is_tried_again(store):
    both, tries = threading.Barrier(2), []

    def cross(first, second):
        def work(connection):
            connection.execute(sa.text("SET LOCAL deadlock_timeout = 50"))
            store.database.serialise(connection, first)
            tries.append(first)
            if tries.count(first) == 1:
                both.wait()
            store.database.serialise(connection, second)
            connection.execute(sa.text("INSERT INTO logs VALUES (DEFAULT, 1, now(), :first)"), {"first": first})

        store.database.write(work)

    with ThreadPoolExecutor() as threads:
        list(threads.map(cross, "ab", "ba"))
    assert len(tries) > 2
    assert sql(store, "SELECT text FROM logs ORDER BY text") == [("a",), ("b",)]


def test_locks_are_taken_again_after_an_outage(store, proxy, timescale):
    with contextlib.closing(Store(timescale)) as direct, store.hold("study"), store.lead("site") as leads:
        assert leads()
        proxy.down()
        assert not leads()
        wait_for(lambda: not direct.is_held("study"))
        proxy.up()
        wait_for(lambda: direct.is_held("study") and leads())


def test_a_run_waits_out_an_outage_says_so_and_gives_the_digest_of_sqlite(lab, proxy, timescale):
    tasks, phases = {"a": task("Carrying", length=3)}, [{"task": "a", "steps": 120}]
    lab.write(agents={"it": agent("Sharing")}, repeats=2, tasks=tasks, phases=phases, checkpoint_every=30)
    calm, copies = lab.run(), []

    def decide(data):
        if b"COPY transitions" in data:
            copies.append(data)
        if len(copies) == 3:
            proxy.cut_next(b"COMMIT", "after")
            proxy.down()

    proxy.decide = decide
    process = lab.launch("run", "study.yaml", "--store", proxy.url, "--workers", "1")
    assert any("waiting for the store" in line for line in process.stderr)
    proxy.up()
    assert "is back" in process.stderr.read()
    assert process.wait() == 0
    assert (Run(timescale).digest, proxy.cuts) == (calm.digest, 1)
    for table in ("attempts", "segments", "episodes", "transitions", "summaries"):
        assert execute(timescale, f"SELECT count(*) FROM {table}") == [(lab.count(table),)]
