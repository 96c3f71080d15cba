"""Tables written out by a test, so that every answer can be worked out on paper."""

import math
from dataclasses import dataclass, field

import pandas as pd

from everlearn.metrics.catalogue import measure
from everlearn.metrics.history import History
from everlearn.metrics.tables import Design, Lifetime, PhaseDesign, Settings, TaskDesign

CUT = "cut"
STEPS = 10


@dataclass
class Phase:
    """`stretches` holds lists of episodes. An episode is a score or `CUT`, alone or paired with its steps."""

    task: str
    stretches: list
    frozen: dict = field(default_factory=dict)
    """The twin's episodes, by stretch."""
    fresh: list = ()
    baseline: list = ()
    fresh_probe: float | None = None
    changes: list | None = None
    """The names that begin each stretch after the first. By default `change 1` and so on."""
    schedule: dict | None = None
    random_scores: dict = field(default_factory=dict)

    def __post_init__(self):
        if self.changes is None:
            self.changes = [(f"change {index}",) for index in range(1, len(self.stretches))]
        if self.schedule is None:
            self.schedule = {name: "abrupt" for names in self.changes for name in names}


def lifetime(phases, probes=None, *, controls=("frozen", "fresh"), unscored=(), random_score=0.0, **settings):
    """`probes` gives each task's row of `R` from birth on: a score, a list of episodes, or None for no probe."""
    probes = probes or {}
    names = dict.fromkeys([*(phase.task for phase in phases), *probes])
    design = Design(
        tasks={name: TaskDesign(name not in unscored, random_score) for name in names},
        phases=tuple(PhaseDesign(phase.task, phase.schedule) for phase in phases),
        controls=frozenset(controls),
        settings=Settings(**{"window": 10, "tolerance": 0.05, "threshold": 0.8, "learned": 0.1, **settings}),
    )
    episodes, stretches, lived = [], [], [0]
    for number, phase in enumerate(phases, 1):
        main = _rows("main", "learn", number, phase.task, phase.stretches, lived[-1])
        episodes += main
        for index, changes in enumerate([(), *phase.changes]):
            if own := [row for row in main if row["stretch"] == index]:
                start, random = own[0]["start_step"], phase.random_scores.get(index, random_score)
                stretches.append((number, index, start, changes, random))
                twin = [[]] * index + [phase.frozen.get(index, [])]
                episodes += _rows("frozen", "frozen", number, phase.task, twin, lived[-1], start)
        episodes += _rows("fresh", "fresh", number, phase.task, phase.fresh, lived[-1])
        episodes += _rows("baseline", "frozen", number, phase.task, phase.baseline, lived[-1])
        lived.append(lived[-1] + main[-1]["end_step"])
        episodes += probe_rows("fresh", number, phase.task, phase.fresh_probe, lived[-1])
    for task, row in probes.items():
        for number, scores in enumerate(row):
            episodes += probe_rows("main", number, task, scores, lived[number])
    columns = ["phase", "stretch", "start_step", "changes", "random_score"]
    return Lifetime(design, pd.DataFrame(episodes), pd.DataFrame(stretches, columns=columns))


def probe_rows(branch, phase, task, scores, lifetime_step, midway=False):
    if scores is None:
        return []
    rows = _rows(branch, "probe", phase, task, [scores if isinstance(scores, list) else [scores] * 3], 0)
    return [row | {"lifetime_step": lifetime_step, "midway": midway} for row in rows]


def _rows(branch, role, phase, task, stretches, lived, step=0):
    rows = []
    for stretch, episodes in enumerate(stretches):
        for episode in episodes:
            score, steps = episode if isinstance(episode, tuple) else (episode, STEPS)
            ending, score = ("cut", math.nan) if score is CUT else ("terminated", float(score))
            place = {"branch": branch, "role": role, "phase": phase, "midway": False, "task": task}
            when = {"start_step": step, "end_step": step + steps, "steps": steps, "lifetime_step": lived + step}
            outcome = {"ending": ending, "counted": ending != "cut", "return": score, "score": score}
            rows.append({**place, "episode": len(rows), "stretch": stretch, **when, **outcome})
            step += steps
    return rows


def measures(*args, **kwargs):
    return measure(History(lifetime(*args, **kwargs)))


def values(*args, **kwargs):
    return measures(*args, **kwargs).metrics


def numbers(measured, *keys):
    return [measured[key].number for key in keys]
