"""Deals a campaign's faults to runs. All of it follows from the seed."""

import itertools
import random
from dataclasses import dataclass

_PROCESSES = ("agent", "world", "runner", "damage")
SETUPS = {
    "sqlite": (*_PROCESSES, "command", "disk"),
    "timescale": (*_PROCESSES, "command", "database", "cut", "paused", "shelf"),
    "addresses": ("link",),
    "cluster": (*_PROCESSES, "database", "cut", "paused", "service", "airflow"),
}
"""The kinds of fault that each sort of run can meet."""
SITES = {"local": ("sqlite", "timescale", "addresses"), "cluster": ("cluster",)}
KINDS = tuple(dict.fromkeys(itertools.chain(*SETUPS.values())))
_MOMENTS = ("playing", "streamed", "committing")
_CLUSTER_SHARE = 0.135
_MOST_IN_A_RUN = 16


@dataclass(frozen=True)
class Fault:
    kind: str
    gap: int
    """The commits for each lifetime between the point of the fault before and its own."""
    moment: str
    """It then waits for a segment that is `playing`, that has `streamed` rows, or that is `committing`."""
    seed: int
    """For its own choices, such as which process it kills."""


@dataclass(frozen=True)
class Round:
    """One run of a study, and what it meets."""

    setup: str
    seed: int
    shared: bool
    """Whether the lifetimes are lanes of one process, and not one to a worker."""
    faults: tuple[Fault, ...]

    @property
    def site(self):
        return "cluster" if self.setup == "cluster" else "local"

    @property
    def repeats(self):
        return 1 if self.site == "cluster" else 2

    @property
    def points(self):
        """The count of commits at which each fault is due."""
        return list(itertools.accumulate(fault.gap * self.repeats for fault in self.faults))


def kinds_at(site, wanted=KINDS):
    return [kind for kind in KINDS if kind in wanted and any(kind in SETUPS[setup] for setup in SITES[site])]


def deal(seed, count, kinds, setups=tuple(SETUPS)):
    """`kinds` are by site, and take turns. A site's rounds depend only on the seed, its kinds and its share."""
    sites = [site for site in SITES if kinds.get(site)]
    on_cluster = round(count * _CLUSTER_SHARE) if len(sites) > 1 else count
    shares = {"cluster": on_cluster, "local": count - on_cluster if len(sites) > 1 else count}
    return [each for site in sites for each in _deal_at(site, seed, shares[site], kinds[site], setups)]


def _deal_at(site, seed, count, kinds, setups):
    chance, dealt = random.Random(f"{seed} {site}"), {setup: [] for setup in SITES[site] if setup in setups}
    turns = itertools.chain.from_iterable(chance.sample(kinds, len(kinds)) for _ in itertools.count())
    for kind in itertools.islice(turns, count):
        fault = Fault(kind, chance.randint(2, 5), chance.choice(_MOMENTS), chance.randrange(10**9))
        dealt[chance.choice([setup for setup in dealt if kind in SETUPS[setup]])].append(fault)
    # Kubernetes waits ever longer before it restarts a container, so a run there meets each kind once.
    most = len(kinds) if site == "cluster" else _MOST_IN_A_RUN
    for setup, faults in dealt.items():
        for number, at in enumerate(range(0, len(faults), most)):
            shared = site == "local" and (seed + number) % 2 == 1
            yield Round(setup, chance.randrange(10**6), shared, tuple(faults[at : at + most]))
