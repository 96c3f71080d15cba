"""Streams the rows of running attempts into the store, commits their segments, and ends attempts and runs.

On PostgreSQL writers work side by side, and lock in this order: evaluation, stage, run, attempt, segment, snapshot.
"""

import contextlib
import json
import threading
import time
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from datetime import UTC, datetime
from functools import cached_property
from operator import itemgetter
from typing import Any

import sqlalchemy as sa
import zstandard

from everlearn_db import snapshots, tables
from everlearn_db.backend import T, Work
from everlearn_db.database import Database
from everlearn_db.errors import StoreError, StoreUnavailableError, TakenOverError
from everlearn_db.rows import Outcome, Position
from everlearn_db.shelving import Home, Shelving
from everlearn_db.tables import attempts, runs, segments

_BUFFER_BYTES = 16 << 20
_BATCH_BYTES = _BUFFER_BYTES // 2  # one half is written while the other fills
_WORTH_BYTES = 600_000
_DUE_SECONDS = 0.7
_ROW_BYTES = 200  # of Python's own, beside the data
_KEYS_PER_QUERY = 500


class Writer:
    """One buffer for all the attempts of a thread, bounded in size and in age. Close it after use.

    A thread of its own writes rows as they age, so that they are seen even while the caller waits for an agent. A row
    leaves the buffer only once it is written, so no error can make a segment commit without it.
    """

    def __init__(self, database: Database, shelving: Shelving) -> None:
        self._database, self._shelving = database, shelving
        # The caller appends at the end, with no lock. Whoever has `_writing` removes from the front.
        self._rows: dict[sa.Table, list[tuple[Any, ...]]] = {table: [] for table in tables.STREAMED}
        self._writing = threading.Lock()
        self._added = 0
        self._written = 0
        self._check_at = 0
        """The count of bytes added past which `extend` has more to do than append."""
        self._since: float | None = None
        """When the oldest row came that no write has taken yet."""
        self._taken_since: float | None = None
        self._failure: StoreError | None = None
        self._wake, self._hastened, self._closed = threading.Event(), False, False
        self._thread: threading.Thread | None = None
        self._staged: dict[int, list[snapshots.Staged]] = {}
        self._counts: defaultdict[int, Counter[sa.Table]] = defaultdict(Counter)
        """The rows that each attempt has had written."""
        self._compressor = zstandard.ZstdCompressor(level=1, write_checksum=True)

    @cached_property
    def _shelf(self) -> str | None:
        if shelf := self._shelving.chosen():
            self._shelving.check(shelf)
        return shelf

    @property
    def lag_seconds(self) -> float:
        """The age of the oldest row that is not written yet."""
        since = self._since
        oldest = self._taken_since or since
        return time.monotonic() - oldest if oldest else 0.0

    def add(self, table: sa.Table, row: tuple[Any, ...], size: int = 0) -> None:
        """Buffer a row with the table's columns in order. `size` is that of its bytes. Blocks if the buffer is full."""
        self.extend(table, (row,), size)

    def extend(self, table: sa.Table, rows: Sequence[tuple[Any, ...]], size: int) -> None:
        """As `add` for each. `size` is that of all their bytes."""
        self._rows[table] += rows
        self._added += size + _ROW_BYTES * len(rows)
        if self._since is None or self._added > self._check_at:
            self._attend()

    def hasten(self) -> None:
        """Have the thread write now, if there are rows enough to be worth a transaction."""
        if self._added - self._written > _WORTH_BYTES:
            self._hastened = True
            self._wake.set()

    def flush(self) -> None:
        with self._turn():
            self._flush()

    def close(self) -> None:
        """Stop the thread. What is still buffered belongs to attempts that haven't committed, and is not written."""
        self._closed = True
        self._wake.set()

    def add_snapshot(self, attempt: int, part: str, chunks: Iterable[bytes]) -> str:
        """Compress and stream a snapshot, and return its digest. It can be read once the attempt commits."""
        home = Home(attempt, part, self._shelf)

        def buffer(number: int, data: bytes) -> None:
            self.add(tables.snapshot_chunks, (attempt, part, number, data), len(data))

        if home.shelf:
            with snapshots.putting(self._database, self._shelving, home) as put:
                staged = snapshots.stage(home, chunks, self._compressor, put)
        else:
            staged = snapshots.stage(home, chunks, self._compressor, buffer)
        self._staged.setdefault(attempt, []).append(staged)
        return staged.digest

    def add_replay(self, attempt: int, episode: int, kind: str, text: bytes) -> None:
        data = self._compressor.compress(text)
        self.add(tables.replays, (attempt, episode, kind, data), len(data))

    def add_transcript(self, attempt: int, episode: int, entries: Sequence[tuple[int, str, str, str]]) -> None:
        """Each entry is a step, a kind, a name and a text."""
        data = self._compressor.compress(json.dumps(entries, separators=(",", ":")).encode())
        self.add(tables.transcripts, (attempt, episode, data), len(data))

    def discard(self, attempt: int) -> None:
        """Forget what is still buffered of an attempt that won't commit."""
        self._staged.pop(attempt, None)
        with self._writing:
            self._counts.pop(attempt, None)
            for rows in self._rows.values():
                rows[:] = [row for row in rows if row[0] != attempt]

    def commit(
        self,
        attempt: int,
        key: str,
        parent: str | None,
        outcome: Outcome,
        expired: Sequence[str] = (),
        peak_memory: int | None = None,
    ) -> Outcome:
        """Commit a segment with its snapshots, and drop those of the `expired` segments.

        Returns the outcome that counts, which is another attempt's if that was first. One that mends gets its own.
        """

        def work(connection: sa.Connection) -> Outcome:
            # The attempt knows its team, so that a runner needn't.
            own = sa.select(attempts.c.segment_key, attempts.c.mends).filter_by(id=attempt)
            if (found := connection.execute(own.with_for_update(key_share=True)).first()) is None:
                raise TakenOverError
            stored, mends = found
            scope = stored.removesuffix(key)
            self._database.serialise(connection, f"segment {stored}")
            first = connection.execute(sa.select(segments).filter_by(key=stored)).first()
            if mends:
                return self._mend(connection, attempt, first, outcome)
            if first:
                end_attempts(connection, [attempt], "superseded")
                return outcome_of(first)
            if not set_status(connection, [attempt], "committed"):
                raise TakenOverError
            if self._database.backend.shared:
                self._check_whole(connection, attempt)
            row = {
                "key": stored,
                "parent_key": parent and scope + parent,
                "attempt_id": attempt,
                "peak_memory": peak_memory,
            }
            self._record(connection, row, outcome, [scope + old for old in expired])
            return outcome

        shelved = [staged.home for staged in self._staged.get(attempt, ()) if staged.home.shelf]
        try:
            with self._turn():
                counted = self._write(work, attempt)
                self._counts.pop(attempt, None)
        except TakenOverError:
            for home in shelved:  # they may have been swept while this went on putting them
                self._shelving.announce(home)
            self._shelving.sweep()
            raise
        self._staged.pop(attempt, None)
        if shelved:
            self._shelving.sweep()
        return counted

    def _mend(self, connection: sa.Connection, attempt: int, first: sa.Row[Any] | None, outcome: Outcome) -> Outcome:
        """Keep the snapshots that have come out as the segment's commit names them, and nothing else.

        A checkpoint that was dropped has no name to go by. Nothing but its successor was played from it, so it takes
        any state that its very episodes have led to.
        """
        if first is None or not set_status(connection, [attempt], "replayed"):
            raise TakenOverError
        is_dropped = first.snapshot is None and outcome_of(first).at == outcome.at
        revives = is_dropped and _hashes(connection, attempt) == _hashes(connection, first.attempt_id)
        named = outcome if revives else first
        names = {"snapshot": named.snapshot, "world_snapshot": named.world_snapshot}
        snapshots.lock(self._database, connection, names.values())
        for staged in self._staged.get(attempt, ()):
            if staged.digest in names.values():
                snapshots.keep_once(connection, staged)
            else:
                snapshots.release(connection, staged.home)
        if revives:
            connection.execute(segments.update().filter_by(key=first.key).values(names))
        for table in tables.PLAYED:
            connection.execute(table.delete().filter_by(attempt_id=attempt))
        return outcome

    def _check_whole(self, connection: sa.Connection, attempt: int) -> None:
        """A server can lose what it has confirmed: in a failover to a standby that lags, or with fsync put off."""
        if not (written := self._counts.get(attempt)):
            return
        counts = (sa.select(sa.func.count()).where(table.c.attempt_id == attempt) for table in written)
        found = connection.execute(sa.select(*(count.scalar_subquery() for count in counts))).one()
        for table, count in zip(written, found, strict=True):
            if count != written[table] + sum(row[0] == attempt for row in self._rows[table]):
                raise StoreUnavailableError(f"the database has lost {table.name} that it had confirmed")

    def _record(self, connection: sa.Connection, row: dict[str, Any], outcome: Outcome, expired: list[str]) -> None:
        names = {"snapshot": outcome.snapshot, "world_snapshot": outcome.world_snapshot}
        dropped = held_by(connection, expired)
        snapshots.lock(self._database, connection, [*names.values(), *dropped])
        for staged in self._staged.get(row["attempt_id"], ()):
            snapshots.keep_once(connection, staged)
        end = dict(zip(("end_step", "end_episodes", "end_started"), outcome.at, strict=True))
        found = {"scores": list(outcome.scores), "changed": outcome.changed}
        connection.execute(segments.insert(), row | end | names | found)
        drop_checkpoints(connection, expired, dropped)

    def _attend(self) -> None:
        if self._since is None:
            self._since = time.monotonic()
        if self._thread is None:
            self._thread = threading.Thread(target=self._follow, name="everlearn-writer", daemon=True)
            self._thread.start()
        if self._added - self._written > _BUFFER_BYTES:
            with self._turn():
                if self._added - self._written > _BUFFER_BYTES:
                    self._flush()
        if self._added - self._written > _BATCH_BYTES:
            self._wake.set()
        self._check_at = self._added + _BUFFER_BYTES // 64

    def _follow(self) -> None:
        while True:
            self._wake.wait(_DUE_SECONDS if self._failure else _DUE_SECONDS - self.lag_seconds)
            self._wake.clear()
            if self._closed:
                return
            with self._writing:
                hastened, self._hastened = self._hastened, False
                if hastened or self.lag_seconds >= _DUE_SECONDS or self._added - self._written > _BATCH_BYTES:
                    try:
                        self._flush()
                    except StoreError as error:
                        self._failure = error
            if self._failure:
                time.sleep(0.05)  # lets a caller that is waiting have its turn

    @contextlib.contextmanager
    def _turn(self) -> Iterator[None]:
        """If the thread gives up on the database while the caller waits for it, the caller doesn't wait anew."""
        before = self._failure
        with self._writing:
            if self._failure is not None and self._failure is not before:
                raise self._failure
            yield

    def _flush(self) -> None:
        self._write(lambda _: None)

    def _write(self, then: Work[T], *others: int) -> T:
        """Write the rows that are buffered by now, and do `then`, which may touch `others`, in one transaction."""
        self._taken_since = self._taken_since or self._since
        self._since, added = None, self._added
        taken = {table: rows[:] for table, rows in self._rows.items() if rows}
        counts = {table: Counter(map(itemgetter(0), rows)) for table, rows in taken.items()}
        owners = set(others).union(*counts.values())

        def work(connection: sa.Connection) -> T:
            # An attempt can't be ended while this holds it, so none gets rows after its rows were deleted.
            alive = set(_lock_running(connection, owners, read=True))
            for table, rows in taken.items():
                if kept := rows if alive == owners else [row for row in rows if row[0] in alive]:
                    self._database.backend.append(connection, table, kept)
            return then(connection)

        result = self._database.write(work)
        for table, rows in taken.items():
            del self._rows[table][: len(rows)]
            for owner, count in counts[table].items():
                self._counts[owner][table] += count
        self._written, self._taken_since, self._failure = added, None, None
        return result


