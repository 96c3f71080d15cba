"""A store's use of shelves: which one takes new snapshots, waiting for one that is away, and clearing up.

Chunks are put on a shelf outside any transaction. So whatever is there and is no snapshot's home has a row in
`loose_chunks`, written before the first chunk or with the drop, and `sweep` removes it once its attempt has ended.
Only a runner that was taken for dead can put chunks after that, and `find_strays` is for those.
"""

import contextlib
import re
from functools import cached_property, partial
from typing import NamedTuple

import sqlalchemy as sa

from everlearn_db.database import Database
from everlearn_db.errors import ShelfAwayError, StoreError
from everlearn_db.platform_tables import identity
from everlearn_db.shelves import Shelf, open_shelf, resolve
from everlearn_db.tables import attempts, loose_chunks, snapshots

_SIGN = b"This holds the snapshots of an Everlearn store. Without this file they are taken to be out of reach.\n"
_MOST_CHUNK_BYTES = 8 << 20


class Home(NamedTuple):
    """Where a snapshot's chunks are."""

    attempt_id: int
    part: str
    shelf: str | None
    """None is the database."""


class Shelving:
    def __init__(self, database: Database) -> None:
        self._database = database
        self._shelves: dict[str, Shelf] = {}

    def chosen(self) -> str | None:
        """The shelf that takes new snapshots, or None if the database does."""
        shelf: str | None = self._database.select(sa.select(identity.c.shelf))[0].shelf
        return shelf

    def choose(self, location: str | None) -> None:
        """Snapshots that the store has stay where they are."""
        if location is not None:
            shelf = self._open(location := resolve(location))
            self._database.patiently(partial(shelf.prepare, self._root))
            self._database.patiently(partial(shelf.put, self._sign, _SIGN))
            self._database.patiently(partial(self._check_sign, location))
        self._database.write(lambda connection: connection.execute(identity.update().values(shelf=location)))

    def ensure(self, location: str | None) -> None:
        """Choose a shelf that an installation's settings name, if any. One that is chosen already is not touched."""
        if location is not None and resolve(location) != self.chosen():
            self.choose(location)

    def holdings(self) -> list[tuple[str | None, int, int]]:
        """Each shelf that has snapshots, or None for the database, with their count and their stored bytes."""
        totals = sa.select(snapshots.c.shelf, sa.func.count().label("n"), sa.func.sum(snapshots.c.stored_size))
        rows = self._database.select(totals.where(~snapshots.c.expired).group_by(snapshots.c.shelf))
        return sorted(((row.shelf, row.n, int(row[-1])) for row in rows), key=lambda held: held[0] or "")

    def announce(self, home: Home) -> None:
        """Before chunks are put. The shelf is opened here, and not in the threads that put them."""
        self._open(str(home.shelf))
        insert = self._database.backend.insert_new(loose_chunks)
        self._database.write(lambda connection: connection.execute(insert, home._asdict()))

    def put(self, home: Home, number: int, data: bytes) -> None:
        """One try."""
        self._open(str(home.shelf)).put(f"{self._folder(home)}/{number}", data)

    def get(self, home: Home, number: int) -> bytes | None:
        """None if the chunk is lost, which is never concluded of a shelf that is away, or is another than it was."""

        def fetch() -> bytes | None:
            if (data := self._open(str(home.shelf)).get(name, _MOST_CHUNK_BYTES)) is None:
                self._check_sign(str(home.shelf))
            return data

        name = f"{self._folder(home)}/{number}"
        return self._database.patiently(fetch)

    def check(self, location: str) -> None:
        """Wait until the shelf is there, and is this store's."""
        self._database.patiently(partial(self._check_sign, location))

    def sweep(self, must: bool = False) -> None:
        """Remove the chunks that nothing will read. Unless it `must`, what it can't remove is left for next time."""
        running = sa.exists().where(attempts.c.id == loose_chunks.c.attempt_id, attempts.c.status == "running")
        homes = [Home(**row._asdict()) for row in self._database.select(sa.select(loose_chunks).where(~running))]
        for location in sorted({str(home.shelf) for home in homes}):
            with contextlib.nullcontext() if must else contextlib.suppress(StoreError):
                self._check_sign(location)
                for home in (home for home in homes if home.shelf == location):
                    self._open(location).remove(self._folder(home))
                    self._database.write(partial(fasten, home))

    def find_strays(self) -> None:
        """Have the next sweep remove what ended attempts have on a shelf, and no row tells of. It lists each shelf."""
        for location in sorted(filter(None, {self.chosen(), *(shelf for shelf, _, _ in self.holdings())})):
            self._check_sign(location)
            names = (re.fullmatch(r"(\d{1,18})-(\w+)", name) for name in self._open(location).folders(self._root))
            found = {Home(int(name[1]), name[2], location) for name in names if name}
            kept = sa.select(snapshots.c.attempt_id, snapshots.c.part).filter_by(expired=False)
            others = found - {Home(row.attempt_id, row.part, location) for row in self._database.select(kept)}
            for home in sorted(others):
                # In one query, since an attempt ends and makes a home in one transaction.
                ended = sa.select(attempts.c.id).filter_by(id=home.attempt_id).where(attempts.c.status != "running")
                is_home = kept.filter_by(attempt_id=home.attempt_id, part=home.part).exists()
                if self._database.select(ended.where(~is_home)):
                    self.announce(home)

    @cached_property
    def _root(self) -> str:
        """Several stores may share a shelf."""
        return f"everlearn-{self._database.select(sa.select(identity.c.id))[0].id}"

    @property
    def _sign(self) -> str:
        return f"{self._root}/README"

    def _folder(self, home: Home) -> str:
        return f"{self._root}/{home.attempt_id}-{home.part}"

    def _check_sign(self, location: str) -> None:
        if self._open(location).get(self._sign, len(_SIGN)) is None:
            raise ShelfAwayError(location, f"{self._sign} is not there")

    def _open(self, location: str) -> Shelf:
        if location not in self._shelves:
            self._shelves[location] = open_shelf(location)
        return self._shelves[location]


def fasten(home: Home, connection: sa.Connection) -> None:
    """The chunks are loose no longer: they are a snapshot's, or gone."""
    connection.execute(loose_chunks.delete().filter_by(attempt_id=home.attempt_id, part=home.part))
