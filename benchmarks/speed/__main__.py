"""Prints each ratio beside its target, and exits with 1 if one is missed. It needs the machine to itself."""

import argparse
import os
import statistics
import sys
from collections.abc import Callable, Iterator
from functools import partial
from typing import NamedTuple

from benchmarks.speed import copying, costs, ours, peers, work

SERVER = "EVERLEARN_TEST_DATABASE"
LAYOUTS = [(pairs, connections) for pairs in (1, 2) for connections in (1, 4, 16, 32)]
TRIAL_SECONDS = 1.5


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
    """Each peer is timed anew in its best layout, before and after, since the machine's speed drifts."""
    others: dict[str, tuple[Callable[[], float], float]] = {}
    for name, peer in (("dm_env_rpc", "dm_rpc"), ("OpenEnv", "open_env")):
        rates = peers.served(peer, work.POLE, LAYOUTS, TRIAL_SECONDS)
        pairs, connections = best = max(rates, key=rates.__getitem__)
        others[f"{name}, {pairs} × {connections} connections"] = (partial(peers.one_layout, peer, work.POLE, best), 6)
    count = max((4, 16, 64), key=partial(peers.async_vector, seconds=TRIAL_SECONDS))
    others[f"AsyncVectorEnv of {count}"] = (partial(peers.async_vector, count), 2.5)
    others["a bare loop"] = (peers.bare, 0.4)
    before = {name: timed() for name, (timed, _) in others.items()}
    rate = ours.study(64, 100_000).rate
    for name, (timed, least) in others.items():
        yield Ratio("64 lifetimes", rate, name, (before[name] + timed()) / 2, least)


def ppo() -> Iterator[Ratio]:
    for label, steps, epochs, batches, least in (
        ("PPO with 32 lanes", 2_000_000, 4, 4, 0.8),
        ("The same with 10 epochs in batches of 64", 200_000, 10, 64, None),
    ):
        alone = steps / ours.command(["ppo.py", *map(str, (steps, epochs, batches))]).seconds
        agent = {"class": "ppo.py:PPO", "envs": 32, "params": {"epochs": epochs, "batches": batches}}
        yield Ratio(label, ours.study(1, steps, agent).rate, "the same code on its own", alone, least)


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
        peer = peers.one_layout("dm_rpc", world, (1, 1))
        rate = ours.study(1, steps, world=world).rate
        peer = (peer + peers.one_layout("dm_rpc", world, (1, 1))) / 2
        yield Ratio(label, rate, "dm_env_rpc", peer, least)
        with ours.over_grpc() as (agent, _):
            yield Ratio(f"{label}, at an address", ours.study(1, steps // 2, agent, world).rate, "dm_env_rpc", peer)


def writing() -> Iterator[Ratio]:
    for size, rate, bare in copying.rates(os.environ[SERVER]):
        yield Ratio(f"Writing observations of {size}", rate, "a bare COPY", bare, least=0.7, unit="rows/s")


def steps() -> Iterator[Ratio]:
    small, large = (ours.study(64, total // 64, watch=True) for total in (1_000_000, 10_000_000))
    yield Ratio("10 million steps", large.seconds, "1 million", small.seconds, most=11, unit="s")
    yield Ratio("10 million steps", large.memory / 2**20, "1 million", small.memory / 2**20, most=1.2, unit="MB")


def lifetimes() -> Iterator[Ratio]:
    small, large = (ours.study(count, 1_000).seconds for count in (100, 1000))
    yield Ratio("1,000 lifetimes", large, "100", small, most=11, unit="s")


def starting() -> Iterator[Ratio]:
    commands = {
        "libraries": ["-c", "import grpc, numpy, gymnasium"],
        "everlearn --help": ["-m", "everlearn", "--help"],
        "from everlearn_sdk import Agent": ["-c", "from everlearn_sdk import Agent"],
    }
    rounds = [{name: 1000 * ours.command(words).seconds for name, words in commands.items()} for _ in range(15)]
    medians = {name: statistics.median(each[name] for each in rounds) for name in commands}
    base = medians.pop("libraries")
    for name, own in medians.items():
        yield Ratio(f"`{name}`", own, "importing grpc, numpy and gymnasium", base, most=1.25, unit="ms")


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
    os.environ |= {"OMP_NUM_THREADS": "1", "OPENBLAS_NUM_THREADS": "1"}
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
