"""A store on PostgreSQL, with or without TimescaleDB, for many machines."""

import contextlib
import hashlib
import re
import secrets
from collections.abc import Callable, Iterator
from typing import Any

import psycopg2
import psycopg2.extensions
import sqlalchemy as sa
from sqlalchemy.dialects import postgresql

from everlearn_db import binary_copy
from everlearn_db.backend import Rows, T, Work, streamed_columns
from everlearn_db.errors import StoreError, StoreUnavailableError

# The URL may say otherwise. A server that has vanished is noticed within half a minute.
_CONNECTING = {
    "connect_timeout": "5",
    "keepalives_idle": "10",
    "keepalives_interval": "5",
    "keepalives_count": "3",
    "tcp_user_timeout": "25000",
    "fallback_application_name": "everlearn",
}
_SESSION = {
    # A client that has vanished or is frozen must not keep its locks.
    "tcp_keepalives_idle": "10",
    "tcp_keepalives_interval": "5",
    "tcp_keepalives_count": "3",
    "tcp_user_timeout": "25s",
    "idle_in_transaction_session_timeout": "30s",
    # The driver waits in C, deaf to Ctrl-C and with no word to the user, so it comes back often and is sent again.
    "lock_timeout": "5s",
    # Each statement must see what was committed while the one before it waited for a lock.
    "default_transaction_isolation": "read committed",
    "extra_float_digits": "3",
}
# By the start of the SQLSTATE.
_HINDRANCES = {
    "08": "which can't be reached",
    "25006": "which is read-only",
    "25P03": "which can't be reached",
    "40": "where another transaction is in the way",
    "53": "which is short of room",
    "55P03": "where another transaction is in the way",
    "57P": "which is restarting",
}
# An error in connecting has no SQLSTATE, only words.
_REFUSALS = re.compile(
    "authentication failed|no password supplied|does not exist|pg_hba.conf|permission denied for|not permitted to log"
    "|invalid .*(value|option|port)|certificate|does not support SSL"
)
_RECEIPT = (
    "INSERT INTO receipts VALUES (%s, %s, now()) ON CONFLICT (writer) DO UPDATE "
    "SET number = excluded.number, written_at = now() WHERE receipts.number < excluded.number"
)
_IS_LOCKED = sa.text(
    "SELECT EXISTS (SELECT FROM pg_locks JOIN pg_database ON pg_database.oid = database WHERE locktype = 'advisory' "
    "AND datname = current_database() AND granted AND objsubid = 1 AND (classid::int8 << 32 | objid::int8) = :key)"
)


