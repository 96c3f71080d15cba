"""Times Everlearn as a user meets it: the whole command, from its start to its scorecard, into a new SQLite store."""

import contextlib
import shutil
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import psutil
import sqlalchemy as sa
import yaml

from benchmarks.speed import peers, work
from everlearn_db import Store, tables

HERE = Path(__file__).parent
LEAN = {"class": "work.py:Lean"}


class Timing(NamedTuple):
    steps: int
    seconds: float
    memory: int
    """The most that all its processes took together, with what they share counted once. 0 unless it was watched."""
    cpu_seconds: float
    """Of all its processes. 0 unless it was watched."""

    @property
    def rate(self) -> float:
        return self.steps / self.seconds


def study(
    lifetimes: int,
    steps: int,
    agent: dict[str, Any] = LEAN,
    world: str = work.POLE,
    *,
    watch: bool = False,
    store: str | None = None,
    flags: Sequence[str] = (),
    **settings: Any,
) -> Timing:
    """`steps` are each lifetime's. `settings` replace keys of the study."""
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
        timing = command(["-m", "everlearn", "run", "study.yaml", "--store", location, *flags], folder, watch)
        with contextlib.closing(Store(location)) as opened:
            ((played,),) = opened.database.select(sa.select(sa.func.sum(tables.episodes.c.steps)))
            ((kept,),) = opened.database.select(sa.select(sa.func.count()).select_from(tables.transitions))
    if file["record"] == "all" and kept != played:
        raise RuntimeError(f"{played:,} steps were played, and {kept:,} recorded")
    return timing._replace(steps=int(played))


def command(arguments: Sequence[str], folder: Path = HERE, watch: bool = False) -> Timing:
    """Python with these arguments."""
    with tempfile.TemporaryFile("w+") as output:
        started, memory, used = time.perf_counter(), 0, {}
        process = subprocess.Popen([sys.executable, *arguments], cwd=folder, stdout=output, stderr=output)
        while watch and process.poll() is None:
            with contextlib.suppress(psutil.Error):
                family = [root := psutil.Process(process.pid), *root.children(recursive=True)]
                used |= {each.pid: sum(each.cpu_times()[:2]) for each in family}
                memory = max(memory, sum(each.memory_full_info().pss for each in family))
            time.sleep(0.25)
        if process.wait():
            output.seek(0)
            raise RuntimeError(output.read())
        return Timing(0, time.perf_counter() - started, memory, sum(used.values()))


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
