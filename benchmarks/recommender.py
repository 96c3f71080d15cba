"""Runs the suite `drift` with the master seeds given as arguments, and prints what learning and detection are worth.

It adds the random agent, and a launch that takes no clicks from other categories. It exits with 1 unless the detecting
bandit beats its frozen twin after each of the suite's changes and the random agent does not.
"""

import sys
import tempfile
from pathlib import Path
from statistics import fmean
from typing import Any

import pandas as pd
import yaml

from benchmarks.studies import cell, margin, run_in

SUITE = Path(__file__).parents[1] / "examples/suites/drift-v1.yaml"
QUIET = {"start_at_step": 2000, "changes": [{"type": "launch_category", "displacement": 0}]}
HEADINGS = ["Seed", "Change", "Gain: `detecting`", "`plain`", "`random`", "Score: `detecting`", "`plain`", "Difference"]


def study_with(seed: int) -> dict[str, Any]:
    study: dict[str, Any] = yaml.safe_load(SUITE.read_text()) | {"seed": seed, "record": "summary"}
    study["agents"]["random"] = {"builtin": "random"}
    study["tasks"]["listeners"] = {"world": "everlearn/Recommender-v1", "params": {"audience": 3}}
    study["phases"].append({"task": "listeners", "steps": 4000, "schedule": {"quiet launch": QUIET}})
    return study


def scores(episodes: pd.DataFrame) -> list[str]:
    """Of both bandits, and their difference paired by repeat. All episodes are equally long."""
    means = episodes.groupby(["agent", "repeat"])["score"].mean()
    detecting, plain = means["detecting"], means["plain"]
    return [f"{detecting.mean():.2f}", f"{plain.mean():.2f}", cell((detecting - plain).tolist())]


def show(seed: int) -> bool:
    """Print the rows of one master seed, and return whether the claims hold."""
    study = study_with(seed)
    with tempfile.TemporaryDirectory() as folder:
        agents, episodes = run_in(folder, study)
    holds, before, rows = True, [], []
    for number, phase in enumerate(study["phases"], 1):
        ((name, event),) = phase["schedule"].items()
        gains = {
            agent: results["changes"][number - 1]["metrics"]["adaptation_gain"]["values"]
            for agent, results in agents.items()
        }
        inside, after = episodes["phase"] == number, episodes["start_step"] >= event["start_at_step"]
        before.append(episodes[inside & ~after])
        rows.append([name, *(cell(gains[agent]) for agent in study["agents"]), *scores(episodes[inside & after])])
        if event is not QUIET:
            holds &= fmean(gains["detecting"]) > margin(gains["detecting"])
            holds &= abs(fmean(gains["random"])) <= margin(gains["random"])
    for row in [*rows, ["before any", "", "", "", *scores(pd.concat(before))]]:
        print(f"| {seed} | {' | '.join(row)} |", flush=True)
    return holds


if __name__ == "__main__":
    print(f"| {' | '.join(HEADINGS)} |\n{'|---' * len(HEADINGS)}|")
    verdicts = [show(int(seed)) for seed in sys.argv[1:] or ["1"]]
    sys.exit(0 if all(verdicts) else 1)
