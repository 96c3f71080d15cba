"""Whole studies for the tests of results, the scorecard and the page."""

from datetime import UTC, datetime

import numpy as np
import pandas as pd

from everlearn.report.record import AgentRecord, LifetimeRecord, StudyRecord, TaskRecord
from tests.metrics.builders import Phase, lifetime

HOSTILE = [
    *("<script>window.ran = 1</script>", "</script><img src=x onerror='window.ran = 1'>", "<b>x</b>", "{{7*7}}"),
    *("%{x}", "$x$", "1", "no", "学習者", "وكيل", "[bold]x[/]", "&lt; & :smile:"),
]


def simulated(seed, memory=0.9, pace=0.2, tasks=("earth", "moon", "mars"), change="heavier", episodes=60):
    """A noisy learner on two tasks, with a change in the second and a third held out."""
    rng = np.random.default_rng(seed)

    def noisy(level, size=3):
        return (level + rng.normal(0, 0.05, size)).tolist()

    def climb(start):
        return noisy(0.95 - (0.95 - start) * np.exp(-pace * np.arange(episodes)), episodes)

    top = 0.95 if pace else 0.02
    second = Phase(
        tasks[1],
        [climb(top / 3), climb(top / 4)],
        frozen={1: noisy(top / 4, episodes)},
        fresh=[climb(0.02), climb(top / 5)],
        fresh_probe=noisy(top),
        changes=[(change,)],
    )
    levels = [0.02, top, top * memory], [0.02, top / 3, top], [0.02, top / 5, top / 2]
    probes = {task: noisy(np.array(row), 3) for task, row in zip(tasks, levels, strict=True)}
    return lifetime([Phase(tasks[0], [climb(0.02)]), second], probes)


def study(agents, *, name="gravity", unfinished=None, retries=0):
    """`agents` gives each agent's lifetimes. `unfinished` gives `LifetimeRecord` fields by agent and repeat."""
    every = [(agent, repeat, each) for agent, lifetimes in agents.items() for repeat, each in enumerate(lifetimes)]
    design = every[0][2].design

    def table(which):
        return pd.concat([getattr(each, which).assign(agent=agent, repeat=repeat) for agent, repeat, each in every])

    def record(agent, repeat):
        fields = {"status": "finished", "retries": 0 if repeat else retries}
        return LifetimeRecord(agent, repeat, 1000 + repeat, **fields | (unfinished or {}).get((agent, repeat), {}))

    return StudyRecord(
        name=name,
        revision=2,
        created_at=datetime(2026, 1, 2, 3, 4, tzinfo=UTC),
        digest="v1:" + "0123456789abcdef" * 4,
        seed=7,
        repeats=len(every) // len(agents),
        source=f"name: {name}\nseed: 7\n",
        versions={"python": "3.11.7", "gymnasium": "1.4.0"},
        design=design,
        agents={agent: AgentRecord("builtin dqn", "1", {"label": agent}) for agent in agents},
        tasks={task: TaskRecord("CartPole-v1", "1", "return from 0 to 500") for task in design.tasks},
        lifetimes=tuple(record(agent, repeat) for agent, repeat, _ in every),
        episodes=table("episodes"),
        stretches=table("stretches"),
    )


def typical(repeats=5, **kwargs):
    traits = {"replay": (0.9, 0.2), "plain": (0.3, 0.08), "random": (1.0, 0.0)}
    agents = {
        name: [simulated([index, repeat], *traits[name]) for repeat in range(repeats)]
        for index, name in enumerate(traits)
    }
    return study(agents, **kwargs)


def failure(cause="ValueError: no such action", log="step 41\nstep 42"):
    return {"status": "failed", "fault": "agent", "cause": cause, "log": log}


def all_failed():
    """As the store gives it when nothing was committed."""
    record = study({"mine": [simulated(0)] * 2}, unfinished={("mine", 0): failure(), ("mine", 1): failure()})
    return StudyRecord(**vars(record) | {"episodes": record.episodes[:0], "stretches": record.stretches[:0]})


def bare():
    """One agent and one repeat, with no probe, change or control."""
    return study({"mine": [lifetime([Phase("earth", [[0.1, 0.5, 0.9]])], controls=())]})
