"""Prints each ratio beside its target, and exits with 1 if one is missed. It needs the machine to itself."""

import argparse
import contextlib
import itertools
import os
import signal
import statistics
import sys
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from operator import itemgetter
from typing import Any, NamedTuple, TypeVar

from benchmarks.speed import copying, costs, ours, peers, programs, work
from everlearn.executors.processes import steady_variables

SERVER = "EVERLEARN_TEST_DATABASE"
LAYOUTS = [(pairs, connections) for pairs in (1, 2) for connections in (1, 4, 16, 32)]
Choice = TypeVar("Choice")


class Ratio(NamedTuple):
    work: str
    own: float
    against: str
    other: float
    least: float | None = None
    most: float | None = None
    unit: str = "steps/s"

    @property
    def is_missed(self) -> bool:
        return not (self.least or 0) <= self.own / self.other <= (self.most or float("inf"))

    def __str__(self) -> str:
        own, other = (f"{each:,.{0 if each >= 100 else 1}f} {self.unit}" for each in (self.own, self.other))
        target = f"≥ {self.least:g}" if self.least else f"≤ {self.most:g}" if self.most else ""
        cells = (
            self.work,
            own,
            self.against,
            other,
            f"{self.own / self.other:.2f}",
            target + " MISSED" * self.is_missed,
        )
        return f"| {' | '.join(cells)} |"


def many() -> Iterator[Ratio]:
    others: dict[str, tuple[Callable[[], float], float]] = {}
    with contextlib.ExitStack() as stack:
        for name, peer in (("dm_env_rpc", "dm_rpc"), ("OpenEnv", "open_env")):
            timed = stack.enter_context(peers.served(peer, work.POLE, 2))
            pairs, connections = best = _fastest(LAYOUTS, timed)
            others[f"{name}, {pairs} × {connections} connections"] = (partial(timed, best), 6)
        count = _fastest((4, 16, 64), peers.async_vector)
        others[f"AsyncVectorEnv of {count}"] = (partial(peers.async_vector, count), 2.5)
        others["a bare loop"] = (peers.bare, 0.4)
        rate, rates = _in_turns([timed for timed, _ in others.values()], 64, 100_000)
    for (name, (_, least)), other in zip(others.items(), rates, strict=True):
        yield Ratio("64 lifetimes", rate, name, other, least)


def ppo() -> Iterator[Ratio]:
    """The code on its own has shorter turns where it is faster, so that the two end at about the same time."""
    for label, steps, epochs, batches, share, least in (
        ("PPO with 32 lanes", 2_000_000, 4, 4, 0.7, 0.8),
        ("The same with 10 epochs in batches of 64", 200_000, 10, 64, 0.9, None),
    ):
        agent = {"class": "ppo.py:PPO", "envs": 32, "params": {"epochs": epochs, "batches": batches}}
        with programs.python(["ppo.py", *map(str, (steps, epochs, batches))]) as alone:
            alone.take_turn(1)
            rate = ours.study(1, steps, agent, between=partial(alone.take_turn, share * programs.TURN_SECONDS)).rate
            alone.finish()
        yield Ratio(label, rate, "the same code on its own", steps / alone.seconds, least)


def beside() -> Iterator[Ratio]:
    """An agent that has a process to itself, so that side branches can only gain by taking the second core."""
    phases = [{"task": "task", "steps": 10_000}] * 5
    main, whole = (
        ours.study(1, 0, {"class": "work.py:Solitary"}, phases=phases, probe={"episodes": count}, controls=controls)
        for count, controls in ((0, []), (80, ["baseline"]))
    )
    yield Ratio("1 lifetime with probes and a control", whole.rate, "its main line alone", main.rate)


