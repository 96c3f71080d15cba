"""The connection to the database: opening it, migrating it, and transactions that wait while it is busy."""

import sqlite3
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, TypeVar

import sqlalchemy as sa

HEAD = "0001"
"""The newest migration. Knowing it saves importing Alembic at every start."""
FILE_NAME = "everlearn.db"
_BUSY_SECONDS = 2  # SQLite waits in C, deaf to Ctrl-C, so its own wait is kept short
_T = TypeVar("_T")


class StoreError(Exception):
    """The store can't be used as it was asked to be."""


class StoreUnavailableError(StoreError):
    """The store can't be read or written just now. Nothing that was committed is lost."""


class StoreBusyError(StoreError):
    """Another process is running the same study."""


class Database:
    def __init__(self, location: str, create: bool) -> None:
        self.path = database_path(location)
        self.wait_seconds = 300.0
        self.waiting = False
        self.on_wait: Callable[[str], None] = lambda _: None
        if not create and not self.path.is_file():
            raise StoreError(f"there is no store at {location}; `everlearn run` makes one")
        try:
            if not self.path.parent.is_dir():
                self.path.parent.mkdir(parents=True, exist_ok=True)
                (self.path.parent / ".gitignore").write_text("*\n")
        except OSError as error:
            raise StoreError(f"can't make a store at {location}: {error.strerror}") from None
        url = sa.URL.create("sqlite", database=str(self.path))
        self.engine = sa.create_engine(url, connect_args={"timeout": _BUSY_SECONDS})
        sa.event.listen(self.engine, "connect", _set_up)
        if self._patiently(self._version) != HEAD:
            self.write(self._migrate)

    def write(self, work: Callable[[sa.Connection], _T]) -> _T:
        """Run `work` in one transaction. It is run again from its start if the database was busy."""

        def transaction() -> _T:
            with self.engine.begin() as connection:
                # Taking the lock first: a reader that later wants to write is refused without a wait.
                connection.exec_driver_sql("BEGIN IMMEDIATE")
                return work(connection)

        return self._patiently(transaction)

    def serialise(self, connection: sa.Connection, topic: str) -> None:
        """Until this transaction ends, others that ask for the same topic wait. On SQLite all writers do."""

    def ping(self) -> bool:
        try:
            return self._version() is not None
        except sa.exc.DBAPIError:
            return False

    def select(self, query: sa.Select[Any]) -> list[sa.Row[Any]]:
        with self.reading() as connection:
            return list(connection.execute(query))

    @contextmanager
    def reading(self) -> Iterator[sa.Connection]:
        """A connection that sees the database as it was at its first query."""
        try:
            with self.engine.connect() as connection:
                connection.exec_driver_sql("BEGIN")
                yield connection
        except sa.exc.DBAPIError as error:
            raise self._explain(error) from error

    def _patiently(self, work: Callable[[], _T]) -> _T:
        started, pause = time.monotonic(), 0.01
        told = False
        while True:
            try:
                result = work()
                self.waiting = False
                return result
            except sa.exc.DBAPIError as error:
                waited = time.monotonic() - started
                if not _code(error).startswith(("SQLITE_BUSY", "SQLITE_LOCKED")) or waited > self.wait_seconds:
                    raise self._explain(error) from error
            if waited > 2 * _BUSY_SECONDS and not told:
                self.on_wait(f"waiting for the store at {self.path.parent}, which another program has locked")
                told = self.waiting = True
            time.sleep(pause)
            pause = min(2 * pause, 1)

    def _explain(self, error: sa.exc.DBAPIError) -> StoreError:
        where, code = self.path.parent, _code(error)
        if code.startswith(("SQLITE_FULL", "SQLITE_IOERR")):
            return StoreUnavailableError(
                f"can't write to the store at {where}: the disk is full or failing ({error.orig})"
            )
        if code.startswith(("SQLITE_BUSY", "SQLITE_LOCKED")):
            return StoreUnavailableError(f"the store at {where} stayed locked past limits.wait_seconds")
        return StoreError(f"can't use the store at {where}: {error.orig}")

    def _version(self) -> str | None:
        with self.engine.connect() as connection:
            if not sa.inspect(connection).has_table("alembic_version"):
                return None
            return connection.exec_driver_sql("SELECT version_num FROM alembic_version").scalar()

    def _migrate(self, connection: sa.Connection) -> None:
        from alembic import command, config, util

        settings = config.Config(attributes={"connection": connection})
        settings.set_main_option("script_location", str(Path(__file__).with_name("migrations")).replace("%", "%%"))
        try:
            command.upgrade(settings, "head")
        except util.CommandError as error:
            raise StoreError(
                f"the store at {self.path.parent} was written by a newer Everlearn; upgrade to open it"
            ) from error


def database_path(location: str) -> Path:
    """The SQLite file of a store that is given as a folder or as a `sqlite:///` URL."""
    if location.startswith("sqlite:///"):
        return Path(location.removeprefix("sqlite:///")).absolute()
    if "://" in location:
        raise StoreError(f"a store is a folder or a sqlite:/// URL; {location.partition('://')[0]}:// is not supported")
    path = Path(location).expanduser().absolute()
    if path.is_file():
        raise StoreError(f"{location} is a file; a store is a folder, or a URL such as sqlite:///{location}")
    return path / FILE_NAME


def _code(error: sa.exc.DBAPIError) -> str:
    return str(getattr(error.orig, "sqlite_errorname", ""))


def _set_up(connection: sqlite3.Connection, _: Any) -> None:
    connection.isolation_level = None  # transactions are begun by hand, so that they cover reads and migrations too
    connection.execute("PRAGMA journal_mode = WAL")
    # A power cut may lose the last commits, which are then played again, but can't damage the file.
    connection.execute("PRAGMA synchronous = NORMAL")
    connection.execute("PRAGMA foreign_keys = ON")
    connection.execute("PRAGMA journal_size_limit = 67108864")
