"""What a study will take, from the costs of a short life of each agent."""

import itertools
import math
from collections.abc import Iterator, Mapping
from dataclasses import dataclass

from everlearn.checks.costs import Costs
from everlearn.executors.capacity import Capacity
from everlearn.executors.crew import DEFAULT_WAITING, MOST_WAITING
from everlearn.study.errors import quote
from everlearn.study.plan import Plan, Variant
from everlearn.study.recording import ROW_BYTES
from everlearn.study.size import event_step, phase_steps, workload

_SERVER_ROW_BYTES = 150
"""What a transition takes in TimescaleDB beside its observation, with its index."""
_EPISODE_BYTES = 100
_SUMMARY_BYTES_PER_STEP = 0.5
_SEGMENT_BYTES = 1000


@dataclass
class RoleEstimate:
    episodes: int = 0
    steps: int = 0
    seconds: float = 0
    """Of the run as a whole, with the work spread over its workers."""
    disk_bytes: int = 0


def estimate(plan: Plan, costs: Mapping[str, Costs], capacity: Capacity, on_server: bool) -> dict[str, RoleEstimate]:
    """By role, for the agents in `costs`. Snapshots and the overhead of segments count under `learn`."""
    study, recording = plan.study, plan.recording
    kept = 0 if recording.level == "summary" else 1 / recording.every
    row_bytes = _SERVER_ROW_BYTES if on_server else ROW_BYTES
    roles = {"learn": RoleEstimate()}
    for (agent, cost), (repeat, repeats) in itertools.product(costs.items(), study.distinct_orders().items()):
        lengths, parallel = cost.lengths(plan), _side_by_side(plan, agent, cost, capacity)
        each = workload(study, lengths, study.agents[agent].envs, repeat, plan.pins(agent))
        for (task, role), steps in each.steps.items():
            step_bytes = kept * (plan.world(Variant(task)).observation_bytes + row_bytes) + _SUMMARY_BYTES_PER_STEP
            step_seconds = cost.learn_seconds if role in ("learn", "fresh", "pinned") else cost.act_seconds
            total = roles.setdefault(role, RoleEstimate())
            total.episodes += repeats * math.ceil(steps / lengths[task])
            total.steps += repeats * steps
            total.seconds += repeats * steps * step_seconds / parallel
            total.disk_bytes += round(repeats * steps * (step_bytes + _EPISODE_BYTES / lengths[task]))
        roles["learn"].seconds += repeats * each.segments * cost.segment_seconds / parallel
        roles["learn"].disk_bytes += repeats * (each.snapshots * cost.snapshot_bytes + each.segments * _SEGMENT_BYTES)
    return roles


def _side_by_side(plan: Plan, agent: str, cost: Costs, capacity: Capacity) -> int:
    study, spec, most = plan.study, plan.study.agents[agent], plan.study.limits.concurrency
    workers = capacity.cores
    if cost.waits and not capacity.strict:
        workers = 1 if spec.address else max(workers, min(most or DEFAULT_WAITING, MOST_WAITING))
    return min(workers, len(study.agents) * study.repeats, most // spec.envs if most else workers)


def window_warnings(plan: Plan, costs: Mapping[str, Costs]) -> Iterator[str]:
    """Changes that are likely to have too few episodes on one side for their metrics, and what the estimate assumes."""
    study, window = plan.study, plan.study.metrics.window
    if study.ends_at_mastery or study.gated:
        yield "the estimate is for lifetimes that play every phase to its budget; mastery and locked tasks lower it"
    for declared, phase in study.declared_phases().items():
        if not study.tasks[phase.task].scored or not phase.schedule:
            continue
        number = study.written.index(declared) + 1
        if phase.until and phase.until.episodes < window:
            yield (
                f"phase {number} may end at mastery {phase.until.episodes} episodes after its last change; "
                f"with fewer than metrics.window ({window}), the change's short-term metrics are null"
            )
        world = plan.world(Variant(phase.task))
        length = max([world.episode_steps, *(cost.episode_steps.get(phase.task, 1) for cost in costs.values())])
        # Where every step pays, as in CartPole, an agent that learns will play episodes out to their limit.
        if world.random and world.random.by_episode.episode_return >= world.random.episode_steps:
            length = max(length, world.episode_limit)
        starts = {name: event_step(event, length) for name, event in phase.schedule.items()}
        end = phase_steps(phase, length)
        for name, start in starts.items():
            before = start - max([0, *(other for other in starts.values() if other < start)])
            after = min([end, *(other for other in starts.values() if other > start)]) - start
            side, steps = min(("before", before), ("after", after), key=lambda pair: pair[1])
            if steps < window * length:
                count = f"as few as {max(steps, 0) // length} episodes {side} it"
                yield (
                    f"the change {quote(name)} in phase {number} may have {count}; "
                    f"with fewer than metrics.window ({window}), its short-term metrics are null"
                )
