"""Settles how many transitions a study keeps."""

import math
from collections.abc import Mapping

from everlearn.study.model import MEGABYTE, Study
from everlearn.study.plan import Recording, Variant, WorldFacts
from everlearn.study.size import workload

LARGE_OBSERVATION_BYTES = 16 * 1024
MANY_STEPS = 5_000_000
SAMPLED_EPISODE_BYTES = 16 * MEGABYTE
"""A sampled episode is kept up to this size, and its first step in any case."""
ROW_BYTES = 60
"""Beside the observation, with the index."""
_TARGET_BYTES = 1024 * MEGABYTE
_LEAST_EVERY = 10


def resolve_recording(study: Study, worlds: Mapping[str, WorldFacts]) -> Recording:
    declared = {task: worlds[Variant(task).label] for task in study.tasks}
    each = workload(study, {task: world.episode_steps for task, world in declared.items()}).steps
    lifetimes = len(study.agents) * study.repeats
    size = lifetimes * sum(steps * (declared[task].observation_bytes + ROW_BYTES) for (task, _), steps in each.items())
    largest = max(world.observation_bytes for world in worlds.values())
    large = largest > LARGE_OBSERVATION_BYTES or lifetimes * each.total() > MANY_STEPS or size > _TARGET_BYTES
    level = ("sampled" if large else "all") if study.record == "auto" else study.record
    return Recording(level=level, every=max(_LEAST_EVERY, math.ceil(size / _TARGET_BYTES)) if level == "sampled" else 1)
