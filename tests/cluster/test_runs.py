"""Studies on a real cluster: the results of a local run, whatever is lost on the way, and nothing left behind."""

import json
import shutil
from contextlib import closing
from functools import partial
from pathlib import Path

import pandas as pd
import pytest
import sqlalchemy as sa

from everlearn_db import Store
from tests.chaos import campaign, cluster, plan
from tests.cluster.installation import until
from tests.harness import UNIT, unmeasured

WALKER = Path(__file__).parents[1] / "stages" / "walker"
SMALL = {"cpu": 0.4, "memory": "300Mi"}
LAKE = {"lake": {"world": "FrozenLake-v1", "score": UNIT}}
THAW = {"thaw": {"start_at_step": 600, "changes": [{"type": "set", "params": {"is_slippery": False}}]}}
STUDY = {
    "repeats": 2,
    "tasks": LAKE,
    "phases": [{"task": "lake", "steps": 1200, "schedule": THAW}],
    "checkpoint_every": 100,
    "probe": {"episodes": 2},
    "controls": ["frozen"],
}


@pytest.fixture(autouse=True)
def nothing_is_left(installation):
    yield
    with closing(Store(installation.store_url)) as store:
        for evaluation in store.evaluations.running():
            store.evaluations.stop(evaluation.id, "cancelled", "its test has failed")
    until(lambda: not left(installation), 60)


def left(installation):
    kinds = {installation.runners_namespace: "jobs,pods", installation.agents_namespace: "jobs,pods,secrets,netpol"}
    found = [installation.objects(kind, "everlearn/launch", namespace) for namespace, kind in kinds.items()]
    return [each["metadata"] for objects in found for each in objects]


def text(lab, name, agents, **study):
    plain = {"tasks": LAKE, "phases": [{"task": "lake", "steps": 30}]}
    return lab.write(name=name, agents=agents, **plain | study).path.read_text()


def local_run(lab, name, **others):
    shutil.copy(WALKER / "walker.py", lab.folder)
    text(lab, name, {"walker": {"class": "walker.py:Walker"}, **others}, **STUDY)
    return lab.run(workers=2)


def test_a_submitted_agent_and_a_builtin_give_the_digest_of_the_local_run(installation, lab):
    client = installation.client("green")
    client.submit("walker", folder=WALKER)
    agents = {"walker": {"submitted": "walker", "resources": SMALL}, "dqn": {"builtin": "dqn", "resources": SMALL}}
    started = client.start(text=text(lab, "same", agents, **STUDY))
    local = local_run(lab, "same", dqn={"builtin": "dqn"})

    assert client.wait(started.id, timeout=400).status == "finished"
    results = client.results("same")
    assert results["digest"] == local.digest
    assert unmeasured(results["agents"]) == json.loads(json.dumps(unmeasured(local.json["agents"])))


def test_a_workspace_agent_plays_the_island_from_its_pod_as_it_does_here(installation, lab):
    client, agents = installation.client("green"), {"explorer": {"builtin": "explorer", "resources": SMALL}}
    tasks = {"play": {"world": "everlearn/Island-v1", "params": {"episode_seconds": 500}, "score": "none"}}
    started = client.start(text=text(lab, "island", agents, tasks=tasks, phases=[{"task": "play", "episodes": 2}]))
    local = lab.run()

    assert client.wait(started.id, timeout=400).status == "finished"
    assert client.results("island")["digest"] == local.digest
    assert local.episodes["steps"].min() > 10


def test_an_evaluation_that_meets_each_kind_of_fault_ends_as_if_undisturbed(installation, tmp_path):
    """The campaign's short form, with a submitted agent and a submitted world, under Airflow."""
    kinds = plan.kinds_at("cluster")
    # With this seed Airflow's scheduler is killed first, and restarts during the rest.
    (round,) = plan.deal(170, len(kinds), {"cluster": kinds})
    results = campaign.play(round, partial(cluster.start, installation=installation), tmp_path / "round", print)
    assert [problem for result in results for problem in result.problems] == []
    assert sorted(hit.fault.kind for result in results for hit in result.hits) == sorted(kinds)


def test_24_lifetimes_queue_for_their_turn_and_for_room(installation, lab):
    client = installation.client("green")
    client.submit("walker", folder=WALKER)
    cores = int(installation.objects("nodes")[0]["status"]["capacity"]["cpu"])
    wide = {"submitted": "walker", "resources": {"cpu": min(cores / 2, 2)}}
    started = client.start(
        text=text(lab, "crowd", {"wide": wide, "random": {"builtin": "random", "resources": SMALL}}, repeats=12)
    )
    waits, most = set(), 0
    for evaluation in client.watch(started.id):
        waits |= {stage.detail.partition(":")[0] for stage in evaluation.stages if stage.status == "queued"}
        most = max(most, len(installation.objects("jobs", "everlearn/launch", installation.agents_namespace)))
    assert evaluation.lifetimes["finished"] == 24
    assert most == 3
    assert "waiting for its turn" in waits
    assert "waiting for room" in waits or cores > 6


def test_agents_are_isolated_and_fail_alone_with_the_cause(installation, lab):
    """The operator's own run, with the settings that the chart has installed."""
    installation.client("red").set_secret("WALKER_KEY", "hunter2")
    shutil.copy(WALKER / "walker.py", lab.folder)
    walker = {"class": "walker.py:Walker", "resources": SMALL}
    agents = {
        "greedy": walker | {"params": {"how": "eat"}},
        "missing": {"image": f"{installation.registry}/no-such-agent:1", "resources": SMALL},
        "curious": walker | {"params": {"how": "look"}, "secrets": ["WALKER_KEY"]},
        "pictured": {"image": installation.images["builtins"], "resources": SMALL},
    }
    text(lab, "faults", agents)
    variables = installation.operator(lab.folder) | {"EVERLEARN_TEAM": "red"}
    found = lab.json("run", "study.yaml", "--on", "kubernetes", status=1, env=variables)["agents"]

    assert [agent["lifetimes"]["finished"] for agent in found.values()] == [0, 0, 1, 1]
    (greedy,), (missing,) = found["greedy"]["unfinished"], found["missing"]["unfinished"]
    assert (greedy["status"], greedy["fault"]) == ("failed", "agent")
    assert "ran out of memory, and was killed at its limit of 300Mi" in greedy["cause"]
    assert "about to eat" in greedy["log"]
    assert "no-such-agent:1 is missing" in missing["cause"]

    lab.cli("export", "faults", "logs", "--out", "logs.parquet", env=variables)
    logged = "".join(pd.read_parquet(lab.folder / "logs.parquet")["text"])
    inside = json.loads(next(line for line in logged.splitlines() if line.startswith("found ")).removeprefix("found "))
    assert inside["user"] != 0
    assert not inside["can_write_root"]
    assert not [mount for mount in inside["mounts"] if "secret" in mount]
    assert inside["variables"]["WALKER_KEY"] == "[secret]"
    assert not [name for name in inside["variables"] if "TOKEN" in name or "STORE" in name]
    assert sa.make_url(installation.store_url).password not in logged
