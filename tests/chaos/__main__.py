"""Injects faults into runs, and compares each run with one that met none. The same seed gives the same faults."""

import argparse
import contextlib
import os
import random
import signal
import sys
from functools import partial
from pathlib import Path

from tests.chaos import campaign, cluster, disk, local, plan
from tests.cluster.installation import Installation, why_absent

_DATABASE = "EVERLEARN_TEST_DATABASE"


def main():
    given = _arguments()
    signal.signal(signal.SIGTERM, signal.default_int_handler)  # so that nothing is left paused, or a server crashed
    kinds = {site: plan.kinds_at(site, given.kinds) for site in ([given.on] if given.on else plan.SITES)}
    obstacles = _obstacles(kinds)
    say = partial(print, flush=True)
    say(f"seed {given.seed}")
    for (site, kind), reason in obstacles.items():
        say(f"left out: {kind} ({site}), since {reason}")
        kinds[site].remove(kind)
    if not any(kinds.values()) or (obstacles and os.environ.get("CI")):
        say("in CI, no kind may be left out" if any(kinds.values()) else "there is no kind of fault to inject")
        return 1
    setups = [setup for setup in plan.SETUPS if setup != "timescale" or os.environ.get(_DATABASE)]
    rounds, results = plan.deal(given.seed, given.faults, kinds, setups), []
    if given.round is not None and not 1 <= given.round <= len(rounds):
        say(f"there is no round {given.round}; this campaign has {len(rounds)}")
        return 2
    with contextlib.ExitStack() as stack:
        starts = {"local": local.start}
        for number, round in enumerate(rounds, 1):
            if given.round not in (None, number):
                continue
            if round.site not in starts:
                starts[round.site] = partial(cluster.start, installation=stack.enter_context(_installed()))
            say(f"round {number} of {len(rounds)}: {round.setup}{', in lanes' * round.shared}")
            folder = given.out.absolute() / f"{given.seed}-{number}"
            results += campaign.play(round, starts[round.site], folder, say)
            problems = results[-1].problems
            say("\n  ".join([f"  FAILED, see {folder}", *problems]) if problems else "  as if undisturbed")
    failed, rows = sum(bool(result.problems) for result in results), sum(result.rows for result in results)
    say(f"\n{campaign.table(results)}\n")
    hits = sum(len(result.hits) for result in results)
    say(f"{hits} faults hit {len(results)} runs, of which {failed} failed; {rows:,} rows were compared")
    return int(failed > 0)


def _arguments():
    parser = argparse.ArgumentParser("python -m tests.chaos", description=__doc__)
    parser.add_argument("kinds", nargs="*", metavar="KIND", help=f"of {', '.join(plan.KINDS)}; by default all")
    parser.add_argument("--seed", type=int, default=random.randrange(10**6), help="by default a new one")
    parser.add_argument("--faults", type=int, default=200, help="how many; by default 200")
    parser.add_argument("--on", choices=plan.SITES, help="by default both, with 27 of 200 on the cluster")
    parser.add_argument("--round", type=int, help="play only this one of the campaign")
    parser.add_argument("--out", type=Path, default=Path("build/chaos"), help="where the runs that fail are kept")
    given = parser.parse_args()
    if unknown := [kind for kind in given.kinds if kind not in plan.KINDS]:
        parser.error(f"there is no kind {unknown[0]}; choose from {', '.join(plan.KINDS)}")
    if given.faults < 1:
        parser.error("--faults must be 1 or more")
    given.kinds = given.kinds or plan.KINDS
    return given


def _obstacles(kinds):
    """By site and kind, why a fault can't be injected here."""
    reasons = {("cluster", kind): f"it {why_absent()}" for kind in plan.KINDS if why_absent()}
    if {"disk", "shelf"} & set(kinds.get("local", ())) and (reason := disk.enter_own_mounts()):
        reasons |= {("local", "disk"): reason, ("local", "shelf"): reason}
    if unset := [name for name in (local.SPARE, local.CRASH, local.RESTART) if not os.environ.get(name)]:
        reasons["local", "database"] = f"it needs a server that may be crashed: set {', '.join(unset)}"
    else:
        os.environ[_DATABASE] = os.environ[local.SPARE]
    if not os.environ.get(_DATABASE):
        only_there = [kind for kind in plan.SETUPS["timescale"] if kind not in plan.SETUPS["sqlite"]]
        reasons = {("local", kind): f"{_DATABASE} names no TimescaleDB server" for kind in only_there} | reasons
    return {(site, kind): reason for (site, kind), reason in reasons.items() if kind in kinds.get(site, ())}


@contextlib.contextmanager
def _installed():
    """The tests' release. One that was there stays."""
    with contextlib.closing(Installation()) as installation, contextlib.ExitStack() as stack:
        if not installation.is_installed():
            stack.callback(installation.remove, wait=False)
            installation.install()
        yield installation


if __name__ == "__main__":
    sys.exit(main())