def one() -> Iterator[Ratio]:
    for label, world, steps, least in (
        ("1 lifetime", work.POLE, 100_000, 1),
        ("1 lifetime, RGB-D", work.CAMERA, 30_000, 1.3),
    ):
        with peers.served("dm_rpc", world, 1) as timed, ours.over_grpc() as (agent, _):
            rate, (peer,) = _in_turns([partial(timed, (1, 1))], 1, steps, world=world)
            yield Ratio(label, rate, "dm_env_rpc", peer, least)
            rate, (peer,) = _in_turns([partial(timed, (1, 1))], 1, steps // 2, agent=agent, world=world)
            yield Ratio(f"{label}, at an address", rate, "dm_env_rpc", peer)


def writing() -> Iterator[Ratio]:
    for size, rate, bare in copying.rates(os.environ[SERVER]):
        yield Ratio(f"Writing observations of {size}", rate, "a bare COPY", bare, least=0.7, unit="rows/s")


def steps() -> Iterator[Ratio]:
    small, large = _small_and_large(lambda times, **how: ours.study(64, times * 1_000_000 // 64, watch=True, **how))
    yield Ratio("10 million steps", large.seconds, "1 million", small.seconds, most=11, unit="s")
    yield Ratio("10 million steps", large.memory / 2**20, "1 million", small.memory / 2**20, most=1.2, unit="MB")


def lifetimes() -> Iterator[Ratio]:
    small, large = _small_and_large(lambda times, **how: ours.study(times * 100, 1_000, **how))
    yield Ratio("1,000 lifetimes", large.seconds, "100", small.seconds, most=11, unit="s")


def starting() -> Iterator[Ratio]:
    commands = {
        "libraries": ["-c", "import grpc, numpy, gymnasium"],
        "everlearn --help": ["-m", "everlearn", "--help"],
        "from everlearn_sdk import Agent": ["-c", "from everlearn_sdk import Agent"],
    }
    rounds = [{name: 1000 * programs.seconds_of(words) for name, words in commands.items()} for _ in range(15)]
    medians = {name: statistics.median(each[name] for each in rounds) for name in commands}
    base = medians.pop("libraries")
    for name, own in medians.items():
        yield Ratio(f"`{name}`", own, "importing grpc, numpy and gymnasium", base, most=1.25, unit="ms")


def _fastest(choices: Sequence[Choice], timed: Callable[[Choice], float]) -> Choice:
    """The best three of a first round meet twice more, so that no slow moment decides."""
    best = sorted(choices, key=timed)[-3:]
    totals = map(sum, zip(*([timed(each) for each in best] for _ in range(2)), strict=True))
    return max(zip(best, totals, strict=True), key=itemgetter(1))[0]


def _in_turns(others: Sequence[Callable[[], float]], *size: int, **how: Any) -> tuple[float, list[float]]:
    """The rate of a study, and the mean rate of each of the others, of which one runs between two of its turns."""
    rates = [[timed()] for timed in others]
    turns = itertools.cycle(zip(others, rates, strict=True))

    def between() -> None:
        timed, found = next(turns)
        found.append(timed())

    return ours.study(*size, between=between, **how).rate, [*map(statistics.fmean, rates)]


def _small_and_large(study: Callable[..., ours.Timing]) -> tuple[ours.Timing, ours.Timing]:
    """A study, and one of ten times its size. The small one is the mean of its runs between the large one's turns."""
    runs = [study(1)]
    large = study(10, between=lambda: runs.append(study(1)), turn=3.5 * runs[0].seconds)
    # Only the first has its memory to itself. The others share libraries with the large one.
    return runs[0]._replace(seconds=statistics.fmean(run.seconds for run in runs)), large


PARTS: dict[str, Callable[[], Iterator[Ratio]]] = {
    part.__name__: part for part in (many, ppo, one, beside, writing, steps, lifetimes, starting)
}


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    names = [*PARTS, "costs"]
    parser.add_argument("parts", nargs="*", metavar="PART", help=f"any of {', '.join(names)}; by default all")
    chosen = parser.parse_args().parts or names
    if unknown := [name for name in chosen if name not in names]:
        parser.error(f"there is no part {unknown[0]}")
    for name in () if os.environ.get(SERVER) else {"writing", "costs"}.intersection(chosen):
        print(f"left out: {name}, which needs the URL of a TimescaleDB in {SERVER}", file=sys.stderr)
        chosen.remove(name)
    os.environ |= steady_variables()  # so that the peers have the threads and the allocator of Everlearn's processes
    for number in (signal.SIGTERM, signal.SIGHUP):  # or a program that is between its turns would stay stopped
        signal.signal(number, signal.default_int_handler)
    print("| Work | Everlearn | Against | | Ratio | Target |\n|---|---:|---|---:|---:|---|")
    missed = False
    for name in filter(PARTS.__contains__, chosen):
        for ratio in PARTS[name]():
            print(ratio, flush=True)
            missed |= ratio.is_missed
    if "costs" in chosen:
        print(f"\n{costs.HEADER}", *costs.costs(os.environ[SERVER]), sep="\n")
    return int(missed)


if __name__ == "__main__":
    sys.exit(main())
