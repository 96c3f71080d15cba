"""Plays rounds: each fault at its point, and then the verdict."""

import contextlib
import random
import shutil
from dataclasses import dataclass, field, replace

from everlearn_db import Store
from tests.chaos import study, verdict
from tests.chaos.plan import Fault, Round
from tests.chaos.subject import BrokenError, MissedError, OverError
from tests.harness import Lab

_MOST_RUNS = 3
"""For one round. Faults that its run has outrun get another."""
_LOST = "status IN ('interrupted', 'superseded')"


@dataclass
class Hit:
    fault: Fault
    proof: str
    lost: int = 0
    """Attempts, until the run had committed again."""
    reruns: int = 0


@dataclass
class Result:
    round: Round
    hits: list[Hit] = field(default_factory=list)
    problems: list[str] = field(default_factory=list)
    rows: int = 0
    """Those that were compared."""


def play(round, start, folder, say):
    """Gives a result for each run. `start(lab, round)` starts one. Its folder is kept if it has a problem."""
    results = []
    while round.faults and not any(result.problems for result in results):
        results.append(result := _play_once(round, start, folder, say))
        round = replace(round, faults=round.faults[len(result.hits) :])
        if round.faults and len(results) == _MOST_RUNS:
            result.problems.append(f"{len(round.faults)} faults never hit; the first is {round.faults[0].kind}")
    return results


def _play_once(round, start, folder, say):
    result = Result(round)
    shutil.rmtree(folder, ignore_errors=True)
    study.play_undisturbed(calm := Lab(folder / "undisturbed"), round)
    with contextlib.closing(Store(calm.store)) as store:
        expected = verdict.examine(store, "study")
    try:
        with start(Lab(folder / "shaken"), round) as run:
            with contextlib.suppress(OverError):
                for fault, point in zip(round.faults, round.points, strict=True):
                    _inject(run, fault, point, result.hits, say)
            run.finish()
            result.problems += verdict.differences(expected, verdict.examine(run.store, run.name))
            result.rows = sum(rows.total() for rows in expected.rows.values())
    except BrokenError as error:
        result.problems.append(str(error))
    if not result.problems:
        shutil.rmtree(folder)
    return result


def _inject(run, fault, point, hits, say):
    while True:
        run.await_point(point, fault.moment)
        lost, reruns = run.attempts(_LOST), run.reruns
        try:
            hits.append(hit := Hit(fault, getattr(run, f"do_{fault.kind}")(random.Random(fault.seed))))
            break
        except MissedError:
            say(f"  from commit {point}, {fault.kind}: missed, and is tried again")
            run.await_commit()
    say(f"  from commit {point}, {fault.kind}: {hit.proof}")
    try:
        run.await_commit()
    finally:
        hit.lost, hit.reruns = run.attempts(_LOST) - lost, run.reruns - reruns


def table(results):
    """As Markdown."""
    groups = {}
    for result in results:
        for hit in result.hits:
            groups.setdefault(hit.fault.kind, []).append((result.round.setup, hit))
    groups = dict(sorted(groups.items()))
    groups["all"] = [each for group in groups.values() for each in group]
    lines = ["| Kind | SQLite | TimescaleDB | Cluster | Attempts lost | Reruns |", "|---|--:|--:|--:|--:|--:|"]
    for kind, group in groups.items():
        stores = (("sqlite", "addresses"), ("timescale",), ("cluster",))
        counts = [sum(setup in setups for setup, _ in group) for setups in stores]
        counts += [sum(hit.lost for _, hit in group), sum(hit.reruns for _, hit in group)]
        lines.append(f"| {kind} | {' | '.join(map(str, counts))} |")
    return "\n".join(lines)
