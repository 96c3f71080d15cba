"""Replays as they are stored: JSON, compressed."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import sqlalchemy as sa
import zstandard

from everlearn_db.errors import StoreError
from everlearn_db.store import Store
from everlearn_db.tables import replays
from everlearn_db.writer import batches


class Replay(NamedTuple):
    attempt_id: int
    episode: int
    kind: str
    data: bytes

    @property
    def text(self) -> str:
        try:
            return zstandard.decompress(self.data).decode()
        except (zstandard.ZstdError, UnicodeDecodeError) as error:
            raise StoreError(f"the replay of episode {self.episode} of attempt {self.attempt_id} is damaged") from error


def read(store: Store, attempts: Sequence[int], **equal: object) -> Iterator[Replay]:
    """Each attempt's in order. `equal` picks some, by their `kind` or `episode`."""
    return map(Replay._make, store.rows(replays, attempts, **equal))


def episodes_of(store: Store, attempts: Sequence[int], kind: str) -> set[tuple[int, int]]:
    """The attempt and the episode of each replay of a kind, none of which is read."""
    query = sa.select(replays.c.attempt_id, replays.c.episode).filter_by(kind=kind)
    queries = (query.where(replays.c.attempt_id.in_(batch)) for batch in batches(attempts))
    return {(row.attempt_id, row.episode) for each in queries for row in store.database.select(each)}
