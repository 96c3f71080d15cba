"""Locks that last as long as a process does a job: running a study, or scheduling a site."""

import contextlib
import threading
import time
from collections.abc import Callable, Iterator

import sqlalchemy as sa

from everlearn_db.backend import Lock
from everlearn_db.database import Database

_TRY_SECONDS = 1.0  # a reader may hold it for an instant, and a server needs one to see that its owner has died
_KEEP_SECONDS = 0.5


def of_study(team: str, name: str) -> str:
    return f"study {team}/{name}"


def is_held(database: Database, name: str) -> bool:
    return database.patiently(lambda: database.backend.is_locked(name))


@contextlib.contextmanager
def holding(database: Database, name: str) -> Iterator[bool]:
    """Gives whether it got the lock. A server forgets locks when it restarts, so a thread takes it again."""
    lock, done = database.backend.lock(name), threading.Event()

    def keep() -> None:
        while not done.wait(_KEEP_SECONDS):
            _try(lock)
        lock.release()

    keeper = threading.Thread(target=keep, name="everlearn-lock", daemon=True)
    try:
        deadline = time.monotonic() + _TRY_SECONDS
        while not (taken := database.patiently(lock.take)) and time.monotonic() < deadline:
            time.sleep(0.05)
        if taken and database.backend.shared:
            keeper.start()
        yield taken
    finally:
        done.set()
        if keeper.ident:
            keeper.join(_TRY_SECONDS)  # if it takes longer, it is waiting for a server that has lost the lock anyway
        else:
            lock.release()


@contextlib.contextmanager
def contending(database: Database, name: str) -> Iterator[Callable[[], bool]]:
    """Gives a call that tries to get or keep the lock, and is false while the database is away."""
    lock = database.backend.lock(name)
    try:
        yield lambda: _try(lock)
    finally:
        lock.release()


def _try(lock: Lock) -> bool:
    with contextlib.suppress(sa.exc.DBAPIError):
        return lock.take()
    return False
