"""`everlearn check` catches broken promises, and clears those who keep them."""

import pytest

from tests.harness import Lab, agent, change, task

RESTORED = "a live run equals one restored in a new process"
ISOLATED = "teaching one copy leaves another unchanged"
FAILURES = {
    "Perfect": set(),
    "Restless": set(),
    "Sharing": set(),
    "Filing": set(),
    "Counting": set(),
    "Capricious": set(),
    "Hoarder": {RESTORED, ISOLATED},
    "Amnesiac": {RESTORED},
    "Opener": {RESTORED},
    "Liar": {"instances that share a process are independent"},
    "Unseeded": {"the same seed gives the same life"},
    "Parrot": {"plays, learns and takes snapshots"},
}


def failures(checked, name):
    findings = [finding for finding in checked.findings if finding.name == name]
    assert findings
    return {finding.check for finding in findings if finding.status == "failed"}


@pytest.fixture(scope="module")
def agents(tmp_path_factory):
    agents = {name: agent(name) for name in FAILURES} | {"wide": agent("Sharing") | {"envs": 4}}
    return Lab(tmp_path_factory.mktemp("agents")).write(agents=agents, tasks={"a": task("Ragged")}).check()


@pytest.mark.parametrize("name", [*FAILURES, "wide"])
def test_an_agent_fails_the_checks_of_the_promises_that_it_breaks(agents, name):
    assert failures(agents, name) == FAILURES.get(name, set())


def test_a_world_with_hidden_state_is_caught_and_no_agent_is_blamed_for_it(lab):
    tasks = {name: task(name) for name in ("Leaky", "Careless", "Unseeded", "Carrying", "Ragged")}
    tasks["nan"] = task("Broken") | {"attributes": {"how": "nan"}}
    tasks["normalised"] = {"world": "CartPole-v1", "wrappers": ["NormalizeObservation"]}
    checked = lab.write(agents={"one": agent("Perfect")}, tasks=tasks, phases=[{"task": "Leaky", "steps": 9}]).check()
    used = "a used world gives the same episode as a new one"
    assert {name: failures(checked, name) for name in [*tasks, "one"]} == {
        "Leaky": {used},
        "Careless": {"a restored world goes on as the used one does"},
        "Unseeded": {used, "two copies give the same episodes"},
        "Carrying": set(),
        "Ragged": set(),
        "nan": {"plays a random policy"},
        "normalised": {used},
        "one": set(),
    }
    assert "hidden state" in lab.cli("check", "study.yaml", status=1).stdout


def test_the_estimate_counts_the_steps_of_each_role_as_the_run_takes_them(lab):
    phases = [{"task": "a", "steps": 100}, {"task": "b", "steps": 60, "schedule": {"late": change(50, target=2)}}]
    lab.write(
        repeats=2,
        agents={"one": agent("Perfect")},
        tasks={"a": task(length=2), "b": task(length=5) | {"reveal_info": ["target", "targt"]}},
        phases=phases,
        probe={"episodes": 3, "every_steps": 40},
        controls=["frozen", "fresh", "baseline"],
    )
    found = lab.json("check", "study.yaml")
    assert not lab.store.exists()
    episodes = lab.run().episodes
    taken = episodes.groupby(episodes["role"].where(episodes["branch"] != "baseline", "baseline"))["steps"].sum()
    assert {role: amount["steps"] for role, amount in found["estimate"]["roles"].items()} == taken.to_dict()
    assert all(amount["seconds"] > 0 and amount["disk_bytes"] > 0 for amount in found["estimate"]["roles"].values())
    assert 'the change "late" in phase 2 may have as few as 2 episodes after it' in found["warnings"][1]
    assert 'unknown info key "targt"; did you mean "target"?' in found["warnings"][0]
