"""The agents, worlds, studies and snapshots of each release still run, and go on from what was stored."""

import contextlib
import io
import json
import sys

import pandas as pd
import pytest

from everlearn.agents import BUILTINS
from everlearn.study.plan import Plan
from everlearn_db import Store
from everlearn_sdk import load_agent, sources
from everlearn_sdk.instance import Instance
from tests.harness import unmeasured
from tests.released.comparing import losses
from tests.released.releases import add_phase


@pytest.fixture
def importing(lab, monkeypatch):
    """The release's modules are imported in this process, and forgotten afterwards."""
    monkeypatch.setattr(sys, "path", list(sys.path))
    monkeypatch.setattr(sys, "dont_write_bytecode", True)
    before = set(sys.modules)
    yield
    for name in set(sys.modules) - before:
        if str(getattr(sys.modules[name], "__file__", "")).startswith(str(lab.folder)):
            del sys.modules[name]


def keys_of(lab, name):
    with contextlib.closing(Store(lab.store, create=False)) as store:
        return {row.segment_key for row in store.placements(store.revisions(name)[-1])}


def lacking(newborn, restored, at="self"):
    """A restore brings back only what was saved, so an attribute that is new in `__init__` would be missing."""
    for name, value in vars(newborn).items():
        if not hasattr(restored, name):
            yield f"{at}.{name}"
        elif type(value).__module__.startswith("everlearn") and hasattr(value, "__dict__") and value is not newborn:
            yield from lacking(value, getattr(restored, name), f"{at}.{name}") if at.count(".") < 3 else ()


def test_every_snapshot_of_an_agent_restores_with_all_that_a_newborn_has(lab, importing):
    restored = {}
    kept = {
        each for (each,) in lab.sql("SELECT digest FROM snapshots JOIN segments ON snapshot = digest AND NOT expired")
    }
    with contextlib.closing(Store(lab.store, create=False)) as store:
        for revision in (each for name in store.revisions() for each in store.revisions(name.name)):
            plan, placements = Plan.from_json(revision.plan), store.placements(revision)
            outcomes = store.committed([row.segment_key for row in placements])
            for row in placements:
                digest = getattr(outcomes.get(row.segment_key), "snapshot", None)
                if digest not in kept or digest in restored:
                    continue
                spec, request = plan.study.agents[row.agent], plan.create_request(row.agent, 0)
                cls, _ = sources.load(BUILTINS.get(spec.builtin) or spec.class_ or "walker/walker.py:Walker")
                newborn, old = (Instance("", cls, request, json.loads(request.params_json), None) for _ in range(2))
                old.restore(io.BytesIO(b"".join(store.read_snapshot(digest))))
                assert list(lacking(newborn.agent, old.agent)) == [], (revision.name, row.agent)
                newborn.release()
                old.release()
                restored[digest] = spec.builtin
    assert set(restored) == kept
    assert len(set(restored.values()) - {None}) >= 14


def test_the_exported_snapshot_loads_with_its_memory_and_its_folder(lab, release, importing):
    agent = load_agent("walker.snapshot")
    assert (agent.lessons, agent.diary.read_text()) == (180, "born\n60\n180\n")
    steps = pd.read_csv(io.StringIO(release.expected["exports"]["trail transitions"]))
    probed = steps.query("agent == 'walker' and repeat == 0 and branch == 'main' and role == 'probe' and phase == 2")
    assert probed["action"].nunique() > 1
    assert [agent.act(sign) for sign in probed["observation"]] == list(probed["action"])
    agent.close()


def test_the_interrupted_study_resumes_from_its_last_commit(lab, release):
    committed = lab.sql("SELECT key, attempt_id FROM segments")
    ((attempt,),) = lab.sql("SELECT max(id) FROM attempts")
    resumed = lab.json("run", "stopped.yaml", "--workers", "1")
    assert list(losses(unmeasured(release.expected["resumed"]), resumed)) == []
    assert set(committed) < set(lab.sql("SELECT key, attempt_id FROM segments"))
    played = {key for (key,) in lab.sql(f"SELECT segment_key FROM attempts WHERE id > {attempt}")}
    assert not played & dict(committed).keys()


def test_the_same_commands_play_nothing_and_make_no_revision(lab, release):
    before = lab.count("attempts"), lab.count("studies")
    for line, (status, said) in release.expected["reruns"].items():
        assert list(losses(said, lab.json(*line.split(), "--workers", "1", status=status), line)) == []
    assert (lab.count("attempts"), lab.count("studies")) == before


@pytest.mark.long
def test_the_agent_passes_the_checks_and_plays_anew_as_it_did(lab, release):
    lab.cli("check", "stopped.yaml", "--workers", "1")
    played = lab.json("run", "stopped.yaml", "--workers", "1", "--store", "another")
    assert played["digest"] == release.expected["resumed"]["digest"]


@pytest.mark.long
def test_the_builtin_agents_and_worlds_play_on_from_their_snapshots(lab, release):
    """Their arithmetic may differ by processor, so what they play is not compared."""
    for name in release.expected["played_on"]:
        stored = keys_of(lab, name)
        add_phase(lab.folder / f"{name}.yaml")
        lab.cli("run", f"{name}.yaml", "--workers", "1")
        assert stored < keys_of(lab, name), name
