"""The study of a round: long enough for its faults, with a world that carries state, a change, probes and a control."""

import shutil
from pathlib import Path

from tests.harness import UNIT
from tests.stages.ring_study import RING

PLODDER = Path(__file__).with_name("plodder")
SEGMENT_STEPS = 12
NAP_SECONDS = 0.9
_SPARE_SEGMENTS = 9


def agent_class(round):
    return f"plodder.py:{'Shared' * round.shared}Plodder"


def write(lab, round, agent, world, name="study"):
    """Gives its text. Neither how the agent and the world are reached nor a nap changes a row."""
    for file in (PLODDER / "plodder.py", RING / "ring.py"):
        shutil.copy(file, lab.folder)
    steps = (sum(fault.gap for fault in round.faults) + _SPARE_SEGMENTS) * SEGMENT_STEPS
    later = {"start_at_step": steps - 2 * SEGMENT_STEPS, "changes": [{"type": "stretch", "stride": 3}]}
    return lab.write(
        name=name,
        seed=round.seed,
        repeats=round.repeats,
        agents={"plodder": agent},
        tasks={"ring": {"world": world, "score": UNIT}},
        phases=[{"task": "ring", "steps": steps, "schedule": {"later": later}}],
        checkpoint_every=SEGMENT_STEPS,
        probe={"episodes": 1},
        controls=["frozen"],
        record="all",
    ).path.read_text()


def play_undisturbed(lab, round):
    """In the lab's own store, with the world in the runner."""
    write(lab, round, {"class": agent_class(round)}, "ring:Ring-v0")
    assert lab.run().finished
