"""Streams the rows of running attempts into the store, and commits their segments."""

import hashlib
import time
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from datetime import UTC, datetime
from typing import Any

import sqlalchemy as sa
import zstandard

from everlearn_db import tables
from everlearn_db.database import Database, StoreUnavailableError
from everlearn_db.rows import Outcome, Position

_BUFFER_BYTES = 8 << 20
_BUFFER_SECONDS = 1.0
_ROW_BYTES = 200  # of Python's own, beside the data
_CHUNK_BYTES = 4 << 20
_KEYS_PER_QUERY = 500


@dataclass(frozen=True)
class _Staged:
    part: str
    digest: str
    size: int
    stored_size: int


class Writer:
    """One buffer for all the attempts of a process, bounded in size and in age."""

    def __init__(self, database: Database) -> None:
        self._database = database
        self._rows: dict[sa.Table, list[tuple[Any, ...]]] = {table: [] for table in tables.STREAMED}
        # Tuples go straight to the driver: SQLAlchemy's handling of each row would cost more than the step itself.
        self._inserts = {
            table: str(
                table.insert().compile(database.engine, column_keys=[c.name for c in table.c if not c.server_default])
            )
            for table in tables.STREAMED
        }
        self._staged: dict[int, list[_Staged]] = {}
        self._bytes = 0
        self._flushed_at = time.monotonic()
        self._compressor = zstandard.ZstdCompressor(level=1, write_checksum=True)

    def add(self, table: sa.Table, row: tuple[Any, ...], size: int = 0) -> None:
        """Buffer a row with the table's columns in order. `size` is that of its bytes."""
        self._rows[table].append(row)
        self._bytes += size + _ROW_BYTES
        if self._bytes > _BUFFER_BYTES:
            self.flush()

    @property
    def lag_seconds(self) -> float:
        return time.monotonic() - self._flushed_at if self._bytes else 0.0

    def close(self) -> None:
        self._clear()

    def flush_if_due(self) -> None:
        if self._bytes and time.monotonic() - self._flushed_at > _BUFFER_SECONDS:
            self.flush()

    def flush(self) -> None:
        self._database.write(self._insert)
        self._clear()

    def add_snapshot(self, attempt: int, part: str, chunks: Iterable[bytes]) -> str:
        """Compress and stream a snapshot, and return its digest. It can be read once the attempt commits."""
        digest, pending = hashlib.sha256(), bytearray()
        size = stored_size = number = 0

        def put() -> None:
            nonlocal stored_size, number
            data = self._compressor.compress(pending)
            self.add(tables.snapshot_chunks, (attempt, part, number, data), len(data))
            stored_size, number = stored_size + len(data), number + 1
            pending.clear()

        for chunk in chunks:
            digest.update(chunk)
            size += len(chunk)
            pending += chunk
            if len(pending) >= _CHUNK_BYTES:
                put()
        put()
        self._staged.setdefault(attempt, []).append(_Staged(part, digest.hexdigest(), size, stored_size))
        return digest.hexdigest()

    def discard(self, attempt: int) -> None:
        """Forget what is still buffered of an attempt that won't commit."""
        self._staged.pop(attempt, None)
        for rows in self._rows.values():
            rows[:] = [row for row in rows if row[0] != attempt]

    def commit(
        self, attempt: int, key: str, parent: str | None, outcome: Outcome, expired: Sequence[str] = ()
    ) -> Outcome:
        """Commit a segment with its snapshots, and drop those of the `expired` segments.

        Returns the outcome that counts, which is another attempt's if that was first.
        """

        def work(connection: sa.Connection) -> Outcome:
            self._insert(connection)
            if first := connection.execute(sa.select(tables.segments).where(tables.segments.c.key == key)).first():
                end_attempts(connection, [attempt], "superseded")
                return outcome_of(first)
            if not set_status(connection, [attempt], "committed"):
                raise StoreUnavailableError("another run has taken over this study")
            for staged in self._staged.get(attempt, ()):
                _keep_once(connection, attempt, staged)
            row = dict(zip(("end_step", "end_episodes", "end_started"), outcome.at, strict=True))
            names = {"snapshot": outcome.snapshot, "world_snapshot": outcome.world_snapshot}
            connection.execute(
                tables.segments.insert(), {"key": key, "parent_key": parent, "attempt_id": attempt} | row | names
            )
            for old in expired:
                _drop_snapshots(connection, old)
            return outcome

        counted = self._database.write(work)
        self._clear()
        self._staged.pop(attempt, None)
        return counted

    def _insert(self, connection: sa.Connection) -> None:
        for table, rows in self._rows.items():
            if rows:
                connection.exec_driver_sql(self._inserts[table], rows)

    def _clear(self) -> None:
        for rows in self._rows.values():
            rows.clear()
        self._bytes, self._flushed_at = 0, time.monotonic()


