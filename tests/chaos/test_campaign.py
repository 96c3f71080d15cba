"""The campaign's short form, and that its plan and its verdict can be relied on. tests/cluster has the rest."""

import contextlib
import re
import shutil
import sqlite3
import subprocess
import sys
from collections import Counter
from concurrent.futures import ThreadPoolExecutor

import pytest

from everlearn_db import Store
from tests.chaos import plan, study, verdict
from tests.harness import ROOT, Lab

EVERY = {site: plan.kinds_at(site) for site in plan.SITES}
ROUND = plan.Round("sqlite", 1, False, ())
LAST = "(SELECT max(attempt_id) FROM episodes)"
LOST = "INSERT INTO attempts (id, run_id, segment_key, status, recording, started_at) SELECT 999, run_id, segment_key, "
LOST += f"'interrupted', recording, started_at FROM attempts WHERE id = {LAST}"


def copied(table, which, change):
    return f"CREATE TEMP TABLE twin AS SELECT * FROM {table} WHERE {which}; UPDATE twin SET {change}; " + (
        f"INSERT INTO {table} SELECT * FROM twin"
    )


FIRST_STEP = "(attempt_id, episode, step) = (SELECT max(attempt_id), episode, 0 FROM episodes)"
HARMS = {
    "a transition removed": (f"DELETE FROM transitions WHERE {FIRST_STEP}", "transitions: 1 lost and 0 too many"),
    "a transition doubled": (copied("transitions", FIRST_STEP, "step = 9"), "transitions: 0 lost and 1 too many"),
    "a reward altered": (f"UPDATE transitions SET reward = 7 WHERE {FIRST_STEP}", "export of transitions differs"),
    "an episode removed": ("DELETE FROM episodes WHERE episode = 5", "episodes: 2 lost and 0 too many"),
    "an episode doubled": (copied("episodes", "episode = 5", "episode = 999"), "the digest is"),
    "rows of a lost attempt": (f"{LOST}; {copied('transitions', FIRST_STEP, 'attempt_id = 999')}", "count: [999]"),
    "chunks of a lost attempt": (f"{LOST}; INSERT INTO snapshot_chunks VALUES (999, 'agent', 0, x'00')", "[(999, "),
    "a damaged snapshot": ("UPDATE snapshot_chunks SET data = x'00'", "is damaged"),
}


def test_the_seed_fixes_the_faults_and_every_kind_gets_its_share():
    rounds = plan.deal(7, 200, EVERY)
    assert rounds == plan.deal(7, 200, EVERY) != plan.deal(8, 200, EVERY)
    counts = Counter((each.site, fault.kind) for each in rounds for fault in each.faults)
    assert counts.total() == 200
    assert {counts["cluster", kind] for kind in EVERY["cluster"]} == {3}
    assert {counts["local", kind] for kind in EVERY["local"]} == {15, 16}
    assert all(fault.kind in plan.SETUPS[each.setup] for each in rounds for fault in each.faults)
    assert [each for each in rounds if each.site == "local"] == plan.deal(7, 173, {"local": EVERY["local"]})


def examine(folder):
    with contextlib.closing(Store(folder)) as store:
        return verdict.examine(store, "study")


@pytest.fixture(scope="module")
def calm(tmp_path_factory):
    study.play_undisturbed(lab := Lab(tmp_path_factory.mktemp("calm")), ROUND)
    return lab.store, examine(lab.store)


@pytest.mark.parametrize("harm", HARMS)
def test_the_verdict_fails_a_store_that_is_not_as_if_undisturbed(calm, lab, harm):
    (store, expected), (script, words) = calm, HARMS[harm]
    shutil.copytree(store, lab.store)
    with contextlib.closing(sqlite3.connect(lab.store / "everlearn.db")) as connection:
        connection.executescript(script)
    assert words in "\n".join(verdict.differences(expected, examine(lab.store)))
    assert verdict.differences(expected, expected) == []


def chaos(*arguments, **options):
    command = [sys.executable, "-m", "tests.chaos", *map(str, arguments)]
    return subprocess.run(command, cwd=ROOT, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True, **options)


def test_a_kind_that_cannot_be_injected_is_named_with_the_reason_and_fails_ci():
    done = chaos("agent", "database", "--on", "local", env={"CI": "true"})
    assert "left out: database (local), since it needs a server that may be crashed" in done.stdout
    assert (done.returncode, "round 1" in done.stdout) == (1, False)


@pytest.mark.long
def test_local_runs_that_meet_each_kind_of_fault_end_as_if_undisturbed(tmp_path):
    """Its rounds are played side by side, since they mostly wait. There are fewer if a kind is left out."""
    short = ("--on", "local", "--faults", len(EVERY["local"]), "--seed", 6, "--out", tmp_path)
    with ThreadPoolExecutor() as threads:
        rounds = list(threads.map(lambda number: chaos(*short, "--round", number), (1, 2, 3)))
    said = "".join(done.stdout for done in rounds)
    assert all(done.returncode == 0 or "there is no round" in done.stdout for done in rounds), said
    assert set(re.findall(r"^(?:\| |left out: )([a-z]+) ", said, re.MULTILINE)) == {*EVERY["local"], "all"}, said
