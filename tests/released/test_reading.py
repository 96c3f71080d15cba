"""A store of each release opens, and gives what it gave then."""

import contextlib
import json
from pathlib import Path

import pytest
import sqlalchemy as sa
from alembic import command
from alembic.autogenerate import compare_metadata
from alembic.migration import MigrationContext

import everlearn
from everlearn_db import Store, metadata, schema
from tests.released.comparing import losses, table_losses
from tests.released.releases import VIEW_COLUMNS, serving
from tests.store.commands import everlearn as run
from tests.store.databases import execute


def read_again(release, capsys, *store):
    lost = []
    for line, (status, said) in release.expected["reads"].items():
        lost += losses(said, json.loads(run(capsys, *line.split(), "--json", *store, status=status).out), line)
    for line, table in release.expected["exports"].items():
        run(capsys, "export", *line.split(), "--out", "table.csv", *store)
        lost += (f"{line}: {loss}" for loss in table_losses(table, Path("table.csv").read_text()))
    return lost


def test_every_result_and_export_is_as_it_was(lab, release, capsys):
    assert read_again(release, capsys) == []


def test_its_tables_become_those_of_today(lab):
    with contextlib.closing(Store(lab.store, create=False)) as store, store.database.engine.connect() as connection:
        assert compare_metadata(MigrationContext.configure(connection), metadata) == []


def test_it_gives_a_report_and_opens_in_python(lab, release, capsys):
    _, results = release.expected["reads"]["results trail"]
    run(capsys, "report", "trail", "--out", "report.html")
    assert results["digest"] in (lab.folder / "report.html").read_text()
    with everlearn.open(lab.store) as store:
        values = store.study("trail").values("final_score").query("agent == 'walker'")["value"]
    assert list(values) == pytest.approx(results["agents"]["walker"]["metrics"]["final_score"]["values"])


@pytest.mark.long
def test_the_service_takes_its_token_and_knows_its_submissions_and_evaluations(lab, release, capsys):
    with serving(lab, release.expected["token"]):
        for line, said in release.expected["calls"].items():
            assert list(losses(said, json.loads(run(capsys, *line.split()).out), line)) == []


@pytest.mark.long
def test_the_same_rows_on_postgresql_migrate_and_give_the_same(lab, release, capsys, database_url, monkeypatch):
    """Released migrations never change, so running those up to the release's makes the tables that it had."""
    upgrade = command.upgrade
    source = sa.create_engine(f"sqlite:///{lab.store}/everlearn.db")
    target = sa.create_engine(database_url.replace("postgresql:", "postgresql+psycopg2:"))
    with monkeypatch.context() as older, source.connect() as reading, target.begin() as writing:
        older.setattr(command, "upgrade", lambda settings, _: upgrade(settings, release.expected["migration"]))
        schema.upgrade(writing)
        _copy_rows(reading, writing)
    source.dispose()
    target.dispose()

    run(capsys, "db", "migrate", "--store", database_url)
    assert read_again(release, capsys, "--store", database_url) == []
    assert {column for (column,) in release.expected["views"]} <= {
        each for (each,) in execute(database_url, VIEW_COLUMNS)
    }
    resumed = lab.json("run", "stopped.yaml", "--workers", "1", "--store", database_url)
    assert resumed["digest"] == release.expected["resumed"]["digest"]


def _copy_rows(reading, writing):
    theirs, ours = sa.MetaData(), sa.MetaData()
    theirs.reflect(reading)
    ours.reflect(writing)
    writing.exec_driver_sql("SET LOCAL TIME ZONE 'UTC'; DELETE FROM alembic_version; DELETE FROM identity")
    for table in ours.sorted_tables:
        if rows := [row._asdict() for row in reading.execute(theirs.tables[table.name].select())]:
            writing.execute(table.insert(), rows)
            if (counter := table.autoincrement_column) is not None:
                sequence = sa.func.pg_get_serial_sequence(table.name, counter.name)
                writing.execute(sa.select(sa.func.setval(sequence, sa.func.max(counter))))
