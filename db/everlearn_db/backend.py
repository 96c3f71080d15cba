"""All in which SQLite and PostgreSQL differ."""

from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager
from typing import Any, Protocol, TypeVar

import sqlalchemy as sa

from everlearn_db.errors import StoreError

T = TypeVar("T")
Work = Callable[[sa.Connection], T]
Rows = Sequence[tuple[Any, ...]]


class Lock(Protocol):
    """Outlasts transactions, and goes when its process ends, however that is."""

    def take(self) -> bool:
        """Get it or keep it, unless another has it."""

    def release(self) -> None: ...


class Backend(Protocol):
    url: str
    where: str
    """Names the store in messages."""
    engine: sa.Engine
    shared: bool
    """Whether it is a server, which other machines and other versions of Everlearn may be using."""
    quiet_seconds: float
    """A shorter wait is not worth a word."""

    def transaction(self, work: Work[T]) -> AbstractContextManager[Callable[[], T]]:
        """Gives a call that tries to commit `work`. It may be repeated after an error, and commits once at most."""

    def begin_reading(self, connection: sa.Connection) -> None: ...

    def serialise(self, connection: sa.Connection, topic: str) -> None: ...

    def append(self, connection: sa.Connection, table: sa.Table, rows: Rows) -> None:
        """Insert rows in the quickest way. They have the table's columns in order, but for those with a default."""

    def insert_new(self, table: sa.Table) -> sa.Insert:
        """An insert that passes over the rows whose key is there already."""

    def hindrance(self, error: sa.exc.DBAPIError) -> str | None:
        """What is in the way, if it may pass, in words that follow the store's name."""

    def explain(self, error: sa.exc.DBAPIError) -> StoreError: ...

    def lock(self, name: str) -> Lock: ...

    def is_locked(self, name: str) -> bool: ...


def is_shared(location: str) -> bool:
    """Whether it names a store on a server."""
    return location.lower().startswith(("postgres:", "postgresql:", "postgresql+psycopg2:"))


def backend_for(location: str) -> Backend:
    """Touches neither the disk nor the network."""
    if is_shared(location):
        try:
            from everlearn_db.postgres import Postgres
        except ModuleNotFoundError as error:
            if error.name != "psycopg2":
                raise
            raise StoreError("a store on PostgreSQL needs an extra: pip install 'everlearn[postgres]'") from None
        return Postgres(location)
    if "://" in location and not location.startswith("sqlite:///"):
        scheme = location.partition(":")[0].lower()
        raise StoreError(f"a store is a folder, a sqlite:/// URL or a postgresql:// URL; {scheme}:// is not supported")

    from everlearn_db.sqlite import Sqlite

    return Sqlite(location)


def streamed_columns(table: sa.Table) -> list[sa.Column[Any]]:
    return [column for column in table.c if not column.server_default]
