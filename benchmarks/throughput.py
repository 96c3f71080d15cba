"""Steps per second of a trivial agent on CartPole, as a share of a bare loop in one process. `make bench` runs it.

Each study is timed whole, with the start of its processes.
"""

import tempfile
import time
from pathlib import Path

import gymnasium
import yaml

from everlearn.executors.progress import Progress
from everlearn.executors.run import Options, run_study
from everlearn.study.file import load_study

AGENT = """
from everlearn_sdk import Agent

class Lean(Agent):
    shares_process = True

    def act(self, observation):
        return int(observation[2] > 0)
"""
CASES = {  # lifetimes, steps of each, lanes, record
    "1 lifetime, every transition kept": (1, 50_000, 1, "all"),
    "64 lifetimes, 1 lane a process, every transition kept": (64, 1_000, 1, "all"),
    "64 lifetimes, 32 lanes a process, every transition kept": (64, 15_000, 32, "all"),
    "64 lifetimes, 32 lanes a process, summaries only": (64, 15_000, 32, "summary"),
}


class Quiet:
    def note(self, text: str) -> None:
        pass

    def show(self, progress: Progress) -> None:
        pass


def bare_rate(steps: int = 300_000) -> float:
    env = gymnasium.make("CartPole-v1", disable_env_checker=True)
    observation, _ = env.reset(seed=0)
    started = time.perf_counter()
    for _ in range(steps):
        observation, _, terminated, truncated, _ = env.step(int(observation[2] > 0))
        if terminated or truncated:
            observation, _ = env.reset()
    return steps / (time.perf_counter() - started)


def study_rate(lifetimes: int, steps: int, lanes: int, record: str) -> float:
    study = {
        "repeats": lifetimes,
        "agents": {"lean": {"class": "lean.py:Lean"}},
        "tasks": {"pole": {"world": "CartPole-v1"}},
        "phases": [{"task": "pole", "steps": steps}],
        "probe": {"episodes": 0},
        "record": record,
    }
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        (folder / "lean.py").write_text(AGENT)
        (folder / "study.yaml").write_text(yaml.safe_dump(study))
        started = time.perf_counter()
        run_study(load_study(folder / "study.yaml"), str(folder / "store"), Options(workers=2, lanes=lanes), Quiet())
        return lifetimes * steps / (time.perf_counter() - started)


if __name__ == "__main__":
    bare = bare_rate()
    print(f"| Work | Steps/s | Share |\n|---|---:|---:|\n| a bare loop, nothing kept | {bare:,.0f} | 100% |")
    for label, case in CASES.items():
        rate = study_rate(*case)
        print(f"| {label} | {rate:,.0f} | {rate / bare:.1%} |", flush=True)