class Postgres:
    shared = True
    quiet_seconds = 0.25

    def __init__(self, location: str) -> None:
        self.url = f"postgresql:{location.partition(':')[2]}"
        given = _parse(self.url)
        self._parameters: dict[str, Any] = _CONNECTING | given | {"client_encoding": "UTF8"}
        port = f":{given['port']}" if "port" in given else ""
        self.where = f"postgresql://{given.get('host', '')}{port}/{given.get('dbname', '')}"
        self.engine = sa.create_engine(
            "postgresql+psycopg2://",
            creator=self._connect,
            pool_size=3,
            max_overflow=-1,
            hide_parameters=True,
            use_native_hstore=False,
        )
        self._receipts: list[tuple[str, int]] = []
        """Those not in use, each with the number of its last write."""

    @contextlib.contextmanager
    def transaction(self, work: Work[T]) -> Iterator[Callable[[], T]]:
        """If the connection is lost after COMMIT was sent, the next try learns from the receipt whether it arrived.

        Transaction ids can't tell that, since a server that has crashed may give the same one out again.
        """
        # A name serves one write at a time. A thread's would not do: it may write again while it says that it waits.
        try:
            name, number = self._receipts.pop()
        except IndexError:
            name, number = secrets.token_hex(12), 0
        receipt = (name, number + 1)
        results: list[T] = []

        def attempt() -> T:
            with self.engine.begin() as connection:
                # This waits for an earlier try that the server is still busy with.
                if connection.exec_driver_sql(_RECEIPT, receipt).rowcount:
                    results[:] = [work(connection)]
            return results[0]

        try:
            yield attempt
        finally:
            self._receipts.append(receipt)

    def begin_reading(self, connection: sa.Connection) -> None:
        connection.exec_driver_sql(
            "SET TRANSACTION ISOLATION LEVEL REPEATABLE READ, READ ONLY; "
            "SET LOCAL idle_in_transaction_session_timeout = 0"  # whoever takes the rows may be slow
        )

    def serialise(self, connection: sa.Connection, topic: str) -> None:
        connection.exec_driver_sql("SELECT pg_advisory_xact_lock(%s)", (_key(f"topic {topic}"),))

    def append(self, connection: sa.Connection, table: sa.Table, rows: Rows) -> None:
        columns = streamed_columns(table)
        names = ", ".join(f'"{column.name}"' for column in columns)
        statement, source = f"COPY {table.name} ({names}) FROM STDIN (FORMAT binary)", binary_copy.Source(columns, rows)
        driver: Any = connection.connection.driver_connection
        try:
            with driver.cursor() as cursor:
                cursor.copy_expert(statement, source)
        except psycopg2.Error as error:
            if driver.closed:
                connection.invalidate()
            raise source.error or sa.exc.DBAPIError(statement, None, error) from error

    def insert_new(self, table: sa.Table) -> sa.Insert:
        return postgresql.insert(table).on_conflict_do_nothing()

    def hindrance(self, error: sa.exc.DBAPIError) -> str | None:
        cause = _cause(error)
        if code := getattr(error.orig, "pgcode", None):
            words = next((words for start, words in _HINDRANCES.items() if code.startswith(start)), None)
            if code == "25006":
                self.engine.dispose()  # after a failover, only a new connection reaches the new primary
            return words and f"{words} ({cause})"
        lost = type(error.orig) in (psycopg2.OperationalError, psycopg2.InterfaceError, psycopg2.DatabaseError)
        return f"which can't be reached ({cause})" if lost and not _REFUSALS.search(str(error.orig)) else None

    def explain(self, error: sa.exc.DBAPIError) -> StoreError:
        if hindrance := self.hindrance(error):
            return StoreUnavailableError(f"can't use the store at {self.where}, {hindrance}")
        return StoreError(f"can't use the store at {self.where}: {_cause(error)}")

    def lock(self, name: str) -> "_SessionLock":
        return _SessionLock(self._connect, _key(f"lock {name}"))

    def is_locked(self, name: str) -> bool:
        with self.engine.connect() as connection:
            return bool(connection.scalar(_IS_LOCKED, {"key": _key(f"lock {name}")}))

    def _connect(self) -> psycopg2.extensions.connection:
        connection: psycopg2.extensions.connection = psycopg2.connect(**self._parameters)
        with contextlib.ExitStack() as on_error:
            on_error.callback(connection.close)
            connection.autocommit = True
            with connection.cursor() as cursor:
                cursor.execute("; ".join(f"SET {name} = '{value}'" for name, value in _SESSION.items()))
            connection.autocommit = False
            on_error.pop_all()
        return connection


class _SessionLock:
    """Has a connection of its own, and is lost with it."""

    def __init__(self, connect: Callable[[], psycopg2.extensions.connection], key: int) -> None:
        self._connect, self._key = connect, key
        self._connection: psycopg2.extensions.connection | None = None
        self._taken = False

    def take(self) -> bool:
        try:
            if self._connection is None:
                self._connection = self._connect()
                self._connection.autocommit = True
            with self._connection.cursor() as cursor:
                # A session that still answers still has its lock. A standby's locks would bind nobody else.
                trying = "SELECT NOT pg_is_in_recovery() AND pg_try_advisory_lock(%s)"
                cursor.execute("SELECT %s" if self._taken else trying, (self._taken or self._key,))
                self._taken = bool(cursor.fetchall()[0][0])
        except psycopg2.Error as error:
            self.release()
            raise sa.exc.DBAPIError(None, None, error) from error
        return self._taken

    def release(self) -> None:
        connection, self._connection, self._taken = self._connection, None, False
        if connection:
            # Closing would let go of it too, but only a moment after this has returned.
            with contextlib.closing(connection), contextlib.suppress(psycopg2.Error), connection.cursor() as cursor:
                cursor.execute("SELECT pg_advisory_unlock_all()")


def _parse(url: str) -> dict[str, str]:
    # The driver's own complaints quote the URL, and a stray @ or / puts a part of the password in another field.
    with contextlib.suppress(psycopg2.Error, ValueError):
        given: dict[str, str] = psycopg2.extensions.parse_dsn(url)
        stray = "@" in given.get("host", "") + given.get("dbname", "")
        if url.startswith("postgresql://") and not stray and re.fullmatch("[0-9,]*", given.get("port", "")):
            return given
    raise StoreError(
        "the store's URL can't be read: write postgresql://USER:PASSWORD@HOST:PORT/DATABASE with only options that "
        "libpq knows, and percent-encode any of @ / % and space in the password"
    )


def _cause(error: sa.exc.DBAPIError) -> str:
    first = str(error.orig).strip().partition("\n")[0]
    return re.sub(r"^(connection to server .*? failed: )?(FATAL: +)?", "", first)


def _key(name: str) -> int:
    """The view `results.studies` works out a study's in the same way."""
    return int.from_bytes(hashlib.sha256(name.encode(errors="replace")).digest()[:8]) >> 1
