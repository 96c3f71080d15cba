"""Checks what docs/ops.md claims, on the real runner with five repeats, and exits with 1 if a claim fails.

    python -m benchmarks.ops [gains|CHANGE|suite|policies] ... [SEED ...]

`gains`: after each kind of change the learner beats its frozen twin, and `random` does not. A change's name plays that
one alone. Two more claim nothing: `growth`, and `nothing`, which shows how much of a gain is only more practice.
`suite` prints the same figures for the suite `ops`, and claims nothing.
`policies` plays fixed policies under two objectives: no constant action comes near the runbook, each kind of action is
missed when it is taken away, and the best runbook under one objective is not the best under the other.
"""

import functools
import itertools
import shutil
import sys
import tempfile
from collections.abc import Iterable
from pathlib import Path
from statistics import fmean
from typing import Any

import pandas as pd
import yaml

from benchmarks.studies import cell, margin, run_in
from everlearn.worlds.ops import Action

HERE = Path(__file__).parent
BUNDLED = yaml.safe_load((HERE.parent / "examples/suites/ops-v1.yaml").read_text())
GROWTH = BUNDLED["phases"][-1]["schedule"]["growth"]["changes"]
ENERGY = GROWTH[-1]
CHANGES = {
    "growth": GROWTH,
    "power_cap": [{"type": "modify_reward", "new_reward_function": "power_cap", "parameters": {"cap": 0.25}}],
    "hot_key": [{"type": "hot_key", "over_steps": 1000}],
    "flash_sales": [{"type": "flash_sales"}],
    "nothing": [{"type": "scale_traffic", "factor": 1}],
}
OF_EACH_KIND = ("power_cap", "hot_key", "flash_sales")
LOADS = {"generous": (0.15, 0.35), "middling": (0.35, 0.55), "lean": (0.5, 0.75)}
WITHOUT = {  # the actions, the runbook that loses them, and the objective that it suits
    "routing": ([Action.ROUTE_ADAPTIVE, Action.ROUTE_FILTERED], "generous", "usual"),
    "restarts": ([Action.RESTART], "generous", "usual"),
    "repairs": ([Action.REPAIR], "generous", "usual"),
    "scaling": ([Action.SCALE_UP, Action.SCALE_DOWN], "lean", "energy"),
}
FAR = 0.25
SCRATCH = tempfile.TemporaryDirectory()
"""One store for all, so that the steps before a change are played once."""


def run(study: dict[str, Any]) -> tuple[dict[str, Any], pd.DataFrame]:
    shutil.copy(HERE / "ops_agents.py", SCRATCH.name)
    return run_in(SCRATCH.name, study | {"record": "summary", "probe": {"episodes": 0}})


def above(values: Iterable[float], level: float = 0.0) -> bool:
    listed = list(values)
    return fmean(listed) - margin(listed) > level


def row(*cells: object) -> None:
    print(f"| {' | '.join(map(str, cells))} |", flush=True)


def head(*headings: str) -> None:
    print(f"\n| {' | '.join(headings)} |\n{'|---' * len(headings)}|")


def gains_of(results: dict[str, Any]) -> dict[str, list[float]]:
    return {each["name"]: each["metrics"]["adaptation_gain"]["values"] for each in results["changes"]}


def show_gains(study: dict[str, Any], seed: int) -> bool:
    """Print a row for each change, and return whether the learner gained after all of them and `random` after none."""
    agents, _ = run(study | {"seed": seed})
    learner, chance = gains_of(agents["linear"]), gains_of(agents["random"])
    for change in agents["linear"]["changes"]:
        row(seed, change["name"], change["kind"], cell(learner[change["name"]]), cell(chance[change["name"]]))
    return all(above(learner[name]) and not above(chance[name]) for name in learner)


def gains(seeds: list[int], names: Iterable[str] = OF_EACH_KIND) -> bool:
    """Each change has lifetimes of its own, since what one change teaches may serve for the next."""
    head("Seed", "Change", "Kind", "`linear`", "`random`")
    holds = True
    for seed, name in itertools.product(seeds, names):
        schedule = {name: {"start_at_step": 4000, "changes": CHANGES[name]}}
        study = BUNDLED | {"phases": [{"task": "busy", "steps": 8000, "schedule": schedule}]}
        holds &= show_gains(study, seed) or name not in OF_EACH_KIND
    return holds


def suite(seeds: list[int]) -> bool:
    head("Seed", "Change", "Kind", "`linear`", "`random`")
    for seed in seeds:
        show_gains(BUNDLED, seed)
    return True


def fixed_agents() -> dict[str, Any]:
    def book(loads: str, without: Iterable[Action] = ()) -> dict[str, Any]:
        low, high = LOADS[loads]
        params = {"low": low, "high": high, "without": [action.name for action in without]}
        return {"class": "ops_agents.py:ByTheBook", "params": params}

    constant = "ops_agents.py:Constant"
    return {
        **{name: book(name) for name in LOADS},
        **{f"{loads}, no {name}": book(loads, actions) for name, (actions, loads, _) in WITHOUT.items()},
        "random": {"builtin": "random"},
        **{f"always {each.name.lower()}": {"class": constant, "params": {"action": each.value}} for each in Action},
    }


def policies(seeds: list[int]) -> bool:
    world = {"world": "everlearn/Ops-v1"}
    study = {
        "name": "policies",
        "agents": fixed_agents(),
        "tasks": {"usual": world, "energy": world | {"changes": [ENERGY]}},
        "phases": [{"task": "usual", "episodes": 10}, {"task": "energy", "episodes": 10}],
        "controls": [],
    }
    head("Seed", "Policy", "Usual objective", "0.6 uptime + 0.4 energy efficiency")
    holds = True
    for seed in seeds:
        scores = run(study | {"seed": seed})[1].groupby(["task", "agent", "repeat"])["score"].mean()
        for agent in study["agents"]:
            row(seed, agent, cell(scores["usual", agent]), cell(scores["energy", agent]))
        # Differences are paired: in a repeat, all policies meet the same traffic and faults.
        for task, best, other in (("usual", "generous", "lean"), ("energy", "lean", "generous")):
            holds &= above(scores[task, best] - scores[task, other])
            constants = (agent for agent in study["agents"] if agent.startswith("always"))
            holds &= all(above(scores[task, best] - scores[task, agent], FAR) for agent in constants)
        for name, (_, loads, task) in WITHOUT.items():
            holds &= above(scores[task, loads] - scores[task, f"{loads}, no {name}"])
    return holds


if __name__ == "__main__":
    whole = {"gains": gains, "suite": suite, "policies": policies}
    parts = whole | {name: functools.partial(gains, names=[name]) for name in CHANGES}
    words = sys.argv[1:]
    chosen = [parts[word] for word in words if word in parts] or whole.values()
    master_seeds = [int(word) for word in words if word not in parts] or [1]
    verdicts = [part(master_seeds) for part in chosen]
    sys.exit(0 if all(verdicts) else 1)
