"""The half of the Store that answers questions."""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
import sqlalchemy as sa
from numpy.typing import NDArray

from everlearn_db import analyses, locks, pasts, snapshots, tables
from everlearn_db.database import Database
from everlearn_db.errors import StoreError
from everlearn_db.platform_tables import evaluations
from everlearn_db.rows import Failure, Outcome, Report, Revision
from everlearn_db.shelving import Shelving
from everlearn_db.tables import attempts, lifetimes, placements, runs, segments, studies
from everlearn_db.writer import (
    batches,
    outcome_of,
)

_LARGE_ROWS_AT_ONCE = {tables.transitions: 200, tables.replays: 200, tables.transcripts: 10}  # one may take megabytes


class Reader:
    def __init__(self, database: Database, team: str) -> None:
        self.database, self.shelving = database, Shelving(database)
        self.team = team
        """Whose studies and segments it has. Other teams' are out of its sight."""

    # Studies

    def revisions(self, name: str | None = None) -> list[Revision]:
        """Every revision of a study, or the latest of every study; the oldest first."""
        latest = sa.select(sa.func.max(studies.c.id)).filter_by(team=self.team).group_by(studies.c.name)
        wanted = studies.c.id.in_(latest) if name is None else (studies.c.name == name) & (studies.c.team == self.team)
        return self._revisions(wanted)

    def revision(self, study: int) -> Revision:
        """The team's revision with this id."""
        for revision in self._revisions((studies.c.id == study) & (studies.c.team == self.team)):
            return revision
        raise StoreError(f"the team has no revision with the id {study}")

    def derived(self, parent: Revision, kind: str) -> list[Revision]:
        """The studies of a kind that were derived from a revision: of each name, the latest that was."""
        own = sa.select(sa.func.max(studies.c.id)).filter_by(team=self.team, parent_id=parent.id, kind=kind)
        return self._revisions(studies.c.id.in_(own.group_by(studies.c.name)))

    def is_led(self, site: str) -> bool:
        return locks.is_held(self.database, f"site {site}")

    def is_held(self, name: str) -> bool:
        """Whether a process runs the study by itself, which the stages of an evaluation don't."""
        return locks.is_held(self.database, locks.of_study(self.team, name))

    def is_running(self, revision: Revision) -> bool:
        if self.database.select(sa.select(evaluations.c.id).filter_by(study_id=revision.id, status="running")):
            return True
        return self.is_held(revision.name) and self.revisions(revision.name)[-1].id == revision.id

    def is_aside(self, revision: Revision) -> bool:
        """Whether another revision has set a part of this one's past aside, which this one keeps for reading only."""
        return pasts.is_aside(self.database, revision)

    # Segments

    def scoped(self, key: str) -> str:
        """A segment's key as the tables have it. Teams share no segments, and so no failures and no logs."""
        return f"{self.team}/{key}"

    def committed(self, keys: Sequence[str]) -> dict[str, Outcome]:
        rows = self._by_keys(sa.select(segments), segments.c.key, keys)
        return {key: outcome_of(row) for key, row in rows}

    def failures(self, keys: Sequence[str]) -> list[tuple[str, Failure, int | None]]:
        """The failed attempts at some segments: the key, the failure, and the run that retried it, if any."""
        failed = sa.select(attempts).where(attempts.c.status == "failed").order_by(attempts.c.id)
        rows = self._by_keys(failed, attempts.c.segment_key, keys)
        return [(key, Failure(row.fault, row.cause, row.log), row.retried_by) for key, row in rows]

    def stored_size(self, digest: str) -> int:
        """The bytes that a snapshot takes when compressed."""
        return int(self.database.select(sa.select(tables.snapshots).filter_by(digest=digest))[0].stored_size)

    def snapshot_size(self, digest: str) -> int:
        """The bytes that `read_snapshot` gives."""
        return int(self.database.select(sa.select(tables.snapshots.c.size).filter_by(digest=digest))[0].size)

    def lost_snapshots(self, digests: Sequence[str]) -> set[str]:
        """Those of them that have expired, or that the store never had."""
        kept = tables.snapshots
        queries = (
            sa.select(kept.c.digest).where(kept.c.digest.in_(some), ~kept.c.expired) for some in batches(digests)
        )
        return set(digests) - {row.digest for query in queries for row in self.database.select(query)}

    def damaged_snapshots(self) -> set[str]:
        """Those that were found damaged, and have not been mended since."""
        return {
            row.digest for row in self.database.select(sa.select(tables.snapshots.c.digest).filter_by(damaged=True))
        }

    def read_snapshot(self, digest: str) -> Iterator[bytes]:
        """A snapshot in chunks. Raises `DamagedSnapshotError` in place of any that is not what was stored."""
        return snapshots.read(self.database, self.shelving, digest)

    # Results

    def lifetimes(self, revision: Revision) -> list[dict[str, Any]]:
        """One that is recorded as running while no process holds the study was interrupted, and is given as that."""
        alive = self.is_running(revision)
        rows = [row._asdict() for row in self.database.select(sa.select(lifetimes).filter_by(study_id=revision.id))]
        stopped = {"status": "interrupted", "fault": "platform", "cause": "the run was stopped"}
        return [row | stopped if row["status"] == "running" and not alive else row for row in rows]

    def placements(self, revision: Revision) -> list[sa.Row[Any]]:
        """In the digest's order, with what is known of each one's commit."""
        joined = placements.outerjoin(segments, segments.c.key == placements.c.segment_key).outerjoin(attempts)
        joined = joined.outerjoin(tables.snapshots, tables.snapshots.c.digest == segments.c.snapshot)
        key = sa.func.substr(placements.c.segment_key, len(self.scoped("")) + 1).label("segment_key")
        own = [key if column.name == key.name else column for column in placements.c]
        commit = (
            segments.c.attempt_id,
            segments.c.end_step,
            segments.c.scores,
            segments.c.peak_memory,
            segments.c.changed,
            tables.snapshots.c.size.label("snapshot_size"),
            attempts.c.recording,
            attempts.c.expired,
        )
        query = sa.select(*own, *commit).select_from(joined)
        rows = self.database.select(query.where(placements.c.study_id == revision.id))
        # Sorted here, since databases differ in how they order text.
        return sorted(rows, key=lambda row: (row.agent, row.repeat, row.path))

    def rows(self, table: sa.Table, ids: Sequence[int], **equal: object) -> Iterator[sa.Row[Any]]:
        """Some attempts' rows of a streamed table, each attempt's in order. `equal` picks some by their columns."""
        at_once, picked = _LARGE_ROWS_AT_ONCE.get(table, 5000), [table.c[name] == each for name, each in equal.items()]
        for batch in batches(ids):
            yield from self.database.stream(table, sa.and_(table.c.attempt_id.in_(batch), *picked), at_once)

    def records(self, table: sa.Table, ids: Sequence[int], names: Sequence[str]) -> NDArray[np.void]:
        """Some columns of what `rows` gives, in the order of the attempts' ids, as one array. It is much quicker."""
        query = sa.select(*(table.c[name] for name in names)).order_by(*table.primary_key)
        some = list(batches(sorted(set(ids)))) or [[]]
        parts = [self.database.records(query.where(table.c.attempt_id.in_(batch))) for batch in some]
        return parts[0] if len(parts) == 1 else np.concatenate(parts)

    def logs(self, key: str) -> list[sa.Row[Any]]:
        """What was logged in every attempt at a segment, with the attempt's status."""
        query = sa.select(tables.logs, attempts.c.status).join(attempts, attempts.c.id == tables.logs.c.attempt_id)
        return self.database.select(query.where(attempts.c.segment_key == self.scoped(key)).order_by(tables.logs.c.id))

    def versions(self, revision: Revision) -> list[dict[str, str]]:
        """Of the runs that played the revision's segments, and of its own."""
        keys = sa.select(placements.c.segment_key).where(placements.c.study_id == revision.id)
        played = sa.select(attempts.c.run_id).where(attempts.c.segment_key.in_(keys), attempts.c.status == "committed")
        for wanted in (runs.c.id.in_(played), runs.c.study_id == revision.id):
            if rows := self.database.select(sa.select(runs.c.versions).where(wanted).order_by(runs.c.id)):
                break
        return [row.versions for row in rows]

    def has_more_episodes(self, revision: Revision, count: int) -> bool:
        own = placements.join(segments, segments.c.key == placements.c.segment_key)
        rows = own.join(tables.episodes, tables.episodes.c.attempt_id == segments.c.attempt_id)
        query = sa.select(sa.literal(1)).select_from(rows).where(placements.c.study_id == revision.id)
        return bool(self.database.select(query.offset(count).limit(1)))

    def report(self, revision: Revision) -> Report | None:
        """Unless the revision has played since it was stored."""
        return analyses.report(self.database, revision.id)

    def _revisions(self, wanted: sa.ColumnElement[bool]) -> list[Revision]:
        rows = self.database.select(sa.select(studies).where(wanted).order_by(studies.c.id))
        return [
            Revision(r.id, r.name, r.revision, r.created_at, r.source, r.plan, r.kind, r.parent_id, r.folder)
            for r in rows
        ]

    def _by_keys(
        self, query: sa.Select[Any], column: sa.ColumnElement[str], keys: Sequence[str]
    ) -> Iterator[tuple[str, sa.Row[Any]]]:
        for batch in batches(keys):
            plain = {self.scoped(key): key for key in batch}
            for row in self.database.select(query.where(column.in_(list(plain)))):
                yield plain[row._mapping[column]], row
