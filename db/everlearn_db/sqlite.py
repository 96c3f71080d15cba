"""A store in one file, for one machine."""

import hashlib
import sqlite3
from collections.abc import Callable
from contextlib import nullcontext
from functools import cache
from itertools import chain
from operator import itemgetter
from pathlib import Path
from typing import Any

import filelock
import sqlalchemy as sa

from everlearn_db.backend import Rows, T, Work, streamed_columns
from everlearn_db.errors import StoreError, StoreUnavailableError

FILE_NAME = "everlearn.db"
_ROWS_AT_ONCE = (256, 64, 8, 1) if sqlite3.sqlite_version_info >= (3, 32) else (64, 8, 1)
"""Few sizes, so that their statements stay prepared. Older versions take 999 values at most."""
_BUSY_SECONDS = 2  # SQLite waits in C, deaf to Ctrl-C, so its own wait is kept short

# These change no value. Without them the driver looks in vain for a way to adapt each, at a third of a row's cost.
sqlite3.register_adapter(bytes, bytes)
sqlite3.register_adapter(type(None), dict[None, None]().get)


class Sqlite:
    shared = False
    quiet_seconds = 2.0 * _BUSY_SECONDS

    def __init__(self, location: str) -> None:
        self.path = _path_of(location)
        self.url, self.where = f"sqlite:///{self.path}", str(self.path.parent)
        url = sa.URL.create("sqlite", database=str(self.path))
        self.engine = sa.create_engine(url, connect_args={"timeout": _BUSY_SECONDS}, max_overflow=-1)
        sa.event.listen(self.engine, "connect", _set_up)

    def make_folder(self) -> None:
        try:
            if not self.path.parent.is_dir():
                self.path.parent.mkdir(parents=True, exist_ok=True)
                (self.path.parent / ".gitignore").write_text("*\n")
        except OSError as error:
            raise StoreError(f"can't make a store at {self.where}: {error.strerror}") from None

    def transaction(self, work: Work[T]) -> nullcontext[Callable[[], T]]:
        def attempt() -> T:
            with self.engine.begin() as connection:
                # Taking the lock first: a reader that later wants to write is refused without a wait.
                connection.exec_driver_sql("BEGIN IMMEDIATE")
                return work(connection)

        return nullcontext(attempt)

    def begin_reading(self, connection: sa.Connection) -> None:
        connection.exec_driver_sql("BEGIN")

    def serialise(self, connection: sa.Connection, topic: str) -> None:
        """There is one writer at a time in any case."""

    def append(self, connection: sa.Connection, table: sa.Table, rows: Rows) -> None:
        """Many rows to a statement: the driver gives up the interpreter for each, and is slow to get it back."""
        at, rows = 0, sorted(rows, key=itemgetter(0))  # by attempt, which keeps to a few pages of the index
        for count in _ROWS_AT_ONCE:
            while len(rows) - at >= count:
                # Values go straight to the driver: SQLAlchemy's handling of a row would cost more than its step.
                connection.exec_driver_sql(_insert(table, count), tuple(chain.from_iterable(rows[at : at + count])))
                at += count

    def insert_new(self, table: sa.Table) -> sa.Insert:
        return table.insert().prefix_with("OR IGNORE")

    def hindrance(self, error: sa.exc.DBAPIError) -> str | None:
        locked = _code(error).startswith(("SQLITE_BUSY", "SQLITE_LOCKED"))
        return "which another program has locked" if locked else None

    def explain(self, error: sa.exc.DBAPIError) -> StoreError:
        if _code(error).startswith(("SQLITE_FULL", "SQLITE_IOERR")):
            return StoreUnavailableError(
                f"can't write to the store at {self.where}: the disk is full or failing ({error.orig})"
            )
        if self.hindrance(error):
            return StoreUnavailableError(f"the store at {self.where} stayed locked past limits.wait_seconds")
        return StoreError(f"can't use the store at {self.where}: {error.orig}")

    def lock(self, name: str) -> "_FileLock":
        folder = self.path.with_name(f"{self.path.stem}-locks")
        return _FileLock(folder / hashlib.sha256(name.encode(errors="replace")).hexdigest()[:32])

    def is_locked(self, name: str) -> bool:
        try:
            # It waits a little, since another may be looking as this does.
            with self.lock(name).file.acquire(timeout=0.1):
                return False
        except filelock.Timeout:
            return True
        except OSError:  # a store that can only be read
            return False


class _FileLock:
    def __init__(self, path: Path) -> None:
        self.file = filelock.FileLock(path, thread_local=False)

    def take(self) -> bool:
        try:
            return self.file.is_locked or bool(self.file.acquire(timeout=0))
        except filelock.Timeout:
            return False
        except OSError as error:
            raise StoreUnavailableError(f"can't take a lock in the store: {error}") from None

    def release(self) -> None:
        self.file.release(force=True)


@cache
def _insert(table: sa.Table, count: int) -> str:
    names = [f'"{column.name}"' for column in streamed_columns(table)]
    return f"INSERT INTO {table.name} ({','.join(names)}) VALUES " + ",".join(
        [f"({','.join('?' * len(names))})"] * count
    )


def _path_of(location: str) -> Path:
    if location.startswith("sqlite:///"):
        return Path(location.removeprefix("sqlite:///")).absolute()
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
    connection.execute("PRAGMA cache_size = -16000")  # kB; lanes interleave, so a read comes back to the same pages
