"""Scores over time, averaged across repeats in a number of bins that does not grow with the steps."""

import math
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import zip_longest

import numpy as np

from everlearn.metrics.history import Branch, History
from everlearn.metrics.stretch import Stretch
from everlearn.metrics.summaries import Summary, summarise
from everlearn.metrics.values import Value, attempt, mean

BINS = 100
"""For a whole lifetime. A stretch with few episodes gets less than its share, or its curve would be mostly noise."""

_EPISODES_IN_A_BIN = 4
_FEW_BINS = 8


@dataclass(frozen=True)
class Slot:
    """The stretch of a phase in which a given number of changes is in force, with its mean place in a lifetime.

    A budget or a change takes effect at an episode's end, so at another step in each lifetime. Binning each stretch on
    its own keeps episodes from the two sides of a change out of one bin.
    """

    phase: int
    in_force: int
    changes: tuple[str, ...]
    """Those that begin it."""
    start: float
    end: float
    bins: int


@dataclass(frozen=True)
class Point:
    x: float
    score: Summary


def timeline(histories: Sequence[History]) -> list[Slot]:
    lengths: dict[tuple[int, int], float] = defaultdict(float)
    episodes: dict[tuple[int, int], float] = defaultdict(float)
    names: dict[tuple[int, int], dict[str, None]] = {}
    for history in histories:
        for phase in range(1, history.last_phase + 1):
            for in_force, (stretch, changes) in _stretches(history, phase).items():
                played = history.stretch(phase, stretch)
                lengths[phase, in_force] += played.length / len(histories)
                episodes[phase, in_force] += len(played) / len(histories)
                names.setdefault((phase, in_force), {}).update(dict.fromkeys(changes))
    slots, start, total = [], 0.0, sum(lengths.values())
    for (phase, in_force), length in sorted(lengths.items()):
        if length:
            supported = max(_FEW_BINS, episodes[phase, in_force] / _EPISODES_IN_A_BIN)
            bins = max(2, round(min(BINS * length / total, supported)))
            slots.append(Slot(phase, in_force, tuple(names[phase, in_force]), start, start + length, bins))
            start += length
    return slots


def learning_curve(histories: Sequence[History], slot: Slot, branch: Branch = "main") -> list[Point]:
    """The step-weighted score in each of the slot's bins, or nothing if the branch has no scores there."""
    stretches = [stretch for history in histories if (stretch := _in_slot(history, slot, branch))]
    width = (slot.end - slot.start) / slot.bins
    return [
        Point(slot.start + (index + 0.5) * width, summarise(values))
        for index, values in enumerate(zip(*(_binned(stretch, slot.bins) for stretch in stretches), strict=True))
    ]


def probe_curve(histories: Sequence[History], task: str) -> list[Point]:
    """Every probe of a task. `x` counts phases, with a fraction for a probe inside one."""
    points = []
    for phase in range(histories[0].last_phase + 1):
        inside = list(zip_longest(*(history.midway_probes(phase, task) for history in histories))) if phase else []
        for probes in inside[:: max(1, math.ceil(len(inside) / BINS))]:
            shares, values = zip(*filter(None, probes), strict=True)
            points.append(Point(phase - 1 + mean(shares), summarise(values)))
        points.append(Point(phase, summarise([attempt(history.probe, phase, task) for history in histories])))
    return [point for point in points if point.score.n]


def _stretches(history: History, phase: int) -> dict[int, tuple[int, tuple[str, ...]]]:
    """The number of each stretch and the changes that begin it, by the number of changes in force."""
    found: dict[int, tuple[int, tuple[str, ...]]] = {0: (0, ())}
    for change in history.changes:
        if change.phase == phase and change.stretch is not None:
            found[max(found) + len(change.names)] = change.stretch, change.names
    return found


def _in_slot(history: History, slot: Slot, branch: Branch) -> Stretch | None:
    found = _stretches(history, slot.phase).get(slot.in_force)
    if found is None or slot.phase not in history.scored_phases:
        return None
    if branch in ("fresh", "baseline"):
        # These meet the schedule on their own. If they split it otherwise, their stretches are not the lifetime's.
        same = history.stretches_played(slot.phase, branch) == history.stretches_played(slot.phase)
        if slot.phase == 1 or not same:
            return None
    return history.stretch(slot.phase, found[0], branch)


def _binned(stretch: Stretch, bins: int) -> list[Value]:
    """Mean scores in equal parts of the steps. An episode counts in each part for the steps that it has there."""
    steps = np.concatenate([[0.0], np.cumsum(stretch.weights)])
    edges = np.linspace(0, steps[-1], bins + 1)
    absent = ~np.isfinite(stretch.scores)
    scores, gaps = (
        np.diff(np.interp(edges, steps, np.concatenate([[0.0], np.cumsum(column * stretch.weights)]))) / edges[1]
        for column in (np.where(absent, 0.0, stretch.scores), absent)
    )
    return [
        Value(None, "an episode has no score") if gap else attempt(float, score)
        for score, gap in zip(scores, gaps, strict=True)
    ]