def outcome_of(row: sa.Row[Any]) -> Outcome:
    return Outcome(Position(row.end_step, row.end_episodes, row.end_started), row.snapshot, row.world_snapshot)


def set_status(connection: sa.Connection, ids: Sequence[int], status: str, **columns: Any) -> list[int]:
    """End those of the attempts that are still running, and return them."""
    running = tables.attempts.update().where(tables.attempts.c.id.in_(ids), tables.attempts.c.status == "running")
    ended = running.values(status=status, ended_at=datetime.now(UTC), **columns).returning(tables.attempts.c.id)
    return list(connection.scalars(ended))


def end_attempts(connection: sa.Connection, ids: Sequence[int], status: str, **columns: Any) -> None:
    """End attempts without a commit, and delete their rows. One that has committed is left alone."""
    ended = set_status(connection, ids, status, **columns)
    for table in tables.STREAMED:
        connection.execute(table.delete().where(table.c.attempt_id.in_(ended)))


def end_runs(connection: sa.Connection, which: sa.ColumnElement[bool]) -> bool:
    """End runs, so that they can write nothing more, and sweep up after them. Returns whether any had a commit."""
    runs, attempts = tables.runs, tables.attempts
    ending = runs.update().where(which, runs.c.ended_at.is_(None)).values(ended_at=datetime.now(UTC))
    theirs = sa.select(attempts.c.id).where(
        attempts.c.run_id.in_(list(connection.scalars(ending.returning(runs.c.id))))
    )
    for batch in batches(list(connection.scalars(theirs.filter_by(status="running")))):
        end_attempts(connection, batch, "interrupted")
    return connection.scalar(theirs.filter_by(status="committed").limit(1)) is not None


def batches(items: Sequence[Any]) -> Iterator[Sequence[Any]]:
    return (items[at : at + _KEYS_PER_QUERY] for at in range(0, len(items), _KEYS_PER_QUERY))


def chunks_of(attempt: int, part: str) -> sa.ColumnElement[bool]:
    return (tables.snapshot_chunks.c.attempt_id == attempt) & (tables.snapshot_chunks.c.part == part)


def _keep_once(connection: sa.Connection, attempt: int, staged: _Staged) -> None:
    if connection.scalar(sa.select(tables.snapshots.c.digest).where(tables.snapshots.c.digest == staged.digest)):
        connection.execute(tables.snapshot_chunks.delete().where(chunks_of(attempt, staged.part)))
    else:
        connection.execute(tables.snapshots.insert(), vars(staged) | {"attempt_id": attempt})


def _drop_snapshots(connection: sa.Connection, key: str) -> None:
    segments, snapshots = tables.segments, tables.snapshots
    held = connection.execute(sa.select(segments.c.snapshot, segments.c.world_snapshot).where(segments.c.key == key))
    digests = set(held.one()) - {None}
    connection.execute(segments.update().where(segments.c.key == key).values(snapshot=None, world_snapshot=None))
    for digest in digests:
        used = sa.exists().where((segments.c.snapshot == digest) | (segments.c.world_snapshot == digest))
        unused = snapshots.delete().where(snapshots.c.digest == digest, ~used)
        for attempt, part in connection.execute(unused.returning(snapshots.c.attempt_id, snapshots.c.part)).all():
            connection.execute(tables.snapshot_chunks.delete().where(chunks_of(attempt, part)))
