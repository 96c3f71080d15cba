"""Copying, pinning and pruning a study that was really played."""

import contextlib
import json
import shutil

import pytest

from everlearn.report.load import find_revision
from everlearn_db import Store
from everlearn_db.copying import copy_revision
from tests.harness import Lab, agent, change, task
from tests.store.commands import everlearn
from tests.store.databases import count, execute, sql

PHASES = [{"task": "a", "steps": 40, "schedule": {"shift": change(30, target=2)}}, {"task": "b", "steps": 10}]
STUDY = {
    "agents": {"good": agent("Sharing"), "bad": agent("Faulty", how="raise")},
    "tasks": {"a": task("Carrying", length=2), "b": task("Ragged")},
    "phases": PHASES,
    "checkpoint_every": 6,
}
GOOD = STUDY | {"agents": {"good": agent("Sharing")}}


@pytest.fixture(scope="module")
def played(tmp_path_factory):
    lab = Lab(tmp_path_factory.mktemp("played")).write(**STUDY)
    lab.run()
    lab.sql("INSERT INTO logs SELECT NULL, id, ended_at, 'said in ' || status FROM attempts")
    return lab


@pytest.fixture
def source(played, lab):
    return shutil.copytree(played.store, lab.store)


def contents(capsys, tmp_path, *where):
    found = {"results": everlearn(capsys, "results", "study", "--json", *where, status=1).out}
    for table in ("episodes", "transitions", "summaries", "logs"):
        everlearn(capsys, "export", "study", table, "--out", tmp_path / "out.csv", *where)
        lines = (tmp_path / "out.csv").read_text().splitlines()
        assert len(lines) > 5
        # A log's attempt has another id.
        found[table] = [line.split(",")[:6] + line.split(",")[7:] for line in lines] if table == "logs" else lines
    return found


def test_a_copy_that_was_stopped_goes_on_and_gives_the_same_study(lab, source, timescale, capsys, tmp_path):
    def stop(done, total):
        if done == 3:
            raise KeyboardInterrupt

    with contextlib.closing(Store(source)) as ours, contextlib.closing(Store(timescale, team="blue")) as theirs:
        with pytest.raises(KeyboardInterrupt):
            copy_revision(ours, find_revision(ours, "study"), theirs, stop)
        assert {row["status"] for row in theirs.lifetimes(theirs.revisions()[0])} == {"interrupted"}
        command, total = (
            ("db", "copy", "study", "--from", source, "--to", timescale, "--team", "blue"),
            lab.count("segments"),
        )
        assert f"copied {total - 3} segments, and 3 were there" in everlearn(capsys, *command).out
        assert f"copied 0 segments, and {total} were there" in everlearn(capsys, *command).out
        for table in ("studies", "attempts", "transitions", "snapshots", "snapshot_chunks", "logs"):
            assert count(theirs, table) == lab.count(table)
        copied = contents(capsys, tmp_path, "--store", timescale, "--team", "blue")
        assert copied == contents(capsys, tmp_path, "--store", source)
        assert json.loads(theirs.report(theirs.revisions()[0])[0]) == json.loads(copied["results"])
        assert sql(theirs, "SELECT DISTINCT agent FROM metrics ORDER BY 1") == [("bad",), ("good",)]
    assert json.loads(everlearn(capsys, "list", "--json", "--store", timescale).out)["studies"] == []

    said = everlearn(
        capsys, "run", lab.write(**STUDY).path, "--store", timescale, "--team", "blue", "--workers", 1, status=1
    )
    assert f"played 0 segments and reused {total}" in said.err
    assert execute(timescale, "SELECT count(*) FROM attempts") == [(lab.count("attempts"),)]


def test_a_copy_is_refused_while_the_study_runs_or_if_the_target_has_other_episodes(lab, source, capsys, tmp_path):
    command = ("db", "copy", "study", "--from", source, "--to", target := tmp_path / "target")
    with contextlib.closing(Store(source)) as ours, ours.hold("study"):
        assert "already running" in everlearn(capsys, *command, status=1).err
    assert "the same store" in everlearn(capsys, *command[:-1], source, status=2).err
    everlearn(capsys, *command)
    lab.sql("UPDATE episodes SET hash = x'00' WHERE episode = 3")
    lab.sql("UPDATE studies SET plan = plan || ' '")
    assert "with other episodes" in everlearn(capsys, *command, status=2).err
    with contextlib.closing(Store(target)) as theirs:
        assert count(theirs, "studies") == 1


def test_a_pruned_study_keeps_its_results_takes_another_phase_and_says_what_is_gone(lab, source, capsys, tmp_path):
    prune = ("db", "prune", "--transition-days", 0, "--snapshot-days", 0, "--json", "--store", source)
    before = everlearn(capsys, "results", "study", "--json", "--store", source, status=1).out
    everlearn(capsys, "db", "pin", "study", "--store", source)
    assert json.loads(everlearn(capsys, *prune).out)["segments"] == 0
    everlearn(capsys, "db", "pin", "study", "--off", "--store", source)
    assert json.loads(everlearn(capsys, *prune).out)["snapshots"] > 0
    everlearn(capsys, "db", "copy", "study", "--from", source, "--to", target := tmp_path / "target")
    for store in (source, target):
        assert everlearn(capsys, "results", "study", "--json", "--store", store, status=1).out == before
        said = everlearn(capsys, "export", "study", "transitions", "--out", tmp_path / "out.csv", "--store", store).err
        assert "wrote 0 rows" in said
        assert "have expired" in said

    # The new phase starts from the world's state at the end of the first, so the digest shows if that was lost.
    lab.write(**GOOD | {"phases": [*PHASES, {"task": "a", "steps": 6}]})
    extended = lab.run(store="target")
    assert extended.finished
    assert extended.digest == lab.run(store="unpruned").digest
    (lifetime,) = lab.write(**GOOD, controls=["frozen"]).run().lifetimes("good")
    assert (lifetime.status, "everlearn db pin" in lifetime.cause) == ("interrupted", True)