def outcome_of(row: sa.Row[Any]) -> Outcome:
    at = Position(row.end_step, row.end_episodes, row.end_started)
    return Outcome(at, row.snapshot, row.world_snapshot, tuple(row.scores), row.changed, row.attempt_id)


def held_by(connection: sa.Connection, keys: Sequence[str]) -> list[str]:
    """The snapshots of some segments."""
    query = sa.select(segments.c.snapshot, segments.c.world_snapshot).where(segments.c.key.in_(keys))
    return [digest for pair in connection.execute(query) for digest in pair if digest] if keys else []


def drop_checkpoints(connection: sa.Connection, keys: Sequence[str], held: Sequence[str]) -> None:
    """The caller has locked the snapshots that they hold."""
    if keys:
        connection.execute(segments.update().where(segments.c.key.in_(keys)).values(snapshot=None, world_snapshot=None))
    for digest in held:
        snapshots.drop_if_unused(connection, digest)


def set_status(connection: sa.Connection, ids: Sequence[int], status: str, **columns: Any) -> list[int]:
    """End those of the attempts that are still running, and return them."""
    running = attempts.update().where(attempts.c.id.in_(ids), attempts.c.status == "running")
    ended = running.values(status=status, ended_at=datetime.now(UTC), **columns).returning(attempts.c.id)
    return list(connection.scalars(ended))


