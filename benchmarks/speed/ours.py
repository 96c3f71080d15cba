"""Times Everlearn as a user meets it: the whole command, from its start to its scorecard, into a new SQLite store."""

import contextlib
import shutil
import sys
import tempfile
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import psutil
import sqlalchemy as sa
import yaml

from benchmarks.speed import peers, work
from benchmarks.speed.programs import HERE, TURN_SECONDS, python
from everlearn_db import Store, tables

LEAN = {"class": "work.py:Lean"}


class Timing(NamedTuple):
    steps: int
    seconds: float
    memory: int
    cpu_seconds: float

    @property
    def rate(self) -> float:
        return self.steps / self.seconds


def study(
    lifetimes: int,
    steps: int,
    agent: dict[str, Any] = LEAN,
    world: str = work.POLE,
    *,
    between: Callable[[], object] | None = None,
    turn: float = TURN_SECONDS,
    watch: bool = False,
    store: str | None = None,
    flags: Sequence[str] = (),
    **settings: Any,
) -> Timing:
    """`steps` are each lifetime's. `between` is called between its turns, and `settings` replace keys of the study."""
    file = {
        "repeats": lifetimes,
        "agents": {"agent": agent},
        "tasks": {"task": {"world": world if world == work.POLE else f"work:{world}", "score": {"min": 0, "max": 500}}},
        "phases": [{"task": "task", "steps": steps}],
        "probe": {"episodes": 0},
        "record": "all" if world == work.POLE else "sampled",
    } | settings
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        for source in ("work.py", "ppo.py"):
            shutil.copy(HERE / source, folder)
        (folder / "study.yaml").write_text(yaml.safe_dump(file))
        location = store or str(folder / "store")
        with python(["-m", "everlearn", "run", "study.yaml", "--store", location, *flags], folder, watch) as program:
            program.finish(between, turn)
        with contextlib.closing(Store(location)) as opened:
            ((played,),) = opened.database.select(sa.select(sa.func.sum(tables.episodes.c.steps)))
            ((kept,),) = opened.database.select(sa.select(sa.func.count()).select_from(tables.transitions))
    if file["record"] == "all" and kept != played:
        raise RuntimeError(f"{played:,} steps were played, and {kept:,} recorded")
    return Timing(int(played), program.seconds, program.memory, program.cpu_seconds)


@contextlib.contextmanager
def over_grpc() -> Iterator[tuple[dict[str, Any], psutil.Process]]:
    """The trivial agent at an address, so that each step goes through gRPC, as it does on a cluster."""
    address = f"127.0.0.1:{(port := peers.free_port())}"
    with psutil.Popen([sys.executable, "-m", "everlearn_sdk", LEAN["class"], "--address", address], cwd=HERE) as agent:
        try:
            peers.await_port(port)
            yield {"address": address}, agent
        finally:
            agent.kill()
