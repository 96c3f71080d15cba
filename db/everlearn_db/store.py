"""The Store: everything that is kept of studies, and the only way to it. `Reader` has its queries."""

import copy
import weakref
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, contextmanager
from datetime import UTC, datetime
from pathlib import Path
from typing import Any, Self

import sqlalchemy as sa

from everlearn_db import analyses, locks, pasts, pruning, snapshots, tables
from everlearn_db.backend import T, Work, backend_for
from everlearn_db.columns import storable
from everlearn_db.database import Database
from everlearn_db.errors import StoreBusyError, StoreError
from everlearn_db.evaluations import Evaluations, Stage, check_launch
from everlearn_db.platform_tables import evaluations
from everlearn_db.reading import Reader
from everlearn_db.rows import DEFAULT_TEAM, Failure, Lineage, Report, Revision
from everlearn_db.sqlite import Sqlite
from everlearn_db.tables import attempts, lifetimes, placements, runs, studies
from everlearn_db.teams import Teams
from everlearn_db.writer import (
    Writer,
    batches,
    check_run,
    drop_checkpoints,
    end_attempts,
    end_runs,
    held_by,
)


class Store(Reader):
    """A store in a folder or at a URL. Many processes and threads may use it at once."""

    def __init__(
        self,
        location: str | Path,
        create: bool = True,
        team: str = DEFAULT_TEAM,
        wait_seconds: float = 0,
        on_wait: Callable[[str], None] | None = None,
    ) -> None:
        """`wait_seconds` is how long to wait for a server that is down at this moment."""
        super().__init__(Database(str(location), create, wait_seconds, on_wait), team)
        self._writers = weakref.WeakSet[Writer]()
        self.teams = Teams(self.database)
        self.evaluations = Evaluations(self.database)

    def of_team(self, team: str) -> Self:
        """The same store, on the same connections, as another team sees it."""
        other = copy.copy(self)
        other.team = team
        return other

    @staticmethod
    def exists(location: str | Path) -> bool:
        """A server is taken to have one, and is not asked."""
        backend = backend_for(str(location))
        return not isinstance(backend, Sqlite) or backend.path.is_file()

    @property
    def url(self) -> str:
        """Opens this store from any working directory. It may hold a password."""
        return self.database.backend.url

    @property
    def where(self) -> str:
        """Names this store in a message."""
        return self.database.backend.where

    def wait_up_to(self, seconds: float, on_wait: Callable[[str], None]) -> None:
        """Say how long to wait for a database that is busy or away, and whom to tell."""
        self.database.wait_seconds, self.database.on_wait = seconds, on_wait

    def close(self) -> None:
        for writer in list(self._writers):
            writer.close()
        self.database.close()

    # Studies

    def add_revision(
        self,
        name: str,
        source: str,
        plan: str,
        names: Sequence[tuple[str, int]],
        tasks: Sequence[Mapping[str, Any]] = (),
        lineage: Lineage = Lineage(),  # noqa: B008
    ) -> Revision:
        """Add a study's next revision, with its lifetimes, given by agent and repeat, and its rows of `tasks`."""
        now, is_other = datetime.now(UTC), studies.c.kind != lineage.kind

        def work(connection: sa.Connection) -> Revision:
            self.database.serialise(connection, locks.of_study(self.team, name))
            named = {"team": self.team, "name": name}
            if other := connection.scalar(sa.select(studies.c.kind).filter_by(**named).where(is_other).limit(1)):
                raise StoreError(f'the name "{name}" is taken by a{"n" * (other == "audit")} {other}; choose another')
            number = (connection.scalar(sa.select(sa.func.max(studies.c.revision)).filter_by(**named)) or 0) + 1
            row = named | {"revision": number, "created_at": now, "source": source, "plan": plan} | lineage._asdict()
            study = connection.execute(studies.insert().returning(studies.c.id), row).scalar_one()
            rows = [{"study_id": study, "agent": a, "repeat": r, "status": "running", "retries": 0} for a, r in names]
            connection.execute(lifetimes.insert(), rows)
            if tasks:
                connection.execute(tables.tasks.insert().values(study_id=study), tasks)
            return Revision(study, name, number, now, source, plan, *lineage)

        return self.database.write(work)

    def pin(self, revision: Revision, pinned: bool = True) -> None:
        """Keep a revision's transitions and snapshots from expiring, or let them again."""
        update = studies.update().filter_by(id=revision.id).values(pinned=pinned)
        self.database.write(lambda connection: connection.execute(update))

    def set_folder(self, revision: Revision, folder: str) -> None:
        """Record where a revision's agents and worlds were found."""
        update = studies.update().filter_by(id=revision.id).values(folder=storable(folder))
        self.database.write(lambda connection: connection.execute(update))

    def prune(
        self, transition_days: float | None, snapshot_days: float | None, dry_run: bool = False
    ) -> dict[str, int]:
        """Let all teams' old transitions and snapshots expire, unless given None, and sweep up. Counts what went."""
        counts = pruning.prune(self.database, transition_days, snapshot_days, dry_run)
        if not dry_run:
            self.database.patiently(self.shelving.find_strays)
            self.database.patiently(lambda: self.shelving.sweep(must=True))
        return counts

    def lead(self, site: str) -> AbstractContextManager[Callable[[], bool]]:
        """Gives a call that tries, without waiting, to be or stay the only scheduler of a site."""
        return locks.contending(self.database, f"site {site}")

    @contextmanager
    def hold(self, name: str) -> Iterator[None]:
        """Be the only process that runs a study. The lock goes however the process ends."""
        with locks.holding(self.database, locks.of_study(self.team, name)) as taken:
            if not taken:
                raise StoreBusyError(f'the study "{name}" is already running in another process on this store')
            query = sa.select(evaluations.c.id).filter_by(team=self.team, name=name, status="running")
            for (other,) in self.database.select(query):
                raise StoreBusyError(
                    f'the study "{name}" is already running as evaluation {other}; wait for it or cancel it'
                )
            yield

    def start_run(self, revision: Revision, versions: Mapping[str, str], stage: Stage | None = None) -> int:
        """Record a run, and end those that it replaces: the batch's if `stage` is one, and else all of the study's.

        The caller holds the study, or has the stage's present launch.
        """

        def work(connection: sa.Connection) -> int:
            check_launch(connection, stage)
            revisions = sa.select(studies.c.id).filter_by(team=self.team, name=revision.name)
            is_batch = stage is not None and stage.kind == "batch"
            end_runs(connection, runs.c.stage_id == stage.id if stage and is_batch else runs.c.study_id.in_(revisions))
            for table in tables.ANALYSED:
                connection.execute(table.delete().filter_by(study_id=revision.id))
            row = {"study_id": revision.id, "stage_id": stage and stage.id, "versions": dict(versions)}
            insert = runs.insert().values(started_at=datetime.now(UTC)).returning(runs.c.id)
            return int(connection.execute(insert, row).scalar_one())

        run = self.database.write(work)
        self.shelving.sweep()
        return run

    def place(
        self,
        revision: Revision,
        rows: Sequence[Mapping[str, Any]],
        run: int | None = None,
        reused: Mapping[str, int] | None = None,
    ) -> None:
        """Record where segments stand in a revision. Places that are known already are left as they are.

        `reused` has the attempts that were found committed, by key. It is refused if any has been set aside since.
        """

        def work(connection: sa.Connection) -> None:
            if reused:
                seen = {self.scoped(key): attempt for key, attempt in reused.items()}
                pasts.check_unchanged(self.database, connection, self.team, seen)
            insert = self.database.backend.insert_new(placements).values(study_id=revision.id)
            connection.execute(insert, [{**row, "segment_key": self.scoped(row["segment_key"])} for row in rows])

        if rows:
            self._write_for(run, work)

    def set_aside(self, run: int, revision: Revision, own: Collection[tuple[str, int]], key: str) -> int:
        """Give up a segment and all that was played from it, so that they are played anew. See `pasts`."""
        count = pasts.set_aside(self.database, self.team, run, revision, own, self.scoped(key))
        self.shelving.sweep()
        return count

    def set_lifetimes(
        self, run: int, revision: Revision, states: Mapping[tuple[str, int], tuple[str, int, Failure | None]]
    ) -> None:
        """Record the status, the count of retries and the failure of lifetimes, by agent and repeat."""
        which = (lifetimes.c.agent == sa.bindparam("name")) & (lifetimes.c.repeat == sa.bindparam("number"))
        update = lifetimes.update().where(lifetimes.c.study_id == revision.id, which)
        rows = [
            {"name": agent, "number": repeat, "status": status, "retries": retries} | _columns(failure)
            for (agent, repeat), (status, retries, failure) in states.items()
        ]
        if rows:
            self._write_for(run, lambda connection: connection.execute(update, rows))

    # Segments

    def retry_failures(self, keys: Sequence[str], run: int) -> None:
        standing = attempts.update().filter_by(status="failed", retried_by=None).values(retried_by=run)
        updates = [standing.where(attempts.c.segment_key.in_(batch)) for batch in batches([*map(self.scoped, keys)])]
        self._write_for(run, lambda connection: [connection.execute(update) for update in updates])

    def begin_attempts(self, run: int, keys: Sequence[str], recording: str, mending: Collection[str] = ()) -> list[int]:
        """The keys among `mending` are committed, and are played again only for their snapshots."""
        common = {"run_id": run, "status": "running", "recording": recording, "started_at": datetime.now(UTC)}
        insert = attempts.insert().returning(attempts.c.id, sort_by_parameter_order=True)
        rows = [common | {"segment_key": self.scoped(key), "mends": key in mending} for key in keys]
        return self._write_for(run, lambda connection: list(connection.scalars(insert, rows)))

    def end_attempts(self, ids: Sequence[int], status: str, failure: Failure | None = None) -> None:
        """End attempts as `failed`, `interrupted` or `superseded`, and delete their rows."""
        self.database.write(lambda connection: end_attempts(connection, ids, status, **_columns(failure)))
        self.shelving.sweep()

    def drop_checkpoint(self, key: str) -> None:
        """Let go of a checkpoint that was brought back only on the way to a later snapshot."""

        def work(connection: sa.Connection) -> None:
            snapshots.lock(self.database, connection, held := held_by(connection, [self.scoped(key)]))
            drop_checkpoints(connection, [self.scoped(key)], held)

        self.database.write(work)
        self.shelving.sweep()

    def add_log(self, attempt: int, text: str) -> None:
        row = {"attempt_id": attempt, "logged_at": datetime.now(UTC), "text": storable(text)}
        self.database.write(lambda connection: connection.execute(tables.logs.insert(), row))

    def writer(self) -> Writer:
        self._writers.add(writer := Writer(self.database, self.shelving))
        return writer

    # Results

    def put_analysis(
        self,
        revision: Revision,
        rows: Mapping[sa.Table, Sequence[Mapping[str, Any]]],
        metrics: Sequence[str],
        stage: Stage | None = None,
    ) -> None:
        """Replace some metrics' rows of `metrics`, `metric_values` and `comparisons`, and `phases` if it is given.

        Rows lack `study_id`.
        """
        analyses.put_metrics(self.database, revision.id, rows, metrics, stage)

    def put_report(self, revision: Revision, digest: str, report: Report, stage: Stage | None = None) -> None:
        analyses.put_report(self.database, revision.id, digest, report, stage)

    def _write_for(self, run: int | None, work: Work[T]) -> T:
        """A run that has been ended, because another took it for dead, can write nothing more."""

        def fenced(connection: sa.Connection) -> T:
            if run is not None:
                check_run(connection, run)
            return work(connection)

        return self.database.write(fenced)


def _columns(failure: Failure | None) -> dict[str, Any]:
    given = vars(failure) if failure else dict.fromkeys(["fault", "cause", "log"])
    return {name: text and storable(text) for name, text in given.items()}
