"""The Store: everything that is kept of studies, and the only way to it."""

import copy
import hashlib
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from datetime import UTC, datetime
from pathlib import Path
from typing import Any, Self

import filelock
import sqlalchemy as sa
import zstandard

from everlearn_db import tables
from everlearn_db.columns import storable
from everlearn_db.database import Database, StoreBusyError, StoreError, StoreUnavailableError, database_path
from everlearn_db.evaluations import Evaluations, Stage
from everlearn_db.platform_tables import evaluations, stages
from everlearn_db.rows import DEFAULT_TEAM, Failure, Outcome, Revision
from everlearn_db.tables import attempts, lifetimes, placements, runs, segments, studies
from everlearn_db.teams import Teams
from everlearn_db.writer import Writer, batches, chunks_of, end_attempts, end_runs, outcome_of

_LOCK_SECONDS = 1.0  # a reader holds the lock for an instant, to see whether anyone else does


class Store:
    """A store in a folder or at a `sqlite:///` URL. Many processes may have it open at once."""

    def __init__(
        self,
        location: str | Path,
        create: bool = True,
        team: str = DEFAULT_TEAM,
        wait_seconds: float = 0,
        on_wait: Callable[[str], None] | None = None,
    ) -> None:
        self._database = Database(str(location), create)
        self._database.on_wait = on_wait or self._database.on_wait
        self.team = team
        """Whose studies and segments it has. Other teams' are out of its sight."""
        self.teams = Teams(self._database)
        self.evaluations = Evaluations(self._database)

    def of_team(self, team: str) -> Self:
        """The same store, on the same connections, as another team sees it."""
        other = copy.copy(self)
        other.team = team
        return other

    @staticmethod
    def exists(location: str | Path) -> bool:
        return database_path(str(location)).is_file()

    @property
    def database(self) -> Database:
        return self._database

    @property
    def url(self) -> str:
        """Opens this store from any working directory."""
        return f"sqlite:///{self._database.path}"

    def wait_up_to(self, seconds: float, on_wait: Callable[[str], None]) -> None:
        """Say how long to wait for a busy database, and whom to tell."""
        self._database.wait_seconds, self._database.on_wait = seconds, on_wait

    def close(self) -> None:
        self._database.engine.dispose()

    # Studies

    def revisions(self, name: str | None = None) -> list[Revision]:
        """Every revision of a study, or the latest of every study; the oldest first."""
        latest = sa.select(sa.func.max(studies.c.id)).filter_by(team=self.team).group_by(studies.c.name)
        wanted = studies.c.id.in_(latest) if name is None else (studies.c.name == name) & (studies.c.team == self.team)
        return [
            Revision(row.id, row.name, row.revision, row.created_at, row.source, row.plan)
            for row in self._database.select(sa.select(studies).where(wanted).order_by(studies.c.id))
        ]

    def revision(self, study: int) -> Revision:
        """The team's revision with this id."""
        for row in self._database.select(sa.select(studies).filter_by(id=study, team=self.team)):
            return Revision(row.id, row.name, row.revision, row.created_at, row.source, row.plan)
        raise StoreError(f"the team has no revision with the id {study}")

    def add_revision(
        self,
        name: str,
        source: str,
        plan: str,
        names: Sequence[tuple[str, int]],
        tasks: Sequence[Mapping[str, Any]] = (),
    ) -> Revision:
        """Add a study's next revision, with its lifetimes, given by agent and repeat, and its rows of `tasks`."""
        now = datetime.now(UTC)

        def work(connection: sa.Connection) -> Revision:
            number = (
                connection.scalar(sa.select(sa.func.max(studies.c.revision)).filter_by(team=self.team, name=name)) or 0
            ) + 1
            row = {
                "team": self.team,
                "name": name,
                "revision": number,
                "created_at": now,
                "source": source,
                "plan": plan,
            }
            study = connection.execute(studies.insert().returning(studies.c.id), row).scalar_one()
            rows = [{"study_id": study, "agent": a, "repeat": r, "status": "running", "retries": 0} for a, r in names]
            connection.execute(lifetimes.insert(), rows)
            if tasks:
                connection.execute(tables.tasks.insert().values(study_id=study), tasks)
            return Revision(study, name, number, now, source, plan)

        return self._database.write(work)

    @contextmanager
    def lead(self, site: str) -> Iterator[Callable[[], bool]]:
        """Gives a call that tries, without waiting, to be or stay the only scheduler of a site."""
        lock = filelock.FileLock(self._database.path.with_name(f"{self._database.path.stem}-locks") / site)

        def leads() -> bool:
            with suppress(filelock.Timeout):
                return lock.is_locked or bool(lock.acquire(timeout=0))
            return False

        try:
            yield leads
        finally:
            lock.release(force=True)

    @contextmanager
    def hold(self, name: str) -> Iterator[None]:
        """Be the only process that runs a study. The system lets go of the lock however the process ends."""
        try:
            lock = self._lock(name).acquire(timeout=_LOCK_SECONDS).lock
        except filelock.Timeout:
            raise StoreBusyError(f'the study "{name}" is already running in another process on this store') from None
        except OSError as error:
            raise StoreUnavailableError(f"can't lock the study: {error}") from None
        try:
            yield
        finally:
            lock.release()

    def is_held(self, name: str) -> bool:
        """Whether a process runs the study by itself, which the stages of an evaluation don't."""
        try:
            with self._lock(name).acquire(timeout=0.1):
                return False
        except filelock.Timeout:
            return True
        except OSError:  # a store that can only be read
            return False

    def is_running(self, revision: Revision) -> bool:
        if self._database.select(sa.select(evaluations.c.id).filter_by(study_id=revision.id, status="running")):
            return True
        lock = self._lock(revision.name)
        try:
            with lock.acquire(timeout=0.1):
                return False
        except filelock.Timeout:
            return self.revisions(revision.name)[-1].id == revision.id
        except OSError:  # a store that can only be read
            return False

    def start_run(self, revision: Revision, versions: Mapping[str, str], stage: Stage | None = None) -> int:
        """Record a run, and end those that it replaces: the batch's if `stage` is one, and else all of the study's.

        The caller holds the study, or has the stage's present launch.
        """

        def work(connection: sa.Connection) -> int:
            current = sa.select(stages.c.id).filter_by(id=stage and stage.id, launch=stage and stage.launch)
            if stage and not connection.execute(current.with_for_update()).first():
                raise StoreUnavailableError("another run has taken over this study")
            revisions = sa.select(studies.c.id).filter_by(team=self.team, name=revision.name)
            is_batch = stage is not None and stage.kind == "batch"
            end_runs(connection, runs.c.stage_id == stage.id if stage and is_batch else runs.c.study_id.in_(revisions))
            for table in tables.ANALYSED:
                connection.execute(table.delete().filter_by(study_id=revision.id))
            row = {"study_id": revision.id, "stage_id": stage and stage.id, "versions": dict(versions)}
            insert = runs.insert().values(started_at=datetime.now(UTC)).returning(runs.c.id)
            return int(connection.execute(insert, row).scalar_one())

        return self._database.write(work)

    def place(self, revision: Revision, rows: Sequence[Mapping[str, Any]], run: int | None = None) -> None:
        """Record where segments stand in a revision. Places that are known already are left as they are."""
        if rows:
            insert = placements.insert().prefix_with("OR IGNORE", dialect="sqlite").values(study_id=revision.id)
            self._database.write(lambda connection: connection.execute(insert, rows))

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
            self._database.write(lambda connection: connection.execute(update, rows))

    # Segments

    def committed(self, keys: Sequence[str]) -> dict[str, Outcome]:
        queries = (sa.select(segments).where(segments.c.key.in_(batch)) for batch in batches(keys))
        return {row.key: outcome_of(row) for query in queries for row in self._database.select(query)}

    def failures(self, keys: Sequence[str]) -> list[tuple[str, Failure, int | None]]:
        """The failed attempts at some segments: the key, the failure, and the run that retried it, if any."""
        failed = sa.select(attempts).where(attempts.c.status == "failed").order_by(attempts.c.id)
        queries = (failed.where(attempts.c.segment_key.in_(batch)) for batch in batches(keys))
        rows = (row for query in queries for row in self._database.select(query))
        return [(row.segment_key, Failure(row.fault, row.cause, row.log), row.retried_by) for row in rows]

    def retry_failures(self, keys: Sequence[str], run: int) -> None:
        standing = attempts.update().where(attempts.c.status == "failed", attempts.c.retried_by.is_(None))
        updates = [standing.where(attempts.c.segment_key.in_(batch)).values(retried_by=run) for batch in batches(keys)]
        self._database.write(lambda connection: [connection.execute(update) for update in updates])

    def begin_attempts(self, run: int, keys: Sequence[str], recording: str) -> list[int]:
        common = {"run_id": run, "status": "running", "recording": recording, "started_at": datetime.now(UTC)}
        insert = attempts.insert().returning(attempts.c.id, sort_by_parameter_order=True)
        rows = [common | {"segment_key": key} for key in keys]
        return self._database.write(lambda connection: list(connection.scalars(insert, rows)))

    def end_attempts(self, ids: Sequence[int], status: str, failure: Failure | None = None) -> None:
        """End attempts as `failed`, `interrupted` or `superseded`, and delete their rows."""
        self._database.write(lambda connection: end_attempts(connection, ids, status, **_columns(failure)))

    def add_log(self, attempt: int, text: str) -> None:
        row = {"attempt_id": attempt, "logged_at": datetime.now(UTC), "text": text}
        self._database.write(lambda connection: connection.execute(tables.logs.insert(), row))

    def writer(self) -> Writer:
        return Writer(self._database)

    def stored_size(self, digest: str) -> int:
        """The bytes that a snapshot takes when compressed."""
        return int(
            self._database.select(sa.select(tables.snapshots).where(tables.snapshots.c.digest == digest))[0].stored_size
        )

    def read_snapshot(self, digest: str) -> Iterator[bytes]:
        """A snapshot in chunks. Raises, at the latest after the last one, if they are not what was stored."""
        chunks, found = tables.snapshot_chunks, hashlib.sha256()
        decompressor = zstandard.ZstdDecompressor()
        with self._database.reading() as connection:
            home = connection.execute(sa.select(tables.snapshots).where(tables.snapshots.c.digest == digest)).first()
            if home is None:
                raise StoreError(f"the snapshot {digest[:12]} is not in the store")
            query = sa.select(chunks.c.data).where(chunks_of(home.attempt_id, home.part)).order_by(chunks.c.number)
            for data in connection.scalars(query):
                try:
                    found.update(chunk := decompressor.decompress(data))
                except zstandard.ZstdError:
                    break
                yield chunk
        if found.hexdigest() != digest:
            raise StoreError(f"the snapshot {digest[:12]} is damaged")

    # Results

    def lifetimes(self, revision: Revision) -> list[dict[str, Any]]:
        """One that is recorded as running while no process holds the study was interrupted, and is given as that."""
        alive = self.is_running(revision)
        rows = [
            row._asdict()
            for row in self._database.select(sa.select(lifetimes).where(lifetimes.c.study_id == revision.id))
        ]
        stopped = {"status": "interrupted", "fault": "platform", "cause": "the run was stopped"}
        return [row | stopped if row["status"] == "running" and not alive else row for row in rows]

    def placements(self, revision: Revision) -> list[sa.Row[Any]]:
        """In the digest's order, each with the `attempt_id`, `end_step` and `recording` of its commit, if any."""
        joined = placements.outerjoin(segments, segments.c.key == placements.c.segment_key).outerjoin(attempts)
        query = sa.select(placements, segments.c.attempt_id, segments.c.end_step, attempts.c.recording).select_from(
            joined
        )
        rows = self._database.select(query.where(placements.c.study_id == revision.id))
        # Sorted here, since databases differ in how they order text.
        return sorted(rows, key=lambda row: (row.agent, row.repeat, row.path))

    def rows(self, table: sa.Table, ids: Sequence[int]) -> Iterator[sa.Row[Any]]:
        """Some attempts' rows of `episodes`, `transitions` or `summaries`, each attempt's in order."""
        with self._database.reading() as connection:
            for batch in batches(ids):
                yield from connection.execute(
                    sa.select(table).where(table.c.attempt_id.in_(batch)).order_by(*table.primary_key)
                )

    def logs(self, key: str) -> list[sa.Row[Any]]:
        """What was logged in every attempt at a segment, with the attempt's status."""
        query = sa.select(tables.logs, attempts.c.status).join(attempts, attempts.c.id == tables.logs.c.attempt_id)
        return self._database.select(query.where(attempts.c.segment_key == key).order_by(tables.logs.c.id))

    def versions(self, revision: Revision) -> list[dict[str, str]]:
        """Of the runs that played the revision's segments, and of its own."""
        keys = sa.select(placements.c.segment_key).where(placements.c.study_id == revision.id)
        played = sa.select(attempts.c.run_id).where(attempts.c.segment_key.in_(keys), attempts.c.status == "committed")
        for wanted in (runs.c.id.in_(played), runs.c.study_id == revision.id):
            if rows := self._database.select(sa.select(runs.c.versions).where(wanted).order_by(runs.c.id)):
                break
        return [row.versions for row in rows]

    def put_analysis(
        self, revision: Revision, rows: Mapping[sa.Table, Sequence[Mapping[str, Any]]], metrics: Sequence[str]
    ) -> None:
        """Replace some metrics' rows of `metrics`, `metric_values` and `comparisons`. Rows lack `study_id`."""

        def work(connection: sa.Connection) -> None:
            self._database.serialise(connection, f"analysis {revision.id}")
            for table in (tables.metrics, tables.metric_values, tables.comparisons):
                connection.execute(table.delete().where(table.c.study_id == revision.id, table.c.metric.in_(metrics)))
                if rows.get(table):
                    connection.execute(table.insert().values(study_id=revision.id), rows[table])

        self._database.write(work)

    def put_report(self, revision: Revision, digest: str, results: str, page: str) -> None:
        packed = {name: zstandard.compress(text.encode()) for name, text in (("results", results), ("page", page))}

        def work(connection: sa.Connection) -> None:
            self._database.serialise(connection, f"analysis {revision.id}")
            connection.execute(tables.reports.delete().filter_by(study_id=revision.id))
            connection.execute(tables.reports.insert(), {"study_id": revision.id, "digest": digest} | packed)

        self._database.write(work)

    def report(self, revision: Revision) -> tuple[str, str] | None:
        """The results as JSON and the page, unless the revision has played since they were stored."""
        for row in self._database.select(sa.select(tables.reports).filter_by(study_id=revision.id)):
            return zstandard.decompress(row.results).decode(), zstandard.decompress(row.page).decode()
        return None

    def _lock(self, name: str) -> filelock.BaseFileLock:
        path = self._database.path
        return filelock.FileLock(
            path.with_name(f"{path.stem}-locks") / hashlib.sha256(f"{self.team}/{name}".encode()).hexdigest()[:32]
        )


def _columns(failure: Failure | None) -> dict[str, Any]:
    given = vars(failure) if failure else dict.fromkeys(["fault", "cause", "log"])
    return {name: text and storable(text) for name, text in given.items()}
