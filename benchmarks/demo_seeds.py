"""Runs the demo with the master seeds given as arguments, and prints what it shows with each."""

import json
import subprocess
import sys
import tempfile
import time
from typing import Any

COLUMNS = [
    ("plain", "forgetting"),
    ("replay", "forgetting"),
    ("plain", "final_score"),
    ("replay", "final_score"),
    ("plain", "adaptation_gain"),
]


def cell(summary: dict[str, Any]) -> str:
    return f"{summary['mean']:z.2f}" + (f" ± {summary['ci'][1] - summary['mean']:.2f}" if summary["ci"] else "")


def row(seed: str) -> list[str]:
    with tempfile.TemporaryDirectory() as folder:
        started = time.perf_counter()
        command = [sys.executable, "-m", "everlearn", "demo", "--seed", seed, "--store", folder, "--json"]
        agents = json.loads(subprocess.run(command, cwd=folder, capture_output=True, check=True).stdout)["agents"]
        seconds = time.perf_counter() - started
    recovered = [value for agent in agents.values() for value in agent["metrics"]["recovered"]["values"]]
    cells = [cell(agents[agent]["metrics"][key]) for agent, key in COLUMNS]
    return [seed, *cells, f"{recovered.count(1)}/{len(recovered)}", f"{seconds:.0f}"]


if __name__ == "__main__":
    headings = ["Seed", *(f"{agent} `{key}`" for agent, key in COLUMNS), "Recovered", "Seconds"]
    print(f"| {' | '.join(headings)} |\n{'|---:' * len(headings)}|")
    for seed in sys.argv[1:]:
        print(f"| {' | '.join(row(seed))} |", flush=True)
