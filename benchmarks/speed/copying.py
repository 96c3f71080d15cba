"""Transitions per second through the store's Writer, as a share of a bare binary COPY into the same table.

It makes a database of its own on the server, and drops it. The bare COPY is one statement whose bytes are ready before
its clock starts, so it is the most that the server takes from one connection.
"""

import contextlib
import io
import os
import secrets
import statistics
import time
from collections.abc import Iterator
from typing import Any
from urllib.parse import urlsplit

import psycopg2

from everlearn_db import Outcome, Position, Store, binary_copy, tables

CASES = {"16 bytes": (16, 300_000), "7 kB": (7056, 10_000)}
ROUNDS = 5
EPISODE_STEPS = 200
_AT_ONCE = 40


@contextlib.contextmanager
def new_database(server: str) -> Iterator[str]:
    name = f"everlearn_bench_{secrets.token_hex(4)}"
    with contextlib.closing(psycopg2.connect(server)) as connection:
        connection.autocommit = True
        connection.cursor().execute(f"CREATE DATABASE {name}")
        try:
            yield urlsplit(server)._replace(path=f"/{name}").geturl()
        finally:
            connection.cursor().execute(f"DROP DATABASE {name} WITH (FORCE)")


def transitions(attempt: int, size: int, count: int) -> list[tuple[Any, ...]]:
    steps = (divmod(number, EPISODE_STEPS) for number in range(count))
    return [(attempt, *step, os.urandom(size), bytes(8), 1.0, False, False, None) for step in steps]


def bare_seconds(store: Store, rows: list[tuple[Any, ...]]) -> float:
    data = io.BytesIO(b"".join(iter(binary_copy.Source(list(tables.transitions.c), rows).read, b"")))
    with contextlib.closing(psycopg2.connect(store.url)) as connection:
        started = time.perf_counter()
        connection.cursor().copy_expert("COPY transitions FROM STDIN (FORMAT binary)", data, size=1 << 20)
        connection.commit()
        return time.perf_counter() - started


def writer_seconds(store: Store, rows: list[tuple[Any, ...]], key: str) -> float:
    with contextlib.closing(store.writer()) as writer:
        started = time.perf_counter()
        for at in range(0, len(rows), _AT_ONCE):  # as a runner hands them over
            writer.extend(tables.transitions, part := rows[at : at + _AT_ONCE], len(part) * len(part[0][3]))
        writer.commit(rows[0][0], key, None, Outcome(Position(len(rows))))
        return time.perf_counter() - started


def rates(server: str) -> Iterator[tuple[str, float, float]]:
    """For each size of observation, the median rows a second of the writer and of the bare COPY."""
    with new_database(server) as url, contextlib.closing(Store(url)) as store:
        run = store.start_run(store.add_revision("bench", "", "", [("agent", 0)]), {})
        for label, (size, count) in CASES.items():
            pairs = []
            for _ in range(ROUNDS):  # in turns, so that both meet the same noise
                keys = [secrets.token_hex(8), secrets.token_hex(8)]
                one, other = store.begin_attempts(run, keys, "all")
                bare = bare_seconds(store, transitions(one, size, count))
                pairs.append((writer_seconds(store, transitions(other, size, count), keys[1]), bare))
            writer_rate, bare_rate = (count / statistics.median(seconds) for seconds in zip(*pairs, strict=True))
            yield label, writer_rate, bare_rate