def end_attempts(connection: sa.Connection, ids: Sequence[int], status: str, **columns: Any) -> None:
    """End attempts without a commit, and delete their rows. One that has committed is left alone."""
    for batch in batches(_lock_running(connection, ids, read=False)):
        set_status(connection, batch, status, **columns)
        for table in tables.STREAMED:
            connection.execute(table.delete().where(table.c.attempt_id.in_(batch)))


def end_runs(connection: sa.Connection, which: sa.ColumnElement[bool]) -> bool:
    """End runs, so that they can write nothing more, and sweep up after them. Returns whether any had a commit."""
    ending = runs.update().where(which, runs.c.ended_at.is_(None)).values(ended_at=datetime.now(UTC))
    if not (ended := list(connection.scalars(ending.returning(runs.c.id)))):
        return False
    theirs = sa.select(attempts.c.id).where(attempts.c.run_id.in_(ended))
    end_attempts(connection, list(connection.scalars(theirs.filter_by(status="running"))), "interrupted")
    return connection.scalar(theirs.filter_by(status="committed").limit(1)) is not None


def check_run(connection: sa.Connection, run: int) -> None:
    """Raise if a run has been ended, and otherwise keep it from being ended before this transaction is."""
    alive = sa.select(runs.c.id).where(runs.c.id == run, runs.c.ended_at.is_(None))
    if not connection.execute(alive.with_for_update(read=True)).first():
        raise TakenOverError


def batches(items: Sequence[Any], size: int = _KEYS_PER_QUERY) -> Iterator[Sequence[Any]]:
    return (items[at : at + size] for at in range(0, len(items), size))


def _hashes(connection: sa.Connection, attempt: int) -> list[bytes]:
    played = sa.select(tables.episodes.c.hash).filter_by(attempt_id=attempt).order_by(tables.episodes.c.episode)
    return list(connection.scalars(played))


def _lock_running(connection: sa.Connection, ids: Iterable[int], read: bool) -> list[int]:
    running = sa.select(attempts.c.id).filter_by(status="running").order_by(attempts.c.id)
    locked = running.with_for_update(read=read, key_share=not read)
    queries = (locked.where(attempts.c.id.in_(batch)) for batch in batches(sorted(ids)))
    return [attempt for query in queries for attempt in connection.scalars(query)]
