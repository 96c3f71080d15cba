"""Whether a study that met faults is, row for row, the one that met none."""

import tempfile
from collections import Counter
from dataclasses import dataclass
from pathlib import Path

import sqlalchemy as sa

from everlearn.report.export import export
from everlearn.report.load import load_record
from everlearn_db import StoreError, tables

_MEASURED = ("attempt_id", "written_at", "cpu_seconds")
_EXPORTS = ("episodes", "transitions")


@dataclass(frozen=True)
class Findings:
    digest: str
    rows: dict[str, Counter]
    """By table, those of the committed attempts, each with its place in the study."""
    exports: dict[str, list[str]]
    litter: list[str]
    """What should not be in the store, or is there and can't be read."""


def examine(store, name):
    revision = store.revisions(name)[-1]
    places = [place for place in store.placements(revision) if place.attempt_id]
    rows = {table.name: Counter(_rows(store, table, places)) for table in tables.PLAYED}
    litter = list(_litter(store, revision, {place.attempt_id for place in places}))
    with tempfile.TemporaryDirectory() as folder:
        for table in _EXPORTS:
            try:
                export(store, revision, table, Path(folder, table), ".csv")
            except LookupError as error:
                litter.append(f"the export of {table} has missed a row: {error!r}")
        exports = {table: Path(folder, table).read_text().splitlines() for table in _EXPORTS}
    return Findings(load_record(store, revision).digest, rows, exports, litter)


def differences(calm, shaken):
    """In words. There are none if the run has passed."""
    found = [] if shaken.digest == calm.digest else [f"the digest is {shaken.digest}, not {calm.digest}"]
    for table, rows in calm.rows.items():
        lost, extra = (rows - shaken.rows[table]).total(), (shaken.rows[table] - rows).total()
        if lost or extra:
            found.append(f"{table}: {lost} lost and {extra} too many, of {rows.total()}")
    found += [f"the export of {table} differs" for table in _EXPORTS if shaken.exports[table] != calm.exports[table]]
    return found + shaken.litter


def _rows(store, table, places):
    names, played = [column.name for column in table.c if column.name not in _MEASURED], {}
    for row in store.rows(table, sorted({place.attempt_id for place in places})):
        played.setdefault(row.attempt_id, []).append(tuple(row._mapping[name] for name in names))
    return (
        (place.agent, place.repeat, place.path, *row) for place in places for row in played.get(place.attempt_id, ())
    )


def _litter(store, revision, counted):
    select, attempts, snapshots = store.database.select, tables.attempts, tables.snapshots
    own = sa.select(attempts.c.id).join(tables.runs, tables.runs.c.id == attempts.c.run_id)
    own = own.where(tables.runs.c.study_id == revision.id)
    statuses = dict(map(tuple, select(own.add_columns(attempts.c.status))))
    for attempt, status in statuses.items():
        if status in ("running", "failed") or (status == "committed") != (attempt in counted):
            yield f"attempt {attempt} is {status}, and {'counts' if attempt in counted else 'does not count'}"
    for table in tables.PLAYED:
        owners = {row[0] for row in select(sa.select(table.c.attempt_id).where(table.c.attempt_id.in_(own)).distinct())}
        if owners - counted:
            yield f"{table.name} has rows of attempts that don't count: {sorted(owners - counted)}"

    kept = select(sa.select(snapshots).where(snapshots.c.attempt_id.in_(own)))
    for row in kept:
        try:
            list(store.read_snapshot(row.digest))
        except StoreError as error:
            yield str(error)
    homes = set()
    for table in (tables.snapshot_chunks, tables.loose_chunks):
        homes.update(map(tuple, select(sa.select(table.c.attempt_id, table.c.part).where(table.c.attempt_id.in_(own)))))
    if (shelf := store.shelving.chosen()) and Path(shelf).is_dir():
        names = (folder.name.partition("-") for folder in Path(shelf).glob("everlearn-*/*-*"))
        homes.update((int(attempt), part) for attempt, _, part in names if int(attempt) in statuses)
    if orphans := homes - {(row.attempt_id, row.part) for row in kept}:
        yield f"these attempts have left chunks that are no snapshot's: {sorted(orphans)}"
