"""Snapshots, which are kept once by their content, in compressed chunks."""

import hashlib
import itertools
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import Any

import sqlalchemy as sa
import zstandard

from everlearn_db.database import Database, StoreError
from everlearn_db.tables import segments, snapshot_chunks, snapshots


@dataclass(frozen=True)
class Staged:
    """A snapshot whose chunks have been streamed by an attempt that is yet to commit."""

    part: str
    digest: str
    size: int
    stored_size: int


def read(database: Database, digest: str) -> Iterator[bytes]:
    """A query for each chunk, so that an agent that is slow to take them keeps no transaction open."""
    home, found = _find(database, digest), hashlib.sha256()
    query = sa.select(snapshot_chunks.c.data).where(chunks_of(home.attempt_id, home.part))
    decompressor = zstandard.ZstdDecompressor()
    left = home.stored_size
    for number in itertools.count():
        if left <= 0 or not (rows := database.select(query.where(snapshot_chunks.c.number == number))):
            break
        try:
            found.update(chunk := decompressor.decompress(rows[0].data))
        except zstandard.ZstdError:
            break
        left -= len(rows[0].data)
        yield chunk
    if found.hexdigest() != digest:
        _find(database, digest)  # it may have been dropped meanwhile
        raise StoreError(f"the snapshot {digest[:12]} is damaged")


def lock(database: Database, connection: sa.Connection, digests: Iterable[str | None]) -> None:
    """Comes before a snapshot is kept, dropped, or given another user. In order, so that no two can deadlock."""
    for digest in sorted(set(filter(None, digests))):
        database.serialise(connection, f"snapshot {digest}")


def keep_once(connection: sa.Connection, attempt: int, staged: Staged) -> None:
    row = vars(staged) | {"attempt_id": attempt, "expired": False}
    expired = connection.scalar(sa.select(snapshots.c.expired).filter_by(digest=staged.digest))
    if expired is None:
        connection.execute(snapshots.insert(), row)
    elif expired:
        connection.execute(snapshots.update().filter_by(digest=staged.digest).values(row))
    else:
        connection.execute(snapshot_chunks.delete().where(chunks_of(attempt, staged.part)))


def drop_if_unused(connection: sa.Connection, digest: str) -> None:
    unused = snapshots.delete().where(snapshots.c.digest == digest, ~sa.exists().where(uses(digest)))
    for attempt, part in connection.execute(unused.returning(snapshots.c.attempt_id, snapshots.c.part)).all():
        connection.execute(snapshot_chunks.delete().where(chunks_of(attempt, part)))


def uses(digest: str | sa.ColumnElement[str]) -> sa.ColumnElement[bool]:
    return (segments.c.snapshot == digest) | (segments.c.world_snapshot == digest)


def chunks_of(attempt: int, part: str) -> sa.ColumnElement[bool]:
    return (snapshot_chunks.c.attempt_id == attempt) & (snapshot_chunks.c.part == part)


def _find(database: Database, digest: str) -> sa.Row[Any]:
    for home in database.select(sa.select(snapshots).filter_by(digest=digest)):
        if home.expired:
            raise StoreError(
                f"the snapshot {digest[:12]}, which this starts from, has expired; play the study anew with another "
                "seed or in another store, and use `everlearn db pin` to keep a study's snapshots"
            )
        return home
    raise StoreError(f"the snapshot {digest[:12]} is not in the store")
